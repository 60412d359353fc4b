"""What `duckseal owner check` finds. The fields' names are those of its JSON, so they do not change."""

import re
from dataclasses import dataclass

from duckseal.base.quoting import shown_name
from duckseal.base.toml_files import FileMistakes, PlacedMistake
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.catalog import load as load_catalog
from duckseal.dataset.names import is_within
from duckseal.dataset.table import Table
from duckseal.keys.ring import KeyRing
from duckseal.owner.folder import Owner
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.readable import visible_columns
from duckseal.owner.policy.resolved import ResolvedApproval, ResolvedParameter, ResolvedPolicy, ResolvedSql
from duckseal.owner.policy.sql import fields


@dataclass(frozen=True)
class CheckedColumn:
    name: str
    type: str


@dataclass(frozen=True)
class CheckedTable:
    name: str
    columns: list[CheckedColumn]
    # Those whose keys the role lacks.
    hidden_columns: list[str]
    # The comments that the role gets: of the table, and by column.
    description: str | None
    column_descriptions: dict[str, str]


@dataclass(frozen=True)
class CheckedView:
    name: str
    columns: list[CheckedColumn]
    # What it reads.
    tables: list[str]
    column_keys: list[str]
    # Those that it does not take until it names them, as TABLE.COLUMN.
    later_columns: list[str]
    description: str | None
    min_group: int | None
    # As TABLE.COLUMN.
    unit: str | None


@dataclass(frozen=True)
class CheckedQuery(CheckedView):
    parameters: list[ResolvedParameter]
    max_calls: int | None


@dataclass(frozen=True)
class CheckedRole:
    name: str
    users: list[str]
    tables: list[CheckedTable]
    # Those that it lacks only because they were beneath a view or query that is gone.
    hidden_tables: list[str]
    views: list[CheckedView]
    queries: list[CheckedQuery]


@dataclass(frozen=True)
class CheckedAgreement:
    id: str
    expires: str
    recipients: list[str]
    # The owner's own, as TABLE.COLUMN.
    columns: list[str]
    column_keys: list[str]


@dataclass(frozen=True)
class PolicyCheck:
    dataset_revision: int
    roles: list[CheckedRole]
    # Whether some query has max_calls.
    needs_service: bool
    agreements: list[CheckedAgreement]
    # Each as "admin NAME" or "auditor NAME".
    staff: list[str]


def _table(name: str, table: Table, keys: list[str]) -> CheckedTable:
    hidden = [path for path, key in table.column_keys.items() if key not in keys]
    present = [path for path in hidden if any(is_within(path, column) for column in table.schema.types)]
    visible = visible_columns(table, keys)
    whole = (column for column, kind in visible.items() if kind == table.schema.types[column])
    comments = {column: table.column_comments[column] for column in whole if column in table.column_comments}
    columns = [CheckedColumn(*each) for each in visible.items()]
    return CheckedTable(name, columns, present, table.comment or None, comments)


def _shown_type(kind: str) -> str:
    """The server's own types are in lower case, some with a prefix. A field's name has a space after it."""
    return re.sub(r"(?<![\w'])(?:pg_)?(numeric|jsonb|bpchar)(?=$|[\[,)])", lambda own: own[1].upper(), kind)


def _view(name: str, resolved: ResolvedSql, catalog: Catalog) -> CheckedView:
    later = [
        f"{shown_name(table)}.{fields.label(field)}"
        for table, shown in resolved.shown.items()
        for field in sorted(fields.types(catalog.tables[table].schema.types).keys() - fields.types(dict(shown)).keys())
    ]
    columns = [CheckedColumn(column, _shown_type(kind)) for column, kind in resolved.columns]
    description = resolved.description or None
    return CheckedView(
        name, columns, resolved.tables, resolved.keys, later, description, resolved.min_group, resolved.unit
    )


def _role(name: str, resolved: ResolvedPolicy, catalog: Catalog) -> CheckedRole:
    role = resolved.roles[name]
    return CheckedRole(
        name=name,
        users=sorted(user.name for user in resolved.users.values() if name in user.roles),
        tables=[_table(table, catalog.tables[table], role.keys) for table in role.tables],
        hidden_tables=role.still_hidden,
        views=[_view(view, sql, catalog) for view, sql in role.views.items()],
        queries=[
            CheckedQuery(**vars(_view(query, sql, catalog)), parameters=sql.parameters, max_calls=sql.max_calls)
            for query, sql in role.queries.items()
        ],
    )


def _agreement(approval: ResolvedApproval, owner: Owner) -> CheckedAgreement:
    agreement = approval.agreement
    tables = agreement.parties[agreement.party_with(owner.certificate)].tables
    columns = [f"{shown_name(table)}.{shown_name(column)}" for table in tables for column in tables[table]]
    expires = agreement.expires.isoformat()
    return CheckedAgreement(agreement.id, expires, list(agreement.recipients), columns, approval.keys)


def check(owner: Owner) -> PolicyCheck:
    """Raises unless all of the policy can be granted."""
    prepared, _ = owner.prepare_parts(is_trial=True)
    policy = Policy.read(owner.folder)
    others = filter(None, [prepared.lag(policy)])
    if mistakes := [*prepared.placed_mistakes, *(PlacedMistake(None, message) for message in others)]:
        raise FileMistakes(mistakes)
    catalog = load_catalog(policy.dataset, KeyRing(policy.keys))[0]
    roles = [_role(name, prepared.resolved, catalog) for name in prepared.resolved.roles]
    agreements = [_agreement(approval, owner) for approval in prepared.resolved.approvals.values()]
    staff = list(map(str, prepared.resolved.staff))
    return PolicyCheck(prepared.revision, roles, prepared.counts_calls, agreements, staff)
