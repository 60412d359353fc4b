"""Scans in this process of files that are written twice: in plaintext, and encrypted."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.parquet import encryption

from duckseal.api.connecting import connect
from duckseal.base.quoting import glob_literal, sql_string
from duckseal.bench.data import DataFolder

SMALL_FILES = 10_000


def interleaved(tasks: dict[str, Callable[[], object]], repeats: int = 5) -> dict[str, float]:
    """Median seconds, after one round to warm up."""
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(repeats + 1):
        for name, task in tasks.items():
            start = time.perf_counter()
            task()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def write(table: Any, folder: Path, name: str, key: bytes, **layout: Any) -> None:
    """To plain/NAME and sealed/NAME in the folder."""
    for kind, properties in (("plain", None), ("sealed", encryption.create_encryption_properties(key))):
        (folder / kind / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, folder / kind / name, encryption_properties=properties, **layout)


def write_small_files(data_folder: DataFolder, folder: Path, count: int) -> None:
    key = data_folder.secret(128)
    for number in range(count):
        table = pa.table({"id": range(number, number + 100), "text": ["x"] * 100})
        write(table, folder, f"small/{number}.parquet", key)


def scan_small_files(data_folder: DataFolder, folder: Path, *, is_first: bool, repeats: int = 5) -> dict[str, float]:
    """The seconds of "plain" in stock DuckDB and of "sealed". A first query finds no footer in the cache."""
    with duckdb.connect() as stock, connect(data_folder.key_file) as ours:
        for connection in (stock, ours):
            connection.execute("SET enable_progress_bar = false")

        def scan(connection: duckdb.DuckDBPyConnection, kind: str) -> object:
            if connection is ours and is_first:  # Loading keys empties the footer cache.
                connection.execute("CALL duckseal_load_keys(?)", [str(data_folder.key_file)]).fetchall()
            files = sql_string(glob_literal(folder / kind) + "/small/*.parquet")
            return connection.execute(f"SELECT sum(id) FROM {files}").fetchall()

        return interleaved({"plain": partial(scan, stock, "plain"), "sealed": partial(scan, ours, "sealed")}, repeats)
