"""`duckseal compact`: puts the rows of small files together, and into an order."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from duckseal.base.errors import DucksealError
from duckseal.dataset import changing, order
from duckseal.dataset.change import Change
from duckseal.dataset.options import Changed, ChangeOptions
from duckseal.dataset.table import Event, File, Table
from duckseal.ingest.edit import unsorted_files
from duckseal.ingest.edit.rewriting import Rewriter, Rewritten
from duckseal.ingest.edit.sorting import Sorter
from duckseal.ingest.edit.stored_parts import StoredPart
from duckseal.ingest.plan.planner import Step
from duckseal.ingest.sources.parts import INT96_OPTION, QueryPart
from duckseal.ingest.working_database import WorkingDatabase, open_working_database
from duckseal.ingest.write.conversion import Conversion
from duckseal.keys.ring import KeyRing
from duckseal.storage.backends import BucketStorage, storage_at
from duckseal.storage.locations import Location


@dataclass(frozen=True)
class _Layout:
    """What files must have in common to become one, with every value as it was."""

    folder: str
    footer_key: str
    types: tuple[tuple[str, str], ...]
    # Arrow's schema and the options that decide on types. None for files that only DuckDB can write.
    arrow: tuple[object, ...] | None


def _sizes(table: Table, dataset: Location) -> dict[str, int]:
    paths = table.by_path()
    found = (
        {path: dataset / path for path in paths}
        if isinstance(dataset, Path)
        else BucketStorage(dataset).find(paths.keys())
    )
    for path in (path for path in paths if path not in found or not storage_at(found[path]).is_file()):
        raise DucksealError(f"{dataset / path} is in the catalog, but missing. Restore it from a trusted copy.")
    return {file.path: storage_at(found[path]).size() for path, file in paths.items()}


def _folder_of(file: File) -> str:
    return str(PurePosixPath(file.path).parent)


def _shared(dictionaries: Sequence[Mapping[bytes, bytes]]) -> dict[bytes, bytes]:
    """What one file says of itself does not hold for the rows of others."""
    return {
        key: value for key, value in dictionaries[0].items() if all(each.get(key) == value for each in dictionaries)
    }


class _Compaction:
    """Of one table."""

    def __init__(self, table: Table, file_size: int, change: Change, db: WorkingDatabase) -> None:
        self._table, self._file_size, self._change, self._db = table, file_size, change, db
        self._sizes = _sizes(table, change.folder)
        self.replaced: list[File] = []
        self.action, self.notes = "compact", list[str]()

    def _is_small(self, file: File) -> bool:
        return self._sizes[file.path] < self._file_size / 2

    def _small_with_neighbours(self) -> list[File]:
        by_folder = defaultdict(list)
        for file in self._table.files:
            if self._is_small(file) and file.rows:
                by_folder[_folder_of(file)].append(file)
        return [file for files in by_folder.values() if len(files) > 1 for file in files]

    def _layout_of(self, step: Step, file: File, conversion: Conversion) -> _Layout:
        rows, arrow = conversion.for_pyarrow(step), None
        if rows is not None:
            options = (rows.options[INT96_OPTION], rows.options["write_time_adjusted_to_utc"])
            arrow = (rows.schema.remove_metadata().serialize().to_pybytes(), *options)
        return _Layout(_folder_of(file), step.footer_key, tuple(step.types.items()), arrow)

    def _bins(self, parts: Sequence[StoredPart]) -> Iterator[list[StoredPart]]:
        """Neighbours stay together, so that ranges stay narrow."""
        filling, size = list[StoredPart](), 0
        for part in parts:
            if size + self._sizes[part.file.path] > self._file_size:
                yield filling
                filling, size = [], 0
            filling.append(part)
            size += self._sizes[part.file.path]
        yield filling

    def _steps_for(self, parts: Sequence[StoredPart], layout: _Layout, rewriter: Rewriter) -> list[Step]:
        """They make one file."""
        steps = [rewriter.step(part, self._table) for part in parts]
        if layout.arrow is None:
            for lost in filter(None, (part.lost_in_duckdb() for part in parts)):
                raise DucksealError(f"The table has types that only DuckDB can write, and it would lose {lost}.")
            whole = QueryPart(
                parts[0].name, steps[0].types, sum(part.rows for part in parts), StoredPart.together(parts)
            )
            whole.constants = parts[0].constants
            return [dataclasses.replace(steps[0], part=whole)]
        each = [rows for part in parts if (rows := part.arrow())]
        options = {**each[-1].options, "store_schema": any(rows.options["store_schema"] for rows in each)}
        metadata, own = (
            _shared([rows.metadata for rows in each]),
            _shared([rows.schema.metadata or {} for rows in each]),
        )
        for part in parts:
            part.take_layout(options, metadata, own)
        return [dataclasses.replace(step, begins_file=step is steps[0]) for step in steps]

    def gather(self, *, dry_run: bool) -> Rewritten:
        table, small, steps = self._table, self._small_with_neighbours(), list[Step]()
        if small:
            rewriter, conversion = Rewriter(table.with_files(small), self._change, self._db), Conversion(self._db)
            groups = defaultdict[_Layout, list[StoredPart]](list)
            for part in map(rewriter.part, small):
                groups[self._layout_of(rewriter.step(part, table), part.file, conversion)].append(part)
            for layout, group in groups.items():
                for parts in (parts for parts in self._bins(group) if len(parts) > 1):
                    steps += self._steps_for(parts, layout, rewriter)
                    self.replaced += [part.file for part in parts]
        written = Rewritten([], {})
        if steps and not dry_run:
            rewriter = Rewriter(table.with_files(self.replaced), self._change, self._db)
            written = rewriter.write(table, rewriter.plan(table, steps), rewriter.checksum())
        if table.rows:  # Otherwise one has to stay, for the columns.
            self.replaced += [file for file in table.files if not file.rows]
        return written

    def _sorted(self, sorter: Sorter, by: order.Order, *, dry_run: bool) -> Rewritten:
        self.replaced = sorter.files + [file for file in self._table.files if not file.rows]
        self.action = "sort"
        if dry_run:
            return Rewritten([], {})
        rows, size = sum(file.rows for file in sorter.files), sum(self._sizes[file.path] for file in sorter.files)
        return sorter.write(self._table, by, max(1, rows * self._file_size // size), self._file_size)

    def sort(self, wanted: Sequence[str], *, dry_run: bool) -> Rewritten:
        """All rows, whatever order they have."""
        table = self._table
        by = order.parse(wanted, table.schema.types)
        order.refuse_keyed(by, table.column_keys)
        if not table.rows:
            return Rewritten([], {})
        if by[: len(table.order)] != table.order:
            self.notes.append(
                f"The next compact without --order-by goes back to the declared order, {order.spelled(table.order)}. "
                "`duckseal alter --order-by` changes that."
            )
        sorter = Sorter(table, [[file for file in table.files if file.rows]], self._change, self._db)
        sorter.require_exact("Leave out --order-by.")
        return self._sorted(sorter, by, dry_run=dry_run)

    def bring_into_order(self, name: str, *, dry_run: bool) -> Rewritten:
        """Into the declared one, if there is any."""
        table = self._table
        if not table.order or not table.rows:
            return self.gather(dry_run=dry_run)
        if not (runs := unsorted_files.runs(table, self._is_small, self._change, self._db)):
            self.replaced = [file for file in table.files if not file.rows]
            return Rewritten([], {})
        sorter = Sorter(table, runs, self._change, self._db)
        if column := sorter.inexact_column():
            self.notes.append(f'Table "{name}" is not sorted, since SQL does not see "{column}" exactly.')
            return self.gather(dry_run=dry_run)
        return self._sorted(sorter, table.order, dry_run=dry_run)


def compact(
    folder: Location, wanted: str | None, order_by: Sequence[str], file_size: int, ring: KeyRing, options: ChangeOptions
) -> Changed:
    """One table, or all of them in one revision."""
    if file_size < 1:
        raise DucksealError("The size of a file is a number of bytes above 0.")
    with (
        changing.changing(folder, ring, None, options.digest) as change,
        open_working_database(ring, change.staging) as db,
    ):
        tables = dict(change.catalog.tables if wanted is None else [change.catalog.require(wanted)])
        if order_by and len(tables) > 1:
            raise DucksealError("--order-by sorts one table. Name it after the dataset.")
        arriving, events, replaced, notes = dict[Path, PurePosixPath](), [], 0, list[str]()
        for name, table in tables.items():
            job = _Compaction(table, file_size, change, db)
            if order_by:
                written = job.sort(order_by, dry_run=options.dry_run)
            else:
                written = job.bring_into_order(name, dry_run=options.dry_run)
            notes += job.notes
            if job.replaced:
                change.catalog.tables[name] = written.in_place_of(job.replaced, table)
                arriving |= written.arriving
                events.append(Event(job.action, name))
                replaced += len(job.replaced)
        if events:
            done = changing.conclude(change, events, options, arriving, files_replaced=replaced)
        else:
            done = changing.unchanged(change, None if wanted is None else next(iter(tables)))
    return dataclasses.replace(done, notes=notes + done.notes)
