"""A server's stores: chosen as tables are queried, and opened again after a restart."""

import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import duckdb
import psycopg
import pytest

import duckseal
from duckseal.dataset import catalog
from duckseal.keys.ring import KeyRing
from tests.harness import views
from tests.harness.commands import ok
from tests.harness.dataset_storage import at
from tests.harness.datasets import change, store
from tests.harness.servers import Deployment
from tests.harness.stores import blocks, blocks_in_use, flip_every_block, folder_of, indexes, is_on_parquet, settled
from tests.harness.waiting import wait_until

ROLES = f"""
[roles.whole]
tables = ["*"]
keys = ["*"]

[roles.north.views]
customers = "{views.NORTH}"
"""
LARGE = "SELECT range AS id, hash(range) AS a FROM range(400000)"


def deploy(roles=ROLES, runtime="native", settings=""):
    views.store_dataset()
    server = views.deploy_with(roles, runtime, settings)
    server.choose_resident()
    return server


def files_read(server):
    views.unlock(server)
    tables = {table: each.files_read for (_, table), each in settled(server).items()}
    return tables | {each.role: each.files_read for each in views.health(server).views}


def ask(server, user, query):
    with server.connect(user) as connection:
        return connection.execute(query).fetchall()


@pytest.mark.not_in_vm("it lists the stores' files; tests/vm/test_guest.py has its like")
@pytest.mark.only_in("slow", runtime="direct")
def test_what_was_queried_is_resident_from_the_first_query_after_a_restart(runtime):
    with deploy(runtime=runtime).running() as server:
        assert files_read(server) == {"north": 1}
        with server.connect("whole") as whole:
            whole.execute("FROM information_schema.columns").fetchall()
            assert settled(server) == {}
            whole.execute("SELECT count(*) FROM orders").fetchall()
        assert files_read(server) == {"orders": 1, "north": 1}
        assert "which it chose" in ok("owner", "status", "--folder", server.owner)
        rows, kept = ask(server, "north", "FROM customers"), sorted(folder_of(server).iterdir())
        for end in (server.lock, lambda: os.kill(server.pid, signal.SIGKILL)):
            end()
            server.await_line("listening on")
            assert files_read(server) == {"orders": 0, "north": 0}
            with server.connect("whole") as whole:
                assert not is_on_parquet(whole, "orders")
            assert (ask(server, "north", "FROM customers"), sorted(folder_of(server).iterdir())) == (rows, kept)

        server.lock()
        store(views.orders(), table="orders", append=True, allow_duplicates=True)
        store(views.customers(range(100, 110)), table="customers", append=True)
        assert files_read(server) == {"orders": 1, "north": 1}
        assert ask(server, "north", "SELECT count(*) FROM customers") == [(55,)]

        server.lock()
        change(duckseal.delete, "customers", where="id = 2", erase=True)
        earlier = {path.name for path in folder_of(server).iterdir()}
        assert files_read(server) == {"orders": 0, "north": 2}
        assert len(earlier & {path.name for path in indexes(folder_of(server))}) == 1
        assert len(indexes(folder_of(server))) == 2


def test_a_replica_opens_the_same_stores_and_another_owner_does_not():
    with deploy().running() as server:
        files_read(server)
        ask(server, "whole", "FROM orders")
        files_read(server)
        for name, expected in (("replica", 0), ("stranger", 1)):
            Path(name).mkdir()
            other = Deployment(name, "native", "set", "keys.toml", f'spill = "{server.home / "spill"}"')
            if name == "replica":
                for each in ("audit.key", "pseudonym.key"):
                    shutil.copy(server.owner / each, other.owner)
            other.edit_policy('[roles.analyst]\ntables = ["*"]\nkeys = []', ROLES)
            other.edit_policy("resident = []", 'resident = ["orders"]')
            with other.running():
                assert files_read(other) == {"orders": expected, "north": expected}
        assert len(indexes(folder_of(server))) == 4


def test_a_changed_block_fails_one_query_and_its_table_or_view_is_loaded_again():
    roles = '[roles.whole]\ntables = ["large"]\n[roles.viewer.views]\nseen = "FROM large WHERE id % 2 = 0"'
    server = deploy(roles)
    store(duckdb.sql(LARGE), table="large")
    asked = {"whole": "SELECT sum(a) FROM large", "viewer": "SELECT sum(a) FROM seen"}
    with server.running():
        files_read(server)
        expected = {user: ask(server, user, query) for user, query in asked.items()}
        files_read(server)
        server.lock()
        assert files_read(server) == {"large": 0, "viewer": 0}
        spoilt = blocks(folder_of(server))
        for path in spoilt:
            flip_every_block(path)
        for user, query in asked.items():
            with pytest.raises(psycopg.Error, match="altered, exchanged or replayed"):
                ask(server, user, query)
        assert ask(server, "whole", asked["whole"]) == expected["whole"]
        wait_until(lambda: len(set(blocks(folder_of(server))) - set(spoilt)) == 2)
        wait_until(lambda: not views.health(server).is_loading_views and settled(server)["whole", "large"].files_read)
        assert {user: ask(server, user, query) for user, query in asked.items()} == expected
        assert len(blocks(folder_of(server))) == 2


def test_only_a_view_that_goes_row_by_row_is_added_to():
    masked = "id, to_char(id, 'FM000') AS label, pseudonym(email) AS email"
    kinds = {
        "masks": f"FROM (SELECT {masked} FROM customers WHERE id IN {tuple(range(0, 200, 9))}) c",
        "counts": "SELECT region, count(*) FROM customers GROUP BY 1",
        "distinct": "SELECT DISTINCT region FROM customers",
        "ranks": "SELECT id, rank() OVER (ORDER BY id DESC) FROM customers",
        "limits": "SELECT id FROM customers ORDER BY id DESC LIMIT 3",
        "compares": "SELECT id FROM customers WHERE id > (SELECT avg(id) FROM customers)",
        "clock": "SELECT id FROM customers WHERE now() IS NOT NULL",
    }
    roles = "".join(f'[roles.{name}.views]\nv = "{sql}"\n' for name, sql in kinds.items())
    roles = roles.replace("[roles.clock.views]", "[roles.clock]\nfrozen_clock = true\n[roles.clock.views]")
    with deploy(roles).running() as server:
        files_read(server)
        store(views.customers(range(100, 150)), table="customers", append=True)
        assert files_read(server) == dict.fromkeys(kinds, 2) | {"masks": 1}

        def shards():
            with server.connect("masks") as connection:
                queries = (f"SET duckseal_shard = 'v {number}/2'; FROM v ORDER BY id" for number in range(2))
                return [connection.execute(query).set_result(-1).fetchall() for query in queries]

        added_to = shards()
        assert sorted(id for shard in added_to for id, *_ in shard) == list(range(0, 150, 9))
        server.lock()
        assert files_read(server) == dict.fromkeys(kinds, 0) | {"clock": 2}
        server.lock()
        shutil.rmtree(folder_of(server))
        assert (files_read(server)["masks"], shards()) == (2, added_to)


def test_a_view_of_structs_or_of_values_that_tie_follows_an_append_exactly():
    tying = "CASE WHEN id % 3 = 0 THEN INTERVAL '1 month' ELSE INTERVAL '30 days' END AS span"
    roles = f"""[roles.odd.views]
    nested = "SELECT {{'id': id}} AS whole FROM customers"
    ties = "SELECT {tying} FROM customers"
    """.replace("\n    ", "\n")

    def shards(server):
        with server.connect("odd") as odd:
            assert odd.execute("SELECT count(*) FROM nested").fetchall() == [(150,)]
            queries = (f"SET duckseal_shard = 'ties {number}/3'; SELECT span::text FROM ties" for number in range(3))
            return [odd.execute(query).set_result(-1).fetchall() for query in queries]

    with deploy(roles).running() as server:
        files_read(server)
        store(views.customers(range(100, 150)), table="customers", append=True)
        assert files_read(server) == {"odd": 2}
        added_to = shards(server)
        server.lock()
        shutil.rmtree(folder_of(server))
        assert (files_read(server), shards(server)) == ({"odd": 4}, added_to)
        assert sorted(len(set(shard)) for shard in added_to) == [1, 1, 1]


def test_the_stores_stay_within_their_limit():
    server = deploy(settings='store_limit = "4M"')
    store(duckdb.sql(LARGE), table="large")
    with server.running():
        files_read(server)
        assert ask(server, "whole", "SELECT count(a) FROM large, (FROM orders LIMIT 1) o") == [(400_000,)]
        tables = settled(server)
        assert ("store_limit" in tables["whole", "large"].problem, tables["whole", "orders"].problem) == (True, None)
        assert len(indexes(folder_of(server))) == 2


def test_tables_that_the_server_chose_give_way_to_a_view():
    roles = '[roles.whole]\ntables = ["one", "two"]\n[roles.viewer.views]\nseen = "FROM growing"'
    server = deploy(roles, settings='store_limit = "24M"')
    for table in ("one", "two", "growing"):
        store(duckdb.sql(LARGE), table=table)
    both = "SELECT (SELECT count(a) FROM one), (SELECT count(a) FROM two)"
    with server.running():
        files_read(server)
        with server.connect("whole") as whole:
            whole.execute(both)
            assert files_read(server) == {"one": 1, "two": 1, "viewer": 1}
            in_use = blocks_in_use(server)
            store(duckdb.sql(LARGE.replace("400000", "400000, 1400000")), table="growing", append=True)
            views.unlock(server)
            assert ask(server, "viewer", "SELECT count(a) FROM seen") == [(1_400_000,)]
            assert whole.execute(both).fetchall() == [(400_000, 400_000)]
            assert any("store_limit" in (each.problem or "") for each in settled(server).values())
            assert blocks_in_use(server) == {path.name for path in blocks(folder_of(server))} != in_use
        assert sum(path.stat().st_size for path in blocks(folder_of(server))) <= 24 << 20


def test_a_pipe_in_place_of_a_store_holds_nothing_up():
    with deploy().running() as server:
        files_read(server)
        for files in (indexes, blocks):
            server.lock()
            for path in files(folder_of(server)):
                path.unlink()
                os.mkfifo(path)
            assert files_read(server) == {"north": 1}


def test_a_lowered_limit_removes_the_stores_that_exceed_it():
    server = deploy('[roles.whole]\ntables = ["*"]', settings='store_limit = "100M"')
    store(duckdb.sql(LARGE), table="large")
    with server.running():
        files_read(server)
        ask(server, "whole", "SELECT count(a) FROM large")
        assert files_read(server) == {"large": 1}
    settings = Path("duckseal.toml")
    settings.write_text(settings.read_text().replace('"100M"', '"1M"'))
    with server.running():
        views.unlock(server)
        assert ask(server, "whole", "SELECT count(a) FROM large") == [(400_000,)]
        assert "store_limit" in settled(server)["whole", "large"].problem
        assert indexes(folder_of(server)) == []


def test_a_role_without_a_column_of_the_order_gets_no_order_by_it():
    """The owner's commands refuse to declare one, so this writes the catalog by hand."""
    server = deploy('[roles.whole]\ntables = ["*"]\nkeys = ["*"]\n[roles.plain]\ntables = ["*"]')
    change(duckseal.alter, "customers", order_by=["region"])
    ring = KeyRing(Path("keys.toml"))
    stored = catalog.load(Path(at("set")).absolute(), ring)[0]
    (term,) = stored.tables["customers"].order
    stored.tables["customers"] = replace(stored.tables["customers"], order=(replace(term, column="salary"), term))
    stored.revision += 1
    Path("set", catalog.NAME).write_bytes(stored.sealed(ring))
    with server.running():
        files_read(server)
        for user in ("whole", "plain"):
            ask(server, user, "FROM customers")
        files_read(server)
        assert ask(server, "whole", "SELECT id FROM customers LIMIT 3") == [(0,), (1,), (10,)]
        assert ask(server, "plain", "SELECT id FROM customers") == [(id,) for id in range(100)]
