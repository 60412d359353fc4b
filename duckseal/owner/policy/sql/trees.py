"""Looks through DuckDB's JSON forms of a parsed statement and of a plan."""

from collections.abc import Callable, Iterator
from typing import Any

from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json

QUERIES = ("SELECT_NODE", "SET_OPERATION_NODE")
# Where the tables of the owner's own dataset are.
OWN_SCHEMA = "public"
_PLACES = ("query_location", "query_location_length")


def _values(tree: Any) -> Iterator[Any]:
    """Each comes before those inside it, and the order is the same for trees of one shape."""
    waiting = [tree]
    while waiting:
        yield (value := waiting.pop())
        if isinstance(value, dict):
            waiting += reversed(value.values())
        elif isinstance(value, list):
            waiting += reversed(value)


def nodes(tree: Any, *kinds: str) -> list[Json]:
    return [value for value in _values(tree) if isinstance(value, dict) and value.get("type") in kinds]


def placed(tree: Any) -> list[Json]:
    return [value for value in _values(tree) if isinstance(value, dict) and all(part in value for part in _PLACES)]


def words(tree: Any) -> set[str]:
    """Every name and text in it, folded, among the words of DuckDB's own."""
    return {fold(value) for value in _values(tree) if isinstance(value, str)}


def calls(tree: Any, *names: str) -> list[Json]:
    """In a parsed statement. An operator is a call too."""
    return [call for call in nodes(tree, "FUNCTION") if fold(call["function_name"]) in names]


def windows(tree: Any) -> list[Json]:
    """The calls of window functions in a parsed statement."""
    return [value for value in _values(tree) if isinstance(value, dict) and value.get("class") == "WINDOW"]


def shown_call(call: Json) -> str:
    """For a message: the function as it was written, before it was translated."""
    return f"{call['function_name'].removeprefix('_pg_')}()"


def has_rows_frame(window: Json) -> bool:
    """Whether its frame begins or ends at a number of rows from the current one."""
    return bool(window["start"].endswith("_ROWS") or window["end"].endswith("_ROWS"))


def has_sample(tree: Any) -> bool:
    return any(isinstance(value, dict) and value.get("sample") for value in _values(tree))


def numbered(tree: Json) -> list[Json]:
    """Its queries, without those that only pass rows on: DuckDB adds one around VALUES whenever it prints them."""

    def passes_on(query: Json) -> bool:
        reads_all = [each["type"] for each in query.get("select_list", ())] == ["STAR"]
        return (
            reads_all
            and not query["modifiers"]
            and not query["qualify"]
            and not query["select_list"][0]["replace_list"]
        )

    return [query for query in nodes(tree, *QUERIES) if not passes_on(query)]


def outside_queries(parts: Any, find: Callable[[Any], list[Json]]) -> list[Json]:
    """What `find` finds in some expressions, but not in their subqueries."""
    inner = {id(each) for each in find(nodes(parts, *QUERIES))}
    return [each for each in find(parts) if id(each) not in inner]


def spreads(selected: Json) -> bool:
    """Whether a selected value may stand for several columns."""
    return bool(outside_queries(selected, lambda part: nodes(part, "STAR") + calls(part, "unnest")))


def modifier(query: Json, kind: str) -> Json | None:
    return next((each for each in query["modifiers"] if each["type"] == f"{kind}_MODIFIER"), None)


def operands(query: Json) -> list[Json]:
    """Of a UNION or its kin, or of a recursive WITH clause."""
    return list(query.get("children") or (query["left"], query["right"]))


def ordinal(term: Json) -> int | None:
    """The number of a column, as in ORDER BY 2."""
    is_number = term["type"] == "VALUE_CONSTANT" and term["literal"]["kind"] == "INTEGER"
    return int(term["literal"]["text"]) if is_number else None


def column_names(tree: Any) -> set[str]:
    """Folded, and with the names of tables and fields that stand beside them."""
    return {fold(name) for column in nodes(tree, "COLUMN_REF") for name in column["column_names"]}


def aliases(tree: Json) -> set[str]:
    """Folded, of its selected values."""
    return {fold(each["alias"]) for query in nodes(tree, "SELECT_NODE") for each in query["select_list"]}


def table_names(tree: Json) -> set[str]:
    """Folded, and with those of its WITH clauses."""
    return {fold(source["table_name"]) for source in nodes(tree, "BASE_TABLE")}


def qualified_table_names(tree: Json) -> set[str]:
    """Folded, as SCHEMA.TABLE."""
    return {fold(f"{source['schema_name']}.{source['table_name']}") for source in nodes(tree, "BASE_TABLE")}


def clauses(tree: Json) -> list[tuple[str, Json]]:
    """The folded name and the query of each WITH clause."""
    holders = (value for value in _values(tree) if isinstance(value, dict) and "cte_map" in value)
    return [(fold(each["key"]), each["value"]["query_node"]) for holder in holders for each in holder["cte_map"]["map"]]


def is_stacked(query: Json) -> bool:
    """Whether it is like (SELECT ... LIMIT 3) ORDER BY x, of which the parser makes one node."""
    kinds: list[str] = [each["type"] for each in query["modifiers"] if each["type"] != "DISTINCT_MODIFIER"]
    return kinds not in ([], ["ORDER_MODIFIER"], ["LIMIT_MODIFIER"], ["ORDER_MODIFIER", "LIMIT_MODIFIER"])


def without_places(tree: Any) -> Any:
    """For comparing what was written in different places."""
    if isinstance(tree, dict):
        return {name: without_places(value) for name, value in tree.items() if name not in _PLACES}
    return [without_places(value) for value in tree] if isinstance(tree, list) else tree


def substituted(template: Any, expression: Json) -> Any:
    """A parsed expression with `expression` in place of each column that it names."""
    if isinstance(template, dict):
        if template.get("type") == "COLUMN_REF":
            return expression
        return {name: substituted(value, expression) for name, value in template.items()}
    return [substituted(value, expression) for value in template] if isinstance(template, list) else template


def expressions(plan: Json) -> list[Json]:
    return [value for value in _values(plan) if isinstance(value, dict) and "expression_class" in value]


def function_of(bound: Json) -> str:
    """The name of what a node of a plan calls, if it calls anything."""
    return str(bound["qname"]["path"][-1]) if "qname" in bound else ""


def reads_list(scan: Json) -> bool:
    """Whether a scan of a plan is of a table parameter."""
    return function_of(scan) == "seq_scan" and scan["function_data"]["catalog"] == "temp"


def table_of(scan: Json) -> str:
    """With its party, if it is an agreement's."""
    schema, table = scan["function_data"]["schema"], scan["function_data"]["table"]
    return str(table) if schema == OWN_SCHEMA else f"{schema}.{table}"


def is_text(bound: Json, text: str) -> bool:
    """Whether an expression of a plan is that constant."""
    return bool(bound["type"] == "VALUE_CONSTANT" and bound["value"].get("value") == text)


def type_of(bound: Json) -> str:
    """Of an expression of a plan. That of a struct or a list lacks its parts."""
    if bound["type"].startswith("CONJUNCTION"):
        return "BOOLEAN"
    kind = bound["value"]["type"] if bound["type"] == "VALUE_CONSTANT" else bound["return_type"]
    if kind["id"] == "DECIMAL":
        return f"DECIMAL({kind['type_info']['width']},{kind['type_info'].get('scale', 0)})"
    own_name = (kind.get("type_info") or {}).get("alias", "")
    return str(own_name if own_name.islower() else kind["id"])  # DuckDB's own, such as JSON, are in capitals.
