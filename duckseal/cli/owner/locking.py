"""`duckseal owner unlock` and `lock`. While the owner's service runs, they work through it."""

import argparse

from duckseal.cli import client
from duckseal.cli.owner import confirmations
from duckseal.errors import DucksealError
from duckseal.owner.folder import Owner
from duckseal.owner.service import report, roster
from duckseal.owner.service.report import Report
from duckseal.tables import counted

_LOCK_SECONDS = 10


def _require_served(owner: Owner, address: str) -> None:
    latest = report.wait_for(owner.folder, lambda latest: latest.is_complete, confirmations.WAIT_SECONDS)
    if address not in latest.addresses and not roster.resolve(address) & {each.address for each in latest.servers}:
        raise DucksealError(
            f"`duckseal owner serve` is running, and {address} is not among its addresses. Start it again with that "
            "one, so that the server gets a lease."
        )


def _unlock_by_service(owner: Owner, address: str | None) -> int:
    if address:
        _require_served(owner, address)
    revision = owner.prepare().revision
    owner.ledger.set_lock(is_locked=False)
    verdicts = confirmations.await_policy(owner, revision)
    if address:
        verdicts = [server for server in verdicts if server.address in roster.resolve(address)] or verdicts
    answering = [server for server in verdicts if server.instance]
    return int(not answering or not all(server.has_policy for server in answering))


def unlock(arguments: argparse.Namespace) -> int:
    owner = Owner(arguments.folder)
    with confirmations.then_warn(owner, after_lock=False):
        if report.is_running(owner.folder):
            return _unlock_by_service(owner, arguments.address)
        if arguments.address is None:
            if not owner.ledger.is_locked():
                raise DucksealError("`duckseal owner serve` is not running. Start it, or give a server's HOST:PORT.")
            owner.ledger.set_lock(is_locked=False)
            print("Lifted the lock, but unlocked nothing. Start `duckseal owner serve`, or give a server's HOST:PORT.")
            return 0
        server, dataset, policy = owner.unlock(arguments.address, client.trust_of(arguments))
        print(f"Unlocked {server} with dataset revision {dataset} and policy revision {policy}.", flush=True)
        if owner.state()["instances"][server.instance]["loads_tables"]:
            print("Resident tables load in the background. `duckseal owner status` shows how far they are.", flush=True)
    return 0


def _with_keys(owner: Owner) -> set[str]:
    return {name for name, instance in owner.state()["instances"].items() if instance["has_keys"]}


def _await_service(owner: Owner) -> None:
    def is_over(latest: Report) -> bool:
        has_looked = all(server.instance or server.problem for server in latest.servers)
        answering = {server.instance for server in latest.servers}
        return latest.is_locked and latest.is_complete and has_looked and not answering & _with_keys(owner)

    report.wait_for(owner.folder, is_over, _LOCK_SECONDS)


def _lock_each(owner: Owner, instances: set[str]) -> None:
    """Without the service. Those that cannot be reached are warned of afterwards."""
    for instance in sorted(instances):
        try:
            owner.lock_instance(owner.reach(instance, confirmations.PROBE_SECONDS))
        except DucksealError:
            continue


def lock(arguments: argparse.Namespace) -> int:
    owner = Owner(arguments.folder)
    with confirmations.then_warn(owner, after_lock=True) as unleased:
        before, is_served = _with_keys(owner), report.is_running(owner.folder)
        if is_served or not arguments.address:
            owner.ledger.set_lock(is_locked=True)
            if is_served:
                _await_service(owner)
            _lock_each(owner, {*owner.leased(), *owner.unconfirmed(after_lock=True)})
            locked = counted(len(before - _with_keys(owner)), "instance")
            print(f"Locked {locked}. The lock is in force until you run `duckseal owner unlock`.", flush=True)
        if arguments.address:
            server = owner.lock(arguments.address, client.trust_of(arguments))
            print(f"Locked {server}. It has wiped its keys.", flush=True)
        leased = confirmations.warn_of_leases(owner, "the lock")
    return int(bool(unleased or leased))
