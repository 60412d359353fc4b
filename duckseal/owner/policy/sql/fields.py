"""A table's fields: its plain columns, and the innermost parts of its structs, lists and maps."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import duckdb

from duckseal.base.quoting import shown_name, sql_name
from duckseal.dataset import column_keys
from duckseal.dataset.names import covers, fold
from duckseal.dataset.table import Table

# The folded names that lead to a field, from its column's on. A list adds none.
Field = tuple[str, ...]
# A table's columns, each with its SQL type.
Columns = Mapping[str, str]
# Gives a field's new type, or None to leave it out.
Change = Callable[[Field, str], str | None]
# The names and types of a table's columns, or of what a struct holds.
Members = list[tuple[str, str]]
# Gives the members that a struct is to have, or with () those of the table.
Arrangement = Callable[[Field, Members], Members]


def is_integer(kind: str) -> bool:
    return re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM", kind) is not None


def label(field: Field) -> str:
    return ".".join(map(shown_name, field))


def _as_they_are(_: Field, members: Members) -> Members:
    return members


def _changed(path: Field, kind: Any, change: Change, arranged: Arrangement) -> str | None:
    if kind.id == "struct":
        inner = ((name, _changed((*path, fold(name)), child, change, arranged)) for name, child in kind.children)
        members = arranged(path, [(name, new) for name, new in inner if new])
        return f"STRUCT({', '.join(f'{sql_name(name)} {new}' for name, new in members)})" if members else None
    if kind.id == "map":
        key, value = (_changed((*path, name), child, change, arranged) for name, child in kind.children)
        return key and value and f"MAP({key}, {value})"
    if kind.id in ("list", "array"):
        inside = dict(kind.children)
        element = _changed(path, inside["child"], change, arranged)
        return element and f"{element}[{inside.get('size', '')}]"
    return change(path, str(kind))


def changed(columns: Columns, change: Change, arranged: Arrangement = _as_they_are) -> dict[str, str]:
    """Whatever loses all its fields is left out."""
    result = []
    for name, kind in columns.items():
        path = (fold(name),)
        if kind.endswith("]") or kind.startswith(("STRUCT(", "MAP(")):
            new = _changed(path, parsed := duckdb.sqltype(kind), change, arranged)
            is_same = new == _changed(path, parsed, lambda _, same: same, _as_they_are)
            new = kind if is_same else new and str(duckdb.sqltype(new))  # A server compares their spellings.
        else:
            new = change(path, kind)
        if new:
            result.append((name, new))
    return dict(arranged((), result))


def types(columns: Columns) -> dict[Field, str]:
    found: dict[Field, str] = {}
    changed(columns, found.setdefault)
    return found


def with_holders(listed: Iterable[Field]) -> list[Field]:
    """Each once and in their order, after the structs that hold it."""
    return list(dict.fromkeys(field[:length] for field in listed for length in range(1, len(field) + 1)))


def keyed(table: Table) -> set[Field]:
    """Those under a column key, and all others of a list or map that has such a field."""
    # Which key does not matter here, and another writer may have given the fields of one list several.
    paths = column_keys.for_file(dict.fromkeys(table.column_keys, ""), table.schema.types)
    return {field for field in types(table.schema.types) if any(covers(path, field) for path in paths)}
