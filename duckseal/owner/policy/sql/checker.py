"""Checks the owner's SQL against a catalog, to learn what it gives and which keys it needs."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import duckdb

from duckseal.base.errors import suggest
from duckseal.base.toml_files import SettingError
from duckseal.dataset.names import fold, is_within
from duckseal.dataset.table import Table
from duckseal.owner.json_files import Json
from duckseal.owner.policy.definitions import Definition
from duckseal.owner.policy.resolved import ResolvedQuery, ResolvedSql, TypedColumns
from duckseal.owner.policy.sql import (
    column_names,
    declared_order,
    divisions,
    earlier_meaning,
    function_ties,
    lineage,
    lost_names,
    meanings,
    places,
    reversal,
    row_orders,
    small_groups,
    ties,
    trees,
    typed_calls,
    widening,
    wildcards,
)
from duckseal.owner.policy.sql.binder import Binder, BindError, plain_message
from duckseal.owner.policy.sql.fields import Columns
from duckseal.owner.policy.sql.memory import ColumnMemory
from duckseal.owner.policy.sql.statement import Statement, scans


def _tables_read(statement: Statement) -> list[str]:
    found = scans(statement.plan())
    if not all(trees.function_of(scan) == "seq_scan" for scan in found):
        raise statement.definition.fault("it reads one of DuckDB's own views. Only the dataset's tables are allowed.")
    return sorted(set(map(trees.table_of, found)))


def _types(statement: Statement) -> list[str]:
    """The places of a number may follow from a parameter's value, as in round(x, $n). Its type has to hold them all."""
    kinds = [kind for _, kind in statement.columns()]
    if statement.declared and any("DECIMAL(" in kind for kind in kinds):
        with suppress(duckdb.Error):  # Some functions take only constants.
            general = [kind for _, kind in statement.binder.columns(statement.filled(lineage.as_marked_constant))]
            return [new if typed_calls.NUMERIC in new else old for old, new in zip(kinds, general, strict=True)]
    return kinds


def _columns(statement: Statement) -> TypedColumns:
    columns = list(zip(column_names.of(statement), _types(statement), strict=True))
    for name, count in Counter(fold(name) for name, _ in columns).items():
        if count > 1:
            raise statement.definition.fault(f'it gives {count} columns named "{name}". Rename them with AS.')
    return columns


def _require_faithful(written: Statement, final: Statement) -> None:
    """What was rewritten has gone through DuckDB's printer, so a fault of that would go unnoticed."""
    if [kind for _, kind in final.columns()] != [
        kind for _, kind in written.columns()
    ] or final.reads() != written.reads():
        raise written.definition.fault("DuckDB cannot write this SQL out again as it is. Write it in a plainer way.")


def _without_ties(statement: Statement) -> Statement:
    """The printer adds some queries, as around VALUES. So they are numbered in what it has printed."""
    printed = statement.rewritten(statement.tree)
    stages = row_orders.of_queries(printed)
    final = function_ties.broken(ties.broken(printed, stages), stages)
    return statement if final is printed else final


class Checker:
    def __init__(self, tables: Mapping[str, Table], memory: ColumnMemory, *, is_joint: bool = False) -> None:
        """An agreement's is joint, and its tables are named PARTY.TABLE."""
        self._tables, self._memory = tables, memory
        self._binder = Binder(is_joint=is_joint)

    @contextmanager
    def _as_faults(self, definition: Definition) -> Iterator[None]:
        try:
            yield
        except BindError as error:
            problem = str(error)
            lacks_table = (error.answer.get("error_subtype"), error.answer.get("type")) == ("MISSING_ENTRY", "Table")
            if self._binder.is_joint and (lacks_table or re.search("schema .* does not exist", problem, re.IGNORECASE)):
                problem = f"it names a table that no party has offered. It can read: {', '.join(self._tables)}"
            elif lacks_table:
                name = error.answer["name"]
                problem = f'the dataset has no table "{name}". {suggest(name, self._tables)}'
                if self._binder.lacks_all_columns(name):
                    problem = f'all columns of "{name}" came or got their keys later. Name those that it takes.'
                elif fold(name) in map(fold, self._tables):
                    problem = (
                        f'the dataset\'s tables are in the schema "public". Write "{name}" without another schema.'
                    )
            elif "same number of result columns" in problem:
                problem += ". A `*` in it takes no column that came later. List the columns."
            if "cannot be referenced before it is defined" in problem:  # As in `pseudonym(email) AS email`.
                problem = (
                    f"{problem.partition(' referenced')[0]} is not in its table, or is not the one that this SQL was "
                    "written for. If it was renamed or dropped, mend the SQL; if it is meant, edit the SQL in any way."
                )
            raise definition.fault(problem, places.of_error(self._binder, error), error.sql) from None
        except duckdb.Error as error:
            raise definition.fault(plain_message(error).partition("\n")[0]) from None
        except RecursionError:
            raise definition.fault("it is nested too deeply. Simplify it.") from None

    def _named_in(self, tree: Json) -> dict[str, Table]:
        names = trees.qualified_table_names(tree) if self._binder.is_joint else trees.table_names(tree)
        return {name: table for name, table in self._tables.items() if fold(name) in names}

    def meant_to_read(self, definition: Definition) -> list[str] | None:
        """The tables of SQL that has a mistake, unless they are unclear."""
        try:
            with self._as_faults(definition):
                tree = Statement.of(self._binder, definition).tree
        except SettingError:
            return None
        named = self._named_in(tree)
        own = [*(name for name, _ in trees.clauses(tree)), *(each.name for each in definition.parameters)]
        is_clear = trees.table_names(tree) <= set(map(fold, (*named, *own)))
        return list(named) if is_clear else None

    def _require_free_name(self, query: Definition) -> None:
        taken = "FROM duckdb_functions() WHERE function_type LIKE 'table%' AND function_name = lower(?)"
        if fold(query.name).startswith("pg_") or self._binder.engine.execute(taken, [query.name]).fetchall():
            raise query.fault(f'DuckDB or PostgreSQL has a function named "{query.name}". Rename the query.')

    def _require_free_list_names(self, statement: Statement) -> None:
        for parameter in statement.declared:
            if parameter.columns and fold(parameter.name) in map(fold, self._tables):
                raise statement.definition.fault(f'its parameter "{parameter.name}" has a table\'s name. Rename it.')

    def _keys_for(self, reads: set[tuple[str, str]]) -> list[str]:
        """A struct needs the keys of all its fields."""
        keys = set[str]()
        for table, column in reads:
            keys |= {key for path, key in self._tables[table].column_keys.items() if is_within(path, column)}
        return sorted(keys)

    def resolve(self, definition: Definition) -> ResolvedSql:
        """For a query, it is a `ResolvedQuery`."""
        with self._as_faults(definition):
            return self._resolve(definition)

    def _fitted(self, written: Statement, tables: list[str], shown: Mapping[str, Columns]) -> Statement:
        """To the types that its tables have had, and so that their rows' places do not show."""
        final = written
        if trees.calls(written.tree, "pseudonym"):
            widening.note_types(self._memory.types, shown)
            final = widening.with_lasting_pseudonyms(final, shown, self._memory.types)
        if tables:
            final = _without_ties(final)
            declared_order.require_unseen(final, {name: self._tables[name] for name in tables})
            if self._binder.is_joint:
                declared_order.require_unseen_by_others(final)
        if final is not written:
            _require_faithful(written, final)
        return final

    def _resolve(self, definition: Definition) -> ResolvedSql:
        plain = Statement.of(self._binder, definition)
        self._require_free_list_names(plain)
        written = small_groups.with_sizes(plain) if definition.least_group else plain
        shown = wildcards.narrow(written, self._named_in(written.tree), self._memory)
        lost_names.require_none(written, shown, self._memory)
        earlier_meaning.require_same(written)
        meanings.refuse_session(written)
        tables, columns = _tables_read(plain), _columns(plain)
        unit = small_groups.checked_unit(plain, written) if definition.least_group else None
        meanings.require_clear(written)
        if divisions.calls_in(written.tree):
            widening.note_types(self._memory.types, shown)
            divisions.require_clear(written, shown, self._memory.types)
        reversal.require_none(written)
        final = self._fitted(written, tables, shown)

        narrowed = {
            name: [*shown[name].items()]
            for name in tables
            if [*shown[name].items()] != [*self._tables[name].schema.types.items()]
        }
        reads = final.reads()
        resolved = ResolvedSql(
            sql=final.sql,
            tables=tables,
            keys=self._keys_for(reads),
            columns=columns,
            shown=narrowed,
            written=written.sql,
            description=definition.description,
            has_frozen_clock=definition.has_frozen_clock,
            reads={name: sorted(column for table, column in reads if table == name) for name in tables},
            min_group=definition.least_group.size if definition.least_group else None,
            unit=unit,
        )
        if not definition.is_view:
            self._require_free_name(definition)
            resolved = ResolvedQuery(
                **vars(resolved),
                parameters=written.declared,
                is_ordered=ties.is_ordered(final),
                max_calls=definition.max_calls,
            )
        wildcards.note_age(written, self._named_in(written.tree), self._memory)
        lost_names.note(written, shown, self._memory)
        return resolved
