"""CSV files and sheets as parts of one table. Each is read twice: once to choose the types, and once to convert."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from duckseal.base.sizes import MIB
from duckseal.dataset.names import ByName, fold
from duckseal.dataset.schema import NULL_TYPE, is_number, may_spell_twice
from duckseal.ingest.sources import limits
from duckseal.ingest.sources.inputs import Input
from duckseal.ingest.sources.parts import ArrowPart, ArrowRows, Part, Spelled
from duckseal.ingest.sources.sheets import workbook
from duckseal.ingest.sources.text import readings, spellings
from duckseal.ingest.sources.text.csv_cells import Cells, CsvFile
from duckseal.ingest.sources.text.guess import Guess, Guesser, extent_of, shown_mark
from duckseal.ingest.sources.text.positions import Positions
from duckseal.ingest.sources.text.survey import MARKS, ColumnSurvey, without_blanks

_NULL, _EMPTY = pa.scalar(None, pa.string()), pa.scalar("")
# So many bytes of a source's cells stay in memory, which saves parsing them again.
_KEPT_BYTES = 128 * MIB


class _File:
    """Judged by itself: one file's separator, decimal mark and order of dates say nothing of another's."""

    def __init__(self, file: Input, guesser: Guesser, positions: Positions, room: int) -> None:
        """`room` is for the cells that it keeps."""
        self.name, self._guesser = file.name, guesser
        options, facts = guesser.options, None
        if file.format.kind == "excel":
            file, facts, self._copy = workbook.as_csv(file, options, guesser.notes)
            options = dataclasses.replace(options, separator=",", encoding="utf-8", quoting="on")
        self._csv = CsvFile(file, options, guesser.known_names, guesser.notes)
        layout, self._readings = self._csv.layout, readings.for_csv(options.date_format)
        if facts and not options.merged:
            workbook.refuse_doubtful_merges(file.name, facts, layout.header_line, layout.positions)
        cell_kinds = [facts.kinds_below(layout.header_line, place) if facts else None for place in layout.positions]
        names = layout.names if layout.header_line else positions.names(file, layout)
        surveys = list(map(self._survey, names, cell_kinds))
        self.rows = size = 0
        self._kept: list[Cells] | None = None if self._csv.is_padded else []
        for block in self._csv.blocks():
            if self._kept is not None:
                size += sum(cells.get_total_buffer_size() for cells in block.columns)
                self._kept = [*self._kept, block] if size <= room else None
            self.rows += len(block.columns[0])
            for survey, cells in zip(surveys, block.columns, strict=True):
                survey.add(cells, block.place)
        self.kept_bytes = size if self._kept else 0
        typed = [kinds or set() for kinds in cell_kinds]
        mark = shown_mark([survey for survey, kinds in zip(surveys, typed, strict=True) if "number" not in kinds])
        self.filled = {fold(survey.name) for survey in surveys if not survey.is_empty}
        # A point is a decimal point unless something speaks against it, as semicolons do.
        self.guesses = ByName((s.name, guesser.guess(s, mark, prefers_point=layout.separator != ";")) for s in surveys)

    def _survey(self, name: str, cell_kinds: set[str] | None) -> ColumnSurvey:
        """`cell_kinds` are those that a sheet has in the column, other than text."""
        kinds, known = cell_kinds or set(), self._readings
        has_dates = bool(kinds & {"date", "time", "duration"})
        if has_dates and "date" not in kinds:
            known = readings.for_times(has_durations="duration" in kinds or self._guesser.wanted(name) == "INTERVAL")
        # A sheet's true numbers were written with a point.
        marks = () if has_dates else ("point",) if "number" in kinds else tuple(MARKS)
        survey = self._guesser.survey(name, known, marks)
        survey.code_signs.are_text_cells = cell_kinds is not None and "number" not in kinds
        survey.code_signs.are_formatted = "code" in kinds
        survey.has_date_cells = has_dates
        return survey

    def numbers_as_text(self, names: Sequence[str]) -> Iterator[tuple[int, Any]]:
        """The cells of these columns, each block with the place of its column in `names`."""
        places = ByName((name, place) for place, name in enumerate(self.guesses))
        for block in self._kept or self._csv.blocks(()):
            for number, name in enumerate(names):
                if guess := self.guesses.get(name):
                    yield number, guess.plain(block.columns[places[name]])

    def _convert(self, name: str, kind: str, guess: Guess | None, cells: Any) -> Any:
        guesser = self._guesser
        if kind != "VARCHAR":
            return guesser.convert(cells, guess, kind) if guess else pa.nulls(len(cells), _arrow_type(kind))
        if guesser.is_exact(name):
            return cells
        if guesser.wanted(name) not in (None, "VARCHAR"):  # It is on its way to another type.
            return without_blanks(cells, are_numbers=is_number(guesser.wanted(name) or ""))
        is_empty = pc.equal(cells, _EMPTY)
        return pc.if_else(is_empty, _NULL, cells) if pc.any(is_empty).as_py() else cells

    def part(self, types: dict[str, str]) -> Part:
        schema = pa.schema([(name, _arrow_type(kind)) for name, kind in types.items()])
        numbers = ByName((name, number) for number, name in enumerate(self.guesses))
        tidied = [
            numbers[n]
            for n, kind in types.items()
            if n in numbers and kind == "VARCHAR" and not self._guesser.is_exact(n)
        ]

        def batches() -> Iterator[Any]:
            for block in self._kept or self._csv.blocks(tidied):
                columns = [
                    self._convert(name, kind, self.guesses[name], block.columns[numbers[name]])
                    if name in numbers
                    else pa.nulls(len(block.columns[0]), _arrow_type(kind))
                    for name, kind in types.items()
                ]
                yield pa.RecordBatch.from_arrays(columns, schema=schema)

        rows = ArrowRows(schema, batches, {"store_schema": False})
        part = ArrowPart(self.name, types, self.rows, rows, self._guesser.db)
        part.given_columns = list(self.guesses)
        for name in (name for name, kind in types.items() if is_number(kind)):
            extent = extent_of([self.guesses.get(name)])
            part.spelled[name] = Spelled(extent.spellings, functools.partial(self._spelled, name))
        return part

    def _spelled(self, name: str) -> Iterator[Any]:
        return (cells for _, cells in self.numbers_as_text([name]))


def _arrow_type(kind: str) -> Any:
    return pa.null() if kind == NULL_TYPE else readings.arrow_type(kind)


def read(inputs: Sequence[Input], guesser: Guesser, positions: Positions) -> list[Part]:
    files, room = list[_File](), _KEPT_BYTES
    for each in inputs:
        files.append(_File(each, guesser, positions, room))
        room -= files[-1].kept_bytes
    columns = ByName((name, None) for file in files for name in file.guesses)
    limits.check_columns("The source", len(columns))
    guesser.check_names(columns)
    if partial := [name for name in columns if not all(name in file.guesses for file in files)]:
        guesser.notes.append(
            f"Not every file has these columns, which are null in the others' rows: {', '.join(partial)}."
        )
    types = {}
    for name in columns:
        guesses = [file.guesses.get(name) for file in files]
        # A column without values has no type yet. As text, it would make text of the numbers that are appended later.
        wanted, is_filled = guesser.wanted(name), any(fold(name) in file.filled for file in files)
        has_no_type = wanted != "VARCHAR" and not any(guesses) and (wanted is not None or not is_filled)
        types[name] = guesser.settle(name, guesses) or (NULL_TYPE if has_no_type else "VARCHAR")
    unasked = (name for name, kind in types.items() if is_number(kind) and not guesser.wanted(name))
    extents = {name: extent_of([file.guesses.get(name) for file in files]) for name in unasked}
    if doubtful := [name for name, extent in extents.items() if may_spell_twice(extent.spellings)]:
        cells = (block for file in files for block in file.numbers_as_text(doubtful))
        spellings.refuse_two_spellings(doubtful, cells, guesser.db)
    return [file.part(types) for file in files]
