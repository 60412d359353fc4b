"""`duckseal encrypt`."""

import dataclasses
import os
import secrets
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import duckdb

from duckseal import durable
from duckseal.connection import load_keys
from duckseal.data import dataset, own_format, sources
from duckseal.data.csv_layout import TextOptions
from duckseal.data.schema import Schema, column_paths, schema_of, types_of, workbench
from duckseal.data.sources import Source
from duckseal.errors import DucksealError, suggest
from duckseal.keys.ring import PARQUET_ENDINGS, KeyRing
from duckseal.native import NeedsRewrite
from duckseal.progress import Progress
from duckseal.quoting import sql_name, sql_string


@dataclass(frozen=True)
class Request:
    key: str
    # Column to key id.
    column_keys: dict[str, str] = field(default_factory=dict)
    table: str | None = None
    partition_by: tuple[str, ...] = ()
    overwrite: bool = False
    append: bool = False
    aad_prefix: str = ""
    digest: str | None = None
    text: TextOptions = field(default_factory=TextOptions)


@dataclass(frozen=True)
class Stored:
    schema: Schema
    column_keys: dict[str, str]
    rows: int
    files: int
    notes: list[str]
    # For a dataset.
    table: str | None = None
    revision: int | None = None
    digest: str | None = None


def _existing_name(name: str, names: list[str], option: str) -> str:
    if found := next((known for known in names if known.lower() == name.lower()), None):
        return found
    raise DucksealError(f'{option} names the column "{name}", which does not exist. {suggest(name, names)}')


def _folder_size(folder: Path) -> int:
    with suppress(OSError):  # A file may be renamed while it is counted.
        return sum(path.stat().st_size for path in folder.rglob("*"))
    return 0


class _Encryption:
    """Looks at the source, checks the request against it, and then writes into a staging folder."""

    def __init__(
        self, source: Source, request: Request, ring: KeyRing, connection: duckdb.DuckDBPyConnection, cleanup: ExitStack
    ) -> None:
        self.source, self.request, self.ring, self.connection = source, request, ring, connection
        self.notes: list[str] = []
        self._run: Callable[[str], list[Any]] = lambda sql: connection.execute(sql).fetchall()
        self._readers: dict[Path, str] = {}
        self._protections: dict[Path, str] = {}
        self._path_columns = sources.partition_columns(list(source.files.values()))
        self.schema = self._open_parquet() if source.kind == "parquet" else self._open_text(cleanup)
        self._page_by_page = source.kind == "parquet"
        self.partition_on(request.partition_by or self.schema.partitions)
        known = column_paths(connection, self.schema)
        self.column_keys = {
            _existing_name(name, known, "--column-key"): key for name, key in request.column_keys.items()
        }

    def _open_parquet(self) -> Schema:
        for path in self.source.files:
            found = self.ring.describe(path, required=True, aad_prefix=self.request.aad_prefix)
            if found["protection"] == "not_parquet" or "problem" in found:
                raise DucksealError(f"Cannot read {path}: {found.get('problem', 'it is not a whole Parquet file')}.")
            self._protections[path] = found["protection"]
        load_keys(self.connection, self.ring)
        self._readers = {
            path: own_format.reader_for(self.connection, self.ring, path, kind)
            for path, kind in self._protections.items()
        }
        schema = schema_of(self.connection, list(self._readers.values()), self._path_columns)
        selects = [f"SELECT {self._with_path_columns(path)} FROM {reader}" for path, reader in self._readers.items()]
        self._select = _union(selects)
        return schema

    def _with_path_columns(self, path: Path) -> str:
        values = sources.partition_values(self.source.files[path])
        if not values:
            return "*"
        constants = [
            f"{'NULL' if value is None else sql_string(value)}::{self._path_columns[name]} AS {sql_name(name)}"
            for name, value in values.items()
        ]
        return f"COLUMNS(lambda c: c NOT IN ({', '.join(map(sql_string, values))})), {', '.join(constants)}"

    def _open_text(self, cleanup: ExitStack) -> Schema:
        from duckseal.data.text_tables import CsvTable, JsonTable

        if self._path_columns:
            raise DucksealError(
                f'The folder names hold the column "{next(iter(self._path_columns))}", and only Parquet sources keep '
                "such columns. Convert the folder to Parquet first, or put the column into the files."
            )
        paths, options = list(self.source.files), self.request.text
        table = (
            CsvTable(self.connection, paths, options)
            if self.source.kind == "csv"
            else JsonTable(self.connection, paths, options, cleanup)
        )
        self._select, self._run, self.notes = table.select, table.run, table.notes
        return Schema(types_of(table.run(f"DESCRIBE {table.select}")))

    def partition_on(self, names: tuple[str, ...]) -> None:
        partitions = tuple(_existing_name(name, list(self.schema.types), "--partition-by") for name in names)
        self._page_by_page &= set(partitions) == set(self.schema.partitions)
        self.schema = dataclasses.replace(self.schema, partitions=partitions)

    def conform_to(self, table: dataset.Json, name: str) -> None:
        """New rows get the table's columns, partitions and keys, so that appending never weakens it."""
        wanted = Schema.of_table(table)
        if differing := sorted(set(wanted.types) ^ set(self.schema.types)):
            raise DucksealError(
                f'The source and table "{name}" differ in these columns: {", ".join(differing)}. '
                "Use --overwrite, or another table."
            )
        if self.request.partition_by and set(self.schema.partitions) != set(wanted.partitions):
            raise DucksealError(f'Table "{name}" is partitioned differently. Leave out --partition-by to append.')
        changed = [column for column, kind in self.schema.types.items() if kind != wanted.types[column]]
        for column in changed:
            old, new = sql_name(column), wanted.types[column]
            lossy = (
                f"SELECT count(*) FROM ({self._select}) WHERE TRY_CAST(TRY_CAST({old} AS "
                f"{new}) AS {self.schema.types[column]}) IS DISTINCT FROM {old}"
            )
            if self._run(lossy)[0][0]:
                raise DucksealError(
                    f'Column "{column}" is {new} in table "{name}", '
                    f"which cannot hold the new {self.schema.types[column]} values."
                )
        casts = ", ".join(f"{sql_name(column)}::{kind} AS {sql_name(column)}" for column, kind in wanted.types.items())
        self._select = f"SELECT {casts} FROM ({self._select})"
        self.partition_on(wanted.partitions)
        self._page_by_page &= set(changed) <= set(wanted.partitions)
        self.schema = dataclasses.replace(wanted, union_by_name=wanted.union_by_name or self.schema.union_by_name)
        for column, key in table["column_keys"].items():
            if self.column_keys.setdefault(column, key) != key:
                raise DucksealError(
                    f'Column "{column}" of table "{name}" has the key "{key}". Leave out --column-key to append.'
                )

    def _write_keys(self, path: Path | None = None) -> str:
        """Files with differing columns each get the keys of the columns that they have."""
        keyed = self.column_keys
        if path is not None and self.schema.union_by_name:
            present = column_paths(self.connection, schema_of(self.connection, [self._readers[path]], {}))
            keyed = {
                column: key
                for column, key in keyed.items()
                if any(column == name or column.startswith(f"{name}.") for name in present)
            }
        return "; ".join(
            [sql_name(self.request.key), *(f"{sql_name(key)}: {sql_name(column)}" for column, key in keyed.items())]
        )

    def _copy(self, select: str, target: Path, write_keys: str, options: str = "") -> None:
        self.connection.execute("SET duckseal_write_keys = ?", [write_keys])
        self._run(f"COPY ({select}) TO {sql_string(target)} (FORMAT parquet{options})")

    def _encrypt_pages(self, targets: dict[Path, Path], staging: Path, progress: Progress) -> list[Path]:
        """Returns the files that have to be decoded instead."""
        cores = len(os.sched_getaffinity(0))
        workers = min(len(targets), cores, 8)
        write_keys = {path: self._write_keys(path) for path in targets}

        def encrypt(path: Path) -> bool:
            request = {
                "path": path,
                "target": targets[path],
                "write_keys": write_keys[path],
                "aad_prefix": self.request.aad_prefix,
            }
            if self._protections[path] == "duckdb":
                return False
            try:
                self.ring.session.call(
                    "encrypt", request | {"threads": min(cores // workers + 1, 16)}, f"Cannot encrypt {path}"
                )
            except NeedsRewrite:
                targets[path].unlink()
                return False
            return True

        with ThreadPoolExecutor(workers) as pool:
            futures = {path: pool.submit(encrypt, path) for path in targets}
            try:
                while True:
                    done, pending = wait(futures.values(), 0.25, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    if not pending:
                        return [path for path, future in futures.items() if not future.result()]
                    progress.move_to(_folder_size(staging))
            except BaseException:
                self.ring.session.call("cancel", b"", "")
                pool.shutdown(cancel_futures=True)
                raise

    def write(self, staging: Path) -> list[Path]:
        """Returns the new files. Their folders below `staging` are their partitions."""
        for column in self.schema.partitions:
            if column in self.column_keys:
                raise DucksealError(
                    f'Column "{column}" has its own key, so it cannot be a partition column: the paths would reveal '
                    "its values. Partition on another column with --partition-by, or leave it to the footer key."
                )
        self.ring.prepare_for_writing([self.request.key, *self.column_keys.values()])
        load_keys(self.connection, self.ring)
        size = sum(path.stat().st_size for path in self.source.files)
        stem = f"part-{secrets.token_hex(8)}"
        if self._page_by_page:
            durable.require_space(staging, size, "The encrypted copy")
            targets = {
                path: staging / sources.partition_folder(relative) / f"{stem}-{number:05}.parquet"
                for number, (path, relative) in enumerate(self.source.files.items())
            }
            for target in targets.values():
                target.parent.mkdir(parents=True, exist_ok=True)
            with Progress("Encrypting", size, "B") as progress:
                for path in self._encrypt_pages(targets, staging, progress):
                    self._copy(f"FROM {self._readers[path]}", targets[path], self._write_keys(path))
                    progress.move_to(_folder_size(staging))
            return list(targets.values())
        if self.schema.partitions:
            columns = ", ".join(map(sql_name, self.schema.partitions))
            self._copy(
                self._select,
                staging,
                self._write_keys(),
                f", PARTITION_BY ({columns}), FILENAME_PATTERN '{stem}-{{i}}'",
            )
            if written := sorted(staging.rglob("*.parquet")):
                return written
            # No rows make no partition, and a table needs a file to have columns.
            staging = staging.joinpath(*(f"{quote(name)}=NULL" for name in self.schema.partitions))
            staging.mkdir(parents=True)
        self._copy(self._select, staging / f"{stem}.parquet", self._write_keys())
        return [staging / f"{stem}.parquet"]


def _union(selects: list[str]) -> str:
    """A balanced tree, since DuckDB limits how deeply expressions nest."""
    half = len(selects) // 2
    return selects[0] if half == 0 else f"({_union(selects[:half])}) UNION ALL BY NAME ({_union(selects[half:])})"


def _describe_new(ring: KeyRing, path: Path) -> dict[str, Any]:
    found = ring.describe(path)
    if "entry" not in found or "problem" in found:
        raise DucksealError(f"{path} does not read back as an encrypted file. Check the disk, and try again.")
    return found


def _to_file(source: Source, target: Path, request: Request, ring: KeyRing) -> Stored:
    if request.append or request.partition_by or request.table or request.digest:
        raise DucksealError(
            f"--append, --partition-by, --table and --digest are for a dataset. Name a folder instead of {target}."
        )
    if target.exists() and target.samefile(next(iter(source.files))):
        raise DucksealError("The source is never changed. Give the encrypted file another name.")
    if target.exists() and not request.overwrite:
        raise DucksealError(f"{target} already exists. Pass --overwrite to replace it.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        staging = cleanup.enter_context(durable.staging_folder(target.parent))
        connection = cleanup.enter_context(workbench(ring, staging, request.aad_prefix))
        work = _Encryption(source, request, ring, connection, cleanup)
        (written,) = work.write(staging)
        rows = _describe_new(ring, written)["rows"]
        durable.publish(written, target)
    return Stored(work.schema, work.column_keys, rows, 1, work.notes)


def _to_dataset(source: Source, folder: Path, request: Request, ring: KeyRing) -> Stored:
    with dataset.changing(folder, ring, request.key, request.digest) as change, ExitStack() as cleanup:
        name, table = change.find_table(dataset.check_table_name(request.table or source.name))
        place = table["folder"] if table else name
        if any(path.resolve().is_relative_to((folder / place).resolve()) for path in source.files):
            raise DucksealError(
                f"The source is inside {folder / place}, and is never changed. Choose another DEST or --table."
            )
        if table is not None and not (request.overwrite or request.append):
            raise DucksealError(
                f'{folder} already has a table "{name}". Pass --overwrite to replace it, or --append to add to it.'
            )
        if table is None and (folder / name).exists() and sources.visible_files(folder / name):
            raise DucksealError(
                f"{folder / name} has files that are in no catalog. Move them away, or use `duckseal adopt`."
            )
        if table is None and any(other["folder"] == "." for other in change.catalog["tables"].values()):
            raise DucksealError(f"{folder} is itself the folder of a table. Put the new table into another dataset.")
        kept = table if request.append else None
        if kept is not None:
            as_text = tuple(column["name"] for column in kept["columns"] if column["type"] == "VARCHAR")
            request = dataclasses.replace(request, text=dataclasses.replace(request.text, text_if_present=as_text))

        staging = change.staging / "table"
        staging.mkdir()
        connection = cleanup.enter_context(workbench(ring, change.staging, request.aad_prefix))
        work = _Encryption(source, request, ring, connection, cleanup)
        if kept is not None:
            work.conform_to(kept, name)
        written = {path: PurePosixPath(path.relative_to(staging)) for path in work.write(staging)}
        found = {relative: _describe_new(ring, path) for path, relative in written.items()}
        files = [{"path": str(relative), "rows": each["rows"], **each["entry"]} for relative, each in found.items()]
        change.catalog["tables"][name] = {
            "folder": place,
            **work.schema.for_catalog(),
            "column_keys": work.column_keys,
            "files": (kept["files"] if kept else []) + files,
        }
        digest = change.commit((path, PurePosixPath(place, relative)) for path, relative in written.items())
        rows = sum(file["rows"] for file in files)
        return Stored(
            work.schema, work.column_keys, rows, len(files), work.notes, name, change.catalog["revision"], digest
        )


def encrypt(source_text: str, destination: Path, request: Request, ring: KeyRing) -> Stored:
    if dataset.is_dataset(Path(source_text)):
        raise DucksealError(f"{source_text} is a dataset. Name one table's folder, or use `duckseal keys rotate`.")
    source = sources.find(source_text, ignoring=destination)
    ring.prepare_for_writing([request.key, *request.column_keys.values()])
    if not destination.name.lower().endswith(PARQUET_ENDINGS) or destination.is_dir():
        return _to_dataset(source, destination, request, ring)
    if len(source.files) > 1:
        raise DucksealError(
            f"{source_text} is {len(source.files)} files, so DEST must be a dataset folder, not {destination}."
        )
    return _to_file(sources.find(str(next(iter(source.files)))), destination, request, ring)
