"""From the surveys of a column, one for each file, to its type and to how each file's cells become that type."""

import functools
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from duckseal.base.errors import DucksealError
from duckseal.dataset.names import ByName, fold
from duckseal.dataset.schema import NULL_TYPE, is_number, text_paths, zoned_type
from duckseal.ingest.request import Request, TextOptions
from duckseal.ingest.sources.text import numbers
from duckseal.ingest.sources.text.numbers import Extent
from duckseal.ingest.sources.text.readings import ZONED, ZONED_NS, Reading, arrow_type
from duckseal.ingest.sources.text.survey import MARKS, ColumnSurvey, without_blanks
from duckseal.ingest.working_database import WorkingDatabase

_DATE_ADVICE = "Give its format, such as --date-format '%d/%m/%Y', or keep it as it is with --text."
_TIMES = {"DATE", "TIMESTAMP", "TIMESTAMP_NS", ZONED, ZONED_NS}
_CHOICES = {"decimal": ("point", "comma"), "quoting": ("on", "off"), "merged": ("fill", "first")}


@dataclass(frozen=True)
class Guess:
    """What one file says of a column. Without a mark or a reading, it is text."""

    mark: str | None = None
    extent: Extent | None = None
    reading: Reading | None = None
    # The error to give, unless another file makes the column text anyway.
    doubt: str = ""
    note: str = ""
    # How many values it has, and for text whether it is codes, and the value that made it text.
    count: int = 0
    has_codes: bool = False
    odd_value: str = ""
    padded_widths: frozenset[int] = frozenset()
    has_blanks: bool = False
    signs: frozenset[str] = frozenset()

    @property
    def kind(self) -> str | None:
        return "number" if self.extent else self.reading.type if self.reading else None

    def plain(self, cells: Any) -> Any:
        """Its numbers as a programming language spells them."""
        cells = without_blanks(cells, are_numbers=True) if self.has_blanks else cells
        return numbers.plain(cells, self.signs, MARKS[self.mark or "point"])


def extent_of(guesses: Sequence[Guess | None]) -> Extent:
    return functools.reduce(operator.or_, (guess.extent for guess in guesses if guess and guess.extent), Extent())


def shown_mark(surveys: Sequence[ColumnSurvey]) -> str | None:
    """The decimal mark of a file, if the columns that fit only one mark agree."""
    shown = {
        mark for s in surveys if len(s.extents) == 1 and not s.code_signs.reason() for mark in s.extents if s.count
    }
    return shown.pop() if len(shown) == 1 else None


def _check(options: TextOptions) -> None:
    """The command line has checked these, but a caller in Python has not."""
    for name, choices in _CHOICES.items():
        if getattr(options, name) not in (None, *choices):
            raise DucksealError(f"--{name} takes {' or '.join(choices)}.")
    if options.separator is not None and (len(options.separator) != 1 or options.separator in '"\r\n'):
        raise DucksealError("--separator takes one character, other than a quote or a line break.")
    if options.header is not None and (type(options.header) is not int or options.header < 0):
        raise DucksealError("--header takes the number of the header's line, or 0 if there is none.")


def _zone_advice(column: str, kind: str = "TIMESTAMPTZ") -> str:
    return f"If the times without a zone are in UTC, give --type {column}={kind}. Otherwise add their offsets."


def _column_of(path: str) -> str:
    return re.split(r"[.\[]", path)[0]


def _text_with_odd_value(survey: ColumnSurvey) -> Guess:
    """As text, 9 would be more than 100, so one odd value must not decide for all the others."""
    name, kind, doubt, note = survey.name, survey.usual_type, "", ""
    ways_out = f"If it means that there is no value, name it with --null. To keep it all as text, give --text {name}."
    has_codes = survey.has_codes and not survey.has_date_cells
    if kind in ("BIGINT", "DOUBLE") and not has_codes:
        doubt = f"{survey.odd_value} is unlike the numbers around it. Mend it, or give --type. {ways_out}"
    elif kind.startswith(("DATE", "TIMESTAMP")) or survey.has_date_cells:
        doubt = (
            f"{survey.odd_value} is unlike the dates or times around it. Mend it, or give its --date-format. {ways_out}"
        )
    elif kind:
        note = f"{survey.odd_value} would not survive as a {kind}, so that column is stored as text."
    return Guess(
        doubt=doubt,
        note=note,
        count=survey.count,
        has_codes=has_codes,
        odd_value=survey.odd_value,
        padded_widths=survey.padded_widths,
    )


def _code_or_number(value: str, column: str) -> str:
    return (
        f"{value} could be a code or a number. Give --text {column} for codes, or --type {column}=DOUBLE for numbers."
    )


def _refuse_padded_amounts(column: str, found: Sequence[Guess]) -> None:
    """Codes such as 038.9 are padded to one width. With several widths, as in 09.5 and 100, they may be amounts."""
    padded = [guess for guess in found if guess.padded_widths]
    widths = {width for guess in padded for width in guess.padded_widths}
    widths |= {guess.extent.whole_digits for guess in found if guess.extent}
    if padded and len(widths) > 1 and all(guess.padded_widths or guess.extent for guess in found):
        raise DucksealError(_code_or_number(padded[0].odd_value, column))


class Guesser:
    def __init__(self, request: Request, table_types: ByName[str], db: WorkingDatabase, notes: list[str]) -> None:
        _check(request.text)
        self.options, self.db, self.notes = request.text, db, notes
        self._asked = ByName(request.types.items())
        self._table_types = table_types if request.keeps_rows else ByName[str]()
        # What a table has as text stays text, even if its rows are replaced: today's codes may look like numbers.
        self._table_texts = {fold(path) for path in text_paths(table_types) if _column_of(path) not in self._asked}
        self._exact = {fold(name) for name, kind in request.types.items() if kind == "VARCHAR"}
        self._exact |= set(map(fold, self.options.text_columns))
        named = (*table_types, *request.types, *request.column_keys, *request.partition_by)
        # A row that has one of these is a header.
        self.known_names = self._exact | set(map(fold, named))

    def check_names(self, names: ByName[Any]) -> None:
        for name in self.options.text_columns:
            names.require(name, "--text")

    def is_exact(self, column: str) -> bool:
        return fold(column) in self._exact

    def wanted(self, column: str) -> str | None:
        """The type that the user has asked for, or that the column already has in the table."""
        kind = "VARCHAR" if self.is_exact(column) else self._asked.get(column) or self._table_types.get(column)
        if kind is None and fold(column) in self._table_texts:
            return "VARCHAR"
        return None if kind == NULL_TYPE else kind

    def may_become_dates(self, column: str) -> bool:
        """--date-format outweighs that a replaced table had the column as text."""
        is_free = not self._table_types and not self.is_exact(column)
        return is_free and bool(self.options.date_format) and fold(column) in self._table_texts

    def survey(self, column: str, readings: Mapping[str, Reading], marks: tuple[str, ...]) -> ColumnSurvey:
        wanted = self.wanted(column) or ""
        if wanted == "VARCHAR":
            given = {name: each for name, each in readings.items() if name.startswith("given")}
            return ColumnSurvey(column, given if self.may_become_dates(column) else {}, (), self.db)
        if is_number(wanted):
            return ColumnSurvey(column, {}, marks, self.db, is_lenient=column in self._asked)
        return ColumnSurvey(column, readings, marks, self.db)

    def guess(self, survey: ColumnSurvey, file_mark: str | None, *, prefers_point: bool) -> Guess | None:
        """None if the file has no value there, or the column is known to be text."""
        if survey.count == 0:
            return None
        best = next(iter(survey.readings), None)
        if survey.extents and not (best or "").startswith("given"):
            return self._guess_number(survey, self.options.decimal or file_mark, prefers_point)
        if best is None:
            return _text_with_odd_value(survey)
        doubt = ""
        if best == "short year":
            doubt = f"{survey.first} is a date without its century. {_DATE_ADVICE}"
        elif best == "partly zoned" and self._asked.get(survey.name) != ZONED:
            doubt = f"{survey.without_zone} has no time zone, and other times have one. {_zone_advice(survey.name)}"
        elif best.endswith("day") and best.replace("day", "month") in survey.readings and survey.with_either_order:
            doubt = f"{survey.with_either_order} could have the day or the month first. {_DATE_ADVICE}"
        return Guess(reading=survey.readings[best], doubt=doubt, count=survey.count, has_blanks=survey.has_blanks)

    def _guess_number(self, survey: ColumnSurvey, mark: str | None, prefers_point: bool) -> Guess:
        name, signs = survey.name, survey.code_signs
        if (signs.reason() or signs.has_doubtful_exponents) and not is_number(self.wanted(name) or ""):
            codes = signs.reason() or "codes"
            note = f'Column "{name}" looks like {codes}, so it is stored as text. --type makes it a number.'
            if signs.reason() or signs.are_text_cells or survey.is_named_as_code:
                return Guess(note=note, has_codes=True)
            doubt = _code_or_number(survey.with_exponent, name) if 2 * signs.bare_exponents <= survey.count else ""
            return Guess(doubt=doubt, note=note, count=survey.count, odd_value=survey.with_exponent)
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
            count=survey.count,
            has_blanks=survey.has_blanks,
            signs=survey.signs,
        )

    def _settle_as_text(self, column: str, found: Sequence[Guess]) -> None:
        """Refuses if text would hide what most of the values are."""
        self.notes += [guess.note for guess in found if guess.note][:1]
        if self.wanted(column):
            return
        _refuse_padded_amounts(column, found)
        if any(guess.has_codes for guess in found):
            return
        texts = [guess for guess in found if guess.kind is None]
        words = [guess for guess in texts if not guess.doubt]
        if 2 * sum(guess.count for guess in words) >= sum(guess.count for guess in found):
            return
        if doubt := next((guess.doubt for guess in texts if guess.doubt), None):
            raise DucksealError(doubt)
        kinds = " and ".join(sorted({(guess.kind or "text").lower() for guess in found}))
        example = f", such as {words[0].odd_value}" if words else ""
        raise DucksealError(
            f'The files disagree on column "{column}", which has the types {kinds}{example}. Name a marker of missing '
            f"values with --null, or keep it all as text with --text {column}."
        )

    def settle(self, column: str, guesses: Sequence[Guess | None]) -> str | None:
        """The type that all files' values fit. None is for text, and so is a column without values."""
        found = [guess for guess in guesses if guess is not None]
        with_values = [guess for guess in found if not guess.extent or guess.extent.has_digits]
        # A file with nothing but NaN fits any type.
        if not is_number(self.wanted(column) or "") and not any(guess.extent for guess in with_values):
            found = with_values
        kinds = {guess.kind for guess in found}
        if len(kinds) > 1 and kinds <= _TIMES:
            is_fine, zoned = bool(kinds & {"TIMESTAMP_NS", ZONED_NS}), kinds & {ZONED, ZONED_NS}
            if zoned and zoned != kinds and self._asked.get(column) not in (ZONED, ZONED_NS):
                advice = _zone_advice(column, zoned_type(filter(None, kinds)))
                raise DucksealError(f'Column "{column}" has a time zone in only some files. {advice}')
            kinds = {(ZONED_NS if is_fine else ZONED) if zoned else "TIMESTAMP_NS" if is_fine else "TIMESTAMP"}
        if len(kinds) != 1 or None in kinds:
            self._settle_as_text(column, found)
            return None
        for guess in found:
            if guess.doubt:
                raise DucksealError(guess.doubt)
        return self._number_type(column, extent_of(found)) if kinds == {"number"} else kinds.pop()

    def _number_type(self, column: str, extent: Extent) -> str | None:
        if self._asked.get(column) in ("FLOAT", "DOUBLE"):
            return "DOUBLE"
        kind = extent.type(prefers_decimal=(self.wanted(column) or "").startswith("DECIMAL"))
        if kind is None and (extent.has_fractions or extent.needs_double):
            raise DucksealError(
                f'No type of number holds every digit of column "{column}". Give --type {column}=DOUBLE to round '
                f"them, or --text {column} to keep them as text."
                + " --null NaN makes nulls of NaN."
                * extent.needs_double
            )
        if kind is None:
            self.notes.append(f'Column "{column}" has more digits than a DECIMAL holds, so it is stored as text.')
        return kind

    def convert(self, cells: Any, guess: Guess, kind: str) -> Any:
        if guess.reading is not None:
            cells = without_blanks(cells, are_numbers=False) if guess.has_blanks else cells
            return guess.reading.convert(cells, self.db).cast(arrow_type(kind))
        return guess.plain(cells).cast(arrow_type(kind)) if is_number(kind) else pa.nulls(len(cells), arrow_type(kind))
