"""state.json: how far the policy and the dataset have gone, and each instance that was ever sent keys."""

import copy
import datetime
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.dataset.catalog import Catalog
from duckseal.owner.json_files import Json, read_versioned, write_versioned
from duckseal.owner.machine_copy import MachineCopy
from duckseal.owner.protocol import Health
from duckseal.owner.unlock_request import UnlockRequest
from duckseal.storage.locations import Location

NAME = "state.json"
_PATIENCE_SECONDS = 30
_ON_MACHINE = "instances.json"


def _number(state: Json, request: UnlockRequest, seen: Health | None) -> int:
    """A number stands for one policy and one dataset. A server may have had higher ones from another copy."""
    if seen and seen.policy >= state["policy_revision"] and seen.policy_hash:
        state |= {"policy_revision": seen.policy, "policy_hash": seen.policy_hash, "dataset_id": seen.dataset_id}
    is_same = request.policy_hash == state["policy_hash"] and state.get("dataset_id") in (None, request.dataset_id)
    state["policy_revision"] += not is_same
    state |= {"policy_hash": request.policy_hash, "dataset_id": request.dataset_id}
    return int(state["policy_revision"])


def _latest_entries(instances: Json, on_machine: Json | None) -> Json:
    later = {
        name: entry
        for name, entry in (on_machine or {}).get("instances", {}).items()
        if entry["changed"] > instances.get(name, {}).get("changed", 0)
    }
    return instances | later


def _enter(state: Json, instance: str, address: str, *, is_leased: bool) -> None:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    entry = state["instances"].setdefault(instance, {"confirmed": None, "since": now})
    entry |= {"address": address, "has_keys": True, "is_leased": is_leased, "locked_run": None}


class OwnerState:
    def __init__(self, folder: Path, machine: MachineCopy | None = None) -> None:
        self._folder, self._machine = folder, machine

    def _instances_on_machine(self) -> Json | None:
        return self._machine.read(_ON_MACHINE) if self._machine else None

    def read(self) -> Json:
        """A folder that was restored from a backup still knows the instances that this machine has unlocked since."""
        empty: Json = {"version": 1, "policy_revision": 0, "policy_hash": "", "datasets": {}, "instances": {}}
        state = read_versioned(self._folder / NAME) or empty
        return state | {"instances": _latest_entries(state["instances"], self._instances_on_machine())}

    def instances(self) -> Json:
        """A lock and a removal have to find them even if state.json is damaged."""
        try:
            return dict(self.read()["instances"])
        except (DucksealError, OSError):
            return _latest_entries({}, self._instances_on_machine())

    def with_keys(self) -> Json:
        return {name: entry for name, entry in self.instances().items() if entry["has_keys"]}

    @contextmanager
    def _changing(self) -> Iterator[Json]:
        with durable.locked_within(self._folder, _PATIENCE_SECONDS):
            state = self.read()
            before = copy.deepcopy(state)
            yield state
            changed = {name: new for name, new in state["instances"].items() if new != before["instances"].get(name)}
            for entry in changed.values():
                entry["changed"] = max(time.time(), entry.get("changed", 0) + 0.001)
            if changed and self._machine:
                self._machine.update(_ON_MACHINE, lambda stored: {"instances": _latest_entries(changed, stored)})
            if state != before:
                write_versioned(self._folder / NAME, state)

    def require_latest(self, catalog: Catalog, copy: Location) -> None:
        if catalog.revision < (latest := self.read()["datasets"].get(catalog.id, 0)):
            raise DucksealError(
                f"{copy} is revision {catalog.revision}, and servers were already given revision {latest}. "
                "Use your latest copy."
            )

    def require_no_twin(self, catalog: Catalog, digest: str, copy: Location) -> None:
        """A copy that was restored from a backup and then changed has a number that servers know as other data."""
        last = self.read().get("last_sent")
        is_same_number = last and (last["dataset_id"], last["revision"]) == (catalog.id, catalog.revision)
        if last and is_same_number and last["digest"] != digest:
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
            state["max_roles"] = health.max_roles
            state["keeps_columns"] = True  # From now on, a missing columns.json is a lost one.
            last = state.get("last_sent", {})
            if last.get("dataset_id") != request.dataset_id or last["revision"] < request.revision:
                sent = {"dataset_id": request.dataset_id, "revision": request.revision}
                state["last_sent"] = sent | {"digest": request.catalog_digest}
            return _number(state, request, health)

    def after_unlock(self, request: UnlockRequest, instance: str, policy_revision: int) -> None:
        revisions = {"policy": policy_revision, "dataset": request.revision}
        with self._changing() as state:
            datasets, entry = state["datasets"], state["instances"].get(instance, {"confirmed": None})
            datasets[request.dataset_id] = max(request.revision, datasets.get(request.dataset_id, 0))
            entry |= {"policy_hash": request.policy_hash, "loads_tables": bool(request.resolved["resident"])}
            if all(number >= (entry["confirmed"] or revisions)[name] for name, number in revisions.items()):
                entry["confirmed"] = revisions
                state["latest"] = revisions | {"dataset": datasets[request.dataset_id]}

    def note_leased(self, instance: str, address: str) -> None:
        """For one that has keys already, which may have come by hand or from another copy of the folder."""
        with self._changing() as state:
            _enter(state, instance, address, is_leased=True)

    def note(self, instance: str, **facts: object) -> None:
        with self._changing() as state:
            state["instances"].get(instance, {}).update(facts)

    def note_max_roles(self, max_roles: int) -> None:
        with self._changing() as state:
            state["max_roles"] = max_roles

    def find(self, prefix: str) -> tuple[str, Json]:
        matches = [(name, entry) for name, entry in self.read()["instances"].items() if name.startswith(prefix)]
        if len(matches) != 1:
            raise DucksealError(f'"{prefix}" does not name one instance. `duckseal owner status` lists them.')
        return matches[0]
