"""Approved queries, and the counting of their calls."""

import datetime
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import psycopg
import pytest

from duckseal.attest import endpoint
from duckseal.owner import protocol
from duckseal.owner.folder import Owner
from duckseal.owner.machine_copy import MachineCopy
from duckseal.owner.revocation.decisions import Revocations
from tests.harness.commands import refused
from tests.harness.owner_service import Service, as_owner, connect, connect_once_ready, kill
from tests.harness.queries import one
from tests.harness.servers import Deployment
from tests.harness.views import ROLES, deploy_with, store_dataset, unlock
from tests.harness.waiting import wait_until

IN_2025, IN_2026 = [("north", 1170), ("south", 1200)], [("north", 1170)]
CALL = "FROM revenue(year := 2026)"
OTHERS = """
[roles.partner.queries]
top.sql = "SELECT customer FROM orders WHERE day >= $Since ORDER BY amount DESC, 1 LIMIT $n"
top.parameters.since = { type = "date", min = 2025-01-01 }
top.parameters.n = { type = "int", min = 1, max = 3 }
echo.sql = "SELECT $text AS text, $rate AS rate, count(*) AS n FROM orders WHERE region = $text"
echo.parameters = { text = { type = "text" }, rate = { type = "DECIMAL(3,2)" } }
many.sql = "SELECT range AS n, [{'text': repeat('x', 20) || range}] AS nested FROM range(10000) ORDER BY -n"
late.sql = "SELECT if(range < 299999, 0, salary::INTEGER) AS n FROM range(300000), customers WHERE id = 7 ORDER BY id"
moment.sql = "SELECT $instant AS instant, $share AS share"
moment.parameters = { instant = { type = "TIMESTAMPTZ" }, share = { type = "DOUBLE", min = 0 } }
endless.sql = "SELECT max(hash(range)) AS n FROM range(1000000000000)"
"""
COUNTED = f"{ROLES}max_calls = 5\n"


@pytest.fixture(autouse=True)
def dataset():
    store_dataset()


@pytest.fixture
def server():
    with deploy_with(ROLES + OTHERS).running() as running:
        unlock(running)
        yield running


def events(server, name):
    return [record for record in server.records() if record["event"] == name]


@pytest.mark.only_in("slow", runtime="direct")
def test_a_query_is_called_as_a_table_function(runtime):
    with deploy_with(ROLES + OTHERS, runtime).running() as server:
        unlock(server)
        partner = server.connect("partner")
        for call in (CALL, "SELECT * FROM revenue(year => '2026')", "FROM public.REVENUE(2000 + 26)"):
            assert partner.execute(call).fetchall() == IN_2026
        for year, expected in ((2025, IN_2025), (2026, IN_2026)):
            for binary in (False, True):
                called = partner.execute("FROM revenue(year := %s)", [year], prepare=True, binary=binary)
                assert called.fetchall() == expected
        assert one(partner, "SELECT count(*) FROM revenue(2025) JOIN revenue(2026) USING (region)") == 1
        assert partner.execute("FROM top(n := 2, since := DATE '2026-01-01')").fetchall() == [(58,), (56,)]
        assert one(partner, "SELECT sum(length(nested[1].text)) FROM many()") == 10000 * 20 + 38890
        assert [n for (n,) in partner.execute("SELECT n FROM many()")] == list(range(10000))[::-1]
        assert events(server, "call")[0].items() >= {"user": "partner", "query": "revenue", "$year": "2026"}.items()


def test_arguments_are_checked_and_stay_values(server):
    partner = server.connect("partner")
    for call, message in (
        *((f"revenue({year})", "INTEGER, one of: 2025, 2026") for year in (2024, "NULL", 2025.6, "'2026 OR true'")),
        ("revenue([2026])", "INTEGER"),
        ("top('2024-12-31', 1)", "DATE, at least 2025-01-01"),
        ("top('2025-01-01', 4)", "at least 1, at most 3"),
        ("echo('x', 0.123)", r"DECIMAL\(3,2\)"),
        ("revenue('2025.6')", "INTEGER"),
        ("moment(now(), 'nan')", "at least 0"),
        ("revenue()", "revenue"),
        ("revenue(year := 2026, region := 'north')", "revenue"),
        ("_duckseal_call('revenue')", "other parameters"),
    ):
        with pytest.raises(psycopg.Error, match=message):
            partner.execute(f"FROM {call}")
    assert events(server, "call") == []
    text = "' OR 1=1; -- $rate \\ é"
    assert partner.execute("FROM echo(%s, 0.1)", [text]).fetchall() == [(text, Decimal("0.10"), 0)]
    assert partner.execute("FROM top(%s, %s)", [datetime.date(2025, 1, 1), 1]).fetchall() == [(59,)]


def test_an_argument_has_its_type_in_the_callers_statement(server):
    partner = server.connect("partner")
    for call, types in (
        ("top(n := $2, since := $1)", ["date", "int4"]),
        ("revenue($1)", ["int4"]),
        ("echo($1, $2)", ["text", "numeric"]),
        ("moment($1, $2)", ["timestamptz", "float8"]),
    ):
        partner.pgconn.prepare(b"", f"FROM {call}".encode())
        described = partner.pgconn.describe_prepared(b"")
        assert [partner.adapters.types[described.param_type(n)].name for n in range(described.nparams)] == types
    # As pgjdbc sends a date.
    assert partner.pgconn.exec_params(b"FROM top($1, 1)", [b"2026-01-01 +01"]).get_value(0, 0) == b"58"
    partner.execute("SET TIME ZONE 'Europe/Berlin'")
    assert one(partner, "SELECT instant = TIMESTAMPTZ '2026-01-01 09:00Z' FROM moment('2026-01-01 10:00', 1)")


def test_a_failure_shows_no_row_and_no_reason_but_the_log_has_it(server):
    with pytest.raises(psycopg.errors.ExternalRoutineException) as failure:
        next(server.connect("partner").cursor().stream("FROM late()"))
    assert str(failure.value).splitlines()[0] == (
        'the approved query "late" has failed. Ask the data owner, who has the reason in the audit log'
    )
    assert "secret" not in str(failure.value)
    assert "secret-7" in events(server, "call_failed")[0]["error"]


def test_a_call_can_be_cancelled_while_it_runs_or_waits_its_turn(server):
    running, waiting = server.connect("partner"), server.connect("partner")
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(running.execute, "FROM endless()")
        wait_until(lambda: events(server, "call"))
        waiting.execute("SET statement_timeout = 200")
        with pytest.raises(psycopg.errors.QueryCanceled):
            waiting.execute(CALL)
        running.cancel()
        assert isinstance(endless.exception(), psycopg.errors.QueryCanceled)
    assert (running.execute(CALL).fetchall(), events(server, "call_failed")) == (IN_2026, [])


def test_narrower_choices_end_the_sessions_that_had_the_wider(server):
    partner = server.connect("partner")
    partner.execute("BEGIN")
    assert partner.execute(CALL).fetchall() == IN_2026
    server.edit_policy("[2025, 2026]", "[2025]")
    unlock(server)
    with pytest.raises(psycopg.OperationalError):
        partner.execute(CALL)


def test_a_query_with_max_calls_is_not_granted_without_the_service():
    with deploy_with(COUNTED).running() as server:
        assert "only `duckseal owner serve` can count" in refused(*server.as_owner("unlock"))
        with pytest.raises(psycopg.ProgrammingError, match="revenue"):
            server.connect("partner").execute(CALL)


def calls_that_work(connections, each):
    start = threading.Barrier(len(connections))

    def call(connection):
        start.wait()
        answers = []
        for _ in range(each):
            with suppress(psycopg.errors.ConfigurationLimitExceeded):
                answers.append(connection.execute(CALL).fetchall())
        return answers.count(IN_2026)

    with ThreadPoolExecutor(len(connections)) as pool:
        return sum(pool.map(call, connections))


def test_calls_count_for_each_user_across_replicas_and_restarts(tmp_path):
    first = deploy_with(COUNTED)
    first.add_user("other", "partner")
    (tmp_path / "second").mkdir()
    second = Deployment(tmp_path / "second", "native", "set", "keys.toml")
    second.environment = first.environment
    (second.owner / "owner.crt").write_bytes((first.owner / "owner.crt").read_bytes())
    with first.running(), second.running(), Service(first, first.address, second.address) as service:
        partner = connect_once_ready(first, "partner")
        for free in (f"EXPLAIN {CALL}", f"DESCRIBE {CALL}", f"{CALL} LIMIT 0"):
            partner.execute(free)
        with pytest.raises(psycopg.errors.InvalidParameterValue):
            partner.execute("FROM revenue(2024)")
        assert calls_that_work([partner], 2) == 2

        kill(first)
        service.stop(signal.SIGKILL)
        service.start()
        service.await_line("unlocked instance")
        replicas = [connect_once_ready(first, "partner", address) for address in (first.address, second.address) * 2]
        assert calls_that_work(replicas, 2) == 3
        assert calls_that_work([connect(first, "other")], 1) == 1
        assert "partner  partner  revenue      5" in as_owner(first, "status")

        first.edit_policy("max_calls = 5", "max_calls = 6")
        wait_until(lambda: calls_that_work(replicas[:1], 1))
        assert calls_that_work(replicas, 1) == 0


def test_no_counted_call_runs_unless_it_has_been_counted():
    with deploy_with(COUNTED).running() as server, Service(server) as service:
        partner = connect_once_ready(server, "partner")
        (server.owner / "calls.json").write_text("{")
        with pytest.raises(psycopg.errors.CannotConnectNow, match="has not permitted"):
            partner.execute(CALL)
        service.await_line("calls.json is missing or damaged")
        service.stop()
        partner.execute("SET statement_timeout = 300")
        with pytest.raises(psycopg.errors.QueryCanceled):
            partner.execute(CALL)
        assert events(server, "call") == []


def test_counts_outlast_the_loss_of_their_file_and_a_restored_backup():
    def forget_all_but(*kept):
        service.stop()
        if "machine" not in kept:
            shutil.rmtree(MachineCopy.of_owner(server.owner).folder)
        if "server" not in kept:
            server.stop()
            server.start()
        service.start()
        return connect_once_ready(server, "partner")

    with deploy_with(COUNTED).running() as server, Service(server) as service:
        assert calls_that_work([connect_once_ready(server, "partner")], 1) == 1
        path = server.owner / "calls.json"
        earlier = path.read_bytes()
        path.unlink()
        assert calls_that_work([forget_all_but("machine")], 2) == 2

        key = Owner(server.owner).revoker.record_key()
        with protocol.call(endpoint.look_at(server.address), server.owner) as line:
            wait_until(lambda: Revocations.unpacked(line.record().record, key).calls.total() == 3)
        service.stop()
        path.write_bytes(earlier)
        assert calls_that_work([forget_all_but("server")], 3) == 2

        service.stop()
        path.unlink()
        with pytest.raises(psycopg.errors.CannotConnectNow, match="has not permitted"):
            forget_all_but().execute(CALL)
        service.await_line("neither this machine nor a server has its counts")
