"""The JSON files of an owner's folder, each of which has a version."""

import json
from pathlib import Path
from typing import Any

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.storage.backends import store_at
from duckseal.storage.locations import Location

Json = dict[str, Any]


class Damaged(DucksealError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. Restore it from a backup, with `duckseal owner restore`.")


def stamp_of(path: Location) -> object:
    """It changes when the file does."""
    try:
        return store_at(path.parent, is_patient=False).stamp(path.name)
    except DucksealError:
        return None


def read_versioned(path: Path) -> Json | None:
    try:
        values: Json = json.loads(path.read_text())
        version = values["version"]
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise Damaged(path) from None
    if version != 1:
        raise DucksealError(f"{path} has a format version that this duckseal does not know. Upgrade duckseal.")
    return values


def write_versioned(path: Path, values: Json) -> None:
    """It raises no OSError, which an open connection would take for its own."""
    try:
        durable.write_file(path, json.dumps({"version": 1, **values}, indent=1) + "\n")
    except OSError as error:
        raise DucksealError(f"Cannot write {path}: {error.strerror}. Check its disk and its permissions.") from None
