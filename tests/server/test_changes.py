"""What becomes of sessions when the owner releases new data or a new policy."""

import psycopg
import pyarrow as pa
import pytest

from tests.harness.commands import ok, refused
from tests.harness.dataset_storage import at, on_disk
from tests.harness.datasets import store
from tests.harness.queries import one
from tests.harness.servers import deploy
from tests.harness.tables import people

COLUMN_KEYS = {"pii": ["email"], "finance": ["salary"]}


def append(server, rows=10):
    store(people(rows), table="people", append=True)
    server.unlock()


def replace(server, table, **options):
    store(table, table="people", overwrite=True, column_keys=COLUMN_KEYS, **options)


def is_dismissed(connection):
    try:
        connection.execute("SELECT 1")
    except psycopg.OperationalError:
        return True
    return False


@pytest.mark.parametrize("resident", ["[]", '["people"]'])
@pytest.mark.only_in("slow", runtime="direct")
def test_sessions_outlast_new_data_and_transactions_keep_their_revision(tmp_path, runtime, resident):
    server = deploy(tmp_path, runtime)
    server.edit_policy("resident = []", f"resident = {resident}")
    with server.running():
        server.unlock()
        count = "SELECT count(*) FROM people"
        idle, inside, streaming = (server.connect("ana") for _ in range(3))
        idle.execute(f"PREPARE counting AS {count}")
        idle.execute("CREATE TEMP VIEW mine AS FROM people")
        assert idle.execute(count, prepare=True).fetchall() == idle.execute("EXECUTE counting").fetchall() == [(500,)]
        inside.execute("BEGIN")
        assert one(inside, count) == 500
        rows = streaming.cursor().stream("SELECT id FROM people, range(100)")
        next(rows)

        append(server)

        assert one(idle, count) == one(idle, "SELECT count(*) FROM mine") == 510
        assert idle.execute(count, prepare=True).fetchall() == idle.execute("EXECUTE counting").fetchall() == [(510,)]
        assert one(inside, count) == one(inside, "SELECT count(region) FROM people") == 500
        assert sum(1 for _ in rows) == 500 * 100 - 1
        inside.execute("COMMIT")
        assert one(inside, count) == 510


def test_sessions_see_new_tables_and_columns_in_their_next_transaction(fresh):
    fresh.unlock()
    idle, inside, begun = (fresh.connect("hr") for _ in range(3))
    inside.execute("BEGIN")
    begun.execute("BEGIN")
    assert one(inside, "SELECT count(*) FROM people") == 500
    number = one(idle, "SELECT 'people'::regclass::oid")
    store(pa.table({"n": [1, 2]}), table="added")
    replace(fresh, people(7).append_column("extra", pa.array(range(7))), keep_old=True, no_column_keys="extra")
    fresh.unlock()

    assert one(idle, "SELECT sum(n) FROM added") == one(begun, "SELECT sum(n) FROM added") == 3
    assert one(idle, "SELECT 'people'::regclass::oid") == number
    assert one(idle, "SELECT sum(extra) FROM people") == 21
    listed = "SELECT count(*) FROM information_schema.columns WHERE column_name IN ('n', 'extra')"
    assert one(idle, listed) == 2
    # Its catalog is that of its data.
    assert one(inside, "SELECT to_regclass('added')") is None
    assert (one(inside, listed), one(inside, "SELECT count(region) FROM people")) == (0, 500)
    assert [column.name for column in inside.execute("FROM people").description] == ["id", "region", "email"]
    inside.execute("DECLARE earlier CURSOR FOR FROM people")
    assert one(idle, listed) == 2
    inside.execute("SAVEPOINT a")
    with pytest.raises(psycopg.errors.UndefinedTable):
        inside.execute("FROM added")
    inside.execute("ROLLBACK TO a")
    inside.execute("COMMIT")
    assert one(inside, "SELECT sum(extra) FROM people") == 21
    assert one(inside, "SELECT to_regclass('added')") == "added"


def test_only_those_who_lose_something_are_disconnected(fresh):
    fresh.unlock()
    ana, other, hr = (fresh.connect(user) for user in ("ana", "other", "hr"))
    fresh.edit_policy('tables = ["people"]', 'tables = ["people", "secrets"]')
    fresh.add_user("new", "analyst")
    fresh.unlock()
    assert one(ana, "SELECT count(*) FROM secrets") == 500

    fresh.edit_policy('keys = ["pii"]', "keys = []")
    fresh.remove_user("other")
    fresh.unlock()
    assert [is_dismissed(each) for each in (ana, other, hr)] == [False, True, True]
    with pytest.raises(psycopg.errors.UndefinedColumn):
        fresh.connect("hr").execute("SELECT email FROM people")

    fresh.edit_policy('tables = ["people", "secrets"]', 'tables = ["people"]')
    fresh.unlock()
    assert is_dismissed(ana)


def test_a_table_replaced_with_keep_old_fails_no_query_until_the_vacuum(fresh):
    fresh.unlock()
    ana, inside = fresh.connect("ana"), fresh.connect("ana")
    inside.execute("BEGIN")
    assert one(inside, "SELECT 1") == 1
    replace(fresh, people(7), keep_old=True)
    assert one(ana, "SELECT count(region) FROM people") == 500
    fresh.unlock()
    assert [one(each, "SELECT count(region) FROM people") for each in (ana, inside)] == [7, 500]
    ok("vacuum", at("set"), "--keys", "keys.toml")
    assert one(ana, "SELECT count(region) FROM people") == 7


def test_after_an_unlock_by_hand_a_table_answers_as_soon_as_its_new_file_arrives(fresh, tmp_path):
    fresh.unlock()
    ana = fresh.connect("ana")
    with on_disk("set"):
        before = set((tmp_path / "set/people").iterdir())
    store(people(10), table="people", append=True)
    with on_disk("set"):
        (added,) = set((tmp_path / "set/people").iterdir()) - before
        added.rename("on-its-way")
    assert 'cannot read "people"' in refused(*fresh.as_owner("unlock"))
    with pytest.raises(psycopg.errors.IoError):
        ana.execute("SELECT count(region) FROM people")
    with on_disk("set"):
        (tmp_path / "on-its-way").rename(added)
    assert one(ana, "SELECT count(region) FROM people") == 510
