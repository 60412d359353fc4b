"""Owners delete their plaintext, so nothing is committed until it has been read back through the extension."""

import dataclasses
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from duckseal.base.errors import DucksealError
from duckseal.base.quoting import sql_name
from duckseal.dataset import catalog
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.change import Change
from duckseal.dataset.table import File, Json, Table
from duckseal.engine import open_dataset_sql
from duckseal.ingest.working_database import WorkingDatabase, first_lines, read_files
from duckseal.keys.ring import KeyRing
from duckseal.storage import locations
from duckseal.storage.gateway import shared as gateway
from duckseal.storage.locations import Location

# The name under which a query has each row's file. No table has such a column.
_FILE = f"file_{secrets.token_hex(8)}"
# The names of the table that is tried, and of the same files with no type adjusted. No table's name starts so.
TRIAL, AS_STORED = "_trial", "_as_stored"


class Unreadable(DucksealError):
    """DuckDB cannot decode what was written."""


def refusal(problem: str) -> DucksealError:
    return DucksealError(
        f"The new files do not read back as planned: {problem}. Nothing was stored; please report this."
    )


@contextmanager
def reading(advice: str) -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise Unreadable(f"DuckDB cannot read these rows back: {first_lines(error)}. {advice}") from None


def describe(ring: KeyRing, paths: Sequence[Path], column_keys: dict[str, str], rows: int) -> dict[Location, Json]:
    """Each new file, once its keys and all their rows are as planned."""
    files: dict[Location, Json] = {}
    for path in paths:
        found = files[path] = ring.describe(path)
        if "entry" not in found or "problem" in found:
            raise DucksealError(f"{path} does not read back as an encrypted file. Check the disk, and try again.")
        if misplaced := catalog.misplaced_columns(column_keys, found):
            raise refusal(f'column "{misplaced[0]}" is not under its key')
    if (count := sum(found["rows"] for found in files.values())) != rows:
        raise refusal(f"they have {count:,} rows, not {rows:,}")
    return files


def by_file(db: WorkingDatabase, paths: Sequence[Location], aggregates: Sequence[str]) -> dict[Location, list[Any]]:
    """The aggregates of each file that has rows."""
    options = f", filename = '{_FILE}'" + (", union_by_name = true" if len(paths) > 1 else "")
    rows = db.run(f"SELECT {', '.join([_FILE, *aggregates])} FROM {read_files(paths, options)} GROUP BY 1")
    named = {str(locations.from_root(path)): path for path in paths}
    return {named[name]: answers for name, *answers in rows}


def decode(
    db: WorkingDatabase, paths: Sequence[Path], rows: int, advice: str = "", aggregates: Sequence[str] = ()
) -> dict[Location, list[Any]]:
    """Decodes every value. Returns, for each file that has rows, their count and checksum, and then the aggregates."""
    db.run("RESET duckseal_aad_prefix_hex")
    with reading(f"Check the source, or export it again.{advice}"):
        found = by_file(db, paths, ["count(*)", f"sum(hash(*COLUMNS(* EXCLUDE {_FILE})))", *aggregates])
    if (count := sum(answers[0] for answers in found.values())) != rows:
        raise Unreadable(f"The source says that it has {rows:,} rows, and DuckDB finds {count:,}. Export it again.")
    return found


def open_trial(
    db: WorkingDatabase,
    table: Table,
    folder: Location,
    change: Change,
    others: Mapping[str, Table] | None = None,
    *,
    with_own_types: bool = False,
) -> str:
    """Opens the table, with its files in that folder, in place of the last trial. Returns its relation.

    `others` are tables of the dataset, which get their own names.
    """

    def placed(each: Table, place: Location) -> Table:
        return dataclasses.replace(each, folder=str(locations.from_root(place)), sources=(), order=())

    tables = {name: placed(other, change.folder / other.folder) for name, other in (others or {}).items()}
    tables[TRIAL] = placed(table, folder)
    if with_own_types:
        unmeasured = tables[TRIAL].with_files(dataclasses.replace(file, ranges=None) for file in table.files)
        tables[AS_STORED] = dataclasses.replace(
            unmeasured, schema=dataclasses.replace(table.schema, union_by_name=False)
        )
    (change.staging / catalog.NAME).write_bytes(Catalog("trial", 1, change.catalog.key, tables).sealed(db.ring))
    gateway.reach(folder)
    if others:
        gateway.reach(change.folder)
    db.refresh_keys()
    db.run(open_dataset_sql(change.staging, None))
    (change.staging / catalog.NAME).unlink()
    return TRIAL


def trial_url(file: File | None, table: str = TRIAL) -> str:
    return f"duckseal://trial/{table}/{file.path if file else ''}"


def check_table(db: WorkingDatabase, table: Table, folder: Location, change: Change) -> None:
    """Reads the table as its users will: by its name, with its types and partitions."""
    relation = open_trial(db, table, folder, change)
    counts = ", ".join(["count(*)", *(f"count(DISTINCT {sql_name(name)})" for name in table.schema.partitions)])
    with reading("Check that the files and their folders belong to one table."):
        types = db.types_of(relation)
        count = db.run(f"SELECT {counts} FROM {relation}")[0][0]
    for name, kind in table.schema.types.items():
        if types.get(name) != kind:
            raise refusal(f'column "{name}" is {types.get(name)}, not {kind}')
    if count != (rows := table.rows):
        raise refusal(f"the table has {count:,} rows, not {rows:,}")


def check_own_types(db: WorkingDatabase, table: Table, folder: Location, change: Change) -> None:
    """The same, but DuckDB takes the types from the files, as it does for files without ranges."""
    files = tuple(dataclasses.replace(file, ranges=None) for file in table.files)
    check_table(db, dataclasses.replace(table, files=files), folder, change)
