"""Finds the ways in which SQL takes columns other than by their names."""

import copy

from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import trees

# These pick a part of a struct or a list, or wrap one, and change nothing in it.
_PASSING = ("array_extract", "list_extract", "map_extract_value", "struct_extract", "struct_pack")


def _has_wildcard(query: Json) -> bool:
    """Whether the places of a query's columns can follow from those in a table. unnest() spreads a struct."""
    if "select_list" not in query:
        return any(map(_has_wildcard, trees.operands(query)))
    if not trees.nodes(query["from_table"], "BASE_TABLE"):
        return False
    return any(map(trees.spreads, query["select_list"]))


def _numbers_columns(query: Json) -> bool:
    terms = [*query.get("group_expressions", ())]
    terms += [each["expression"] for each in (trees.modifier(query, "ORDER") or {}).get("orders", ())]
    terms += (trees.modifier(query, "DISTINCT") or {}).get("distinct_on_targets", ())
    return any(trees.ordinal(term) is not None for term in terms)


def goes_by_place(tree: Json) -> bool:
    """Whether it may mean something else once a table has its columns in other places."""
    if trees.nodes(tree, "POSITIONAL_REFERENCE", "OPERATOR_UNPACK") or trees.calls(tree, "struct_extract_at"):
        return True
    if any(source.get("column_name_alias") for source in trees.nodes(tree, "BASE_TABLE", "JOIN", "PIVOT")):
        return True
    queries = trees.nodes(tree, *trees.QUERIES, "RECURSIVE_CTE_NODE")
    by_place = [query for query in queries if _numbers_columns(query)]
    by_place += [
        query for query in queries if "select_list" not in query and query.get("setop_type") != "UNION_BY_NAME"
    ]
    for query in queries:
        by_place += [each["value"]["query_node"] for each in query["cte_map"]["map"] if each["value"]["aliases"]]
    for each in trees.nodes(tree, "SUBQUERY"):
        if each.get("column_name_alias") or each.get("subquery_type") == "ANY":
            by_place.append(each["subquery"]["node"])
    return any(map(_has_wildcard, by_place))


def _takes_named_columns(query: Json) -> bool:
    """Whether it reads only a subquery that lists its columns, and spreads no struct among them."""
    source, selected = query["from_table"], query["select_list"]
    if source["type"] != "SUBQUERY" or _has_wildcard(source["subquery"]["node"]):
        return False
    return not trees.calls(selected, "unnest") and not any(s["relation_name"] for s in trees.nodes(selected, "STAR"))


def goes_by_places_in_table(tree: Json) -> bool:
    """As `goes_by_place`, apart from the places in a subquery's own list. IN (SELECT x ...) is translated to that."""
    tree = copy.deepcopy(tree)
    for query in reversed(trees.nodes(tree, "SELECT_NODE")):
        if _takes_named_columns(query):
            for each in trees.outside_queries(query["select_list"], _stars_and_numbers):
                each["type"] = "COLUMN_REF"
    return goes_by_place(tree)


def _stars_and_numbers(part: object) -> list[Json]:
    return trees.nodes(part, "STAR", "POSITIONAL_REFERENCE")


def has_natural_join(tree: Json) -> bool:
    return any(join["ref_type"] == "NATURAL" for join in trees.nodes(tree, "JOIN"))


def has_pattern(tree: Json) -> bool:
    """As in COLUMNS('^a') or * LIKE 'a%'."""
    given = (each["expression"] for call in trees.nodes(tree, "FUNCTION") for each in call["arguments"])
    is_matched = any(each["type"] == "STAR" and not each["columns"] and not each["relation_name"] for each in given)
    return is_matched or any(star["expr"] for star in trees.nodes(tree, "STAR"))


def filters_by_pattern(tree: Json) -> bool:
    """As in WHERE COLUMNS('^a') > 0, which lets more rows through with each column that goes."""
    filters = [
        query[part] for query in trees.nodes(tree, "SELECT_NODE") for part in ("where_clause", "having", "qualify")
    ]
    filters += [join["condition"] for join in trees.nodes(tree, "JOIN")]
    return any(star["expr"] for star in trees.nodes(filters, "STAR"))


def has_only_plain_stars(tree: Json) -> bool:
    """Whether each is a selected `*` that leaves nothing out and replaces nothing."""
    selected = {id(each) for query in trees.nodes(tree, "SELECT_NODE") for each in query["select_list"]}
    changes = ("exclude_list", "qualified_exclude_list", "replace_list", "expr")
    return not trees.nodes(tree, "PIVOT") and all(
        id(star) in selected and not any(star[change] for change in changes) for star in trees.nodes(tree, "STAR")
    )


def exclude_beside(tree: Json, name: str, other: str) -> None:
    """Each `*` that excludes, replaces or renames the column `name` now excludes `other` too."""
    for star in trees.nodes(tree, "STAR"):
        if name in map(fold, [*star["exclude_list"], *(each["key"] for each in star["replace_list"])]):
            star["exclude_list"].append(other)
        qualified = [*star["qualified_exclude_list"], *(each["key"] for each in star["rename_list"])]
        star["qualified_exclude_list"] += [
            each | {"column": other} for each in qualified if fold(each["column"]) == name
        ]


def users_of(plan: Json, word: str) -> list[Json]:
    """The expressions that compute something from a whole value whose type has that word, such as a field's name."""
    return [
        bound
        for bound in trees.expressions(plan)
        if any(word in trees.words(child.get("return_type")) for child in bound.get("children", ()))
        if trees.function_of(bound) not in _PASSING
        and bound["type"] not in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")
    ]
