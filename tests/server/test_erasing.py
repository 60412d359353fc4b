"""Once a server has an erasure, nothing that it made from the table before is kept or served."""

import psycopg
import pytest

from duckseal.owner import unlocking
from duckseal.owner.folder import Owner
from tests.harness import edits, views
from tests.harness.datasets import store
from tests.harness.edits import edit, new_table, stores, unlock, visits, write_roles
from tests.harness.queries import one
from tests.harness.stores import blocks_in_use
from tests.harness.waiting import wait_until

server, shared_server = edits.server, edits.shared_server
# It takes far longer than any test while the table has a row with the id 100.
SLOW = "SELECT sum(hash(id, a, b)) FROM {}, range(1000000) x(a), range(1000000) y(b) WHERE id = 100"


def require_withdrawn(connection, statement):
    connection.execute("SAVEPOINT before")
    with pytest.raises(psycopg.errors.SnapshotTooOld, match="Start a new transaction"):
        connection.execute(statement)
    connection.execute("ROLLBACK TO before")


def start_afresh(server):
    """Ends the sessions of earlier tests, whose transactions may hold stores."""
    write_roles(server, "tables = []", "tables = []")
    unlock(server)
    wait_until(lambda: not stores(server))


@pytest.mark.parametrize("is_resident", [True, False])
@pytest.mark.only_in("slow", is_resident=False)
def test_open_transactions_and_cursors_lose_an_erased_table_and_its_stores(server, is_resident):
    start_afresh(server)
    table = new_table(visits(range(20_000)))
    masked_role = f'views.shown = "FROM {table}"\nviews.apart = "FROM other"\nqueries.called.sql = "FROM {table}"'
    write_roles(server, f'tables = ["{table}", "other"]', masked_role, [table] * is_resident)
    unlock(server)
    readers = [
        (server.connect(user), source, beside)
        for user, source, beside in [
            ("whole", table, "other"),
            ("masked", "shown", "apart"),
            ("masked", "called()", "apart"),
        ]
    ]
    for connection, source, beside in readers:
        connection.execute(f"DECLARE held CURSOR WITH HOLD FOR FROM {source}")
        connection.execute(f"BEGIN; DECLARE streaming CURSOR FOR FROM {source}; FETCH 1 streaming")
        # From here on, a cursor's rows are set aside as soon as another statement runs.
        connection.execute(f"CREATE TEMP VIEW mine AS FROM {source}; DECLARE aside CURSOR FOR FROM mine")
        connection.execute(f"DECLARE unrelated CURSOR FOR FROM {beside}")
        assert one(connection, f"SELECT note FROM {source} WHERE id = 7") == "note-7"
    before = stores(server)
    assert len(before) == 2 + is_resident

    edit("delete", table, where="id = 8")  # So the readers are two revisions behind.
    unlock(server)
    between, held = stores(server), blocks_in_use(server)
    assert len(between) == len(before) < len(held)
    edit("delete", table, where="id = 7", erase=True)
    unlock(server)

    assert len(stores(server) & between) == 1, "only that of the view `apart` is left"
    assert len(blocks_in_use(server) & held) == 1
    for connection, source, beside in readers:
        for statement in (f"FROM {source}", "FROM mine", "FETCH 1 streaming", "MOVE 1 aside", "FETCH 1 held"):
            require_withdrawn(connection, statement)
        assert one(connection, f"SELECT sum(n) FROM {beside}") == 6
        assert len(connection.execute("FETCH ALL unrelated").fetchall()) == 3
        connection.execute("COMMIT")
        assert connection.execute(f"SELECT id FROM {source} WHERE id BETWEEN 6 AND 8").fetchall() == [(6,)]


def test_a_query_that_is_sending_rows_stops_and_other_roles_notice_nothing(server):
    table = new_table()
    write_roles(server, f'tables = ["{table}"]', 'views.apart = "FROM other"', [table])
    unlock(server)
    whole, masked = server.connect("whole"), server.connect("masked")
    rows = whole.cursor().stream(f"SELECT note FROM range(100000000), {table}")
    next(rows)
    masked.execute("BEGIN; DECLARE unrelated CURSOR FOR FROM apart")
    edit("delete", table, where="id = 7", erase=True)
    unlock(server)
    with pytest.raises(psycopg.errors.SnapshotTooOld):
        sum(1 for _ in zip(rows, range(5_000_000), strict=False))
    assert one(whole, f"SELECT count(*) FROM {table}") == 99
    assert one(masked, "SELECT sum(n) FROM apart") == len(masked.execute("FETCH ALL unrelated").fetchall()) * 2


def test_a_role_whose_views_are_still_loading_has_lost_the_earlier_rows(server):
    start_afresh(server)
    table, brake = new_table(), new_table()
    role = f'tables = ["other"]\nviews.early = "FROM {table}"\nviews.slow = "{SLOW.format(brake)}"'
    write_roles(server, "tables = []", role)
    unlock(server)
    masked = server.connect("masked")

    def unlock_and_await_the_slow_view(before):
        unlocking.unlock(Owner(server.owner), server.address, server.trust)
        wait_until(lambda: stores(server) - before and views.health(server).views[0].view == "slow")
        return stores(server)

    # The load that the erasure overtakes has made `early` already, with the row.
    store(visits([100]), table=brake, append=True)
    edit("delete", table, where="id = 8")
    earlier = unlock_and_await_the_slow_view(stores(server))
    assert one(masked, "SELECT count(*) FROM early") == 100
    edit("delete", table, where="id = 7", erase=True)
    unlock_and_await_the_slow_view(earlier)

    assert len(stores(server) & earlier) == 1, "only the first of the view `slow` is left"
    with pytest.raises(psycopg.errors.SnapshotTooOld):
        masked.execute("FROM early")
    assert one(masked, "SELECT sum(n) FROM other") == 6
    assert not views.faults(server)

    edit("delete", brake, where="id = 100", erase=True)
    unlock(server)
    assert one(masked, "SELECT count(*) FROM early") == 98


def test_an_erasure_that_changes_no_present_file_still_removes_the_stores(server):
    """One that has followed a delete may have the rows in a block that is free."""
    table = new_table()
    edit("delete", table, where="id = 7")
    write_roles(server, f'tables = ["{table}"]', f'views.shown = "FROM {table}"', [table])
    unlock(server)
    whole, masked, inside = (server.connect(user) for user in ("whole", "masked", "whole"))
    inside.execute("BEGIN; SELECT 1")
    loaded = stores(server)
    edit("delete", table, where="id = 7", erase=True)
    unlock(server)
    assert len(stores(server) - loaded) == 2
    assert "PARQUET" not in str(whole.execute(f"EXPLAIN FROM {table}").fetchall()).upper()
    assert one(whole, f"SELECT count(note) FROM {table}") == one(masked, "SELECT count(note) FROM shown") == 99
    require_withdrawn(inside, f"FROM {table}")
