"""The owner's requests need no memory that analysts can take."""

import json
import socket
import ssl
import struct
from contextlib import ExitStack, suppress

import pytest
from serving import RawClient, deploy, unsanitized
from support import RUNTIME

from duckseal.deploy import allocators
from duckseal.errors import DucksealError
from duckseal.owner import protocol
from duckseal.owner.folder import Owner

pytestmark = unsanitized
COUNT = "SELECT count(*) FROM people"
MIB = 1 << 20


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
    for number in range(12):
        client.send(b"P", f"s{size}_{number}\0SELECT '{'x' * size}'\0\0\0".encode())
    client.send(b"S")
    client.receive()


def fill_the_heap(stack, access):
    """Running queries take the bulk. Ever smaller statements then take the gaps, so no idle connection keeps much."""
    idle, size = [stack.enter_context(RawClient(access)) for _ in range(60)], 64 * MIB
    while size >= MIB // 2:
        assert len(idle) > 10, "the queries did not fill the heap"
        try:
            if hold_in_a_query(idle[-1], size):
                idle.pop()
                continue
        except OSError:
            idle.pop()
        size //= 2
    for size in (100_000, 30_000, 8000, 2000, 100):
        for client in idle:
            with suppress(OSError):
                keep_statements(client, size)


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


@pytest.mark.parametrize("allocator", allocators.NAMES)
def test_the_owner_is_served_when_analysts_have_all_the_memory(tmp_path, runtime, allocator):
    with small_server(tmp_path, runtime, allocator).running() as server, ExitStack() as stack:
        server.unlock()
        access, process = server.access("ana"), server.pid
        removed = stack.enter_context(RawClient(server.access("other")))
        fill_the_heap(stack, access)
        begin_handshakes(stack, access, 200)
        greetings = [stack.enter_context(RawClient(access)).greeting for _ in range(15)]
        assert any(b"C53200" in body for greeting in greetings for _, body in greeting)

        with protocol.call(access.server, server.owner, lasting=True) as line:
            assert len(line.status().queries) > 3
            assert line.renew(line.watch().challenge, 600, 1000, b"").health.has_lease
        server.remove_user("other")
        server.unlock()
        assert b"C57P01" in removed.receive()[0][1]
        server.lock()

        server.unlock()
        assert server.pid == process
        assert server.connect("ana").execute(COUNT).fetchall() == [(500,)]
        assert [each["event"] for each in server.records() if "lock" in each["event"]][-2:] == ["lock", "unlock"]
