"""Keeps pseudonyms as they are when an append widens a column.

A pseudonym is made from a value's text, and a wider type may write the same value in another way. So a value that an
earlier type of its column holds is given to pseudonym() in that type.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from duckseal.base.quoting import sql_name
from duckseal.base.toml_files import SettingError
from duckseal.dataset.names import fold
from duckseal.dataset.schema import is_number
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import fields, trees, typed_calls
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.fields import Columns, Field
from duckseal.owner.policy.sql.lineage import COLUMN, PRINTED, Call, Lineage, Origin, UnknownOperator, overlapping
from duckseal.owner.policy.sql.statement import Statement

# By folded table and by field's label: the types that it has had, oldest first.
Histories = dict[str, dict[str, list[str]]]
# Whether an earlier type and the present one differ in a way that matters.
Counts = Callable[[str, str], bool]
# The place that a plan gives to the body of a lambda.
_NOWHERE = 2**64 - 1


def note_types(histories: Histories, tables: Mapping[str, Columns]) -> None:
    for name, columns in tables.items():
        for field, kind in fields.types(columns).items():
            if kind not in (history := histories.setdefault(fold(name), {}).setdefault(fields.label(field), [])):
                history.append(kind)


def _is_widening(old: str, new: str) -> bool:
    if all(re.fullmatch("DATE|TIMESTAMP.*", kind) for kind in (old, new)):
        return old != new
    if all(map(fields.is_integer, (old, new))):  # All integers are written alike.
        return False
    are_numbers = all(is_number(kind) or kind in ("BOOLEAN", typed_calls.NUMERIC) for kind in (old, new))
    return are_numbers and new != "BOOLEAN" and old not in (new, "DOUBLE")


def _keeps_text(old: str, new: str) -> bool:
    """pseudonym() itself drops the zeros after a point, and the time at midnight."""
    if new == typed_calls.NUMERIC:
        return fields.is_integer(old) or old.startswith("DECIMAL")
    if fields.is_integer(old):
        return new.startswith("DECIMAL")
    return all(re.fullmatch("DATE|TIMESTAMP(_.?S)?", kind) for kind in (old, new))


def _narrower(history: list[str], kind: str, counts: Counts = _is_widening) -> list[str]:
    return [old for old in history[: history.index(kind)] if counts(old, kind)]


def _at_stage(columns: Columns, histories: Mapping[str, list[str]], stage: int, counts: Counts) -> Columns:
    """Each field has the type that it had after that many widenings."""

    def earlier(field: Field, kind: str) -> str:
        narrower = _narrower(histories[fields.label(field)], kind, counts)
        return narrower[stage] if stage < len(narrower) else kind

    return fields.changed(columns, earlier)


def stages(tables: Mapping[str, Columns], histories: Histories, counts: Counts) -> list[Mapping[str, Columns]]:
    """The tables as they were, oldest first."""
    found: list[Mapping[str, Columns]] = []
    while True:
        stage = {name: _at_stage(each, histories[fold(name)], len(found), counts) for name, each in tables.items()}
        if stage == tables:
            return found
        found.append(stage)


def _as_lasting_text(field: Field, kinds: list[str]) -> str:
    """A plain cast to an earlier type would round, and so give different values one pseudonym."""
    column = ".".join(name if re.fullmatch("[a-z_][a-z0-9_]*", name) else sql_name(name) for name in field)
    widest = "DOUBLE" if is_number(kinds[-1]) else kinds[-1]
    cases = " ".join(
        f"WHEN TRY_CAST({column} AS {kind}) = {column} THEN TRY_CAST({column} AS {kind})::VARCHAR"
        for kind in ("REAL" if each == "FLOAT" else each for each in kinds)  # PostgreSQL's FLOAT is a DOUBLE.
        if kind != widest
    )
    return f"CASE {cases} ELSE {column}::{widest}::VARCHAR END"


@dataclass(frozen=True)
class _Refusals:
    statement: Statement
    # By table and field: the types of those that have been widened, oldest first.
    widened: dict[tuple[str, Field], list[str]]

    @classmethod
    def of(cls, statement: Statement, tables: Mapping[str, Columns], histories: Histories) -> "_Refusals":
        widened, reads = {}, {(name, fold(column)) for name, column in statement.reads()}
        for name, columns in tables.items():
            for field, kind in fields.types(columns).items():
                if (name, field[0]) in reads and (olds := _narrower(histories[fold(name)][fields.label(field)], kind)):
                    widened[name, field] = [*olds, kind]
        return cls(statement, widened)

    def would_change(self, call: Call | None = None) -> SettingError:
        origins = {(name, field): Origin(COLUMN, ".".join((name, *field))) for name, field in self.widened}
        beneath = [part for part, origin in origins.items() if call and overlapping([origin], call.origins)]
        advice = "".join(
            f" {name}.{fields.label(field)} was {kinds[-2]} and is {kinds[-1]}. To keep them, make its text "
            f"with {_as_lasting_text(field, kinds)}."
            for (name, field), kinds in self.widened.items()
            if (name, field) in beneath or not beneath
        )
        return self.statement.definition.fault(
            f"a column beneath pseudonym() has been widened, and its pseudonyms would change.{advice}",
            call.place if call and call.place != _NOWHERE else None,
            self.statement.filled(),
        )


def _calls_in(statement: Statement, tables: Mapping[str, Columns], refusals: _Refusals) -> list[Call]:
    statement.binder.show(tables)
    try:
        return Lineage(statement.plan()).calls
    except (BindError, UnknownOperator):
        raise refusals.would_change() from None


def _earlier_types(now: Call, before: list[Call], refusals: _Refusals) -> tuple[str, ...]:
    """Those of a call's argument that write a value in another way."""
    new = trees.type_of(now.argument)
    for call in before:
        is_nested = new in ("STRUCT", "TUPLE", "LIST", "ARRAY", "MAP")
        is_printed_otherwise = any(origin.kind == PRINTED for origin in call.origins ^ now.origins)
        if is_printed_otherwise or (is_nested and call.argument["return_type"] != now.argument["return_type"]):
            raise refusals.would_change(now)
    olds = dict.fromkeys(trees.type_of(call.argument) for call in before)
    return tuple(old for old in olds if _is_widening(old, new) and not _keeps_text(old, new))


def _call_by_types(statement: Statement, call: Json, kinds: tuple[str, ...]) -> Json:
    if len(call["arguments"]) != 1:
        raise statement.definition.fault("its column has been widened, so write pseudonym(x) for x.pseudonym().")
    cases = " ".join(f"WHEN TRY_CAST(x AS {kind}) = x THEN pseudonym(TRY_CAST(x AS {kind}))" for kind in kinds)
    template = statement.binder.expression(f"CASE {cases} ELSE pseudonym(x) END")
    return dict(trees.substituted(template, call["arguments"][0]["expression"]), alias=call["alias"])


def _places(statement: Statement) -> list[int]:
    """Of the calls as they are written, in the terms of its plan."""
    tree = statement.binder.parse(statement.filled())
    bodies = {id(each["expr"]) for each in trees.nodes(tree, "LAMBDA")}
    return [_NOWHERE if id(call) in bodies else call["query_location"] for call in trees.calls(tree, "pseudonym")]


def with_lasting_pseudonyms(statement: Statement, tables: Mapping[str, Columns], histories: Histories) -> Statement:
    """`tables` are those that the binder shows, and `histories` has their present types."""
    if not (earlier_tables := stages(tables, histories, _is_widening)):
        return statement
    refusals = _Refusals.of(statement, tables, histories)
    *before, now = [_calls_in(statement, stage, refusals) for stage in (*earlier_tables, tables)]
    if any(len(calls) != len(now) for calls in before):
        raise refusals.would_change()
    by_place: dict[int, set[tuple[str, ...]]] = defaultdict(set)
    for call, *earlier in zip(now, *before, strict=True):
        by_place[call.place].add(_earlier_types(call, earlier, refusals))
    if not any(kinds for found in by_place.values() for kinds in found):
        return statement

    tree = statement.tree_to_change()
    written = trees.calls(tree, "pseudonym")
    places = _places(statement)
    for place, found in by_place.items():
        if any(found) and (len(found) > 1 or place not in places):  # As for COLUMNS(*) with several types.
            raise refusals.would_change(next(call for call in now if call.place == place))
    # A call that repeats one of GROUP BY is not in the plan, and has to stay equal to that.
    texts = [trees.without_places(call["arguments"]) for call in written]
    bound = [(text, by_place[place]) for text, place in zip(texts, places, strict=True) if place in by_place]
    for call, place, text in reversed(list(zip(written, places, texts, strict=True))):
        (kinds,) = by_place.get(place) or next((found for other, found in bound if other == text), {()})
        if kinds:
            replacement = _call_by_types(statement, call, kinds)
            call.clear()
            call.update(replacement)
    return statement.rewritten(tree)
