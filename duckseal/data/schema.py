"""A table's columns, with their types as DuckDB writes them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from duckseal.data.names import ByName

# Of a column that has nothing but nulls, and no type of its own.
NULL_TYPE = '"NULL"'


@dataclass(frozen=True)
class Schema:
    # Name to SQL type.
    types: dict[str, str]
    partitions: tuple[str, ...] = ()
    # Whether the files differ in their columns or types.
    union_by_name: bool = False


def is_number(kind: str) -> bool:
    return re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)", kind) is not None


def column_paths(types: Mapping[str, str]) -> ByName[bool]:
    """Each column, and the dotted path of each field of a struct. True marks those, such as lists and maps, whose
    inner parts each writer of Parquet names in its own way."""
    import duckdb

    def walk(path: str, kind: Any) -> Iterator[tuple[str, bool]]:
        yield path, kind.id in ("list", "array", "map", "union", "variant")
        for name, child in kind.children if kind.id == "struct" else ():
            yield from walk(f"{path}.{name}", child)

    paths = ByName[bool]()
    for name, kind in types.items():
        is_nested = re.search(r"STRUCT|MAP|UNION|VARIANT|\]", kind)
        for path, is_opaque in walk(name, duckdb.sqltype(kind)) if is_nested else [(name, False)]:
            paths[path] = is_opaque
    return paths
