"""A server's resident tables: loaded in the background, and no wider than a role's grant."""

from contextlib import contextmanager
from pathlib import Path

import duckdb
import psycopg
import pytest

from tests.harness.commands import ok
from tests.harness.dataset_storage import at
from tests.harness.datasets import store
from tests.harness.needs import require
from tests.harness.servers import deploy
from tests.harness.stores import blocks, folder_of, indexes, is_on_parquet, settled, status
from tests.harness.tables import people
from tests.harness.waiting import wait_until


@contextmanager
def serving(folder, runtime="native", settings="", **options):
    deployment = deploy(folder, runtime, settings)
    deployment.edit_policy("resident = []", 'resident = ["*"]')
    with deployment.running(**options):
        yield deployment


def loaded(server):
    server.unlock()
    return settled(server)


def stores(server):
    return indexes(folder_of(server))


@pytest.mark.only_in("slow", runtime="direct")
def test_a_role_reaches_no_more_through_a_store(tmp_path, runtime):
    with serving(tmp_path, runtime) as server:
        assert {each.files_read for each in loaded(server).values()} == {1}
        assert "resident, " in ok("owner", "status", "--folder", server.owner)
        with server.connect("hr") as hr, server.connect("ana") as ana:
            assert (is_on_parquet(hr, "people"), is_on_parquet(ana, "people")) == (False, False)
            assert hr.execute("SELECT count(email) FROM people").fetchall() == [(454,)]
            assert [column.name for column in ana.execute("FROM people").description] == ["id", "region"]

            def database_of(connection):
                plan = str(connection.execute("EXPLAIN (FORMAT json) FROM people").fetchall())
                return plan[plan.index("resident_") :][:25]

            own, other = database_of(ana), database_of(hr)
            assert [column.name for column in ana.execute(f"FROM {own}.people").description][1:] == ["id", "region"]
            for attempt in (
                f"FROM {other}.people",
                f"FROM read_parquet('scratch://store/{own}')",
                f"FROM 'scratch://store/{other}'",
                f"ATTACH 'scratch://store/{other}' AS stolen (READ_ONLY)",
                'FROM "duckseal:secrets"',
            ):
                with pytest.raises(psycopg.Error):
                    ana.execute(attempt)
            for change in (
                "DELETE FROM {}",
                "WITH d AS (DELETE FROM {} RETURNING *) FROM d",
                "DROP TABLE {}",
                "CREATE INDEX i ON {} (id)",
                "UPDATE {} SET id = 0",
            ):
                with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
                    ana.execute(change.format(f"{own}.people"))
            listed = "SELECT table_name FROM information_schema.tables WHERE table_schema !~ '^(pg_cat|info)'"
            assert (ana.execute(listed).fetchall(), ana.execute("SELECT count(*) FROM people").fetchall()) == (
                [("people",)],
                [(500,)],
            )


def test_roles_share_a_store_only_while_they_see_the_same(tmp_path):
    with serving(tmp_path) as server:
        server.edit_policy('tables = ["people"]\nkeys = []', 'tables = ["people"]\nkeys = ["pii"]')
        loaded(server)
        assert len(stores(server)) == 2
        server.edit_policy('tables = ["people"]\nkeys = ["pii"]', 'tables = ["people"]\nkeys = []')
        loaded(server)
        assert len(stores(server)) == 3
        with server.connect("ana") as ana, pytest.raises(psycopg.Error, match="email"):
            ana.execute("SELECT email FROM people")
        server.edit_policy('resident = ["*"]', "resident = []")
        assert loaded(server) == {}
        wait_until(lambda: not stores(server))


def test_it_answers_while_it_loads_and_switches_under_an_open_transaction(tmp_path):
    with serving(tmp_path) as server:
        store(duckdb.sql("SELECT range AS n, md5(range::VARCHAR) AS s FROM range(4000000)"), table="large")
        server.unlock()
        query = "SELECT sum(n) FROM large WHERE n >= %s"
        with server.connect("hr", autocommit=False) as hr:
            assert is_on_parquet(hr, "large")
            wait_until(lambda: 0 < status(server)["hr", "large"].done < 1)
            while status(server)["hr", "large"].is_loading:
                assert hr.execute(query, [0], prepare=True).fetchall() == [(7999998000000,)]
            assert not is_on_parquet(hr, "large")
            assert hr.execute(query, [0], prepare=True).fetchall() == [(7999998000000,)]


@pytest.mark.only_in("slow", runtime="direct")
def test_an_append_loads_only_its_files_and_a_new_user_loads_nothing(tmp_path, runtime):
    with serving(tmp_path, runtime) as server:
        store(people(20, 500), table="people", append=True)
        assert loaded(server)["hr", "people"].files_read == 2
        store(people(30, 600), table="people", append=True)
        assert loaded(server)["hr", "people"].files_read == 1
        before = sorted(blocks(folder_of(server)))
        server.add_user("late", "hr")
        server.unlock()
        assert not any(each.is_loading for each in status(server).values())
        with server.connect("late") as late:
            assert (late.execute("SELECT count(*) FROM people").fetchall(), is_on_parquet(late, "people")) == (
                [(550,)],
                False,
            )
        assert sorted(blocks(folder_of(server))) == before


def test_a_stopped_servers_status_is_unknown(tmp_path):
    with serving(tmp_path) as server:
        loaded(server)
    assert "Unknown. Cannot reach" in ok("owner", "status", "--folder", server.owner)


def test_a_full_disk_leaves_the_table_on_parquet_and_says_so(tmp_path):
    require("user namespaces")
    Path("small").mkdir()
    prefix = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=8m none small && exec "$@"', "-"]
    with serving(tmp_path, settings='spill = "small"', prefix=prefix) as server:
        store(duckdb.sql("SELECT hash(range) AS n FROM range(3000000)"), table="large")
        assert [table for (_, table), each in loaded(server).items() if each.problem] == ["large"]
        assert "Free some disk space" in ok("owner", "status", "--folder", server.owner)
        server.await_line("stays on Parquet")
        with server.connect("hr") as hr:
            assert hr.execute("SELECT count(n) FROM large").fetchall() == [(3000000,)]
            assert (is_on_parquet(hr, "large"), is_on_parquet(hr, "people")) == (True, False)


def test_a_rotation_that_changes_the_files_sizes_disturbs_no_table(tmp_path, runtime):
    """Gramine remembers each file's first size."""
    with serving(tmp_path, runtime) as server:
        loaded(server)
        before = sorted(stores(server))
        for old, new in (("footer", "a-much-longer-id"), ("a-much-longer-id", "f")):
            ok("keys", "new", new, "--keys", "keys.toml")
            ok("keys", "rotate", at("set"), "--keys", "keys.toml", "--from", old, "--to", new)
            assert [each.problem for each in loaded(server).values()] == [None] * 3
            with server.connect("hr") as hr:
                assert hr.execute("SELECT count(email) FROM people").fetchall() == [(454,)]
        assert sorted(stores(server)) == before
