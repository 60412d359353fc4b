"""Keeps a column that arrives later from SQL that does not name it, and keeps the earlier ones in their places.

There are many ways to take columns without naming them: `*`, COLUMNS(), a whole row, a whole struct, NATURAL JOIN,
PIVOT. So the SQL is left as it is, and is shown tables that lack those columns.
"""

from collections.abc import Collection, Iterable, Mapping

from duckseal.dataset.names import fold
from duckseal.dataset.table import Table
from duckseal.owner.policy.sql import fields, implicit, trees
from duckseal.owner.policy.sql.fields import Columns, Field, Members
from duckseal.owner.policy.sql.memory import ColumnMemory, KnownField, SeenTable, digest_of
from duckseal.owner.policy.sql.statement import Statement
from duckseal.owner.policy.sql.trials import Part, Trial


def note_fields(seen: SeenTable, table: Table) -> SeenTable:
    """Brings `seen` up to date. The keyed fields that a table has at first are approved."""
    arrival, keyed = _latest(seen) + 1, fields.keyed(table)
    for field in fields.types(table.schema.types):
        entry = seen.setdefault(field, KnownField(arrival=arrival, is_approved=arrival == 0 and field in keyed))
        entry.was_unkeyed |= field not in keyed
    return seen


def _latest(seen: SeenTable) -> int:
    return max((each.arrival for each in seen.values()), default=-1)


def _members(listed: Iterable[Field]) -> dict[Field, list[str]]:
    """The names in each struct, in their order. Those of the columns are under ()."""
    members: dict[Field, list[str]] = {}
    for path in fields.with_holders(listed):
        members.setdefault(path[:-1], []).append(path[-1])
    return members


def _in_first_order(table: Table, seen: SeenTable) -> Columns:
    places = {path: place for place, path in enumerate(fields.with_holders(seen))}

    def arranged(parent: Field, members: Members) -> Members:
        return sorted(members, key=lambda member: places[(*parent, fold(member[0]))])

    return fields.changed(table.schema.types, lambda _, kind: kind, arranged)


def _listed(parts: Iterable[Part]) -> str:
    return ", ".join(sorted(f"{name}.{fields.label(field)}" for name, field in parts))


class _Narrowing:
    def __init__(self, statement: Statement, tables: Mapping[str, Table], memory: ColumnMemory) -> None:
        self._statement, self._tables, self._fault = statement, tables, statement.definition.fault
        self._seen = {name: note_fields(memory.tables.setdefault(fold(name), {}), t) for name, t in tables.items()}
        self._trial = Trial(statement, {name: _in_first_order(t, self._seen[name]) for name, t in tables.items()})
        self._parts = {
            (name, field): self._seen[name][field]
            for name, t in tables.items()
            for field in fields.types(t.schema.types)
        }
        self._first_names = {name: memory.first_names.get(fold(name), {}) for name in tables}
        # SQL that is older than a column cannot have meant it, whatever names it has.
        ages = memory.ages.get(digest_of(statement.definition), {})
        self._unmeant = {
            part for part, seen in self._parts.items() if seen.arrival > ages.get(fold(part[0]), seen.arrival)
        }

    def _guarded(self) -> tuple[set[Part], set[Part]]:
        """The later fields that it gets only by their names, and those that it may have had before they got a key."""
        keyed = {(name, field) for name, table in self._tables.items() for field in fields.keyed(table)}
        lapsed = {part for part, seen in self._parts.items() if seen.has_lapsed}
        later = lapsed | {part for part, seen in self._parts.items() if seen.arrival > 0}
        late = {part for part in later & keyed if part in lapsed or not self._parts[part].was_unkeyed}
        # A later column may be one that it hides, under a new name. Or it may have the name of one of its aliases.
        names = trees.column_names(self._statement.tree)
        aliases = names & trees.aliases(self._statement.tree)
        is_namesake = any(part[1][-1] in (names if part in self._unmeant else aliases) for part in later - late)
        # USING, RENAME, x.f() and t['x'] name a column too, so for one that was renamed any word counts.
        renamed = {field[0] for name, field in self._unmeant if field[0] in self._first_names[name]}
        is_namesake |= not renamed.isdisjoint(trees.words(self._statement.tree))
        if later - late and (is_namesake or not self._trial.hides_nothing(late)):
            late = later
        return late, {part for part in keyed - late if not self._parts[part].is_approved}

    def _by_name(self, guarded: set[Part]) -> dict[Part, set[Part]]:
        """The fields that each name in the SQL could stand for. A struct's stands for those that came with it."""
        words, found = trees.words(self._statement.tree), {}
        mentioned = {(name, p) for name, field in guarded for p in fields.with_holders([field]) if p[-1] in words}
        for table, path in mentioned:
            inside = {
                (table, f): (s.arrival, s.has_lapsed) for f, s in self._seen[table].items() if f[: len(path)] == path
            }
            first = min(inside.values())
            meant = {part for part, came in inside.items() if came == first and part in self._parts}
            if meant and meant <= guarded:
                found[table, path] = meant
        return found

    def _named(self, late: set[Part], unsettled: set[Part]) -> set[Part]:
        """The SQL uses a name if it binds in another way once that has changed."""
        guarded, trial = late | unsettled, self._trial
        meanings = self._by_name(guarded - (self._unmeant & late))
        unmentioned = guarded.difference(*meanings.values())
        if not meanings or (wiring := trial.wiring(unmentioned)) is None:
            return set()
        named, names = set[Part](), list[Part]()
        for name in sorted(meanings):  # A struct comes before its fields.
            if meanings[name] <= named or trial.wiring(unmentioned, [name]) == wiring:
                continue
            if meanings[name] <= late and (without := trial.outcome(unmentioned | meanings[name])) is not None:
                if without == trial.outcome(unmentioned):
                    continue
                raise self._fault(
                    f"a name in it may mean the later column {_listed([name])}, or something else. Write the table's "
                    "name before the column, or choose another alias."
                )
            named |= meanings[name]
            names.append(name)
        for word in sorted({path[-1] for _, path in names}):
            namesakes = [name for name in names if name[1][-1] == word]
            if trial.wildcard_takes(namesakes, guarded - named):
                raise self._fault(
                    f"it names {_listed(namesakes)}, which came or got its key later, and a wildcard or a whole row "
                    "or struct could take that too. List the columns that it is to have, or EXCLUDE that one. To "
                    "grant it, select it by name beside the EXCLUDE."
                )
        return named

    def _require_same_places(self, late: Collection[Part]) -> None:
        """Nothing tells whether the owner counted the columns as they were, or as they are."""
        for name, table in self._tables.items():
            present = fields.types(table.schema.types)
            shown = _members(field for field in present if (name, field) not in late)
            for members in (_members(self._seen[name]), _members(present)):
                if any(members[parent][: len(names)] != names for parent, names in shown.items()):
                    raise self._fault(
                        f'it takes columns by their places, and those of "{name}" have moved since a view or query '
                        "first read it. Name the columns, or write UNION ALL BY NAME."
                    )

    def shown(self) -> dict[str, Columns]:
        trial, tree = self._trial, self._statement.tree
        late, unsettled = self._guarded()
        named = self._named(late, unsettled)
        late, unsettled = late - named, unsettled - named
        if implicit.goes_by_places_in_table(tree):
            self._require_same_places(late)

        # Leaving out a column that it already has could change what the SQL means.
        if unsettled and trial.outcome(late) not in (None, trial.outcome(late | unsettled)):
            raise self._fault(
                "it takes columns without naming them, and these may have got their keys since it was written: "
                f"{_listed(unsettled)}. List the columns that it is to have, or EXCLUDE those."
            )
        hidden = late | unsettled
        if implicit.has_natural_join(tree) and trial.outcome(hidden & self._unmeant) != trial.outcome(hidden):
            listed = _listed(hidden - self._unmeant)
            raise self._fault(f"its NATURAL JOIN would pass over these later columns: {listed}. Write JOIN with USING.")
        if hidden and (whole := trial.outcome(())) is not None and whole == trial.outcome(hidden):
            reads = {(name, fold(column)) for name, column in self._statement.reads()}
            hidden = hidden if any((name, field[0]) in reads for name, field in hidden) else set()
        return trial.show(hidden)


def narrow(statement: Statement, tables: Mapping[str, Table], memory: ColumnMemory) -> dict[str, Columns]:
    """Leaves the binder showing what the SQL may see of `tables`, and returns that."""
    return _Narrowing(statement, tables, memory).shown()


def note_age(statement: Statement, tables: Mapping[str, Table], memory: ColumnMemory) -> None:
    """Once it has checked."""
    ages = memory.ages.setdefault(digest_of(statement.definition), {})
    for name, table in tables.items():
        if fold(name) not in ages:
            seen = memory.tables[fold(name)]
            ages[fold(name)] = _latest(seen)
            for field in seen.keys() - fields.types(table.schema.types).keys():
                seen[field].has_lapsed = True
