"""Hive's partition folders, `name=value`, spelled so that DuckDB, Spark and pyarrow read the same text."""

import datetime
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from duckseal.base.errors import DucksealError
from duckseal.dataset.names import fold

NULL = "__HIVE_DEFAULT_PARTITION__"
LONGEST_FOLDER = 255
Values = dict[str, str | None]


def is_folder(name: str) -> bool:
    return re.fullmatch(r"[^=]+=[^=]*", name) is not None


def _decoded(text: str) -> str:
    try:
        return unquote(text, errors="strict").encode().decode()
    except UnicodeError:
        raise DucksealError(f"The partition folder with {text!a} in its name is not in UTF-8. Rename it.") from None


def spellings(path: PurePosixPath) -> dict[str, str]:
    """Each partition column in a file's path, and how the path spells it."""
    spelled = [part.partition("=")[0] for part in path.parent.parts if is_folder(part)]
    return {_decoded(name): name for name in spelled}


def values_in(path: PurePosixPath, *, is_text: Sequence[str] | None = None) -> Values:
    """Older writers mark a null with NULL. DuckDB takes it for one except in the columns that hold text."""
    values: Values = {}
    for spelled, _, value in (part.partition("=") for part in path.parent.parts if is_folder(part)):
        name = _decoded(spelled)
        if fold(name) in map(fold, values):
            raise DucksealError(f'Two folders of {path} give the column "{name}". Rename one.')
        is_null = value == NULL or (value == "NULL" and is_text is not None and name not in is_text)
        values[name] = None if is_null else _decoded(value)
    return values


def _is_date(text: str) -> bool:
    try:
        return datetime.date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def types_in(paths: Sequence[PurePosixPath]) -> dict[str, str]:
    """The partition columns of these files, with types that lose nothing."""
    rows = [values_in(path, is_text=()) for path in paths]
    for path, row in zip(paths, rows, strict=True):
        if list(row) != list(rows[0]):
            raise DucksealError(f"{paths[0]} and {path} are partitioned differently. Make a table of each layout.")
    types = {}
    for name in rows[0]:
        values = {value for row in rows if (value := row[name]) is not None}
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values):
            types[name] = "BIGINT"
        else:
            types[name] = "DATE" if all(map(_is_date, values)) else "VARCHAR"
    return types


def escaped(text: str) -> str:
    """Only Hive's own set of characters, since Spark would decode an escaped accent wrongly. The start is escaped too
    if readers would otherwise skip the folder, or take it for a null."""
    special = r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]|^\.|^(?i:N(?=ULL$)|_(?=_HIVE_DEFAULT_PARTITION__$))"""
    return re.sub(special, lambda found: f"%{ord(found[0]):02X}", text)


def folder_for(spelled_names: Mapping[str, str], values: Sequence[str | None]) -> PurePosixPath:
    parts = []
    for (name, spelled), value in zip(spelled_names.items(), values, strict=True):
        parts.append(f"{spelled}={NULL if value is None else escaped(value)}")
        if len(parts[-1].encode()) > LONGEST_FOLDER:
            raise DucksealError(f'A value of "{name}" is too long for a folder\'s name. Partition on another column.')
    return PurePosixPath(*parts)
