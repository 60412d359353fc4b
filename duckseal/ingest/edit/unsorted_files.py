"""Which files `compact` has to write again to bring a table into its order.

The rows themselves tell, so no other command has to keep track. Only the order's columns are read.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from duckseal.dataset.change import Change
from duckseal.dataset.table import File, Table
from duckseal.ingest import read_back
from duckseal.ingest.edit.rewriting import Rewriter
from duckseal.ingest.edit.stored_rows import FILE, ROW
from duckseal.ingest.working_database import WorkingDatabase


@dataclass(frozen=True)
class _Extent:
    file: File
    # Sort keys, which compare as their rows do.
    least: bytes
    greatest: bytes
    is_sorted: bool


def _extents(table: Table, change: Change, db: WorkingDatabase) -> list[_Extent]:
    """Of the files that have rows."""
    # Without a text among them, a short key would be a number.
    values = [*(term.sql("stored") for term in table.order), "''"]
    terms = ", ".join(f"{value}, 'ASC NULLS LAST'" for value in values)
    rows = Rewriter(table, change, db).rows()
    keys = f"SELECT {FILE} AS url, {ROW} AS place, create_sort_key({terms}) AS key FROM {rows} AS stored"
    # A window without an order streams. Should the rows ever come in another order, a file only counts as unsorted.
    follows = "lag(url) OVER () = url AND lag(place) OVER () = place - 1 AND lag(key) OVER () <= key"
    found = db.run(
        "SELECT url, min(key), max(key), bool_and(place = 0 OR coalesce(follows, false)) "
        f"FROM (SELECT *, {follows} AS follows FROM ({keys})) GROUP BY url"
    )
    by_url = {url: answers for url, *answers in found}
    return [_Extent(file, *by_url[read_back.trial_url(file)]) for file in table.files if file.rows]


def _overlapping(extents: Sequence[_Extent]) -> list[list[_Extent]]:
    """In their order. Files that only share the value at which one ends and the next begins do not overlap."""
    groups, reach = list[list[_Extent]](), b""
    for extent in sorted(extents, key=lambda each: (each.least, each.greatest)):
        if extent.least >= reach:
            groups.append([])
        groups[-1].append(extent)
        reach = max(reach, extent.greatest)
    return groups


def _runs(extents: Sequence[_Extent], is_small: Callable[[File], bool]) -> Iterator[list[File]]:
    def stays(group: Sequence[_Extent]) -> bool:
        return len(group) == 1 and group[0].is_sorted and not is_small(group[0].file)

    for is_staying, groups in itertools.groupby(_overlapping(extents), stays):
        run = [extent for group in groups for extent in group]
        if not is_staying and (len(run) > 1 or not run[0].is_sorted):
            yield [extent.file for extent in run]


def runs(table: Table, is_small: Callable[[File], bool], change: Change, db: WorkingDatabase) -> list[list[File]]:
    """Each has neighbours in one partition that are unsorted, overlap or are small."""
    by_folder = defaultdict[PurePosixPath, list[_Extent]](list)
    for extent in _extents(table, change, db):
        by_folder[PurePosixPath(extent.file.path).parent].append(extent)
    return [run for extents in by_folder.values() for run in _runs(extents, is_small)]
