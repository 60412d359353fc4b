"""Passes cancel requests on to the other replicas.

A cancel request comes on a connection of its own, so the balancer sends it to any replica, and it may be inside TLS,
where the balancer cannot read it. A server prints the keys that it does not know, and its launcher asks all the others.
"""

import queue
import re
import socket
import struct
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from duckseal.deploy.plan.addresses import Address

_LINE = re.compile(rb"duckseal: pass on the cancel request ([0-9a-f]{16})")
_CANCEL_CODE = 80877102
# A server never passes on a request that has this.
_MARK = b"passed on"
# Anyone can send cancel requests. Beyond this many for one replica, they are dropped.
MOST_WAITING = 64
# A request that came much later could cancel the session's next query.
PATIENCE_SECONDS = 1.0


def _request(key: bytes) -> bytes:
    body = struct.pack("!I", _CANCEL_CODE) + key + _MARK
    return struct.pack("!I", len(body) + 4) + body


class _Peer:
    """Each has a thread, so that one that does not answer delays no other."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._waiting: queue.Queue[tuple[bytes, float]] = queue.Queue(MOST_WAITING)
        threading.Thread(target=self._work, daemon=True).start()

    def send(self, request: bytes) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait((request, time.monotonic() + PATIENCE_SECONDS))

    def _work(self) -> None:
        while True:
            request, deadline = self._waiting.get()
            if (left := deadline - time.monotonic()) <= 0:
                continue
            with suppress(OSError), socket.create_connection((self._address.host, self._address.port), left) as peer:
                peer.sendall(request)
                peer.recv(1)  # It closes when it is done, so it has one of our requests at a time.


class CancelRelay:
    def __init__(self, peers: Sequence[Address]) -> None:
        self._peers = [_Peer(address) for address in peers]

    def take(self, line: bytes) -> bool:
        """Whether this line of the server's was a request. Its key cancels a session's queries, so it is not logged."""
        match = _LINE.search(line)
        if match:
            for peer in self._peers:
                peer.send(_request(bytes.fromhex(match[1].decode())))
        return match is not None
