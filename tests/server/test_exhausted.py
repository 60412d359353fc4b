"""The owner's requests need no memory that analysts can take, and do not wait for the heap to be committed."""

import json
import random
import re
import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from duckseal.base.errors import DucksealError
from duckseal.deploy.plan import allocators
from duckseal.owner import protocol, unlocking
from duckseal.owner.folder import Owner
from tests.harness.commands import ok
from tests.harness.options import RUNTIME
from tests.harness.raw_client import RawClient
from tests.harness.servers import deploy
from tests.harness.waiting import wait_until

pytestmark = [pytest.mark.also_in("memory"), pytest.mark.unsanitized]
COUNT = "SELECT count(*) FROM people"
MIB = 1 << 20
# Each greedy client sends so many.
STATEMENTS = 500
SLOW = pytest.mark.only_in("memory")
EVERY_CASE = [
    pytest.param(runtime, allocator, marks=[] if runtime == "native" else [pytest.mark.gramine])
    for runtime in ("native", RUNTIME)
    for allocator in allocators.NAMES
]
# `make test` takes each allocator once, and the default one under Gramine.
QUICK_CASES = {(RUNTIME, allocators.DEFAULT)}
GREEDY = [
    f"SELECT count(*) FROM people WHERE id IN ({','.join(map(str, range(3000)))})",
    f"SELECT count(*) FROM people WHERE id IN ({','.join(map(str, range(100)))})",
    "SELECT a.id % 7, count(DISTINCT b.id) FROM people a JOIN people b USING (id) GROUP BY 1 ORDER BY 2",
    "SELECT id, sum(id) OVER (ORDER BY id ROWS 5 PRECEDING) FROM people LIMIT 3",
    "SELECT max(len(regexp_replace(range::VARCHAR, '(1|2)+', 'x'))) FROM range(20000)",
    "SELECT to_json(list(range))::VARIANT IS NULL, now() AT TIME ZONE 'Asia/Tokyo' FROM range(1000)",
    "SELECT count(*) FROM pg_catalog.pg_attribute",
    "BEGIN; DECLARE c CURSOR FOR SELECT id FROM people; FETCH 2 FROM c",
    "CREATE OR REPLACE TEMP TABLE t AS SELECT id FROM people",
    "SELECT nothing FROM people",
    "ROLLBACK",
    "SELECT 1",
]


def small_server(folder, runtime, allocator):
    """Most of its address space is the connections' stacks, so its heap is quickly filled."""
    return deploy(folder, runtime, f'allocator = "{allocator}"\nmax_roles = 2\nmax_connections = 80')


def hold_in_a_query(client, size):
    """Starts a query that keeps a value of that size, and waits for the client to read. Returns whether it does."""
    client.send(
        b"Q", f"SELECT len(v), repeat('y', 1000) FROM (SELECT repeat('x', {size}) AS v), range(9999999)\0".encode()
    )
    while len(header := client.stream.read(5)) == 5:
        client.stream.read(int.from_bytes(header[1:]) - 4)
        if header[:1] in b"DZ":
            return header[:1] == b"D"
    raise ConnectionError


def keep_statements(client, size):
    """Returns whether the server had the memory for them."""
    with suppress(OSError):
        for number in range(12):
            client.send(b"P", f"s{size}_{number}\0SELECT '{'x' * size}'\0\0\0".encode())
        client.send(b"S")
        return not any(b"C53200" in body for _, body in client.receive())
    return False


def fill_with_queries(stack, server):
    """Returns the connections that it did not need. One role alone could reach its memory_limit first."""
    accesses = [server.access("ana"), server.access("hr")]
    idle, size = [stack.enter_context(RawClient(access)) for access in accesses * 30], 64 * MIB
    while size >= MIB // 2:
        # If DuckDB has no room to fold the constant, it may run the query all the same, and that keeps nothing.
        for _ in range(6):
            try:
                if not hold_in_a_query(idle[-1], size):
                    break
            except OSError:
                idle.pop()
                break
            idle.pop()
        size //= 2
    return idle


def fill_the_heap(stack, server):
    """Running queries take the bulk. Ever smaller statements then take the gaps, so no idle connection keeps much."""
    idle = fill_with_queries(stack, server)
    for size in (100_000, 30_000, 8000, 2000, 100):
        refused = [client for client in idle if not keep_statements(client, size)]
        assert refused or size < 100_000, "the statements did not fill the heap"


def begin_handshakes(stack, access, count):
    """Each sends its first message, and leaves the server waiting for the next."""
    for _ in range(count):
        outgoing = ssl.MemoryBIO()
        with suppress(ssl.SSLWantReadError):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
                ssl.MemoryBIO(), outgoing, server_hostname="x"
            ).do_handshake()
        caller = stack.enter_context(socket.create_connection((access.server.host, access.server.port)))
        caller.sendall(struct.pack("!II", 8, 80877103))
        assert caller.recv(1) == b"S"
        caller.sendall(outgoing.read())
        assert caller.recv(1)


@pytest.mark.parametrize(
    ("runtime", "allocator"),
    [
        case if case.values in QUICK_CASES else pytest.param(*case.values, marks=[*case.marks, SLOW])
        for case in EVERY_CASE
    ],
)
def test_the_owner_is_served_when_analysts_have_all_the_memory(tmp_path, runtime, allocator):
    with small_server(tmp_path, runtime, allocator).running() as server, ExitStack() as stack:
        server.unlock()
        access, process = server.access("ana"), server.pid
        removed = stack.enter_context(RawClient(server.access("other")))
        fill_the_heap(stack, server)
        begin_handshakes(stack, access, 200)
        for _ in range(15):  # Whoever gets in stays, and the others are told why not.
            kind, body = stack.enter_context(RawClient(access)).greeting[-1]
            assert kind == b"Z" or b"C53200" in body

        with protocol.call(access.server, server.owner) as line:
            assert len(line.status().queries) > 3
            assert line.renew(line.watch().challenge, 600, 1000, b"").health.has_lease
        ok("owner", "remove-user", "other", "--folder", server.owner)
        assert b"C57P01" in removed.receive()[0][1]
        unlocking.unlock(
            Owner(server.owner), server.address, server.trust
        )  # A role may find no memory, but the policy arrives.
        server.lock()

        server.unlock()
        assert server.pid == process
        assert server.connect("ana").execute(COUNT).fetchall() == [(500,)]
        by_owner = [each["event"] for each in server.records() if each["event"] in ("unlock", "restrict", "lock")]
        assert by_owner == ["unlock", "restrict", "unlock", "lock", "unlock"]


def be_greedy(access, seed):
    """Returns how often it was refused for lack of memory."""
    draw, left, refusals = random.Random(seed), STATEMENTS, 0
    while left > 0:
        left -= 1
        with suppress(DucksealError, OSError), RawClient(access) as client:
            answer = client.greeting
            while left > 0 and answer[-1:] and answer[-1][0] == b"Z" and draw.random() < 0.97:
                left -= 1
                sql = draw.choice(GREEDY)
                if draw.random() < 0.5:
                    client.send(b"Q", f"{sql}\0".encode())
                else:
                    client.send(b"P", f"s{left}\0{sql}\0\0\0".encode())
                    client.send(b"S")
                answer = client.receive()
                refusals += any(kind == b"E" and b"C53200" in body for kind, body in answer)
    return refusals


@SLOW
@pytest.mark.parametrize(("runtime", "allocator"), EVERY_CASE)
def test_statements_that_find_no_memory_fail_alone(tmp_path, runtime, allocator):
    with small_server(tmp_path, runtime, allocator).running() as server:
        server.unlock()
        access, process = server.access("ana"), server.pid
        with ExitStack() as stack, ThreadPoolExecutor(6) as pool:
            for client in fill_with_queries(stack, server)[:10]:
                for size in (100_000, 30_000):
                    keep_statements(client, size)
            clients = [pool.submit(be_greedy, access, seed) for seed in range(6)]
            while wait(clients, timeout=0.2).not_done:
                with protocol.call(access.server, server.owner) as line:
                    assert line.status().health.state == "ready"
            assert sum(client.result() for client in clients) > 0
        assert server.pid == process
        wait_until(lambda: Owner(server.owner).health(server.address, server.trust).connections == 0)
        assert server.connect("hr").execute(COUNT).fetchall() == [(500,)]


def resident_bytes(server):
    return int(re.search(r"VmRSS:\s+(\d+) kB", Path(f"/proc/{server.pid}/status").read_text())[1]) << 10


@pytest.mark.gramine
@pytest.mark.skipif(RUNTIME == "sgx", reason="the host cannot see an enclave's pages; scripts/measure/lock.py times it")
@pytest.mark.parametrize(
    "allocator", [pytest.param(name, marks=[] if name == allocators.DEFAULT else SLOW) for name in allocators.NAMES]
)
@pytest.mark.only_in("slow")
def test_with_edmm_a_server_answers_first_and_then_commits_its_heap(tmp_path, allocator):
    with deploy(tmp_path, RUNTIME, f'allocator = "{allocator}"\nedmm = true').running() as server:
        heap = json.loads((server.home / "runtime/server.json").read_text())["heap_to_commit"]
        for _ in ("start", "lock"):
            assert "added to the enclave" not in server.log
            server.unlock()
            server.await_line("added to the enclave")
            committed = resident_bytes(server)
            assert committed > heap > 400 * MIB
            # It has been given back: a query gets those pages, and needs no others.
            with server.connect("ana") as ana:
                ana.execute("CREATE TEMP TABLE t AS SELECT hash(range) FROM range(12000000)")
                assert resident_bytes(server) < committed + 50 * MIB
            server.lock()
            server.log = ""
            server.await_line("listening on")
