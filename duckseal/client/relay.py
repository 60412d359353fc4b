"""Carries bytes both ways between a plain socket and a TLS one. One thread does it, since TLS has one state."""

import select
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass, field

# A direction reads no more while this much waits to be sent.
BUFFER_SIZE = 1 << 18
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


@dataclass
class _Direction:
    source: socket.socket
    target: socket.socket
    waiting: bytearray = field(default_factory=bytearray)
    has_ended: bool = False

    @property
    def has_room(self) -> bool:
        return not self.has_ended and len(self.waiting) < BUFFER_SIZE

    def advance(self) -> bool:
        """Returns whether it has sent something, after which there may be more to read at once."""
        try:
            while self.has_room:
                received = self.source.recv(BUFFER_SIZE)
                self.waiting += received
                self.has_ended = not received
        except _WOULD_BLOCK:
            pass
        except OSError:  # What it said last is still passed on.
            self.has_ended = True
        sent = 0
        try:
            with suppress(*_WOULD_BLOCK):
                sent = self.target.send(self.waiting) if self.waiting else 0
        except OSError:  # The other direction sees its end, after any last error.
            sent = len(self.waiting)
        del self.waiting[:sent]
        return sent > 0


def between(client: socket.socket, server: ssl.SSLSocket) -> None:
    """Returns when either side has hung up, and the other has been sent all that it said."""
    directions = (_Direction(client, server), _Direction(server, client))
    client.setblocking(False)
    server.setblocking(False)
    while True:
        moved = [direction.advance() for direction in directions]
        if any(direction.has_ended and not direction.waiting for direction in directions):
            return
        if any(moved):
            continue
        poll = select.poll()
        for reading, writing in (directions, directions[::-1]):
            if events := select.POLLIN * reading.has_room | select.POLLOUT * bool(writing.waiting):
                poll.register(reading.source, events)
        poll.poll()
