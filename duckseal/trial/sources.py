"""From the files of `duckseal try` to a source for each table, with the reading options that concern it."""

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.dataset import changing
from duckseal.dataset.names import ByName, NoSuchColumn, fold
from duckseal.ingest.request import Request
from duckseal.ingest.sources import inputs, readers
from duckseal.ingest.sources.inputs import Source
from duckseal.ingest.sources.parts import Part
from duckseal.ingest.working_database import WorkingDatabase, open_working_database
from duckseal.keys.ring import KeyRing


@dataclass(frozen=True)
class TrialSource:
    # As the user gave it.
    file: str
    table: str
    source: Source
    reading: Request
    # For each of its files, the columns that it has, with their types. Empty until `with_columns` has read them.
    columns: Sequence[dict[str, str]] = ()


@contextmanager
def naming(source: TrialSource, among: Sequence[TrialSource]) -> Iterator[None]:
    try:
        yield
    except DucksealError as error:
        if len(among) == 1:
            raise
        raise DucksealError(
            f"{error}\nThat is about {source.file}. An option such as --encoding holds for all the files. If this one "
            "needs its own, leave the file out, and add it with `duckseal encrypt` afterwards."
        ) from None


def _for_kind(reading: Request, kind: str, all_kinds: Sequence[str]) -> Request:
    """An option that suits no file stays, so that it is refused."""
    if kind != "excel" and "excel" in all_kinds:
        reading = dataclasses.replace(reading, text=dataclasses.replace(reading.text, sheet=None))
    return dataclasses.replace(reading, from_table=None) if kind != "duckdb" and "duckdb" in all_kinds else reading


def find(files: Sequence[str], reading: Request, destination: Path, cleanup: ExitStack) -> list[TrialSource]:
    if reading.table and len(files) > 1:
        raise DucksealError("--table names the table of one file. Leave it out, and each is named after its file.")
    sources = [inputs.find(file, destination, cleanup, reading.skip) for file in files]
    found = ByName[TrialSource]()
    for file, source in zip(files, sources, strict=True):
        own = _for_kind(reading, source.kind, [each.kind for each in sources])
        table = own.table or (own.from_table or "").rpartition(".")[2] or source.name
        if not table:
            raise DucksealError("This source has no name. Give the table one with --table.")
        if table in found:
            raise DucksealError(
                f'{found[table].file} and {file} would both be the table "{table}". Rename one; or, to make one table '
                "of them, give their folder or a pattern in quotes."
            )
        found[table] = TrialSource(file, changing.check_table_name(table), source, own)
    return [source for _, source in found.items()]


def digest(sources: Sequence[TrialSource], masks: Sequence[str]) -> str:
    """It is the same when a command is repeated on unchanged files."""
    described = sorted(
        (each.table, [file.fingerprint() for file in each.source.files], repr(each.reading)) for each in sources
    )
    return hashlib.sha256(repr((described, sorted(set(masks)))).encode()).hexdigest()


def _named_columns(reading: Request) -> list[str]:
    return [*reading.text.text_columns, *reading.types]


def _without_column(reading: Request, column: str) -> Request:
    texts = tuple(name for name in reading.text.text_columns if name != column)
    types = {name: kind for name, kind in reading.types.items() if name != column}
    return dataclasses.replace(reading, text=dataclasses.replace(reading.text, text_columns=texts), types=types)


def _given_types(part: Part) -> dict[str, str]:
    given = set(map(fold, [*part.given_columns, *part.constants]))
    return {name: kind for name, kind in part.types().items() if fold(name) in given}


def _read_columns(source: TrialSource, db: WorkingDatabase) -> TrialSource:
    """It sheds the options for columns that it lacks."""
    reading = source.reading
    while True:
        try:
            parts = readers.read_any(source.source, readers.with_parsed_types(reading, db), None, db, [])
            break
        except NoSuchColumn as error:
            if error.column not in _named_columns(reading):
                raise
            reading = _without_column(reading, error.column)
    present = ByName(column for part in parts for column in part.types().items())
    for column in _named_columns(reading):
        if column not in present:
            reading = _without_column(reading, column)
    return dataclasses.replace(source, reading=reading, columns=[_given_types(part) for part in parts])


def with_columns(sources: Sequence[TrialSource], masks: Sequence[str]) -> list[TrialSource]:
    """Reads the files an extra time, but only if an option names a column. One file is enough to have that."""
    named = _named_columns(sources[0].reading)
    if not masks and (not named or len(sources) == 1):
        return list(sources)
    read = []
    for source in sources:
        with naming(source, sources), open_working_database(KeyRing(None)) as db:
            read.append(_read_columns(source, db))
    present = ByName(column for source in read for file in source.columns for column in file.items())
    for column in named:
        present.require(column, "--type" if column in sources[0].reading.types else "--text")
    return read
