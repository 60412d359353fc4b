"""Writes some of a table's files again, and checks that the new ones have exactly the rows that they should."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from duckseal.dataset import column_keys, partitions
from duckseal.dataset.change import Arriving, Change
from duckseal.dataset.names import ByName
from duckseal.dataset.table import File, Table
from duckseal.ingest import read_back
from duckseal.ingest.edit import stored_rows
from duckseal.ingest.edit.stored_parts import StoredPart, UndecodableByPyarrow
from duckseal.ingest.edit.stored_rows import FILE, ROW, Taken
from duckseal.ingest.plan.planner import Step, TablePlan
from duckseal.ingest.working_database import WorkingDatabase
from duckseal.ingest.write import ranges
from duckseal.ingest.write.writer import Writer
from duckseal.keys.ring import master_id
from duckseal.storage.locations import Location


@dataclass(frozen=True)
class Rewritten:
    files: list[File]
    arriving: Arriving

    def in_place_of(self, replaced: Sequence[File], table: Table) -> Table:
        gone = {file.path for file in replaced}
        return stored_rows.with_told_types(
            table.with_files([*(file for file in table.files if file.path not in gone), *self.files])
        )


class Rewriter:
    """No other trial may be opened while it is in use."""

    def __init__(self, old: Table, change: Change, db: WorkingDatabase, folder: Location | None = None) -> None:
        """`old` has only the files that are read. They are in `folder`, or else in the table's own."""
        self._old, self._change, self._db = stored_rows.with_told_types(old), change, db
        self._folder = folder or change.folder / old.folder
        self._known_types: dict[str, dict[str, str]] = {}
        change.fetch_keys(old)
        read_back.open_trial(db, self._old, self._folder, change, with_own_types=True)

    def rows(self) -> str:
        return stored_rows.relation(self._old, self._db)

    def part(self, file: File, taken: Taken | None = None, new_names: Mapping[str, str] | None = None) -> StoredPart:
        return StoredPart(self._folder, file, self._old, self._db, self._known_types, taken, new_names)

    def footer_key_of(self, file: File) -> str:
        return master_id(file.footer_key) or self._change.catalog.key

    def step(self, part: StoredPart, table: Table, *, by_pages: bool = False) -> Step:
        """It keeps the part's types. `table` has the columns and keys that the new files are for."""
        types = {name: part.own_types[name] for name in table.schema.types if name in part.own_types}
        if not types:  # A file needs a column.
            types = dict([next(each for each in table.schema.types.items() if each[0] not in table.schema.partitions)])
        keys = column_keys.for_file(table.column_keys, types)
        return Step(part, types, by_pages, self.footer_key_of(part.file), keys, begins_file=True)

    def checksum(self, taken: Taken | None = None, values: Mapping[str, str] | None = None) -> int:
        """Of the rows that stay. `values` has SQL for each column of the new files."""
        row_hash = stored_rows.row_hash(values or stored_rows.own_values(self._old))
        rows = self.rows() + (f" ANTI JOIN {taken.places} USING ({FILE}, {ROW})" if taken else "")
        return int(self._db.run(f"SELECT coalesce(sum({row_hash}), 0) FROM {rows}")[0][0])

    def _folders(self, table: Table, renamed: Mapping[str, str]) -> dict[str, str]:
        """New files are spelled as the others, so that readers see one column."""
        names, folders = ByName((name, name) for name in self._old.schema.types), {}
        for name, spelled in partitions.spellings(PurePosixPath(self._old.files[0].path)).items():
            new = renamed.get(names[name], names[name])
            if new in table.schema.partitions:
                folders[new] = partitions.escaped(new) if names[name] in renamed else spelled
        return folders

    def plan(self, table: Table, steps: Sequence[Step], renamed: Mapping[str, str] | None = None) -> TablePlan:
        return TablePlan(table.schema, table.column_keys, self._folders(table, renamed or {}), list(steps), [])

    def _written(self, plan: TablePlan) -> Writer:
        writer = Writer(plan, self._db, self._change.staging)
        try:
            writer.write()
        except UndecodableByPyarrow:
            shutil.rmtree(writer.folder)
            for part in (step.part for step in plan.steps if isinstance(step.part, StoredPart)):
                part.leave_to_duckdb_if_undecodable()
            writer = Writer(plan, self._db, self._change.staging)
            writer.write()
        return writer

    def write(self, table: Table, plan: TablePlan, checksum: int) -> Rewritten:
        """The new files are for `table`, and must have that checksum."""
        db, change = self._db, self._change
        writer = self._written(plan)
        described = read_back.describe(db.ring, writer.written, plan.column_keys, plan.rows)
        paths = {path: PurePosixPath(path.relative_to(writer.folder)) for path in writer.written}
        new = table.with_files(File.described(relative, described[path]) for path, relative in paths.items())
        new = stored_rows.with_told_types(new)
        read_back.check_table(db, new, writer.folder, change)

        survey = ranges.RangeSurvey(plan)
        sums = [f"sum({stored_rows.row_hash(stored_rows.own_values(new))})", "count(*)", *survey.aggregates()]
        with read_back.reading("Check the disk, and try again."):
            found = db.run(f"SELECT {FILE}, {', '.join(sums)} FROM {stored_rows.relation(new, db)} GROUP BY 1")
        if (sum(answers[1] for answers in found), sum(answers[2] for answers in found)) != (checksum, plan.rows):
            raise read_back.refusal("they have other values than the old files")
        measured = {url: answers for url, _, _, *answers in found}
        files = []
        for path, file in zip(paths, new.files, strict=True):
            bounds = survey.ranges(measured.get(read_back.trial_url(file)))
            files.append(ranges.with_ranges(file, described[path], bounds, change.catalog.key, db.ring))
        return Rewritten(files, {path: table.folder / relative for path, relative in paths.items()})

    def encrypt_again(self, table: Table) -> Rewritten:
        """All rows in their places, under the keys that `table` has."""
        steps = [self.step(self.part(file), table, by_pages=True) for file in self._old.files]
        return self.write(table, self.plan(table, steps), self.checksum())


def without_rows(
    table: Table, touched: Sequence[File], taken: Taken, change: Change, db: WorkingDatabase, *, has_others: bool
) -> Rewritten:
    """The `touched` files, without the rows that are taken. A table with no other files keeps one for its columns."""
    staying = [file for file in touched if taken.count_in(file) < file.rows]
    if not (staying := staying or ([] if has_others else list(touched[-1:]))):
        return Rewritten([], {})
    rewriter = Rewriter(table.with_files(staying), change, db)
    steps = [rewriter.step(rewriter.part(file, taken), table) for file in staying]
    return rewriter.write(table, rewriter.plan(table, steps), rewriter.checksum(taken))
