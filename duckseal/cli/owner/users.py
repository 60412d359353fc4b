"""`duckseal owner add-user` and `remove-user`."""

import argparse
import datetime

from duckseal.cli.owner import confirmations
from duckseal.errors import DucksealError, warn
from duckseal.owner import policy
from duckseal.owner.folder import Owner
from duckseal.owner.service import report


def _expiry(text: str | None) -> datetime.date | None:
    if text is None:
        return None
    expiry = policy.parse_expiry(text)
    if expiry is None:
        raise DucksealError(f"--expires takes {policy.EXPIRY_FORMS}.")
    if policy.has_passed(expiry):
        raise DucksealError(f"{text} has passed. Give --expires a later day.")
    return expiry


def add_user(arguments: argparse.Namespace) -> None:
    owner, expires = Owner(arguments.folder), _expiry(arguments.expires)
    folder = owner.add_user(arguments.name, arguments.role, expires)
    if not (owner.folder / "trust.toml").exists():
        warn("no MRENCLAVE is expected yet. Run `duckseal owner expect` before you hand the folder over.")
    handover = f"Give the folder {folder} to {arguments.name}, privately."
    if report.is_running(owner.folder):
        print(handover, flush=True)
        confirmations.await_policy(owner)
        return
    print(f"{handover} They can connect after your next unlock.")
    if expires:
        warn("only `duckseal owner serve` removes a user on time. Without it, they stay until an unlock after that.")


def remove_user(arguments: argparse.Namespace) -> int:
    owner = Owner(arguments.folder)
    try:
        owner.remove_user(arguments.name)
    except DucksealError as error:
        raise DucksealError(f"Nobody was removed. {error}") from None
    removed = f"Removed {arguments.name} from the policy."
    if not report.is_running(owner.folder):
        print(f"{removed} Servers admit them until you run `duckseal owner unlock` or `duckseal owner serve`.")
        return 0
    print(removed, flush=True)
    verdicts = confirmations.await_policy(owner)
    confirmed = {server.instance for server in verdicts if server.has_policy}
    with confirmations.then_warn(owner, after_lock=False) as unleased:
        leased = confirmations.warn_of_leases(owner, "the removal", but=confirmed)
    return int(bool(leased or unleased))
