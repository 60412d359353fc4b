"""Locks and removals, which go straight to each instance. They need no policy, key, dataset or service."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from duckseal.client import endpoint
from duckseal.client.endpoint import AnotherServer, Attested
from duckseal.client.trust import Trust, load_trust
from duckseal.errors import DucksealError, warn
from duckseal.owner import leases, protocol
from duckseal.owner.exchange import Exchange
from duckseal.owner.protocol import Answer, Line

if TYPE_CHECKING:
    from duckseal.owner.folder import Owner

# How long an instance has to answer, when there may be many that are gone.
PROBE_SECONDS = 3
_AT_ONCE = 32
# How long a locked server may take to start its program afresh. A large enclave has to give up each of its pages.
_USUAL_RESTART_SECONDS, _LONGEST_RESTART_SECONDS = 10, 600
_MOST_BROKEN_CALLS = 5


def warn_of(answer: Answer | None) -> None:
    for warning in answer.warnings if answer else ():
        warn(f"the server has done it, but {warning}.")


@contextmanager
def _if_the_folder_allows() -> Iterator[None]:
    try:
        yield
    except (DucksealError, OSError) as error:
        warn(f"the server has done it, but the owner's folder has no record of that: {error}")


def _known_at(owner: "Owner", address: str) -> Attested | None:
    """It was attested when it got its keys, and its name is the hash of its certificate."""
    server = endpoint.look_at(address, PROBE_SECONDS)
    return server if server.instance in owner.ledger.with_keys() else None


def at_each_address(owner: "Owner", act: Callable[[str], object]) -> None:
    """An instance that cannot be reached is for the caller to warn of."""

    def attempt(address: str) -> None:
        try:
            act(address)
        except protocol.OlderServer as error:
            warn(f"{address}: {error}")
        except DucksealError:
            pass

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(attempt, {entry["address"] for entry in owner.ledger.with_keys().values()}))


def certificates_of(owner: "Owner", name: str) -> set[str]:
    """Those that servers admit under that name."""
    found: set[str] = set()

    def ask(address: str) -> None:
        if server := _known_at(owner, address):
            with protocol.call(server, owner.folder, seconds=PROBE_SECONDS) as line:
                found.update(certificate for certificate, user in line.status().users.items() if user == name)

    at_each_address(owner, ask)
    return found


def restrict_at(owner: "Owner", address: str, removed_name: str | None = None) -> str | None:
    """Returns the instance that has confirmed it. With a name, it also removes a certificate that another copy of the
    folder has issued under that name."""
    if (server := _known_at(owner, address)) is None:
        return None
    with protocol.call(server, owner.folder, seconds=PROBE_SECONDS) as line:
        status = line.status()
        if namesakes := [certificate for certificate, name in status.users.items() if name == removed_name]:
            owner.revoker.remove(namesakes)
        warn_of(Exchange(owner.revoker).settle(line, status.health))
    return server.instance


def lock_over(owner: "Owner", line: Line, instance: str, lock_id: str) -> Answer | None:
    answer = line.lock(lock_id)
    warn_of(answer)
    if answer is None:
        warn("the server is of an earlier release, and cannot confirm that it has wiped its keys. Have it stopped.")
    with _if_the_folder_allows():
        # One that is draining ends in place of starting afresh, so no later program can speak for it.
        wipes = answer is not None and not answer.health.is_draining
        owner.ledger.note(instance, has_keys=False, locked_run=answer.health.run if answer and wipes else None)
        record = leases.load(owner.folder, instance)
        if answer and record.renewed:
            record.take_in(answer.health)
            leases.save(owner.folder, instance, record)
    return answer


def lock_instance(owner: "Owner", server: Attested, lock_id: str) -> Answer | None:
    with protocol.call(server, owner.folder) as line:
        return lock_over(owner, line, server.instance, lock_id)


def lock_if_known(owner: "Owner", address: str, lock_id: str) -> None:
    if server := _known_at(owner, address):
        lock_instance(owner, server, lock_id)


def lock_at(owner: "Owner", address: str, trust: Trust, lock_id: str) -> tuple[Attested, bool]:
    """Returns the server, and whether it has confirmed that its keys are wiped.

    A lock carries no secret, so it goes first. Attestation then shows whether the answer means anything.
    """
    server = endpoint.look_at(address)
    is_known = server.instance in owner.ledger.with_keys()
    answer = lock_instance(owner, server, lock_id)
    try:
        lenient = load_trust(owner.folder, dataclasses.replace(trust, only_locks=True))
        server = dataclasses.replace(server, tcb=endpoint.verify(address, server.certificate, lenient))
    except DucksealError as error:
        if not is_known:
            raise DucksealError(f"The lock was sent, but the answer proves nothing. {error}") from None
        warn(f"it passed attestation when it got its keys, but not now: {error}")
    return server, answer is not None and has_wiped(owner, address, server.instance, answer.health.run)


def _await_next_run(owner: "Owner", address: str, instance: str, locked_run: int, most_seconds: float) -> bool | None:
    """None if there is still no answer."""
    deadline, broken = time.monotonic() + most_seconds, 0
    while (seconds := deadline - time.monotonic()) > 0:
        if broken == _MOST_BROKEN_CALLS:
            return False
        try:
            with protocol.call(endpoint.find_again(address, instance, seconds), owner.folder, seconds=seconds) as line:
                if line.status().health.run > locked_run:
                    return True
        except AnotherServer:
            return False
        except DucksealError:  # The old program may have taken the connection with it.
            broken += 1
        time.sleep(0.05)
    return None


def has_wiped(owner: "Owner", address: str, instance: str, locked_run: int) -> bool:
    """Only the instance's next program can show that the one with the keys has ended. A host can close a connection."""
    if (verdict := _await_next_run(owner, address, instance, locked_run, _USUAL_RESTART_SECONDS)) is not None:
        return verdict
    warn(f"instance {instance[:16]} admits nobody. Waiting for it to confirm the wipe; Ctrl-C stops only the waiting.")
    return bool(_await_next_run(owner, address, instance, locked_run, _LONGEST_RESTART_SECONDS))


def unwiped(owner: "Owner", instances: set[str]) -> list[str]:
    """Those that have confirmed a lock, and then not its wipe."""
    entries: dict[str, tuple[str, int]] = {}
    with suppress(DucksealError):
        known = owner.state()["instances"]
        locked = (name for name in instances if known.get(name, {}).get("locked_run") is not None)
        entries = {name: (known[name]["address"], known[name]["locked_run"]) for name in locked}
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        wiped = pool.map(lambda name: has_wiped(owner, entries[name][0], name, entries[name][1]), entries)
        return [name for name, is_wiped in zip(entries, wiped, strict=True) if not is_wiped]
