"""state.json: how far the policy and the dataset have gone, and each instance that was ever sent keys."""

import datetime
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.dataset.catalog import Catalog
from duckseal.owner.json_files import StoredModel, read_stored, write_stored
from duckseal.owner.machine_copy import MachineCopy
from duckseal.owner.protocol import Health
from duckseal.owner.unlock_request import UnlockRequest
from duckseal.storage.locations import Location

NAME = "state.json"
_PATIENCE_SECONDS = 30
_ON_MACHINE = "instances.json"


class Revisions(StoredModel):
    policy: int
    dataset: int


class LeaseTerms(NamedTuple):
    """As in a `LeaseRecord`."""

    renewed: float
    seconds: int
    statements: int


class InstanceEntry(StoredModel):
    address: str
    # When it was first sent keys, in ISO 8601.
    since: str
    has_keys: bool
    # Whether the owner's service looks after it.
    is_leased: bool = False
    # The latest that it is known to have taken.
    confirmed: Revisions | None = None
    # Of the last policy that it took, and whether that has resident tables.
    policy_hash: str | None = None
    loads_tables: bool = False
    # The run that confirmed a lock. A later run shows that the keys are wiped.
    locked_run: int | None = None
    # The `Revoker.stamp` that it has confirmed to the service while it was draining.
    confirmed_losses: str | None = None
    # Set if its own file in leases/ could not be written.
    lease: LeaseTerms | None = None
    # By the owner's clock. Of the folder's entry and the machine's, the later one counts.
    changed: float = 0


class SentCatalog(StoredModel):
    dataset_id: str
    revision: int
    digest: str


Instances = dict[str, InstanceEntry]


class StoredState(StoredModel):
    # The latest number that was given out, and the policy and the dataset that it stands for.
    policy_revision: int
    policy_hash: str
    dataset_id: str | None = None
    # By dataset: the latest revision that a server has taken.
    datasets: dict[str, int]
    instances: Instances
    latest: Revisions | None = None
    last_sent: SentCatalog | None = None
    # Earlier releases stored it. It has no effect.
    max_roles: int | None = Field(default=None, exclude=True)
    # Whether a missing columns.json is a lost one.
    keeps_columns: bool = False
    # Only migrations/first_revocations.py reads it.
    is_locked: bool | None = None


class _InstancesOnMachine(StoredModel):
    instances: Instances


def _number(state: StoredState, request: UnlockRequest, seen: Health | None) -> int:
    """A number stands for one policy and one dataset. A server may have had higher ones from another copy."""
    if state.policy_hash in request.former_hashes:
        state.policy_hash = request.policy_hash
    if seen and seen.policy >= state.policy_revision and seen.policy_hash:
        state.policy_revision, state.policy_hash, state.dataset_id = seen.policy, seen.policy_hash, seen.dataset_id
    is_same = request.policy_hash == state.policy_hash and state.dataset_id in (None, request.dataset_id)
    state.policy_revision += not is_same
    state.policy_hash, state.dataset_id = request.policy_hash, request.dataset_id
    return state.policy_revision


def _latest_entries(instances: Instances, on_machine: Instances) -> Instances:
    def is_later(name: str) -> bool:
        return name not in instances or on_machine[name].changed > instances[name].changed

    return instances | {name: entry for name, entry in on_machine.items() if is_later(name)}


def _enter(state: StoredState, instance: str, address: str, *, is_leased: bool) -> None:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    entry = state.instances.setdefault(instance, InstanceEntry(address=address, since=now, has_keys=True))
    entry.address, entry.has_keys, entry.is_leased, entry.locked_run = address, True, is_leased, None


def _salvaged(path: Path) -> Instances:
    """The entries of a file that is refused as a whole. One that has little more than an address may have keys."""
    found: Instances = {}
    with suppress(AttributeError, KeyError, OSError, RecursionError, TypeError, ValueError):
        for name, values in json.loads(path.read_text())["instances"].items():
            try:
                found[name] = InstanceEntry.model_validate(values)
            except ValueError:
                if isinstance(values, dict) and isinstance(address := values.get("address"), str):
                    has_keys = values.get("has_keys") is not False
                    found[name] = InstanceEntry(address=address, since=str(values.get("since")), has_keys=has_keys)
    return found


class OwnerState:
    def __init__(self, folder: Path, machine: MachineCopy | None = None) -> None:
        self._folder, self._machine = folder, machine

    def _instances_on_machine(self) -> Instances:
        stored = self._machine.read(_ON_MACHINE, _InstancesOnMachine) if self._machine else None
        return stored.instances if stored else {}

    def _save_on_machine(self, changed: Instances) -> None:
        def merged() -> _InstancesOnMachine:
            return _InstancesOnMachine(instances=_latest_entries(changed, self._instances_on_machine()))

        if changed and self._machine:
            self._machine.update(_ON_MACHINE, merged)

    def read(self) -> StoredState:
        """A folder that was restored from a backup still knows the instances that this machine has unlocked since."""
        stored = read_stored(self._folder / NAME, StoredState)
        state = stored or StoredState(policy_revision=0, policy_hash="", datasets={}, instances={})
        state.instances = _latest_entries(state.instances, self._instances_on_machine())
        return state

    def instances(self) -> Instances:
        """A lock and a removal have to find them even if state.json is damaged."""
        try:
            return self.read().instances
        except (DucksealError, OSError):
            return _latest_entries(_salvaged(self._folder / NAME), self._instances_on_machine())

    def with_keys(self) -> Instances:
        return {name: entry for name, entry in self.instances().items() if entry.has_keys}

    @contextmanager
    def _changing(self) -> Iterator[StoredState]:
        with durable.locked_within(self._folder, _PATIENCE_SECONDS):
            state = self.read()
            before = state.model_copy(deep=True)
            yield state
            changed = {name: new for name, new in state.instances.items() if new != before.instances.get(name)}
            for entry in changed.values():
                entry.changed = max(time.time(), entry.changed + 0.001)
            self._save_on_machine(changed)
            if state != before:
                write_stored(self._folder / NAME, state)

    def require_latest(self, catalog: Catalog, copy: Location) -> None:
        if catalog.revision < (latest := self.read().datasets.get(catalog.id, 0)):
            raise DucksealError(
                f"{copy} is revision {catalog.revision}, and servers were already given revision {latest}. "
                "Use your latest copy."
            )

    def require_no_twin(self, catalog: Catalog, digest: str, copy: Location) -> None:
        """A copy that was restored from a backup and then changed has a number that servers know as other data."""
        last = self.read().last_sent
        is_same_number = last and (last.dataset_id, last.revision) == (catalog.id, catalog.revision)
        if last and is_same_number and last.digest != digest:
            raise DucksealError(
                f"{copy} is another revision {catalog.revision} than the one that servers were given. Use that one, "
                "or make one more change, so that this copy has a higher number."
            )

    def number(self, request: UnlockRequest) -> int:
        """The revision of its policy."""
        with self._changing() as state:
            return _number(state, request, None)

    def before_unlock(
        self, request: UnlockRequest, instance: str, address: str, health: Health, *, is_leased: bool
    ) -> int:
        """Called before the keys leave, since the host could swallow the answer. Returns the policy's revision."""
        with self._changing() as state:
            _enter(state, instance, address, is_leased=is_leased)
            state.keeps_columns = True
            last = state.last_sent
            if last is None or last.dataset_id != request.dataset_id or last.revision < request.revision:
                state.last_sent = SentCatalog(
                    dataset_id=request.dataset_id, revision=request.revision, digest=request.catalog_digest
                )
            return _number(state, request, health)

    def after_unlock(self, request: UnlockRequest, instance: str, policy_revision: int) -> None:
        with self._changing() as state:
            latest = max(request.revision, state.datasets.get(request.dataset_id, 0))
            state.datasets[request.dataset_id] = latest
            entry = state.instances.get(instance)  # A backup may have been copied in meanwhile.
            before = entry.confirmed if entry else None
            is_newest = before is None or (policy_revision >= before.policy and request.revision >= before.dataset)
            if is_newest:
                state.latest = Revisions(policy=policy_revision, dataset=latest)
            if entry:
                entry.policy_hash, entry.loads_tables = request.policy_hash, bool(request.resolved.resident)
                if is_newest:
                    entry.confirmed = Revisions(policy=policy_revision, dataset=request.revision)

    def note_leased(self, instance: str, address: str) -> None:
        """For one that has keys already, which may have come by hand or from another copy of the folder."""
        with self._changing() as state:
            _enter(state, instance, address, is_leased=True)

    def note_no_keys(self, instance: str) -> None:
        with self._changing() as state:
            if entry := state.instances.get(instance):
                entry.has_keys = False

    def note_locked(self, instance: str, run: int | None) -> None:
        with self._changing() as state:
            if entry := state.instances.get(instance):
                entry.has_keys, entry.locked_run = False, run

    def note_lease(self, instance: str, terms: LeaseTerms) -> None:
        with self._changing() as state:
            if entry := state.instances.get(instance):
                entry.lease = terms

    def note_confirmed_losses(self, instance: str, stamp: str) -> None:
        with self._changing() as state:
            if entry := state.instances.get(instance):
                entry.confirmed_losses = stamp

    def find(self, prefix: str) -> tuple[str, InstanceEntry]:
        matches = [(name, entry) for name, entry in self.read().instances.items() if name.startswith(prefix)]
        if len(matches) != 1:
            raise DucksealError(f'"{prefix}" does not name one instance. `duckseal owner status` lists them.')
        return matches[0]
