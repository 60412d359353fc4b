"""`duckseal restore`: makes a table what it was at a kept revision, as a new revision.

The files that return are encrypted again, under new names, and with the keys that their columns have got since.
"""

import dataclasses
from collections.abc import Sequence

import duckdb

from duckseal.base.errors import DucksealError, suggest
from duckseal.base.quoting import sql_name
from duckseal.dataset import aside, changing, column_keys, order, past
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.change import Change
from duckseal.dataset.names import fold
from duckseal.dataset.options import Changed, ChangeOptions
from duckseal.dataset.schema import column_paths
from duckseal.dataset.table import Event, File, Renaming, Table, Version
from duckseal.ingest.edit import sorting, stored_rows
from duckseal.ingest.edit.rewriting import Rewriter, Rewritten
from duckseal.ingest.plan import placement
from duckseal.ingest.plan.planner import refuse_keyed_partitions
from duckseal.ingest.working_database import WorkingDatabase, open_working_database
from duckseal.ingest.write import source_memory
from duckseal.keys.ring import KeyRing
from duckseal.storage.locations import Location


def _require_kept(catalog: Catalog, wanted: str, revision: int) -> tuple[str, Table]:
    past.require_reached(catalog, revision)
    if found := past.table_at(catalog, wanted, revision):
        return found
    names = {*catalog.tables, *(version.name for version in catalog.past), *(event.table for event in catalog.log)} - {
        ""
    }
    if fold(wanted) not in map(fold, names):
        raise DucksealError(f'The dataset has no table "{wanted}". {suggest(wanted, sorted(names))}')
    raise DucksealError(
        f'Table "{wanted}" did not exist at revision {revision}, or is no longer kept as it was then. `duckseal '
        "history` shows which revisions can be restored."
    )


def _as_then(
    then: Table, later: Sequence[Version], renamings: Sequence[Renaming], present: Table | None, notes: list[str]
) -> Table:
    """With the keys, comments and order that its columns have had since, by the names that they had then."""
    latest = present or later[-1].table
    keys, comments = latest.column_keys, latest.column_comments
    tables, names = {each.went: each.table for each in later}, {each.revision: each.names for each in renamings}
    for revision in sorted({*tables, *names}, reverse=True):
        back = {new: old for old, new in names.get(revision, {}).items()}
        keys = column_keys.renamed(keys, back, {})
        comments = {back.get(name, name): text for name, text in comments.items()}
        if revision in tables:
            keys, comments = tables[revision].column_keys | keys, tables[revision].column_comments | comments
    paths = column_paths(then.schema.types)
    given = {column: key for column, key in keys.items() if column in paths and then.column_keys.get(column) != key}
    absent = {column: key for column, key in keys.items() if column not in paths}
    keys = column_keys.changed(then.column_keys | absent, then.schema.types, given, ())
    keys = column_keys.following_fields(keys, then.schema.types, notes)
    refuse_keyed_partitions(keys, then.schema.partitions)
    notes += [
        f'Column "{column}" has the key "{key}", which it has got since. `duckseal rekey` takes it away.'
        for column, key in given.items()
    ]
    commented = dataclasses.replace(latest, column_comments=comments)
    declared = order.fitted(order.renamed(latest.order, past.names_back(renamings)), then.schema.types, notes)
    declared = order.without_keyed(declared, keys, notes)
    table = dataclasses.replace(then, column_keys=keys, folder=(present or then).folder, order=declared)
    return table.with_comments_of(commented)


def _sources(catalog: Catalog, name: str, revision: int, tables: Sequence[Table]) -> tuple[str, ...]:
    """All that it was ever given. If rows have come since, any of those may be gone again."""
    known = [source for table in tables for source in table.sources]
    is_logged = bool(catalog.log) and catalog.log[0].revision <= revision + 1
    since = (event for event in catalog.log if event.revision > revision and fold(event.table) == fold(name))
    has_gained = not is_logged or any(event.added for event in since)
    return source_memory.restored(known, has_lost_rows=has_gained)


def _difference(
    name: str, new: Table, old: Table | None, change: Change, db: WorkingDatabase, folder: Location
) -> Event:
    """Between the files that return from `folder` and those that leave, by the columns that both have."""
    if old is None or not old.rows or not new.rows:
        return Event("restore", name, added=new.rows, removed=old.rows if old else 0)
    shared = {
        column: sql_name(column) for column, kind in new.schema.types.items() if old.schema.types.get(column) == kind
    }
    row_hash = stored_rows.row_hash(shared) if shared else "0"
    coming = db.temporary_table(f"SELECT {row_hash} FROM {Rewriter(new, change, db, folder).rows()}")
    try:
        going = db.temporary_table(f"SELECT {row_hash} FROM {Rewriter(old, change, db).rows()}")
    except duckdb.IOException:  # A damaged file may be the reason to restore.
        return Event("restore", name, added=new.rows, removed=old.rows)
    same = db.run(f"SELECT count(*) FROM (FROM {coming} INTERSECT ALL FROM {going})")[0][0]
    changed = same if new.schema.types != old.schema.types else 0
    return Event("restore", name, new.rows - same, changed, old.rows - same)


def _with_own_ranges(file: File, table: Table) -> File:
    """It may have been given some for columns that came later."""
    if file.ranges is None:
        return file
    return dataclasses.replace(
        file, ranges={name: each for name, each in file.ranges.items() if name in table.schema.types}
    )


def _rewrite(returning: Table, table: Table, change: Change, db: WorkingDatabase, folder: Location) -> Rewritten:
    if returning.rows and any(term.is_keyed(table.column_keys) for term in returning.order):
        advice = "Restore another revision, or read this one with `duckseal sql --revision`."
        return sorting.hiding_rank(returning, table, change, db, folder, advice)
    return Rewriter(returning, change, db, folder).encrypt_again(table)


def restore(folder: Location, wanted: str, revision: int, ring: KeyRing, options: ChangeOptions) -> Changed:
    with (
        changing.changing(folder, ring, None, options.digest) as change,
        open_working_database(ring, change.staging) as db,
    ):
        catalog, notes = change.catalog, list[str]()
        change.check_past()
        earlier_name, then = _require_kept(catalog, wanted, revision)
        name, present = catalog.find(earlier_name)
        if present is None:
            placement.check_new_table(change, then.folder)
        elif present.last_change <= revision:
            return changing.unchanged(change, name)
        later, renamings = past.after(catalog.past, name, revision), past.renamings_after(catalog, name, revision)
        table = _as_then(then, later, renamings, present, notes)
        staying = {file.path for file in present.files if file.came <= revision} if present else set()
        returning = then.with_files(file for file in then.files if file.path not in staying)
        leaving = present and present.with_files(file for file in present.files if file.path not in staying)
        kept_in = folder / aside.folder_of(then)
        event = _difference(name, returning, leaving, change, db, kept_in)

        written = Rewritten([], {})
        if returning.files and not options.dry_run:
            written = _rewrite(returning, table, change, db, kept_in)
        table = table.with_files(_with_own_ranges(file, table) for file in table.files)
        sources = _sources(catalog, name, revision, [*(version.table for version in later), *filter(None, [present])])
        catalog.tables[name] = dataclasses.replace(written.in_place_of(returning.files, table), sources=sources)
        change.renamed[name] = past.names_back(renamings)
        replaced = len(leaving.files) if leaving else 0
        done = changing.conclude(change, event, options, written.arriving, files_replaced=replaced)
    return dataclasses.replace(done, notes=notes + done.notes)
