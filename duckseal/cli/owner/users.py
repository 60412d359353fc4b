"""`duckseal owner add-user` and `remove-user`."""

import argparse
import datetime
from pathlib import Path

from duckseal.base.certificates import fingerprint_of
from duckseal.base.errors import DucksealError, warn
from duckseal.cli.owner import confirmations, removals
from duckseal.owner import service_report
from duckseal.owner.folder import Owner
from duckseal.owner.migrations import policy_version
from duckseal.owner.policy import expiries
from duckseal.owner.revocation.removal import NoSuchPerson, Removal


def _expiry(text: str | None) -> datetime.date | None:
    if text is None:
        return None
    expiry = expiries.parse(text)
    if expiry is None:
        raise DucksealError(f"--expires takes {expiries.FORMS}.")
    if expiries.has_passed(expiry):
        raise DucksealError(f"{text} has passed. Give --expires a later day.")
    return expiry


def handover(arguments: argparse.Namespace, folder: Path, *, has_secrets: bool = False) -> str:
    if arguments.request is None:
        return f"Give the folder {folder} to {arguments.name}, privately."
    return (
        f"The request has the fingerprint {fingerprint_of(arguments.request.read_text(errors='replace'))}. Check that "
        f"with {arguments.name}.\nSend them the files in {folder}{', privately' * has_secrets}, to copy into the "
        "folder that made the request."
    )


def add_user(arguments: argparse.Namespace) -> None:
    owner, expires = Owner(arguments.folder), _expiry(arguments.expires)
    policy_version.migrate(owner.folder)
    folder = owner.add_user(arguments.name, *dict.fromkeys(arguments.role), expires=expires, request=arguments.request)
    is_served = service_report.is_running(owner.folder)
    if not (owner.folder / "trust.toml").exists():
        # A service runs without one only for servers that are not attested, as a trial's is.
        advice = "Run `duckseal owner expect` on the operator's duckseal.lock before you hand the folder over."
        warn(f"no measurement is expected, so this user can attest no server.{'' if is_served else f' {advice}'}")
    if is_served:
        print(handover(arguments, folder), flush=True)
        confirmations.await_policy(owner)
        return
    print(f"{handover(arguments, folder)} They can connect after your next unlock.")


def remove_user(arguments: argparse.Namespace) -> int:
    owner, name = removals.owner_of(arguments), arguments.name
    try:
        removal = owner.remove_user(name)
    except NoSuchPerson as error:
        # Another copy of the folder may have added them.
        if not removals.tell(owner, arguments, None, name).was_admitted:
            raise DucksealError(f"Nobody was removed. {error}") from None
        removal = Removal(is_recorded=owner.revoker.remove([]), leftover=None)
    command = f"remove-user {name}"
    told = removals.tell(owner, arguments, command, name)
    return removals.report(owner, arguments, removal, told, f"Removed {name}", command)
