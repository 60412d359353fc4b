"""Refuses SQL that binds, but would not mean on a server what its writer is likely to think."""

import re

from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import trees
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.statement import Statement

# DuckDB calls a function of the same name for each.
_SESSION_KEYWORDS = ("current_catalog", "current_role", "current_schema", "current_user", "session_user", "user")
_SESSION_FUNCTIONS = (
    r"(current_|session_)?user|current_(role|catalog|database|schemas?|setting|query|\w+_id)|txid_current|getvariable"
    r"|in_search_path|has_\w+_privilege|pg_has_role|pg_\w+_is_visible|inet_(client|server)_\w+"
)
# Keywords such as current_date are translated to these too.
_CLOCK_FUNCTIONS = (
    *("ago", "clock_timestamp", "current_date", "current_localtime", "current_localtimestamp", "get_current_time"),
    *("get_current_timestamp", "now", "statement_timestamp", "timeofday", "today", "transaction_timestamp"),
)


def _keywords_used(statement: Statement) -> list[Json]:
    """Such a word may also name a column, which only the binder can tell."""
    found = []
    for name in trees.nodes(statement.tree, "COLUMN_REF"):
        if (function := fold(name["column_names"][-1])) in _SESSION_KEYWORDS:
            statement.plan()
            try:
                with statement.binder.without_functions([function]):
                    statement.plan()
            except BindError:
                found.append(name)
    return found


def _name_of(use: Json) -> str:
    return trees.shown_call(use) if "function_name" in use else str(use["column_names"][-1])


def refuse_session(statement: Statement) -> None:
    """Before it is bound, since an evaluator lacks some of these functions."""
    calls = trees.nodes(statement.tree, "FUNCTION")
    uses = [
        call for call in calls if re.fullmatch(_SESSION_FUNCTIONS, fold(call["function_name"]).removeprefix("_pg_"))
    ]
    for use in uses + _keywords_used(statement):
        raise statement.fault(
            f"{_name_of(use)} does not tell of the analyst, since this SQL runs apart from every session. Give each "
            "group of users a role of its own, and write the value into that role's SQL.",
            use,
        )
    for use in trees.calls(statement.tree, "stats"):
        problem = "stats() tells of the rows that the SQL leaves out. Use min() and max()."
        raise statement.fault(problem, use)


def _reads_clock(function: str, argument_count: int) -> bool:
    """With one argument, age() counts up to today."""
    return function in _CLOCK_FUNCTIONS or (function, argument_count) == ("age", 1)


def _refuse_clock(statement: Statement) -> None:
    """Only the plan shows what else comes to such a call, as 'today'::date does."""
    calls, bound = trees.nodes(statement.tree, "FUNCTION"), trees.expressions(statement.plan())
    places = [
        call["query_location"]
        for call in calls
        if _reads_clock(fold(call["function_name"]), len(call["arguments"]) + bool(call["schema"]))
    ]
    if places or any(_reads_clock(trees.function_of(each), len(each.get("children", ()))) for each in bound):
        raise statement.definition.fault(
            "now(), current_date and their kin would keep the time at which the view was loaded, so its rows would go "
            "out of date. Make it an approved query, write a fixed date, or accept that with frozen_clock = true in "
            "the role.",
            places[0] if places else None,
            statement.sql,
        )


def require_clear(statement: Statement) -> None:
    definition = statement.definition
    if control := re.search("[\b\f]", definition.sql):
        problem = "TOML has made a control character of its \\b or \\f. Put SQL with backslashes between ''' and '''."
        raise definition.fault(problem, len(definition.sql[: control.start()].encode()))
    if definition.is_view and not definition.has_frozen_clock:
        _refuse_clock(statement)
