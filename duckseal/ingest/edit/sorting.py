"""Writes a table's rows again in an order."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from duckseal.base.errors import DucksealError
from duckseal.base.quoting import sql_name, sql_string
from duckseal.dataset import column_keys
from duckseal.dataset.change import Change
from duckseal.dataset.names import ByName
from duckseal.dataset.order import Order
from duckseal.dataset.table import File, Table
from duckseal.ingest import read_back
from duckseal.ingest.edit.rewriting import Rewriter, Rewritten
from duckseal.ingest.edit.stored_rows import FILE, ROW
from duckseal.ingest.plan import footer_keys
from duckseal.ingest.plan.planner import Step
from duckseal.ingest.sources.parts import Constant, QueryPart
from duckseal.ingest.working_database import WorkingDatabase
from duckseal.storage.locations import Location


@dataclass(frozen=True)
class _Cut:
    """The sorted rows that make one file."""

    run: int
    # The values of the partition columns, as text.
    partition: tuple[str | None, ...]
    rows: range


def _joined(cuts: Sequence[_Cut], sizes: Sequence[int], file_size: int) -> list[_Cut]:
    """Small neighbours become one, up to `file_size`."""
    joined, filled = list[_Cut](), file_size
    for cut, size in zip(cuts, sizes, strict=True):
        is_small = size < file_size / 2
        is_neighbour = bool(joined) and (joined[-1].run, joined[-1].partition) == (cut.run, cut.partition)
        if is_neighbour and is_small and filled + size <= file_size:
            joined[-1] = dataclasses.replace(cut, rows=range(joined[-1].rows.start, cut.rows.stop))
            filled += size
        else:
            joined.append(cut)
            filled = size if is_small else file_size
    return joined


class Sorter:
    """No other trial may be opened while it is in use."""

    def __init__(
        self,
        old: Table,
        runs: Sequence[Sequence[File]],
        change: Change,
        db: WorkingDatabase,
        folder: Location | None = None,
    ) -> None:
        """Each run of files of `old` is sorted by itself. They are in `folder`, or else in the table's own."""
        self._runs, self._change, self._db = runs, change, db
        self.files = [file for run in runs for file in run]
        self._rewriter = Rewriter(old.with_files(self.files), change, db, folder)

    def inexact_column(self) -> str | None:
        """One that sorting would round."""
        return next((name for file in self.files for name in self._rewriter.part(file).inexact_columns()), None)

    def require_exact(self, advice: str) -> None:
        if name := self.inexact_column():
            raise DucksealError(f'SQL does not see "{name}" exactly, so the rows cannot be sorted. {advice}')

    def _sorted_rows(self, table: Table, order: Order) -> str:
        """A temporary table with each row's `run`, and its columns as c0, c1, ..., so that none hides the rowid."""
        values = ", ".join(f"stored.{sql_name(name)} AS c{number}" for number, name in enumerate(table.schema.types))
        runs = ", ".join(
            f"({sql_string(read_back.trial_url(file))}, {number})"
            for number, run in enumerate(self._runs)
            for file in run
        )
        # The old places of the rows may show the rank of a column that has a key by now.
        has_keys = column_keys.for_file(table.column_keys, table.schema.types)
        ties = ["random()"] if has_keys else [f"stored.{FILE}", f"stored.{ROW}"]
        folders = (f"stored.{sql_name(name)}" for name in table.schema.partitions)
        by = ", ".join(["runs.run", *folders, *(term.sql("stored") for term in order), *ties])
        return self._db.temporary_table(
            f"SELECT runs.run, {values} FROM {self._rewriter.rows()} AS stored "
            f"JOIN (VALUES {runs}) AS runs(url, run) ON stored.{FILE} = runs.url ORDER BY {by}"
        )

    def _cuts(self, table: Table, rows: str, most_rows: int) -> list[_Cut]:
        names = list(table.schema.types)
        places = "".join(f", c{names.index(name)}::VARCHAR" for name in table.schema.partitions)
        groups = self._db.run(f"SELECT min(rowid), max(rowid) + 1, run{places} FROM {rows} GROUP BY ALL ORDER BY 1")
        return [
            _Cut(run, tuple(texts), range(start, min(start + most_rows, end)))
            for first, end, run, *texts in groups
            for start in range(first, end, most_rows)
        ]

    def _steps(self, table: Table, rows: str, cuts: Sequence[_Cut]) -> list[Step]:
        types, folders = table.schema.types, table.schema.partitions
        in_files = {name: kind for name, kind in types.items() if name not in folders}
        columns = ", ".join(f"c{number} AS {sql_name(name)}" for number, name in enumerate(types) if name in in_files)
        key = footer_keys.of_table(self._change.catalog, table)[0]
        keys, steps = column_keys.for_file(table.column_keys, in_files), []
        for cut in cuts:
            relation = f"(SELECT {columns} FROM {rows} WHERE rowid >= {cut.rows.start} AND rowid < {cut.rows.stop})"
            part = QueryPart("the sorted rows", in_files, len(cut.rows), relation)
            part.constants = ByName(
                (name, Constant(types[name], text)) for name, text in zip(folders, cut.partition, strict=True)
            )
            steps.append(Step(part, in_files, False, key, keys, begins_file=True))
        return steps

    def write(self, table: Table, order: Order, most_rows: int, file_size: int | None = None) -> Rewritten:
        """`table` has the keys for the new files. With `file_size`, no two neighbours are below half of that."""
        rewriter = self._rewriter
        checksum, rows = rewriter.checksum(), self._sorted_rows(table, order)
        cuts = self._cuts(table, rows, most_rows)
        while True:
            written = rewriter.write(table, rewriter.plan(table, self._steps(table, rows, cuts)), checksum)
            # Their names end in their numbers.
            staged = sorted(written.arriving, key=lambda path: (len(path.name), path.name))
            # Sorted rows may take far less room than the old files suggested.
            fewer = _joined(cuts, [path.stat().st_size for path in staged], file_size) if file_size else cuts
            if len(fewer) == len(cuts):
                self._db.run(f"DROP TABLE {rows}")
                return written
            for path in staged:
                path.unlink()
            cuts = fewer


def hiding_rank(
    old: Table, table: Table, change: Change, db: WorkingDatabase, folder: Location | None, advice: str
) -> Rewritten:
    """For files that may be sorted by a column that has a key in `table`. They get its order, and about their size."""
    sorter = Sorter(old, [old.files], change, db, folder)
    sorter.require_exact(f"Their places may show the rank of a column that gets a key. {advice}")
    return sorter.write(table, table.order, max(file.rows for file in old.files))
