"""Works out which order the rows of each query have been given, so that breaking ties does not replace it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import trees
from duckseal.owner.policy.sql.statement import Statement

# In a select list, these make a row of each element.
_UNNESTING = ("generate_subscripts", "regexp_split_to_table", "unlist", "unnest")
_JSON_COLUMNS = ("atom", "fullkey", "key", "path", "value")


@dataclass(frozen=True)
class RowOrder:
    # Whether the rows come from a table, whose order is hidden.
    has_table: bool = False
    # Whether the SQL has given them an order, as with ORDER BY, VALUES or UNION ALL.
    is_given: bool = False
    # Whether that is an ORDER BY, and nothing has moved the rows since.
    is_sorted: bool = False
    # If they are the elements of values, and not yet sorted as such: the names under which those can be sorted.
    elements: frozenset[str] = frozenset()

    @property
    def is_constant(self) -> bool:
        return not self.has_table and not self.elements


@dataclass(frozen=True)
class Stages:
    """The rows of one query, as each of its parts gets them."""

    aggregates: RowOrder
    windows: RowOrder
    modifiers: RowOrder


# The results of the WITH clauses that are in reach, by folded name.
Scope = Mapping[str, RowOrder]


def _mixed(orders: Iterable[RowOrder]) -> RowOrder:
    parts = list(orders)
    elements = frozenset[str]().union(*(part.elements for part in parts))
    return RowOrder(any(part.has_table for part in parts), any(part.is_given for part in parts), False, elements)


def _renamed(order: RowOrder, names: Iterable[str]) -> RowOrder:
    return replace(order, elements=order.elements | set(map(fold, names))) if order.elements else order


def _unnests(expression: object) -> list[Json]:
    return trees.outside_queries(expression, lambda part: trees.calls(part, *_UNNESTING))


def meant_by(query: Json, term: Json) -> Json:
    """A term of a query's ORDER BY, GROUP BY or DISTINCT ON may be the number or the alias of a selected value."""
    selected: list[Json] = query.get("select_list", [])
    if (number := trees.ordinal(term)) is not None and number <= len(selected):
        stars = trees.nodes(selected[:number], "STAR")
        return stars[0] if stars else selected[number - 1]
    if term["type"] == "COLUMN_REF" and len(term["column_names"]) == 1:
        return next((each for each in selected if fold(each["alias"]) == fold(term["column_names"][0])), term)
    return term


def _form(query: Json, term: Json) -> object:
    meant = meant_by(query, term)
    return (
        fold(meant["column_names"][-1])
        if meant["type"] == "COLUMN_REF"
        else trees.without_places(meant | {"alias": ""})
    )


def deciding(query: Json, terms: list[Json], keys: list[Json]) -> list[Json]:
    """Those terms of an order that can tell rows apart which have equal `keys`."""
    equal = [_form(query, key) for key in keys]
    varying = ("COLUMN_REF", "FUNCTION", "POSITIONAL_REFERENCE", "STAR")
    return [
        term for term in terms if trees.nodes(term, *varying) or trees.windows(term) if _form(query, term) not in equal
    ]


def modifier_terms(query: Json) -> list[Json]:
    order = trees.modifier(query, "ORDER")
    terms = [each["expression"] for each in order["orders"]] if order else []
    if "select_list" not in query:  # Of a UNION, in which a number stands for a column that has no expression.
        return [term if trees.ordinal(term) is None else {"type": "STAR", "alias": ""} for term in terms]
    return [term if trees.ordinal(term) is None else meant_by(query, term) for term in terms]


def sorts_elements(order: RowOrder, terms: list[Json]) -> bool:
    """Whether those terms say in which order the elements of one value come, if the rows are such."""
    is_by_place = trees.nodes(terms, "STAR", "POSITIONAL_REFERENCE")
    return not order.elements or bool(is_by_place or _unnests(terms) or trees.column_names(terms) & order.elements)


def counts_in_passing(call: Json) -> bool:
    """row_number() OVER () takes rows as they come. Other windows, and aggregates, lose the order in large tables."""
    return (
        call["class"] == "WINDOW"
        and fold(call["function_name"]) == "row_number"
        and not any(call[part] for part in ("partitions", "orders", "arg_orders"))
    )


def require_own_order(statement: Statement, what: str, order: RowOrder, terms: list[Json], advice: str) -> None:
    """Before ties are broken after `terms`. They would be broken in place of an order that the owner may rely on."""
    if not sorts_elements(order, terms):
        raise statement.definition.fault(
            f"{what} relies on the order of a value's elements, which need not last. Number them, as in FROM "
            f"unnest(words) WITH ORDINALITY AS t(word, n). {advice}, with that number or the element in it."
        )
    if order.is_given and not terms:
        raise statement.definition.fault(
            f"{what} relies on the order of an inner ORDER BY, a window, a UNION ALL or a list of rows, which need not "
            f"last. {advice}."
        )


class _Walk:
    def __init__(self, statement: Statement) -> None:
        # By the identity of a query's node.
        self.stages: dict[int, Stages] = {}
        # unnest() of a struct makes columns, and no rows.
        self._unnests_lists = bool(trees.nodes(statement.plan(), "LOGICAL_UNNEST"))
        self._result(statement.tree["statements"][0]["node"], {})

    def _source(self, source: Json, scope: Scope) -> RowOrder:
        kind, order = source["type"], RowOrder()
        if kind == "BASE_TABLE":
            is_qualified = source["schema_name"] or source["catalog_name"]
            order = (None if is_qualified else scope.get(fold(source["table_name"]))) or RowOrder(has_table=True)
        elif kind == "SUBQUERY":
            order = self._result(source["subquery"]["node"], scope)
        elif kind == "JOIN":
            order = _mixed(self._source(source[side], scope) for side in ("left", "right"))
        elif kind == "PIVOT":
            order = replace(self._source(source["source"], scope), is_sorted=False)
            order = replace(order, is_given=order.is_given or not source["aggregates"])  # UNPIVOT lists its columns.
        elif kind == "EXPRESSION_LIST":
            order = RowOrder(is_given=len(source["values"]) > 1)
        elif kind == "TABLE_FUNCTION":
            name = fold(source["function"]["function_name"])
            names = {name, "ordinality", fold(source["alias"]), *(_JSON_COLUMNS if name.startswith("json") else ())}
            takes_data = trees.nodes(source["function"], "COLUMN_REF", "SUBQUERY")
            order = RowOrder(is_given=True, elements=frozenset(names if takes_data else ()))
        return _renamed(order, source.get("column_name_alias", ()))

    def _select(self, query: Json, scope: Scope) -> Stages:
        read = self._source(query["from_table"], scope)
        windows = trees.outside_queries([query["select_list"], query["qualify"]], trees.windows)
        joins = trees.nodes([query["select_list"], query["where_clause"], query["qualify"]], "SUBQUERY")
        if joins or not all(map(counts_in_passing, windows)):
            read = replace(read, is_sorted=False)
        order = read
        if query["group_expressions"] or query["aggregate_handling"] == "FORCE_AGGREGATES":
            order = RowOrder(not read.is_constant, is_given=read.is_given and not read.elements)
        grouped = order
        if any(window["orders"] for window in windows):  # DuckDB passes the rows on as it has sorted them for that.
            order = replace(order, is_given=True, is_sorted=False)
        for selected in query["select_list"]:
            if self._unnests_lists and _unnests(selected):
                if order.is_constant and not trees.nodes(selected, "COLUMN_REF", "SUBQUERY"):
                    order = replace(order, is_given=True)
                else:
                    order = replace(order, is_sorted=False, elements=order.elements | {fold(selected["alias"])})
            elif trees.column_names(selected) & order.elements:
                order = _renamed(order, [selected["alias"]])
        return Stages(read, grouped, order)

    def _result(self, query: Json, scope: Scope) -> RowOrder:
        for clause in query["cte_map"]["map"]:
            body, name = clause["value"]["query_node"], fold(clause["key"])
            itself = {name: RowOrder()} if body["type"] == "RECURSIVE_CTE_NODE" else {}
            result = self._result(body, {**scope, **itself})
            scope = {**scope, name: _renamed(result, clause["value"]["aliases"])}
        if query["type"] == "SELECT_NODE":
            stages = self._select(query, scope)
        else:
            order = _mixed(self._result(operand, scope) for operand in trees.operands(query))
            is_in_turn = query["type"] == "RECURSIVE_CTE_NODE" or query["setop_all"]
            order = replace(order, is_given=order.is_given or is_in_turn)
            stages = Stages(order, order, order)
        self.stages[id(query)] = stages
        for inner in trees.nodes(query, *trees.QUERIES):  # Those in its expressions.
            if id(inner) not in self.stages:
                self._result(inner, scope)

        order = stages.modifiers
        if trees.modifier(query, "ORDER") and sorts_elements(order, modifier_terms(query)):
            return RowOrder(not order.is_constant, is_given=True, is_sorted=True)
        return replace(order, is_sorted=False) if trees.modifier(query, "DISTINCT") else order


def of_queries(statement: Statement) -> list[Stages]:
    """In the order of trees.numbered(), which breaking ties does not change."""
    stages = _Walk(statement).stages
    return [stages[id(query)] for query in trees.numbered(statement.tree)]
