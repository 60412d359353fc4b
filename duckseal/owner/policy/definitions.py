"""A role's views and approved queries, as policy.toml has them."""

import datetime
import re
from dataclasses import dataclass, field, replace

from duckseal.base.quoting import toml_key
from duckseal.base.toml_files import SettingError, TomlTable
from duckseal.dataset.names import TABLE_NAME, fold
from duckseal.owner.policy.mistakes import Mistakes

_PLAIN_NAME = "[A-Za-z][A-Za-z0-9_]{0,62}"
_PLAIN_NAME_ADVICE = "Use a letter, and then up to 62 letters, digits or _."


@dataclass(frozen=True)
class Parameter:
    name: str
    # It has `type`, and may have `choices`, `min` and `max`.
    settings: TomlTable


@dataclass(frozen=True)
class Definition:
    name: str
    # Where its SQL is.
    table: TomlTable
    setting: str
    is_view: bool
    parameters: list[Parameter] = field(default_factory=list)
    max_calls: int | None = None
    # Whether the owner accepts that a view keeps the time of its load.
    has_frozen_clock: bool = False

    @property
    def sql(self) -> str:
        return self.table.text(self.setting)

    def fault(self, problem: str, position: int | None = None, within: str | None = None) -> SettingError:
        """`position` counts the bytes of the SQL, or of `within`, which has the same lines."""
        offset = None if position is None else (within or self.sql).encode()[:position].count(b"\n")
        sentence = problem if problem.endswith((".", "?", "!")) else f"{problem}."
        return self.table.fault(self.setting, f"{toml_key(self.setting)}: {sentence}", offset)


def _is_single(value: object) -> bool:
    return isinstance(value, str | int | float | datetime.date | datetime.time) and "\0" not in str(value)


def _parameter(parameters: TomlTable, name: str) -> Parameter:
    if not re.fullmatch(_PLAIN_NAME, name):
        raise parameters.fault(name, f"{toml_key(name)} cannot name a parameter. {_PLAIN_NAME_ADVICE}")
    if not isinstance(parameters.values[name], dict):
        parameters.refuse(name, 'It takes a table such as { type = "INTEGER", choices = [2025, 2026] }.')
    settings = parameters.table(name, ("type", "choices", "min", "max"))
    settings.text("type")
    choices = settings.values.get("choices", [""])
    if not isinstance(choices, list) or not choices or not all(map(_is_single, choices)):
        settings.refuse("choices", "It takes a list of one or more values.")
    for bound in ("min", "max"):
        if not _is_single(settings.values.get(bound, "")):
            settings.refuse(bound, "It takes one value.")
    return Parameter(name, settings)


def _require_unique(table: TomlTable, name: str) -> None:
    """SQL ignores case."""
    if (first := next(other for other in table.values if fold(other) == fold(name))) != name:
        raise table.fault(name, f"{toml_key(name)} differs from {toml_key(first)} only in case. Rename one.")


def _view(views: TomlTable, name: str) -> Definition:
    if not re.fullmatch(TABLE_NAME, name):
        raise views.fault(name, f"{toml_key(name)} cannot name a view. Choose a name that a table could have.")
    if not isinstance(views.values[name], str):
        views.refuse(name, 'A view is its SQL in quotes, such as: NAME = "SELECT ..."')
    views.text(name)
    return Definition(name, views, name, is_view=True)


def _query(queries: TomlTable, name: str) -> Definition:
    if not re.fullmatch(_PLAIN_NAME, name):
        raise queries.fault(name, f"{toml_key(name)} cannot name a query. {_PLAIN_NAME_ADVICE}")
    if not isinstance(queries.values[name], dict):
        queries.refuse(name, 'A query is a table, such as: NAME = { sql = "SELECT ..." }')
    settings = queries.table(name, ("sql", "parameters", "max_calls"))
    settings.text("sql")
    if settings.values.get("max_calls") == "auto":
        settings.refuse("max_calls", "It takes a whole number. Leave it out for no limit.")
    declared = settings.table("parameters", None)
    for parameter in declared.values:
        _require_unique(declared, parameter)
    parameters = [_parameter(declared, parameter) for parameter in declared.values]
    return Definition(name, settings, "sql", False, parameters, settings.count("max_calls", 0))


def of_role(role: TomlTable, mistakes: Mistakes) -> list[Definition]:
    """Without those that have a mistake."""
    found, has_frozen_clock = [], False
    with mistakes.noting():
        has_frozen_clock = bool(role.flag("frozen_clock"))
    for kind, read in (("views", _view), ("queries", _query)):
        with mistakes.noting():
            table = role.table(kind, None)
            for name in table.values:
                with mistakes.noting():
                    _require_unique(table, name)
                    found.append(replace(read(table, name), has_frozen_clock=has_frozen_clock))
    return found
