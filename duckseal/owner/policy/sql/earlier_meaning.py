"""Refuses SQL of a policy before version 3 that would hide less now that it has PostgreSQL's meaning.

substr(phone, -4) was the last four digits, and is now all of them. Today's rows need not show such a change.
"""

import re

from duckseal.owner.json_files import Json
from duckseal.owner.policy.definitions import MAY_SHOW_MORE
from duckseal.owner.policy.sql import trees, typed_calls
from duckseal.owner.policy.sql.statement import Statement

_MATCHES = ("~", "!~", "~*", "!~*")


def _takes_from_list(statement: Statement) -> bool:
    """A subscript of a text still counts from its end."""
    return any(typed_calls.kernel_of(bound) == "at_least" for bound in trees.expressions(statement.plan()))


def _problem_of(statement: Statement, call: Json) -> str | None:
    name = call["function_name"]
    further = [statement.binder.text_of(argument["expression"]) for argument in call["arguments"][1:]]
    second = further[0] if further else ""
    if (name in _MATCHES and not re.fullmatch(r"'\^[^|]*\$'", second)) or name == "similar to":
        return (
            "~ and SIMILAR TO matched a whole text with DuckDB's patterns. Write regexp_full_match(x, pattern) for "
            "that, or regexp_like(x, pattern) to match any part."
        )
    if name == "regexp_matches":
        return "regexp_matches() was a test, and now gives what matches. Write regexp_like(x, pattern)."
    if (name in _MATCHES or name.startswith("regexp_")) and re.search(r"(?i)\\b", second):
        return r"\b and \B in a pattern were about the edges of words. Write \y and \Y."
    if name.removeprefix("!") in ("~~", "~~*") and len(further) == 1 and "\\" in second:
        return "a backslash after LIKE was an ordinary character. Add ESCAPE ''."
    if name in ("->", "->>") and second.startswith(("'$", "'/")):
        return "-> and ->> took a path, and now take a key. Write json_extract() or json_extract_string()."
    if name in ("substr", "substring") and any(re.match(r"\(*-", each) for each in further):
        return "a negative number in substr() counted from the end. Write right(x, n) or main.substr(x, start)."
    is_negative = name in ("subscript", "slice") and any(re.match(r"\(*-", each) for each in further)
    if is_negative and _takes_from_list(statement):
        return "a negative subscript counted from a list's end. Write list_extract() or list_slice()."
    return None


def require_same(statement: Statement) -> None:
    if not statement.definition.is_before_version_3:
        return
    for call in typed_calls.found_in(statement.tree):
        if problem := _problem_of(statement, call):
            raise statement.fault(f"{MAY_SHOW_MORE}: {problem}", call)
