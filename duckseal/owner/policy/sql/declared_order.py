"""Refuses SQL whose result would still go by the places of rows, once a declared order has made those a ranking.

The order may be by a column that the SQL does not show. The ties that can be broken have been by now.
"""

import re
from collections.abc import Iterator, Mapping

from duckseal.dataset import order
from duckseal.dataset.names import fold
from duckseal.dataset.table import Table
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import function_ties, row_orders, trees
from duckseal.owner.policy.sql.binder import Binder
from duckseal.owner.policy.sql.statement import Statement

# The aggregates that give the same for rows in any order, but for the last bits of a float.
_IN_ANY_ORDER = re.compile(
    "(_pg_)?(approx_count_distinct|avg|bit_(and|or|xor)|bitstring_agg|bool_(and|or)|corr|count|count_?if|count_star"
    "|covar_(pop|samp)|decimal_average|entropy|favg|fsum|histogram|histogram_exact|kahan_sum|kurtosis(_pop)?|mad|max"
    r"|mean|median|min|product|quantile(_cont|_disc)?|percentile_(cont|disc)|regr_\w+|sem|skewness"
    "|stddev(_pop|_samp)?|sum|sumkahan|var_(pop|samp)|variance)"
)
_JOINS_BY_PLACE = {"ASOF": "an ASOF JOIN", "POSITIONAL": "a POSITIONAL JOIN"}


def _aggregates_by_place(binder: Binder) -> set[str]:
    """With the macros that call one, such as json_group_array()."""
    listed = binder.functions
    names = {name for name, kind, _ in listed if kind == "aggregate" and not _IN_ANY_ORDER.fullmatch(name)}
    calls_one = re.compile(rf'\b({"|".join(names)})"?\(')
    return names | {name for name, kind, body in listed if kind == "macro" and calls_one.search(body)}


def _sorts_its_values(call: Json, orders: list[Json]) -> bool:
    def form(expression: Json) -> object:
        return trees.without_places(expression | {"alias": ""})

    return bool(call["arguments"]) and form(call["arguments"][0]["expression"]) in [
        form(term["expression"]) for term in orders
    ]


def _goes_by_place(window: Json) -> bool:
    name = fold(window["function_name"])
    if name in function_ties.BY_PEERS or function_ties.takes_more_terms(window):
        return False
    if trees.has_rows_frame(window):
        return True
    return not (_IN_ANY_ORDER.fullmatch(name) or _sorts_its_values(window, window["arg_orders"]))


def _in_query(query: Json, by_place: set[str]) -> Iterator[tuple[str, str]]:
    own = [part for name, part in query.items() if name not in ("cte_map", "from_table")]
    harmless = function_ties.sorted_afterwards(query)
    for call in trees.outside_queries(own, lambda part: trees.nodes(part, "FUNCTION")):
        is_harmless = id(call) in harmless or _sorts_its_values(call, call["order_bys"]["orders"])
        if fold(call["function_name"]) in by_place and not is_harmless:
            yield trees.shown_call(call), "Use min(), max(), or an aggregate with an ORDER BY in its call"
    for window in filter(_goes_by_place, trees.outside_queries(own, trees.windows)):
        yield f"{trees.shown_call(window)} OVER", "Give its window an ORDER BY and a ROWS frame"


def _queries_over_tables(statement: Statement) -> list[Json]:
    """One without a FROM counts too, since its aggregates may be over the rows of the query around it."""
    staged = zip(trees.numbered(statement.tree), row_orders.of_queries(statement), strict=True)
    others = {id(query) for query, stages in staged if not stages.aggregates.has_table}
    queries = trees.nodes(statement.tree, "SELECT_NODE")
    return [query for query in queries if id(query) not in others or query["from_table"]["type"] == "EMPTY"]


def _by_place(statement: Statement) -> Iterator[tuple[str, str]]:
    """What goes by the places of rows, and what to write instead."""
    by_place = _aggregates_by_place(statement.binder)
    for query in _queries_over_tables(statement):
        yield from _in_query(query, by_place)
    for pivot in trees.nodes(statement.tree, "PIVOT"):
        for call in trees.nodes(pivot["aggregates"], "FUNCTION"):
            if fold(call["function_name"]) in by_place:
                yield f"{trees.shown_call(call)} in a PIVOT", "Use min() or max()"
    if any(query["key_targets"] for query in trees.nodes(statement.tree, "RECURSIVE_CTE_NODE")):
        yield "USING KEY", "Use GROUP BY"
    for join in trees.nodes(statement.tree, "JOIN"):
        if join["ref_type"] in _JOINS_BY_PLACE:
            yield _JOINS_BY_PLACE[join["ref_type"]], "Use a subquery with ORDER BY and LIMIT, or join by row_number()"
    if trees.has_sample(statement.tree):
        yield "a sample", "Filter by hash() of a column that it shows"


def require_unseen(statement: Statement, tables: Mapping[str, Table]) -> None:
    """`tables` are those that it reads."""
    ordered = next((name for name, table in tables.items() if table.order), None)
    if ordered is None:
        return
    columns = order.spelled(tables[ordered].order)
    for what, advice in _by_place(statement):
        raise statement.definition.fault(
            f'{what} takes rows as they are stored, and "{ordered}" is stored by {columns}. '
            f"The result could show how its rows rank in that. {advice}."
        )


def require_unseen_by_others(statement: Statement) -> None:
    """For an agreement. Any party may declare an order later, and the others would not know."""
    for what, advice in _by_place(statement):
        raise statement.definition.fault(
            f"{what} takes rows as they are stored, which could show how a party has sorted its table. {advice}."
        )
