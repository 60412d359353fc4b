"""`duckseal adopt`: catalogs files that another writer encrypted, without changing them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import duckdb

from duckseal.base.errors import DucksealError, suggest
from duckseal.base.progress import Progress
from duckseal.dataset import catalog, changing, column_keys, listing, order
from duckseal.dataset.change import Change
from duckseal.dataset.inspect import unauthenticated_parts
from duckseal.dataset.names import ByName, overlap
from duckseal.dataset.table import Event, File, Table
from duckseal.ingest import read_back
from duckseal.ingest.plan import footer_keys, placement
from duckseal.ingest.plan.judge import ValueJudge
from duckseal.ingest.plan.planner import make_plan, refuse_keyed_partitions
from duckseal.ingest.request import Request
from duckseal.ingest.sources import parquet_source, readers
from duckseal.ingest.working_database import open_working_database
from duckseal.ingest.write import ranges
from duckseal.keys.ring import KeyRing, master_id
from duckseal.storage import locations
from duckseal.storage.backends import storage_at
from duckseal.storage.gateway import shared as gateway
from duckseal.storage.locations import Location

Json = dict[str, Any]
_REWRITE = "Rewrite it with `duckseal encrypt`."


@dataclass(frozen=True)
class Adopted:
    tables: dict[str, Table]
    notes: list[str]
    revision: int
    digest: str


def _find_tables(folder: Location, files: list[Location], name: str | None) -> dict[str, str]:
    """Each table's name and folder. A folder that has files or partitions of its own is one table."""
    paths = [locations.below(path, folder) for path in files]
    if any(len(path.parts) == 1 or "=" in path.parts[0] for path in paths):
        if nested := next((path for path in paths if len(path.parts) > 1 and "=" not in path.parts[0]), None):
            raise DucksealError(f"{folder} has files of its own as well as {nested}. Give each table a folder.")
        return {name or locations.resolved(folder).name: "."}
    tables = {path.parts[0]: path.parts[0] for path in paths}
    if name is not None and name not in tables:
        raise DucksealError(f'{folder} has no table folder "{name}". {suggest(name, tables)}')
    return tables if name is None else {name: name}


def _verified(ring: KeyRing, path: Location, aad_prefix: bytes) -> Json:
    found = ring.describe(path, required=True, verify=True, aad_prefix=aad_prefix)
    parts = unauthenticated_parts(found)
    if not found.get("same_keys_in_all_row_groups", True):
        parts.append("its row groups have different keys")
    if parts:
        raise DucksealError(f"{path} cannot be adopted: {'; '.join(parts)}. {_REWRITE}")
    if not found.get("verified"):
        raise DucksealError(f"Cannot verify {path}: {found.get('problem', 'it is not a whole Parquet file')}.")
    return found


def _column_keys(found: dict[Location, Json]) -> dict[str, str]:
    leaves = (leaf for each in found.values() for leaf in each["columns"] if leaf["key"])
    keys = dict(ByName((".".join(leaf["path"]), leaf["key"]["id"]) for leaf in leaves).items())
    for path, each in found.items():
        for column in catalog.misplaced_columns(keys, each):
            raise DucksealError(
                f'{path} cannot be adopted: other files have the column "{column}" under the key "{keys[column]}", and '
                f"it does not. {_REWRITE}"
            )
    return keys


def _table(change: Change, place: str, paths: list[Location], aad_prefix: bytes) -> Table:
    ring, found = change.ring, {}
    with Progress(
        f"Verifying {change.folder / place}", sum(storage_at(path).size() for path in paths), "B"
    ) as progress:
        for path in paths:
            found[path] = _verified(ring, path, aad_prefix)
            progress.advance(storage_at(path).size())
    relative = [locations.below(path, change.folder / place) for path in paths]
    files = {path: File.described(inner, found[path]) for path, inner in zip(paths, relative, strict=True)}
    change.catalog.key = change.catalog.key or master_id(files[paths[0]].footer_key)
    if not change.catalog.key:
        raise DucksealError("These files do not name their key. Give the key for the catalog with --key.")
    keys = _column_keys(found)
    with open_working_database(ring, change.staging, aad_prefix) as db:
        parts = [parquet_source.open_part(str(path), path, db, aad_prefix) for path in paths]
        readers.add_constants(parts, relative, db)
        for part in parts:
            part.column_keys = {}  # The files stay as they are.
        plan = make_plan(parts, Request(change.catalog.key), None, ValueJudge(db, str))
        refuse_keyed_partitions(keys, plan.schema.partitions)
        table = Table(place, plan.schema, keys, tuple(files.values()))
        read_back.check_own_types(db, table, change.folder / place, change)
        survey = ranges.RangeSurvey(plan)
        with suppress(duckdb.DataError, duckdb.InvalidInputException):  # Other readers may decode what DuckDB cannot.
            measured = read_back.by_file(db, paths, survey.aggregates())
            for path, file in files.items():
                bounds = survey.ranges(measured.get(path))
                files[path] = ranges.with_ranges(file, found[path], bounds, change.catalog.key, ring)
    return replace(table, files=tuple(files.values()))


def _following(known: Table | None, table: Table, change: Change, notes: list[str]) -> Table:
    """A table that is cataloged again keeps its keys and order, and if it has lost no file, its memory of appends."""
    footer_keys.refuse_retired(change.catalog, {master_id(each) for file in table.files for each in file.materials})
    if known is None:
        return table
    for column in column_keys.for_file(known.column_keys, table.schema.types):
        if not any(overlap(keyed, column) for keyed in table.column_keys):
            raise DucksealError(
                f'Column "{column}" has a key of its own in the catalog, and none in the files that are there now. '
                "Move the files without it away, and add their rows with `duckseal encrypt`, which gives them the key."
            )
    has_all = {file.identity for file in known.files} <= {file.identity for file in table.files}
    declared = order.fitted(known.order, table.schema.types, notes)
    order.refuse_keyed(declared, table.column_keys, "Remove the order first, with `duckseal alter --no-order`.")
    return replace(table, sources=known.sources if has_all else (), order=declared).with_comments_of(known)


def _event(name: str, known: Table | None, table: Table) -> Event:
    before, now = ({file.identity: file.rows for file in each} for each in (known.files if known else (), table.files))
    added = sum(rows for identity, rows in now.items() if identity not in before)
    return Event("adopt", name, added, removed=sum(rows for identity, rows in before.items() if identity not in now))


def adopt(
    folder: Location,
    ring: KeyRing,
    *,
    key: str | None = None,
    table: str | None = None,
    overwrite: bool = False,
    aad_prefix: bytes = b"",
    digest: str | None = None,
) -> Adopted:
    if not storage_at(folder).is_folder():
        raise DucksealError(f"{folder} is not a folder. Name the folder that holds the tables.")
    placement.refuse_inside_dataset(folder, ring, is_dataset=True)
    adopted, notes = {}, list[str]()
    with changing.changing(folder, ring, key or "", digest) as change:
        # Only now are the files of a killed command gone, or back in their place.
        found = listing.parquet_at(folder)
        found.leave_out(dict.fromkeys(change.left_behind() & set(found.files), "another command has not finished it"))
        if not found.files:
            raise DucksealError(
                f"{folder} has only the files of an unfinished command. `duckseal vacuum` deletes them."
            )
        gateway.reach(folder)
        places = _find_tables(folder, found.files, table)
        for wanted, place in places.items():
            name, known = change.catalog.find(changing.check_table_name(wanted))
            if known is None or overwrite:
                paths = [path for path in found.files if folder / place in path.parents]
                listing.refuse_table_formats(paths)
                if place != ".":
                    placement.refuse_dataset_as_table(folder / place)
                adopted[name] = _following(known, _table(change, place, paths, aad_prefix), change, notes)
                change.catalog.tables[name] = adopted[name]
        if not adopted:
            raise DucksealError(
                f"The catalog of {folder} already has these tables. If you changed their files yourself, "
                "pass --overwrite to accept whatever is there now."
            )
        events = [_event(name, change.loaded.tables.get(name), table) for name, table in adopted.items()]
        new_digest = change.commit(events, has_old_files=False)
    return Adopted(adopted, found.notes() + notes, change.catalog.revision, new_digest)
