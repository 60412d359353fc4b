"""Refuses SQL in which a name has lost its column, and would now mean something else.

Without consent.id, `id IN (SELECT id FROM consent)` compares the outer id with itself, and so lets every row through.
"""

from collections.abc import Iterable, Mapping

from duckseal.dataset.names import fold
from duckseal.owner.policy.sql import fields, implicit, trees
from duckseal.owner.policy.sql.fields import Columns, Field, Members
from duckseal.owner.policy.sql.memory import ColumnMemory, digest_of
from duckseal.owner.policy.sql.statement import Statement
from duckseal.owner.policy.sql.trials import Trial


def _mentioned(statement: Statement, listed: Iterable[Field]) -> set[Field]:
    """Those that it may have named. A NATURAL JOIN, or a pattern in a filter, can stand for any."""
    tree, words = statement.tree, trees.words(statement.tree)
    means_any = implicit.has_natural_join(tree) or implicit.filters_by_pattern(tree)
    return {path for path in fields.with_holders(listed) if path[-1] in words or (means_any and len(path) == 1)}


def _known(statement: Statement, memory: ColumnMemory) -> dict[str, list[list[str]]]:
    """Earlier releases kept no such list. A column that has not lapsed was there when any SQL was written."""
    digest = digest_of(statement.definition)
    if digest in memory.ages and digest not in memory.named:
        memory.named[digest] = {}
        for table, age in memory.ages[digest].items():
            had = (field for field, seen in memory.tables[table].items() if seen.arrival <= age and not seen.has_lapsed)
            memory.named[digest][table] = sorted(map(list, _mentioned(statement, had)))
    return memory.named.get(digest, {})


def _with_member(columns: Columns, path: Field) -> Columns:
    def arranged(parent: Field, members: Members) -> Members:
        return [*members, (path[-1], "VARCHAR")] if parent == path[:-1] else members

    return fields.changed(columns, lambda _, kind: kind, arranged)


def _would_be_named(statement: Statement, shown: Mapping[str, Columns], table: str, path: Field) -> bool:
    """It is put back, once under its name and once under another. If the SQL then binds alike, it only has the word."""
    trial = Trial(statement, {**shown, table: _with_member(shown[table], path)})
    try:
        wiring = trial.wiring(())
        if wiring is None or implicit.users_of(statement.plan(), path[-1]):  # As in to_json(t) ->> 'x'.
            return True
        is_read = (table, path[0]) in {(name, fold(column)) for name, column in statement.reads()}
        return is_read and wiring != trial.wiring((), [(table, path)])
    finally:
        statement.binder.show(shown)


def require_none(statement: Statement, shown: Mapping[str, Columns], memory: ColumnMemory) -> None:
    """`shown` is what the SQL now sees, which lacks a column that has got another's name."""
    known = _known(statement, memory)
    for table, columns in shown.items():
        present = {(), *fields.with_holders(fields.types(columns))}
        for path in map(tuple, known.get(fold(table), ())):
            if path not in present and path[:-1] in present and _would_be_named(statement, shown, table, path):
                if path[0] not in memory.first_names.get(fold(table), {}):
                    statement.plan()  # If it no longer binds at all, that error is clear, and has its line.
                raise statement.definition.fault(
                    f"it was written for {table}.{fields.label(path)}, which has been renamed or dropped, and would "
                    "mean something else without that. Mend the SQL; if it is meant, edit the SQL in any way."
                )


def note(statement: Statement, shown: Mapping[str, Columns], memory: ColumnMemory) -> None:
    """Once it has checked."""
    known = memory.named.setdefault(digest_of(statement.definition), {})
    for table, columns in shown.items():
        paths = _mentioned(statement, fields.types(columns)).union(map(tuple, known.get(fold(table), ())))
        known[fold(table)] = sorted(map(list, paths))
