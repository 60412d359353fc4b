"""`duckseal owner unlock` and `lock`. While the owner's service runs, they work through it."""

import argparse
import re
import time
from contextlib import suppress

from duckseal.attest import endpoint
from duckseal.attest.endpoint import Attested
from duckseal.attest.trust import Trust
from duckseal.base.errors import DucksealError, warn
from duckseal.base.text_tables import counted
from duckseal.cli import client
from duckseal.cli.owner import confirmations
from duckseal.owner import addresses, protocol, service_report, taking_away, unlocking
from duckseal.owner.folder import Owner
from duckseal.owner.migrations import policy_version
from duckseal.owner.times import utc
from duckseal.owner.unlock_request import UnlockRequest
from duckseal.owner.unlocking import DEFAULT_LEASE_SECONDS, HasOtherService, Terms, require_no_problem

# For the service to find a server that has just started.
_LOOK_SECONDS = 2
# For a server to start afresh after a lock.
_RESTART_SECONDS = 8
# For the service to have a server look for a missing file again.
_RETRY_SECONDS = 7
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}
_LONGEST_LEASE = 3650 * _UNITS["d"]


def _lease_seconds(text: str | None) -> int:
    if text is None:
        return DEFAULT_LEASE_SECONDS
    match = re.fullmatch(r"([0-9]{1,9}) ?([smhdw])", text.strip())
    if not match or not 2 <= (seconds := int(match[1]) * _UNITS[match[2]]) <= _LONGEST_LEASE:
        raise DucksealError("--lease takes a time from 2s to 3650d, such as 90m, 12h, 30d or 2w.")
    return seconds


def _require_served(owner: Owner, address: str) -> None:
    latest = service_report.wait_for(owner.folder, lambda latest: latest.is_complete, confirmations.WAIT_SECONDS)
    if address not in latest.addresses and not addresses.resolve(address) & {each.address for each in latest.servers}:
        raise DucksealError(
            f"`duckseal owner serve` is running, and {address} is not among its addresses. Start it again with that "
            "one, so that the server gets a lease."
        )


def _problems_on(owner: Owner, servers: list[Attested], prepared: UnlockRequest) -> list[str]:
    if prepared.has_views:
        hint = "Ctrl-C stops only the waiting; `duckseal owner status` shows more."
        print(f"Waiting for the views to load. {hint}", flush=True)
    return list(dict.fromkeys(problem for server in servers for problem in owner.await_views(server)))


def _await_retry(owner: Owner, server: Attested, deadline: float) -> None:
    """The server itself is asked, since the service may not have heard yet of a fault that a query has just met."""
    with protocol.call(server, owner.folder) as line:
        while line.status().health.may_mend and time.monotonic() < deadline:
            time.sleep(0.1)


def _unlock_by_service(owner: Owner, address: str | None, *, grants_again: bool) -> int:
    if address:
        _require_served(owner, address)
    prepared, problems = owner.prepare_parts(grants_again=grants_again)
    seconds = _LOOK_SECONDS
    if owner.revoker.lock_id:
        owner.revoker.lift_locks()
        print("Lifted the lock. The service unlocks every one of its servers.", flush=True)
        seconds = _RESTART_SECONDS
    service_report.wait_for(owner.folder, lambda latest: all(each.instance for each in latest.servers), seconds)
    retry_ends = time.monotonic() + _RETRY_SECONDS
    service_report.wait_for(
        owner.folder, lambda latest: not any(each.is_retrying for each in latest.servers), _RETRY_SECONDS
    )
    verdicts = confirmations.await_policy(owner, prepared.revision)
    if address:
        meant = addresses.resolve(address)
        verdicts = [server for server in verdicts if server.address in meant] or verdicts
    answering = [server for server in verdicts if server.instance]
    served = [
        endpoint.find_again(each.address, each.instance) for each in answering if each.instance and each.has_policy
    ]
    for server in served:
        _await_retry(owner, server, retry_ends)
    require_no_problem(problems + _problems_on(owner, served, prepared))
    return int(not answering or not all(server.has_policy for server in answering))


def _unlock_nothing(owner: Owner, *, grants_again: bool) -> None:
    if not grants_again and not owner.revoker.lock_id:
        raise DucksealError("`duckseal owner serve` is not running. Start it, or give a server's HOST:PORT.")
    if grants_again:
        owner.prepare_parts(grants_again=True)
    done = "Lifted the lock" if owner.revoker.lock_id else "The policy counts whole again"
    owner.revoker.lift_locks()
    print(f"{done}, but unlocked nothing. Start `duckseal owner serve`, or give a server's HOST:PORT.")


def _unlock_by_hand(owner: Owner, address: str, trust: Trust, terms: Terms) -> None:
    try:
        done = unlocking.unlock(owner, address, trust, terms)
    except HasOtherService as error:
        if not error.has_lifted_lock:
            raise
        print(f"Lifted the lock. {error}")
        return
    revisions = f"dataset revision {done.request.revision} and policy revision {done.policy_revision}"
    print(f"Unlocked {done.server} with {revisions}.")
    print(f"It locks itself at {utc(done.lease_ends)}, unless you unlock it again. --lease sets that time.", flush=True)
    if done.request.resolved.resident:
        print("Resident tables load in the background. `duckseal owner status` shows how far they are.", flush=True)
    require_no_problem(done.problems + _problems_on(owner, [done.server], done.request))


def unlock(arguments: argparse.Namespace) -> int:
    owner, terms = Owner(arguments.folder), Terms(_lease_seconds(arguments.lease), arguments.grant_again)
    policy_version.migrate(owner.folder)
    with confirmations.then_warn(owner, after_lock=False):
        if service_report.is_running(owner.folder):
            if arguments.lease:
                raise DucksealError("`duckseal owner serve` is running, and takes [lease] from the policy.")
            return _unlock_by_service(owner, arguments.address, grants_again=terms.grants_again)
        if arguments.address is None:
            _unlock_nothing(owner, grants_again=terms.grants_again)
        else:
            _unlock_by_hand(owner, arguments.address, client.trust_of(arguments), terms)
    return 0


def _warn_of_no_wipe(instance: str) -> None:
    warn(
        f"instance {instance[:16]} admits nobody, but has not confirmed that it has wiped its keys. It may have ended, "
        "or its host may be holding it still. Have the operator stop it."
    )


def _lock_all(owner: Owner, trust: Trust) -> bool:
    """This does not rely on the service, which may be stuck. Returns whether all the wipes were confirmed."""
    before = owner.state.with_keys().keys()
    locked = taking_away.lock_everywhere(owner, trust)
    # The service may have come first, and it alone can reach a server that is draining.
    deadline = time.monotonic() + taking_away.PROBE_SECONDS
    with suppress(DucksealError):
        while owner.leased() and service_report.is_running(owner.folder) and time.monotonic() < deadline:
            time.sleep(0.05)
    entries = owner.state.instances()
    by_service = (name for name in before if name in entries and not entries[name].has_keys)
    runs = {name: (entries[name].address, entries[name].locked_run) for name in by_service} | locked.runs
    count = counted(len(runs), "instance")
    print(f"Locked {count}. The lock is in force until you run `duckseal owner unlock`.", flush=True)
    if not locked.has_answer and not runs:
        print("No server answered. If one runs that this folder does not know, run: duckseal owner lock HOST:PORT")
    for instance in (unwiped := taking_away.unwiped(owner, runs)):
        _warn_of_no_wipe(instance)
    return not unwiped and not locked.has_doubt


def lock(arguments: argparse.Namespace) -> int:
    owner, is_wiped = Owner(arguments.folder), True
    if service_report.is_outdated(owner.folder):
        owner.revoker.lock()
        raise DucksealError(
            "No server was locked: `duckseal owner serve` was started before the upgrade, and would unlock them again "
            "at once. Stop it, and run this command again."
        )
    with confirmations.then_warn(owner, after_lock=True) as unleased:
        if arguments.address is None:
            is_wiped = _lock_all(owner, client.trust_of(arguments))
        else:
            if service_report.is_running(owner.folder):
                print("Under `duckseal owner serve`, a lock is for every server.", flush=True)
                is_wiped = _lock_all(owner, client.trust_of(arguments))
            server, has_wiped = taking_away.lock_at(owner, arguments.address, client.trust_of(arguments))
            print(f"Locked {server}.{' It has wiped its keys.' * has_wiped}", flush=True)
            if not has_wiped:
                is_wiped = False
                _warn_of_no_wipe(server.instance)
        leased = confirmations.warn_of_leases(owner, "the lock")
    return int(bool(unleased or leased or not is_wiped))
