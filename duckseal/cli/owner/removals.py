"""What the commands that take something away have in common: they tell each server, and say which have confirmed."""

import argparse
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
from duckseal.owner.revocation.removal import Removal
from duckseal.owner.taking_away import Told


def owner_of(arguments: argparse.Namespace) -> Owner:
    """A mistyped address is refused before anything has changed."""
    owner = Owner(arguments.folder)
    for address in arguments.addresses:
        endpoint.split_address(address)
    return owner


def tell(owner: Owner, arguments: argparse.Namespace, command: str | None, removed_user: str | None = None) -> Told:
    return taking_away.tell_everywhere(
        owner, client.trust_of(arguments), arguments.addresses, command=command, removed_user=removed_user
    )


def _await_draining(owner: Owner, confirmed: set[str]) -> None:
    """The service alone can reach a server that is draining. Adds those that have confirmed it there."""
    deadline = time.monotonic() + taking_away.PROBE_SECONDS
    while owner.leased().keys() - confirmed and service_report.is_running(owner.folder) and time.monotonic() < deadline:
        time.sleep(0.05)
        stamp = owner.revoker.stamp()
        confirmed |= {each for each, at in owner.state.instances().items() if at.confirmed_losses == stamp}


def report(owner: Owner, arguments: argparse.Namespace, removal: Removal, told: Told, done: str, command: str) -> int:
    """`done` is its first sentence, and `command` would repeat it. Returns the exit status."""
    _await_draining(owner, confirmed := told.confirmed)
    print(f"{done}. {counted(len(confirmed), 'server')} confirmed it.", flush=True)
    if not confirmed and not told.has_doubt:
        print(f"If one runs that this folder does not know, run: duckseal owner {command} HOST:PORT")
    if removal.leftover:
        warn(f"the entry is still in the policy, so take it out once you have mended this: {removal.leftover}")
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
