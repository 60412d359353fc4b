"""Finds the views and queries that give something else, now that their SQL has PostgreSQL's meaning."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import duckdb

from duckseal.base.quoting import shown_name, sql_string
from duckseal.base.toml_files import SettingError
from duckseal.dataset import catalog as catalogs
from duckseal.keys.ring import KeyRing
from duckseal.owner.migrations import first_column_memory, meaning_causes
from duckseal.owner.migrations.meaning_causes import MeaningCause
from duckseal.owner.migrations.meaning_changes import ChangedSql
from duckseal.owner.migrations.two_meanings import RunResult, TwoMeanings
from duckseal.owner.policy import parameters, policy_file
from duckseal.owner.policy.definitions import Definition
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.resolved import ResolvedParameter
from duckseal.owner.policy.sql import ties
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.checker import Checker
from duckseal.owner.policy.sql.fields import Columns
from duckseal.owner.policy.sql.memory import ColumnMemory
from duckseal.owner.policy.sql.statement import Statement

_MOST_CALLS = 24
_GENERAL_ADVICE = "Cast each part to the type that it had, and write TRY_CAST(x AS text) where one becomes text"
_FAILURES = (BindError, RecursionError, SettingError, duckdb.Error)
# SQL for the value of each parameter, by its name.
Arguments = dict[str, str]


def _values_of(parameter: ResolvedParameter) -> list[str]:
    values = parameter.choices or [bound for bound in (parameter.min, parameter.max) if bound is not None]
    return [f"CAST({sql_string(value)} AS {parameter.type})" for value in values] or [parameters.stand_in(parameter)]


def _calls_of(declared: list[ResolvedParameter]) -> tuple[list[Arguments], bool]:
    """And whether there are no others. A view has one."""
    values = list(itertools.islice(itertools.product(*map(_values_of, declared)), _MOST_CALLS + 1))
    calls = [dict(zip((each.name for each in declared), call, strict=True)) for call in values[:_MOST_CALLS]]
    return calls, len(values) <= _MOST_CALLS and all(each.choices for each in declared)


def _form(plan: Any) -> Any:
    """Without what does not bear on its result."""
    if isinstance(plan, dict):
        return {name: _form(value) for name, value in plan.items() if not name.startswith(("alias", "query_location"))}
    return list(map(_form, plan)) if isinstance(plan, list) else plan


def _with_advice(causes: list[MeaningCause]) -> str:
    advice = "; ".join(dict.fromkeys(cause.advice for cause in causes))
    return f"{', and '.join(cause.what for cause in causes)}. For the earlier result, write {advice}"


def _what_differs(names: list[str], before: RunResult, after: RunResult) -> str:
    if after.error is not None:
        return f"now fails ({after.error})"
    if before.error is not None:
        return "failed before, and now gives rows"
    if len(before.types) != len(after.types):
        return "has other columns"
    parts = [
        f"{shown_name(name)} becomes {new} (it was {old})"
        for name, old, new in zip(names, before.types, after.types, strict=True)
        if old != new
    ]
    if before.digests and after.digests and before.digests != after.digests:
        changed = [name for name, old, new in zip(names, before.digests, after.digests, strict=False) if old != new]
        parts.insert(
            0, f"other values in {', '.join(map(shown_name, changed))}" if changed else "the same values in other rows"
        )
    return f"changes: {'; '.join(parts)}"


def _differ(one: RunResult, other: RunResult) -> bool:
    if one.error is not None and other.error is not None:
        return False
    return one.types != other.types or (one.is_known and other.is_known and one.digests != other.digests)


class _Comparison:
    """Of one view or query that binds with both meanings."""

    def __init__(self, both: TwoMeanings, definition: Definition, names: list[str]) -> None:
        self._both, self._names = both, names
        self._before, self._after = Statement.as_written(both.earlier, definition), Statement.of(both.now, definition)
        self._is_ordered = not definition.is_view and ties.is_ordered(self._before)
        self.reads = self._before.reads() | self._after.reads()

    def _run(self, statement: Statement, arguments: Arguments) -> RunResult:
        sql = statement.filled(lambda parameter: arguments[parameter.name])
        return self._both.outcome(statement.binder, sql, is_ordered=self._is_ordered)

    def _matters(self, cause: MeaningCause, arguments: Arguments, after: RunResult) -> bool:
        with suppress(*_FAILURES):
            return _differ(self._run(cause.undone, arguments), after)
        return False

    def _explained(self, arguments: Arguments, before: RunResult, after: RunResult) -> str:
        what = _what_differs(self._names, before, after)
        if "division by zero" in (after.error or ""):
            return f'{what}. Write a / nullif(b, 0) for NULL in those rows, or main."/"(a, b) for the earlier result.'
        causes = meaning_causes.possible(self._after, self._before)
        if causes := [cause for cause in causes if self._matters(cause, arguments, after)]:
            return f"{what}. The cause is {_with_advice(causes)}."
        columns = zip(self._names, self._before.columns(), self._after.columns(), strict=False)
        casts = ", ".join(f"{shown_name(name)} to {old}" for name, (_, old), (_, new) in columns if old != new)
        advice = f"For the earlier result, cast {casts}" if casts else _GENERAL_ADVICE
        return f"{what}. The cause is PostgreSQL's rules for types and their text, as in CASE and concat(). {advice}."

    def _suspected(self) -> str | None:
        """From the two bindings alone."""
        if _form(self._before.plan()) == _form(self._after.plan()):
            return None
        causes = [cause for cause in meaning_causes.possible(self._after, self._before) if self._may_matter(cause)]
        if not causes:
            return None
        return f"may change, since not all of its results could be compared. It has {_with_advice(causes)}."

    def _may_matter(self, cause: MeaningCause) -> bool:
        with suppress(*_FAILURES):
            return not cause.keeps_values and bool(_form(cause.undone.plan()) != _form(self._after.plan()))
        return True

    def verdict(self, *, has_all_rows: bool) -> str | None:
        calls, is_certain = _calls_of(self._after.declared)
        for arguments in calls:
            before, after = self._run(self._before, arguments), self._run(self._after, arguments)
            if _differ(before, after) and _differ(before, self._run(self._before, arguments)):  # As with random().
                before, after = RunResult(before.types), RunResult(after.types)
            if _differ(before, after):
                return self._explained(arguments, before, after)
            is_certain &= before.is_known and after.is_known
        return None if is_certain and has_all_rows else self._suspected()


class _Comparer:
    def __init__(self, policy: Policy) -> None:
        self._catalog = catalog = catalogs.load(policy.dataset, KeyRing(policy.keys))[0]
        memory = ColumnMemory.load(policy.folder) or first_column_memory.first_memory(policy, catalog)
        self._checker, self._both = Checker(catalog.tables, memory), TwoMeanings(policy)
        self._path = policy.folder / policy_file.NAME

    def _bound_before(self, definition: Definition) -> bool:
        self._both.earlier.show({name: table.schema.types for name, table in self._catalog.tables.items()})
        with suppress(*_FAILURES):
            return bool(Statement.as_written(self._both.earlier, definition).columns())
        return False

    def verdict(self, definition: Definition) -> str | None:
        """None if it gives what it gave."""
        try:
            resolved = self._checker.resolve(definition)
        except SettingError as mistake:
            (placed,) = Mistakes(self._path, [mistake]).placed()
            return f"grants nothing until you mend this: {placed.message}" if self._bound_before(definition) else None
        if not self._bound_before(definition):
            return "did not check before, and is granted now."
        tables: dict[str, Columns] = {
            name: dict(resolved.shown.get(name, self._catalog.tables[name].schema.types)) for name in resolved.tables
        }
        self._both.show(tables)
        try:
            comparison = _Comparison(self._both, definition, [name for name, _ in resolved.columns])
            return comparison.verdict(has_all_rows=self._both.fill(tables, comparison.reads))
        except _FAILURES:
            return "may change, since it could not be compared."


def changes_of(policy: Policy) -> Iterator[ChangedSql]:
    """It saves nothing."""
    comparer, verdicts = _Comparer(policy), dict[str, str | None]()
    for role, entry in policy.roles.items():
        for definition in entry.definitions:
            same = repr(
                (
                    definition.sql,
                    definition.is_view,
                    definition.has_frozen_clock,
                    [each.settings for each in definition.parameters],
                )
            )
            if same not in verdicts:
                verdicts[same] = comparer.verdict(definition)
            if verdict := verdicts[same]:
                yield ChangedSql.of(role, definition, verdict)
