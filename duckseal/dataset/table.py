"""What a catalog holds: tables and their files, earlier tables, and changes. docs/reference/formats.md has the form."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from duckseal.dataset import partitions
from duckseal.dataset.names import fold, is_within
from duckseal.dataset.order import Order, OrderTerm
from duckseal.dataset.schema import Schema

Json = dict[str, Any]
# One of these may come before a source's fingerprint; see ingest/write/source_memory.py.
SOURCE_MARKS = "!?~"


@dataclass(frozen=True)
class File:
    # Below the table's folder.
    path: str
    rows: int
    identity: str
    # In hex.
    aad_prefix: str
    # Key metadata: PKMT1 JSON, or the id of a direct key. The columns' are listed by their number in the file.
    footer_key: str
    column_keys: dict[str, str]
    # By column; see ingest/write/ranges.py. None if it has not been measured.
    ranges: Json | None = None
    # The revision that added it. Only `Change.commit` sets it.
    came: int = 0

    @classmethod
    def described(cls, path: PurePosixPath, found: Json) -> "File":
        """From the result of `KeyRing.describe`."""
        return cls(str(path), found["rows"], **found["entry"])

    @property
    def materials(self) -> list[str]:
        return [self.footer_key, *self.column_keys.values()]

    def to_json(self) -> Json:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Table:
    # Below the dataset's folder.
    folder: str
    schema: Schema
    # The key id of each column, or dotted path, that has its own. It stays while the column is absent.
    column_keys: dict[str, str]
    files: tuple[File, ...]
    # A fingerprint of each source of its rows, to notice one that is appended twice.
    sources: tuple[str, ...] = ()
    comment: str = ""
    column_comments: dict[str, str] = field(default_factory=dict)
    # Only `Change.commit` sets these two. The revision that made the table or last replaced all its files, or 0 if no
    # catalog recorded that.
    created: int = 0
    # The earliest revision from which it differs only by appended files.
    since: int = 0
    # As the owner has declared it. The files need not be in it.
    order: Order = ()

    @classmethod
    def from_json(cls, table: Json) -> "Table":
        columns = table["columns"]
        schema = Schema(
            {column["name"]: column["type"] for column in columns},
            tuple(column["name"] for column in columns if column["partition"]),
            table["union_by_name"],
            {name: frozenset(map(tuple, pairs)) for name, pairs in table.get("spellings", {}).items()},
        )
        return cls(
            table["folder"],
            schema,
            table["column_keys"],
            tuple(File(**file) for file in table["files"]),
            tuple(table.get("sources", ())),
            table.get("comment", ""),
            {column["name"]: column["comment"] for column in columns if "comment" in column},
            table["created"],
            table["since"],
            tuple(OrderTerm(**term) for term in table.get("order", ())),
        )

    def _column_to_json(self, name: str) -> Json:
        column = {"name": name, "type": self.schema.types[name], "partition": name in self.schema.partitions}
        return column | ({"comment": self.column_comments[name]} if name in self.column_comments else {})

    def to_json(self) -> Json:
        return {
            "folder": self.folder,
            "columns": list(map(self._column_to_json, self.schema.types)),
            "union_by_name": self.schema.union_by_name,
            "spellings": {name: sorted(pairs) for name, pairs in self.schema.spellings.items()},
            "column_keys": self.column_keys,
            "files": [file.to_json() for file in self.files],
            "sources": self.sources,
            "comment": self.comment,
            "created": self.created,
            "since": self.since,
        } | ({"order": [term.to_json() for term in self.order]} if self.order else {})

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def last_change(self) -> int:
        """Of its rows or columns."""
        return max(self.since, 0, *(file.came for file in self.files))

    def with_files(self, files: Iterable[File]) -> "Table":
        return dataclasses.replace(self, files=tuple(files))

    def with_comments_of(self, earlier: "Table | None") -> "Table":
        """A comment stays for as long as its column does."""
        if earlier is None:
            return self
        comments = {fold(name): text for name, text in earlier.column_comments.items()}
        staying = {name: comments[fold(name)] for name in self.schema.types if fold(name) in comments}
        return dataclasses.replace(self, comment=earlier.comment, column_comments=staying)

    def by_path(self) -> Mapping[PurePosixPath, File]:
        """Its files by their paths below the dataset's folder."""
        return self._by_path

    @functools.cached_property
    def _by_path(self) -> Mapping[PurePosixPath, File]:
        return {PurePosixPath(self.folder, file.path): file for file in self.files}

    def faults(self) -> Iterator[str]:
        for name, count in Counter(map(fold, self.schema.types)).items():
            if count > 1:
                yield f'has two columns named "{name}"'
        for column in self.schema.partitions:
            if any(is_within(keyed, column) for keyed in self.column_keys):
                yield f'is partitioned on "{column}", which has a key of its own'
        for term in self.order:
            if not term.fits(self.schema.types.get(term.column)):
                yield f'is ordered by "{term}", which is missing or cannot be sorted'
            if term.is_keyed(self.column_keys):
                yield f'is ordered by "{term.column}", which has a key of its own'
        paths = self.by_path()
        if not self.files or len(paths) < len(self.files):
            yield "has no file, or lists one twice"
        if any(path.is_absolute() or ".." in path.parts for path in paths):
            yield "has a file outside the dataset"
        one_of_each_folder = {file.path.rpartition("/")[0]: file.path for file in self.files}.values()
        layouts = {tuple(partitions.spellings(PurePosixPath(path)).items()) for path in one_of_each_folder}
        wanted = sorted(map(fold, self.schema.partitions))
        if len(layouts) > 1 or any(sorted(fold(name) for name, _ in layout) != wanted for layout in layouts):
            yield "has folders that do not match its partition columns"


@dataclass(frozen=True)
class Version:
    """A table as it was from its `since` until the revision `went`, which did more than append to it."""

    name: str
    # It lists only the files and sources that went then. The files have no ranges, so no value outlasts a vacuum.
    table: Table
    went: int
    # The time until which it is kept, in seconds since 1970. Infinite for one that waits for a vacuum.
    until: float

    @classmethod
    def from_json(cls, version: Json) -> "Version":
        until = math.inf if version["until"] is None else version["until"]
        return cls(version["name"], Table.from_json(version["table"]), version["went"], until)

    def to_json(self) -> Json:
        return vars(self) | {"table": self.table.to_json(), "until": None if math.isinf(self.until) else self.until}


@dataclass(frozen=True)
class Renaming:
    """It is never forgotten, since an owner's views must not take one column for another."""

    revision: int
    table: str
    # By each column's old name, its new one.
    names: dict[str, str]


@dataclass(frozen=True)
class Event:
    """What one revision did to one table. It never has a condition or a value, which may be what is erased."""

    # Such as "append" or "delete".
    action: str
    # Empty for a change of the whole dataset.
    table: str = ""
    added: int = 0
    changed: int = 0
    removed: int = 0
    # Only `Change.commit` sets these two.
    revision: int = 0
    time: int = 0
