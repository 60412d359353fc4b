"""Refuses a query whose shards' answers cannot be merged. It knows the common mistakes, and proves nothing."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from duckseal.base.errors import DucksealError

# An object of DuckDB's parse tree, as json_serialize_sql writes it.
Node = dict[str, Any]

_TOTALS = {"sum", "fsum", "kahan_sum", "product", "bit_xor", "count", "count_star", "count_if", "countif"}
_EXTREMES = {"min", "max", "arg_min", "arg_max", "min_by", "max_by", "bool_and", "bool_or", "bit_and", "bit_or"}
_COLLECTIONS = {"any_value", "list", "array_agg", "string_agg", "histogram"}
_MERGEABLE = _TOTALS | _EXTREMES | _COLLECTIONS
# The sides of a join on which a row's absence from this shard changes the answer.
_WHOLE_SIDES = {
    "LEFT": ("right",),
    "RIGHT": ("left",),
    "FULL": ("left", "right"),
    "SEMI": ("right",),
    "ANTI": ("right",),
    "ASOF": ("right",),
    "NEAREST": ("right",),
    "POSITIONAL": ("left", "right"),
}


@dataclass(frozen=True)
class _Step:
    """On the way from the query down to the table: `node[key]` leads there."""

    node: Node
    key: str


@dataclass(frozen=True)
class _Cte:
    query: Node
    scope: Mapping[str, "_Cte"]


def _ways(tree: Any, table: str, scope: Mapping[str, _Cte], way: tuple[_Step, ...]) -> Iterator[tuple[_Step, ...]]:
    """One for each time that the query reads the table, also through WITH."""
    if isinstance(tree, list):
        for each in tree:
            yield from _ways(each, table, scope, way)
    elif isinstance(tree, dict) and tree.get("type") == "BASE_TABLE":
        name, way = tree["table_name"].lower(), (*way, _Step(tree, "table_name"))
        if name in scope and not tree.get("schema_name"):
            yield from _ways(scope[name].query, table, scope[name].scope, way)
        elif name == table:
            yield way
    elif isinstance(tree, dict):
        for cte in tree.get("cte_map", {}).get("map", ()):
            scope = {**scope, cte["key"].lower(): _Cte(cte["value"], scope)}
        for key, child in tree.items():
            if key != "cte_map":
                yield from _ways(child, table, scope, (*way, _Step(tree, key)))


def _expressions(tree: Any, kind: str) -> Iterator[Node]:
    """Those of this SELECT, without its subqueries'."""
    if isinstance(tree, dict) and tree.get("class") == kind:
        yield tree
    if isinstance(tree, list | dict):
        for child in tree if isinstance(tree, list) else (v for key, v in tree.items() if key != "subquery"):
            yield from _expressions(child, kind)


@functools.cache
def _aggregate_names() -> frozenset[str]:
    import duckdb  # Tasks do without it.

    with duckdb.connect() as connection:
        found = connection.execute("SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
        return frozenset(name for (name,) in found.fetchall())


def _aggregates(select: Node) -> list[Node]:
    calls = _expressions(select["select_list"], "FUNCTION")
    return [call for call in calls if call["function_name"].lower() in _aggregate_names()]


def _modifier(query: Node, kind: str) -> Node:
    return next((modifier for modifier in query.get("modifiers", ()) if modifier["type"] == kind), {})


def _is_grouped(select: Node) -> bool:
    return bool(select["group_expressions"]) or select["aggregate_handling"] == "FORCE_AGGREGATES"


def _needs_merge(query: Node) -> bool:
    """Whether its shards' rows, put together, are not yet its answer."""
    if query.get("type") == "SET_OPERATION_NODE":
        return True
    if query.get("type") != "SELECT_NODE":
        return False
    drops_rows = _modifier(query, "DISTINCT_MODIFIER") or _modifier(query, "LIMIT_MODIFIER")
    return bool(drops_rows or _is_grouped(query) or _aggregates(query))


def _fault_of_select(select: Node) -> str | None:
    for call in _aggregates(select):
        name = call["function_name"].lower()
        if name not in _MERGEABLE:
            return f"{name}() of each shard does not give that of the whole. Select sums and counts"
        if call["distinct"] and name in _TOTALS:
            return f"{name}(DISTINCT) would take a value once in each shard. Group by that value"
    if select["having"]:
        return "HAVING would test a shard's part of each group. Filter in Spark, after the merge"
    if any(_expressions([select["select_list"], select["qualify"], select["modifiers"]], "WINDOW")):
        return "a window function would see only one shard's rows. Apply it in Spark"
    if _is_grouped(select) and _modifier(select, "LIMIT_MODIFIER"):
        return "LIMIT would drop a shard's part of some groups. Sort and limit in Spark, after the merge"
    return None


def _fault(step: _Step, below: _Step | None, is_nested: bool) -> str | None:
    node, kind = step.node, step.node.get("type")
    if node.get("class") == "SUBQUERY":
        return "a subquery within an expression would see only one shard. Shard a table of the outer FROM"
    if kind == "RECURSIVE_CTE_NODE":
        return "WITH RECURSIVE would follow only one shard's rows. Shard a table of the outer FROM"
    if is_nested and _needs_merge(node):
        return (
            "a subquery that groups, limits or removes duplicates would do so within each shard. "
            "Make it the whole query, and do the rest in Spark"
        )
    if kind == "JOIN":
        for name in (node["ref_type"], node["join_type"]):
            if step.key in _WHOLE_SIDES.get(name, ()):
                return f"the {name} JOIN needs all of its {step.key} side to tell which rows match. Shard another table"
    if kind == "SET_OPERATION_NODE" and step.key == "children":
        operation = node["setop_type"].partition("_")[0]
        if node.get("setop_all"):
            return f"{operation} ALL would take its other side once for each shard. Read the sides apart"
        if operation == "EXCEPT" and below and below.node is not node["children"][0]:
            return "EXCEPT would remove only one shard's rows. Shard the table before EXCEPT"
    if _modifier(node, "LIMIT_MODIFIER").get("offset"):
        return "OFFSET would skip rows in each shard. Add it to the LIMIT, and skip in Spark"
    if node.get("sample") and not node["sample"]["is_percentage"]:
        return "a sample would take that many rows of each shard. Sample a percentage"
    return _fault_of_select(node) if kind == "SELECT_NODE" else None


def _has_query_in_text(tree: Any) -> bool:
    if isinstance(tree, list):
        return any(map(_has_query_in_text, tree))
    if not isinstance(tree, dict):
        return False
    called = tree["function"].get("function_name", "") if tree.get("type") == "TABLE_FUNCTION" else ""
    return called.lower() in ("query", "query_table") or _has_query_in_text(list(tree.values()))


def check_split(statement: Node, table: str) -> None:
    if _has_query_in_text(statement):
        raise DucksealError(
            f'The query cannot be split over "{table}": query() and query_table() hide which tables it reads. '
            "Name the tables themselves, or set the option shards to 1."
        )
    ways = list(_ways(statement, table.lower(), {}, ()))
    if not ways:
        raise DucksealError(
            f'The query does not read "{table}", so each task would return all of its rows. '
            "Set the option table to one of the query's tables."
        )
    if len(ways) > 1:
        raise DucksealError(
            f'The query reads "{table}" {len(ways)} times, and would see only one shard each time. '
            "Shard a table that it reads once, or set the option shards to 1."
        )
    (way,) = ways
    is_nested = False
    for step, below in zip(way, (*way[1:], None), strict=True):
        if fault := _fault(step, below, is_nested):
            raise DucksealError(f'The query cannot be split over "{table}": {fault}, or set the option shards to 1.')
        is_nested |= step.node.get("type") in ("SELECT_NODE", "SET_OPERATION_NODE")
