"""`duckseal owner backup` and `restore`."""

import argparse
from contextlib import suppress

from duckseal.base.errors import DucksealError, warn
from duckseal.base.text_tables import counted
from duckseal.cli.owner import confirmations
from duckseal.owner import backup as backups
from duckseal.owner import service_report
from duckseal.owner.folder import Owner
from duckseal.owner.migrations import policy_version
from duckseal.owner.policy.model import Policy
from duckseal.owner.times import utc


def backup(arguments: argparse.Namespace) -> None:
    count = backups.save(Owner(arguments.folder), arguments.file)
    print(f"Wrote {counted(count, 'file')} to {arguments.file}. It holds private keys, so keep it safe.")
    print("The dataset and its key file are not in it. Back those up too.")


def _users(arguments: argparse.Namespace) -> set[str]:
    with suppress(DucksealError, OSError):
        return set(Policy.read(arguments.folder).users)
    return set()


def restore(arguments: argparse.Namespace) -> None:
    before = _users(arguments)
    restored = backups.restore(arguments.file, arguments.folder)
    print(f"Restored {arguments.folder} from the backup of {utc(restored.made)}.")
    if restored.replaced:
        print(f"The files that it replaced are in {restored.replaced}.")
    if dropped := sorted(before - _users(arguments)):
        warn(f"the restored policy lacks these users: {', '.join(dropped)}. The replaced one has their entries.")
    owner = Owner(arguments.folder)
    policy_version.migrate(owner.folder)
    if owner.revoker.lock_id:
        print("The owner's lock is in force. `duckseal owner unlock` lifts it.")
    if service_report.is_running(owner.folder):
        confirmations.await_policy(owner)
        return
    try:
        problems = owner.prepare_parts(is_trial=True)[1]
    except (DucksealError, OSError) as error:
        problems = [f"the policy cannot be used yet. Its paths are relative to its folder. {error}"]
    for problem in problems:
        warn(problem)
    print("Whatever was taken away since then stays away, as far as this machine or a running server knows of it.")
