"""Writes a plan's files for a table of a dataset, and reads them back."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from duckseal.dataset.change import Change
from duckseal.dataset.table import File, Table
from duckseal.ingest import read_back
from duckseal.ingest.plan.planner import TablePlan
from duckseal.ingest.working_database import WorkingDatabase
from duckseal.ingest.write import ranges, repeats
from duckseal.ingest.write.writer import Writer


@dataclass(frozen=True)
class Written:
    # With the files that were kept, and the new ones.
    table: Table
    # With only the new ones, which are still in `staged_in`.
    new: Table
    staged_in: Path
    # Of the new rows.
    fingerprint: str | None

    @property
    def arriving(self) -> dict[Path, PurePosixPath]:
        return {self.staged_in / file.path: PurePosixPath(self.new.folder, file.path) for file in self.new.files}


def write(change: Change, name: str, plan: TablePlan, kept: Table | None, db: WorkingDatabase) -> Written:
    writer = Writer(plan, db, change.staging)
    writer.write()
    described = read_back.describe(db.ring, writer.written, plan.column_keys, plan.rows)
    advice = "" if writer.has_rewritten else " To keep a file for other readers, give a DEST that ends in .parquet."
    survey = ranges.RangeSurvey(plan)
    answers = read_back.decode(db, writer.written, plan.rows, advice, [repeats.aggregate(plan), *survey.aggregates()])
    files, sums = [], {}
    for path in writer.written:
        relative, measured = PurePosixPath(path.relative_to(writer.folder)), None
        if path in answers:
            sums[relative], measured = answers[path][:3], answers[path][3:]
        file = File.described(relative, described[path])
        files.append(ranges.with_ranges(file, described[path], survey.ranges(measured), change.catalog.key, db.ring))

    existing = change.catalog.tables.get(name)
    new = Table(existing.folder if existing else name, plan.schema, plan.column_keys, tuple(files)).with_comments_of(
        existing
    )
    # Earlier files are not opened, so that an append takes no longer as the table grows. The new ones alone need not
    # have all of its types.
    check = read_back.check_table if kept and plan.schema.union_by_name else read_back.check_own_types
    check(db, new, writer.folder, change)
    table = dataclasses.replace(
        new, files=(*(survey.of_earlier(kept) if kept else ()), *files), order=plan.declared_order
    )
    return Written(table, new, writer.folder, repeats.of_rows(plan, sums))
