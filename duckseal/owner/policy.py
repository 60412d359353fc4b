"""policy.toml: the dataset, who may read which of its tables and columns, and which are resident."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from duckseal.data.catalog import Catalog
from duckseal.errors import DucksealError, suggest
from duckseal.quoting import toml_value
from duckseal.toml_files import Table, read_text

NAME = "policy.toml"


def template(dataset: str, keys: str) -> str:
    return f"""\
# After a change, run `duckseal owner unlock HOST:PORT` again. Paths are relative to this file.
version = 1
dataset = {toml_value(dataset)}  # your own copy; only its catalog is read
keys = {toml_value(keys)}
compatibility = "postgresql"  # lists arrive as arrays, and version() is PostgreSQL's, as clients expect
resident = []  # tables, or "*", to load into encrypted storage that is faster to query

# A role reads the columns of its tables that are under the footer key, and those under the column keys listed.
[roles.analyst]
tables = ["*"]
keys = []
"""


def with_user(path: Path, name: str, role: str, fingerprint: str) -> str:
    """The file's text with one more user, and all its comments."""
    document = tomlkit.parse(read_text(path))
    users = document.setdefault("users", tomlkit.table(is_super_table=True))
    users[name] = {"role": role, "certificate": fingerprint}
    return tomlkit.dumps(document)


@dataclass(frozen=True)
class Policy:
    dataset: Path
    keys: Path
    _top: Table
    roles: dict[str, Table]
    users: dict[str, Table]

    @classmethod
    def load(cls, folder: Path) -> "Policy":
        top = Table.load(folder / NAME, ("dataset", "keys", "compatibility", "resident", "roles", "users"))
        roles, users = top.table("roles", None), top.table("users", None)
        policy = cls(
            folder / top.text("dataset"),
            folder / top.text("keys"),
            top,
            {name: roles.table(name, ("tables", "keys")) for name in roles.values},
            {name: users.table(name, ("role", "certificate")) for name in users.values},
        )
        for user in policy.users.values():
            user.choice("role", policy.roles, "")
            if not re.fullmatch("[0-9a-f]{64}", user.text("certificate")):
                user.refuse("certificate", "Add users with `duckseal owner add-user`.")
        return policy

    def resolve(self, catalog: Catalog) -> dict[str, Any]:
        """As the server takes it, with every name checked against the catalog."""
        tables = catalog.tables
        key_ids = {key for table in tables.values() for key in table.column_keys.values()}

        def names(table: Table, setting: str, known: Collection[str]) -> list[str]:
            listed = table.texts(setting)
            for name in set(listed) - {"*", *known}:
                raise DucksealError(
                    f'{table.where}: {setting} names "{name}", which the dataset lacks. {suggest(name, known)}'
                )
            return sorted(known if "*" in listed else set(listed))

        compatibility = self._top.choice("compatibility", ("postgresql", "duckdb"), "duckdb")
        return {
            # Left out at its default, so that an older policy keeps its revision.
            **({} if compatibility == "duckdb" else {"compatibility": compatibility}),
            "resident": names(self._top, "resident", tables),
            "roles": {
                n: {"tables": names(r, "tables", tables), "keys": names(r, "keys", key_ids)}
                for n, r in self.roles.items()
            },
            "users": {u.text("certificate"): {"name": n, "role": u.text("role")} for n, u in self.users.items()},
        }
