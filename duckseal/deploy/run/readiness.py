"""Asks a server whether it is ready as pg_isready does: with a startup message, and no TLS or certificate."""

import enum
import socket
import struct
import time
from contextlib import suppress

from duckseal.deploy.plan.addresses import Address

_BODY = struct.pack("!I", 3 << 16) + b"user\0readiness\0\0"
QUESTION = struct.pack("!I", len(_BODY) + 4) + _BODY
# The SQLSTATE fields of the two refusals: "bring a certificate", and "cannot connect now".
READY_ANSWER = "C28000"
NOT_READY_ANSWER = "C57P03"
_LARGEST_ANSWER = 4096


class State(enum.Enum):
    SILENT = "not answering"
    NOT_READY = "not ready: locked, or still loading"
    READY = "ready"


def probe(address: Address, seconds: float = 2) -> State:
    deadline, answer = time.monotonic() + seconds, b""
    with suppress(OSError), socket.create_connection((address.host, address.port), seconds) as server:
        server.sendall(QUESTION)
        while len(answer) < _LARGEST_ANSWER and (left := deadline - time.monotonic()) > 0:
            server.settimeout(left)
            if not (more := server.recv(_LARGEST_ANSWER)):
                break
            answer += more
    fields = answer[5:].decode(errors="replace").split("\0") if answer.startswith(b"E") else []
    if READY_ANSWER in fields:
        return State.READY
    return State.NOT_READY if NOT_READY_ANSWER in fields else State.SILENT
