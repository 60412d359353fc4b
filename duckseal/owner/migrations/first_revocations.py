"""What a folder without revocations/record.json has taken away: users in removed.json, and a lock in state.json."""

from pathlib import Path

from duckseal.owner import owner_state
from duckseal.owner.json_files import StoredModel, read_stored

REMOVED = "removed.json"


class RemovedUsers(StoredModel):
    # Their names, by their certificates.
    users: dict[str, str]


class _LockInState(StoredModel, extra="ignore"):
    is_locked: bool = False


def removed_certificates(folder: Path) -> list[str]:
    removed = read_stored(folder / REMOVED, RemovedUsers)
    return list(removed.users) if removed else []


def was_locked(folder: Path) -> bool:
    state = read_stored(folder / owner_state.NAME, _LockInState)
    return bool(state and state.is_locked)
