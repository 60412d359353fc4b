"""What each role of a policy gets of one revision of the dataset, in the form that a server takes."""

import functools
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from duckseal.data.catalog import Catalog
from duckseal.data.names import fold
from duckseal.errors import suggest
from duckseal.owner.definitions import Definition
from duckseal.owner.mistakes import Mistakes
from duckseal.toml_files import Table

if TYPE_CHECKING:
    from duckseal.owner.sql_check import Checker


class Resolver:
    """Whatever has a mistake is noted, and grants nothing."""

    def __init__(self, catalog: Catalog, mistakes: Mistakes) -> None:
        self._catalog, self._mistakes = catalog, mistakes

    @functools.cached_property
    def _checker(self) -> "Checker":
        from duckseal.owner.sql_check import Checker

        return Checker(self._catalog)

    def _names(self, table: Table, setting: str, known: Collection[str]) -> list[str]:
        listed: list[str] = []
        with self._mistakes.noting():
            listed = table.texts(setting)
        for name in sorted(set(listed) - {"*", *known}):
            problem = f'{setting} names "{name}", which the dataset lacks. {suggest(name, known)}'
            self._mistakes.add(table.fault(setting, problem))
        return sorted(known if "*" in listed else set(listed).intersection(known))

    def tables(self, table: Table, setting: str) -> list[str]:
        return self._names(table, setting, self._catalog.tables)

    def _own_tables(self, role: Table) -> list[str]:
        """A view takes the place of the table of its name, even if it has a mistake."""
        views = role.values.get("views")
        taken = set(map(fold, views)) if isinstance(views, dict) else set()
        tables = self.tables(role, "tables")
        for name in tables:
            if fold(name) in taken and name in role.texts("tables"):
                problem = f'tables names "{name}", which is also one of its views. Take it out, or rename the view.'
                self._mistakes.add(role.fault("tables", problem))
        return [name for name in tables if fold(name) not in taken]

    def role(self, role: Table, definitions: list[Definition]) -> dict[str, Any]:
        key_ids = {key for table in self._catalog.tables.values() for key in table.column_keys.values()}
        resolved: dict[str, Any] = {"tables": self._own_tables(role), "keys": self._names(role, "keys", key_ids)}
        # Neither field is there unless it is used, so an earlier server refuses only a policy that it cannot keep.
        for definition in definitions:
            with self._mistakes.noting():
                checked = self._checker.resolve(definition)
                resolved.setdefault("views" if definition.is_view else "queries", {})[definition.name] = checked
        return resolved


def derived_of(role: dict[str, Any]) -> list[dict[str, Any]]:
    """A resolved role's views and queries. Like the role, each has the `tables` and the `keys` that it reads."""
    return [*role.get("views", {}).values(), *role.get("queries", {}).values()]
