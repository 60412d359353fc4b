"""The owner's requests to a server. docs/reference/formats.md describes them."""

import base64
import hashlib
import json
import re
import socket
import ssl
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duckseal.attest.endpoint import Attested, Unreachable
from duckseal.base.errors import DucksealError
from duckseal.base.secret import Secret
from duckseal.owner import identities
from duckseal.owner.policy.agreement_file import ID_PATTERN

VERSION = 6
ANSWER_SECONDS = 30
_LARGEST_ANSWER = 1 << 24
_LONGEST_COMMAND = 120


class Refused(DucksealError):
    """The server has answered with an error."""


class Overtaken(Refused):
    """A restriction or a lock reached the server after this unlock was begun."""


class OtherVersion(Refused):
    def __init__(self) -> None:
        super().__init__(
            "The server has another version of the owner's protocol, so it can confirm nothing. Have the operator stop "
            "it, and build it again with this release."
        )


@dataclass(frozen=True)
class Restriction:
    """By the ids of rights."""

    denied: frozenset[str] = frozenset()
    # When the holder of each ends, in milliseconds.
    expires: tuple[tuple[str, int], ...] = ()

    def to_json(self) -> dict[str, object]:
        return {"denied": sorted(self.denied), "expires": dict(self.expires)}


@dataclass(frozen=True)
class ResidentTable:
    role: str
    table: str
    # Whether the server chose it, since it was queried.
    is_chosen: bool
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
    # By their latest loads. The other rows came from earlier stores.
    files_read: int
    # Why the last attempt failed. It stays during the next.
    problem: str


@dataclass(frozen=True)
class Fault:
    """A table or view that a role has, and cannot read."""

    # Empty for a table that this party's agreements read.
    role: str
    # Empty if the whole role was left out.
    name: str
    problem: str

    def __str__(self) -> str:
        if not self.name and re.fullmatch(ID_PATTERN, self.role):
            return f"agreement {self.role} is not approved: {' '.join(self.problem.split()).rstrip('.')}."
        who = f'role "{self.role}"' if self.role else "your agreements"
        what = f'cannot read "{self.name}"' if self.name else "gets nothing"
        return f"{who} {what}: {' '.join(self.problem.split()).rstrip('.')}."


@dataclass(frozen=True)
class CountedCall:
    """Of an approved query, which waits for a permit."""

    id: int
    user: str
    role: str
    query: str


@dataclass(frozen=True)
class AgreementState:
    """Of one that names this party, and that some party has approved."""

    id: str
    # The parties that have not approved it, or are locked.
    waiting_for: list[str]
    is_served: bool


@dataclass(frozen=True)
class Health:
    # "locked", "loading", "ready", or "stopped" once it serves nobody and is about to end.
    state: str
    # The latest revisions that it was given.
    dataset_id: str
    dataset: int
    policy: int
    policy_hash: str
    # Whether a restriction has since changed that policy.
    is_narrowed: bool
    # How many restrictions and locks it has had. An unlock has to name this number.
    restrictions: int
    # The id of the last lock, until an unlock.
    lock: str
    # Of the owner's record of revocations, as it has that.
    record_digest: str
    # How many programs have ended in its process.
    run: int
    # Whether an owner's service looks after it, other than the one that asks.
    has_other_service: bool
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
    # The owner's name in a clean room.
    party: str = ""
    agreements: tuple[AgreementState, ...] = ()

    @property
    def is_loading_views(self) -> bool:
        return any(each.is_loading for each in self.views)

    @property
    def may_mend(self) -> bool:
        """Whether the same unlock again could end one of its faults."""
        return any(fault.name for fault in self.faults) or any(each.problem for each in self.views)

    @property
    def problems(self) -> list[str]:
        """With the parts that it was given, and cannot serve."""
        held_back = [f'role "{each.role}": {" ".join(each.problem.split())}' for each in self.views if each.problem]
        return [f"On the server, {problem}" for problem in (*self.faults, *held_back)]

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
    warnings: list[str]
    health: Health
    resident: list[ResidentTable]
    queries: list[Query]
    calls: list[CountedCall]
    challenge: str
    stored_catalog: str
    record: str
    # The names of those whom it admits, by their certificates.
    users: dict[str, str]
    log_files: list[str]
    log_piece: bytes

    @property
    def record_digest(self) -> str:
        return hashlib.sha256(self.record.encode()).hexdigest()


def _receive(tls: ssl.SSLSocket, size: int) -> bytes:
    received = b""
    while len(received) < size and (more := tls.recv(size - len(received))):
        received += more
    return received


def _parse(details: bytes) -> Answer:
    parsed: dict[str, Any] = json.loads(details or b"{}")
    if parsed.get("version") != VERSION:
        raise OtherVersion
    health = parsed["health"]
    health["views"] = tuple(Views(**each) for each in health["views"])
    health["faults"] = tuple(Fault(**each) for each in health["faults"])
    health["agreements"] = tuple(AgreementState(**each) for each in health["agreements"])
    return Answer(
        parsed["warnings"],
        Health(**health),
        [ResidentTable(**each) for each in parsed["resident"]],
        [Query(**each) for each in parsed["queries"]],
        [CountedCall(**each) for each in parsed["calls"]],
        parsed["challenge"],
        parsed["stored_catalog"],
        parsed["record"],
        parsed["users"],
        parsed["log_files"],
        base64.b64decode(parsed["log_piece"]),
    )


def _refusal(body: bytes) -> DucksealError:
    reason = re.search(rb"\0M([^\0]*)", body)
    if reason is None:
        return Unreachable("The server hung up. It has stopped or locked itself, or the connection broke.")
    kind = Overtaken if b"\0C40001\0" in body else Refused
    return kind(f"The server refused: {reason[1].decode(errors='replace')}.")


def _read_answer(tls: ssl.SSLSocket) -> Answer:
    header = _receive(tls, 5)
    body = _receive(tls, min(int.from_bytes(header[1:]) - 4, _LARGEST_ANSWER))
    if not header.startswith(b"C"):
        raise _refusal(body)
    try:
        return _parse(body.partition(b"\0")[2])
    except (AttributeError, KeyError, TypeError, ValueError):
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

    def unlock(
        self, policy: str, audit_key: bytes, store_secret: bytes, packed_keys: Secret, pseudonym_key: bytes = b""
    ) -> Answer:
        """It has no time limit, since a server may read many footers."""
        keys = audit_key + store_secret + struct.pack("!I", len(packed_keys)) + packed_keys.reveal() + pseudonym_key
        body = policy.encode() + b"\0" + keys
        return self._ask(b"U", body, is_timed=False)

    def lock(self, lock_id: str) -> Answer:
        return self._ask(b"L", bytes.fromhex(lock_id))

    def take_away(self, restriction: Restriction | None, record: str | None, replaced_digest: str) -> Answer:
        """The server keeps `record` only if it still has the one that this replaces."""
        body = (json.dumps(restriction.to_json()) if restriction else "") + "\0"
        return self._ask(b"T", (body if record is None else f"{body}{replaced_digest}\0{record}").encode())

    def log_command(self, command: str) -> Answer:
        return self._ask(b"M", command.encode("unicode_escape")[:_LONGEST_COMMAND])

    def record(self) -> Answer:
        return self._ask(b"N")

    def status(self) -> Answer:
        return self._ask(b"S")

    def cancel(self, query: int) -> Answer:
        return self._ask(b"X", struct.pack("!i", query))

    def stored_catalog(self) -> str:
        """The digest of the catalog that the server's host has now."""
        return self._ask(b"D").stored_catalog

    def watch(self, service_id: bytes = b"") -> Answer:
        """Brings a challenge. But for the first, it waits half a second unless the server has news."""
        return self._ask(b"W", service_id)

    def renew(self, challenge: str, seconds: int, statements: int, certificate: bytes) -> Answer:
        return self._ask(b"R", struct.pack("!II", seconds, statements) + challenge.encode() + b"\0" + certificate)

    def permit(self, call: CountedCall, verdict: int) -> None:
        self._ask(b"P", struct.pack("!QB", call.id, verdict))

    def list_logs(self) -> Answer:
        return self._ask(b"G", struct.pack("!Q", 0))

    def read_log(self, name: str, offset: int) -> bytes:
        """Empty at its end."""
        return self._ask(b"G", struct.pack("!Q", offset) + name.encode()).log_piece

    def hang_up(self) -> None:
        """For another thread, to end a wait."""
        with suppress(OSError):
            self._tls.shutdown(socket.SHUT_RDWR)


@contextmanager
def call(server: Attested, folder: Path, *, seconds: float = ANSWER_SECONDS) -> Iterator[Line]:
    """`seconds` is how long an answer may take."""
    with server.session(*identities.credentials(folder), {"duckseal_owner": str(VERSION)}) as tls:
        yield Line(tls, seconds)
