"""Reads a server's audit log. docs/reference/formats.md describes the file."""

import hashlib
import json
import re
import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from duckseal.base.errors import DucksealError
from duckseal.owner.leases import LeaseRecord
from duckseal.owner.times import utc

_LINK = struct.Struct("!Q32s")
_NONCE_SIZE = 12
_LARGEST_RECORD = 64 << 20
# How many records wait behind a query whose outcome has not come.
_MOST_WAITING = 10_000
# By table: the columns that a plan names, and those beneath the views and queries among them.
COLUMN_FIELDS = ("reads", "beneath")
# A record holds these as JSON within a text.
_NESTED = (*COLUMN_FIELDS, "outline", "whole_outline", "renamed_columns")


def _open(cipher: AESGCM, header: bytes, sealed: bytes) -> dict[str, Any] | None:
    link, rest = sealed[: _LINK.size], sealed[_LINK.size :]
    try:
        record: dict[str, Any] = json.loads(cipher.decrypt(rest[:_NONCE_SIZE], rest[_NONCE_SIZE:], header + link))
    except (InvalidTag, ValueError):
        return None
    return record | {name: json.loads(record[name]) for name in _NESTED if name in record}


def _is_unfinished(sealed: bytes, number: int, previous: bytes) -> bool:
    """Whether the last bytes of a file are the start of the next record and no more. Otherwise a length was changed."""
    return _LINK.pack(number, previous).startswith(sealed[: _LINK.size]) and (number + 1).to_bytes(8) not in sealed[8:]


def _lost_tail(instance: str, found: int, head: LeaseRecord) -> Iterator[dict[str, Any]]:
    if found < head.audit_records:
        problem = f"it has {found} records, and the server reported {head.audit_records} at {utc(head.heard)}"
        yield {"instance": instance, "number": found, "event": "lost", "problem": problem}


def read(
    path: Path, key_for: Callable[[str], bytes], head_of: Callable[[str], LeaseRecord] = lambda _: LeaseRecord()
) -> Iterator[dict[str, Any]]:
    """Yields each record. Where the chain is broken, it yields one whose event is "gap", and goes on. Half a record at
    the end, as a crash or a full disk leaves it, gives one whose event is "unfinished". If the log ends before the
    head that the owner's service last heard of, the last event is "lost"."""
    with path.open("rb") as file:
        header = file.readline(200)
        if not header:  # The disk had no room for the first record, or the host emptied the file.
            yield from _lost_tail(path.stem, 0, head_of(path.stem))
            return
        match = re.fullmatch(rb"duckseal audit (\d+) ([0-9a-f]{64})\n", header)
        if not match or match[1] != b"1":
            raise DucksealError(f"{path} is not an audit log that this duckseal knows. Check the path, or upgrade.")
        instance = match[2].decode()
        head = head_of(instance)  # Before the records are read, since the log may be growing.
        cipher, expected = AESGCM(key_for(instance)), (0, hashlib.sha256(header).digest())

        def problem(event: str, text: str) -> dict[str, Any]:
            return {"instance": instance, "number": expected[0], "event": event, "problem": text}

        while length := file.read(4):
            size = int.from_bytes(length)
            sealed = file.read(min(size, _LARGEST_RECORD))
            is_short = len(length) < 4 or len(sealed) < size
            record = _open(cipher, header, sealed)
            if record is None and is_short and size <= _LARGEST_RECORD and _is_unfinished(sealed, *expected):
                yield problem("unfinished", "the log ends in the middle of a record")
            elif record is None or is_short:
                yield problem("gap", "a record was altered or cut short, or the log is another owner's")
            else:
                number, previous = _LINK.unpack(sealed[: _LINK.size])
                if (number, previous) != expected:
                    yield problem("gap", f"record {number} follows where record {expected[0]} should")
                expected = (number + 1, hashlib.sha256(sealed).digest())
                if expected[0] == head.audit_records and expected[1].hex() != head.audit_hash:
                    yield problem("gap", f"record {number} is not the one that the server reported")
                yield {"instance": instance, "number": number, **record}
        yield from _lost_tail(instance, expected[0], head)


def _add_columns(query: dict[str, Any], record: dict[str, Any]) -> None:
    for name in COLUMN_FIELDS:
        for table, columns in record.get(name, {}).items():
            known = query.setdefault(name, {})
            known[table] = sorted({*known.get(table, ()), *columns})


def with_outcomes(records: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Adds what a query has read, and its outcome, to its record. What comes very much later stays by itself."""
    waiting: deque[dict[str, Any]] = deque()
    running: dict[int, dict[str, Any]] = {}
    for record in records:
        query = None
        if record["event"] == "reads":
            record["of"] = int(record["of"])
            query = running.get(record["of"])
        if "given_at" in record:
            record["given_at"] = utc(int(record["given_at"]))
        if record["event"] == "outcome":
            record |= {name: int(record[name]) for name in ("of", "rows")}
            record["seconds"] = int(record.pop("microseconds")) / 1e6
            query = running.pop(record["of"], None)
        if query:
            _add_columns(query, record)
            query |= {name: record[name] for name in ("outcome", "sqlstate", "rows", "seconds") if name in record}
        else:
            waiting.append(record)
        if record["event"] == "query":
            running[record["number"]] = record
        while waiting and (running.get(waiting[0]["number"]) is not waiting[0] or len(waiting) > _MOST_WAITING):
            if running.get(waiting[0]["number"]) is waiting[0]:
                del running[waiting[0]["number"]]
            yield waiting.popleft()
    yield from waiting
