"""columns.json: what the tables beneath views and queries were like, and which of them each role was kept from.

Columns are remembered by table, and not by view or role, so that no edit of the policy makes a later column an old one.
"""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from duckseal.owner.json_files import StoredModel, read_stored, write_stored
from duckseal.owner.policy.definitions import Definition

NAME = "columns.json"


class KnownField(StoredModel):
    """Of one field of a table."""

    # It is 0 for those that the table first had, and one more for each change that brought others.
    arrival: int
    # Whether a wildcard may take it although it has a key.
    is_approved: bool = False
    was_unkeyed: bool = False
    # Whether some SQL was written while it was absent, and so could not exclude it.
    has_lapsed: bool = False


# By the folded names that lead to each field, in the order in which they were first seen.
SeenTable = dict[tuple[str, ...], KnownField]


def digest_of(definition: Definition) -> str:
    return hashlib.sha256(definition.sql.encode()).hexdigest()


class _StoredField(NamedTuple):
    path: list[str]
    known: KnownField


class StoredColumnMemory(StoredModel):
    """`ColumnMemory` explains the fields."""

    tables: dict[str, list[_StoredField]]
    ages: dict[str, dict[str, int]]
    types: dict[str, dict[str, list[str]]]
    hidden: dict[str, list[str]]
    roles: list[str]
    first_names: dict[str, dict[str, str]] | None = None
    last_renames: dict[str, int] | None = None
    named: dict[str, dict[str, list[list[str]]]] | None = None
    roles_with_lists: list[str] | None = None
    first_granted: dict[str, int] | None = None


@dataclass
class ColumnMemory:
    """The names of tables are folded."""

    tables: dict[str, SeenTable] = field(default_factory=dict)
    # By the digest of some SQL and by table: the latest arrival when that SQL first checked.
    ages: dict[str, dict[str, int]] = field(default_factory=dict)
    # By table and by field's label: the types that it has had, oldest first.
    types: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    # By role: the tables that have been beneath its views and queries.
    hidden: dict[str, list[str]] = field(default_factory=dict)
    # Those of the policy that was last seen.
    roles: list[str] = field(default_factory=list)
    # By table and by each name that a rename has given: the first name of the column that last had it.
    first_names: dict[str, dict[str, str]] = field(default_factory=dict)
    # By the dataset's id: the latest revision whose renames have been taken in.
    last_renames: dict[str, int] = field(default_factory=dict)
    # By the digest of some SQL and by table: the columns and fields that it has seen, and whose names it has.
    named: dict[str, dict[str, list[list[str]]]] = field(default_factory=dict)
    # Those that have had a query with a table parameter since the last policy without mistakes.
    roles_with_lists: list[str] = field(default_factory=list)
    # By a right's id: the dataset's revision when the owner's service first granted it.
    first_granted: dict[str, int] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "ColumnMemory | None":
        if (stored := read_stored(folder / NAME, StoredColumnMemory)) is None:
            return None
        tables = {name: {tuple(path): known for path, known in table} for name, table in stored.tables.items()}
        return cls(
            tables=tables,
            ages=stored.ages,
            types=stored.types,
            hidden=stored.hidden,
            roles=stored.roles,
            first_names=stored.first_names or {},
            last_renames=stored.last_renames or {},
            named=stored.named or {},
            roles_with_lists=stored.roles_with_lists or [],
            first_granted=stored.first_granted or {},
        )

    def save(self, folder: Path) -> None:
        tables = {
            name: [_StoredField(list(path), known) for path, known in table.items()]
            for name, table in self.tables.items()
        }
        stored = StoredColumnMemory(
            tables=tables,
            ages=self.ages,
            types=self.types,
            hidden=self.hidden,
            roles=self.roles,
            first_names=self.first_names or None,
            last_renames=self.last_renames or None,
            named=self.named or None,
            roles_with_lists=self.roles_with_lists or None,
            first_granted=self.first_granted or None,
        )
        write_stored(folder / NAME, stored)

    def note_roles(self, roles: list[str]) -> None:
        """A role that comes as another goes may be that one under a new name."""
        of_gone = {table for role in self.roles if role not in roles for table in self.hidden.get(role, ())}
        for role in roles:
            if role not in self.roles:
                self.hide(role, of_gone)
        self.roles = roles

    def hide(self, role: str, tables: set[str]) -> None:
        if tables:
            self.hidden[role] = sorted(tables.union(self.hidden.get(role, ())))
