"""The JSON files of an owner's folder, each of which has a version."""

import json
from pathlib import Path
from typing import Any

from duckseal import durable
from duckseal.errors import DucksealError

Json = dict[str, Any]


def read_versioned(path: Path) -> Json | None:
    try:
        values: Json = json.loads(path.read_text())
        version = values["version"]
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise DucksealError(f"{path} is damaged. Restore it from a backup.") from None
    if version != 1:
        raise DucksealError(f"{path} has a format version that this duckseal does not know. Upgrade duckseal.")
    return values


def write_versioned(path: Path, values: Json) -> None:
    """It raises no OSError, which an open connection would take for its own."""
    try:
        durable.write_file(path, json.dumps({"version": 1, **values}, indent=1) + "\n")
    except OSError as error:
        raise DucksealError(f"Cannot write {path}: {error.strerror}. Check its disk and its permissions.") from None
