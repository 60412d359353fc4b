"""What in a statement may mean something else in PostgreSQL than in DuckDB, and how to get DuckDB's meaning back."""

import dataclasses
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import duckdb

from duckseal.base.toml_files import SettingError
from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import divisions, trees, typed_calls
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.statement import Statement

_DECIMAL_AGGREGATE = "avg|stddev(_pop|_samp)?|variance|var_(pop|samp)"
# By the name of a typed call: DuckDB's function for it, the cause in a few words, and what to write.
_FORMS = {
    "extract": ("date_part", "extract()", "main.date_part('field', x)"),
    "substring": ("substring", "substring()", "main.substr(x, start, length)"),
    "~~": ("~~", "LIKE, which takes \\ for an escape", "LIKE pattern ESCAPE ''"),
    "~~*": ("~~*", "ILIKE, which takes \\ for an escape", "ILIKE pattern ESCAPE ''"),
    "!~~": ("!~~", "NOT LIKE, which takes \\ for an escape", "NOT LIKE pattern ESCAPE ''"),
    "!~~*": ("!~~*", "NOT ILIKE, which takes \\ for an escape", "NOT ILIKE pattern ESCAPE ''"),
    "~": ("regexp_full_match", "~, which matches any part of a text", "regexp_full_match(x, pattern)"),
    "similar to": ("regexp_full_match", "SIMILAR TO", "regexp_full_match(x, pattern)"),
    "subscript": ("array_extract", "a subscript", "list_extract(x, n)"),
    "slice": ("array_slice", "a slice", "list_slice(x, first, last)"),
    "timezone": ("timezone", "AT TIME ZONE", "main.timezone(zone, x)"),
}
# The types that a cast had, where PostgreSQL's of the same name is another.
_EARLIER_TYPES = {"numeric": "DECIMAL(18,3)", "bpchar": "VARCHAR"}


@dataclass(frozen=True)
class MeaningCause:
    what: str
    advice: str
    # The statement without this cause.
    undone: Statement
    # Whether it gives the same values wherever it gives the same types, short of an overflow.
    keeps_values: bool = False


def _as_duckdbs(call: Json, function: str) -> None:
    call.update(function_name=function, qualified_name={"path": [function]}, is_typed=False)


def _with_plain_calls(statement: Statement, chosen: list[Json], function: str) -> Statement:
    tree, places = statement.tree_to_change(), {id(call) for call in chosen}
    for call, own in zip(trees.nodes(tree, "FUNCTION"), trees.nodes(statement.tree, "FUNCTION"), strict=True):
        if id(own) in places:
            _as_duckdbs(call, function)
    return statement.rewritten(tree)


def _of_divisions(statement: Statement) -> Iterator[MeaningCause]:
    found = [each for each in divisions.found_in(statement) if each.call["function_name"] == "/"]
    integers = [each.call for each in found if each.is_of_integers]
    exact = [
        each.call for each in found if not each.is_of_integers and not each.kinds & {"FLOAT", "DOUBLE", "INTERVAL"}
    ]
    if integers:
        yield MeaningCause("integer division", "a::float8 / b", _with_plain_calls(statement, integers, "/"))
    if exact:
        yield MeaningCause("a decimal quotient", "a::float8 / b", _with_plain_calls(statement, exact, "/"))


def _of_forms(statement: Statement) -> Iterator[MeaningCause]:
    calls = typed_calls.found_in(statement.tree)
    has_intervals = any(trees.type_of(bound) == "INTERVAL" for bound in trees.expressions(statement.plan()))
    exact = () if has_intervals else ("+", "-", "*")
    for name in dict.fromkeys(call["function_name"] for call in calls):
        is_operator = re.fullmatch(r"[-+*%^&|#<>@]+", name) and name not in ("<", ">", "<>")
        form = (name, f"the operator {name}", f'main."{name}"(a, b)') if is_operator else _FORMS.get(name)
        if form:
            chosen = [call for call in calls if call["function_name"] == name]
            yield MeaningCause(form[1], form[2], _with_plain_calls(statement, chosen, form[0]), name in exact)


def _of_casts(statement: Statement) -> Iterator[MeaningCause]:
    """A cast with a length or a precision has a second call around it."""
    names = dict.fromkeys(call["function_name"] for call in typed_calls.found_in(statement.tree))
    for name in filter(re.compile(r"::\w+|fit (varchar|bpchar)").fullmatch, names):
        tree, kind = statement.tree_to_change(), name.removeprefix("::").removeprefix("fit ")
        earlier = _EARLIER_TYPES.get(kind, kind)
        cast = statement.binder.expression(f"{'TRY_CAST' if kind == 'text' else 'CAST'}(x AS {earlier})")
        for call in reversed(trees.calls(tree, name)):
            replacement = trees.substituted(cast, call["arguments"][0]["expression"]) | {"alias": call["alias"]}
            call.clear()
            call.update(replacement)
        if name.startswith("fit"):
            yield MeaningCause("a cast that cuts or pads to its length", "x::text", statement.rewritten(tree))
        else:
            written = f"x::{earlier}" if kind in _EARLIER_TYPES else f"TRY_CAST(x AS {kind})"
            yield MeaningCause(f"a cast to {kind}", written, statement.rewritten(tree))
    if re.search(r"(?i)(::\s*|\bAS\s+)float\b", statement.definition.sql):
        sql = re.sub(r"(?i)(::\s*|\bAS\s+)float\b", r"\1real", statement.definition.sql)
        undone = Statement.of(statement.binder, dataclasses.replace(statement.definition, sql=sql))
        yield MeaningCause("the type float, which is now a double", "x::real", undone)


def _of_orders(statement: Statement) -> Iterator[MeaningCause]:
    tree = statement.tree_to_change()
    if terms := [term for term in trees.nodes(tree, "DESCENDING") if term["null_order"] == "ORDER_DEFAULT"]:
        for term in terms:
            term["null_order"] = "NULLS LAST"
        yield MeaningCause("DESC, which puts nulls first", "DESC NULLS LAST", statement.rewritten(tree))


def _of_function(statement: Statement, written: Statement, name: str) -> Iterator[MeaningCause]:
    """A call with a schema is not translated."""
    sql = bytearray(written.sql.encode())
    starts = {call["query_location"] for call in trees.calls(written.tree, name) + trees.windows(written.tree)}
    for start in sorted(starts, reverse=True):
        if re.match(rf"(?i){name}\s*\(".encode(), sql[start:]):
            sql[start:start] = b"main."
    undone = Statement.of(statement.binder, dataclasses.replace(statement.definition, sql=sql.decode()))
    if undone.sql.replace("main.", "") != statement.sql.replace("main.", ""):
        what = f"a decimal {name}()" if re.fullmatch(_DECIMAL_AGGREGATE, name) else f"PostgreSQL's {name}()"
        yield MeaningCause(what, f"main.{name}(...)", undone, keeps_values=name == "sum")


def possible(statement: Statement, written: Statement) -> list[MeaningCause]:
    """`written` is the same without translation."""
    calls = trees.nodes(written.tree, "FUNCTION") + trees.windows(written.tree)
    names = filter(str.isidentifier, dict.fromkeys(fold(call["function_name"]) for call in calls))
    searches = [find(statement) for find in (_of_divisions, _of_forms, _of_casts, _of_orders)]
    found: dict[str, MeaningCause] = {}
    for search in (*searches, *(_of_function(statement, written, name) for name in names)):
        with suppress(BindError, SettingError, duckdb.Error):
            for cause in search:
                found.setdefault(cause.what.removeprefix("PostgreSQL's "), cause)
    return list(found.values())
