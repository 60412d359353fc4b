"""The JSON files of an owner's folder, each of which has a version."""

import json
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from duckseal.base import durable
from duckseal.base.errors import DucksealError, UnknownVersion
from duckseal.storage.backends import storage_at
from duckseal.storage.locations import Location

Json = dict[str, Any]
VERSION = 1


class StoredModel(pydantic.BaseModel):
    """What one of those files holds, or a part of that."""

    model_config = pydantic.ConfigDict(strict=True, extra="forbid", defer_build=True, hide_input_in_errors=True)


Stored = TypeVar("Stored", bound=StoredModel)


class Damaged(DucksealError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. Restore it from a backup, with `duckseal owner restore`.")


def stamp_of(path: Location) -> object:
    """It changes when the file does."""
    try:
        return storage_at(path.parent, is_patient=False).stamp(path.name)
    except DucksealError:
        return None


def read_stored(path: Path, model: type[Stored]) -> Stored | None:
    """None if there is no such file. One with a field that the model lacks counts as damaged."""
    try:
        values = json.loads(path.read_text())
        if values.pop("version") != VERSION:
            raise UnknownVersion(path)
        return model.model_validate(values)
    except FileNotFoundError:
        return None
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise Damaged(path) from None


def as_json(stored: StoredModel) -> Json:
    return {"version": VERSION, **stored.model_dump(exclude_none=True)}


def write_stored(path: Path, stored: StoredModel) -> None:
    """It raises no OSError, which an open connection would take for its own."""
    try:
        durable.write_file(path, json.dumps(as_json(stored), indent=1) + "\n")
    except OSError as error:
        raise DucksealError(f"Cannot write {path}: {error.strerror}. Check its disk and its permissions.") from None
