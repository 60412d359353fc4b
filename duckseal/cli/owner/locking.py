"""`duckseal owner unlock` and `lock`. While the owner's service runs, they work through it."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from duckseal.cli import client
from duckseal.cli.owner import confirmations
from duckseal.client import endpoint
from duckseal.errors import DucksealError
from duckseal.owner.folder import Owner
from duckseal.owner.service import report, roster
from duckseal.tables import counted

_AT_ONCE = 32
# For a server to start afresh after a lock.
_RESTART_SECONDS = 8


def _require_served(owner: Owner, address: str) -> None:
    latest = report.wait_for(owner.folder, lambda latest: latest.is_complete, confirmations.WAIT_SECONDS)
    if address not in latest.addresses and not roster.resolve(address) & {each.address for each in latest.servers}:
        raise DucksealError(
            f"`duckseal owner serve` is running, and {address} is not among its addresses. Start it again with that "
            "one, so that the server gets a lease."
        )


def _await_views(owner: Owner, instances: list[str]) -> None:
    print(
        "Waiting for the views to load. Ctrl-C stops only the waiting; `duckseal owner status` shows more.", flush=True
    )
    for instance in instances:
        owner.await_views(instance)


def _unlock_by_service(owner: Owner, address: str | None) -> int:
    if address:
        _require_served(owner, address)
    prepared = owner.prepare()
    if owner.ledger.is_locked():
        owner.ledger.set_lock(is_locked=False)
        print("Lifted the lock. The service unlocks every one of its servers.", flush=True)
        report.wait_for(owner.folder, lambda latest: all(each.instance for each in latest.servers), _RESTART_SECONDS)
    verdicts = confirmations.await_policy(owner, prepared.revision)
    if address:
        meant = roster.resolve(address)
        verdicts = [server for server in verdicts if server.address in meant] or verdicts
    answering = [server for server in verdicts if server.instance]
    if prepared.has_views:
        _await_views(owner, [server.instance for server in answering if server.instance and server.has_policy])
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
        prepared = owner.prepare()
        server, dataset, policy = owner.send(prepared, arguments.address, client.trust_of(arguments))
        print(f"Unlocked {server} with dataset revision {dataset} and policy revision {policy}.", flush=True)
        if owner.state()["instances"][server.instance]["loads_tables"]:
            print("Resident tables load in the background. `duckseal owner status` shows how far they are.", flush=True)
        if prepared.has_views:
            _await_views(owner, [server.instance])
    return 0


def _with_keys(owner: Owner) -> set[str]:
    return {name for name, instance in owner.state()["instances"].items() if instance["has_keys"]}


def _lock_if_it_has_keys(owner: Owner, address: str) -> None:
    """It was attested when it got them. One that cannot be reached is warned of afterwards."""
    with suppress(DucksealError):
        server = endpoint.look_at(address, confirmations.PROBE_SECONDS)
        if server.instance in _with_keys(owner):
            owner.lock_instance(server)


def _lock_all(owner: Owner) -> None:
    """This does not rely on the service, which may be stuck."""
    before = _with_keys(owner)
    owner.ledger.set_lock(is_locked=True)
    addresses = {each["address"] for each in owner.state()["instances"].values() if each["has_keys"]}
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(partial(_lock_if_it_has_keys, owner), addresses))
    # The service may have come first, and it alone can reach a server that is draining.
    deadline = time.monotonic() + confirmations.PROBE_SECONDS
    while owner.leased() and report.is_running(owner.folder) and time.monotonic() < deadline:
        time.sleep(0.05)
    locked = counted(len(before - _with_keys(owner)), "instance")
    print(f"Locked {locked}. The lock is in force until you run `duckseal owner unlock`.", flush=True)


def lock(arguments: argparse.Namespace) -> int:
    owner = Owner(arguments.folder)
    with confirmations.then_warn(owner, after_lock=True) as unleased:
        if arguments.address is None:
            _lock_all(owner)
        else:
            if report.is_running(owner.folder):
                print("Under `duckseal owner serve`, a lock is for every server.", flush=True)
                _lock_all(owner)
            server = owner.lock(arguments.address, client.trust_of(arguments))
            print(f"Locked {server}. It has wiped its keys.", flush=True)
        leased = confirmations.warn_of_leases(owner, "the lock")
    return int(bool(unleased or leased))
