"""Fingerprints of what a table was given, by which an append that is run again does nothing.

Each file or table of a source is known by its bytes and by its content, and an append also by the rows that it wrote.
The first two hold whatever has become of the table's types since, and the last when the rows come in another format.
"""

import hashlib
import io
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import duckdb

from duckseal.base.quoting import sql_name
from duckseal.base.sizes import MIB
from duckseal.ingest.plan.planner import TablePlan
from duckseal.ingest.sources.parquet_source import ParquetPart
from duckseal.ingest.sources.parts import WIDE_DECIMAL, ArrowPart, Part
from duckseal.ingest.working_database import WorkingDatabase

# DuckDB hashes different values of these types alike, such as an empty list and a null, or 30 days and a month.
_HASHED_LOOSELY = r"\]|STRUCT|MAP|UNION|VARIANT|INTERVAL"


class _Digesting(io.RawIOBase):
    def __init__(self, update: Callable[[Any], None]) -> None:
        self._update = update

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self._update(content)
        return len(content)


def _is_seen_exactly(part: Part) -> bool:
    """Otherwise different rows could have one checksum."""
    return part.is_text or not any(re.search(WIDE_DECIMAL, str(field.type)) for field in part.arrow_schema() or ())


def _loose_sum(types: Mapping[str, str]) -> str:
    loose = [name for name, kind in types.items() if re.search(_HASHED_LOOSELY, kind)]
    return f"sum(hash({', '.join(f'{sql_name(name)}::VARCHAR' for name in loose)}))" if loose else "0"


def _begun(part: Part) -> Any:
    return hashlib.sha256(repr(part.constants.items()).encode())


def _of_text(digest: Any, length: int) -> str:
    return f"text-{length}-{digest.hexdigest()[:32]}"


def begins_with_any(part: Part, fingerprints: Collection[str]) -> bool:
    """Whether it is a text that has one of those as its start, as a log has that has grown."""
    texts = {each for each in fingerprints if each.startswith("text-")}
    if part.open_text is None or not texts:
        return False
    digest, position = _begun(part), 0
    with part.open_text() as stream:
        text = io.BufferedReader(stream)  # type: ignore[type-var]
        for length in sorted({int(each.split("-")[1]) for each in texts}):
            while position < length and (block := text.read(min(MIB, length - position))):
                digest.update(block)
                position += len(block)
            if not text.peek(1):
                break
            if _of_text(digest, length) in texts:
                return True
    return False


def _of_content(part: Part, db: WorkingDatabase) -> Iterator[str]:
    digest = _begun(part)
    if part.open_text is not None:
        length = 0
        with part.open_text() as text:
            while block := text.read(MIB):
                digest.update(block)
                length += len(block)
        yield _of_text(digest, length)
        return
    if isinstance(part, ParquetPart) and _is_seen_exactly(part):
        types = dict(part.own_types.items())
        try:
            sums = db.run(f"SELECT count(*), sum(hash(*COLUMNS(*))), {_loose_sum(types)} FROM {part.own_relation()}")
        except (duckdb.DataError, duckdb.InvalidInputException, duckdb.IOException):  # The read-back explains it.
            return
        units = [str(field.type) for field in part.arrow_schema() or () if "duration" in str(field.type)]
        digest.update(repr((types, units, sums)).encode())
    elif isinstance(part, ArrowPart) and not part.is_text:
        import pyarrow as pa

        rows = part.arrow()
        with pa.ipc.new_stream(_Digesting(digest.update), rows.schema) as writer:
            for batch in rows.batches():
                writer.write_batch(batch)
    else:
        return
    yield digest.hexdigest()[:32]


def of_part(part: Part, db: WorkingDatabase) -> Iterator[str]:
    """The cheaper one comes first."""
    if part.fingerprint is not None:
        yield part.fingerprint
    yield from _of_content(part, db)


def _columns_in_files(plan: TablePlan) -> dict[str, str]:
    return {name: kind for name, kind in plan.schema.types.items() if any(name in step.types for step in plan.steps)}


def aggregate(plan: TablePlan) -> str:
    """What `of_rows` needs of each file, beside its count and checksum."""
    return _loose_sum(_columns_in_files(plan))


def _conversions(plan: TablePlan) -> list[tuple[str, str]]:
    """Equal values that came in other types or units are from another source, and no second try of the same one."""
    found = {pair for step in plan.steps for pair in step.part.given_units}
    for step in (step for step in plan.steps if not step.part.is_text):
        found |= {(name, kind) for name, kind in step.part.own_types.items() if step.types.get(name, kind) != kind}
    return sorted(found)


def of_rows(plan: TablePlan, by_file: Mapping[PurePosixPath, Sequence[int]]) -> str | None:
    """From each new file's count, checksum and `aggregate`. Neither the rows' order nor their files matter."""
    if not plan.rows or not all(_is_seen_exactly(step.part) for step in plan.steps):
        return None
    by_partition: dict[str, list[Sequence[int]]] = defaultdict(list)
    for path, sums in by_file.items():
        by_partition[str(path.parent)].append(sums)
    totals = sorted((folder, [*map(sum, zip(*files, strict=True))]) for folder, files in by_partition.items())
    count, checksum = (sum(sums[number] for _, sums in totals) for number in (0, 1))
    whole = hashlib.sha256(repr((list(_columns_in_files(plan)), _conversions(plan), totals)).encode()).hexdigest()[:32]
    return whole if plan.folders else f"{count}:{checksum:x}/{whole}"
