"""columns.json: what the tables beneath views and queries were like, and which of them each role was kept from.

Columns are remembered by table, and not by view or role, so that no edit of the policy makes a later column an old one.
"""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

from duckseal.owner.json_files import Damaged, read_versioned, write_versioned
from duckseal.owner.policy.definitions import Definition

NAME = "columns.json"


@dataclass
class KnownColumns:
    """Of one field of a table."""

    # It is 0 for those that the table first had, and one more for each change that brought others.
    arrival: int
    # Whether a wildcard may take it although it has a key.
    is_approved: bool = False
    was_unkeyed: bool = False
    # Whether some SQL was written while it was absent, and so could not exclude it.
    has_lapsed: bool = False


# By the folded names that lead to each field, in the order in which they were first seen.
SeenTable = dict[tuple[str, ...], KnownColumns]


def digest_of(definition: Definition) -> str:
    return hashlib.sha256(definition.sql.encode()).hexdigest()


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

    @classmethod
    def load(cls, folder: Path) -> "ColumnMemory | None":
        if (values := read_versioned(folder / NAME)) is None:
            return None
        try:
            tables = {
                name: {tuple(path): KnownColumns(**seen) for path, seen in table}
                for name, table in values["tables"].items()
            }
            return cls(
                tables, dict(values["ages"]), dict(values["types"]), dict(values["hidden"]), list(values["roles"])
            )
        except (AttributeError, KeyError, TypeError, ValueError):
            raise Damaged(folder / NAME) from None

    def save(self, folder: Path) -> None:
        tables = {name: [[path, asdict(seen)] for path, seen in table.items()] for name, table in self.tables.items()}
        others = {"ages": self.ages, "types": self.types, "hidden": self.hidden, "roles": self.roles}
        write_versioned(folder / NAME, {"tables": tables, **others})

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
