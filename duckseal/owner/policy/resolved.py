"""What a policy grants of one revision of the dataset. No name in it is a wildcard, and its SQL has been checked."""

from dataclasses import dataclass, field

from duckseal.owner.policy.agreement_file import Agreement
from duckseal.owner.policy.staff import StaffMember

# The name and the type of each.
TypedColumns = list[tuple[str, str]]


@dataclass(frozen=True)
class ResolvedParameter:
    """Its type and its values are written as DuckDB writes them."""

    name: str
    type: str
    # Empty if it takes any value.
    choices: tuple[str, ...] = ()
    min: str | None = None
    max: str | None = None
    # Of a table that the caller gives.
    columns: tuple[tuple[str, str], ...] = ()
    min_rows: int | None = None


@dataclass(frozen=True)
class ResolvedSql:
    """A view, or what a query has in common with one."""

    sql: str
    # The tables and the column keys that it reads.
    tables: list[str]
    keys: list[str]
    # Of its result.
    columns: TypedColumns
    # By table: what the SQL is shown of one that it must not see as it is.
    shown: dict[str, TypedColumns]
    # `sql` before it was fitted to the tables' present columns and types. Only a change of this ends sessions.
    written: str
    description: str
    # Whether it is a view that may read the clock.
    has_frozen_clock: bool
    # By table: the columns that its result can depend on.
    reads: dict[str, list[str]]
    # With these, `sql` gives one more column than `columns`: how many values of that table's column each row is about.
    min_group: int | None
    unit: str | None


@dataclass(frozen=True)
class ResolvedQuery(ResolvedSql):
    parameters: list[ResolvedParameter]
    is_ordered: bool
    max_calls: int | None

    @property
    def is_counted(self) -> bool:
        return self.max_calls is not None


@dataclass(frozen=True)
class ResolvedRole:
    tables: list[str]
    keys: list[str]
    views: dict[str, ResolvedSql]
    queries: dict[str, ResolvedQuery]
    # The tables that it lacks only because of views or queries that it no longer has.
    still_hidden: list[str] = field(default_factory=list)
    # Whether it lists a query with a table parameter, even one that is not granted. Its users' SQL is then not logged.
    expects_lists: bool = False


@dataclass(frozen=True)
class ResolvedUser:
    name: str
    roles: tuple[str, ...]
    # When their access ends, in milliseconds.
    expires: int | None = None


@dataclass(frozen=True)
class AgreedSql:
    """Its tables are named PARTY.TABLE. It follows from the agreement's file alone, so each party finds the same."""

    views: dict[str, ResolvedSql]
    queries: dict[str, ResolvedQuery]


@dataclass(frozen=True)
class ResolvedApproval:
    agreement: Agreement
    sql: AgreedSql
    # This party's own, which it opens for the agreement.
    tables: list[str]
    keys: list[str]


@dataclass(frozen=True)
class ResolvedPolicy:
    # None leaves the choice to each server.
    resident: list[str] | None
    # In the order of the file.
    roles: dict[str, ResolvedRole]
    # By their certificates.
    users: dict[str, ResolvedUser]
    # By the agreements' ids.
    approvals: dict[str, ResolvedApproval] = field(default_factory=dict)
    staff: list[StaffMember] = field(default_factory=list)
