"""What each role of a policy gets of one revision of the dataset, in the form that a server takes."""

import functools
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from duckseal.base.errors import suggest
from duckseal.base.toml_files import SettingError, TomlTable
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.names import fold
from duckseal.owner.policy.definitions import Definition
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.sql.memory import ColumnMemory

if TYPE_CHECKING:
    from duckseal.owner.policy.sql.checker import Checker


class Resolver:
    """Whatever has a mistake is noted, and grants nothing."""

    def __init__(self, catalog: Catalog, memory: ColumnMemory, mistakes: Mistakes) -> None:
        self._catalog, self._memory, self._mistakes = catalog, memory, mistakes
        # By role: the tables that it lacks only because of views or queries that it no longer has.
        self.still_hidden: dict[str, list[str]] = {}

    @functools.cached_property
    def _checker(self) -> "Checker":
        from duckseal.owner.policy.sql.checker import Checker

        return Checker(self._catalog, self._memory)

    def _names(self, table: TomlTable, setting: str, known: Collection[str]) -> list[str]:
        listed: list[str] = []
        with self._mistakes.noting():
            listed = table.texts(setting)
        for name in sorted(set(listed) - {"*", *known}):
            problem = f'{setting} names "{name}", which the dataset lacks. {suggest(name, known)}'
            self._mistakes.add(table.fault(setting, problem))
        return sorted(known if "*" in listed else set(listed).intersection(known))

    def tables(self, table: TomlTable, setting: str) -> list[str]:
        return self._names(table, setting, self._catalog.tables)

    def _once_hidden(self, name: str, role: TomlTable, beneath: set[str]) -> set[str]:
        """Taking a view or query away grants nothing, so what was beneath it stays hidden until `unhide` names it."""
        unhidden: list[str] = []
        with self._mistakes.noting():
            if "*" in role.texts("unhide"):
                role.refuse("unhide", "It takes the names of tables.")
            unhidden = self.tables(role, "unhide")
        self._memory.hide(name, set(map(fold, beneath)))
        # If it stayed there, taking the view away would grant the table after all.
        for table in sorted(beneath.intersection(unhidden)):
            problem = f'unhide names "{table}", which one of its views or queries still hides. Take it out.'
            self._mistakes.add(role.fault("unhide", problem))
        hidden = self._memory.hidden.get(name, ())
        return {table for table in self._catalog.tables if fold(table) in hidden and table not in unhidden}

    def _own_tables(self, name: str, role: TomlTable, beneath: set[str], *, is_unclear: bool) -> list[str]:
        """A table beneath its views and queries would show what those hide, so only its name grants it."""
        listed, hides = [], True
        with self._mistakes.noting():
            hides = bool(role.flag("hide_beneath_views"))
        if tables := self.tables(role, "tables"):
            listed = [] if hides else role.texts("tables")
        # A view takes the place of the table of its name, even if it has a mistake.
        views = role.values.get("views")
        taken = set(map(fold, views)) if isinstance(views, dict) else set()
        for table in tables:
            if fold(table) in taken and table in listed:
                problem = f'tables names "{table}", which is also one of its views. Take it out, or rename the view.'
                self._mistakes.add(role.fault("tables", problem))
        beneath = beneath | {table for table in self._catalog.tables if fold(table) in taken}
        once_hidden = self._once_hidden(name, role, beneath)
        self.still_hidden[name] = [t for t in tables if t in once_hidden - beneath and t not in listed]
        hidden = set(tables) if is_unclear else beneath | once_hidden
        return [table for table in tables if fold(table) not in taken and (table in listed or table not in hidden)]

    def role(self, name: str, role: TomlTable, definitions: list[Definition]) -> dict[str, Any]:
        derived: dict[str, Any] = {}
        beneath, is_unclear = set[str](), False
        for definition in definitions:
            try:
                checked = self._checker.resolve(definition)
            except SettingError as mistake:
                self._mistakes.add(mistake)
                meant = self._checker.meant_to_read(definition)
                beneath.update(meant or ())
                is_unclear |= meant is None
            else:
                derived.setdefault("views" if definition.is_view else "queries", {})[definition.name] = checked
                beneath.update(checked["tables"])
        key_ids = {key for table in self._catalog.tables.values() for key in table.column_keys.values()}
        tables = self._own_tables(name, role, beneath, is_unclear=is_unclear)
        return {"tables": tables, "keys": self._names(role, "keys", key_ids), **derived}


def derived_of(role: dict[str, Any]) -> list[dict[str, Any]]:
    """A resolved role's views and queries. Like the role, each has the `tables` and the `keys` that it reads."""
    return [*role.get("views", {}).values(), *role.get("queries", {}).values()]
