"""A table's columns, with their types as DuckDB writes them."""

import enum
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from duckseal.dataset.names import ByName, fold

# Of a column that has nothing but nulls, and no type of its own.
NULL_TYPE = '"NULL"'
# How a column's numbers were written in text: each pair of how many decimals one needs, and how many it was written
# with. As stored, 345.10 is the same as 345.1.
Spellings = frozenset[tuple[int, int]]


@dataclass(frozen=True)
class Schema:
    # Name to SQL type.
    types: dict[str, str]
    partitions: tuple[str, ...] = ()
    # Whether the files differ in their columns or types.
    union_by_name: bool = False
    # For the columns that are numbers only because their text looked so.
    spellings: dict[str, Spellings] = field(default_factory=dict)


def may_spell_twice(spellings: Spellings) -> bool:
    """Whether one number could be there as both 345.1 and 345.10."""
    return len({needed for needed, _ in spellings}) < len(spellings)


def is_number(kind: str) -> bool:
    return re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)", kind) is not None


def without_hugeint(kind: str) -> str:
    """Parquet has no 128-bit integer, and DuckDB would round one to a DOUBLE."""
    return re.sub(r"(^|(?<=[ (]))U?HUGEINT(?=$|[,)\[])", "DECIMAL(38,0)", kind)


def leaves(kind: str) -> Iterator[tuple[str, str]]:
    """The path and type of each single value in a type. The path of a type that is not nested is empty."""
    import duckdb

    def walk(path: str, inner: Any) -> Iterator[tuple[str, str]]:
        if inner.id not in ("struct", "list", "array", "map"):
            yield path, str(inner)
            return
        for name, child in inner.children[: 1 if inner.id == "array" else None]:
            yield from walk(f"{path}.{fold(name)}", child)

    return walk("", duckdb.sqltype(kind)) if re.search(r"STRUCT|MAP|\]", kind) else iter([("", kind)])


def text_paths(types: ByName[str]) -> Iterator[str]:
    """The columns and fields that are text, as in `address.zip` or `codes[]`."""
    for name, kind in types.items():
        for path, leaf in leaves(kind) if "VARCHAR" in kind else ():
            if leaf == "VARCHAR":
                yield name + re.sub(r"\.child\b", "[]", path)


def zoned_type(kinds: Iterable[str]) -> str:
    """The one with a time zone that is as fine as these."""
    return "TIMESTAMPTZ_NS" if any("_NS" in kind for kind in kinds) else "TIMESTAMPTZ"


def _disagree(kinds: Iterable[str], aspect: Callable[[str], bool | None]) -> bool:
    """Whether it is true in one type and false in another, at any depth."""
    found = {(path, aspect(leaf)) for kind in kinds for path, leaf in leaves(kind)}
    return any((path, False) in found for path, holds in found if holds)


def differ_in_zone(kinds: Iterable[str]) -> bool:
    return _disagree(
        kinds, lambda kind: bool(re.search("ZONE|TZ", kind)) if kind.startswith(("TIME", "DATE")) else None
    )


def can_gain_zone(old: str, new: str) -> bool:
    """duckdb-ext/core/dataset/view_changes.cpp marks a column's stored timestamps as UTC, all of them or none."""
    return not re.search(r"\b(DATE|TIME)\b(?! ZONE)", old) and not re.search(r"TIMESTAMP(?! WITH|TZ)", new)


def mix_text_with_values(kinds: Iterable[str]) -> bool:
    """DuckDB would make text of them all, in which 9 is more than 100."""
    is_value = re.compile(r"BOOLEAN|DATE|TIME.*|INTERVAL").fullmatch
    return _disagree(kinds, lambda k: k == "VARCHAR" if k == "VARCHAR" or is_number(k) or is_value(k) else None)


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
