"""Where an owner's revocations are kept, and with them what this copy of the folder has granted."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.owner.json_files import Damaged, StoredModel, read_stored, stamp_of, write_stored
from duckseal.owner.machine_copy import PATIENCE_SECONDS, MachineCopy
from duckseal.owner.migrations import first_revocations
from duckseal.owner.policy.rights import Right
from duckseal.owner.revocation.decisions import LONG_AGO, CallCounts, Decision, Revocations, StoredRevocations

# A folder, so that it has a lock of its own, which nobody holds for long.
FOLDER = "revocations"
RECORD = f"{FOLDER}/record.json"
CALLS = "calls.json"
_ON_MACHINE = "revocations.json"


class StoredRecord(StoredModel):
    """record.json. `RevocationRecord` explains the fields."""

    decisions: dict[str, Decision]
    gifts: int
    granted: list[Right]
    followed: dict[str, int]
    has_counted: bool


class _CountedCalls(StoredModel):
    user: str
    role: str
    query: str
    count: int


class StoredCalls(StoredModel):
    """calls.json."""

    calls: list[_CountedCalls]


@dataclass
class RevocationRecord:
    revocations: Revocations = field(default_factory=Revocations)
    # The rest is this copy's own. It goes back together with policy.toml when a backup is restored.
    # What its policy has held and not given up, oldest first.
    granted: list[Right] = field(default_factory=list)
    # The decisions that its policy has been seen to follow. Only these does an edit of the policy overrule.
    followed: dict[str, int] = field(default_factory=dict)
    # How often it has given rights back.
    gifts: int = 0
    has_counted: bool = False
    # Whether calls have been counted, and no file or server that was asked knows how many.
    has_lost_counts: bool = False
    # When its file was last written or copied into place, in milliseconds.
    written: int = 0


def _record_of(stored: StoredRecord, path: Path) -> RevocationRecord:
    return RevocationRecord(
        Revocations(dict(stored.decisions)),
        list(stored.granted),
        dict(stored.followed),
        stored.gifts,
        stored.has_counted,
        written=path.stat().st_ctime_ns // 1_000_000,
    )


def _stored(record: RevocationRecord) -> StoredRecord:
    # Without a check, since the service does this every second for all of the policy's rights.
    return StoredRecord.model_construct(
        decisions=record.revocations.decisions,
        gifts=record.gifts,
        granted=record.granted,
        followed=record.followed,
        has_counted=record.has_counted,
    )


def read_record(path: Path) -> RevocationRecord | None:
    stored = read_stored(path, StoredRecord)
    return _record_of(stored, path) if stored else None


def read_calls(path: Path) -> CallCounts:
    stored = read_stored(path, StoredCalls) or StoredCalls(calls=[])
    return Counter({(each.user, each.role, each.query): each.count for each in stored.calls})


def _write_calls(path: Path, counts: CallCounts) -> None:
    calls = [_CountedCalls(user=user, role=role, query=query, count=n) for (user, role, query), n in counts.items()]
    write_stored(path, StoredCalls(calls=calls))


def _begin(record: RevocationRecord, folder: Path) -> None:
    for certificate in first_revocations.removed_certificates(folder):
        record.revocations.decisions[Right("certificate", certificate).id] = Decision(LONG_AGO, True)
    if first_revocations.was_locked(folder):
        record.revocations.add_lock("00" * 8)


class RevocationFiles:
    def __init__(self, folder: Path, machine: MachineCopy | None) -> None:
        self._folder, self._machine = folder, machine
        self._mutex = threading.Lock()
        # All that this process has read, decided or been told, even if no file took it.
        self._known = Revocations()
        self._read_at: object = None
        # So that an edit still takes something away if the record is damaged at the same time.
        self._last_granted: list[Right] | None = None

    def _on_machine(self) -> Revocations | None:
        stored = self._machine.read(_ON_MACHINE, StoredRevocations) if self._machine else None
        return Revocations.of(stored) if stored else None

    def remember(self, revocations: Revocations) -> Revocations:
        """Returns all that is known now."""
        with self._mutex:
            self._known.merge(revocations)
            return Revocations(dict(self._known.decisions), self._known.calls.copy())

    def _read(self) -> tuple[RevocationRecord, StoredRecord | None, CallCounts | None]:
        """With what the folder's two files hold, or None for one that has to be written again."""
        on_machine = self._on_machine()
        self.remember(on_machine or Revocations())
        record, stored, calls = RevocationRecord(), None, None
        try:
            if stored := read_stored(self._folder / RECORD, StoredRecord):
                record = _record_of(stored, self._folder / RECORD)
            else:
                _begin(record, self._folder)
        except Damaged:
            if on_machine is None and self._last_granted is None:
                raise
            record.granted = list(self._last_granted or ())
        if (self._folder / CALLS).exists():
            record.has_counted = True
            with suppress(Damaged):
                record.revocations.calls = calls = read_calls(self._folder / CALLS)
        record.revocations = self.remember(record.revocations)
        record.has_lost_counts = record.has_counted and calls is None and not record.revocations.calls
        return record, stored, calls

    def read(self) -> RevocationRecord:
        return self._read()[0]

    def stamp(self) -> object:
        """It changes when one of the files does."""
        on_machine = self._machine and stamp_of(self._machine.folder / _ON_MACHINE)
        return stamp_of(self._folder / RECORD), stamp_of(self._folder / CALLS), on_machine

    def known(self) -> Revocations:
        """It never fails, and is cheap while nothing changes."""
        if (stamp := self.stamp()) != self._read_at:
            with suppress(DucksealError, OSError):
                self._read()
                self._read_at = stamp
        return self.remember(Revocations())

    def _save_on_machine(self, revocations: Revocations) -> None:
        def merged() -> StoredRevocations:
            return self.remember(self._on_machine() or Revocations()).stored()

        if self._machine and self._on_machine() != revocations:
            self._machine.update(_ON_MACHINE, merged)

    @contextmanager
    def changing(self) -> Iterator[RevocationRecord]:
        """It also brings each file up to what the others hold."""
        (self._folder / FOLDER).mkdir(exist_ok=True)
        with durable.locked_within(self._folder / FOLDER, PATIENCE_SECONDS):
            record, stored, calls = self._read()
            yield record
            record.has_counted |= bool(record.revocations.calls)
            if record.revocations.calls and record.revocations.calls != calls:
                _write_calls(self._folder / CALLS, record.revocations.calls)
            if stored != _stored(record):
                write_stored(self._folder / RECORD, _stored(record))
            self._last_granted = list(record.granted)
            self._save_on_machine(self.remember(record.revocations))

    @contextmanager
    def restoring(self, saved: RevocationRecord) -> Iterator[None]:
        """For putting back the policy that goes with `saved`. No moment makes that look like an edit, which would give
        back what was taken away."""
        with self.changing() as record:
            record.revocations.merge(saved.revocations)
            record.followed = {}
            write_stored(self._folder / RECORD, _stored(record))
            yield
            record.granted = saved.granted

    def take_in(self, revocations: Revocations) -> bool:
        """They count in this process even if the folder cannot take them. Returns whether it could."""
        known = self.remember(revocations)
        try:
            with self.changing():
                return True
        except (DucksealError, OSError) as error:
            self._save_on_machine(known)
            warn(f"{self._folder} has no record of what was taken away: {error}")
            return False
