"""Breaks the ties of an ORDER BY within a window or an aggregate, as ties.py does for that of a query."""

from collections.abc import Callable

from duckseal.base.quoting import sql_name
from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import row_orders, trees
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.row_orders import RowOrder, Stages
from duckseal.owner.policy.sql.statement import Statement

_NUMBERING = ("ntile", "row_number")
_NEIGHBOURS = ("lag", "lead")
# They go by which rows are tied, whatever their frame.
BY_PEERS = ("cume_dist", "dense_rank", "fill", "percent_rank", "rank", "rank_dense")
# json_agg() and its kin are translated to list().
COLLECTING = ("_pg_string_agg", "array_agg", "group_concat", "list", "listagg", "string_agg")


def _own(query: Json, find: Callable[[object], list[Json]]) -> list[Json]:
    """What `find` finds in a query's expressions, but not in its subqueries."""
    return trees.outside_queries([query["select_list"], query["having"], query["qualify"], query["modifiers"]], find)


def _query(tree: Json, number: int) -> Json:
    return trees.numbered(tree)[number]


def takes_more_terms(window: Json) -> bool:
    """Whether it tells tied rows apart, and means the same once they are tied no more.

    RANGE, GROUPS, EXCLUDE TIES and EXCLUDE GROUP take or leave tied rows together, so more terms change their frames.
    """
    name, start, end = fold(window["function_name"]), window["start"], window["end"]
    if name in BY_PEERS or window["exclude_clause"] in ("GROUP", "TIES"):
        return False
    if name in (*_NUMBERING, *_NEIGHBOURS) and not window["arg_orders"]:  # These have no use for their frame.
        return bool(window["orders"]) or name in _NUMBERING
    if not window["orders"]:
        return False
    if trees.has_rows_frame(window):
        return True
    if name not in ("first_value", "last_value", "nth_value") or start != "UNBOUNDED_PRECEDING":
        return False
    takes_first_row = name == "first_value" and not window["ignore_nulls"] and not window["arg_orders"]
    is_up_to_here = end == "CURRENT_ROW_RANGE" and window["exclude_clause"] == "NO_OTHER"
    return end == "UNBOUNDED_FOLLOWING" or (takes_first_row and is_up_to_here)


def _must_break(statement: Statement, query: Json, call: Json, rows: RowOrder) -> bool:
    """For a window function or an aggregate that tells tied rows apart."""
    if call["class"] == "WINDOW":
        orders, keys, advice = call["orders"], call["partitions"], "Put an ORDER BY in its OVER ()"
    else:
        orders, keys, advice = call["order_bys"]["orders"], query["group_expressions"], "Put an ORDER BY in the call"
        if query["aggregate_handling"] == "FORCE_AGGREGATES":  # GROUP BY ALL
            keys = [selected for selected in query["select_list"] if selected["type"] == "COLUMN_REF"]
    terms = row_orders.deciding(query, [each["expression"] for each in orders], keys)
    if rows.is_constant or (rows.is_sorted and row_orders.counts_in_passing(call)):
        return False
    # Distinct values have no order to keep, unless the owner has tried to give them one.
    if call["class"] == "WINDOW" or not call["distinct"] or rows.is_sorted:
        row_orders.require_own_order(statement, trees.shown_call(call), rows, terms, advice)
    return True


def _term(expression: Json) -> Json:
    return {"type": "ORDER_DEFAULT", "null_order": "ORDER_DEFAULT", "expression": expression | {"alias": ""}}


def _shown_by(statement: Statement, query: Json) -> list[Json]:
    """The values that a query selects. A `*` stands for the columns of the whole statement's result."""
    shown = []
    for selected in query["select_list"]:
        if trees.nodes(selected, "STAR"):
            shown += [statement.binder.expression(sql_name(name)) for name, _ in statement.columns()]
        else:
            shown.append(selected)
    shown += [each["expression"] for window in _own(query, trees.windows) for each in window["arguments"][:1]]
    return [value for value in shown if not trees.windows(value) and not trees.nodes(value, "SUBQUERY")]


def _in_windows(statement: Statement, number: int, rows: RowOrder) -> Statement:
    query = _query(statement.tree, number)
    chosen = [
        place
        for place, window in enumerate(_own(query, trees.windows))
        if takes_more_terms(window) and _must_break(statement, query, window, rows)
    ]
    if not chosen:
        return statement
    reads = statement.reads()
    for shown in _shown_by(statement, query):
        tree = statement.tree_to_change()
        windows = _own(_query(tree, number), trees.windows)
        for window in (windows[place] for place in chosen):
            window["orders"].append(_term(shown))
            if window["start"].endswith("ING_RANGE") or window["end"].endswith("ING_RANGE"):
                # Such a frame allows only one term, and the function does not use it.
                window.update(start="UNBOUNDED_PRECEDING", end="CURRENT_ROW_RANGE", start_expr=None, end_expr=None)
        try:
            if (longer := statement.rewritten(tree)).reads() == reads:
                statement = longer
        except BindError:  # A window cannot be sorted by everything that is selected, such as by unnest().
            continue
    return statement


def sorted_afterwards(query: Json) -> set[int]:
    """The identities of the lists that WITHIN GROUP is translated to."""
    return {id(call["arguments"][0]["expression"]) for call in trees.calls(query, "_sorted")}


def _value_of(call: Json, rows: RowOrder) -> list[Json]:
    """What an aggregate gathers. A quantile has that in its WITHIN GROUP, and only constants as arguments."""
    first = [each["expression"] for each in call["arguments"][:1]]
    if [value["type"] for value in first] == ["POSITIONAL_REFERENCE"]:  # The parser makes this of ARRAY(SELECT ...).
        keeps_given_order = rows.elements or (rows.is_given and not call["order_bys"]["orders"])
        return [] if keeps_given_order else first
    return first if trees.nodes(first, "COLUMN_REF") and not trees.nodes(first, "SUBQUERY", "STAR") else []


def _in_aggregates(statement: Statement, number: int, rows: RowOrder) -> Statement:
    """All of a query's get the same terms, so that their lists still line up."""
    tree = statement.tree_to_change()
    query = _query(tree, number)
    not_shown = sorted_afterwards(query)  # Their values must not decide the order of others.
    calls = [
        call
        for call in _own(query, lambda part: trees.nodes(part, "FUNCTION"))
        if call["order_bys"]["orders"] or fold(call["function_name"]) in COLLECTING
        if id(call) not in not_shown
        if _value_of(call, rows) and _must_break(statement, query, call, rows)
    ]
    shared = [value for call in calls if not call["distinct"] for value in _value_of(call, rows)]
    for call in calls:
        call["order_bys"]["orders"] += map(_term, _value_of(call, rows) if call["distinct"] else shared)
    return statement.rewritten(tree) if calls else statement


def broken(statement: Statement, stages: list[Stages]) -> Statement:
    """A list or a row number without an ORDER BY has nothing but ties, unless the rows were given an order."""
    for number, query in enumerate(trees.numbered(statement.tree)):
        if query["type"] == "SELECT_NODE":
            statement = _in_aggregates(statement, number, stages[number].aggregates)
            statement = _in_windows(statement, number, stages[number].windows)
    return statement
