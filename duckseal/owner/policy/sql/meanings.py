"""Refuses SQL that binds, but would not mean on a server what its writer is likely to think."""

import re

from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import trees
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
_CLOCK_FUNCTIONS = (
    *("ago", "clock_timestamp", "now", "statement_timestamp", "timeofday", "today", "transaction_timestamp"),
    *_CLOCK_KEYWORDS.values(),
)
_GOES_OUT_OF_DATE = (
    "would keep the time at which the view was loaded, so its rows would go out of date. Make it an approved query, "
    "write a fixed date, or accept that with frozen_clock = true in the role."
)


def _keywords_used(statement: Statement, keywords: dict[str, str]) -> list[Json]:
    """Such a word may also name a column, which only the binder can tell."""
    found = []
    for name in trees.nodes(statement.tree, "COLUMN_REF"):
        if function := keywords.get(fold(name["column_names"][-1])):
            statement.plan()
            try:
                with statement.binder.without_functions([function]):
                    statement.plan()
            except BindError:
                found.append(name)
    return found


def _name_of(use: Json) -> str:
    return f"{use['function_name'].removeprefix('_pg_')}()" if "function_name" in use else str(use["column_names"][-1])


def refuse_session(statement: Statement) -> None:
    """Before it is bound, since an evaluator lacks some of these functions."""
    calls = trees.nodes(statement.tree, "FUNCTION")
    uses = [
        call for call in calls if re.fullmatch(_SESSION_FUNCTIONS, fold(call["function_name"]).removeprefix("_pg_"))
    ]
    for use in uses + _keywords_used(statement, _SESSION_KEYWORDS):
        raise statement.fault(
            f"{_name_of(use)} does not tell of the analyst, since this SQL runs apart from every session. Give each "
            "group of users a role of its own, and write the value into that role's SQL.",
            use,
        )
    for use in trees.calls(statement.tree, "stats"):
        problem = "stats() tells of the rows that the SQL leaves out. Use min() and max()."
        raise statement.fault(problem, use)


def _refuse_clock(statement: Statement) -> None:
    # With one argument, age() counts up to today.
    ages = [call for call in trees.calls(statement.tree, "age") if len(call["arguments"]) + bool(call["schema"]) == 1]
    for use in trees.calls(statement.tree, *_CLOCK_FUNCTIONS) + ages + _keywords_used(statement, _CLOCK_KEYWORDS):
        raise statement.fault(f"{_name_of(use)} {_GOES_OUT_OF_DATE}", use)
    # The translation of something else may read the clock, as that of 'today'::date does.
    if any(trees.function_of(bound) in _CLOCK_FUNCTIONS for bound in trees.expressions(statement.plan())):
        raise statement.definition.fault(f"it reads the clock. That {_GOES_OUT_OF_DATE}")


def require_clear(statement: Statement) -> None:
    definition = statement.definition
    if control := re.search("[\b\f]", definition.sql):
        problem = "TOML has made a control character of its \\b or \\f. Put SQL with backslashes between ''' and '''."
        raise definition.fault(problem, len(definition.sql[: control.start()].encode()))
    if definition.is_view and not definition.has_frozen_clock:
        _refuse_clock(statement)
