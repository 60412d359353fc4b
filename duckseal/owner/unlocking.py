"""Sends a server its keys and policy, and all that an unlock by hand does around that."""

import functools
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from duckseal.attest import endpoint
from duckseal.attest.endpoint import Attested
from duckseal.attest.trust import Trust
from duckseal.base.errors import DucksealError, warn
from duckseal.base.quoting import shown_name
from duckseal.owner import auditor_keys, platforms, protocol, taking_away
from duckseal.owner.folder import Owner
from duckseal.owner.policy.policy_file import PolicyFile
from duckseal.owner.policy.rights import Right
from duckseal.owner.protocol import Answer, Health, Line
from duckseal.owner.revocation.exchange import Exchange
from duckseal.owner.unlock_request import UnlockRequest

DEFAULT_LEASE_SECONDS = 7 * 24 * 3600
# Nobody is there to renew a count of statements, so it is the highest that a renewal can name.
ANY_STATEMENTS = 2**32 - 1
_ATTEMPTS = 5


class HasOtherService(DucksealError):
    """It would undo this copy's policy at once."""

    def __init__(self, *, has_lifted_lock: bool) -> None:
        super().__init__(
            "`duckseal owner serve` looks after that server, from another copy of the owner's folder. What this copy "
            "takes away is in force; make all other changes there."
        )
        self.has_lifted_lock = has_lifted_lock


@dataclass(frozen=True)
class Terms:
    lease_seconds: int = DEFAULT_LEASE_SECONDS
    # Whether it gives back what was taken away while this copy of the folder was not in use.
    grants_again: bool = False


class Unlocked(NamedTuple):
    server: Attested
    request: UnlockRequest
    policy_revision: int
    lease_ends: float
    # Why parts of the policy grant nothing.
    problems: list[str]


def require_no_problem(problems: list[str]) -> None:
    if problems:
        raise DucksealError("\n".join(["Only these parts grant nothing, and the rest is in force:", *problems]))


def send_over(
    owner: Owner,
    line: Line,
    prepared: UnlockRequest,
    instance: str,
    address: str,
    health: Health,
    *,
    is_leased: bool,
    awaits_files: bool,
) -> Answer:
    """The folder is free while the server works, so that a removal need not wait for this unlock."""
    if owner.revoker.lock_id:
        raise DucksealError("The owner's lock is in force. `duckseal owner unlock` lifts it.")
    number = owner.state.before_unlock(prepared, instance, address, health, is_leased=is_leased)
    restriction = owner.revoker.restriction()
    staff = [each for each in prepared.resolved.staff if Right("staff", each.certificate).id not in restriction.denied]
    for_auditors = auditor_keys.sealed_for(staff, owner.folder, owner.state.instances())
    text = prepared.policy_text(number, health, restriction, for_auditors, awaits_files=awaits_files)
    answer = line.unlock(
        text, owner.audit_key(instance), owner.store_secret(), prepared.packed_keys, prepared.pseudonym_key
    )
    owner.state.after_unlock(prepared, instance, number)
    return answer


def _attest(owner: Owner, address: str, trust: Trust) -> Attested:
    try:
        return platforms.attest(owner.folder, address, trust)
    except endpoint.Unreachable:
        raise
    except DucksealError:
        with suppress(DucksealError):  # One that has keys from before still has to hear what they no longer open.
            taking_away.restrict(owner, endpoint.look_at(address))
        raise


def _deliver(owner: Owner, line: Line, server: Attested, address: str, prepared: UnlockRequest, seconds: int) -> Answer:
    """A lease that is running is made longer only once the server has the policy."""
    exchange, watched = Exchange(owner.revoker), line.watch()
    health = watched.health
    if not health.has_lease:
        line.renew(watched.challenge, seconds, ANY_STATEMENTS, b"")
    for attempts_left in reversed(range(_ATTEMPTS)):
        if settled := exchange.settle(line, health):
            health = settled.health
        exchange.learn(line, health)  # It raises if the server has a record that cannot be read.
        try:
            # Nobody would send it again when the files arrive, so their table fails alone until then.
            answer = send_over(
                owner, line, prepared, server.instance, address, health, is_leased=False, awaits_files=False
            )
            break
        except protocol.Overtaken:
            if not attempts_left:
                raise
            health = line.status().health
    if watched.health.has_lease:
        line.renew(watched.challenge, seconds, ANY_STATEMENTS, b"")
    return answer


def _warn_of_unlisted(owner: Owner, admitted: dict[str, str], prepared: UnlockRequest) -> None:
    """Those that this copy has taken away were gone before, so these came from another copy."""
    listed = PolicyFile.read(owner.folder)
    gone = admitted.keys() - prepared.resolved.users.keys()
    if names := sorted(admitted[certificate] for certificate in gone if not listed.mentions(certificate)):
        warn(
            f"users that the server admitted, and that this policy does not list, are now shut out: "
            f"{', '.join(map(shown_name, names))}. If another copy of the folder has added them, copy their entries."
        )


def _unlock(
    owner: Owner, address: str, trust: Trust, terms: Terms, prepare: Callable[[], tuple[UnlockRequest, list[str]]]
) -> Unlocked:
    """What the policy takes away reaches the server first, so that it holds even if the rest fails."""
    with suppress(DucksealError, OSError):  # `prepare` says what is wrong.
        owner.revoker.follow_file()
    server = _attest(owner, address, trust)
    with protocol.call(server, owner.folder) as line:
        taking_away.warn_of(Exchange(owner.revoker).settle(line, line.status().health))
    prepared, problems = prepare()  # It may wait for a KMS or a bucket, longer than an idle connection lasts.
    was_locked = owner.revoker.lock_id is not None
    owner.revoker.lift_locks()
    with protocol.call(server, owner.folder) as line:
        status = line.status()
        if status.health.has_other_service:
            if was_locked:  # The service's unlock will have the service's name.
                taking_away.warn_of(line.log_command("unlock"))
            Exchange(owner.revoker).settle(line, status.health)
            raise HasOtherService(has_lifted_lock=was_locked)
        lease_ends = time.time() + terms.lease_seconds
        answer = _deliver(owner, line, server, address, prepared, terms.lease_seconds)
    taking_away.warn_of(answer)
    _warn_of_unlisted(owner, status.users, prepared)
    return Unlocked(server, prepared, answer.health.policy, lease_ends, problems)


def unlock(owner: Owner, address: str, trust: Trust, terms: Terms = Terms()) -> Unlocked:
    """With the policy and the dataset as they are now."""
    prepare = functools.partial(owner.prepare_parts, grants_again=terms.grants_again, can_count=False)
    return _unlock(owner, address, trust, terms, prepare)


def unlock_with(owner: Owner, prepared: UnlockRequest, address: str, trust: Trust) -> Unlocked:
    return _unlock(owner, address, trust, Terms(), lambda: (prepared, []))
