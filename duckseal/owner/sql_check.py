"""Binds the owner's SQL to empty tables with the dataset's columns, to learn what it gives and which keys it needs."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import duckdb

from duckseal.data.catalog import Catalog
from duckseal.data.names import fold, is_within
from duckseal.errors import suggest
from duckseal.owner import parameters
from duckseal.owner.definitions import Definition
from duckseal.owner.json_files import Json
from duckseal.quoting import sql_name

# None of these reads a file, or runs text as SQL.
_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
# They drop what the result cannot depend on. Others would go by the tables' being empty, or by a parameter's value.
_OPTIMIZERS = ("cte_inlining", "unused_columns")
_SETTINGS: dict[str, Any] = dict.fromkeys(
    ("enable_external_access", "autoinstall_known_extensions", "python_enable_replacements"), False
) | {"threads": 1}


def _nodes(tree: Any, kind: str) -> Iterator[Json]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict) and node.get("type") == kind:
            yield node
        waiting += node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()


def _without_semicolon(sql: str) -> str:
    """The server puts it in parentheses."""
    encoded = bytearray(sql.encode())
    for at, _ in duckdb.tokenize(sql):
        if encoded[at : at + 1] == b";":
            encoded[at] = ord(" ")
    return encoded.decode()


def _filled(definition: Definition, sql: str, tree: Json, declared: list[Json]) -> str:
    """With a constant in place of each parameter."""
    constants = {fold(parameter["name"]): parameters.stand_in(parameter) for parameter in declared}
    uses = list(_nodes(tree, "VALUE_PARAMETER"))
    for use in uses:
        if fold(use["identifier"]) not in constants:
            advice = "Only a query has any." if definition.is_view else "Write $NAME, and list it in parameters."
            raise definition.fault(f"there is no parameter ${use['identifier']}. {advice}", use["query_location"])
    if unused := constants.keys() - {fold(use["identifier"]) for use in uses}:
        raise definition.fault(f"it does not use ${min(unused)}. Use it, or take it out of parameters.")
    filled = bytearray(sql.encode())
    for use in sorted(uses, key=lambda use: -use["query_location"]):
        start = use["query_location"]
        filled[start : start + use["query_location_length"]] = f" {constants[fold(use['identifier'])]} ".encode()
    return filled.decode()


class Checker:
    def __init__(self, catalog: Catalog) -> None:
        self._tables = catalog.tables
        self._engine = engine = duckdb.connect(config=_SETTINGS)
        engine.execute("SET TimeZone = 'UTC'; ATTACH ':memory:' AS duckseal; CREATE SCHEMA duckseal.public")
        engine.execute("USE duckseal.public; DETACH memory")  # The names that an evaluator has.
        for name, table in catalog.tables.items():
            columns = ", ".join(f"{sql_name(column)} {kind}" for column, kind in table.schema.types.items())
            engine.execute(f"CREATE TABLE {sql_name(name)} ({columns})")
        engine.execute("CREATE MACRO pseudonym(value) AS md5(CAST(value AS VARCHAR))")  # Only its type matters here.
        optimizers = {name for (name,) in engine.execute("FROM duckdb_optimizers()").fetchall()}
        engine.execute("SET disabled_optimizers = ?", [",".join(optimizers - set(_OPTIMIZERS))])

    def _ask(self, call: str, sql: str) -> Json:
        ((answer,),) = self._engine.execute(f"SELECT {call}", [sql]).fetchall()
        return dict(json.loads(answer))

    def _parse(self, definition: Definition) -> Json:
        parsed = self._ask("json_serialize_sql(?)", definition.sql)
        if parsed["error"] and parsed["error_type"] == "parser":
            raise definition.fault(f"{parsed['error_message']}.", int(parsed.get("position", 0)))
        if parsed["error"] or len(parsed["statements"]) != 1 or any(_nodes(parsed, "SHOW_REF")):
            advice = " A PIVOT has to list its values with IN." if "pivot" in definition.sql.lower() else ""
            raise definition.fault(f"it takes one SELECT, and nothing else.{advice}")
        for call in _nodes(parsed, "FUNCTION"):
            if fold(call["function_name"]) == "pseudonym" and any(_nodes(call, "VALUE_PARAMETER")):
                problem = "pseudonym() of a parameter would let callers reverse pseudonyms. Have them pass one instead."
                raise definition.fault(problem, call["query_location"])
        for source in _nodes(parsed, "TABLE_FUNCTION"):
            if fold(name := source["function"]["function_name"]) not in _TABLE_FUNCTIONS:
                allowed = f"Only the dataset's tables are, and {', '.join(_TABLE_FUNCTIONS)}."
                raise definition.fault(f"{name}() is not allowed as a source. {allowed}", source["query_location"])
        return dict(parsed["statements"][0]["node"])

    def _require_free_name(self, query: Definition) -> None:
        taken = "FROM duckdb_functions() WHERE function_type LIKE 'table%' AND function_name = lower(?)"
        if fold(query.name).startswith("pg_") or self._engine.execute(taken, [query.name]).fetchall():
            raise query.fault(f'DuckDB or PostgreSQL has a function named "{query.name}". Rename the query.')

    def _scans(self, definition: Definition, filled: str, *, is_pruned: bool) -> list[Json]:
        plan = self._ask(f"json_serialize_plan(?, optimize := {is_pruned})", filled)
        if plan["error"]:
            position = int(plan["position"]) if "position" in plan else None
            problem = " ".join(plan["error_message"].split())
            if (plan.get("error_subtype"), plan.get("type")) == ("MISSING_ENTRY", "Table"):
                problem = f'the dataset has no table "{plan["name"]}". {suggest(plan["name"], self._tables)}'
            raise definition.fault(problem, position, filled)
        scans = [scan for scan in _nodes(plan, "LOGICAL_GET") if scan["qname"]["path"][-1] not in _TABLE_FUNCTIONS]
        if not all(scan["qname"]["path"][-1] == "seq_scan" for scan in scans):
            raise definition.fault("it reads one of DuckDB's own views. Only the dataset's tables are allowed.")
        return scans

    def _keys_for(self, scan: Json) -> set[str]:
        """A struct needs the keys of all its fields."""
        numbers = {column["index"] for column in scan["column_indexes"]}
        columns = [name for number, name in enumerate(scan["names"]) if number in numbers]
        keyed = self._tables[scan["function_data"]["table"]].column_keys
        return {key for path, key in keyed.items() if any(is_within(path, column) for column in columns)}

    def _columns(self, definition: Definition, filled: str) -> list[list[str]]:
        described = self._engine.execute(f"DESCRIBE {filled}").fetchall()
        for name, count in Counter(fold(name) for name, *_ in described).items():
            if count > 1:
                raise definition.fault(f'it gives {count} columns named "{name}". Rename them with AS.')
        return [[name, "INTEGER" if kind == '"NULL"' else kind] for name, kind, *_ in described]

    def resolve(self, definition: Definition) -> Json:
        """As the server takes it."""
        try:
            return self._resolve(definition)
        except duckdb.Error as error:
            raise definition.fault(str(error).partition("\n")[0]) from None
        except RecursionError:
            raise definition.fault("it is nested too deeply. Simplify it.") from None

    def _resolve(self, definition: Definition) -> Json:
        declared = [parameters.resolve(self._engine, parameter) for parameter in definition.parameters]
        tree, sql = self._parse(definition), _without_semicolon(definition.sql)
        filled = _filled(definition, sql, tree, declared)
        named, read = (self._scans(definition, filled, is_pruned=is_pruned) for is_pruned in (False, True))
        resolved = {
            "sql": sql,
            "tables": sorted({scan["function_data"]["table"] for scan in named}),
            "keys": sorted({key for scan in read for key in self._keys_for(scan)}),
            "columns": self._columns(definition, filled),
        }
        if definition.is_view:
            return resolved
        self._require_free_name(definition)
        return resolved | {
            "parameters": declared,
            "is_ordered": any(modifier["type"] == "ORDER_MODIFIER" for modifier in tree["modifiers"]),
            "is_counted": definition.max_calls is not None,
        }
