"""Takes a person or an agreement out of the owner's folder, whatever else is wrong in it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duckseal.base import durable
from duckseal.base.certificates import FINGERPRINT, fingerprint_of
from duckseal.base.errors import DucksealError, suggest
from duckseal.owner.machine_copy import PATIENCE_SECONDS
from duckseal.owner.policy import approvals, policy_file
from duckseal.owner.policy.rights import Right
from duckseal.owner.revocation.revoker import Revoker


class NoSuchPerson(DucksealError):
    """Neither the policy nor the folder of their certificates has that name."""


@dataclass(frozen=True)
class Removal:
    # Whether it will outlast this command.
    is_recorded: bool
    # Why the policy still has the entry, which grants nothing.
    leftover: str | None


def _entries(folder: Path, table: str) -> dict[str, Any]:
    """With those that have mistakes."""
    listed = policy_file.read_values(folder)[0].get(table, {})
    if not isinstance(listed, dict):
        raise DucksealError(f"{folder / policy_file.NAME} [{table}] must be a table.")
    return listed


def _certificates(folder: Path, kind: str, name: str) -> set[str]:
    """The policy's, and the one in the person's folder."""
    entries: dict[str, Any] = {}
    with suppress(DucksealError, OSError):
        entries = _entries(folder, f"{kind}s")
    issued = {path.parent.name: path for path in folder.glob(f"{kind}s/*/user.crt")}
    if name not in entries and name not in issued:
        raise NoSuchPerson(f'{folder / policy_file.NAME} has no {kind} "{name}". {suggest(name, entries or issued)}')
    found = set()
    listed = entries[name].get("certificate") if isinstance(entries.get(name), dict) else None
    if isinstance(listed, str) and re.fullmatch(FINGERPRINT, listed):
        found.add(listed)
    with suppress(KeyError, OSError, ValueError):
        found.add(fingerprint_of(issued[name].read_text()))
    return found


def _take_out_of_policy(folder: Path, table: str, name: str) -> str | None:
    path = folder / policy_file.NAME
    try:
        with durable.locked_within(folder, PATIENCE_SECONDS):
            if name in _entries(folder, table):
                durable.write_file(path, policy_file.without_entry(path, table, name))
    except (DucksealError, OSError) as error:
        return str(error)
    return None


def remove(folder: Path, revoker: Revoker, kind: str, name: str) -> Removal:
    """`kind` is "user" or an office. The entry goes first, lest the service take it for one that has come back."""
    certificates = _certificates(folder, kind, name)
    leftover = _take_out_of_policy(folder, f"{kind}s", name)
    is_recorded = revoker.take(Right("certificate" if kind == "user" else "staff", each) for each in certificates)
    return Removal(is_recorded and (bool(certificates) or leftover is None), leftover)


def withdraw(folder: Path, revoker: Revoker, agreement_id: str) -> Removal:
    """The copy of its file stays, so that the id in the audit log can still be looked up."""
    leftover = _take_out_of_policy(folder, approvals.NAME, agreement_id)
    return Removal(revoker.take([Right("agreement", agreement_id)]), leftover)
