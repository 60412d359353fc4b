"""One analyst cannot crash the server, or take what the others and the owner need."""

import os
import signal
import socket
import struct
from contextlib import ExitStack, suppress

import psycopg
import pytest

from duckseal.base.errors import DucksealError
from tests.harness.commands import ok
from tests.harness.raw_client import RawClient, last_message, start_query
from tests.harness.servers import RUNTIMES, STUCK, deploy

COUNT = "SELECT count(*) FROM people"


def arrays(depth, middle=""):
    return f"repeat('[', {depth}) || '{middle}' || repeat(']', {depth})"


@pytest.fixture(scope="module", params=RUNTIMES)
def shared(request, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("limits"), request.param).running() as deployment:
        deployment.unlock()
        yield deployment


@pytest.mark.parametrize(
    "call",
    [
        "json_contains({deep}, '1')",
        "json_contains('[]', {deep})",
        "json_contains(({deep})::JSON, id::JSON)",
        "json_pretty({deep})",
        *(f"{name}('[]', {{structure}})" for name in ("json_transform", "from_json", "json_transform_strict")),
    ],
)
def test_deep_values_are_refused(shared, call):
    def statement(depth):
        values = {"deep": arrays(depth), "structure": arrays(depth, '"INT"')}
        return f"SELECT count({call.format(**values)}) FROM people"

    with shared.connect("ana") as ana:
        with pytest.raises(psycopg.errors.StatementTooComplex, match="nested too deeply"):
            ana.execute(statement(200_000))
        assert ana.execute(statement(20)).fetchall() == [(500,)]


def variant_bytes(depth):
    """Parquet's encoding of that many nested arrays: empty metadata, then a header with the size at each level."""
    size = f"printf('%08x', 10 * ({depth} - 1 - range) + 1)"
    little_endian = f"regexp_replace({size}, '(..)(..)(..)(..)', '\\4\\3\\2\\1')"
    levels = f"string_agg('0f0100000000' || {little_endian}, '' ORDER BY range)"
    return f"(SELECT unhex('010000' || {levels} || '00') FROM range({depth}))"


@pytest.mark.parametrize(
    ("make", "too_deep"),
    [
        (lambda depth: f"({arrays(depth)})::JSON::VARIANT", 200_000),
        (lambda depth: f"""{{a: (repeat('{{"a":', {depth}) || 1 || repeat('}}', {depth}))::JSON}}::VARIANT""", 200_000),
        (lambda depth: f"list_reduce(list_resize([1::VARIANT], {depth}), lambda x, y: [x]::VARIANT)", 1100),
        (lambda depth: f"(SELECT variant_group_object('a', ({arrays(depth, 1)})::JSON::VARIANT))", 1000),
        (lambda depth: f"variant_bytes_to_variant({variant_bytes(depth)})", 200_000),
        (lambda depth: f"variant_bytes_to_variant({variant_bytes(depth)})", 1100),
    ],
)
def test_a_variant_cannot_be_made_too_deep(shared, make, too_deep):
    if shared.runtime == "vm" and "list_reduce" in make(1):
        pytest.skip("QEMU's emulation faults on DuckDB's masked load from address 0, which a processor does not")
    with shared.connect("ana") as ana:
        with pytest.raises(psycopg.errors.StatementTooComplex, match="nested too deeply"):
            ana.execute(f"SELECT len(variant_normalize({make(too_deep)})::JSON)")
        assert ana.execute(f"SELECT len(variant_normalize({make(50)})::JSON) > 90").fetchall() == [(True,)]


def test_a_wide_variant_is_not_deep(shared):
    wide = "to_json(list_transform(range(5000), lambda n: {a: [n]}))::VARIANT"
    with shared.connect("ana") as ana:
        query = (
            f"SELECT sum(variant_array_length(CASE WHEN id % 100 = 0 THEN {wide} END)), count(id::VARIANT) FROM people"
        )
        assert ana.execute(query).fetchall() == [(25_000, 500)]


def test_brackets_in_strings_are_not_nesting(shared):
    with shared.connect("ana") as ana:
        text = """'["\\"' || repeat('[', 5000) || '", 1]'"""
        assert ana.execute(f"SELECT json_contains({text}, '1')").fetchall() == [(True,)]


def connect_until_refused(stack, access):
    opened = []
    while True:
        try:
            opened.append(stack.enter_context(access.connect(autocommit=True)))
        except DucksealError as error:
            assert "all the connections" in str(error)
            return opened


@pytest.mark.unsanitized
@pytest.mark.only_in("slow", runtime="native")
def test_all_connections_and_the_owner_fit_after_a_query_took_the_heap(tmp_path, runtime):
    with deploy(tmp_path, runtime).running() as server, ExitStack() as stack:
        server.unlock()
        with server.connect("ana") as ana:
            for size in (20, 50, 100, 150):
                with suppress(psycopg.errors.OutOfMemory):
                    ana.execute(f"SELECT len(range({size}000000))")
        opened = []
        for user in ("hr", "other", "ana"):
            opened += connect_until_refused(stack, server.access(user))
        assert len(opened) == 64
        assert [each.execute(COUNT).fetchone() for each in opened] == [(500,)] * 64
        server.add_user("new", "hr")
        server.unlock()
        server.lock()
        server.unlock()


@pytest.mark.unsanitized
@pytest.mark.only_in("slow", runtime="direct")
def test_an_idle_connection_cannot_hold_the_heap(tmp_path, runtime):
    with deploy(tmp_path, runtime).running() as server:
        server.unlock()
        ana, number = server.connect("ana"), 0
        for size in (64 << 20, 4 << 20, 256 << 10):  # memory_limit does not count variables.
            with pytest.raises(psycopg.errors.OutOfMemory):
                while number := number + 1:
                    ana.execute(f"SET VARIABLE v{number} = repeat('x', {size})")
        assert server.connect("hr").execute("SELECT len(list(email)) FROM people, range(200)").fetchone() == (100_000,)
        ana.execute("RESET VARIABLE v1")
        server.remove_user("ana")
        server.unlock()
        with pytest.raises(psycopg.OperationalError):
            ana.execute("SELECT 1")
        assert server.connect("hr").execute(COUNT).fetchall() == [(500,)]


def test_one_user_cannot_take_the_connections_of_others(tmp_path):
    with deploy(tmp_path, "native", "max_connections = 16").running() as server, ExitStack() as stack:
        server.unlock()
        taken = [len(connect_until_refused(stack, server.access(user))) for user in ("ana", "other", "hr")]
        assert taken == [13, 1, 2]
        ok(*server.as_owner("lock"))


def test_handshakes_that_never_finish_keep_nobody_out(shared):
    access = shared.access("ana")
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection((access.server.host, access.server.port)))
        assert stack.enter_context(access.connect()).execute(COUNT).fetchall() == [(500,)]
        shared.unlock()


@pytest.mark.only_in("slow", runtime="direct")
def test_time_limits(tmp_path, runtime):
    with deploy(tmp_path, runtime, "idle_seconds = 3\nquery_seconds = 1").running() as server:
        server.unlock()
        access = server.access("ana")
        stalled = socket.create_connection((access.server.host, access.server.port))
        with RawClient(access) as idle, access.connect(autocommit=True) as slow:
            with pytest.raises(psycopg.errors.QueryCanceled, match="query_seconds"):
                slow.execute("SELECT max(hash(range)) FROM range(1000000000000)")
            with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="Take a longer step"):
                slow.execute("SELECT len(generate_series(now(), now() + INTERVAL 100 YEAR, INTERVAL 1 SECOND))")
            assert b"query_seconds" in last_message(start_query(server, "other", STUCK))[1]
            assert b"C57P05" in idle.receive()[0][1]
        assert b"handshake took too long" in stalled.recv(200)
        assert server.stop() == 0


def test_a_draining_server_turns_away_those_who_were_still_connecting(fresh):
    fresh.unlock()
    access = fresh.access("ana")
    with start_query(fresh, "ana", "SELECT max(hash(range)) FROM range(1000000000000)"), RawClient(access) as idle:
        with access.server.connection() as late:
            fresh.process.terminate()
            assert b"shutting down" in idle.receive()[0][1]
            late.sendall(struct.pack("!II", 16, 3 << 16) + b"user\0x\0\0")
            assert b"shutting down" in late.recv(200)
        os.kill(fresh.pid, signal.SIGKILL)


def test_spill_limit_bounds_a_roles_share_of_the_disk(tmp_path):
    fill = "CREATE TEMP TABLE t AS SELECT md5(range::VARCHAR) FROM range(100000000)"
    with deploy(tmp_path, "native", 'spill_limit = "16M"').running() as server:
        server.unlock()
        with server.connect("ana") as ana:
            with pytest.raises(psycopg.errors.OutOfMemory, match="spill_limit"):
                ana.execute(fill)
            assert ana.execute(COUNT).fetchall() == [(500,)]
