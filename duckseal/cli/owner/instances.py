"""`duckseal owner status`, `cancel` and `forget`."""

import argparse
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from duckseal.base.errors import DucksealError, warn
from duckseal.base.sizes import format_size
from duckseal.base.text_tables import counted, format_table
from duckseal.cli.owner import confirmations
from duckseal.owner import leases, service_report, taking_away
from duckseal.owner.folder import Owner
from duckseal.owner.owner_state import InstanceEntry
from duckseal.owner.policy.shared_settings import Lease
from duckseal.owner.protocol import Answer, Health, ResidentTable, Views
from duckseal.owner.service.service_log import one_line
from duckseal.owner.service_report import Report
from duckseal.owner.times import utc

_AT_ONCE = 32


@dataclass(frozen=True)
class _Instance:
    name: str
    entry: InstanceEntry
    # Set if it has, or had, a lease.
    lease: leases.LeaseRecord | None
    # What it says now, or why it does not. Neither is set for one that is known to have no keys.
    answer: Answer | None = None
    silence: str | None = None

    @property
    def has_ended(self) -> bool:
        """Another copy of the folder may have renewed a lease that has run out here."""
        has_lapsed = self.lease is not None and not self.lease.is_running and self.answer is None
        return not self.entry.has_keys or has_lapsed

    @property
    def is_history(self) -> bool:
        return self.lease is not None and self.has_ended


def _ask(owner: Owner, name: str, entry: InstanceEntry) -> _Instance:
    known = _Instance(name, entry, leases.load(owner.folder, name) if entry.is_leased else None)
    if not entry.has_keys:
        return known
    try:
        return _Instance(name, entry, known.lease, answer=owner.status(name, taking_away.PROBE_SECONDS))
    except DucksealError as error:
        return _Instance(name, entry, known.lease, silence=one_line(str(error)))


def _health(health: Health) -> str:
    if health.state == "locked":
        return "locked"
    state = f"has dataset {health.dataset}, policy {health.policy}; {health.state}, "
    state += counted(health.connections, "connection")
    if (health.statements_left or 0) > Lease.MOST_STATEMENTS:
        state += f"; locks itself at {utc(time.time() + (health.seconds_left or 0))}"
    elif health.has_lease:
        state += f"; lease: {health.seconds_left} s, {counted(health.statements_left or 0, 'statement')}"
    return state


def _state(instance: _Instance) -> str:
    confirmed, lease = instance.entry.confirmed, instance.lease
    if not instance.entry.has_keys:
        return "locked, stopped or forgotten" if lease else "locked or forgotten"
    if instance.answer:
        return _health(instance.answer.health)
    if lease and not lease.is_running:
        return f"its lease ran out at {utc(lease.ends)}"
    state = f"has dataset {confirmed.dataset}, policy {confirmed.policy}" if confirmed else "may have keys"
    if lease:
        return f"{state}; does not answer, and its lease ends at {utc(lease.ends)}"
    return f"{state}; does not answer" if instance.silence else state


def _state_of_table(table: ResidentTable) -> str:
    if table.bytes is not None:
        read = counted(table.files_read or 0, "file")
        return f"resident, {format_size(table.bytes)}; the latest load read {read}"
    if table.problem is not None:
        return f"on Parquet, and the server will try again: {' '.join(table.problem.split())}"
    return f"on Parquet, {table.done:.0%} loaded" if table.done else "on Parquet, waiting to load"


def _resident_tables(instance: _Instance) -> str:
    if instance.answer is None:
        return f"  Unknown. {instance.silence}"
    rows = [(each.role, each.table, _state_of_table(each)) for each in instance.answer.resident]
    return format_table([("role", "table", "state"), *rows], indent="  ")


def _state_of_views(views: Views) -> str:
    state = f"loaded, {format_size(views.bytes)}"
    if views.is_loading:
        state = f"loading {views.view}, {views.done:.0%}" if views.view else "waiting to load"
    if views.problem:
        state = f"{state + ', after it ' if views.is_loading else ''}failed: {one_line(views.problem)}"
    return state


def _print_views(instance: _Instance) -> None:
    if (health := instance.answer and instance.answer.health) and health.views:
        rows = [(each.role, _state_of_views(each)) for each in health.views]
        print(f"\nViews of {instance.name[:16]}:\n{format_table([('role', 'state'), *rows], indent='  ')}")


def _print_calls(owner: Owner) -> None:
    if rows := [(*names, count) for names, count in sorted(owner.revoker.files.known().calls.items())]:
        print("\nCalls that count towards max_calls:")
        print(format_table([("user", "role", "query", "calls"), *rows], indent="  "))


def _print_hidden(instances: list[_Instance]) -> None:
    vanished = sum(each.entry.has_keys for each in instances)
    counts = {"that confirmed a lock or a stop": len(instances) - vanished, "whose lease ran out unconfirmed": vanished}
    if parts := [f"{counted(count, 'instance')} {which}" for which, count in counts.items() if count]:
        print(f"Not shown without --all: {', and '.join(parts)}.")


def _print_queries(instances: list[_Instance]) -> None:
    rows = [
        # As JSON, a user's SQL stays one inert line.
        (
            f"{each.name[:8]}/{query.id}",
            query.user,
            query.role,
            f"{query.microseconds / 1e6:.1f}",
            json.dumps(query.sql),
        )
        for each in instances
        for query in (each.answer.queries if each.answer else ())
    ]
    if rows:
        print("\nRunning queries, which `duckseal owner cancel` stops:")
        print(format_table([("query", "user", "role", "seconds", "sql"), *rows], indent="  "))


def _print_service(owner: Owner, service: Report | None, *, has_leases: bool) -> None:
    if service:
        print(f"`duckseal owner serve` is running for {', '.join(service.addresses)}.")
    elif has_leases:
        print("`duckseal owner serve` is NOT RUNNING, so no lease is renewed.")
    if (service or has_leases) and owner.revoker.lock_id:
        print("The owner's lock is in force. `duckseal owner unlock` lifts it.")


def _print_problems(service: Report) -> None:
    alarmed = {alarm.subject for alarm in service.sounding}
    lines = [
        f"{server.address}: {one_line(server.problem)}"
        for server in service.servers
        if server.problem and server.address not in alarmed
    ]
    for alarm in service.alarms:
        when = (
            f"Ended alarm, {utc(alarm.since)} to {utc(alarm.until)}"
            if alarm.until
            else f"ALARM since {utc(alarm.since)}"
        )
        lines.append(f"{when}: {alarm}")
    if lines:
        print("", *lines, sep="\n")


def status(arguments: argparse.Namespace) -> int:
    owner = Owner(arguments.folder)
    service = service_report.current(owner.folder)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        instances = list(pool.map(lambda item: _ask(owner, *item), owner.state.read().instances.items()))
    shown = [each for each in instances if arguments.all or not each.is_history]
    hidden = [] if arguments.all else [each for each in instances if each.is_history]
    with confirmations.then_warn(owner, after_lock=False):
        _print_service(owner, service, has_leases=any(each.lease for each in instances))
        rows = [(each.name[:16], each.entry.address, each.entry.since, _state(each)) for each in shown]
        print(format_table([("instance", "address", "first unlocked", "state"), *rows]))
        _print_hidden(hidden)
        _print_queries(shown)
        for each in shown:
            if not each.has_ended and each.entry.loads_tables:
                print(f"\nResident tables of {each.name[:16]}:\n{_resident_tables(each)}")
            _print_views(each)
            for fault in each.answer.health.faults if each.answer else ():
                print(f"\nOn {each.name[:16]}, {one_line(str(fault))}")
        _print_calls(owner)
        if service:
            _print_problems(service)
        print(end="", flush=True)
    if is_stale := service is not None and not os.access(owner.folder, os.W_OK):
        warn(f"{owner.folder} cannot be written, so the service's alarms are only in its log. Mend its permissions.")
    has_faults = any(each.answer.health.faults for each in shown if each.answer)
    return int(bool(service and service.sounding) or has_faults or is_stale)


def cancel(arguments: argparse.Namespace) -> None:
    match = re.fullmatch(r"([0-9a-f]+)/([0-9]{1,9})", arguments.query)
    if not match:
        raise DucksealError(f'"{arguments.query}" names no query. `duckseal owner status` shows each as INSTANCE/ID.')
    Owner(arguments.folder).cancel(match[1], int(match[2]))
    print(f"Cancelled {arguments.query}.")


def forget(arguments: argparse.Namespace) -> None:
    Owner(arguments.folder).forget(arguments.instance)
