"""`duckseal rekey`: writes a table's files again, so that each column is under its key in all of them."""

import dataclasses
from collections.abc import Mapping, Sequence

from duckseal.dataset import changing, column_keys, order
from duckseal.dataset.change import Change
from duckseal.dataset.names import fold
from duckseal.dataset.options import ChangeOptions
from duckseal.dataset.table import Event, Table
from duckseal.ingest.edit import sorting
from duckseal.ingest.edit.rewriting import Rewriter, Rewritten
from duckseal.ingest.plan import footer_keys
from duckseal.ingest.plan.planner import refuse_keyed_partitions
from duckseal.ingest.request import Stored
from duckseal.ingest.working_database import WorkingDatabase, open_working_database
from duckseal.keys.ring import KeyRing
from duckseal.storage.locations import Location


def _rewrite(old: Table, table: Table, change: Change, db: WorkingDatabase) -> Rewritten:
    if table.order != old.order and old.rows:
        advice = "If that may be known, first remove the order with `duckseal alter --no-order`."
        return sorting.hiding_rank(old, table, change, db, None, advice)
    return Rewriter(old, change, db).encrypt_again(table)


def _earlier_sort_notes(name: str, old: Table, table: Table, change: Change) -> list[str]:
    """The catalog does not say by which columns the rows were once sorted."""
    gaining = [column for column in table.column_keys if column_keys.key_of(column, old.column_keys) is None]
    was_sorted = any(event.action == "sort" and fold(event.table) == fold(name) for event in change.catalog.log)
    if not gaining or not was_sorted or table.order != old.order:
        return []
    return [
        f'If the rows were ever sorted by "{gaining[0]}", their places still show its rank. `duckseal compact '
        "--order-by` with another column ends that."
    ]


def rekey(
    folder: Location,
    wanted: str,
    given: Mapping[str, str],
    dropped: Sequence[str],
    ring: KeyRing,
    options: ChangeOptions,
) -> Stored:
    """The files keep their footer keys' ids, and get new data keys. Nothing stays under the old ones, unless asked."""
    with changing.changing(folder, ring, None, options.digest) as change:
        name, old = change.catalog.require(wanted)
        footer_keys.refuse_retired(change.catalog, given.values())
        keys = column_keys.changed(old.column_keys, old.schema.types, given, dropped)
        refuse_keyed_partitions(keys, old.schema.partitions)
        ring.prepare_for_writing(given.values())
        notes, arriving = list[str](), {}
        table = dataclasses.replace(old, column_keys=keys, order=order.without_keyed(old.order, keys, notes))
        notes += _earlier_sort_notes(name, old, table, change)
        if not options.dry_run:
            with open_working_database(ring, change.staging) as db:
                written = _rewrite(old, table, change, db)
            change.catalog.tables[name], arriving = table.with_files(written.files), dict(written.arriving)
            if not options.asks_to_keep:
                change.purge(name)
        done = changing.conclude(change, Event("rekey", name), options, arriving, files_replaced=len(old.files))
    done.notes.extend(notes)
    if not options.asks_to_keep:
        verb = "would be" if options.dry_run else "is"
        done.notes.append(f'No earlier revision of table "{name}" {verb} kept, since those have the old keys.')
    key = footer_keys.of_table(change.catalog, old)[0]
    return Stored(schema=old.schema, column_keys=keys, rows=old.rows, key=key, **vars(done))
