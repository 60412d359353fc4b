"""All that a connection keeps is charged to its user, and a statement can be stopped while it is planned."""

from contextlib import ExitStack, suppress

import psycopg
import pytest
from psycopg import errors, pq

from duckseal.deploy.run import usage
from tests.harness.commands import ok
from tests.harness.datasets import store
from tests.harness.queries import one
from tests.harness.raw_client import RawClient
from tests.harness.servers import RUNTIMES, deploy
from tests.harness.tables import people
from tests.harness.waiting import wait_until

COUNT = "SELECT count(*) FROM people"
MIB = 1 << 20
# Under a `spill_limit` of 16M, and a role's memory of some 180 MiB.
ROWS = "SELECT md5(range::VARCHAR) FROM range(400000)"
BIG_VARIABLE = "SET VARIABLE big = repeat(repeat('x', 10000), 5000)"
TEXT = "x" * 900_000
pytestmark = pytest.mark.only_in("slow", server="direct")


@pytest.fixture(scope="module", params=RUNTIMES)
def server(request, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("accounts"), request.param, 'spill_limit = "16M"').running() as deployment:
        deployment.unlock()
        yield deployment


@pytest.fixture
def connect(server):
    """The next test finds the accounts empty."""
    with ExitStack() as stack:

        def connect(user):
            connection = stack.enter_context(server.connect(user, prepare_threshold=None))
            stack.callback(connection.execute, "DISCARD ALL")
            stack.callback(connection.execute, "ROLLBACK")
            return connection

        yield connect


def until_refused(keep, error, most=200):
    """Returns how many it kept."""
    for number in range(most):
        try:
            keep(number)
        except error as refusal:
            assert "your connections would keep" in str(refusal)
            return number
    raise AssertionError("nothing was refused")


def parse(connection, name, sql):
    result = connection.pgconn.prepare(name.encode(), sql.encode())
    if result.status != pq.ExecStatus.COMMAND_OK:
        raise errors.error_from_result(result)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("keep", "free"),
    [
        ("SET VARIABLE v{n} = repeat('x', 5000000)", "RESET VARIABLE v{n}"),
        ("PREPARE p{n} AS SELECT '{text}'", "DEALLOCATE p{n}"),
        ("CREATE TEMP MACRO m{n}() AS '{text}' = ''", "DROP MACRO m{n}"),
        ("CREATE TEMP VIEW v{n} AS SELECT '{text}' AS t", "DROP VIEW v{n}"),
        ("DECLARE c{n} CURSOR WITH HOLD FOR SELECT '{text}' AS t", "CLOSE c{n}"),
    ],
)
def test_each_kind_of_state_takes_from_the_users_memory_and_gives_it_back(connect, keep, free):
    ana = connect("ana")

    def make(number):
        ana.execute(keep.format(n=number, text=TEXT))

    kept = until_refused(make, errors.OutOfMemory)
    assert kept > 2 and one(ana, COUNT) == 500
    connect("other").execute(keep.format(n=0, text=TEXT))
    for number in range(kept):
        ana.execute(free.format(n=number))
    assert until_refused(make, errors.OutOfMemory) >= kept * 2 // 3


@pytest.mark.unsanitized
def test_more_connections_get_a_user_no_more(connect):
    def fill(connection):
        return until_refused(lambda n: parse(connection, f"s{n}", f"SELECT '{TEXT}' AS t"), errors.OutOfMemory)

    first, second = connect("ana"), connect("ana")
    alone = fill(first)
    assert fill(second) == 0
    assert alone // 3 <= fill(connect("other")) <= alone // 2 + 1
    assert fill(connect("hr")) == alone
    assert second.execute(f"{COUNT} WHERE id >= %s", [0], prepare=True).fetchall() == [(500,)]


@pytest.mark.unsanitized
def test_portals_and_their_parameters_are_charged(server):
    with RawClient(server.access("ana")) as client:
        client.send(b"Q", b"BEGIN\0")
        client.receive()
        client.send(b"P", b"s\0SELECT repeat($1, 5000000) FROM range(2)\0\0\0")
        for number in range(30):
            client.send(b"B", b"p%d\0s\0\0\0\0\1\0\0\0\1x\0\0" % number)
            client.send(b"E", b"p%d\0\0\0\0\1" % number)
        client.send(b"S")
        assert b"your connections would keep" in dict(client.receive())[b"E"]
        client.send(b"Q", b"ROLLBACK\0")
        assert client.receive()[-1] == (b"Z", b"I")


@pytest.mark.unsanitized
def test_a_refused_variable_is_freed_and_what_cannot_be_freed_ends_the_connection(server, connect):
    ana = connect("ana")
    with pytest.raises(errors.OutOfMemory, match='has run RESET VARIABLE "big"'):
        ana.execute(BIG_VARIABLE)
    assert one(ana, "SELECT getvariable('big')") is None
    with server.connect("ana") as sly, pytest.raises(psycopg.OperationalError):
        with pytest.raises(errors.OutOfMemory):
            sly.execute(f"EXPLAIN ANALYZE {BIG_VARIABLE}")
        sly.execute("SELECT 1")


@pytest.mark.parametrize("begin", ["", "BEGIN"])
def test_temporary_tables_leave_a_colleague_room(connect, begin):
    ana = connect("ana")
    ana.execute(begin)
    kept = until_refused(lambda n: ana.execute(f"CREATE TEMP TABLE t{n} AS {ROWS}"), errors.DiskFull)
    assert kept >= 2
    connect("other").execute(f"CREATE TEMP TABLE t AS {ROWS}")
    ana.execute("ROLLBACK")
    assert one(ana, "SELECT count(*) FROM duckdb_tables() WHERE temporary") == (0 if begin else kept)
    ana.execute("DROP TABLE IF EXISTS t0")
    ana.execute(f"CREATE TEMP TABLE again AS {ROWS}")


# A table, and a statement that adds to what it cannot spill.
UNSPILLABLE = {
    "updated text": (
        "CREATE TEMP TABLE t AS SELECT range AS id, 'v' AS v FROM range(5000)",
        "UPDATE t SET v = repeat('x', 400) || {n} || id",
    ),
    "index": (
        "CREATE TEMP TABLE t (v text PRIMARY KEY)",
        "INSERT INTO t SELECT md5('{n} ' || range) FROM range(30000)",
    ),
}


@pytest.mark.unsanitized
class TestUnspillable:
    @pytest.fixture(scope="class", params=RUNTIMES)
    @classmethod
    def server(cls, request, tmp_path_factory):
        """Their own, since the test of planning needs nearly all of a heap, and does not find it after these."""
        folder = tmp_path_factory.mktemp("unspillable")
        with deploy(folder, request.param, 'spill_limit = "16M"').running() as deployment:
            deployment.unlock()
            yield deployment

    @pytest.mark.parametrize("block", ["{}", "BEGIN; {}; COMMIT"])
    @pytest.mark.parametrize("kind", UNSPILLABLE)
    def test_what_a_table_cannot_spill_takes_from_the_users_memory(self, connect, kind, block):
        create, grow = UNSPILLABLE[kind]
        ana, other = connect("ana"), connect("other")
        ana.execute(create)

        def write(number):
            ana.execute(block.format(grow.format(n=number)))

        kept = until_refused(write, errors.OutOfMemory)
        assert kept > 5
        for _ in range(20):
            ana.execute("ROLLBACK")
            with pytest.raises(errors.OutOfMemory, match="CREATE OR REPLACE TEMP TABLE"):
                write(kept)
        ana.execute("ROLLBACK")
        if kind == "index":
            assert one(ana, "SELECT count(v) FROM t") == kept * 30000
        else:
            assert one(ana, "SELECT substr(v, 401) FROM t WHERE id = 0") == f"{kept - 1}0"
        assert one(ana, COUNT) == 500
        other.execute(f"CREATE TEMP TABLE t AS {ROWS} LIMIT 50000")
        assert one(other, "SELECT count(DISTINCT md5(range::VARCHAR)) FROM range(200000)") == 200000

        ana.execute(
            "CREATE OR REPLACE TEMP TABLE t AS FROM t LIMIT 5000" if block == "{}" else f"DROP TABLE t; {create}"
        )
        for number in range(kept // 2):
            write(number)

    @pytest.mark.parametrize("free", ["DROP TABLE t", "DISCARD TEMP", "CREATE OR REPLACE TEMP TABLE t AS FROM t"])
    def test_a_user_whom_an_update_took_past_the_limit_can_get_back(self, connect, free):
        ana = connect("ana")
        ana.execute("CREATE TEMP TABLE t AS SELECT range AS id, 'v' AS v FROM range(50000)")
        with pytest.raises(errors.OutOfMemory):
            ana.execute("UPDATE t SET v = repeat('x', 1000) || id")
        for refused in (
            "DELETE FROM t WHERE id < 10",
            "CREATE TEMP TABLE u AS FROM t",
            "SET VARIABLE v = repeat('x', 2000000)",
        ):
            with suppress(errors.OutOfMemory):
                ana.execute(refused)
            assert one(ana, "SELECT max(v) FROM t") == "v"
        ana.execute(free)
        ana.execute("SET VARIABLE v = repeat('x', 20000000)")

    def test_or_replace_gets_a_user_only_a_little_more(self, connect):
        ana = connect("ana")
        columns = joined("1::HUGEINT AS c{n}", ", ", 100)
        kept = until_refused(lambda n: ana.execute(f"CREATE TEMP TABLE t{n} AS SELECT {columns}"), errors.OutOfMemory)
        more = until_refused(lambda n: ana.execute(f"CREATE OR REPLACE TEMP TABLE u{n} AS FROM t0"), errors.OutOfMemory)
        assert more <= kept // 4

    def test_many_small_tables_take_from_the_users_memory(self, connect):
        """DuckDB does not spill a buffer that is smaller than a block."""
        ana = connect("ana")
        columns = joined("1::HUGEINT AS c{n}", ", ", 100)
        assert (
            until_refused(lambda n: ana.execute(f"CREATE TEMP TABLE t{n} AS SELECT {columns}"), errors.OutOfMemory) > 5
        )
        ana.execute("DISCARD TEMP")
        ana.execute(f"CREATE TEMP TABLE t AS SELECT {columns}")


def test_a_cursors_rows_are_charged(connect):
    ana = connect("ana")
    ana.execute("SET VARIABLE v = 1")  # So that each statement first runs the open cursors to their end.
    assert until_refused(lambda n: ana.execute(f"DECLARE c{n} CURSOR WITH HOLD FOR {ROWS}"), errors.DiskFull) >= 2
    assert one(ana, COUNT) == 500
    assert len(ana.execute("FETCH 3 FROM c0").fetchall()) == 3


def test_ordinary_use_fits(connect):
    pool = [connect("ana") for _ in range(2)]
    for connection in pool:
        for number in range(300):
            parse(connection, f"s{number}", f"SELECT region, count(*) FROM people WHERE id > {number} GROUP BY 1")
        parse(connection, "long", f"FROM people WHERE id IN ({','.join(map(str, range(5000)))})")
        for number in range(8):
            connection.execute(f"DECLARE c{number} CURSOR WITH HOLD FOR FROM people, range(100)")
            assert len(connection.execute(f"FETCH 100 FROM c{number}").fetchall()) == 100


@pytest.mark.unsanitized
def test_cursors_that_take_too_much_memory_are_set_aside_and_lose_no_row(fresh):
    fresh.unlock()
    with ExitStack() as stack:
        readers = [stack.enter_context(fresh.connect("ana")) for _ in range(8)]
        for reader in readers:
            reader.execute("BEGIN; DECLARE c CURSOR FOR SELECT range, repeat('x', 500 + range % 2) FROM range(20000)")
            assert reader.execute("FETCH 1 FROM c").fetchone()[0] == 0
        for reader in readers:
            assert reader.execute("MOVE 19998 IN c").rowcount == 19998
            assert reader.execute("FETCH ALL FROM c").fetchall() == [(19999, "x" * 501)]


def disk_used(server):
    """A store that is replaced loses its name at once, and its space when nobody has it open."""
    return usage.of_process(server.pid).scratch_bytes


def test_earlier_revisions_are_charged_to_those_who_hold_them(tmp_path):
    server = deploy(tmp_path, "native", 'spill_limit = "8M"')
    view = 'wide = "SELECT id, md5((id * 1000 + range)::VARCHAR) AS h FROM people, range(100)"'
    server.edit_policy("[roles.analyst]\n", f"[roles.analyst]\nviews.{view}\n")

    def append():
        before = one(hr, COUNT)
        store(people(before - 499), table="people", append=True)
        said = ok(*server.as_owner("unlock"))
        assert one(other, "SELECT count(*) FROM wide") == one(hr, COUNT) * 100 > before * 100, said

    def hold(number):
        ana.execute(f"DECLARE c{number} CURSOR WITH HOLD FOR SELECT 1")
        ana.execute(f"PREPARE p{number} AS FROM wide")
        append()

    with server.running():
        ok(*server.as_owner("unlock"))  # It waits for the view.
        ana, other, hr = (server.connect(user) for user in ("ana", "other", "hr"))
        one_copy = disk_used(server)
        assert until_refused(hold, errors.DiskFull, most=8) >= 1
        assert disk_used(server) <= 4 * MIB + 2.2 * one_copy
        assert one(ana, "SELECT count(*) > 0 FROM wide")
        other.execute("DECLARE c CURSOR WITH HOLD FOR SELECT 1; CLOSE c")
        with server.connect("ana") as second, pytest.raises(errors.DiskFull, match="end open transactions"):
            second.execute("BEGIN; SELECT 1")

        with RawClient(server.access("ana")) as without_sync:
            without_sync.send(b"P", b"\0SELECT 1\0\0\0")
            without_sync.send(b"D", b"S\0")
            without_sync.send(b"H")
            assert without_sync.stream.peek(1)
            append()
            ana.execute("SELECT 1")
            assert b"C53100" in without_sync.receive()[-1][1]

        ana.execute("CLOSE ALL")
        wait_until(lambda: disk_used(server) < 1.5 * one_copy)
        ana.execute("DECLARE c CURSOR WITH HOLD FOR SELECT 1")


def joined(template, separator, count):
    return separator.join(template.format(n=number, before=number - 1) for number in range(1, count))


# Unless it is stopped, each takes from many seconds to years.
SLOW_TO_PLAN = {
    "ors": f"{COUNT} WHERE " + joined("(id = {n} AND region = 'r{n}')", " OR ", 8000),
    "from": "SELECT 1 FROM " + joined("people p{n}", ", ", 800),
    "subqueries": "SELECT " + joined("(SELECT p.id + {n})", ", ", 900) + " FROM people p",
    "aliases": "SELECT id AS a0, " + joined("a{before} + a{before} AS a{n}", ", ", 40) + " FROM people",
    "macros": "SELECT " + "twice(" * 40 + "id" + ")" * 40 + " FROM people",
}


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", SLOW_TO_PLAN)
def test_the_timeout_stops_planning(connect, name):
    ana = connect("ana")
    ana.execute("CREATE TEMP MACRO twice(x) AS x + x; SET statement_timeout = 100")
    with pytest.raises(errors.QueryCanceled, match="statement timeout"):
        ana.execute(SLOW_TO_PLAN[name])
    ana.execute("RESET statement_timeout")
    assert one(ana, COUNT) == 500


@pytest.mark.unsanitized
@pytest.mark.parametrize("stop", ["timeout", "cancel"])
@pytest.mark.parametrize("message", ["Parse", "Describe"])
def test_parse_and_describe_can_be_stopped(connect, stop, message):
    ana = connect("ana")
    # Parse does not bind, so its statement is slow to read.
    sql = SLOW_TO_PLAN["ors" if message == "Parse" else "aliases"]
    if message == "Describe":
        parse(ana, "slow", sql)
    if stop == "timeout":
        ana.execute("SET statement_timeout = 100")
    raw = ana.pgconn
    raw.send_prepare(b"slow", sql.encode()) if message == "Parse" else raw.send_describe_prepared(b"slow")

    def has_answered():
        if stop == "cancel":
            ana.cancel()
        raw.consume_input()
        return not raw.is_busy()

    wait_until(has_answered)
    assert [result.error_field(pq.DiagnosticField.SQLSTATE) for result in iter(raw.get_result, None)] == [b"57014"]
    ana.execute("RESET statement_timeout")
    assert one(ana, COUNT) == 500


@pytest.mark.unsanitized
@pytest.mark.only_in("slow", runtime="native")
def test_planning_cannot_take_the_heap(tmp_path, runtime):
    """On a server of its own: in a heap that other tests have broken up, a large block can fail before that limit."""
    with deploy(tmp_path, runtime).running() as server:
        server.unlock()
        ana = server.connect("ana", prepare_threshold=None)
        with pytest.raises(errors.OutOfMemory, match="MiB to plan"):
            ana.execute(
                "SELECT " + joined("len(repeat(repeat('x', 10000), 2000 + {n}) || id)", ", ", 100) + " FROM people"
            )
        assert one(ana, f"{COUNT} WHERE id IN ({joined('{n}', ', ', 30_000)})") >= 499
