"""A statement that a driver keeps gives no wrong answer after its tables have changed."""

import asyncio
import struct

import asyncpg
import psycopg
import pyarrow as pa
import pytest
from psycopg import pq

from tests.harness.datasets import store
from tests.harness.raw_client import RawClient
from tests.harness.servers import deploy, proxy

CHANGED = (b"0A000", b"cached plan must not change result type", b"RevalidateCachedQuery")
FIELDS = [pq.DiagnosticField.SQLSTATE, pq.DiagnosticField.MESSAGE_PRIMARY, pq.DiagnosticField.SOURCE_FUNCTION]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plans")
    with deploy(folder, "native").running() as deployment:
        deployment.unlock()
        yield deployment


@pytest.fixture
def publish(server, monkeypatch):
    monkeypatch.chdir(server.folder)

    def publish(table, columns, **options):
        store(pa.table(columns), table=table, **options)
        server.unlock()

    return publish


def test_asyncpg_recovers_from_each_change(server, publish):
    publish("prices", {"id": [1], "price": pa.array([10], pa.int32())})
    publish("ledger", {"debit": [1], "credit": [2]})
    newest, cheaper = (
        "SELECT price FROM prices ORDER BY id DESC LIMIT 1",
        "SELECT count(*) FROM prices WHERE price < $1",
    )

    async def answers(connection):
        ledger = dict(await connection.fetchrow("SELECT * FROM ledger"))
        return await connection.fetchval(newest), await connection.fetchval(cheaper, 10.5), ledger

    async def story(url):
        connection = await asyncpg.connect(url)
        await answers(connection)
        publish("prices", {"id": [2], "price": [10.6]}, append=True)
        publish("ledger", {"credit": [2], "debit": [1]}, overwrite=True)
        assert await answers(connection) == (10.6, 1, {"debit": 1, "credit": 2})
        await connection.close()

    with proxy(server, user="hr") as url:
        asyncio.run(story(url))


def outcome(result):
    if result.status == pq.ExecStatus.FATAL_ERROR:
        return tuple(result.error_field(field) for field in FIELDS)
    return [result.get_value(0, column) for column in range(result.nfields)]


@pytest.mark.parametrize("by", ["protocol", "sql"])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("ALTER TABLE t ALTER a TYPE float8", CHANGED),
        ("ALTER TABLE t ALTER c TYPE numeric(9, 3)", CHANGED),
        ("ALTER TABLE t RENAME a TO z", CHANGED),
        ("ALTER TABLE t ADD d int", CHANGED),
        ("DROP TABLE t; CREATE TEMP TABLE t AS SELECT 2 AS b, 1 AS a, 0.5::numeric(4, 1) AS c", CHANGED),
        ("DROP TABLE t; CREATE TEMP TABLE t AS SELECT 3 AS a, 4 AS b, 0.5::numeric(4, 1) AS c", [b"3", b"4", b"0.5"]),
        ("BEGIN; ALTER TABLE t ADD d int; ROLLBACK", [b"1", b"2", b"0.5"]),
    ],
)
def test_a_changed_temporary_table_is_met_as_in_postgresql(pair, by, change, expected):
    def ask(url):
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CREATE TEMP TABLE t AS SELECT 1 AS a, 2 AS b, 0.5::numeric(4, 1) AS c")
            raw = connection.pgconn
            if by == "sql":
                raw.exec_(b"PREPARE kept(int) AS SELECT * FROM t WHERE b > $1")
            else:
                raw.prepare(b"kept", b"SELECT * FROM t WHERE b > $1")
                raw.describe_prepared(b"kept")
            raw.exec_(change.encode())
            runs = (raw.exec_(b"EXECUTE kept(0)") if by == "sql" else raw.exec_prepared(b"kept", [b"0"]) for _ in "12")
            return [outcome(run) for run in runs]

    assert pair.both(ask) == [expected] * 2


def run(client, name, described):
    client.send(b"B", b"\0" + name + b"\0" + struct.pack("!HHH", 0, 0, 0))
    if described:
        client.send(b"D", b"P\0")
    client.send(b"E", b"\0\0\0\0\0")
    client.send(b"S")
    return dict(client.receive())


def is_refused(reply):
    return b"D" not in reply and all(part in reply[b"E"] for part in CHANGED)


def test_the_unnamed_statement_notices_a_change_after_its_description(server, publish):
    publish("unnamed", {"n": pa.array([1], pa.int32())})
    with RawClient(server.access("hr")) as client:
        client.send(b"P", b"\0SELECT max(n) FROM unnamed\0\0\0")
        client.send(b"D", b"S\0")
        client.send(b"S")
        client.receive()
        publish("unnamed", {"n": pa.array([2], pa.int32())}, append=True)
        assert run(client, b"", described=False)[b"D"].endswith(b"2")
        publish("unnamed", {"n": [10.6]}, append=True)
        assert is_refused(run(client, b"", described=False))


def test_a_client_that_had_only_the_first_run_described_is_told(server, publish):
    """That is pgjdbc's way. psycopg has every run described, and so needs no error."""
    publish("swapped", {"debit": [1], "credit": [2]})
    with RawClient(server.access("hr")) as client:
        client.send(b"P", b"kept\0SELECT * FROM swapped\0\0\0")
        assert run(client, b"kept", described=True)[b"D"] == run(client, b"kept", described=False)[b"D"]
        publish("swapped", {"credit": [2], "debit": [1]}, overwrite=True)
        assert is_refused(run(client, b"kept", described=False))
        assert run(client, b"kept", described=True)[b"T"][2:].startswith(b"credit")


def test_an_undeclared_parameter_follows_its_column(server, publish):
    publish("sizes", {"n": pa.array([1], pa.int32())})
    with server.connect("hr") as hr:
        query = "SELECT n FROM sizes WHERE n = %s"
        assert hr.execute(query, ["1"], prepare=True).fetchall() == [(1,)]
        publish("sizes", {"n": [0.1]}, append=True)
        assert hr.execute(query, ["0.1"], prepare=True).fetchall() == [(0.1,)]


@pytest.mark.parametrize(
    ("define", "query"),
    [
        ("SET VARIABLE v = {}", "SELECT getvariable('v') AS v"),
        ("CREATE OR REPLACE TEMP MACRO m() AS {}", "SELECT m() AS v"),
        ("CLOSE ALL; DECLARE c CURSOR WITH HOLD FOR SELECT {} AS v", "FETCH c"),
        ("DEALLOCATE p; PREPARE p AS SELECT {} AS v", "EXECUTE p"),
    ],
)
def test_whatever_a_statement_names_may_change(server, define, query):
    with RawClient(server.access("hr")) as client:
        client.send(b"Q", f"PREPARE p AS SELECT 0; {define.format(10)}\0".encode())
        client.receive()
        client.send(b"P", f"kept\0{query}\0\0\0".encode())
        client.send(b"D", b"Skept\0")
        assert run(client, b"kept", described=False)[b"D"].endswith(b"10")
        client.send(b"Q", f"{define.format(10.6)}\0".encode())
        client.receive()
        assert is_refused(run(client, b"kept", described=False))
