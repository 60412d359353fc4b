"""A table's columns, with their types as DuckDB writes them."""

import enum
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


def without_hugeint(kind: str) -> str:
    """Parquet has no 128-bit integer, and DuckDB would round one to a DOUBLE."""
    return re.sub(r"(^|(?<=[ (]))U?HUGEINT(?=$|[,)\[])", "DECIMAL(38,0)", kind)


class Shape(enum.Enum):
    SINGLE = enum.auto()
    STRUCT = enum.auto()
    # Such as lists and maps, whose inner parts each writer of Parquet names in its own way.
    OPAQUE = enum.auto()


def column_paths(types: Mapping[str, str]) -> ByName[Shape]:
    """Each column, and the dotted path of each field of a struct."""
    import duckdb

    def walk(path: str, kind: Any) -> Iterator[tuple[str, Shape]]:
        is_opaque = kind.id in ("list", "array", "map", "union", "variant")
        yield path, Shape.OPAQUE if is_opaque else Shape.STRUCT if kind.id == "struct" else Shape.SINGLE
        for name, child in kind.children if kind.id == "struct" else ():
            yield from walk(f"{path}.{name}", child)

    paths = ByName[Shape]()
    for name, kind in types.items():
        is_nested = re.search(r"STRUCT|MAP|UNION|VARIANT|\]", kind)
        for path, shape in walk(name, duckdb.sqltype(kind)) if is_nested else [(name, Shape.SINGLE)]:
            paths[path] = shape
    return paths
