"""min_group: gives the SQL a last column with the size of each row's group, by which a server drops the small ones.

That size is the least number of units that any of the row's aggregates draws on. A group of 1,000 people with three
buyers has a revenue that is about three people.
"""

import copy
import re
from collections.abc import Iterator

from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import trees
from duckseal.owner.policy.sql.binder import Binder, BindError
from duckseal.owner.policy.sql.lineage import Lineage, UnknownOperator
from duckseal.owner.policy.sql.statement import Statement

# The others give the value of one row, or of each.
_COUNTING = re.compile("(_pg_)?(approx_count_distinct|count|count_star|regr_count)")
_ALLOWED = re.compile(
    rf"{_COUNTING.pattern}|(_pg_)?(avg|corr|count_?if|covar_(pop|samp)|decimal_average|mean|regr_\w+|stddev(_pop|_samp)?"
    "|sum(_no_overflow)?|var_(pop|samp)|variance)"
)
# Among zeros, one other value can be worked out from a sum, a mean or a spread.
_IS_NOT_ZERO = (
    "x IS NOT NULL AND TRY_CAST(x AS DOUBLE) IS DISTINCT FROM 0 "
    "AND (typeof(x) <> 'INTERVAL' OR TRY_CAST(x AS INTERVAL) <> CAST('0 days' AS INTERVAL))"
)
# The count of units would get other values than the aggregate.
_BY_CHANCE = ("_pg_clock", "gen_random_uuid", "random", "uuid", "uuidv4", "uuidv7")
# What may stand between the result and the grouping.
_ROW_BY_ROW = ("LOGICAL_FILTER", "LOGICAL_MATERIALIZED_CTE", "LOGICAL_ORDER_BY", "LOGICAL_PROJECTION")
_AFTERWARDS = "Leave that to those who read the result."


def _outermost(tree: Json) -> Json:
    node: Json = tree["statements"][0]["node"]
    return node


def _results_of(query: Json) -> list[object]:
    """Its parts that are computed once for each group."""
    return [query["select_list"], query["having"], query["qualify"], query["modifiers"]]


def _shape_problems(query: Json) -> Iterator[str]:
    if query["type"] != "SELECT_NODE":
        yield "cannot be a UNION or its kin. Make each part a view or query of its own."
    if len(query["group_sets"]) > 1:
        yield "cannot have ROLLUP, CUBE or GROUPING SETS, whose totals would show the dropped groups. Use GROUP BY."
    if trees.modifier(query, "LIMIT") or trees.modifier(query, "DISTINCT"):
        yield f"cannot have LIMIT or DISTINCT, which would come before the small groups are dropped. {_AFTERWARDS}"
    if trees.nodes(_results_of(query), *trees.QUERIES):
        yield "cannot have a subquery outside FROM and WHERE, since nothing counts its units. Take that out."
    if trees.windows(_results_of(query)):
        yield f"cannot have a window function, which would take in the dropped groups. {_AFTERWARDS}"


def _aggregate_names(binder: Binder) -> set[str]:
    """With the macros that come to one."""
    names, known = {name for name, kind, _ in binder.functions if kind == "aggregate"}, set[str]()
    while names != known:
        known, calls_one = set(names), re.compile(rf'\b({"|".join(names)})"?\(')
        names |= {name for name, kind, body in binder.functions if kind == "macro" and calls_one.search(body)}
    return names


def _as_written(argument: Json) -> Json:
    """Without what its translation has put around it."""
    while argument.get("is_typed") and argument["function_name"].startswith(("_for ", "::float8")):
        argument = argument["arguments"][0]["expression"]
    return argument


def _conditions(statement: Statement, call: Json) -> list[Json]:
    """For a row to count towards that aggregate."""
    name = fold(call["function_name"])
    if not _ALLOWED.fullmatch(name):
        problem = f"with min_group, {trees.shown_call(call)} could show the value of a single unit."
        raise statement.fault(f"{problem} Use count(), sum(), avg(), stddev() or their kin.", call)
    if trees.nodes(call, "STAR"):
        raise statement.fault("with min_group, an aggregate has to name its column.", call)
    if call["schema"]:  # In x.sum(), only the binder can tell that x is an argument.
        advice = f"Write {name.removesuffix('_star')}(x), with all its arguments inside."
        raise statement.fault(f"with min_group, an aggregate cannot follow a dot. {advice}", call)
    test = "x IS NOT NULL" if _COUNTING.fullmatch(name) else _IS_NOT_ZERO
    arguments = (_as_written(each["expression"]) for each in call["arguments"])
    template = statement.binder.expression(test)
    tests = [trees.substituted(template, each) for each in arguments if each["type"] != "VALUE_CONSTANT"]
    return [*filter(None, [call["filter"]]), *tests]


def _unit(statement: Statement) -> Json:
    assert statement.definition.least_group is not None
    written = statement.definition.least_group.unit
    try:
        (parsed,) = statement.binder.parse(f"SELECT {written}")["statements"]
        (unit,) = parsed["node"]["select_list"]
        if unit["type"] == "COLUMN_REF" and not unit["alias"] and parsed["node"]["from_table"]["type"] == "EMPTY":
            return dict(unit)
    except (BindError, KeyError, ValueError):
        pass
    place = statement.definition.place
    raise place.refusal("unit", written, 'It takes one column, as the outermost SELECT would name it: "o.customer".')


def _count(binder: Binder, unit: Json, conditions: list[Json]) -> Json:
    count: Json = trees.substituted(binder.expression("count(DISTINCT x)"), unit)
    if conditions:
        count["filter"] = binder.expression("true AND true")
        count["filter"]["children"][1:] = conditions
    return count


def with_sizes(statement: Statement) -> Statement:
    binder, tree = statement.binder, statement.tree_to_change()
    query, unit = _outermost(tree), _unit(statement)
    for problem in _shape_problems(query):
        raise statement.definition.fault(f"with min_group, its outermost SELECT {problem}")
    calls = trees.calls(_results_of(query), *_aggregate_names(binder))
    if not calls and not query["group_expressions"] and query["aggregate_handling"] != "FORCE_AGGREGATES":
        raise statement.definition.fault("with min_group, its outermost SELECT needs an aggregate or a GROUP BY.")
    counts = [_count(binder, unit, _conditions(statement, call)) for call in calls] or [_count(binder, unit, [])]
    different = {str(trees.without_places(count)): count for count in counts}
    size = binder.expression('least(0) AS "size of the group"')
    size["arguments"] = [{"name": "", "expression": copy.deepcopy(count)} for count in different.values()]
    query["select_list"].append(size)
    return statement.rewritten(tree)


def _require_plain_grouping(plain: Statement, sized: Statement) -> None:
    """By the plan, which also has whatever a macro or a typed call has become."""
    step = sized.plan()
    while step["type"] in _ROW_BY_ROW:
        step = step["children"][-1]
    is_grouping = step["type"] == "LOGICAL_AGGREGATE_AND_GROUP_BY" and all(
        _ALLOWED.fullmatch(trees.function_of(each)) for each in step["expressions"]
    )
    if not is_grouping or [kind for _, kind in sized.columns()[:-1]] != [kind for _, kind in plain.columns()]:
        raise plain.definition.fault("min_group cannot count the units of this SQL. End it with a plain GROUP BY.")
    for bound in trees.expressions(step["expressions"]):
        if trees.function_of(bound) in _BY_CHANCE:
            advice = "Compute that value in a subquery in FROM."
            raise plain.definition.fault(f"with min_group, an aggregate cannot take its rows by chance. {advice}")


def checked_unit(plain: Statement, sized: Statement) -> str:
    """TABLE.COLUMN. A subquery could give that name to a row's number, so it is followed back to its table."""
    _require_plain_grouping(plain, sized)
    tree = plain.tree_to_change()
    blank = _outermost(plain.binder.parse("SELECT 1"))
    kept = ("cte_map", "from_table")
    _outermost(tree).update({part: blank[part] for part in blank if part not in kept}, select_list=[_unit(plain)])
    try:
        column = Lineage(plain.rewritten(tree).plan()).unchanged_column(0)
    except (BindError, UnknownOperator):
        column = None
    if column is None:
        assert plain.definition.least_group is not None
        advice = "It takes a column of one of the tables, which has to reach the outermost FROM unchanged."
        raise plain.definition.place.refusal("unit", plain.definition.least_group.unit, advice)
    return column
