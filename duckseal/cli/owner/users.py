"""`duckseal owner add-user` and `remove-user`."""

import argparse
import datetime
import functools
import time
from contextlib import suppress

from duckseal.attest import endpoint
from duckseal.base.errors import DucksealError, warn
from duckseal.base.text_tables import counted
from duckseal.cli import client
from duckseal.cli.owner import confirmations
from duckseal.owner import service_report, taking_away
from duckseal.owner.folder import Owner
from duckseal.owner.migrations import policy_version
from duckseal.owner.policy import expiries
from duckseal.owner.revocation.removal import NoSuchUser, Removal


def _expiry(text: str | None) -> datetime.date | None:
    if text is None:
        return None
    expiry = expiries.parse(text)
    if expiry is None:
        raise DucksealError(f"--expires takes {expiries.FORMS}.")
    if expiries.has_passed(expiry):
        raise DucksealError(f"{text} has passed. Give --expires a later day.")
    return expiry


def add_user(arguments: argparse.Namespace) -> None:
    owner, expires = Owner(arguments.folder), _expiry(arguments.expires)
    policy_version.migrate(owner.folder)
    folder = owner.add_user(arguments.name, arguments.role, expires)
    is_served = service_report.is_running(owner.folder)
    if not (owner.folder / "trust.toml").exists():
        # A service runs without one only for servers that are not attested, as a trial's is.
        advice = "Run `duckseal owner expect` on the operator's duckseal.lock before you hand the folder over."
        warn(f"no MRENCLAVE is expected, so this user can attest no server.{'' if is_served else f' {advice}'}")
    handover = f"Give the folder {folder} to {arguments.name}, privately."
    if is_served:
        print(handover, flush=True)
        confirmations.await_policy(owner)
        return
    print(f"{handover} They can connect after your next unlock.")


def _await_draining(owner: Owner, confirmed: set[str]) -> None:
    """The service alone can reach a server that is draining. Adds those that have confirmed it there."""
    deadline = time.monotonic() + taking_away.PROBE_SECONDS
    while owner.leased().keys() - confirmed and service_report.is_running(owner.folder) and time.monotonic() < deadline:
        time.sleep(0.05)
        stamp = owner.revoker.stamp()
        confirmed |= {each for each, at in owner.state.instances().items() if at.confirmed_losses == stamp}


def remove_user(arguments: argparse.Namespace) -> int:
    owner, name = Owner(arguments.folder), arguments.name
    for address in arguments.addresses:
        endpoint.split_address(address)
    tell = functools.partial(
        taking_away.remove_everywhere, owner, name, client.trust_of(arguments), arguments.addresses
    )
    try:
        removal = owner.remove_user(name)
    except NoSuchUser as error:
        if not tell().was_admitted:  # Another copy of the folder may have added them.
            raise DucksealError(f"Nobody was removed. {error}") from None
        removal = Removal(is_recorded=owner.revoker.remove([]), leftover=None)
    told = tell()
    _await_draining(owner, confirmed := told.confirmed)
    print(f"Removed {name}. {counted(len(confirmed), 'server')} confirmed it.", flush=True)
    if not confirmed and not told.has_doubt:
        print(f"If one runs that this folder does not know, run: duckseal owner remove-user {name} HOST:PORT")
    if removal.leftover:
        warn(f"their entry is still in the policy, so take it out once you have mended this: {removal.leftover}")
    if not removal.is_recorded:
        warn("the removal is not on record in the owner's folder. Mend that, and run this command again.")
    policy_version.migrate(owner.folder)  # Only now, so that the removal does not wait for it.
    if service_report.is_running(owner.folder) and not removal.leftover:
        with suppress(DucksealError):  # The removal does not depend on the rest of the policy.
            confirmations.await_policy(owner)
    by_hand = {each: entry for each, entry in owner.unconfirmed(after_lock=True).items() if each not in confirmed}
    confirmations.warn_of_unconfirmed(by_hand, "the removal")
    leased = confirmations.warn_of_leases(owner, "the removal", but=confirmed)
    return int(
        bool(leased or by_hand or told.has_doubt or not removal.is_recorded or (arguments.addresses and not confirmed))
    )
