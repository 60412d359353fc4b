"""`duckseal owner status`."""

import argparse
import dataclasses
import json
import os
from collections.abc import Iterator

from duckseal.base.errors import DucksealError, warn
from duckseal.base.sizes import format_size
from duckseal.base.text_tables import counted, format_table
from duckseal.cli import json_output
from duckseal.cli.owner import confirmations
from duckseal.owner import service_report
from duckseal.owner.folder import Owner
from duckseal.owner.protocol import AgreementState, ResidentTable
from duckseal.owner.service.service_log import one_line
from duckseal.owner.status import (
    LEASE_ENDED,
    NO_ANSWER,
    NO_KEYS,
    InstanceStatus,
    OwnerStatus,
    ServiceStatus,
    ViewsStatus,
    gather,
)


def _state(instance: InstanceStatus) -> str:
    if instance.state == NO_KEYS:
        return "locked, stopped or forgotten" if instance.leased else "locked or forgotten"
    if instance.state == LEASE_ENDED:
        return f"its lease ran out at {instance.lease_ends}"
    if instance.state == "locked":
        return "locked"
    has = f"has dataset {instance.dataset_revision}, policy {instance.policy_revision}"
    if instance.state == NO_ANSWER:
        lease = f", and its lease ends at {instance.lease_ends}" if instance.lease_ends else ""
        return f"{'may have keys' if instance.dataset_revision is None else has}; does not answer{lease}"
    state = f"{has}; {instance.state}, {counted(instance.connections or 0, 'connection')}"
    if instance.lease_statements_left is not None:
        return (
            f"{state}; lease: {instance.lease_seconds_left} s, {counted(instance.lease_statements_left, 'statement')}"
        )
    return f"{state}; locks itself at {instance.lease_ends}" if instance.lease_ends else state


def _origin(files_read: int) -> str:
    return f"the latest load read {counted(files_read, 'file')}" if files_read else "no file had to be read"


def _state_of_table(table: ResidentTable) -> str:
    if table.bytes is not None:
        return f"resident, {format_size(table.bytes)}; {_origin(table.files_read or 0)}"
    if table.problem is not None:
        return f"on Parquet, and the server will try again: {' '.join(table.problem.split())}"
    return f"on Parquet, {table.done:.0%} loaded" if table.done else "on Parquet, waiting to load"


def _state_of_views(views: ViewsStatus) -> str:
    state = f"loaded, {format_size(views.bytes)}; {_origin(views.files_read)}" if views.bytes else "none is loaded"
    if views.loading:
        state = f"loading {views.view}, {views.done:.0%}" if views.view else "waiting to load"
    if views.problem:
        state = f"{state + ', after it ' if views.loading else ''}failed: {one_line(views.problem)}"
    return state


def agreement_state(agreement: AgreementState) -> str:
    if agreement.waiting_for:
        return f"waiting for {', '.join(agreement.waiting_for)} to approve it and unlock"
    return "in force" if agreement.is_served else "approved by all, and loading"


def _details(instance: InstanceStatus) -> Iterator[str]:
    name = instance.instance[:16]
    if instance.resident_tables is None:
        yield f"\nResident tables of {name}:\n  Unknown. {one_line(instance.problem or '')}"
    elif tables := [(each.role, each.table, _state_of_table(each)) for each in instance.resident_tables]:
        why = ", which it chose as they were queried" if instance.resident_tables[0].is_chosen else ""
        yield f"\nResident tables of {name}{why}:\n{format_table([('role', 'table', 'state'), *tables], indent='  ')}"
    if views := [(each.role, _state_of_views(each)) for each in instance.views]:
        yield f"\nViews of {name}:\n{format_table([('role', 'state'), *views], indent='  ')}"
    if agreements := [(each.id, agreement_state(each)) for each in instance.agreements]:
        yield f"\nAgreements on {name}, where you are {instance.party}:\n{format_table(agreements, indent='  ')}"
    yield from (f"\nOn {name}, {one_line(str(fault))}" for fault in instance.faults)


def _not_shown(instances: list[InstanceStatus]) -> Iterator[str]:
    vanished = sum(each.state == LEASE_ENDED for each in instances)
    counts = {"that confirmed a lock or a stop": len(instances) - vanished, "whose lease ran out unconfirmed": vanished}
    if parts := [f"{counted(count, 'instance')} {which}" for which, count in counts.items() if count]:
        yield f"Not shown without --all: {', and '.join(parts)}."


def _queries(instances: list[InstanceStatus]) -> Iterator[str]:
    queries = (query for each in instances for query in each.queries)
    # As JSON, a user's SQL stays one inert line.
    if rows := [(each.id, each.user, each.role, f"{each.seconds:.1f}", json.dumps(each.sql)) for each in queries]:
        yield "\nRunning queries, which `duckseal owner cancel` stops:"
        yield format_table([("query", "user", "role", "seconds", "sql"), *rows], indent="  ")


def _problems(service: ServiceStatus) -> Iterator[str]:
    if service.problems or service.alarms:
        yield ""
    yield from (f"{each.address}: {one_line(each.problem)}" for each in service.problems)
    for alarm in service.alarms:
        when = f"Ended alarm, {alarm.since} to {alarm.until}" if alarm.until else f"ALARM since {alarm.since}"
        yield f"{when}: {alarm.subject}: {alarm.problem}"


def _lines(found: OwnerStatus, hidden: list[InstanceStatus]) -> Iterator[str]:
    has_leases = any(each.leased for each in (*found.instances, *hidden))
    if found.service:
        yield f"`duckseal owner serve` is running for {', '.join(found.service.addresses)}."
    elif has_leases:
        yield "`duckseal owner serve` is NOT RUNNING, so no lease is renewed."
    if (found.service or has_leases) and found.lock_in_force:
        yield "The owner's lock is in force. `duckseal owner unlock` lifts it."
    rows = [(each.instance[:16], each.address, each.first_unlocked, _state(each)) for each in found.instances]
    yield format_table([("instance", "address", "first unlocked", "state"), *rows])
    yield from _not_shown(hidden)
    yield from _queries(found.instances)
    for each in found.instances:
        yield from _details(each)
    if found.calls:
        yield "\nCalls that count towards max_calls:"
        yield format_table([("user", "role", "query", "calls"), *map(dataclasses.astuple, found.calls)], indent="  ")
    if found.service:
        yield from _problems(found.service)


def status(arguments: argparse.Namespace) -> int:
    owner = Owner(arguments.folder)
    if service_report.is_outdated(owner.folder):
        raise DucksealError(
            "`duckseal owner serve` was started before the upgrade, and may be unlocking servers whatever this "
            "folder says. Stop it, and start it again."
        )
    with confirmations.then_warn(owner, after_lock=False):
        found = gather(owner)
        hidden = [] if arguments.all else [each for each in found.instances if each.is_history]
        shown = [each for each in found.instances if arguments.all or not each.is_history]
        found = dataclasses.replace(found, instances=shown)
        is_stale = found.service is not None and not os.access(owner.folder, os.W_OK)
        is_ok = not found.has_alarm_or_fault and not is_stale
        if arguments.json:
            print(json_output.document({"ok": is_ok, **dataclasses.asdict(found)}), flush=True)
        else:
            print(*_lines(found, hidden), sep="\n", flush=True)
    if is_stale:
        warn(f"{owner.folder} cannot be written, so the service's alarms are only in its log. Mend its permissions.")
    return int(not is_ok)
