"""Owners delete their plaintext, so nothing is committed until it has been read back through the extension."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import duckdb

from duckseal.connection import open_dataset_sql
from duckseal.data import catalog
from duckseal.data.catalog import Catalog, File, Table
from duckseal.data.workbench import Workbench, first_lines, read_files
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing
from duckseal.quoting import sql_name


class Unreadable(DucksealError):
    """DuckDB cannot decode what was written."""


def _refuse(problem: str) -> DucksealError:
    return DucksealError(
        f"The new files do not read back as planned: {problem}. Nothing was stored; please report this."
    )


@contextmanager
def _reading(advice: str) -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise Unreadable(f"DuckDB cannot read these rows back: {first_lines(error)}. {advice}") from None


def entries(
    ring: KeyRing, paths: Sequence[Path], folder: Path, column_keys: dict[str, str], rows: int
) -> dict[Path, File]:
    """The catalog's entry for each new file below `folder`, once its keys and all their rows are as planned."""
    files = {}
    for path in paths:
        found = ring.describe(path)
        if "entry" not in found or "problem" in found:
            raise DucksealError(f"{path} does not read back as an encrypted file. Check the disk, and try again.")
        if misplaced := catalog.misplaced_columns(column_keys, found):
            raise _refuse(f'column "{misplaced[0]}" is not under its key')
        files[path] = File.described(PurePosixPath(path.relative_to(folder)), found)
    if (count := sum(file.rows for file in files.values())) != rows:
        raise _refuse(f"they have {count:,} rows, not {rows:,}")
    return files


def decode(bench: Workbench, paths: Sequence[Path], rows: int, advice: str = "") -> str:
    """Decodes every value, and returns a fingerprint of them all."""
    bench.run("RESET duckseal_aad_prefix_hex")
    with _reading(f"Check the source, or export it again.{advice}"):
        relation = read_files(list(paths), ", union_by_name = true" if len(paths) > 1 else "")
        ((count, checksum),) = bench.run(f"SELECT count(*), sum(hash(*COLUMNS(*))) FROM {relation}")
    if count != rows:
        raise Unreadable(f"The source says that it has {rows:,} rows, and DuckDB finds {count:,}. Export it again.")
    return f"{count}:{checksum or 0:x}"


def open_trial(bench: Workbench, table: Table, files: dict[Path, File], key: str, folder: Path) -> str:
    """Opens these files, wherever they are, as that table of a dataset in `folder`. Returns its relation."""
    moved = tuple(dataclasses.replace(file, path=os.path.relpath(path, folder)) for path, file in files.items())
    trial = Catalog("trial", 1, key, {"trial": dataclasses.replace(table, folder=".", files=moved)})
    (folder / catalog.NAME).write_bytes(trial.sealed(bench.ring))
    bench.refresh_keys()
    bench.run(open_dataset_sql(folder, None))
    (folder / catalog.NAME).unlink()
    return "trial"


def trial_url(path: Path, folder: Path) -> str:
    return f"duckseal://trial/trial/{os.path.relpath(path, folder)}"


def check_table(bench: Workbench, table: Table, files: dict[Path, File], key: str, staging: Path) -> None:
    """Reads the table as its users will: by its name, with its types and partitions."""
    relation = open_trial(bench, table, files, key, staging)
    counts = ", ".join(["count(*)", *(f"count(DISTINCT {sql_name(name)})" for name in table.schema.partitions)])
    with _reading("Check that the files and their folders belong to one table."):
        types = bench.types_of(relation)
        count = bench.run(f"SELECT {counts} FROM {relation}")[0][0]
    for name, kind in table.schema.types.items():
        if types.get(name) != kind:
            raise _refuse(f'column "{name}" is {types.get(name)}, not {kind}')
    if count != (rows := sum(file.rows for file in files.values())):
        raise _refuse(f"the table has {count:,} rows, not {rows:,}")
