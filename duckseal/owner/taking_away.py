"""Locks and removals, which go straight to each instance. They need no policy, key, dataset or service."""

import dataclasses
import re
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from duckseal.attest import endpoint
from duckseal.attest.endpoint import AnotherServer, Attested, Silent, Unreachable
from duckseal.attest.trust import Trust, load_trust
from duckseal.base.errors import DucksealError, warn
from duckseal.owner import addresses, leases, protocol, service_report
from duckseal.owner.folder import Owner
from duckseal.owner.policy.agreement_file import ID_PATTERN
from duckseal.owner.protocol import Answer, Line
from duckseal.owner.revocation.exchange import Exchange

# How long an instance has to answer, when there may be many that are gone.
PROBE_SECONDS = 3
_AT_ONCE = 32
# How long a locked server may take to start its program afresh. A large enclave has to give up each of its pages.
_USUAL_RESTART_SECONDS, _LONGEST_RESTART_SECONDS = 10, 600
_MOST_BROKEN_CALLS = 5
_SECONDS_BETWEEN_CALLS = 0.05


def warn_of(answer: Answer | None) -> None:
    for warning in answer.warnings if answer else ():
        warn(f"the server has done it, but {warning}.")


@contextmanager
def _if_the_folder_allows() -> Iterator[None]:
    try:
        yield
    except (DucksealError, OSError) as error:
        warn(f"the server has done it, but the owner's folder has no record of that: {error}")


def known_addresses(owner: Owner) -> set[str]:
    """A copy of the folder knows nothing of the instances that have started since, but it knows where they would be."""
    entries = sorted(owner.state.instances().values(), key=lambda entry: entry.since, reverse=True)
    latest = list(dict.fromkeys(entry.address for entry in entries))[:_AT_ONCE]
    found = {*latest, *(entry.address for entry in entries if entry.has_keys)}
    for name in service_report.last_addresses(owner.folder):
        with suppress(DucksealError):
            found |= addresses.resolve(name)
    return found


def _look_despite_restarts(address: str) -> Attested:
    """A program that starts afresh breaks the connections that it had taken."""
    for _ in range(_MOST_BROKEN_CALLS - 1):
        try:
            return endpoint.look_at(address, PROBE_SECONDS)
        except Silent:
            raise
        except Unreachable:
            time.sleep(_SECONDS_BETWEEN_CALLS)
    return endpoint.look_at(address, PROBE_SECONDS)


def _despite_restarts(act: Callable[[Attested], object], server: Attested) -> None:
    """Another party's lock starts the program afresh and keeps this party's keys. That party may lock without end."""
    deadline = time.monotonic() + _USUAL_RESTART_SECONDS
    while True:
        try:
            act(server)
            return
        except Unreachable:
            if not server.parties or time.monotonic() > deadline:
                raise
        time.sleep(_SECONDS_BETWEEN_CALLS)


def at_each_address(owner: Owner, act: Callable[[Attested], object], given: Collection[str] = ()) -> list[str]:
    """Once for each instance that answers. One that does not is for the caller to warn of.

    Returns the addresses of those that refused, as a server with another version of the protocol does.
    """
    reached: dict[str, str] = {}
    refused: list[str] = []

    def attempt(address: str) -> None:
        try:
            server = _look_despite_restarts(address)
            if reached.setdefault(server.instance, address) == address:
                _despite_restarts(act, server)
        except protocol.Refused as error:
            refused.append(address)
            warn(f"{address}: {error}")
        except DucksealError as error:
            if address in given:
                warn(str(error))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(attempt, {*given, *known_addresses(owner)}))
    return refused


def _address_of(server: Attested) -> str:
    return endpoint.join_address(server.host, server.port)


def _verified(owner: Owner, server: Attested, trust: Trust) -> Attested:
    lenient = load_trust(owner.folder, dataclasses.replace(trust, only_locks=True))
    return dataclasses.replace(server, tcb=endpoint.verify(_address_of(server), server.certificate, lenient))


def _require_genuine(owner: Owner, server: Attested, trust: Trust, *, repeats_attestation: bool = False) -> Attested:
    """Raises unless its answer to a lock or a removal proves something. Neither carries a secret, so they go first.

    One that was ever sent keys was attested then, and its name is the hash of its certificate.
    """
    is_known = server.instance in owner.state.instances()
    if is_known and not repeats_attestation:
        return server
    try:
        return _verified(owner, server, trust)
    except DucksealError as error:
        if not is_known:
            raise DucksealError(f"{_address_of(server)} was told, but its answer proves nothing. {error}") from None
        warn(f"it passed attestation when it got its keys, but not now: {error}")
    return server


def _is_genuine(owner: Owner, server: Attested, trust: Trust) -> bool:
    try:
        _require_genuine(owner, server, trust)
    except DucksealError as error:
        warn(str(error))
        return False
    return True


def restrict(owner: Owner, server: Attested) -> Answer:
    """It needs no attestation, and so cannot be held up by that. Returns the server's status before."""
    is_known = server.instance in owner.state.instances()
    with protocol.call(server, owner.folder, seconds=PROBE_SECONDS) as line:
        status = line.status()
        warn_of(Exchange(owner.revoker, is_attested=is_known).settle(line, status.health))
    return status


@dataclass
class Told:
    # The instances that have confirmed it.
    confirmed: set[str] = field(default_factory=set)
    # Whether one has refused, or has answered and could not be attested.
    has_doubt: bool = False
    # Whether one admitted the user.
    was_admitted: bool = False


def approved_on_servers(owner: Owner, given: Collection[str]) -> set[str]:
    """The ids of agreements, with those that another copy of the folder has approved."""
    found = set[str]()

    def ask(server: Attested) -> None:
        health = restrict(owner, server).health
        ids = (each.id for each in health.agreements if health.party not in each.waiting_for)
        found.update(each for each in ids if re.fullmatch(ID_PATTERN, each))

    at_each_address(owner, ask, given)
    return found


def _log_command(owner: Owner, server: Attested, command: str) -> None:
    try:
        with protocol.call(server, owner.folder, seconds=PROBE_SECONDS) as line:
            warn_of(line.log_command(command))
    except DucksealError as error:
        warn(f"{_address_of(server)} has done it, but its log may not name you for it. {error}")


def tell_everywhere(
    owner: Owner, trust: Trust, given: Collection[str], *, command: str | None, removed_user: str | None = None
) -> Told:
    """All that has been taken away. It also removes a certificate that another copy has issued under that name.

    `command` is for the audit log. None only asks whether some server admits that user.
    """
    told = Told()

    def tell(server: Attested) -> None:
        users = restrict(owner, server).users
        namesakes = [certificate for certificate, user in users.items() if user == removed_user]
        if not _is_genuine(owner, server, trust):
            told.has_doubt = True
            return
        if namesakes:
            told.was_admitted = True
            owner.revoker.remove(namesakes)
            restrict(owner, server)
        told.confirmed.add(server.instance)
        if command is not None:
            _log_command(owner, server, command)

    if at_each_address(owner, tell, given):
        told.has_doubt = True
    return told


def lock_over(owner: Owner, line: Line, instance: str, lock_id: str) -> Answer:
    answer = line.lock(lock_id)
    warn_of(answer)
    with _if_the_folder_allows():
        # One that is draining ends in place of starting afresh, so no later program can speak for it.
        owner.state.note_locked(instance, None if answer.health.is_draining else answer.health.run)
        record = leases.load(owner.folder, instance)
        if record.renewed:
            record.take_in(answer.health)
            leases.save(owner.folder, instance, record)
    return answer


def _lock_instance(owner: Owner, server: Attested, lock_id: str) -> Answer:
    with protocol.call(server, owner.folder) as line:
        return lock_over(owner, line, server.instance, lock_id)


@dataclass
class Locked:
    # The address of each instance that has confirmed it, and the run that its next program has to exceed.
    runs: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    # Whether one has refused, or has answered and could not be attested.
    has_doubt: bool = False
    has_answer: bool = False


def lock_everywhere(owner: Owner, trust: Trust) -> Locked:
    locked, lock_id, with_keys = Locked(), owner.revoker.lock(), owner.state.with_keys()

    def lock(server: Attested) -> None:
        locked.has_answer = True
        with suppress(protocol.Refused):  # It may still take the lock.
            # One that is locked already only passes the lock on to its service.
            if server.instance not in with_keys and restrict(owner, server).health.state == "locked":
                return
        answer = _lock_instance(owner, server, lock_id)
        if _is_genuine(owner, server, trust):
            locked.runs[server.instance] = _address_of(server), answer.health.run
        else:
            locked.has_doubt = True

    if at_each_address(owner, lock):
        locked.has_doubt = True
    return locked


def _lock_whatever_answers(owner: Owner, address: str, lock_id: str) -> tuple[Attested, Answer]:
    """The service may lock it first, and its restart then breaks each connection that the old program had taken."""
    deadline, broken = time.monotonic() + _USUAL_RESTART_SECONDS, 0
    while True:
        try:
            server = endpoint.look_at(address)
            return server, _lock_instance(owner, server, lock_id)
        except Unreachable:
            broken += 1
            if broken == _MOST_BROKEN_CALLS or time.monotonic() > deadline:
                raise
        time.sleep(_SECONDS_BETWEEN_CALLS)


def lock_at(owner: Owner, address: str, trust: Trust) -> tuple[Attested, bool]:
    """Returns the server, and whether it has confirmed that its keys are wiped."""
    lock_id = owner.revoker.lock()  # First, so that it holds even if this server cannot be reached.
    server, answer = _lock_whatever_answers(owner, address, lock_id)
    server = _require_genuine(owner, server, trust, repeats_attestation=True)
    return server, has_wiped(owner, address, server.instance, answer.health.run)


def _await_next_run(owner: Owner, address: str, instance: str, locked_run: int, most_seconds: float) -> bool | None:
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
        time.sleep(_SECONDS_BETWEEN_CALLS)
    return None


def has_wiped(owner: Owner, address: str, instance: str, locked_run: int) -> bool:
    """Only the instance's next program can show that the one with the keys has ended. A host can close a connection."""
    if (verdict := _await_next_run(owner, address, instance, locked_run, _USUAL_RESTART_SECONDS)) is not None:
        return verdict
    warn(f"instance {instance[:16]} admits nobody. Waiting for it to confirm the wipe; Ctrl-C stops only the waiting.")
    return bool(_await_next_run(owner, address, instance, locked_run, _LONGEST_RESTART_SECONDS))


def unwiped(owner: Owner, runs: dict[str, tuple[str, int | None]]) -> list[str]:
    """Those that have confirmed a lock, and then not its wipe. One without a run has no next program to ask."""

    def is_wiped(instance: str) -> bool:
        address, run = runs[instance]
        return run is None or has_wiped(owner, address, instance, run)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return [instance for instance, wiped in zip(runs, pool.map(is_wiped, runs), strict=True) if not wiped]
