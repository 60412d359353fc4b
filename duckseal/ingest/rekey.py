"""`duckseal rekey`: writes a table's files again, so that each column is under its key in all of them."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from duckseal.dataset import aside, changing, column_keys, partitions
from duckseal.dataset.catalog import File, Table
from duckseal.dataset.names import ByName
from duckseal.ingest import read_back
from duckseal.ingest.plan import footer_keys
from duckseal.ingest.plan.planner import Step, TablePlan, refuse_keyed_partitions
from duckseal.ingest.request import Stored
from duckseal.ingest.sources.parquet_source import ParquetPart
from duckseal.ingest.sources.parts import Constant
from duckseal.ingest.working_database import WorkingDatabase, open_working_database
from duckseal.ingest.write import table_files
from duckseal.keys.ring import KeyRing, master_id
from duckseal.storage.locations import Location


def _step(
    path: Location, file: File, table: Table, keys: dict[str, str], fallback_key: str, db: WorkingDatabase
) -> Step:
    """Both the URL and the request name the file as the catalog lists it, so an exchanged one is refused."""
    part = ParquetPart(
        str(path), file.rows, read_back.trial_url(file), {"path": path, "listed": file.to_json()}, db, is_plain=False
    )
    table_types = ByName(table.schema.types.items())
    in_path = partitions.spellings(PurePosixPath(file.path))
    is_text = [name for name in in_path if table_types[name] == "VARCHAR"]
    for name, text in partitions.values_in(PurePosixPath(file.path), is_text=is_text).items():
        part.constants[name] = Constant(table_types[name], text)
    types = {name: kind for name, kind in part.own_types.items() if name not in part.constants}
    return Step(part, types, True, master_id(file.footer_key) or fallback_key, column_keys.for_file(keys, types))


def rekey(
    folder: Location,
    table_name: str,
    given: Mapping[str, str],
    dropped: Sequence[str],
    ring: KeyRing,
    digest: str | None,
    *,
    keep_old: bool = False,
) -> Stored:
    """The files keep their footer keys' ids, and get new data keys."""
    with changing.changing(folder, ring, None, digest) as change, open_working_database(ring, change.staging) as db:
        name, table = change.catalog.require(table_name)
        if keep_old:
            change.keep_old(name)
        footer_keys.refuse_retired(change.catalog, given.values())
        keys = column_keys.changed(table.column_keys, table.schema.types, given, dropped)
        refuse_keyed_partitions(keys, table.schema.partitions)
        change.fetch_keys(table)
        read_back.open_trial(db, table, folder / table.folder, change)
        steps = [
            _step(folder / path, file, table, keys, change.catalog.key, db) for path, file in table.by_path().items()
        ]
        names = ByName(table.schema.types.items())
        folders = {
            names.spelling(column): partitions.escaped(names.spelling(column)) for column in steps[0].part.constants
        }
        written = table_files.write(change, name, TablePlan(table.schema, keys, folders, steps, []), None, db)
        change.catalog.tables[name] = dataclasses.replace(written.table, sources=table.sources)
        new_digest = change.commit(written.arriving)
    notes, key = aside.reminders(folder), footer_keys.of_table(change.catalog, table)[0]
    files, revision = len(written.arriving), change.catalog.revision
    return Stored(table.schema, keys, table.rows, files, notes, key, name, revision, new_digest)
