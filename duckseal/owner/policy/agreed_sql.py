"""Checks an agreement's SQL against the tables that the file itself declares, so that no party needs another's data."""

import dataclasses
import functools

import duckdb

from duckseal.base.quoting import shown_name
from duckseal.dataset.schema import Schema
from duckseal.dataset.table import Table
from duckseal.owner.policy.agreement_file import Agreement
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.resolved import AgreedSql, ResolvedQuery, ResolvedSql
from duckseal.owner.policy.sql.checker import Checker
from duckseal.owner.policy.sql.memory import ColumnMemory


def declared_columns(agreement: Agreement, party: str, table: str) -> dict[str, str]:
    """With their types as DuckDB writes them, so that none is more than a type."""
    columns = {}
    for column, written in agreement.parties[party].tables[table].items():
        try:
            columns[column] = str(duckdb.sqltype(written))
        except duckdb.Error:
            place = agreement.place.table("parties").table(party).table("tables").table(table)
            raise place.refusal(column, written, "It takes a type, as `duckseal owner offer` writes it.") from None
    return columns


def _declared_tables(agreement: Agreement, mistakes: Mistakes) -> dict[str, Table]:
    tables = {}
    for name, party in agreement.parties.items():
        for table in party.tables:
            with mistakes.noting():
                tables[f"{name}.{table}"] = Table("", Schema(declared_columns(agreement, name, table)), {}, ())
    return tables


def _note_unread(agreement: Agreement, read: set[str], mistakes: Mistakes) -> None:
    for name, party in agreement.parties.items():
        for table in party.tables:
            if f"{name}.{table}" not in read:
                place = agreement.place.table("parties").table(name).table("tables")
                mistakes.add(place.fault(table, f"no view or query reads {name}.{shown_name(table)}. Take it out."))


@functools.lru_cache(maxsize=256)
def of(agreement: Agreement) -> AgreedSql:
    """Raises with all its mistakes."""
    mistakes = Mistakes(agreement.path)
    tables = _declared_tables(agreement, mistakes)
    mistakes.raise_any()
    checker = Checker(tables, ColumnMemory(), is_joint=True)
    views: dict[str, ResolvedSql] = {}
    queries: dict[str, ResolvedQuery] = {}
    for definition in agreement.definitions:
        with mistakes.noting():
            checked = checker.resolve(definition)
            # A party's table has other columns too, and the SQL is shown none of those.
            shown = {name: [*tables[name].schema.types.items()] for name in checked.tables}
            checked = dataclasses.replace(checked, shown=shown)
            if isinstance(checked, ResolvedQuery):
                queries[definition.name] = checked
            else:
                views[definition.name] = checked
    mistakes.raise_any()
    _note_unread(agreement, {name for sql in (*views.values(), *queries.values()) for name in sql.tables}, mistakes)
    mistakes.raise_any()
    return AgreedSql(views, queries)
