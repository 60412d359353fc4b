"""Follows what each edit of the policy takes away or gives back."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from duckseal.base.errors import DucksealError
from duckseal.dataset.catalog import Catalog
from duckseal.owner import audit_key
from duckseal.owner.policy import expiries, policy_file, rights, salvage
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.policy_file import PolicyFile
from duckseal.owner.policy.resolved import ResolvedPolicy
from duckseal.owner.policy.rights import Right
from duckseal.owner.protocol import Restriction
from duckseal.owner.revocation.decisions import LONG_AGO, Decision, Revocations, UnknownRecord
from duckseal.owner.revocation.files import RevocationFiles, RevocationRecord

# In milliseconds. Files get their times from a coarser clock.
_FILE_CLOCK_LAG = 50


class PolicyChanged(DucksealError):
    """The file is no longer the one that was read."""


def _give_up(record: RevocationRecord, file: PolicyFile, is_given_up: Callable[[Right], bool]) -> None:
    kept = []
    for right in record.granted:
        # A backup's record may have arrived before its policy, which must not then count as an edit.
        is_unedited = record.revocations.is_taken(right.id) and file.changed < record.written
        if is_unedited or not is_given_up(right):
            kept.append(right)
        elif right.kind not in ("certificate", "role"):  # Only `remove-user` takes a certificate, and for good.
            record.revocations.decide(right.id, is_taken=True)
            record.followed[right.id] = record.revocations.decisions[right.id].milliseconds
    record.granted = kept


def _is_new_under_taken_wildcard(
    right: Right, record: RevocationRecord, policy: Policy, granted: Collection[Right]
) -> bool:
    wildcard = right._replace(name="*")
    return right not in granted and rights.is_by_wildcard(right, policy) and record.revocations.is_taken(wildcard.id)


def _follow(
    record: RevocationRecord, policy: Policy, held: list[Right], *, is_flawless: bool, grants_again: bool
) -> None:
    """An edit gives a right back only if this copy had followed its loss, and the file is newer than that.

    Otherwise the copy, or the file, is just behind.
    """
    revocations = record.revocations
    for right in held:
        if right.kind not in rights.FINAL_KINDS and revocations.is_taken(right.id):
            taken_at = revocations.decisions[right.id].milliseconds
            has_followed = record.followed.pop(right.id, None) == taken_at
            if grants_again or (has_followed and policy.file.changed > taken_at - _FILE_CLOCK_LAG):
                revocations.decide(right.id, is_taken=False)
    granted = set(record.granted)
    record.granted += [
        right
        for right in dict.fromkeys(held)
        if right not in granted and not _is_new_under_taken_wildcard(right, record, policy, granted)
    ]
    if is_flawless:  # A mistake may hide a right that the policy still means to hold.
        absent = revocations.taken - {right.id for right in (*held, *record.granted)}
        record.followed = {subject: revocations.decisions[subject].milliseconds for subject in sorted(absent)}


def _withheld(record: RevocationRecord, policy: Policy, held: list[Right]) -> frozenset[Right]:
    """What the policy holds and does not get."""
    granted = set(record.granted)
    return frozenset(
        right
        for right in held
        if record.revocations.is_taken(right.id) or _is_new_under_taken_wildcard(right, record, policy, granted)
    )


def _for_now(record: RevocationRecord, policy: Policy) -> Restriction:
    denied = {right.id for right in record.granted if rights.is_in_abeyance(right, policy)}
    ends = {user.certificate: user.end for user in policy.users.values()}
    expires = {Right("certificate", each).id: end for each, end in ends.items() if end is not None}
    return Restriction(frozenset(denied), tuple(sorted(expires.items())))


def _with_salvage(restriction: Restriction, record: RevocationRecord, file: PolicyFile) -> Restriction:
    """None of this is recorded, since the rest of the file may give it another meaning."""
    salvaged = salvage.read(file.text)
    denied = {right.id for right in record.granted if rights.is_missing_from(right, salvaged)}
    expires = dict(restriction.expires)
    for user in salvaged.users:
        holder, end = Right("certificate", user.certificate).id, user.end
        if end is not None:
            expires[holder] = min(end, expires.get(holder, end))
    denied.update(holder for holder, end in expires.items() if end <= expiries.now())
    return Restriction(restriction.denied | denied, tuple(sorted(expires.items())))


class _Gift(NamedTuple):
    """The rights that one version of the policy has given back."""

    file: PolicyFile
    number: int
    subjects: set[str]


class Revoker:
    def __init__(self, folder: Path, files: RevocationFiles) -> None:
        self._folder, self.files = folder, files
        # What the policy says for now, beside what is taken for good.
        self._for_now = Restriction()
        self._last_gift: _Gift | None = None

    # Decisions

    def follow_file(self, last_good: Policy | None = None) -> None:
        """Takes away what the file alone shows to be gone. It needs no dataset and no key, and takes any mistake."""
        policy = None
        with suppress(DucksealError, OSError):
            policy = Policy.read(self._folder)
        file = policy.file if policy else PolicyFile.read(self._folder)

        def is_given_up(right: Right) -> bool:
            if policy:
                return rights.is_given_up(right, policy)
            return right.kind in rights.UNMISTAKABLE_KINDS and file.is_recognisable and not file.mentions(right.holder)

        def follow(record: RevocationRecord) -> None:
            if file == PolicyFile.read(self._folder):
                self._retract_if_rolled_back(record, file)
                _give_up(record, file, is_given_up)
                known = policy or last_good
                for_now = _for_now(record, known) if known else Restriction()
                self._for_now = for_now if policy else _with_salvage(for_now, record, file)

        try:
            with self.files.changing() as record:
                follow(record)
        except (DucksealError, OSError):  # A full disk must not keep anybody in.
            follow(record := self.files.read())
            self.files.remember(record.revocations)

    def _retract_if_rolled_back(self, record: RevocationRecord, file: PolicyFile) -> None:
        """When a backup is copied in slowly, its policy looks like an edit until its record arrives too."""
        gift = self._last_gift
        # A migration changes the text of the file, and keeps its time.
        if gift and (gift.file == file or gift.file.changed == file.changed) and record.gifts < gift.number:
            for subject in gift.subjects:
                record.revocations.decide(subject, is_taken=True)
                record.followed.pop(subject, None)
            self._last_gift = None

    def judge(self, policy: Policy, resolved: ResolvedPolicy, _mistakes: Mistakes) -> frozenset[Right]:
        """It decides nothing, so it serves for any revision and any earlier policy."""
        return _withheld(self.files.read(), policy, rights.of_policy(policy, resolved))

    def adopt(
        self,
        policy: Policy,
        catalog: Catalog,
        resolved: ResolvedPolicy,
        mistakes: Mistakes,
        *,
        is_trial: bool = False,
        grants_again: bool = False,
    ) -> frozenset[Right]:
        """For the present file and the latest revision."""
        held = rights.of_policy(policy, resolved)
        hidden = set(rights.hidden_tables(policy, resolved, catalog))
        hidden = {right for right in hidden if not mistakes.touch("roles", right.holder)}

        def follow(record: RevocationRecord) -> frozenset[Right]:
            _give_up(record, policy.file, lambda right: right in hidden or rights.is_given_up(right, policy))
            for right in hidden:  # An earlier policy without the view would grant it, though the role never had it.
                if right.id not in record.revocations.decisions:
                    record.revocations.decisions[right.id] = Decision(LONG_AGO, is_taken=True)
                    record.followed[right.id] = LONG_AGO
            _follow(record, policy, held, is_flawless=not mistakes.found, grants_again=grants_again)
            return _withheld(record, policy, held)

        if is_trial:
            return follow(self.files.read())
        with self.files.changing() as record:
            if policy.file != PolicyFile.read(self._folder):
                raise PolicyChanged(f"{self._folder / policy_file.NAME} has just changed. Run the command again.")
            self._for_now = _for_now(record, policy)
            self._retract_if_rolled_back(record, policy.file)
            before = record.revocations.taken
            withheld = follow(record)
            if given_back := before - record.revocations.taken:
                record.gifts += 1
                self._last_gift = _Gift(policy.file, record.gifts, given_back)
        policy.keep_shared_settings()
        return withheld

    def take(self, taken: Iterable[Right]) -> bool:
        """Whatever the policy says. Returns whether the folder has recorded it."""
        revocations = self.files.known()
        for right in taken:
            revocations.decide(right.id, is_taken=True)
        return self.files.take_in(revocations)

    def remove(self, certificates: Collection[str]) -> bool:
        """Users, for good."""
        return self.take(Right("certificate", certificate) for certificate in certificates)

    def give_back(self, right: Right) -> None:
        with self.files.changing() as record:
            if record.revocations.is_taken(right.id):
                record.revocations.decide(right.id, is_taken=False)

    @property
    def lock_id(self) -> str | None:
        """Of a lock that is in force. While there is one, nothing is unlocked."""
        return max(self.files.known().locks, default=None)

    def lock(self) -> str:
        """A new one each time, since another copy may have lifted the last."""
        revocations, lock_id = Revocations(), os.urandom(8).hex()
        revocations.add_lock(lock_id)
        self.files.take_in(revocations)
        return lock_id

    def lift_locks(self) -> None:
        with self.files.changing() as record:
            record.revocations.lift_locks()

    def record_key(self) -> bytes:
        try:
            return audit_key.for_revocations(self._folder)
        except OSError as error:
            raise UnknownRecord(f"Cannot read {error.filename}: {error.strerror}. Restore it from a backup.") from None

    def stamp(self) -> str:
        """It changes with each right that is taken away or given back."""
        return hashlib.sha256(" ".join(sorted(self.files.known().taken)).encode()).hexdigest()[:16]

    def restriction(self) -> Restriction:
        return Restriction(frozenset(self.files.known().taken) | self._for_now.denied, self._for_now.expires)
