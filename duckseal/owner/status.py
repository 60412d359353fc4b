"""What `duckseal owner status` finds. The fields' names are those of its JSON, so they do not change.

Times are in UTC, as ISO 8601.
"""

import dataclasses
import datetime
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from duckseal.base.errors import DucksealError
from duckseal.owner import leases, service_report, taking_away
from duckseal.owner.folder import Owner
from duckseal.owner.owner_state import InstanceEntry
from duckseal.owner.policy.shared_settings import Lease
from duckseal.owner.protocol import AgreementState, Answer, Fault, ResidentTable, Views
from duckseal.owner.service_report import Report
from duckseal.owner.times import utc

_AT_ONCE = 32
# The states of an instance that gives none itself. The first has confirmed a lock or a stop, or was forgotten.
NO_KEYS, LEASE_ENDED, NO_ANSWER = "no_keys", "lease_ended", "no_answer"


@dataclass(frozen=True)
class QueryStatus:
    # As `owner cancel` takes it.
    id: str
    user: str
    role: str
    seconds: float
    sql: str


@dataclass(frozen=True)
class ViewsStatus:
    role: str
    loading: bool
    # The view that is being loaded, and its share that is done.
    view: str | None
    done: float
    bytes: int
    files_read: int
    problem: str | None


@dataclass(frozen=True)
class InstanceStatus:
    instance: str
    address: str
    first_unlocked: str
    # Whether the owner's service looks after it, or did.
    leased: bool
    # "locked", "loading", "ready" or "stopped" as it says itself, or else one of the three above.
    state: str
    # Why it does not answer.
    problem: str | None = None
    # As it says, or else as it last confirmed.
    dataset_revision: int | None = None
    policy_revision: int | None = None
    connections: int | None = None
    lease_ends: str | None = None
    lease_seconds_left: int | None = None
    # None also if its lease is only a time.
    lease_statements_left: int | None = None
    queries: list[QueryStatus] = field(default_factory=list)
    # None if it has some, and does not answer.
    resident_tables: list[ResidentTable] | None = field(default_factory=list)
    views: list[ViewsStatus] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    # The owner's name in a clean room.
    party: str | None = None
    agreements: list[AgreementState] = field(default_factory=list)

    @property
    def is_history(self) -> bool:
        return self.leased and self.state in (NO_KEYS, LEASE_ENDED)


@dataclass(frozen=True)
class AlarmStatus:
    subject: str
    problem: str
    since: str
    # None while it lasts.
    until: str | None


@dataclass(frozen=True)
class AddressProblem:
    address: str
    problem: str


@dataclass(frozen=True)
class ServiceStatus:
    addresses: list[str]
    # Those that are not in an alarm.
    problems: list[AddressProblem]
    alarms: list[AlarmStatus]


@dataclass(frozen=True)
class CallCount:
    user: str
    role: str
    query: str
    calls: int


@dataclass(frozen=True)
class OwnerStatus:
    # None unless `owner serve` runs.
    service: ServiceStatus | None
    lock_in_force: bool
    instances: list[InstanceStatus]
    # Those that count towards max_calls.
    calls: list[CallCount]

    @property
    def has_alarm_or_fault(self) -> bool:
        has_alarm = self.service is not None and any(alarm.until is None for alarm in self.service.alarms)
        return has_alarm or any(each.faults for each in self.instances)


def _views(views: Views) -> ViewsStatus:
    return ViewsStatus(
        views.role,
        views.is_loading,
        views.view or None,
        views.done,
        views.bytes,
        views.files_read,
        views.problem or None,
    )


def _as_answered(known: InstanceStatus, answer: Answer) -> InstanceStatus:
    health = answer.health
    has_keys, left = health.state != "locked", health.statements_left
    return dataclasses.replace(
        known,
        state=health.state,
        dataset_revision=health.dataset if has_keys else None,
        policy_revision=health.policy if has_keys else None,
        connections=health.connections,
        lease_ends=utc(time.time() + (health.seconds_left or 0)) if health.has_lease else None,
        lease_seconds_left=health.seconds_left,
        lease_statements_left=left if (left or 0) <= Lease.MOST_STATEMENTS else None,
        queries=[
            QueryStatus(f"{known.instance[:8]}/{each.id}", each.user, each.role, each.microseconds / 1e6, each.sql)
            for each in answer.queries
        ],
        resident_tables=list(answer.resident),
        views=list(map(_views, health.views)),
        faults=list(health.faults),
        party=health.party or None,
        agreements=list(health.agreements),
    )


def _ask(owner: Owner, name: str, entry: InstanceEntry) -> InstanceStatus:
    """Also one whose lease has run out here, since another copy of the folder may have renewed it."""
    lease = leases.load(owner.folder, name) if entry.is_leased else None
    since = utc(datetime.datetime.fromisoformat(entry.since).timestamp())
    known = InstanceStatus(name, entry.address, since, entry.is_leased, NO_KEYS)
    if not entry.has_keys:
        return known
    try:
        return _as_answered(known, owner.status(name, taking_away.PROBE_SECONDS))
    except DucksealError as error:
        state = LEASE_ENDED if lease and not lease.is_running else NO_ANSWER
        return dataclasses.replace(
            known,
            state=state,
            problem=str(error),
            dataset_revision=entry.confirmed.dataset if entry.confirmed else None,
            policy_revision=entry.confirmed.policy if entry.confirmed else None,
            lease_ends=utc(lease.ends) if lease else None,
            resident_tables=None if entry.loads_tables and state == NO_ANSWER else [],
        )


def _service(report: Report) -> ServiceStatus:
    alarmed = {alarm.subject for alarm in report.sounding}
    return ServiceStatus(
        report.addresses,
        [
            AddressProblem(each.address, each.problem)
            for each in report.servers
            if each.problem and each.address not in alarmed
        ],
        [
            AlarmStatus(each.subject, each.problem, utc(each.since), utc(each.until) if each.until else None)
            for each in report.alarms
        ],
    )


def gather(owner: Owner) -> OwnerStatus:
    """Asks each instance that may have keys."""
    report = service_report.current(owner.folder)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        instances = list(pool.map(lambda item: _ask(owner, *item), owner.state.read().instances.items()))
    calls = [CallCount(*names, count) for names, count in sorted(owner.revoker.files.known().calls.items())]
    return OwnerStatus(_service(report) if report else None, owner.revoker.lock_id is not None, instances, calls)
