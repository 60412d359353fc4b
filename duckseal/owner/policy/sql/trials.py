"""Learns what a statement does with a column or field, by binding it to tables in which that is absent or changed."""

from collections.abc import Collection, Mapping

import duckdb

from duckseal.dataset.names import fold
from duckseal.owner.policy.sql import fields, implicit, trees
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.fields import Columns, Field, Members
from duckseal.owner.policy.sql.statement import Statement, scans

# A table's name, and a field of it or a struct that holds some.
Part = tuple[str, Field]
_STAND_IN = "duckseal stand-in"


class Trial:
    def __init__(self, statement: Statement, tables: Mapping[str, Columns]) -> None:
        self.statement, self._tables = statement, tables

    def show(
        self, hidden: Collection[Part], *, renamed: Collection[Part] = (), doubled: Collection[Part] = ()
    ) -> dict[str, Columns]:
        def columns_of(table: str) -> Columns:
            def arranged(parent: Field, members: Members) -> Members:
                result = []
                for name, kind in members:
                    part = table, (*parent, fold(name))
                    result.append((_STAND_IN if part in renamed else name, kind))
                    if part in doubled:
                        result.append((_STAND_IN, kind))
                return result

            return fields.changed(
                self._tables[table], lambda field, kind: None if (table, field) in hidden else kind, arranged
            )

        shown = {name: columns_of(name) for name in self._tables}
        self.statement.binder.show(shown)
        return shown

    def outcome(self, hidden: Collection[Part]) -> object:
        """What it gives and what it reads, or None if it does not bind."""
        self.show(hidden)
        try:
            return self.statement.reads(), self.statement.columns()
        except (BindError, duckdb.Error):
            return None

    def wiring(self, hidden: Collection[Part], renamed: Collection[Part] = ()) -> object:
        """Which column each of the plan's expressions uses, without any name."""
        self.show(hidden, renamed=renamed)
        try:
            plan = self.statement.plan()
        except BindError:
            return None
        uses = [use["index"] for use in trees.nodes(plan, "BOUND_REF")]
        return uses, [[column["index"] for column in scan["column_indexes"]] for scan in scans(plan)]

    def hides_nothing(self, hidden: Collection[Part]) -> bool:
        """Whether its wildcards, whole rows and whole structs pass on all that they take, as it is."""
        tree = self.statement.tree
        if not implicit.has_only_plain_stars(tree) or trees.calls(tree, "pseudonym"):
            return False
        if implicit.goes_by_place(tree) or implicit.has_natural_join(tree):
            return False
        self.show(hidden)
        try:
            return not implicit.users_of(self.statement.plan(), "struct")
        except BindError:
            return False

    def wildcard_takes(self, namesakes: Collection[Part], hidden: Collection[Part]) -> bool:
        """A twin beside each of them, which no expression names, goes wherever only a wildcard would take them."""
        if implicit.has_pattern(self.statement.tree):  # It might match one name and not the other.
            return True
        (name,) = {field[-1] for _, field in namesakes}
        excluding = self.statement.tree_to_change()
        implicit.exclude_beside(excluding, name, _STAND_IN)
        self.show(hidden, doubled=namesakes)
        return _takes_stand_in(self.statement) and _takes_stand_in(self.statement.rewritten(excluding))


def _takes_stand_in(statement: Statement) -> bool:
    try:
        plan, reads, columns = statement.plan(), statement.reads(), statement.columns()
    except (BindError, duckdb.Error):
        return True
    # What a lambda does with an element is in the plan too, and a length tells nothing of a field.
    users = [
        user
        for user in implicit.users_of(plan, _STAND_IN)
        if _STAND_IN not in trees.words(user["return_type"]) and trees.function_of(user) not in ("len", "length")
        if not any(child["type"] == "LAMBDA" for child in user["children"])
    ]
    is_spread = any(trees.is_text(bound, _STAND_IN) for bound in trees.expressions(plan))
    return bool(users) or is_spread or any(_STAND_IN in text for pair in (*reads, *columns) for text in pair)
