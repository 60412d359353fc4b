"""The top level of policy.toml. Nobody is cut off by a slip in it: such a setting keeps its last good value."""

import ipaddress
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, ValidationInfo

from duckseal.base.errors import DucksealError
from duckseal.base.settings_models import (
    OR_AUTO,
    RefusedValueError,
    SettingsModel,
    TablePlace,
    Text,
    Texts,
    check,
    whole_number,
)
from duckseal.owner.json_files import StoredModel, read_stored, write_stored
from duckseal.owner.policy import policy_file
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.storage.location_settings import location_of

LAST_GOOD = "settings.json"
_WEEK = 7 * 24 * 3600
_MOST_STATEMENTS = 4_000_000_000
_LABEL = r"[A-Za-z0-9_]([A-Za-z0-9_-]{0,61}[A-Za-z0-9])?"


def is_host_name(text: str) -> bool:
    """An IP address counts."""
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return len(text) <= 253 and re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", text) is not None
    return True


def _require_host_names(names: list[str]) -> list[str]:
    if not all(map(is_host_name, names)):
        raise RefusedValueError('It takes host names or IP addresses without a port, such as ["db.example.com"].')
    return names


def _require_location(text: str, info: ValidationInfo) -> str:
    location_of("dataset", text, info.context or Path())
    return text


class Lease(SettingsModel):
    MOST_STATEMENTS: ClassVar[int] = _MOST_STATEMENTS

    seconds: Annotated[int, whole_number(2, _WEEK), OR_AUTO] = policy_file.DEFAULT_LEASE_SECONDS
    statements: Annotated[int, whole_number(1, _MOST_STATEMENTS), OR_AUTO] = policy_file.DEFAULT_LEASE_STATEMENTS
    # How long a server's copy of the dataset may be behind the owner's, and how long the owner's may be unreadable.
    lag_seconds: Annotated[int, whole_number(1, 52 * _WEEK), OR_AUTO] = 3600


class SharedSettings(SettingsModel):
    dataset: Text
    keys: Text
    # None leaves the choice to each server.
    resident: Texts | None = None
    names: Annotated[Texts, AfterValidator(_require_host_names)] = Field(default_factory=list)
    lease: Lease = Field(default_factory=Lease)


class LastGoodSettings(SharedSettings, StoredModel):
    """settings.json."""

    # Of a policy of version 1. It has no effect.
    compatibility: str | None = Field(default=None, exclude=True)


class TopLevel(SharedSettings):
    """Its context is the policy's folder."""

    dataset: Annotated[Text, AfterValidator(_require_location)]
    # Each entry is checked by itself.
    roles: dict[str, object] = Field(default_factory=dict)
    users: dict[str, object] = Field(default_factory=dict)
    agreements: dict[str, object] = Field(default_factory=dict)
    admins: dict[str, object] = Field(default_factory=dict)
    auditors: dict[str, object] = Field(default_factory=dict)

    def shared(self) -> dict[str, Any]:
        return self.model_dump(include=set(SharedSettings.model_fields))


def _last_good(folder: Path) -> dict[str, Any]:
    with suppress(DucksealError, OSError):
        if stored := read_stored(folder / LAST_GOOD, LastGoodSettings):
            return stored.model_dump()
    return {}


def keep_as_last_good(folder: Path, top: TopLevel) -> None:
    if _last_good(folder) != top.shared():
        write_stored(folder / LAST_GOOD, LastGoodSettings.model_validate(top.shared()))


def has_unknown(values: dict[str, Any]) -> bool:
    return not values.keys() <= TopLevel.model_fields.keys()


def read(values: dict[str, Any], place: TablePlace, folder: Path, mistakes: Mistakes) -> TopLevel | None:
    """None if there is no going on."""
    if checked := mistakes.checked(TopLevel, values, place, folder):
        return checked
    last_good = _last_good(folder)
    if has_unknown(values) and not last_good:
        return None
    lists = TopLevel.model_fields.keys() - SharedSettings.model_fields.keys()
    mended: dict[str, Any] = {name: values[name] for name in lists if name in values}
    for name in SharedSettings.model_fields:
        may_be_misspelt = name not in values and has_unknown(values)
        source = last_good if mistakes.touch(name) or may_be_misspelt else values
        if name in source:
            mended[name] = source[name]
    return check(TopLevel, mended, place, folder)[0]
