"""From the surveys of a column, one for each file, to its type and to how each file's cells become that type."""

import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from duckseal.data.names import ByName, fold
from duckseal.data.request import Request
from duckseal.data.schema import is_number
from duckseal.data.text import numbers
from duckseal.data.text.numbers import Extent
from duckseal.data.text.readings import Reading, arrow_type
from duckseal.data.text.survey import MARKS, Survey, without_blanks
from duckseal.data.workbench import Workbench
from duckseal.errors import DucksealError

_DATE_ADVICE = "Give its format, such as --date-format '%d/%m/%Y', or keep it as it is with --text."


@dataclass(frozen=True)
class Guess:
    """What one file says of a column. Without a mark or a reading, it is text."""

    mark: str | None = None
    extent: Extent | None = None
    reading: Reading | None = None
    # The error to give, unless another file makes the column text anyway.
    doubt: str = ""
    note: str = ""
    has_blanks: bool = False
    signs: frozenset[str] = frozenset()


def shown_mark(surveys: Sequence[Survey]) -> str | None:
    """The decimal mark of a file, if the columns that fit only one mark agree."""
    shown = {
        mark for s in surveys if len(s.extents) == 1 and not s.code_signs.reason() for mark in s.extents if s.count
    }
    return shown.pop() if len(shown) == 1 else None


class Guesser:
    def __init__(self, request: Request, table_types: ByName[str], bench: Workbench, notes: list[str]) -> None:
        self.options, self.bench, self.notes = request.text, bench, notes
        self._asked, self._table_types = ByName(request.types.items()), table_types
        self._exact = {fold(name) for name, kind in request.types.items() if kind == "VARCHAR"}
        self._exact |= set(map(fold, self.options.text_columns))

    def check_names(self, names: ByName[Any]) -> None:
        for name in self.options.text_columns:
            names.require(name, "--text")

    def is_exact(self, column: str) -> bool:
        return fold(column) in self._exact

    def wanted(self, column: str) -> str | None:
        """The type that the user has asked for, or that the column already has in the table."""
        return "VARCHAR" if self.is_exact(column) else self._asked.get(column) or self._table_types.get(column)

    def survey(self, column: str, readings: Mapping[str, Reading], marks: tuple[str, ...]) -> Survey:
        wanted = self.wanted(column) or ""
        if wanted == "VARCHAR":
            return Survey(column, {}, (), self.bench)
        if is_number(wanted):
            return Survey(column, {}, marks, self.bench, is_lenient=column in self._asked)
        return Survey(column, readings, marks, self.bench)

    def guess(self, survey: Survey, file_mark: str | None, *, prefers_point: bool) -> Guess | None:
        """None if the file has no value there, or the column is known to be text."""
        if survey.count == 0:
            return None
        best = next(iter(survey.readings), None)
        if survey.extents and best != "given":
            return self._guess_number(survey, self.options.decimal or file_mark, prefers_point)
        if best is None:
            return Guess(note=survey.spoiler)
        doubt = ""
        if best == "short year":
            doubt = f"{survey.first} is a date without its century. {_DATE_ADVICE}"
        elif best.endswith("day") and best.replace("day", "month") in survey.readings and survey.with_either_order:
            doubt = f"{survey.with_either_order} could have the day or the month first. {_DATE_ADVICE}"
        return Guess(reading=survey.readings[best], doubt=doubt, has_blanks=survey.has_blanks)

    def _guess_number(self, survey: Survey, mark: str | None, prefers_point: bool) -> Guess:
        if (codes := survey.code_signs.reason()) and not is_number(self.wanted(survey.name) or ""):
            return Guess(
                note=f'Column "{survey.name}" looks like {codes}, so it is stored as text. --type makes it a number.'
            )
        doubt = ""
        if not survey.with_mark or len(survey.extents) == 1:
            mark = next(iter(survey.extents))
        elif mark is None and not (prefers_point and not survey.extents["comma"].has_fractions):
            doubt = (
                f"{survey.with_mark} could have a decimal mark or a thousands mark. Give --decimal point "
                "or --decimal comma."
            )
        return Guess(
            mark or "point",
            survey.extents[mark or "point"],
            doubt=doubt,
            has_blanks=survey.has_blanks,
            signs=survey.signs,
        )

    def settle(self, column: str, guesses: Sequence[Guess | None]) -> str | None:
        """The type that all files' values fit. None is for text, and so is a column without values."""
        found = [guess for guess in guesses if guess is not None]
        self.notes += [guess.note for guess in found if guess.note][:1]
        kinds = {"number" if guess.extent else guess.reading.type if guess.reading else None for guess in found}
        kinds = {"TIMESTAMP"} if kinds == {"DATE", "TIMESTAMP"} else kinds
        if len(kinds) > 1 and not any(guess.note for guess in found):
            self.notes.append(f'The files disagree on the type of column "{column}", so it is stored as text.')
        if len(kinds) != 1 or None in kinds:
            return None
        for guess in found:
            if guess.doubt:
                raise DucksealError(guess.doubt)
        if kinds != {"number"}:
            return kinds.pop()
        if self._asked.get(column) in ("FLOAT", "DOUBLE"):
            return "DOUBLE"
        extent = functools.reduce(operator.or_, (guess.extent for guess in found if guess.extent))
        kind = extent.type(prefers_decimal=(self.wanted(column) or "").startswith("DECIMAL"))
        if kind is None:
            self.notes.append(
                f'Column "{column}" has more digits than a DECIMAL holds, so it is stored as text. '
                f"--type {column}=DOUBLE rounds them."
            )
        return kind

    def convert(self, cells: Any, guess: Guess, kind: str) -> Any:
        cells = without_blanks(cells) if guess.has_blanks else cells
        if guess.reading is not None:
            return guess.reading.convert(cells, self.bench).cast(arrow_type(kind))
        return numbers.plain(cells, guess.signs, MARKS[guess.mark or "point"]).cast(arrow_type(kind))
