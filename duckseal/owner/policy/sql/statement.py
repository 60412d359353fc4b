"""The SELECT of one view or query, and what a binder says of it."""

import copy
import re
from collections.abc import Callable
from dataclasses import dataclass

import duckdb

from duckseal.base.toml_files import SettingError
from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json
from duckseal.owner.policy import parameters
from duckseal.owner.policy.definitions import Definition
from duckseal.owner.policy.resolved import ResolvedParameter
from duckseal.owner.policy.sql import trees
from duckseal.owner.policy.sql.binder import Binder, BindError, plain_message

# None of these reads a file, or runs text as SQL.
TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")


def _without_semicolon(sql: str) -> str:
    """The server puts it in parentheses."""
    encoded = bytearray(sql.encode())
    for at, _ in duckdb.tokenize(sql):
        if encoded[at : at + 1] == b";":
            encoded[at] = ord(" ")
    return encoded.decode()


def _unreadable(binder: Binder, definition: Definition, otherwise: SettingError) -> SettingError:
    """DuckDB's parser knows the place, and quotes what was written."""
    try:
        binder.parse(definition.sql)
    except BindError as error:
        if error.answer["error_type"] == "parser":
            return definition.fault(f"{error}.", error.position or 0)
    return otherwise


def _translated(binder: Binder, definition: Definition) -> str:
    try:
        return binder.translate(definition.sql)
    except duckdb.Error as error:
        problem = plain_message(error).partition("\n")[0]
        near = re.search(r'at or near "(.+)"', problem)
        position = definition.sql.encode().find(near[1].encode()) if near else -1
        raise _unreadable(binder, definition, definition.fault(problem, position if position >= 0 else None)) from None


def _parse(binder: Binder, definition: Definition, sql: str) -> Json:
    try:
        tree = binder.parse(sql)
    except BindError as error:
        if error.answer["error_type"] == "parser":
            raise _unreadable(binder, definition, definition.fault(f"{error}.", error.position or 0, sql)) from None
        tree = {"statements": []}
    if len(tree["statements"]) != 1 or trees.nodes(tree, "SHOW_REF"):
        advice = " A PIVOT has to list its values with IN." if "pivot" in definition.sql.lower() else ""
        raise definition.fault(f"it takes one SELECT, and nothing else.{advice}")
    for source in trees.nodes(tree, "TABLE_FUNCTION"):
        if fold(name := source["function"]["function_name"]) not in TABLE_FUNCTIONS:
            allowed = f"Only the dataset's tables are, and {', '.join(TABLE_FUNCTIONS)}."
            raise definition.fault(f"{name}() is not allowed as a source. {allowed}", source["query_location"], sql)
    return tree


def _require_declared(definition: Definition, sql: str, tree: Json) -> None:
    lists = {fold(parameter.name) for parameter in definition.parameters if parameter.settings.is_table}
    declared = {fold(parameter.name) for parameter in definition.parameters} - lists
    if unused := lists - trees.table_names(tree):
        raise definition.fault(f"it does not read {min(unused)}. Name that as a table, without $, or take it out.")
    uses = trees.nodes(tree, "VALUE_PARAMETER")
    for use in uses:
        if fold(use["identifier"]) not in declared:
            advice = "Only a query has any." if definition.is_view else "Write $NAME, and list it in parameters."
            raise definition.fault(f"there is no parameter ${use['identifier']}. {advice}", use["query_location"], sql)
    if unused := declared - {fold(use["identifier"]) for use in uses}:
        raise definition.fault(f"it does not use ${min(unused)}. Use it, or take it out of parameters.")


def scans(plan: Json) -> list[Json]:
    """Of tables, but not of a caller's own."""
    found = trees.nodes(plan, "LOGICAL_GET")
    return [scan for scan in found if trees.function_of(scan) not in TABLE_FUNCTIONS and not trees.reads_list(scan)]


@dataclass(frozen=True)
class Statement:
    binder: Binder
    definition: Definition
    declared: list[ResolvedParameter]
    # DuckDB's, as a server gets it.
    sql: str
    tree: Json

    @classmethod
    def of(cls, binder: Binder, definition: Definition) -> "Statement":
        return cls._of_text(binder, definition, _translated(binder, definition))

    @classmethod
    def as_written(cls, binder: Binder, definition: Definition) -> "Statement":
        """Without translating it."""
        return cls._of_text(binder, definition, definition.sql)

    @classmethod
    def _of_text(cls, binder: Binder, definition: Definition, sql: str) -> "Statement":
        declared = [parameters.resolve(binder.plain_engine, parameter) for parameter in definition.parameters]
        binder.show_lists({each.name: dict(each.columns) for each in declared if each.columns})
        tree = _parse(binder, definition, sql)
        _require_declared(definition, sql, tree)
        return cls(binder, definition, declared, _without_semicolon(sql), tree)

    def fault(self, problem: str, node: Json) -> SettingError:
        """At the line of a node of its tree."""
        return self.definition.fault(problem, node["query_location"], self.sql)

    def tree_to_change(self) -> Json:
        return copy.deepcopy(self.tree)

    def rewritten(self, tree: Json) -> "Statement":
        sql = self.binder.unparse(tree)
        return Statement(self.binder, self.definition, self.declared, sql, self.binder.parse(sql))

    def filled(self, stand_in: Callable[[ResolvedParameter], str] = parameters.stand_in) -> str:
        """With a constant, or other SQL, in place of each parameter."""
        constants = {fold(each.name): stand_in(each) for each in self.declared if not each.columns}
        # The parser repeats some expressions, such as the x of CASE x WHEN.
        uses = {use["query_location"]: use for use in trees.nodes(self.tree, "VALUE_PARAMETER")}
        filled = bytearray(self.sql.encode())
        for start, use in sorted(uses.items(), reverse=True):
            filled[start : start + use["query_location_length"]] = f" {constants[fold(use['identifier'])]} ".encode()
        return filled.decode()

    def plan(self) -> Json:
        return self.binder.plan(self.filled())

    def columns(self) -> list[list[str]]:
        """The name and type of each in its result."""
        return self.binder.columns(self.filled())

    def reads(self) -> set[tuple[str, str]]:
        """The tables' columns that its result can depend on."""
        return {
            (trees.table_of(scan), scan["names"][column["index"]])
            for scan in scans(self.binder.plan(self.filled(), is_pruned=True))
            for column in scan["column_indexes"]
            if column["index"] < len(scan["names"])
        }
