"""The entries of [roles]."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import AfterValidator, Field

from duckseal.base.quoting import shown_name
from duckseal.base.settings_models import Flag, RefusedValueError, SettingsModel, TablePlace, Texts, check
from duckseal.owner.policy import definitions
from duckseal.owner.policy.definitions import Definition
from duckseal.owner.policy.listed_rights import ListedRights
from duckseal.owner.policy.mistakes import Mistakes


def _require_names(tables: list[str]) -> list[str]:
    if "*" in tables:
        raise RefusedValueError("It takes the names of tables.")
    return tables


class RoleSettings(SettingsModel):
    tables: Texts = Field(default_factory=list)
    keys: Texts = Field(default_factory=list)
    hide_beneath_views: Flag = False
    unhide: Annotated[Texts, AfterValidator(_require_names)] = Field(default_factory=list)
    frozen_clock: Flag = False
    # Each entry is checked by itself.
    views: dict[str, object] = Field(default_factory=dict)
    queries: dict[str, object] = Field(default_factory=dict)


@dataclass(frozen=True)
class Role:
    place: TablePlace
    # A setting that has a mistake has the value here that grants least.
    settings: RoleSettings
    # Its views and approved queries, without those that have a mistake.
    definitions: list[Definition]
    listed: ListedRights
    # Whether it has a setting that is not understood. That may have been meant to limit it, so it gets nothing.
    is_unclear: bool


def read(values: object, place: TablePlace, mistakes: Mistakes, *, is_before_version_3: bool = False) -> Role | None:
    """None unless it is a table."""
    settings, found = check(RoleSettings, values, place)
    mistakes.found += found
    if not isinstance(values, Mapping):
        return None
    if settings is None:
        faulty = {mistake.path[len(place.path)] for mistake in found}
        rest = {name: value for name, value in values.items() if name not in faulty}
        if "hide_beneath_views" in faulty:
            rest["hide_beneath_views"] = True
        settings = RoleSettings.model_validate(rest)
    defined = [
        *definitions.views(settings.views, place.table("views"), mistakes, has_frozen_clock=settings.frozen_clock),
        *definitions.queries(settings.queries, place.table("queries"), mistakes),
    ]
    defined = [replace(each, is_before_version_3=is_before_version_3) for each in defined]
    is_unclear = not values.keys() <= RoleSettings.model_fields.keys()
    return Role(place, settings, defined, ListedRights.of(values), is_unclear)


def _misspelt(entries: Mapping[str, Role | None], place: TablePlace, mistakes: Mistakes) -> set[str]:
    """Views and queries alone, under another role's name in another case, may have been meant to hide its tables.

    Who has the roles plays no part, so that removing one user never shuts out another.
    """
    settings = {name: role.settings for name, role in entries.items() if role}
    with_tables = defaultdict[str, list[str]](list)
    for name in settings:
        if settings[name].tables:
            with_tables[name.casefold()].append(name)
    found = set[str]()
    for name, own in settings.items():
        if (own.views or own.queries) and not own.tables and (others := with_tables[name.casefold()]):
            names = " and ".join(map(shown_name, (*others, name)))
            problem = f"{names} differ only in case, so neither is granted. Spell them alike, or rename one."
            mistakes.add(place.fault(name, problem))
            found.update((*others, name))
    return found


def misnamed(entries: Mapping[str, Role | None], place: TablePlace, mistakes: Mistakes) -> set[str]:
    """Those that get nothing because of their names."""
    like_agreements = {name for name in entries if re.fullmatch(".*_[0-9a-f]{24}", name, re.DOTALL)}
    for name in like_agreements:
        mistakes.add(place.fault(name, f"{shown_name(name)} has the form of an agreement's id. Rename the role."))
    return like_agreements | _misspelt(entries, place, mistakes)
