"""A client that speaks PostgreSQL's protocol by hand."""

import struct
from contextlib import ExitStack, suppress

from tests.harness.waiting import wait_until


class RawClient(ExitStack):
    def __init__(self, access, parameters=None):
        super().__init__()
        session = access.server.session(
            access.identity / "user.crt", access.identity / "user.key", parameters or {"user": "x"}
        )
        self.socket = self.enter_context(session)
        self.stream = self.enter_context(self.socket.makefile("rb"))
        self.greeting = self.receive()

    def send(self, kind, body=b""):
        self.socket.sendall(kind + struct.pack("!I", len(body) + 4) + body)

    def receive(self):
        """The messages up to ReadyForQuery, or to the end of the connection."""
        messages = []
        while (not messages or messages[-1][0] != b"Z") and len(header := self.stream.read(5)) == 5:
            messages.append((header[:1], self.stream.read(int.from_bytes(header[1:]) - 4)))
        return messages


def start_query(server, user, sql):
    """Returns a client whose statement has begun, and which has read none of the answer."""
    client, before = RawClient(server.access(user)), server.audit_log().stat().st_size
    client.send(b"Q", sql.encode() + b"\0")
    wait_until(lambda: server.audit_log().stat().st_size > before)
    return client


def last_message(client):
    """Reads until the connection ends."""
    with client, suppress(OSError):
        return client.receive()[-1]
    return None
