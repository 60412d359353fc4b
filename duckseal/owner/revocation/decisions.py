"""All that an owner has taken away, in a form that copies of their folder can merge in any order.

The folder, the owner's machine and each server keep one, so a copy that is behind learns what it has missed.
"""

import base64
import json
import os
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from duckseal.base.errors import DucksealError
from duckseal.owner.json_files import VERSION, StoredModel, as_json
from duckseal.owner.policy import expiries
from duckseal.owner.policy.rights import STAFF_PREFIX

_LOCK = "lock "
# As in duckdb-ext/server/custody/restriction.hpp.
_LARGEST_PACKED = 64 << 10
_NONCE_SIZE = 12
# For what is known to have happened, but not when. Any decision about it is later.
LONG_AGO = 1
# By user, role and query.
CallCounts = Counter[tuple[str, str, str]]


class UnknownRecord(DucksealError):
    """A server's record cannot be read. It gets no keys, and still hears what is taken away."""


class Decision(NamedTuple):
    """The later one counts, and at the same time the one that takes away."""

    milliseconds: int
    is_taken: bool


class _CallCount(NamedTuple):
    user: str
    role: str
    query: str
    calls: int


class StoredRevocations(StoredModel):
    """As the owner's machine and the servers keep them."""

    decisions: dict[str, Decision]
    calls: list[_CallCount]


@dataclass
class Revocations:
    # By a right's id, or a lock's. A lock that is lifted counts as given back.
    decisions: dict[str, Decision] = field(default_factory=dict)
    # The calls that are used up.
    calls: CallCounts = field(default_factory=Counter)

    def merge(self, other: "Revocations") -> None:
        for subject, decision in other.decisions.items():
            # A removed administrator still has the key of the servers' record, and could write one that lets them in.
            if decision.is_taken or not subject.startswith(STAFF_PREFIX):
                self.decisions[subject] = max(decision, self.decisions.get(subject, decision))
        self.calls |= other.calls

    def decide(self, subject: str, *, is_taken: bool) -> None:
        """It overrules what is known, even if that came from a clock that runs ahead."""
        earlier = self.decisions.get(subject, Decision(0, False))
        self.decisions[subject] = Decision(max(expiries.now(), earlier.milliseconds + 1), is_taken)

    def is_taken(self, subject: str) -> bool:
        return subject in self.decisions and self.decisions[subject].is_taken

    @property
    def taken(self) -> set[str]:
        return {subject for subject in self.decisions if self.is_taken(subject) and not subject.startswith(_LOCK)}

    @property
    def locks(self) -> list[str]:
        """The ids of those in force."""
        return [each.removeprefix(_LOCK) for each in self.decisions if each.startswith(_LOCK) and self.is_taken(each)]

    def add_lock(self, lock_id: str) -> None:
        """One that is known to have been lifted stays lifted."""
        self.decisions.setdefault(_LOCK + lock_id, Decision(LONG_AGO, True))

    def lift_locks(self) -> None:
        for lock_id in self.locks:
            self.decide(_LOCK + lock_id, is_taken=False)

    def stored(self) -> StoredRevocations:
        calls = [_CallCount(*names, count) for names, count in self.calls.items()]
        return StoredRevocations(decisions=self.decisions, calls=calls)

    @classmethod
    def of(cls, stored: StoredRevocations) -> "Revocations":
        return cls(stored.decisions, Counter({(each.user, each.role, each.query): each.calls for each in stored.calls}))

    def _most_needed(self, count: int) -> "Revocations":
        def need(subject: str) -> tuple[bool, int, str]:
            is_urgent = subject.startswith((_LOCK, STAFF_PREFIX)) and self.is_taken(subject)
            return is_urgent, self.decisions[subject].milliseconds, subject

        decisions = {subject: self.decisions[subject] for subject in sorted(self.decisions, key=need)[-count:]}
        return Revocations(decisions, Counter(dict(sorted(self.calls.items(), key=lambda each: each[::-1])[-count:])))

    def packed(self, key: bytes) -> str:
        """For a server, which has room for a few thousand. It gets the latest decisions and the highest counts."""
        count = max(len(self.decisions), len(self.calls), 1)
        while True:
            text = json.dumps(as_json(self._most_needed(count).stored()), separators=(",", ":"))
            nonce = os.urandom(_NONCE_SIZE)
            sealed = nonce + AESGCM(key).encrypt(nonce, zlib.compress(text.encode()), None)
            if len(packed := base64.b64encode(sealed).decode()) <= _LARGEST_PACKED:
                return packed
            count = count * 3 // 4

    @classmethod
    def unpacked(cls, packed: str, key: bytes) -> "Revocations":
        """Only the owner can make one, so not even a broken enclave can lift a lock or give a right back."""
        if not packed:
            return cls()
        with suppress(InvalidTag, ValueError):
            sealed = base64.b64decode(packed)
            values = json.loads(zlib.decompress(AESGCM(key).decrypt(sealed[:_NONCE_SIZE], sealed[_NONCE_SIZE:], None)))
            if values.pop("version") == VERSION:
                return cls.of(StoredRevocations.model_validate(values))
        raise UnknownRecord(
            "The server's record of what you took away is of a later release, or does not go with your audit.key. "
            "Upgrade duckseal, or restore that key. A restart of the server discards the record."
        )
