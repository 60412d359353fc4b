"""What `--mask` covers in a table, and the view that shows the rest. In doubt, a column is hidden."""

import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import duckdb

from duckseal.base.errors import DucksealError, suggest
from duckseal.base.quoting import sql_name
from duckseal.dataset.names import fold

# A column's name, and those of the fields that lead into it.
_Path = tuple[str, ...]


def _bare(name: str) -> str:
    """Files spell one column as "email", "E-Mail" and "e_mail"."""
    folded = unicodedata.normalize("NFKD", name).casefold()
    return "".join(filter(str.isalnum, folded)) or folded


def _parts(path: _Path, kind: Any) -> Iterator[tuple[_Path, Any]]:
    """A value and all that is inside it. The elements of a list go by the list's name."""
    yield path, kind
    if kind.id in ("struct", "union"):
        for name, child in kind.children:
            yield from _parts((*path, name), child)
    elif kind.id in ("list", "array", "map"):
        for _, child in kind.children[: 1 if kind.id == "array" else None]:
            yield from _parts(path, child)


def _paths(column: str, kind: str) -> list[_Path]:
    return [path for path, _ in _parts((column,), duckdb.sqltype(kind))]


def _stretches(pieces: Sequence[str]) -> Iterator[str]:
    return (".".join(pieces[start:end]) for start, end in itertools.combinations(range(len(pieces) + 1), 2))


def _is_named(path: _Path, mask: str, *, by_words: bool) -> bool:
    """By any stretch of its path or of its words: "email_2", "Work Email" and "user.oldEmail" are each an "email"."""
    dotted, wanted = unicodedata.normalize("NFKC", ".".join(path)), _bare(mask)
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", dotted))
    pattern = re.escape(wanted) + ("" if wanted[-1:].isdigit() else r"\d*")
    stretches = (*_stretches(dotted.split(".")), *_stretches(words if by_words else ()))
    return any(re.fullmatch(pattern, _bare(each)) for each in stretches)


def masked_columns(types: Mapping[str, str], masks: Collection[str]) -> list[str]:
    """A column that has such a field is masked as a whole. A flag such as "email_opt_in" holds no such value."""
    return [
        column
        for column, kind in types.items()
        if any(_is_named(path, mask, by_words=kind != "BOOLEAN") for path in _paths(column, kind) for mask in masks)
    ]


def require_matches(tables: Sequence[Mapping[str, str]], masks: Collection[str]) -> None:
    for mask in masks:
        if not any(masked_columns(types, [mask]) for types in tables):
            known = (".".join(path) for types in tables for column in types.items() for path in _paths(*column))
            raise DucksealError(f'--mask names the column "{mask}", which no file has. {suggest(mask, known)}')


def may_hold_any_field(kind: str) -> bool:
    """The names in such a value are data, so its type does not tell whether a masked one is among them."""
    inner = (part for _, part in _parts((), duckdb.sqltype(kind)))
    return any(part.id in ("map", "variant") or str(part) == "JSON" for part in inner)


def never_beside(files: Sequence[Collection[str]], masked: Collection[str]) -> set[str]:
    """Of the columns of one table's files, those that are only in files that lack some masked column."""
    folded = [set(map(fold, file)) for file in files]
    beside = [{name for file in folded if fold(column) in file for name in file} for column in masked]
    return {name for file in folded for name in file if not all(name in each for each in beside)}


def view_sql(table: str, columns: Sequence[str], masked: Collection[str]) -> str:
    """It names each column, so that it takes none that arrives later."""
    listed = [
        f"pseudonym({sql_name(each)}) AS {sql_name(each)}" if each in masked else sql_name(each) for each in columns
    ]
    return f"SELECT {', '.join(listed)}\nFROM {sql_name(table)}"
