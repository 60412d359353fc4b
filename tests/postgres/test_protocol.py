"""Transactions, settings, cursors and COPY, statement by statement against a real PostgreSQL."""

import select
import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from duckseal.base.errors import DucksealError
from tests.harness.commands import refused
from tests.harness.network import free_port
from tests.harness.postgresql import SALES, play
from tests.harness.raw_client import RawClient
from tests.harness.servers import deploy, proxy
from tests.harness.waiting import wait_until

ENDLESS = "SELECT max(hash(range)) FROM range(1000000000000)"


def test_transactions(pair):
    play(
        pair,
        """
        CREATE TEMP TABLE t (n int PRIMARY KEY)
        INSERT INTO t VALUES (1); SELECT * FROM nowhere
        INSERT INTO t VALUES (2); INSERT INTO t VALUES (2)
        INSERT INTO t VALUES (3); COMMIT; INSERT INTO t VALUES (4); SELECT 'x'::int
        INSERT INTO t VALUES (5); BEGIN; INSERT INTO t VALUES (6)
        ROLLBACK
        BEGIN ISOLATION LEVEL SERIALIZABLE, READ WRITE
        SHOW transaction_isolation
        INSERT INTO t VALUES (7), (8) RETURNING n
        SELECT * FROM nowhere
        SELECT 1
        COMMIT
        START TRANSACTION; INSERT INTO t VALUES (9); COMMIT AND CHAIN
        LOCK TABLE public.sales IN ACCESS SHARE MODE
        END
        BEGIN; TRUNCATE t
        ROLLBACK
        SELECT n FROM t ORDER BY n
        """,
    )


def test_savepoints_behave_as_postgresqls(pair):
    play(
        pair,
        """
        SAVEPOINT a
        CREATE TEMP TABLE t (n int)
        BEGIN; SAVEPOINT a; INSERT INTO t VALUES (1); ROLLBACK TO a
        INSERT INTO t VALUES (2)
        SAVEPOINT b; SET TIME ZONE 'Asia/Tokyo'
        SELECT region::int FROM sales
        RELEASE b
        ROLLBACK TO nowhere
        ROLLBACK TO SAVEPOINT b
        INSERT INTO nowhere VALUES (1)
        ROLLBACK TO b
        INSERT INTO t VALUES (3)
        RELEASE SAVEPOINT a
        COMMIT
        SELECT n FROM t ORDER BY n
        """,
    )


def test_a_savepoint_that_would_undo_some_writes_is_refused(pair):
    with psycopg.connect(pair.ours) as connection:
        connection.execute("CREATE TEMP TABLE t (n int); SAVEPOINT a; INSERT INTO t VALUES (1)")
        with pytest.raises(psycopg.errors.FeatureNotSupported, match="cannot undo some writes"):
            connection.execute("ROLLBACK TO a")
        assert connection.execute("COMMIT").statusmessage == "ROLLBACK"


def test_a_portal_that_has_failed_stays_so_after_a_savepoint(fresh):
    fresh.unlock()
    with RawClient(fresh.access("ana")) as client:

        def exchange(*messages):
            for message in messages:
                client.send(*message)
            return client.receive()

        execute, sync = (b"E", b"p\0" + bytes(4)), (b"S",)
        failing = b"SELECT CASE WHEN range < 300000 THEN 1 ELSE error('late') END FROM range(400000)"
        exchange((b"Q", b"BEGIN\0"))
        exchange((b"P", b"s\0" + failing + bytes(3)), (b"B", b"p\0s\0" + bytes(6)), sync)
        exchange((b"Q", b"SAVEPOINT a\0"))
        assert b"late" in exchange(execute, sync)[-2][1]
        exchange((b"Q", b"ROLLBACK TO a\0"))
        assert b"C55000" in exchange(execute, sync)[0][1]


def test_the_statements_before_a_sync_are_one_transaction(pair):
    def count(url):
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CREATE TEMP TABLE t (n int PRIMARY KEY)")
            with pytest.raises(psycopg.errors.UniqueViolation), connection.pipeline():
                connection.cursor().executemany("INSERT INTO t VALUES (%s)", [[1], [2], [1]])
            return connection.execute("SELECT count(*) FROM t").fetchone()

    assert pair.both(count) == (0,)


def test_settings(pair):
    moment = "SELECT '2024-06-01 20:00:00+00'::timestamptz, '2024-06-01 20:00:00+00'::timestamptz::date"
    zones = [
        "'asia/tokyo'",
        "-7",
        "5.5",
        "'UTC+3'",
        "'GMT-05:30'",
        "'+02'",
        "INTERVAL '-03:30' HOUR TO MINUTE",
        "LOCAL",
    ]
    play(
        pair,
        "".join(f"SET TIME ZONE {zone}\n{moment}\n" for zone in zones)
        + f"""
        SET TIME ZONE 'Mars/Olympus'
        SHOW statement_timeout
        SET statement_timeout = 90000; SHOW statement_timeout
        SET statement_timeout TO '2min'; SELECT setting, unit FROM pg_settings WHERE name = 'statement_timeout'
        SET statement_timeout = 'soon'
        RESET statement_timeout; SELECT current_setting('statement_timeout')
        BEGIN; SET LOCAL application_name = 'local'; SET timezone = 'Europe/Paris'
        COMMIT
        BEGIN; SET application_name = 'undone'; ROLLBACK
        SET application_name = 'undone too'; SELECT * FROM nowhere
        SELECT set_config('TimeZone', 'Asia/Tokyo', false)
        {moment}
        SELECT set_config('app.tenant', '7', false); SHOW app.tenant
        SELECT current_setting('app.other', true), current_setting('app.tenant')
        SELECT current_setting('app.other')
        SET server_version = '1'
        SET IntervalStyle = iso_8601; SELECT '14 mons 3 days 04:05:06.5'::interval, '-00:00:01'::interval
        SET search_path TO "$user", public; SHOW search_path
        SET ROLE NONE; RESET ROLE; SET SESSION AUTHORIZATION DEFAULT; SET NAMES 'utf8'; SET DateStyle = 'ISO'
        SET ROLE owner
        RESET ALL; SHOW TIME ZONE
        """,
        options="-c TimeZone=America/New_York --statement-timeout=30s",
        application_name="mine",
    )


def test_what_drivers_set(pair):
    play(
        pair,
        """
        SET extra_float_digits = 3; SET extra_float_digits TO 2; SELECT wide FROM "Things" ORDER BY id
        SET DateStyle TO iso, mdy; SET DATESTYLE = ISO; SHOW DateStyle
        SET standard_conforming_strings = on; SET client_min_messages TO warning; SET IntervalStyle = postgres
        SET transform_null_equals = false; SET timezone_abbreviations = 'Default'; SET lc_monetary = 'C'
        SELECT set_config('bytea_output', 'hex', false) FROM pg_show_all_settings() WHERE name = 'bytea_output'
        SET CONSTRAINTS ALL DEFERRED
        """,
    )


@pytest.mark.parametrize(
    "setting",
    [
        "DateStyle=German",
        "DateStyle=ISO,DMY",
        "IntervalStyle=sql_standard",
        "extra_float_digits=0",
        "bytea_output=escape",
        "standard_conforming_strings=off",
        "transform_null_equals=on",
        "array_nulls=off",
        "quote_all_identifiers=on",
        "timezone_abbreviations=Australia",
        "lc_time=de_DE",
        "search_path=public,pg_temp",
    ],
)
def test_a_setting_that_the_answers_would_not_follow_is_refused(pair, setting):
    name, value = setting.split("=")
    with psycopg.connect(pair.ours, autocommit=True) as connection:
        for sql in (f"SET {name} = '{value}'", f"SELECT set_config('{name}', '{value}', false)"):
            with pytest.raises(psycopg.errors.FeatureNotSupported, match=name):
                connection.execute(sql)
    with pytest.raises(psycopg.OperationalError, match=name):
        psycopg.connect(pair.ours, options=f"-c {setting}")


@pytest.mark.parametrize("path", ["''", "nowhere, public", "pg_catalog, pg_temp", "information_schema, public"])
def test_pg_catalog_follows_the_search_path(pair, path):
    play(
        pair,
        f"""
        SET search_path = {path}
        SELECT current_schema(), current_schema, current_schemas(false), current_schemas(true)
        SELECT 'public.sales'::regclass, to_regclass('sales'), to_regclass('routines'), 'pg_class'::regclass
        SELECT pg_table_is_visible('public.sales'::regclass)
        """,
    )


def test_a_zone_at_connection_shifts_the_days(pair, monkeypatch):
    monkeypatch.setenv("PGTZ", "Pacific/Auckland")
    play(pair, "SELECT seen::date, count(*) FROM sales GROUP BY 1 ORDER BY 1 LIMIT 2")
    monkeypatch.setenv("PGTZ", "Mars/Olympus")
    with pytest.raises(psycopg.OperationalError, match="TimeZone"):
        psycopg.connect(pair.ours)


def test_what_pools_send(pair):
    play(
        pair,
        """
        CREATE TEMP TABLE t (n int); PREPARE p(int) AS SELECT $1 + 1; SET TIME ZONE 'Asia/Tokyo'
        EXECUTE p(1)
        DEALLOCATE p; PREPARE p AS SELECT 2; DEALLOCATE ALL; SELECT count(*) FROM pg_prepared_statements
        SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; DISCARD SEQUENCES; DISCARD TEMP
        SELECT * FROM t
        CREATE TEMP TABLE t (n int); DECLARE c CURSOR WITH HOLD FOR SELECT 1
        BEGIN; DISCARD ALL
        ROLLBACK
        DISCARD ALL
        SELECT * FROM t
        FETCH c
        """,
    )


@pytest.mark.parametrize("state", ["SELECT 1", "CREATE TEMP TABLE t (n int)"])
def test_cursors(pair, state):
    """With a temporary table, they share the connection instead of having their own."""
    play(
        pair,
        f"""
        {state}
        DECLARE c CURSOR FOR SELECT 1
        BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT id, tags FROM sales ORDER BY id
        DECLARE "B" BINARY NO SCROLL CURSOR WITH HOLD FOR SELECT id FROM sales ORDER BY id DESC
        FETCH 2 FROM c
        FETCH "B"
        SELECT name, is_holdable, is_binary FROM pg_cursors ORDER BY name
        MOVE FORWARD 5000 IN c
        FETCH NEXT FROM c
        FETCH RELATIVE 3 c
        FETCH ABSOLUTE 6000 c
        SAVEPOINT s; FETCH BACKWARD 1 c
        ROLLBACK TO s; MOVE {SALES - 3} "B"
        DECLARE "B" CURSOR FOR SELECT 1
        ROLLBACK TO s; COMMIT
        FETCH c
        FETCH ALL "B"
        FETCH 5 "B"
        CLOSE "B"
        CLOSE "B"
        BEGIN; DECLARE gone CURSOR WITH HOLD FOR SELECT 1; ROLLBACK; FETCH gone
        """,
    )


def test_endless_cursors_stream_side_by_side(pair):
    with (
        psycopg.connect(pair.ours) as connection,
        connection.cursor("a") as a,
        connection.cursor("b", binary=True) as b,
    ):
        a.execute("SELECT range, now() FROM range(1000000000000) WHERE range >= %s", [5])
        b.execute("FROM range(1000000000000)")
        (now,) = connection.execute("SELECT now()").fetchone()
        assert [(a.fetchone(), b.fetchone()) for _ in range(2)] == [((5, now), (0,)), ((6, now), (1,))]


FORMATS = [
    "",
    "(FORMAT binary)",
    "(FORMAT csv, HEADER)",
    "WITH CSV HEADER DELIMITER AS ';' NULL AS 'none' QUOTE '''' ESCAPE '\\'",
    "(DELIMITER ',', NULL '', HEADER true)",
]


@pytest.mark.parametrize("options", FORMATS)
@pytest.mark.parametrize("table", ['"Things"', "sales"])
def test_copy_out_and_in(pair, table, options):
    def copied_out(cursor, source):
        with cursor.copy(f"COPY {source} TO STDOUT {options}") as copy:
            return [bytes(message) for message in copy]

    def there_and_back(url):
        with psycopg.connect(url) as connection, connection.cursor() as cursor:
            messages = copied_out(cursor, f"(SELECT * FROM {table} ORDER BY id)")
            cursor.execute(f"CREATE TEMP TABLE t AS SELECT * FROM {table} LIMIT 0")
            with cursor.copy(f"COPY pg_temp.t FROM STDIN {options}") as copy:
                copy.write(b"".join(messages))
            return [cursor.rowcount, *messages, *copied_out(cursor, "t")]

    assert pair.both(there_and_back)[0] >= 3


@pytest.mark.parametrize(
    ("data", "outcome"),
    [
        (b'\xef\xbb\xbf1,a\r\n2,"b\r\nc"\r\n\r\n', [(1, "a"), (2, "b\r\nc")]),
        (b'1,\r2,""', [(1, None), (2, "")]),
        (b"1,a\n2\n", 'line 2: missing data for column "b"'),
        (b"1,a,b\n", "line 1: extra data"),
        (b"1,a\n1.5,a\n", "line 2: invalid input syntax for type integer"),
        (b"1,\xe9\n", "line 1: the text is not UTF-8"),
        (b'1,"a\n', "not closed"),
        (b"1,a\n" * 2_000_000 + b"x,a\n", "line 2000001: invalid input syntax for type integer"),
    ],
    ids=range(8),
)
def test_copy_takes_a_file_whole_or_not_at_all(pair, data, outcome):
    with psycopg.connect(pair.ours, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TEMP TABLE t (a int, b text)")
        try:
            with cursor.copy("COPY t FROM STDIN CSV") as copy:
                copy.write(data)
        except psycopg.DataError as error:
            assert outcome in str(error)
            outcome = []
        assert cursor.execute("FROM t").fetchall() == outcome


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("COPY sales FROM STDIN", "only into a temporary table"),
        ("INSERT INTO sales (id) VALUES (1)", "read-only"),
        ("UPDATE sales SET id = 1", "read-only"),
        ("GRANT ALL ON sales TO other", "GRANT is not allowed"),
        ("COPY sales TO '/tmp/x'", "only TO STDOUT"),
        ("COPY (ATTACH 'x') TO STDOUT", "ATTACH is not allowed"),
        ("DECLARE c CURSOR WITH HOLD FOR DROP VIEW sales", "takes only a query"),
        ("COPY (FROM read_text('/etc/passwd')) TO STDOUT", "not available"),
        ("CREATE OR REPLACE TABLE t (n int)", "CREATE TABLE is not allowed"),
        ("SET memory_limit = '1TB'", 'SET "memory_limit" is not allowed'),
        ("DROP TABLE _pg_catalog.pg_index", "read-only|internal|system"),
        ("SELECT set_config('enable_external_access', 'true', false)", "unrecognized configuration parameter"),
    ],
)
def test_a_refusal_names_the_statement(pair, sql, words):
    with psycopg.connect(pair.ours, autocommit=True) as connection, pytest.raises(psycopg.Error, match=words):
        connection.execute(sql)


def test_timeouts(pair):
    with psycopg.connect(pair.ours, autocommit=True) as connection:
        connection.execute("SET statement_timeout = 200")
        with pytest.raises(psycopg.errors.QueryCanceled, match="statement timeout"):
            connection.execute(ENDLESS)
        connection.execute("RESET ALL; SELECT pg_sleep(0.5); SET idle_in_transaction_session_timeout = 50; BEGIN")
        with pytest.raises(psycopg.Error, match="idle-in-transaction"):
            wait_until(lambda: socket_has_input(connection))
            connection.execute("SELECT 1")


def socket_has_input(connection):
    return bool(select.select([connection.fileno()], [], [], 0)[0])


def test_a_user_sees_and_cancels_only_their_own_queries(pair):
    running = "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND query = %s"
    server = pair.server
    with server.connect("ana") as busy, server.connect("ana") as ana, server.connect("other") as other:
        pid = busy.execute("SELECT pg_backend_pid()").fetchone()[0]
        assert pid == busy.info.backend_pid
        with ThreadPoolExecutor() as pool:
            query = pool.submit(busy.execute, ENDLESS)
            wait_until(lambda: ana.execute(running, [ENDLESS]).fetchall() == [(pid,)])
            assert other.execute("SELECT usename FROM pg_stat_activity").fetchall() == [("other",)]
            assert other.execute("SELECT pg_cancel_backend(%s), pg_terminate_backend(%s)", [pid, pid]).fetchone() == (
                False,
                False,
            )
            assert ana.execute("SELECT pg_cancel_backend(%s)", [pid]).fetchone() == (True,)
            assert isinstance(query.exception(), psycopg.errors.QueryCanceled)


def test_a_cancel_request_passes_the_proxy(pair):
    with psycopg.connect(pair.ours) as busy, ThreadPoolExecutor() as pool:
        query = pool.submit(busy.execute, ENDLESS)
        wait_until(lambda: busy.cancel_safe() or query.done())
        assert isinstance(query.exception(), psycopg.errors.QueryCanceled)


def test_the_start_of_a_connection(tmp_path, runtime):
    with deploy(tmp_path, runtime).running() as server:
        server.unlock()
        access = server.access("ana")
        with RawClient(access, {"user": "x", "_pq_.novelty": "1"}) as client:
            assert client.greeting[0] == (b"v", struct.pack("!II", 3 << 16, 1) + b"_pq_.novelty\0")
        for options in (
            {"sslnegotiation": "direct"},
            {"target_session_attrs": "read-write"},
            {"max_protocol_version": "latest"},
        ):
            with access.connect(**options) as connection:
                assert connection.execute("SELECT current_user").fetchone() == ("ana",)
        with pytest.raises(DucksealError, match="not in hot standby"):
            access.connect(target_session_attrs="standby")
        with psycopg.connect(access.url()) as connection:
            assert connection.execute("SELECT count(*) FROM people").fetchone() == (500,)

        without_alpn = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        without_alpn.check_hostname, without_alpn.verify_mode = False, ssl.CERT_NONE
        with without_alpn.wrap_socket(socket.create_connection((access.server.host, access.server.port))) as tls:
            assert b"ALPN" in tls.recv(1000)


def test_the_proxy_asks_for_its_password_and_attests_again(fresh):
    fresh.unlock()
    listen = f"127.0.0.1:{free_port()}"
    with proxy(fresh, "--listen", listen) as url:
        assert f"@{listen}/" in url
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(url, password="guess")
        fresh.stop()
        with pytest.raises(psycopg.OperationalError, match="Check that the server runs"):
            psycopg.connect(url)
        fresh.start()
        fresh.unlock()
        with psycopg.connect(url, max_protocol_version="latest") as connection:
            assert connection.execute("SELECT count(*) FROM people").fetchone() == (500,)

        fresh.stop()
        fresh.start()
        fresh.unlock()
        trust = fresh.owner / "users/ana/trust.toml"
        trust.write_text(trust.read_text().replace("ab" * 32, "cd" * 32))
        with pytest.raises(psycopg.OperationalError, match="MRENCLAVE"):
            psycopg.connect(url)
    assert "not a loopback address" in refused("proxy", fresh.address, "--listen", "0.0.0.0:5432")


def test_the_audit_log_has_each_outcome(fresh):
    fresh.unlock()
    with fresh.connect("ana") as ana:
        ana.execute("FROM people; CREATE TEMP TABLE t (n int); SET TIME ZONE 'Asia/Tokyo'; SELECT pg_sleep(0.1)")
        with ana.cursor().copy("COPY t FROM STDIN") as copy:
            copy.write("1\n2\n")
        ana.execute("DECLARE c CURSOR WITH HOLD FOR FROM people; FETCH 7 c")
        with pytest.raises(psycopg.Error):
            ana.execute("FROM nowhere")
    queries = [record for record in fresh.records() if record["event"] == "query"]
    assert [(record["sql"].split()[0], record["outcome"], record["rows"]) for record in queries] == [
        *(("FROM", "ok", 500), ("CREATE", "ok", 0), ("SET", "ok", 0), ("SELECT", "ok", 1), ("COPY", "ok", 2)),
        *(("DECLARE", "ok", 0), ("FETCH", "ok", 7), ("FROM", "error", 0)),
    ]
    assert (queries[3]["seconds"] >= 0.1, queries[-1]["sqlstate"]) == (True, "42P01")
