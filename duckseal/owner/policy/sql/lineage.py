"""Follows values through a plan, to learn what reaches each call of pseudonym() and what meets a parameter."""

import secrets
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from duckseal.dataset import names
from duckseal.owner.json_files import Json
from duckseal.owner.policy import parameters
from duckseal.owner.policy.resolved import ResolvedParameter
from duckseal.owner.policy.sql import fields, trees, typed_calls
from duckseal.owner.policy.sql.binder import pseudonym_argument
from duckseal.owner.policy.sql.statement import TABLE_FUNCTIONS


@dataclass(frozen=True, order=True)
class Origin:
    kind: str
    name: str = ""


PARAMETER = Origin("parameter")
# A value that no table holds: a count, a row's number, or one from range() or VALUES.
GENERATED = Origin("generated")
# It stands beside a table's column, or a field of one, for as long as the value is nothing but that.
_UNCHANGED = Origin("unchanged")
# Their names are those of a table's column, and of a type that was turned into text on the way.
COLUMN, PRINTED = "column", "printed"
# Its name is that of a type that became a numeric on the way. That keeps its places, for whatever prints it.
_SCALED = "scaled"
# What one value may be made of, and the same for each column of an operator's result.
Origins = frozenset[Origin]
Row = list[Origins]

_PARAMETER_MARK = secrets.token_hex(16)
_SAME_COLUMNS = ("DISTINCT", "FILTER", "LIMIT", "ORDER_BY", "SAMPLE")
_JOINS = ("ANY_JOIN", "ASOF_JOIN", "COMPARISON_JOIN", "CROSS_PRODUCT", "POSITIONAL_JOIN")
# The aggregates and window functions that give some of their input as it is.
_PICKING = (
    *("any_value", "arbitrary", "arg_max", "arg_min", "argmax", "argmin", "first", "first_value", "lag", "last"),
    *("last_value", "lead", "max", "max_by", "min", "min_by", "mode", "nth_value"),
)
_PRINTING = ("concat", "concat_ws", "format", "hash", "printf", "to_json")
_TRANSFORMING = ("apply", "array_apply", "array_transform", "list_apply", "list_transform")


class UnknownOperator(Exception):
    pass


@dataclass(frozen=True)
class Call:
    """Of pseudonym()."""

    place: int
    argument: Json
    origins: Origins


def as_typed_parameter(parameter: ResolvedParameter) -> str:
    """It shows in a plan as it is, but DuckDB makes no plan if a table function takes it."""
    return f"CAST(${parameter.name} AS {parameter.type})"


def as_marked_constant(parameter: ResolvedParameter) -> str:
    """It is volatile, so no function takes it in as it binds. Some clauses allow no such value."""
    return f"(CASE WHEN current_query() <> '{_PARAMETER_MARK}' THEN {parameters.stand_in(parameter)} END)"


def _union(parts: Iterable[Origins]) -> Origins:
    return frozenset[Origin]().union(*parts) - {_UNCHANGED}


def overlapping(origins: Iterable[Origin], others: Collection[Origin]) -> set[Origin]:
    """Those of `origins` that are among the others. A struct counts for its fields, and they count for it."""

    def overlap(one: Origin, other: Origin) -> bool:
        return one.kind == other.kind and names.overlap(one.name, other.name)

    return {origin for origin in origins if any(overlap(origin, other) for other in others)}


def _inner(value: Any) -> Iterator[Json]:
    """The outermost expressions within a part of a plan."""
    if isinstance(value, dict) and "expression_class" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _inner(each)


def _printed(bound: Json, inner: list[Json], origins: Origins) -> set[Origin]:
    """What an expression adds to the origins of its parts, since its text would change with their types."""
    result, given = trees.type_of(bound), ["INTEGER" if fields.is_integer(t) else t for t in map(trees.type_of, inner)]
    is_cast = bound["type"] == "OPERATOR_CAST"
    if result == typed_calls.NUMERIC:
        return {Origin(_SCALED, kind) for kind in given if is_cast}
    gives_text = result in ("VARCHAR", "BLOB") or result.islower()
    if trees.function_of(bound) not in _PRINTING and not (gives_text and (is_cast or typed_calls.kernel_of(bound))):
        return set()
    scaled = [origin.name for origin in origins if origin.kind == _SCALED and typed_calls.NUMERIC in given]
    return {Origin(PRINTED, kind) for kind in given + scaled}


def _makes_values(bound: Json) -> bool:
    kernel = typed_calls.kernel_of(bound)
    return trees.function_of(bound) in TABLE_FUNCTIONS or "series" in kernel or "subscripts" in kernel


def _kept(row: Row, numbers: list[int] | None) -> Row:
    return [row[number] for number in numbers] if numbers else row


def _merged(rows: list[Row]) -> Row:
    """Of rows from several sources. A choice among constants is a generated value."""
    return [_union(each or frozenset({GENERATED}) for each in column) for column in zip(*rows, strict=True)]


class Lineage:
    def __init__(self, plan: Json, *, sources_take_parameters: bool = False) -> None:
        """DuckDB works out the constant arguments of a table function, so the plan cannot tell of those."""
        self.calls: list[Call] = []
        self._of_sources = frozenset({GENERATED, PARAMETER} if sources_take_parameters else {GENERATED})
        self._clauses: dict[int, Row] = {}
        # What a parameter is combined with, and each set of origins that are compared with each other.
        self._met: set[Origin] = set()
        self._compared: set[Origins] = set()
        self._result = self._row(plan)

    def unchanged_column(self, number: int) -> str | None:
        """TABLE.COLUMN, if that column of the result is nothing else."""
        origins = self._result[number]
        return next(origin.name for origin in origins - {_UNCHANGED}) if _UNCHANGED in origins else None

    def steered(self) -> set[Origin]:
        """Those of which a caller can learn whether they have a value of the caller's choice."""
        found = set(self._met)
        while more := _union(each for each in self._compared if overlapping(each, found)) - found:
            found |= more
        return found

    def _combine(self, parts: list[Origins], *, is_comparison: bool) -> Origins:
        values = [frozenset(origin for origin in part if origin.kind not in (PRINTED, _SCALED)) for part in parts]
        for number, part in enumerate(values):
            if PARAMETER in part:
                self._met |= _union(values[:number] + values[number + 1 :])
        if is_comparison:
            self._compared.add(_union(values))
        return _union(parts)

    def _with_lambda(self, bound: Json, row: Row) -> Origins:
        """Any name in the lambda may stand for the list's element or for anything that it captures."""
        lambdas = [each["lambda_expr"] for each in bound["children"] if each["type"] == "LAMBDA"]
        given = [self._value(each, row) for each in bound["children"] if each["type"] != "LAMBDA"]
        outer = self._combine(given, is_comparison=False)
        if trees.function_of(bound) == "invoke":  # Its names stand for its arguments, and for nothing else.
            return _union(self._value(body, [outer]) for body in lambdas)
        if any(each.get("parameter_count", 1) > 1 for each in bound["children"]):  # An index, or a running result.
            outer |= {GENERATED} | _union(self._value(body, [outer]) for body in lambdas)
        results = _union(self._value(body, [outer]) for body in lambdas)
        return results if trees.function_of(bound) in _TRANSFORMING else results | outer

    def _of_rows(self, bound: Json, row: Row) -> Origins:
        """An aggregate or a window function. Its filter, order and frame only say which rows it takes."""
        for other in _inner([value for name, value in bound.items() if name not in ("children", "function_data")]):
            self._value(other, row)
        given = self._combine([self._value(each, row) for each in bound.get("children", ())], is_comparison=False)
        function = trees.function_of(bound) or bound["type"].removeprefix("WINDOW_").lower()
        if function in _PICKING:
            return given
        return (given & {PARAMETER} if function == "count" else given) | {GENERATED}

    def _value(self, bound: Json, row: Row) -> Origins:
        kind, function = bound["type"], trees.function_of(bound)
        if kind == "BOUND_REF":
            return row[0] if len(row) == 1 else row[bound["index"]]  # In a lambda, one entry stands for all.
        if kind == "BOUND_COLUMN_REF":  # Beneath a table function, DuckDB has not yet numbered the columns.
            return _union(row)
        if kind == "VALUE_PARAMETER" or trees.is_text(bound, _PARAMETER_MARK):
            return frozenset({PARAMETER})
        if (argument := pseudonym_argument(bound)) is not None:
            self.calls.append(Call(bound["query_location"], argument, self._value(argument, row)))
            return frozenset()
        if bound["expression_class"] in ("BOUND_AGGREGATE", "BOUND_WINDOW"):
            return self._of_rows(bound, row)
        if any(each["type"] == "LAMBDA" for each in bound.get("children", ())):
            return self._with_lambda(bound, row)
        inner = list(_inner([value for name, value in bound.items() if name != "function_data"]))
        parts = [self._value(each, row) for each in inner]
        if function == "struct_extract" and _UNCHANGED in parts[0] and inner[-1]["type"] == "VALUE_CONSTANT":
            (struct,) = parts[0] - {_UNCHANGED}
            return frozenset({Origin(COLUMN, f"{struct.name}.{inner[-1]['value']['value']}"), _UNCHANGED})
        if kind.startswith("CONJUNCTION"):
            return _union(parts)
        origins = self._combine(parts, is_comparison=trees.type_of(bound) == "BOOLEAN")
        origins |= _printed(bound, inner, origins)
        return origins | {GENERATED} if _makes_values(bound) else origins

    def _values(self, part: Any, row: Row) -> Row:
        return [self._value(each, row) for each in _inner(part)]

    def _scan(self, scan: Json, given: Row) -> Row:
        if trees.reads_list(scan):
            return [frozenset({PARAMETER})] * len(scan["column_indexes"])
        if trees.function_of(scan) == "seq_scan":
            table, names = trees.table_of(scan), dict(enumerate(scan["names"]))
            read = (names.get(column["index"]) for column in scan["column_indexes"])
            return [
                frozenset({Origin(COLUMN, f"{table}.{name}"), _UNCHANGED} if name else {GENERATED}) for name in read
            ]
        passed = [given[number] for number in scan.get("projected_input", ())]
        made = self._combine(given[: len(given) - len(passed)], is_comparison=False) or self._of_sources
        counts = trees.function_of(scan) in ("range", "generate_series")
        row = [made | {GENERATED} if counts else made] * len(scan["column_indexes"])
        if scan["source_ordinality"] == "WITH_ORDINALITY":
            row[-1] |= {GENERATED}
        return row + passed

    def _join(self, join: Json, left: Row, right: Row) -> Row:
        tests = self._values(join.get("condition"), left + right)
        for condition in join.get("conditions", ()):
            if condition.get("right") is None:  # It is one expression over both sides.
                tests += self._values(condition, left + right)
            else:
                sides = [self._value(condition["left"], left), self._value(condition["right"], right)]
                tests.append(self._combine(sides, is_comparison=True))
        left, right = _kept(left, join.get("left_projection_map")), _kept(right, join.get("right_projection_map"))
        by_type = {"SEMI": left, "ANTI": left, "RIGHT_SEMI": right, "RIGHT_ANTI": right, "MARK": [*left, _union(tests)]}
        return by_type.get(join.get("join_type", ""), left + right)

    def _recursion(self, clause: Json) -> Row:
        first, again = clause["children"]
        row, before = self._row(first), None
        while row != before:
            self._clauses[clause["table_index"]] = before = row
            row = _merged([row, self._row(again)])
            if payload := self._values(clause.get("payload_aggregates"), row):  # USING KEY
                row = [_union([each, *payload]) for each in row]
        return row

    def _row(self, operator: Json) -> Row:
        kind = operator["type"].removeprefix("LOGICAL_")
        if kind == "RECURSIVE_CTE":
            return self._recursion(operator)
        if kind == "MATERIALIZED_CTE":
            self._clauses[operator["table_index"]] = self._row(operator["children"][0])
            return self._row(operator["children"][1])
        if kind == "CTE_REF":
            return self._clauses[operator["cte_index"]]
        inputs = [self._row(child) for child in operator["children"]]
        if kind in _JOINS:
            return self._join(operator, *inputs)
        if kind in ("UNION", "EXCEPT", "INTERSECT"):
            return _merged(inputs)
        return self._from_one(kind, operator, inputs[0] if inputs else [])

    def _from_one(self, kind: str, operator: Json, row: Row) -> Row:
        if kind == "GET":
            return self._scan(operator, row)
        if kind == "DUMMY_SCAN":
            return [frozenset()]
        if kind == "EMPTY_RESULT":  # For what an aggregate in a correlated subquery gives without any row.
            return [frozenset()] * len(operator["return_types"])
        if kind == "PROJECTION":
            return self._values(operator["expressions"], row)
        if kind in ("WINDOW", "UNNEST"):
            return row + [each or frozenset({GENERATED}) for each in self._values(operator["expressions"], row)]
        if kind == "EXPRESSION_GET":
            return _merged([self._values(each, row) for each in operator["expressions"]])
        if kind == "AGGREGATE_AND_GROUP_BY":
            groupings = [frozenset({GENERATED})] * len(operator.get("grouping_functions", ()))
            return self._values([operator.get("groups"), operator.get("expressions")], row) + groupings
        if kind == "PIVOT":
            groups, width = operator["bound_pivot"]["group_count"], len(operator["bound_pivot"]["types"])
            return row[:groups] + [_union(row[groups:])] * (width - groups)
        if kind in _SAME_COLUMNS:
            self._values([value for name, value in operator.items() if name != "children"], row)
            return _kept(row, operator.get("projection_map") or operator.get("projections"))
        raise UnknownOperator(kind)
