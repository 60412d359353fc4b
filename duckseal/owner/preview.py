"""A connection as one role would have it. The server's own program answers, so nothing can differ from the real thing.

It runs natively, as a child that listens on the loopback address and knows only identities made for the occasion.
"""

import dataclasses
import io
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from duckseal.attest.trust import Trust
from duckseal.base import durable
from duckseal.base.errors import DucksealError, suggest, warn
from duckseal.base.processes import die_with_parent
from duckseal.client import analyst
from duckseal.dataset.catalog import load as load_catalog
from duckseal.deploy.plan import host
from duckseal.deploy.plan.planner import make_plan
from duckseal.deploy.plan.settings import SOLE_OWNER, ServerSettings, Settings
from duckseal.deploy.run import child, launch
from duckseal.keys.ring import KeyRing
from duckseal.owner import audit, leases, preparing, unlocking
from duckseal.owner.folder import Owner
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.resolved import ResolvedPolicy, ResolvedUser
from duckseal.owner.unlock_request import UnlockRequest
from duckseal.storage import locations
from duckseal.storage.locations import Location

USER = "preview"
_UNATTESTED = Trust(allow_unattested=True)


def _request_for(policy: Policy, role: str) -> UnlockRequest:
    """With that role alone, and without counting calls."""
    if role not in policy.roles:
        raise DucksealError(f'The policy has no role "{role}". {suggest(role, policy.roles)}')
    uncounted = [dataclasses.replace(each, max_calls=None) for each in policy.roles[role].definitions]
    roles = {role: dataclasses.replace(policy.roles[role], definitions=uncounted)}
    alone = dataclasses.replace(policy, roles=roles, approvals={})
    ring = KeyRing(policy.keys)
    prepared = preparing.prepare(alone, *load_catalog(policy.dataset, ring), ring, lambda *_: frozenset())
    if prepared.mistakes:
        raise DucksealError("\n".join(prepared.mistakes))
    return prepared


def _in_own_session() -> None:
    """Ctrl-C at the prompt is for the query."""
    die_with_parent()
    os.setsid()


def _tell_failures(stand_in: Owner, logs: Path) -> None:
    for path in logs.glob("*.log"):
        for record in audit.read(path, stand_in.audit_key, lambda _: leases.LeaseRecord()):
            if record["event"] == "call_failed":
                warn(f"{record['query']} failed, for a reason that an analyst is not told: {record['error']}")


@dataclass(frozen=True)
class StandInParty:
    owner: Owner
    dataset: Location
    request: UnlockRequest


def stand_in_owner(folder: Path, dataset: Location, keys: Path) -> Owner:
    Owner.create(folder, locations.resolved(dataset), keys)
    return Owner(folder, is_temporary=True)


@contextmanager
def served(
    parties: Mapping[str, StandInParty], identity: Path, role: str | None, folder: Path, spill: Path
) -> Iterator[psycopg.Connection[Any]]:
    """A connection to a server that all of the parties have unlocked. Its logs go to `folder`."""
    address = f"127.0.0.1:{child.free_port()}"
    owners = {name: (party.owner.folder / "owner.crt").read_text() for name, party in parties.items()}
    server = ServerSettings(owners, address, max_roles=1, max_connections=2 * (len(parties) + 1))
    data = [locations.resolved(party.dataset) for party in parties.values()]
    spill.mkdir(parents=True, exist_ok=True)
    # No later server could open the stores of this one, so they go with it.
    with durable.staging_folder(spill) as own_spill:
        plan = make_plan(
            Settings(data, numa_node="off", spill=own_spill, server=server), host.probe(), runtime="native"
        )
        with launch.native_server(plan, folder, is_preview=True) as started, child.listening(started, _in_own_session):
            with redirect_stderr(io.StringIO()):  # They warn that it is not attested.
                for party in parties.values():
                    unlocking.unlock_with(party.owner, party.request, address, _UNATTESTED)
                access = analyst.attest(address, identity, _UNATTESTED, role=role)
            name, first = next(iter(parties.items()))
            for problem in first.owner.await_views(access.server):
                warn(problem)
            try:
                with access.connect(autocommit=True) as connection:
                    yield connection
            finally:
                _tell_failures(first.owner, folder / "audit" / name)


@contextmanager
def connected(policy: Policy, role: str, spill: Path) -> Iterator[psycopg.Connection[Any]]:
    prepared = _request_for(policy, role)
    with tempfile.TemporaryDirectory(prefix="duckseal-") as name:
        owner = stand_in_owner(Path(name) / "owner", policy.dataset, policy.keys)
        identity = owner.add_user(USER, "analyst")
        users = {Policy.load(owner.folder).users[USER].certificate: ResolvedUser(USER, (role,))}
        prepared = dataclasses.replace(prepared, resolved=ResolvedPolicy([], prepared.resolved.roles, users))
        parties = {SOLE_OWNER: StandInParty(owner, policy.dataset, prepared)}
        with served(parties, identity, None, Path(name), spill) as connection:
            yield connection
