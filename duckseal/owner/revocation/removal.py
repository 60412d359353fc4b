"""Takes a user out of the owner's folder, whatever else is wrong in it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from duckseal.base import durable
from duckseal.base.errors import DucksealError, suggest
from duckseal.owner.machine_copy import PATIENCE_SECONDS
from duckseal.owner.policy import policy_file
from duckseal.owner.policy.users import FINGERPRINT
from duckseal.owner.revocation.revoker import Revoker


class NoSuchUser(DucksealError):
    """Neither the policy nor users/ has that name."""


@dataclass(frozen=True)
class Removal:
    # Whether it will outlast this command.
    is_recorded: bool
    # Why the policy still has their entry, which admits nobody.
    leftover: str | None


def _listed_users(folder: Path) -> dict[str, Any]:
    """With those whose entries have mistakes."""
    listed = policy_file.read_values(folder)[0].get("users", {})
    if not isinstance(listed, dict):
        raise DucksealError(f"{folder / policy_file.NAME} [users] must be a table.")
    return listed


def _certificates(folder: Path, name: str) -> set[str]:
    """The policy's, and the one in the user's folder."""
    users: dict[str, Any] = {}
    with suppress(DucksealError, OSError):
        users = _listed_users(folder)
    issued = {path.parent.name: path for path in folder.glob("users/*/user.crt")}
    if name not in users and name not in issued:
        raise NoSuchUser(f'{folder / policy_file.NAME} has no user "{name}". {suggest(name, users or issued)}')
    found = set()
    listed = users[name].get("certificate") if isinstance(users.get(name), dict) else None
    if isinstance(listed, str) and re.fullmatch(FINGERPRINT, listed):
        found.add(listed)
    with suppress(KeyError, OSError, ValueError):
        found.add(x509.load_pem_x509_certificate(issued[name].read_bytes()).fingerprint(hashes.SHA256()).hex())
    return found


def _take_out_of_policy(folder: Path, name: str) -> str | None:
    path = folder / policy_file.NAME
    try:
        with durable.locked_within(folder, PATIENCE_SECONDS):
            if name in _listed_users(folder):
                durable.write_file(path, policy_file.without_user(path, name))
    except (DucksealError, OSError) as error:
        return str(error)
    return None


def remove(folder: Path, revoker: Revoker, name: str) -> Removal:
    """The entry goes first, so that the service does not take it for one that has come back."""
    certificates = _certificates(folder, name)
    leftover = _take_out_of_policy(folder, name)
    is_recorded = revoker.remove(certificates)
    return Removal(is_recorded and (bool(certificates) or leftover is None), leftover)
