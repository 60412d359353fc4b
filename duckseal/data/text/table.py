"""CSV files and sheets as parts of one table. Each is read twice: once to choose the types, and once to convert."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from duckseal.data.names import ByName
from duckseal.data.parts import ArrowPart, ArrowRows, Part
from duckseal.data.schema import NULL_TYPE
from duckseal.data.sources import Input
from duckseal.data.text import readings
from duckseal.data.text.csv_cells import CsvFile
from duckseal.data.text.guess import Guess, Guesser, shown_mark
from duckseal.data.text.survey import MARKS, without_blanks

_NULL, _EMPTY = pa.scalar(None, pa.string()), pa.scalar("")


class _File:
    """Judged by itself: one file's separator, decimal mark and order of dates say nothing of another's."""

    def __init__(self, file: Input, guesser: Guesser) -> None:
        self.name, self._guesser = file.name, guesser
        options, numbers = guesser.options, dict[int, int]()
        if is_sheet := file.format.kind == "excel":
            from duckseal.data.text import workbook

            guesser.notes += workbook.notes_on(file)
            file, numbers, self._copy = workbook.as_csv(file, options.sheet)
            options = dataclasses.replace(options, separator=",", encoding="utf-8")
        self._csv = CsvFile(file, options, guesser.notes)
        layout, known = self._csv.layout, readings.for_csv(options.date_format)
        # A sheet's true numbers were written with a point.
        is_typed = [numbers.get(position, 0) > layout.header_line for position in layout.positions]
        surveys = [
            guesser.survey(name, known, ("point",) if typed else tuple(MARKS))
            for name, typed in zip(layout.names, is_typed, strict=True)
        ]
        for survey, typed in zip(surveys, is_typed, strict=True):
            survey.code_signs.are_text_cells = is_sheet and not typed
        self.rows = 0
        for block in self._csv.blocks():
            self.rows += len(block.columns[0])
            for survey, cells in zip(surveys, block.columns, strict=True):
                survey.add(cells, block.place)
        mark = shown_mark([survey for survey, typed in zip(surveys, is_typed, strict=True) if not typed])
        # A point is a decimal point unless something speaks against it, as semicolons do.
        self.guesses = ByName((s.name, guesser.guess(s, mark, prefers_point=layout.separator != ";")) for s in surveys)

    def _convert(self, name: str, kind: str, guess: Guess | None, cells: Any) -> Any:
        guesser = self._guesser
        if kind != "VARCHAR":
            return guesser.convert(cells, guess, kind) if guess else pa.nulls(len(cells), _arrow_type(kind))
        if guesser.is_exact(name):
            return cells
        if guesser.wanted(name) not in (None, "VARCHAR"):  # It is on its way to another type.
            return without_blanks(cells)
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
            for block in self._csv.blocks(tidied):
                columns = [
                    self._convert(name, kind, self.guesses[name], block.columns[numbers[name]])
                    if name in numbers
                    else pa.nulls(len(block.columns[0]), _arrow_type(kind))
                    for name, kind in types.items()
                ]
                yield pa.RecordBatch.from_arrays(columns, schema=schema)

        return ArrowPart(
            self.name, types, self.rows, ArrowRows(schema, batches, {"store_schema": False}), self._guesser.bench
        )


def _arrow_type(kind: str) -> Any:
    return pa.null() if kind == NULL_TYPE else readings.arrow_type(kind)


def read(inputs: Sequence[Input], guesser: Guesser) -> list[Part]:
    files = [_File(file, guesser) for file in inputs]
    columns = ByName((name, None) for file in files for name in file.guesses)
    guesser.check_names(columns)
    if partial := [name for name in columns if not all(name in file.guesses for file in files)]:
        guesser.notes.append(
            f"Not every file has these columns, which are null in the others' rows: {', '.join(partial)}."
        )
    types = {}
    for name in columns:
        guesses = [file.guesses.get(name) for file in files]
        has_other_type = guesser.wanted(name) not in (None, "VARCHAR")
        types[name] = guesser.settle(name, guesses) or (NULL_TYPE if has_other_type and not any(guesses) else "VARCHAR")
    return [file.part(types) for file in files]
