"""What a role sees of a table. duckdb-ext/core/dataset/hiding.cpp decides the same for a server."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

import duckdb

from duckseal.dataset.catalog import Table
from duckseal.dataset.names import fold, is_within
from duckseal.owner.policy.sql import fields
from duckseal.owner.policy.sql.fields import Field

# The levels that writers of Parquet put between a list and its element, and between a map and its value.
_TO_ELEMENT = re.compile(r"\.(?:(?:list|bag)\.[^.]*|array|[^.]*_tuple)(?=\.|\Z)")
_TO_VALUE = re.compile(r"\.[^.]*\.value(?=\.|\Z)")
# As data/writer.py names its files.
_OWN_FILE = re.compile(r"part-[0-9a-f]{16}-[0-9]+\.parquet")
# A part of a table, and whether a key's path names just that part, rather than something inside it.
_Match = tuple[Field, bool]


def _in_members(members: Iterable[tuple[str, Any]], outer: Field, rest: str, splits_lists: bool) -> Iterator[_Match]:
    """`rest` is what is left of the path, from the dot on. A name may have dots, so several members can match."""
    for name, kind in members:
        if is_within(rest, f".{name}"):
            yield from _in_type(kind, (*outer, fold(name)), rest[len(name) + 1 :], splits_lists)


def _in_type(kind: Any, field: Field, rest: str, splits_lists: bool) -> list[_Match]:
    if not rest:
        return [(field, True)]
    if kind.id == "struct":
        return list(_in_members(kind.children, field, rest, splits_lists))
    inside: list[_Match] = []
    if splits_lists and kind.id in ("list", "array") and (levels := _TO_ELEMENT.match(rest)):
        inside = _in_type(kind.children[0][1], field, rest[levels.end() :], splits_lists)
    elif splits_lists and kind.id == "map" and (levels := _TO_VALUE.match(rest)):
        inside = _in_type(kind.children[1][1], (*field, "value"), rest[levels.end() :], splits_lists)
    return inside or [(field, False)]


def _parts_under(table: Table, paths: Iterable[str]) -> set[Field]:
    """The columns and fields that the keys of these dotted paths cover."""
    # Our writer puts all of a list or map under the key of any part of it.
    splits_lists = not any(_OWN_FILE.fullmatch(PurePosixPath(file.path).name) for file in table.files)
    columns = {fold(name): kind for name, kind in table.schema.types.items()}
    parts: set[Field] = set()
    for path in map(fold, paths):
        steps = path.split(".")
        names = (".".join(steps[:length]) for length in range(1, len(steps)))
        outer = [(name, duckdb.sqltype(columns[name])) for name in names if name in columns]
        matches: list[_Match] = [((path,), True)] if path in columns else []
        matches += _in_members(outer, (), f".{path}", splits_lists)
        parts.update([field for field, is_exact in matches if is_exact] or [field for field, _ in matches])
    return parts


def visible_columns(table: Table, keys: Collection[str]) -> dict[str, str]:
    """Name to type, for a role with these column keys. Whatever would be left without a sound type is left out."""
    hidden = _parts_under(table, (path for path, key in table.column_keys.items() if key not in keys))

    def unless_hidden(field: Field, kind: str) -> str | None:
        return None if any(field[:length] in hidden for length in range(1, len(field) + 1)) else kind

    return fields.changed(table.schema.types, unless_hidden)
