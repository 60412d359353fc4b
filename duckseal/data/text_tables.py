"""CSV and JSON Lines files as a query, `select`, for `run` to execute. No plaintext copy is written to disk."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from duckseal.data import text_encoding
from duckseal.data.csv_layout import CsvFile, TextOptions
from duckseal.data.csv_types import TypeChooser
from duckseal.errors import DucksealError, suggest
from duckseal.quoting import glob_literal, sql_name, sql_string


class CsvTable:
    def __init__(self, connection: duckdb.DuckDBPyConnection, paths: list[Path], options: TextOptions) -> None:
        self._connection = connection
        self._files = [CsvFile(path, options) for path in paths]
        self._failure: DucksealError | None = None
        first = self._files[0]
        self.names = first.names
        for file in self._files:
            if set(file.names) != set(first.names):
                raise DucksealError(f"{first.path} and {file.path} have different columns. Make a table of each.")
        for name in options.text_columns:
            if name not in self.names:
                raise DucksealError(
                    f'--text names the column "{name}", which does not exist. {suggest(name, self.names)}'
                )
        chooser = TypeChooser(self.names, options, first.separator, lambda sql: next(iter(self.run(sql)), None))
        columns = [
            f"{value} AS {sql_name(name)}" for value, name in zip(chooser.expressions(), self.names, strict=True)
        ]
        self.select = f"SELECT {', '.join(columns)} FROM cells"
        self.notes = [note for file in self._files for note in file.notes] + chooser.notes

    def _batches(self) -> Iterator[Any]:
        try:
            yield from itertools.chain.from_iterable(file.batches(self.names) for file in self._files)
        except DucksealError as error:  # It would reach us wrapped in two other libraries' errors.
            self._failure = error
            raise

    def run(self, sql: str) -> list[Any]:
        """Runs SQL that reads `cells` once."""
        fields = [(f"c{number}", pa.string()) for number in range(len(self.names))]
        schema = pa.schema([*fields, ("line", pa.int64()), ("file", pa.string())])
        self._connection.register("cells", pa.RecordBatchReader.from_batches(schema, self._batches()))
        try:
            return self._connection.execute(sql).fetchall()
        except duckdb.Error:
            if self._failure is not None:
                raise self._failure from None
            raise


class JsonTable:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, paths: list[Path], options: TextOptions, cleanup: ExitStack
    ) -> None:
        self.run = lambda sql: connection.execute(sql).fetchall()
        self.notes: list[str] = []
        self._real_names: dict[str, Path] = {}
        if not any(path.stat().st_size for path in paths):
            raise DucksealError(f"{paths[0]} is empty. There is nothing to encrypt.")
        files = ", ".join(sql_string(self._as_utf8(path, options, cleanup)) for path in paths)
        # With the formats fixed, DuckDB guesses no date.
        reader = (
            f"read_json([{files}], records = true, sample_size = -1, union_by_name = true, hive_partitioning = false, "
            "map_inference_threshold = -1, field_appearance_threshold = 0, dateformat = 'iso', timestampformat = 'iso')"
        )
        try:
            columns = connection.execute(f"DESCRIBE FROM {reader}").fetchall()
        except duckdb.Error as error:
            message = str(error).splitlines()[0]
            for shown, path in self._real_names.items():
                message = message.replace(shown, str(path))
            raise DucksealError(f"{message} JSON Lines has one object on each line.") from None
        # Parquet has no 128-bit integer, and DuckDB would round one to a DOUBLE.
        exact = [
            f"{sql_name(name)}::{kind.replace('HUGEINT', 'DECIMAL(38, 0)')} AS {sql_name(name)}"
            for name, kind, *_ in columns
        ]
        self.select = f"SELECT {', '.join(exact)} FROM {reader}"

    def _as_utf8(self, path: Path, options: TextOptions, cleanup: ExitStack) -> str:
        encoding = text_encoding.detect(path, options.encoding)
        if encoding == "utf-8":
            return glob_literal(path)
        copy = cleanup.enter_context(os.fdopen(os.memfd_create("duckseal-json"), "w", encoding="utf-8"))
        with text_encoding.open_text(path, encoding) as file:
            shutil.copyfileobj(file, copy)
        copy.flush()
        shown = f"/proc/self/fd/{copy.fileno()}"
        self._real_names[shown] = path
        return shown
