"""Follows the owner's policy, key file and copy of the dataset, and says what a server should have."""

import dataclasses
import functools
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.dataset import catalog as catalogs
from duckseal.dataset import key_uses
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.seen import SeenRevision
from duckseal.keys.ring import KeyRing
from duckseal.owner import catalog_copies, preparing
from duckseal.owner.catalog_copies import CatalogCopy
from duckseal.owner.folder import Owner
from duckseal.owner.json_files import stamp_of
from duckseal.owner.policy import approvals, policy_file
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.resolved import ResolvedPolicy
from duckseal.owner.policy.rights import Right
from duckseal.owner.protocol import Health
from duckseal.owner.revocation import files as revocation_files
from duckseal.owner.revocation.revoker import PolicyChanged
from duckseal.owner.service import late_grants
from duckseal.owner.service_report import Standing
from duckseal.owner.unlock_request import UnlockRequest

_RETRY_SECONDS = 2
# A bucket charges for each look.
_SECONDS_BETWEEN_LOOKS_AT_A_BUCKET = 1
Stamp = object


@dataclass(frozen=True)
class _DatasetRevision:
    """One revision of the dataset, and a ring that opens it."""

    catalog: Catalog
    digest: str
    stored: bytes
    ring: KeyRing


@dataclass(frozen=True)
class Wanted:
    """What servers should have. It never changes, so each thread decides on one state of things."""

    policy: Policy
    # Of the policy's values, and of what has been taken away.
    stamp: str
    expired: frozenset[str]
    latest: UnlockRequest
    # The hashes of what this policy grants. There are several if `*` means other tables for a host that lags.
    hashes: frozenset[str]
    # When each revision of the dataset was first seen, oldest first.
    arrivals: tuple[tuple[int, float], ...]

    def is_recent(self, revision: int) -> bool:
        """Whether it is the latest, or was replaced less than `lag_seconds` ago."""
        replaced = next((seen for later, seen in self.arrivals if later > revision), None)
        return replaced is None or time.time() < replaced + self.policy.lease.lag_seconds

    def is_in_force(self, health: Health) -> bool:
        """Whether the server has this policy. Numbers cannot tell, since another copy of the folder gives them too."""
        return health.state != "locked" and health.policy_hash in self.hashes and not health.is_narrowed

    def standing(self, address: str, instance: str | None, *, has_policy: bool, problem: str | None) -> Standing:
        return Standing(
            address=address,
            instance=instance,
            policy=self.stamp,
            revision=self.latest.revision,
            has_policy=has_policy,
            problem=problem,
        )

    def is_met(self, health: Health, revision: int) -> bool:
        """Whether there is nothing to send it."""
        has_data = (health.dataset_id, health.dataset) == (self.latest.dataset_id, revision)
        return self.is_in_force(health) and has_data and (health.is_whole or health.is_loading_views)


def stamp_for(owner: Owner, policy: Policy) -> str:
    return f"{policy.digest} {owner.revoker.stamp()}"


class FileFollower:
    def __init__(self, owner: Owner) -> None:
        """Raises if the files cannot be read. Later faults only set `problem`."""
        self._owner = owner
        # Held while the ring is in use, which may wait for a KMS. So `wanted` is read without it.
        self._working = threading.Lock()
        self._ring: tuple[Stamp, KeyRing] | None = None
        self._policy_stamp = stamp_of(owner.folder / policy_file.NAME)
        self._stamps: tuple[Stamp, ...] = ()
        self._catalog_stamp: Stamp = None
        self._next_look = 0.0
        self._tried = self._whole = time.time()
        self.problem: str | None = None
        # Whether `wanted` has the policy that the file holds now.
        self.is_current = True

        policy = Policy.read(owner.folder)
        self._dataset = dataset = self._read_dataset(policy)
        latest = self._prepare(policy, dataset, is_current=True)
        self._copies = catalog_copies.put(owner.folder, dataset.catalog, dataset.digest, dataset.stored)
        arrivals = tuple((each.revision, each.seen) for each in self._copies)
        hashes, expired = frozenset({latest.policy_hash}), frozenset(policy.expired())
        self.wanted = Wanted(policy, stamp_for(owner, policy), expired, latest, hashes, arrivals)

    @property
    def patience_ends(self) -> float:
        """While there is a problem: a file that cannot be read may hold a change that the owner believes in force."""
        return self._whole + self.wanted.policy.lease.lag_seconds

    @property
    def is_usable(self) -> bool:
        return self.problem is None or time.time() < self.patience_ends

    def _read_dataset(self, policy: Policy) -> _DatasetRevision:
        stamp = stamp_of(policy.keys)
        if self._ring is None or self._ring[0] != stamp or self.problem:
            self._ring = stamp, KeyRing(policy.keys)
        self._ring[1].forget_refusals()
        ring, seen = self._ring[1], SeenRevision(policy.dataset)
        stored = catalogs.read_stored(policy.dataset, is_patient=False)
        catalog = catalogs.unseal(stored, ring, policy.dataset / catalogs.NAME)
        digest = catalogs.digest_of(stored)
        self._owner.state.require_latest(catalog, policy.dataset)
        self._owner.state.require_no_twin(catalog, digest, policy.dataset)
        seen.admit(catalog.id, catalog.revision, digest, is_pinned=False)
        key_uses.remember(policy.dataset, catalog.key_ids(), ring, digest)
        return _DatasetRevision(catalog, digest, stored, ring)

    def _prepare(self, policy: Policy, dataset: _DatasetRevision, *, is_current: bool) -> UnlockRequest:
        revoker = self._owner.revoker
        judge: preparing.Judge = functools.partial(revoker.judge, policy)
        if is_current:
            judge = functools.partial(revoker.adopt, policy, dataset.catalog)
        prepared = preparing.prepare(policy, dataset.catalog, dataset.digest, dataset.ring, judge)
        self._owner.state.number(prepared)
        self._first_granted = late_grants.note(policy, prepared)
        return prepared

    def _adopt(self, policy: Policy, dataset: _DatasetRevision, *, is_current: bool) -> None:
        before, expired = self.wanted, frozenset(policy.expired())
        stamp = stamp_for(self._owner, policy)
        latest = self._prepare(policy, dataset, is_current=is_current)
        hashes, arrivals = frozenset({latest.policy_hash}), before.arrivals
        if latest.dataset_id != before.latest.dataset_id:
            arrivals = ()
        elif (stamp, expired, latest.mistakes) == (before.stamp, before.expired, before.latest.mistakes):
            hashes |= before.hashes
        if not arrivals or latest.revision > arrivals[-1][0]:
            arrivals = (*arrivals, (latest.revision, time.time()))
        while len(arrivals) > 1 and arrivals[1][1] + policy.lease.lag_seconds < time.time():
            arrivals = arrivals[1:]
        self._copies, self._dataset = (
            catalog_copies.put(self._owner.folder, dataset.catalog, dataset.digest, dataset.stored),
            dataset,
        )
        self.wanted, self.is_current = Wanted(policy, stamp, expired, latest, hashes, arrivals), is_current

    def _reload(self) -> None:
        """Takes what can be read, and keeps the last good one of what cannot."""
        problems: list[str] = []

        def attempt(step: Callable[[], object]) -> bool:
            try:
                step()
            except PolicyChanged:
                raise
            except (DucksealError, OSError) as error:
                problems.append(str(error))
                return False
            return True

        # The newest of each comes last.
        policy_choices, dataset_choices = [self.wanted.policy], [self._dataset]
        attempt(lambda: policy_choices.append(Policy.read(self._owner.folder)))
        attempt(lambda: dataset_choices.append(self._read_dataset(policy_choices[-1])))
        for policy, dataset in (
            (policy, dataset) for policy in policy_choices[::-1] for dataset in dataset_choices[::-1]
        ):
            if attempt(functools.partial(self._adopt, policy, dataset, is_current=policy is not policy_choices[0])):
                break
        if self.problem is None:
            self._whole = time.time()
        self._tried, self.problem = time.time(), problems[0] if problems else None

    def _look_at_catalog(self) -> None:
        dataset = self.wanted.policy.dataset
        self._catalog_stamp = stamp_of(dataset / catalogs.NAME)
        self._next_look = time.monotonic() + (0 if isinstance(dataset, Path) else _SECONDS_BETWEEN_LOOKS_AT_A_BUCKET)

    def _refresh(self) -> None:
        policy = self.wanted.policy
        policy_stamp = stamp_of(self._owner.folder / policy_file.NAME)
        if policy_stamp != self._policy_stamp:  # An editor may still be writing it.
            self._policy_stamp = policy_stamp
            return
        folder = self._owner.folder
        others = (policy.keys, folder / revocation_files.RECORD, folder / "pseudonym.key", folder / approvals.NAME)
        stamps = (policy_stamp, self._catalog_stamp, *map(stamp_of, others))
        is_amiss = self.problem is not None or self._dataset.ring.has_been_refused
        must_retry = is_amiss and time.time() > self._tried + _RETRY_SECONDS
        has_lost = stamp_for(self._owner, policy) != self.wanted.stamp or policy.expired() != self.wanted.expired
        if stamps != self._stamps or must_retry or (has_lost and self.problem is None):
            with suppress(PolicyChanged):
                self._reload()
                self._stamps = stamps

    def refresh(self) -> None:
        if time.monotonic() >= self._next_look:
            self._look_at_catalog()
        with self._working:
            self._refresh()

    def revision_of(self, digest: str) -> int:
        """Of a host's catalog. Raises unless servers may be given it."""
        with self._working:
            if all(each.digest != digest for each in self._copies):
                self._look_at_catalog()  # The host may read the owner's own copy, and have seen a change first.
                self._refresh()
            return self._find_recent(digest).revision

    def _refuse_if_purged(self, digest: str, advice: str) -> None:
        catalog = self._dataset.catalog
        purge = catalog_copies.last_purge(catalog)
        for revision, known in catalog.ancestors.items():
            if revision < purge and known == catalogs.short_digest(digest):
                raise DucksealError(
                    f"Its host still has revision {revision}, and so the rows or keys that revision {purge} has "
                    f"erased. It gets no keys and no grants, but still hears of removals and locks. {advice}"
                )

    def _find_recent(self, digest: str) -> CatalogCopy:
        found, wanted = next((each for each in self._copies if each.digest == digest), None), self.wanted
        advice = f"Have the operator copy revision {wanted.latest.revision} of {wanted.policy.dataset} to the host."
        if found is None:
            self._refuse_if_purged(digest, advice)
            raise DucksealError(f"Its host has a catalog that is none of your recent ones. {advice}")
        if not wanted.is_recent(found.revision):
            raise DucksealError(f"Its host still has revision {found.revision}, past lag_seconds. {advice}")
        return found

    def _open(self, kept: CatalogCopy) -> Catalog:
        if kept.digest == self._dataset.digest:
            return self._dataset.catalog
        try:
            stored = kept.path.read_bytes()
        except FileNotFoundError:  # An erasure that the next look at the dataset will find.
            raise DucksealError(
                f"Its host still has revision {kept.revision}, whose catalog you no longer keep. Have the operator "
                f"copy {self.wanted.policy.dataset} to the host."
            ) from None
        return catalogs.unseal(stored, self._dataset.ring, kept.path)

    def _judge_earlier(self, revision: int, resolved: ResolvedPolicy, mistakes: Mistakes) -> frozenset[Right]:
        """An agreement that the owner knows to be paused is paused on every host."""
        policy, latest = self.wanted.policy, self.wanted.latest.resolved
        paused = (Right("agreement", each) for each in resolved.approvals if each not in latest.approvals)
        late = late_grants.withheld_at(revision, policy, resolved, self._dataset.catalog, self._first_granted)
        return self._owner.revoker.judge(policy, resolved, mistakes).union(paused, late)

    def issue(self, digest: str) -> UnlockRequest:
        """The current policy for that catalog."""
        with self._working:
            if not self.is_usable:
                raise DucksealError("It gets no keys until your own files can be read again.")
            catalog, wanted = self._open(self._find_recent(digest)), self.wanted
            if digest == wanted.latest.catalog_digest:
                return wanted.latest
            judge = functools.partial(self._judge_earlier, catalog.revision)
            issued = preparing.prepare(wanted.policy, catalog, digest, self._dataset.ring, judge)
            self.wanted = dataclasses.replace(wanted, hashes=wanted.hashes | {issued.policy_hash})
            return issued
