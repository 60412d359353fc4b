"""Makes the owner's SQL decide which rows come first. DuckDB would go by their place in the files, which is hidden."""

import re

from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import row_orders, trees
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.row_orders import RowOrder, Stages
from duckseal.owner.policy.sql.statement import Statement

_PAST_ALL_COLUMNS = 2**31 - 1


def is_ordered(statement: Statement) -> bool:
    return trees.modifier(statement.tree["statements"][0]["node"], "ORDER") is not None


def _picks_rows(query: Json) -> bool:
    distinct = trees.modifier(query, "DISTINCT")
    return bool(trees.modifier(query, "LIMIT") or (distinct and distinct["distinct_on_targets"]))


def _is_by_all(order: Json) -> bool:
    """ORDER BY ALL leaves no ties, and takes no further term."""
    first, *others = (term["expression"] for term in order["orders"])
    return not others and first["type"] == "STAR" and not (first["expr"] or first["exclude_list"])


def _sorted_by(statement: Statement, number: int, columns: list[int]) -> Statement:
    """With those columns of its result at the end of the ORDER BY of its `number`th query."""
    tree = statement.tree_to_change()
    query = trees.numbered(tree)[number]
    (added,) = trees.nodes(
        statement.binder.parse(f"SELECT 1 ORDER BY {', '.join(map(str, columns))}"), "ORDER_MODIFIER"
    )
    if order := trees.modifier(query, "ORDER"):
        order["orders"] += added["orders"]
    else:
        query["modifiers"].insert(int(trees.modifier(query, "DISTINCT") is not None), added)
    return statement.rewritten(tree)


def _width(statement: Statement, number: int) -> int:
    """Only the binder knows what a `*` stands for, and it tells that of an inner query only in this error."""
    try:
        _sorted_by(statement, number, [_PAST_ALL_COLUMNS]).plan()
    except BindError as error:
        if found := re.search(r"should be between 1 and (\d+)", str(error)):
            return int(found[1])
        raise
    return 0  # It is in a WITH clause that nothing uses.


def _without_ties(statement: Statement, number: int) -> Statement:
    """A column that is otherwise not read cannot change the result, and sorting by it would tell of its values."""
    reads, columns = statement.reads(), list(range(1, _width(statement, number) + 1))
    if columns and _sorted_by(statement, number, columns).reads() != reads:
        columns = [column for column in columns if _sorted_by(statement, number, [column]).reads() == reads]
    return _sorted_by(statement, number, columns) if columns else statement


def _refuse_distinct_by_other_column(statement: Statement) -> None:
    for distinct in trees.nodes(statement.plan(), "LOGICAL_DISTINCT"):
        values, count = distinct["children"][0].get("expressions", []), len(distinct["distinct_targets"])
        selected = {value["index"] for value in values[:count] if value["type"] == "BOUND_REF"}
        sorted_by = {use["index"] for use in trees.nodes(values[count:], "BOUND_REF")}
        if distinct["distinct_type"] == "DISTINCT" and not sorted_by <= selected:
            raise statement.definition.fault(
                "SELECT DISTINCT is sorted by a value that it does not select, which DuckDB takes from any one of the "
                "equal rows. Use GROUP BY, and sort by min() or max() of that value."
            )


def _must_break(statement: Statement, query: Json, rows: RowOrder) -> bool:
    order, terms = trees.modifier(query, "ORDER"), row_orders.modifier_terms(query)
    if rows.is_constant or (order and _is_by_all(order)):
        return False
    if _picks_rows(query):
        keys = (trees.modifier(query, "DISTINCT") or {}).get("distinct_on_targets", [])
        deciding = row_orders.deciding(query, terms, keys)
        what = "a DISTINCT ON" if keys else "a LIMIT"
        row_orders.require_own_order(statement, what, rows, deciding, "Put the ORDER BY beside it")
        return True
    if query is statement.tree["statements"][0]["node"]:
        return order is not None and not statement.definition.is_view  # A view is sorted afresh.
    return order is not None and row_orders.sorts_elements(rows, terms)


def broken(statement: Statement, stages: list[Stages]) -> Statement:
    """Wherever an order shows or picks rows, its ties are broken by that query's own columns, from the left."""
    _refuse_distinct_by_other_column(statement)
    result = statement
    for number, query in enumerate(trees.numbered(statement.tree)):
        if _must_break(statement, query, stages[number].modifiers):
            result = _without_ties(result, number)
    return result
