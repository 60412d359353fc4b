"""A role's views and approved queries, as policy.toml has them."""

import datetime
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from duckseal.base.quoting import shown_name, shown_value
from duckseal.base.settings_models import RefusedValueError, SettingsModel, TablePlace, Text, whole_number
from duckseal.base.toml_files import AUTO, SettingError
from duckseal.dataset.names import TABLE_NAME, fold
from duckseal.owner.policy import sql_lines
from duckseal.owner.policy.mistakes import Mistakes

LONGEST_DESCRIPTION = 4096
# The type of a parameter that is the caller's own list.
TABLE = "TABLE"
# As in duckdb-ext/server/roles/arguments.hpp.
MOST_LIST_ROWS = 1_000_000
MAY_SHOW_MORE = "it could show more than before the upgrade"
_PLAIN_NAME = "[A-Za-z][A-Za-z0-9_]{0,62}"
_PLAIN_NAME_ADVICE = "Use a letter, and then up to 62 letters, digits or _."
SingleValue = str | int | float | datetime.date | datetime.time


def _is_single(value: object) -> bool:
    return isinstance(value, SingleValue) and "\0" not in str(value)


def _bound(value: object) -> object:
    if not _is_single(value):
        raise RefusedValueError("It takes one value.")
    return value


def _choices(value: object) -> object:
    if not isinstance(value, list) or not value or not all(map(_is_single, value)):
        raise RefusedValueError("It takes a list of one or more values.")
    return value


def _not_auto(value: object) -> object:
    if value == AUTO:
        raise RefusedValueError("It takes a whole number. Leave it out for no limit.")
    return value


class ParameterSettings(SettingsModel):
    type: Text
    choices: Annotated[list[SingleValue], PlainValidator(_choices)] = Field(default_factory=list)
    min: Annotated[SingleValue | None, PlainValidator(_bound)] = None
    max: Annotated[SingleValue | None, PlainValidator(_bound)] = None
    columns: dict[str, Text] = Field(default_factory=dict)
    min_rows: Annotated[int, whole_number(1, MOST_LIST_ROWS)] | None = None

    @property
    def is_table(self) -> bool:
        return self.type.strip().upper() == TABLE

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        of_table, of_value = ("columns", "min_rows"), ("choices", "min", "max")
        for name in of_value if self.is_table else of_table:
            if name in self.model_fields_set:
                raise RefusedValueError(f"A parameter of type {shown_value(self.type)} has no such setting.", name)
        if self.is_table and not self.columns:
            raise RefusedValueError('It takes the names and types, such as { email = "VARCHAR" }.', "columns")
        if self.is_table and self.min_rows is None:
            raise RefusedValueError("It takes the least number of different rows, such as 100.", "min_rows")
        return self


class _ViewSettings(SettingsModel):
    sql: Text
    # It is checked apart, so that a mistake in it costs no right.
    description: object = ""
    min_group: Annotated[int, whole_number(2, 2**31 - 1)] | None = None
    unit: Text | None = None

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if self.min_group is None and self.unit is not None:
            raise RefusedValueError("It takes the least number of units in a group, such as 20.", "min_group")
        if self.min_group is not None and self.unit is None:
            raise RefusedValueError('It takes the column whose values min_group counts, such as "o.customer".', "unit")
        return self

    @property
    def least_group(self) -> "LeastGroup | None":
        return LeastGroup(self.min_group, self.unit) if self.min_group and self.unit is not None else None


class _QuerySettings(_ViewSettings):
    parameters: dict[str, object] = Field(default_factory=dict)
    max_calls: Annotated[int | None, whole_number(0), BeforeValidator(_not_auto)] = None


@dataclass(frozen=True)
class LeastGroup:
    size: int
    # A column, as the outermost SELECT would name it.
    unit: str


@dataclass(frozen=True)
class Parameter:
    name: str
    place: TablePlace
    settings: ParameterSettings


@dataclass(frozen=True)
class Definition:
    name: str
    sql: str
    # Where its SQL is.
    place: TablePlace
    setting: str
    is_view: bool
    parameters: list[Parameter] = field(default_factory=list)
    max_calls: int | None = None
    # Whether the owner accepts that a view keeps the time of its load.
    has_frozen_clock: bool = False
    # Whether it is in a policy that has yet to be migrated, and so was written for DuckDB's meaning.
    is_before_version_3: bool = False
    description: str = ""
    least_group: LeastGroup | None = None

    def fault(self, problem: str, position: int | None = None, within: str | None = None) -> SettingError:
        """`position` counts the bytes of the SQL, or of `within`, which was made from it."""
        offset = None if position is None else sql_lines.line_of(self.sql, within or self.sql, position)
        sentence = problem if problem.endswith((".", "?", "!")) else f"{problem}."
        return self.place.fault(self.setting, f"{shown_name(self.setting)}: {sentence}", offset)


def _unique_names(entries: Mapping[str, object], place: TablePlace, mistakes: Mistakes) -> Iterator[str]:
    """SQL ignores case."""
    first_spellings: dict[str, str] = {}
    for name in entries:
        if (first := first_spellings.setdefault(fold(name), name)) == name:
            yield name
        else:
            problem = f"{shown_name(name)} differs from {shown_name(first)} only in case. Rename one."
            mistakes.add(place.fault(name, problem))


def _description(settings: _ViewSettings, place: TablePlace, mistakes: Mistakes) -> str:
    text = settings.description
    if isinstance(text, str) and "\0" not in text and len(text) <= LONGEST_DESCRIPTION:
        return text
    mistakes.add(place.refusal("description", text, f"It takes up to {LONGEST_DESCRIPTION:,} characters in quotes."))
    return ""


def _parameter(name: str, values: object, parameters: TablePlace, mistakes: Mistakes) -> Parameter | None:
    if not re.fullmatch(_PLAIN_NAME, name):
        raise parameters.fault(name, f"{shown_name(name)} cannot name a parameter. {_PLAIN_NAME_ADVICE}")
    if not isinstance(values, dict):
        raise parameters.refusal(name, values, 'It takes a table such as { type = "INTEGER", choices = [2025, 2026] }.')
    settings = mistakes.checked(ParameterSettings, values, parameters.table(name))
    return Parameter(name, parameters.table(name), settings) if settings else None


def _query(name: str, values: object, queries: TablePlace, mistakes: Mistakes) -> Definition | None:
    if not re.fullmatch(_PLAIN_NAME, name):
        raise queries.fault(name, f"{shown_name(name)} cannot name a query. {_PLAIN_NAME_ADVICE}")
    if not isinstance(values, dict):
        raise queries.refusal(name, values, 'A query is a table, such as: NAME = { sql = "SELECT ..." }')
    if (settings := mistakes.checked(_QuerySettings, values, queries.table(name))) is None:
        return None
    declared, place = settings.parameters, queries.table(name).table("parameters")
    checked = (_parameter(each, declared[each], place, mistakes) for each in _unique_names(declared, place, mistakes))
    if len(parameters := list(filter(None, checked))) < len(declared):
        return None
    description = _description(settings, queries.table(name), mistakes)
    query = Definition(name, settings.sql, queries.table(name), "sql", False, parameters, settings.max_calls)
    return replace(query, description=description, least_group=settings.least_group)


def queries(entries: Mapping[str, object], place: TablePlace, mistakes: Mistakes) -> list[Definition]:
    """Without those that have a mistake."""
    found = []
    for name in _unique_names(entries, place, mistakes):
        with mistakes.noting():
            if query := _query(name, entries[name], place, mistakes):
                found.append(query)
    return found


def _view(name: str, value: object, views: TablePlace, mistakes: Mistakes) -> Definition | None:
    if not re.fullmatch(TABLE_NAME, name):
        raise views.fault(name, f"{shown_name(name)} cannot name a view. Choose a name that a table could have.")
    if isinstance(value, dict):
        if (settings := mistakes.checked(_ViewSettings, value, place := views.table(name))) is None:
            return None
        view = Definition(name, settings.sql, place, "sql", is_view=True, least_group=settings.least_group)
        return replace(view, description=_description(settings, place, mistakes))
    if not isinstance(value, str) or "\0" in value:
        raise views.refusal(name, value, 'A view is its SQL in quotes, such as: NAME = "SELECT ..."')
    return Definition(name, value, views, name, is_view=True)


def views(
    entries: Mapping[str, object], place: TablePlace, mistakes: Mistakes, *, has_frozen_clock: bool
) -> list[Definition]:
    """Without those that have a mistake."""
    found = []
    for name in _unique_names(entries, place, mistakes):
        with mistakes.noting():
            if view := _view(name, entries[name], place, mistakes):
                found.append(replace(view, has_frozen_clock=has_frozen_clock))
    return found
