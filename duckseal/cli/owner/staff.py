"""`duckseal owner add-admin`, `remove-admin`, `add-auditor` and `remove-auditor`."""

import argparse

from duckseal.cli.owner import confirmations, removals
from duckseal.cli.owner.users import handover
from duckseal.owner import service_report, staffing
from duckseal.owner.folder import Owner
from duckseal.owner.migrations import policy_version
from duckseal.owner.policy.staff import ADMIN, AUDITOR
from duckseal.owner.revocation import removal


def _add(arguments: argparse.Namespace, office: str, advice: str) -> None:
    owner = Owner(arguments.folder)
    policy_version.migrate(owner.folder)
    folder = staffing.add(owner, office, arguments.name, arguments.request)
    print(handover(arguments, folder, has_secrets=office == ADMIN), advice, sep="\n", flush=True)
    if service_report.is_running(owner.folder):
        confirmations.await_policy(owner)
    elif office == AUDITOR:
        print("They can read the log after your next unlock.")


def add_admin(arguments: argparse.Namespace) -> None:
    _add(arguments, ADMIN, "They give it as --folder, and need the dataset and the key file that its policy names.")


def add_auditor(arguments: argparse.Namespace) -> None:
    _add(arguments, AUDITOR, "They run: duckseal owner log --folder FOLDER HOST:PORT")


def _remove(arguments: argparse.Namespace, office: str, advice: str) -> int:
    owner, name = removals.owner_of(arguments), arguments.name
    removed = removal.remove(owner.folder, owner.revoker, office, name)
    command = f"remove-{office} {name}"
    told = removals.tell(owner, arguments, command)
    status = removals.report(owner, arguments, removed, told, f"Removed {name}", command)
    print(advice)
    return status


def remove_admin(arguments: argparse.Namespace) -> int:
    return _remove(arguments, ADMIN, "Take the master keys from them too: in your KMS, or with `duckseal rekey`.")


def remove_auditor(arguments: argparse.Namespace) -> int:
    return _remove(arguments, AUDITOR, "They keep the keys of the logs so far. A server's next start has a new one.")
