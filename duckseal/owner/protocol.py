"""The owner's requests to a server. docs/formats.md describes them."""

import json
import re
import ssl
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from duckseal.client.endpoint import Attested
from duckseal.errors import DucksealError

VERSION = 2
LOCK_SECONDS = 30
# How long to wait, after the answer to a lock, for the program that held the keys to end.
WIPE_SECONDS = 2
_LARGEST_ANSWER = 1 << 24


@dataclass(frozen=True)
class ResidentTable:
    role: str
    table: str
    # The share that is loaded.
    done: float
    problem: str | None = None
    # Both are set once the role reads from the store.
    bytes: int | None = None
    files_read: int | None = None

    @property
    def is_loading(self) -> bool:
        return self.problem is None and self.bytes is None


@dataclass(frozen=True)
class Answer:
    # The server's version of the protocol.
    version: int
    warnings: list[str]
    resident: list[ResidentTable]


def _receive(tls: ssl.SSLSocket, size: int) -> bytes:
    received = b""
    while len(received) < size and (more := tls.recv(size - len(received))):
        received += more
    return received


def _read_answer(tls: ssl.SSLSocket) -> Answer:
    header = _receive(tls, 5)
    body = _receive(tls, min(int.from_bytes(header[1:]) - 4, _LARGEST_ANSWER))
    if not header.startswith(b"C"):
        reason = re.search(rb"\0M([^\0]*)", body)
        raise DucksealError(f"The server refused: {reason[1].decode(errors='replace') if reason else 'it hung up'}.")
    _outcome, _, details = body.partition(b"\0")
    if not details:
        return Answer(1, [], [])
    try:
        parsed = json.loads(details)
        return Answer(parsed["version"], parsed["warnings"], [ResidentTable(**each) for each in parsed["resident"]])
    except (ValueError, KeyError, TypeError):
        raise DucksealError("The server's answer was cut short. Run the command again.") from None


def _ask(server: Attested, folder: Path, kind: bytes, body: bytes, seconds: float | None) -> Answer:
    with server.session(folder / "owner.crt", folder / "owner.key", {"duckseal_owner": str(VERSION)}) as tls:
        tls.sendall(kind + struct.pack("!I", len(body) + 4) + body)
        tls.settimeout(seconds)
        try:
            answer = _read_answer(tls)
        except TimeoutError:
            raise DucksealError(
                f"The server has not answered in {seconds} seconds. Have the operator stop it, which wipes its keys."
            ) from None
        if kind == b"L":
            tls.settimeout(WIPE_SECONDS)
            with suppress(OSError):
                tls.recv(1)
        return answer


def unlock(server: Attested, folder: Path, policy: str, audit_key: bytes, key_file: bytes) -> Answer:
    """It has no time limit, since a server may read many footers, and one of version 1 loads its resident tables."""
    body = policy.encode() + b"\0" + audit_key + struct.pack("!I", len(key_file)) + key_file
    return _ask(server, folder, b"U", body, None)


def status(server: Attested, folder: Path) -> Answer:
    return _ask(server, folder, b"S", b"", LOCK_SECONDS)


def lock(server: Attested, folder: Path) -> Answer:
    return _ask(server, folder, b"L", b"", LOCK_SECONDS)
