"""Chooses a type for each CSV column from all of its values. What could be read in two ways is refused."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from duckseal.data.csv_layout import TextOptions
from duckseal.errors import DucksealError
from duckseal.quoting import sql_string

# In a column of numbers or dates, these mean that there is no value.
_MISSING = "('', '-', '--', 'na', 'n/a', '#n/a', 'null', 'none', 'nan', '\\n')"
_GROUPING = " \u00a0\u202f'\u2019"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d{1,6})?)?"
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?"
_NAMED_MONTHS = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")


@dataclass(frozen=True)
class Reading:
    """One way to read a cell, as SQL over `v`: the text without the white space around it."""

    type: str
    pattern: str
    value: str

    def fits(self) -> str:
        return (
            f"CASE WHEN regexp_full_match(v, {sql_string(self.pattern)}) THEN {self.value} IS NOT NULL ELSE false END"
        )


def _number(mark: str, kind: str) -> Reading:
    """No leading zero and no plus sign: those belong to codes and phone numbers."""
    grouping = _GROUPING + ("," if mark == "." else ".")
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)"
    pattern = whole if kind == "BIGINT" else rf"({whole}([{mark}]\d+)?|[{mark}]\d+|\d([{mark}]\d+)?[eE][-+]?\d+)"
    plain = f"translate(v, {sql_string(mark + chr(0x2212) + grouping)}, '.-')"
    exact = f"length(trim(regexp_replace({plain}, '[eE].*|\\D', '', 'g'), '0')) <= 17"  # All that a DOUBLE holds.
    value = f"TRY_CAST({plain} AS {kind})"
    return Reading(kind, f"[-\u2212]?{pattern}", value if kind == "BIGINT" else f"CASE WHEN {exact} THEN {value} END")


def _parsed(formats: list[str], text: str = "v") -> str:
    return f"try_strptime({text}, [{', '.join(map(sql_string, formats))}])"


def _readings(date_format: str | None) -> dict[str, Reading]:
    readings = {"boolean": Reading("BOOLEAN", "(?i)true|false", "TRY_CAST(v AS BOOLEAN)")}
    if date_format:
        kind = "TIMESTAMP" if "%M" in date_format else "DATE"
        readings["given"] = Reading(kind, "(?s).*", f"{_parsed([date_format])}::{kind}")
    for kind in ("BIGINT", "DOUBLE"):
        readings |= {f"{kind} point": _number(".", kind), f"{kind} comma": _number(",", kind)}
    for name, kind, pattern in (
        ("date", "DATE", _ISO_DATE),
        ("timestamp", "TIMESTAMP", f"{_ISO_DATE}([ T]{_TIME})?"),
        ("zoned", "TIMESTAMP WITH TIME ZONE", rf"{_ISO_DATE}[ T]{_TIME}(Z|[-+]\d\d(:?\d\d)?)"),
    ):
        readings[name] = Reading(kind, pattern, f"TRY_CAST(v AS {kind})")
    readings["named"] = Reading("DATE", r".*[A-Za-z].*\d{4}", f"{_parsed(list(_NAMED_MONTHS))}::DATE")
    times = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
    for kind, pattern in (("DATE", ""), ("TIMESTAMP", rf"( {_TIME}( [AP]M)?)?")):
        for order, form in (("day", "%d/%m/%Y"), ("month", "%m/%d/%Y")):
            value = _parsed([form + time for time in times], "translate(v, '.-', '//')")
            readings[f"{kind} {order}"] = Reading(kind, r"\d\d?[-/.]\d\d?[-/.]\d{4}" + pattern, f"{value}::{kind}")
    readings["short year"] = Reading("DATE", rf"\d\d?([-/]\d\d?[-/]|\.\d\d\.|-[A-Z][a-z]{{2}}-)\d\d( {_TIME})?", "v")
    return readings


def _trimmed(column: str) -> str:
    text = f"trim({column}, {sql_string(' ' + chr(9) + chr(0xA0))})"
    return f"CASE WHEN lower({text}) NOT IN {_MISSING} THEN {text} END"


def _over(expression: str, column: str) -> str:
    """Binds `v` without touching the text of patterns."""
    return f"list_transform([{_trimmed(column)}], lambda v: {expression})[1]"


class TypeChooser:
    """`query` runs SQL over a fresh scan of `cells`, and returns its one row."""

    def __init__(self, names: list[str], options: TextOptions, separator: str, query: Callable[[str], Any]) -> None:
        self._names, self._options, self._separator, self._query = names, options, separator, query
        self._readings = _readings(options.date_format)
        self.notes: list[str] = []

    def _survey(self, candidates: list[list[str]], rows: str) -> list[tuple[int, dict[str, int]]]:
        """For each column, how many values it has, and how many of them each candidate can read."""
        counts = []
        for number, names in enumerate(candidates):
            tests = ["v IS NOT NULL", *(self._readings[name].fits() for name in names)]
            counts.append("[" + ", ".join(f"count_if({_over(test, f'c{number}')})::BIGINT" for test in tests) + "]")
        found = self._query(f"SELECT {', '.join(counts)} FROM {rows}")
        return [
            (row[0] or 0, dict(zip(names, row[1:], strict=True))) for names, row in zip(candidates, found, strict=True)
        ]

    def _example(self, number: int, condition: str) -> str | None:
        column = f"c{number}"
        row = self._query(
            f"SELECT file, line, {column} FROM cells WHERE {_over(f'v IS NOT NULL AND ({condition})', column)} LIMIT 1"
        )
        return row and f'{row[0]}, line {row[1]}: "{row[2]}" in column "{self._names[number]}"'

    def _decimal_mark(self, fitting: list[list[str]]) -> str | None:
        """What the unambiguous columns say, or the option."""
        shown = {
            mark
            for mark, other in (("point", "comma"), ("comma", "point"))
            for names in fitting
            if f"DOUBLE {mark}" in names and f"DOUBLE {other}" not in names
        }
        return self._options.decimal or (shown.pop() if len(shown) == 1 else None)

    def _choose_number(self, number: int, names: list[str], mark: str | None) -> str:
        by_mark = {m: next((n for n in names if n.endswith(m)), None) for m in ("point", "comma")}
        point, comma = by_mark["point"], by_mark["comma"]
        if point is None or comma is None or point.split()[0] == comma.split()[0] == "BIGINT":
            return names[0]
        example = self._example(number, "regexp_matches(v, '[.,]')")
        # A point is a decimal point unless something speaks against it, as semicolons do.
        if mark is None and (
            example is None or (point.startswith("DOUBLE") and comma.startswith("BIGINT") and self._separator != ";")
        ):
            return point
        if mark is None:
            raise DucksealError(
                f"{example} could have a decimal mark or a thousands mark. Give --decimal point or --decimal comma."
            )
        return point if mark == "point" else comma

    def _choose(self, number: int, names: list[str], mark: str | None) -> Reading:
        best = names[0]
        advice = "Give its format, such as --date-format '%d/%m/%Y', or keep it as it is with --text."
        if best.endswith(("point", "comma")):
            best = self._choose_number(number, names, mark)
        elif best == "short year":
            raise DucksealError(f"{self._example(number, 'true')} is a date without its century. {advice}")
        elif best.endswith("day") and (other := best.replace("day", "month")) in names:
            differ = f"{self._readings[best].value} != {self._readings[other].value}"
            if example := self._example(number, differ):
                raise DucksealError(f"{example} could have the day or the month first. {advice}")
        return self._readings[best]

    def expressions(self) -> list[str]:
        # A sample rules out most readings cheaply. All values then decide among the rest.
        as_text = self._options.text_columns + self._options.text_if_present
        everything = [[] if name in as_text else list(self._readings) for name in self._names]
        sample = self._survey(everything, "(FROM cells LIMIT 2000)")
        survey = self._survey(
            [[name for name, n in counts.items() if 2 * (n or 0) >= total] for total, counts in sample], "cells"
        )
        fitting = [[name for name, n in counts.items() if n == total > 0] for total, counts in survey]
        mark = self._decimal_mark(fitting)
        chosen = []
        for number, (names, (total, counts)) in enumerate(zip(fitting, survey, strict=True)):
            if names:
                chosen.append(_over(self._choose(number, names, mark).value, f"c{number}"))
                continue
            chosen.append(f"nullif(c{number}, '')")
            nearest = max(counts, key=lambda name: counts[name] or 0, default=None)
            if nearest and total and 2 * counts[nearest] >= total:
                reading = self._readings[nearest]
                example = self._example(number, f"NOT {reading.fits()}")
                self.notes.append(f"{example} would not survive as a {reading.type}, so that column is stored as text.")
        return chosen
