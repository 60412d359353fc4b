"""The calls in translated SQL whose meaning a server chooses by the types of their arguments.

One is written _pg_call(_pg_hold('name', a, b), _pg_expansion()). In a parsed statement it stands as name(a, b), with
`is_typed` set, so that whatever looks for a function by its name finds it.
"""

import copy

from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import trees

EXAMPLE = "_pg_call(_pg_hold('name'), _pg_expansion())"
# PostgreSQL's numeric, where no DECIMAL can hold its values.
NUMERIC = "pg_numeric"


def found_in(tree: Json) -> list[Json]:
    return [call for call in trees.nodes(tree, "FUNCTION") if call.get("is_typed")]


def simplify(tree: Json) -> None:
    for call in trees.calls(tree, "_pg_call"):
        held = call["arguments"][0]["expression"] if call["arguments"] else {}
        if held.get("function_name") == "_pg_hold" and held["arguments"]:
            name, *arguments = held["arguments"]
            if literal := name["expression"].get("literal"):
                call.update(function_name=literal["text"], arguments=arguments, is_typed=True)


def spell_out(tree: Json, example: Json) -> None:
    """`example` is `EXAMPLE`, as DuckDB parses it."""
    for call in found_in(tree):
        spelled = copy.deepcopy(example) | {"alias": call["alias"]}
        held = spelled["arguments"][0]["expression"]["arguments"]
        held[0]["expression"]["literal"]["text"] = call["function_name"]
        held += call["arguments"]
        call.clear()
        call.update(spelled)


def kernel_of(bound: Json) -> str:
    """The name of the server's own function that an expression of a plan runs, if it runs one."""
    if trees.function_of(bound) != "_pg_run":
        return ""
    return str(bound["children"][0]["value"]["value"]).partition("(")[0].lstrip("_")
