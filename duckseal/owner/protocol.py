"""The owner's requests to a server. docs/formats.md describes them."""

import json
import re
import socket
import ssl
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from duckseal.client.endpoint import Attested, Unreachable
from duckseal.errors import DucksealError

# A connection of this version takes one request. Commands use it, since servers of every release understand it.
VERSION = 2
# A connection of this version takes any number.
LASTING_VERSION = 3
LOCK_SECONDS = 30
# How long to wait, after the answer to a lock, for the program that held the keys to end.
WIPE_SECONDS = 2
_LARGEST_ANSWER = 1 << 24


class Refused(DucksealError):
    """The server has answered with an error."""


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
class Views:
    """Those of one role."""

    role: str
    is_loading: bool
    # The one that is being loaded, and its share that is done.
    view: str
    done: float
    bytes: int
    # Why the last attempt failed. It stays during the next.
    problem: str


@dataclass(frozen=True)
class Fault:
    """A table or view that a role has, and cannot read."""

    role: str
    name: str
    problem: str


@dataclass(frozen=True)
class Call:
    """Of an approved query, which waits for a permit."""

    id: int
    user: str
    role: str
    query: str


@dataclass(frozen=True)
class Health:
    # "locked", "loading", "ready", or "stopped" once it serves nobody and is about to end.
    state: str
    # The latest revisions that it was given.
    dataset: int
    policy: int
    # Whether every role reads that revision of the dataset.
    is_whole: bool
    connections: int
    statements: int
    bytes_decrypted: int
    # Whether it has been told to stop, and only lets running queries end. It then takes no new connection.
    is_draining: bool
    # Both are set once it has a lease.
    seconds_left: int | None = None
    statements_left: int | None = None
    # The head of its audit log: how many records are on the disk, and the SHA-256 of the last.
    audit_records: int | None = None
    audit_hash: str | None = None
    views: tuple[Views, ...] = ()
    faults: tuple[Fault, ...] = ()
    # The earliest revision of the dataset that a role reads.
    reached: int | None = None

    @property
    def is_loading_views(self) -> bool:
        return any(each.is_loading for each in self.views)

    def require_views(self) -> None:
        if failures := [f'role "{each.role}": {" ".join(each.problem.split())}' for each in self.views if each.problem]:
            raise DucksealError(f"The policy is in force, but views did not load for {'; '.join(failures)}")

    @property
    def has_lease(self) -> bool:
        return self.statements_left is not None


@dataclass(frozen=True)
class Query:
    id: int
    user: str
    role: str
    sql: str
    microseconds: int


@dataclass(frozen=True)
class Answer:
    # The server's version of the protocol.
    version: int
    warnings: list[str]
    resident: list[ResidentTable]
    # The rest came with version 3.
    health: Health | None = None
    queries: list[Query] = field(default_factory=list)
    challenge: str = ""
    stored_catalog: str = ""
    calls: list[Call] = field(default_factory=list)

    def require_health(self) -> Health:
        if self.health is None:
            raise DucksealError("The server is of a release that has no leases. Ask the operator to upgrade duckseal.")
        return self.health


def _receive(tls: ssl.SSLSocket, size: int) -> bytes:
    received = b""
    while len(received) < size and (more := tls.recv(size - len(received))):
        received += more
    return received


def _parse(details: bytes) -> Answer:
    parsed = json.loads(details)
    views = tuple(Views(**each) for each in parsed.get("views", ()))
    faults = tuple(Fault(**each) for each in parsed.get("faults", ()))
    return Answer(
        parsed["version"],
        parsed["warnings"],
        [ResidentTable(**each) for each in parsed["resident"]],
        Health(**parsed["health"], views=views, faults=faults, reached=parsed.get("reached"))
        if "health" in parsed
        else None,
        [Query(**each) for each in parsed.get("queries", ())],
        parsed.get("challenge", ""),
        parsed.get("stored_catalog", ""),
        [Call(**each) for each in parsed.get("calls", ())],
    )


def _read_answer(tls: ssl.SSLSocket) -> Answer:
    header = _receive(tls, 5)
    body = _receive(tls, min(int.from_bytes(header[1:]) - 4, _LARGEST_ANSWER))
    if not header.startswith(b"C"):
        if reason := re.search(rb"\0M([^\0]*)", body):
            raise Refused(f"The server refused: {reason[1].decode(errors='replace')}.")
        raise Unreachable("The server hung up. It has stopped or locked itself, or the connection broke.")
    _outcome, _, details = body.partition(b"\0")
    if not details:
        return Answer(1, [], [])
    try:
        return _parse(details)
    except (ValueError, KeyError, TypeError):
        raise Unreachable("The server's answer was cut short. Run the command again.") from None


class Line:
    """A connection of the owner's. A lock ends it, so all that it carries reaches one run of the server's program."""

    def __init__(self, tls: ssl.SSLSocket, seconds: float) -> None:
        self._tls, self._seconds = tls, seconds

    def _ask(self, kind: bytes, body: bytes = b"", *, is_timed: bool = True) -> Answer:
        self._tls.sendall(kind + struct.pack("!I", len(body) + 4) + body)
        self._tls.settimeout(self._seconds if is_timed else None)
        try:
            return _read_answer(self._tls)
        except TimeoutError:
            raise Unreachable(
                f"The server has not answered in {self._seconds} seconds. Have the operator stop it, which wipes its "
                "keys."
            ) from None

    def unlock(self, policy: str, audit_key: bytes, key_file: bytes, pseudonym_key: bytes = b"") -> Answer:
        """It has no time limit, since a server may read many footers, and one of version 1 loads resident tables."""
        body = policy.encode() + b"\0" + audit_key + struct.pack("!I", len(key_file)) + key_file + pseudonym_key
        return self._ask(b"U", body, is_timed=False)

    def lock(self) -> Answer:
        answer = self._ask(b"L")
        self._tls.settimeout(WIPE_SECONDS)
        with suppress(OSError):
            self._tls.recv(1)
        return answer

    def status(self) -> Answer:
        return self._ask(b"S")

    def cancel(self, query: int) -> Answer:
        return self._ask(b"X", struct.pack("!i", query))

    def stored_catalog(self) -> str:
        """The digest of the catalog that the server's host has now."""
        return self._ask(b"D").stored_catalog

    def watch(self) -> Answer:
        """Brings a challenge. But for the first, it waits half a second unless the server has news."""
        return self._ask(b"W")

    def renew(self, challenge: str, seconds: int, statements: int, certificate: bytes) -> Answer:
        return self._ask(b"R", struct.pack("!II", seconds, statements) + challenge.encode() + b"\0" + certificate)

    def permit(self, call: Call, verdict: int) -> None:
        self._ask(b"P", struct.pack("!QB", call.id, verdict))

    def hang_up(self) -> None:
        """For another thread, to end a wait."""
        with suppress(OSError):
            self._tls.shutdown(socket.SHUT_RDWR)


@contextmanager
def call(server: Attested, folder: Path, *, lasting: bool = False, seconds: float | None = None) -> Iterator[Line]:
    """`seconds` is how long an answer may take."""
    version = LASTING_VERSION if lasting else VERSION
    with server.session(folder / "owner.crt", folder / "owner.key", {"duckseal_owner": str(version)}) as tls:
        yield Line(tls, seconds or LOCK_SECONDS)
