"""Refuses SQL that binds, but would not mean on a server what its writer is likely to think."""

import re
import secrets
from collections.abc import Collection

from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import fields, trees
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.statement import Statement

# Each keyword, and the function that DuckDB calls for it.
_SESSION_KEYWORDS = {
    name: name for name in ("current_catalog", "current_role", "current_schema", "current_user", "session_user", "user")
}
_SESSION_FUNCTIONS = (
    r"(current_|session_)?user|current_(role|catalog|database|schemas?|setting|query|\w+_id)|txid_current|getvariable"
    r"|in_search_path|has_\w+_privilege|pg_has_role|pg_\w+_is_visible|inet_(client|server)_\w+"
)
_CLOCK_KEYWORDS = {
    "current_date": "current_date",
    "current_time": "get_current_time",
    "current_timestamp": "get_current_timestamp",
    "localtime": "current_localtime",
    "localtimestamp": "current_localtimestamp",
}
_CLOCK_FUNCTIONS = ("ago", "now", "today", "transaction_timestamp", *_CLOCK_KEYWORDS.values())
_OPERAND_MARK = secrets.token_hex(16)


def _keywords_used(statement: Statement, keywords: dict[str, str]) -> list[Json]:
    """Such a word may also name a column, which only the binder can tell."""
    found = []
    for name in trees.nodes(statement.tree, "COLUMN_REF"):
        if function := keywords.get(fold(name["column_names"][-1])):
            try:
                with statement.binder.without_functions([function]):
                    statement.plan()
            except BindError:
                found.append(name)
    return found


def _name_of(use: Json) -> str:
    return f"{use['function_name']}()" if "function_name" in use else str(use["column_names"][-1])


def _refuse_session(statement: Statement) -> None:
    calls = trees.nodes(statement.tree, "FUNCTION")
    uses = [call for call in calls if re.fullmatch(_SESSION_FUNCTIONS, fold(call["function_name"]))]
    for use in uses + _keywords_used(statement, _SESSION_KEYWORDS):
        raise statement.definition.fault(
            f"{_name_of(use)} does not tell of the analyst, since this SQL runs apart from every session. Give each "
            "group of users a role of its own, and write the value into that role's SQL.",
            use["query_location"],
        )
    for use in trees.calls(statement.tree, "stats"):
        problem = "stats() tells of the rows that the SQL leaves out. Use min() and max()."
        raise statement.definition.fault(problem, use["query_location"])


def _refuse_clock(statement: Statement) -> None:
    # With one argument, age() counts up to today.
    ages = [call for call in trees.calls(statement.tree, "age") if len(call["arguments"]) + bool(call["schema"]) == 1]
    for use in trees.calls(statement.tree, *_CLOCK_FUNCTIONS) + ages + _keywords_used(statement, _CLOCK_KEYWORDS):
        raise statement.definition.fault(
            f"{_name_of(use)} would keep the time at which the view was loaded, so its rows would go out of date. Make "
            "it an approved query, write a fixed date, or accept that with frozen_clock = true in the role.",
            use["query_location"],
        )


def _is_marked(bound: Json) -> bool:
    tests = [check["when_expr"] for check in bound["case_checks"]] if bound["type"] == "CASE_EXPR" else []
    return any(trees.is_text(each, _OPERAND_MARK) for each in trees.nodes(tests, "VALUE_CONSTANT"))


def _with_marked_operands(statement: Statement, operators: Collection[str], other: str) -> tuple[str, Json]:
    """Its SQL and its plan. In a plan, the casts that DuckDB gives an operand would look like the owner's own."""
    mark = statement.binder.expression(f"CASE WHEN '{_OPERAND_MARK}' <> {other} THEN operand END")
    tree = statement.tree_to_change()
    for call in trees.calls(tree, *operators):
        for argument in call["arguments"]:
            if argument["expression"].get("literal", {}).get("kind") != "STRING":  # It has no type yet.
                argument["expression"] = trees.substituted(mark, argument["expression"])
    probe = statement.rewritten(tree).filled()
    return probe, statement.binder.plan(probe)


def _operand_types(statement: Statement, operators: Collection[str]) -> list[tuple[Json, list[str]]]:
    """For each use of those operators."""
    if not (written := trees.calls(statement.tree, *operators)):
        return []
    try:  # The binder works out constants, and leaves no trace of them, unless they are volatile.
        probe, plan = _with_marked_operands(statement, operators, "current_query()")
    except BindError:  # Some clauses allow nothing volatile.
        probe, plan = _with_marked_operands(statement, operators, "''")
    in_probe = trees.calls(statement.binder.parse(probe), *operators)
    by_place = {each["query_location"]: call for each, call in zip(in_probe, written, strict=True)}
    found = []
    for bound in trees.nodes(plan, "BOUND_FUNCTION"):
        if trees.function_of(bound) in operators:
            operands = [each["children"][0] if each["type"] == "OPERATOR_CAST" else each for each in bound["children"]]
            if any(map(_is_marked, operands)):  # Otherwise it is part of one of DuckDB's macros.
                kinds = [kind for kind in map(trees.type_of, operands) if kind != "VARCHAR"]
                found.append((by_place.get(bound["query_location"], written[0]), kinds))
    for call in written:  # A table function leaves no trace even of a volatile argument.
        if [each["expression"].get("literal", {}).get("kind") for each in call["arguments"]] == ["INTEGER"] * 2:
            found.append((call, ["INTEGER"] * 2))
    return found


def _refuse_unclear_division(statement: Statement) -> None:
    for call, kinds in _operand_types(statement, ["/"]):
        if all(map(fields.is_integer, kinds)):
            raise statement.definition.fault(
                "/ between integers is ambiguous: DuckDB keeps the fraction, and PostgreSQL drops it. Write a // b to "
                "drop it, or a::DOUBLE / b to keep it.",
                call["query_location"],
            )
    for call, kinds in _operand_types(statement, ["//", "divide"]):
        for kind in kinds:
            if not fields.is_integer(kind):
                raise statement.definition.fault(
                    f"// drops the fraction only between integers, and here it has a {kind}. Write trunc(a / b) to "
                    "drop it, or a / b to keep it.",
                    call["query_location"],
                )


def require_clear(statement: Statement) -> None:
    definition = statement.definition
    if control := re.search("[\b\f]", definition.sql):
        problem = "TOML has made a control character of its \\b or \\f. Put SQL with backslashes between ''' and '''."
        raise definition.fault(problem, len(definition.sql[: control.start()].encode()))
    _refuse_session(statement)
    if definition.is_view and not definition.has_frozen_clock:
        _refuse_clock(statement)
    _refuse_unclear_division(statement)
