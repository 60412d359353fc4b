"""psql, psycopg, pandas and the JDBC driver against one server over TPC-H."""

import csv
import datetime
import math
import subprocess
import threading
import uuid
from decimal import Decimal
from pathlib import Path

import pandas as pd
import psycopg
import pytest

import duckseal
from duckseal.bench import answers
from duckseal.bench.data import DataCopy, DataFolder
from duckseal.bench.workloads import Tpch
from tests.harness.commands import ok, refused
from tests.harness.dataset_storage import at, on_disk
from tests.harness.options import JDBC_JAR
from tests.harness.raw_client import RawClient
from tests.harness.servers import RUNTIMES, Deployment

SF = 0.01
QUERIES = Tpch().queries(SF)


@pytest.fixture(scope="module")
def tpch(tmp_path_factory):
    """The dataset, its keys, and the right answers."""
    store, copy = DataFolder(tmp_path_factory.mktemp("tpch"), Tpch()), DataCopy(SF, "snappy", 10_000, "gcm", 128)
    with on_disk(store.folder(copy)):
        store.generate({copy})
    ok("adopt", at(store.folder(copy)), "--keys", store.key_file)
    direct = duckseal.connect(store.key_file, dataset=at(store.folder(copy)))
    right = {
        name: Tpch().reference(name, SF) or as_text(direct.execute(sql).fetchall()) for name, sql in QUERIES.items()
    }
    return store.folder(copy), store.key_file, right


@pytest.fixture(scope="module", params=RUNTIMES)
def server(request, tpch, tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("server"), request.param, *tpch[:2], "max_roles = 1")
    deployment.edit_policy("resident = []", 'resident = ["orders", "nation"]')
    deployment.add_user("ana", "analyst")
    with deployment.running():
        deployment.unlock()
        yield deployment


@pytest.fixture
def pg(server):
    with server.connect("ana") as connection:
        yield connection


def as_text(rows):
    return [["NULL" if cell is None else str(cell) for cell in row] for row in rows]


def psql(server, *arguments):
    done = subprocess.run(
        ["psql", "-X", server.access("ana").conninfo(), *arguments], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("binary", [False, True])
def test_tpch_through_psycopg(pg, tpch, binary):
    for name, sql in QUERIES.items():
        assert answers.difference(tpch[2][name], as_text(pg.execute(sql, binary=binary))) is None, name


@pytest.mark.needs("psql")
def test_tpch_through_psql(server, tpch):
    output = psql(
        server, "--csv", "-t", *(part for sql in QUERIES.values() for part in ("-c", "\\echo --next", "-c", sql))
    )
    for name, block in zip(QUERIES, output.split("--next\n")[1:], strict=True):
        assert answers.difference(tpch[2][name], list(csv.reader(block.splitlines()))) is None, name


@pytest.mark.needs("psql")
def test_psqls_commands(server):
    assert psql(server, "-At", "-c", "\\dt pa*") == "public|part|table|owner\npublic|partsupp|table|owner\n"
    assert len(psql(server, "-At", "-c", "\\dt").splitlines()) == 8
    for table in ("orders", "public.supplier"):
        assert "numeric(15,2)" in psql(server, "-c", f"\\d {table}", "-c", f"\\d+ {table}")
    assert psql(server, "-At", "-c", "\\d region").splitlines()[1].startswith("r_name|text|")


@pytest.mark.needs("jdbc")
def test_jdbc(server, tpch):
    for name, sql in QUERIES.items():
        Path(name).write_text(sql)
    command = [
        "java",
        "-cp",
        JDBC_JAR,
        Path(__file__).with_name("Jdbc.java"),
        server.access("ana").jdbc_url(),
        *QUERIES,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    blocks = [block.splitlines() for block in f"\n{done.stdout}".split("\n--")[1:]]
    found = {title: [line.split("|") for line in lines] for title, *lines in blocks}
    assert found["tables"] == [["lineitem", "TABLE"], ["nation", "TABLE"], ["region", "TABLE"]]
    assert found["columns"] == [
        ["p_name", "text", "0"],
        ["p_type", "text", "0"],
        ["p_size", "int4", "0"],
        ["p_retailprice", "numeric", "2"],
    ]
    assert (found["schemas"], found["streamed"]) == (
        [["information_schema"], ["pg_catalog"], ["public"]],
        [[str(sum(range(5000)))]],
    )
    assert [block for block in blocks if block[0] == "prepared"] == [["prepared", "GERMANY|-10.25|1999-12-31"]] * 8
    for name in QUERIES:
        assert answers.difference(tpch[2][name], found[name]) is None, name


@pytest.mark.filterwarnings("ignore:pandas only supports")
def test_pandas_through_the_python_function(server):
    options = {name: getattr(server.trust, name) for name in ("root_ca", "collateral", "allow_unattested")}
    with duckseal.connect_server(server.address, server.owner / "users/ana", **options) as connection:
        frame = pd.read_sql("SELECT r_name FROM region WHERE r_regionkey < %s ORDER BY 1", connection, params=[2])
    assert frame.r_name.tolist() == ["AFRICA", "AMERICA"]


def test_the_command_line_client(server):
    command = ["sql", "--server", server.address, "--identity", server.owner / "users/ana", *server.options]
    assert ok(*command, "-csv", "-c", "SELECT count(*) AS n FROM region") == "n\n5\n"
    assert ok(*command, "-json", input="SELECT 1 AS a; SELECT 'x' AS b") == '[{"a": 1}]\n[{"b": "x"}]\n'
    assert "does not exist" in refused(*command, "-c", "FROM nowhere")
    assert "sslmode=verify-ca" in ok("attest", *command[2:])


VALUES = [
    *(None, True, False, 1, -(2**15) - 1, 2**40, 1.5, 1e300, math.inf, "", "it's ünï'; --", b"\0\xff\\x"),
    *map(Decimal, ("0", "-0.00012", "10000", "12345678901234567890.123456789")),
    *(datetime.date(1999, 12, 31), datetime.time(23, 59, 58, 1), datetime.datetime(1901, 2, 3, 4, 5, 6, 7)),
    *(datetime.datetime(2024, 6, 1, 12, tzinfo=datetime.UTC), datetime.timedelta(days=3, seconds=5, microseconds=1)),
    uuid.UUID("12345678-90ab-cdef-1234-567890abcdef"),
]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_values_survive_the_round_trip(pg, placeholder, binary):
    for value in VALUES:
        assert pg.execute(f"SELECT {placeholder}", [value], binary=binary).fetchall() == [(value,)]
    among = (
        f"SELECT count(*) FROM nation WHERE n_nationkey = ANY({placeholder}) "
        f"OR list_contains({placeholder}::VARCHAR[], n_name)"
    )
    assert pg.execute(among, [[1, 2], ["PERU", "a'b\\\"", None]], binary=binary).fetchall() == [(3,)]
    names = f"SELECT count(*) FROM nation WHERE n_name = ANY({placeholder}) AND n_comment != {placeholder}"
    assert pg.execute(names, [["PERU", "CHINA"], "{text}"], binary=binary).fetchall() == [(2,)]
    odd = (
        "SELECT 1::TINYINT, 2::HUGEINT ** 0, 170141183460469231731687303715884105727, "
        "[1, 2], '2020-01-01'::TIMESTAMP_NS"
    )
    assert pg.execute(odd, binary=binary).fetchone() == (1, 1, 2**127 - 1, [1, 2], datetime.datetime(2020, 1, 1))


@pytest.mark.parametrize(
    ("sql", "state"),
    [
        ("SELEC 1 2 3", "42601"),
        ("FROM nowhere", "42P01"),
        ("SELECT x FROM region", "42703"),
        ("SELECT 'x'::INT", "22P02"),
        ("SELECT nope()", "42883"),
    ],
)
def test_sqlstates(pg, sql, state):
    with pytest.raises(psycopg.Error) as error:
        pg.execute(sql)
    assert error.value.sqlstate == state
    assert pg.execute("SELECT 1").fetchall() == [(1,)]


def test_transactions_and_temporary_objects(server):
    with server.connect("ana", autocommit=False) as pg:
        pg.execute("CREATE TEMP TABLE t (n INT); CREATE TEMP MACRO twice(x) AS 2 * x")
        pg.cursor().executemany("INSERT INTO t VALUES (%s)", [[n] for n in range(10)])
        pg.commit()
        assert pg.execute("DELETE FROM t WHERE n < 4").rowcount == 4
        with pytest.raises(psycopg.errors.UndefinedTable):
            pg.execute("FROM nowhere")
        with pytest.raises(psycopg.errors.InFailedSqlTransaction):
            pg.execute("SELECT 1")
        pg.rollback()
        assert [pg.execute("SELECT twice(sum(n)) FROM t WHERE n < %s", [99]).fetchone() for _ in range(8)] == [
            (90,)
        ] * 8
        assert pg.execute("PIVOT t ON n % 2 USING count(*)").fetchall() == [(5, 5)]
        assert "Total Time" in str(pg.execute("EXPLAIN ANALYZE FROM t").fetchall())


def test_cancellation(pg):
    done = threading.Event()

    def keep_cancelling():
        while not done.wait(0.2):
            pg.cancel_safe()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
        try:
            pg.execute("SELECT max(hash(range)) FROM range(1000000000000)")
        finally:
            done.set()
            canceller.join()
    assert pg.execute("SELECT 1").fetchall() == [(1,)]


def test_portals_stream_an_endless_result(server):
    with RawClient(server.access("ana")) as client:
        client.send(b"P", b"\0SELECT range FROM range(1000000000000) WHERE range >= $1\0\0\0")
        client.send(b"D", b"S\0")
        client.send(b"B", b"\0\0\0\0\0\1\0\0\0\0015\0\0")
        for _ in range(2):
            client.send(b"E", b"\0\0\0\0\2")
        client.send(b"S")
        messages = client.receive()
    assert b"".join(kind for kind, _ in messages) == b"1tT2DDsDDsZ"
    assert [body[6:] for kind, body in messages if kind == b"D"] == [b"5", b"6", b"7", b"8"]


@pytest.mark.parametrize("garbage", [b"?\0\0\0\4", b"Q\0\0\0\0", b"Q\x7f\xff\xff\xff", b"B\0\0\0\6\0\0", b"Q\0\0\0\5x"])
def test_a_malformed_message_ends_only_its_connection(server, pg, garbage):
    with RawClient(server.access("ana")) as client:
        client.socket.sendall(garbage)
        ((kind, body),) = client.receive()
    assert (kind, b"C08P01" in body) == (b"E", True)
    assert pg.execute("SELECT 1").fetchall() == [(1,)]


@pytest.mark.unsanitized
def test_a_query_that_outgrows_the_memory_fails_alone(pg):
    with pytest.raises(psycopg.errors.OutOfMemory):
        pg.execute("SELECT len(range(2000000000))")
    assert pg.execute("SELECT count(DISTINCT md5(range::VARCHAR)) FROM range(12000000)").fetchall() == [(12000000,)]
