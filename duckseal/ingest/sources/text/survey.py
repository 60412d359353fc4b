"""Follows one column of one file through all its values, and keeps the readings that fit every one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from duckseal.ingest.sources.text import numbers
from duckseal.ingest.sources.text.numbers import Extent, Values
from duckseal.ingest.sources.text.readings import DATE_LIKE, Reading
from duckseal.ingest.working_database import WorkingDatabase

MARKS = {"point": ".", "comma": ","}
# In a column of numbers or dates, these mean that there is no value.
MISSING = ("", "-", "--", "na", "n/a", "#n/a", "null", "none", "\\n")
_MISSING, _MISSING_OR_NAN = pa.array(MISSING), pa.array([*MISSING, "nan", "nat"])
# Such as 007, 12a, V10.3, +49170 or 555-1234. One of these shows that the numbers beside it are codes too.
_CODE = re.compile(r"(?:[^\W_][\w./:-]*|[A-Z\d][A-Z\d ./-]*)?[^\W_]|[+(][\d ()./-]{7,}")
_NUMBER = re.compile(numbers.pattern(".", is_lenient=False))
_PADDED_NUMBERS = [numbers.pattern(mark, is_lenient=True) for mark in MARKS.values()]
_BARE_EXPONENT = r"\d[eE]\d+"
_NULL = pa.scalar(None, pa.string())
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_NAME_OF_CODE = r"(?i)(^|[\W_])(ip|tel|fax|zip|ssn|sku|iban|\w*(phone|mobile|code|version))([\W_]|$)"


def without_blanks(cells: Any, *, are_numbers: bool) -> Any:
    """Trims the cells, and makes nulls of those that only mark a missing value. Among numbers, NaN is a value."""
    cells = pc.utf8_trim(cells, " \t\xa0")
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), _MISSING if are_numbers else _MISSING_OR_NAN), _NULL, cells)


@dataclass
class CodeSigns:
    """Whether what reads as numbers is more likely addresses, phone numbers or codes."""

    all_addresses: bool = True
    all_long_groups: bool = True
    lengths: set[int] = field(default_factory=set)
    any_round_thousand: bool = False
    # How many are like 1E5.
    bare_exponents: int = 0
    any_mark_or_sign: bool = False
    # Whether the number would be written back otherwise.
    any_respelled: bool = False
    # Whether a sheet has them all in cells of the type text.
    are_text_cells: bool = False
    # Whether a sheet shows them with leading zeros.
    are_formatted: bool = False

    def add(self, values: Values, name: str) -> None:
        is_grouped = values.has(" .\xa0\u202f")
        self.all_addresses &= is_grouped and values.all_match(rf"{_OCTET}(?:\.{_OCTET}){{3}}")
        group = r"[ .\xa0]\d{3}"
        self.all_long_groups &= is_grouped and values.all_match(rf"\d\d\d?(?:{group}){{2}}|\d{{1,3}}(?:{group}){{3,}}")
        if self.all_long_groups:
            self.lengths.update(pc.unique(pc.utf8_length(values.cells)).to_pylist())
            self.any_round_thousand |= values.all_match(".*000")
        if values.has("eE"):
            self.bare_exponents += pc.sum(_matches(values.cells, _BARE_EXPONENT)).as_py()
        self.any_mark_or_sign |= values.has(".,+-")
        if values.signs and (self.are_text_cells or re.search(_NAME_OF_CODE, name)):
            self.any_respelled |= not values.all_match(r"-?\d+(?:\.\d*[1-9])?" + self.are_text_cells * r"|.*,.*")

    def reason(self) -> str | None:
        if self.are_formatted:
            return "codes"
        if self.all_addresses:
            return "IP addresses"
        if self.all_long_groups and len(self.lengths) == 1 and not self.any_round_thousand:
            return "phone numbers or codes"
        return "codes" if self.any_respelled else None

    @property
    def has_doubtful_exponents(self) -> bool:
        """Among nothing but whole numbers, 1E5 may be a code as well as a number."""
        return self.bare_exponents > 0 and not self.any_mark_or_sign


class ColumnSurvey:
    def __init__(
        self,
        name: str,
        readings: Mapping[str, Reading],
        marks: tuple[str, ...],
        db: WorkingDatabase,
        *,
        is_lenient: bool = False,
    ) -> None:
        self.name, self._db = name, db
        self.count = 0
        # Whether it has not even a marker of a missing value.
        self.is_empty = True
        self.readings = dict(readings)
        self.extents = dict.fromkeys(marks, Extent())
        self._patterns = {mark: numbers.pattern(MARKS[mark], is_lenient=is_lenient) for mark in marks}
        self._is_lenient = is_lenient
        self.code_signs = CodeSigns()
        # What a conversion has to remove first.
        self.has_blanks, self.signs = False, frozenset[str]()
        # With their places: the first value, one with a point or a comma, one whose day could be its month, and a
        # time without a zone among those with one.
        self.first = self.with_mark = self.with_either_order = self.without_zone = ""
        # With its place, the value that made it text. And the type that most values had, if they had one.
        self.odd_value = self.usual_type = ""
        # Whether that value looks like a code.
        self.has_codes = False
        # If only leading zeros keep it from being numbers with decimals, as in 09.5: the lengths of their whole parts.
        self.padded_widths: frozenset[int] = frozenset()
        # With its place, the first value like 1E5.
        self.with_exponent = ""
        # Whether a sheet has true dates or times in the column.
        self.has_date_cells = False
        self._fewest_odd = self._spoiled_at = 0

    @property
    def is_text(self) -> bool:
        return not self.readings and not self.extents

    @property
    def is_named_as_code(self) -> bool:
        return re.search(_NAME_OF_CODE, self.name) is not None

    def add(self, cells: Any, place: Callable[[int], str], *, trims: bool = True) -> None:
        if self.is_text or cells.null_count == len(cells):
            return
        values = Values(cells)
        self.is_empty = self.is_empty and values.all_match("")
        if trims and not self._fits_untrimmed(values):
            trimmed = without_blanks(cells, are_numbers=self._may_be_numbers(values))
            if not trimmed.equals(cells):
                self.has_blanks = True
                self.add(trimmed, place, trims=False)
                return

        def example(where: Any) -> str:
            row = pc.index(pc.and_(cells.is_valid(), pc.fill_null(where, True)), True).as_py()
            return f'{place(row)}: "{cells[row].as_py()[:80]}" in column "{self.name}"' if row >= 0 else ""

        if self.extents and values.has("+") and values.any_match(r"-[\d.,]+"):
            self._patterns = {
                mark: numbers.pattern(MARKS[mark], is_lenient=self._is_lenient, is_signed=True) for mark in self.extents
            }
        if self.count == 0:
            self._rule_out(values.cells)
            if self.is_text:
                self.odd_value, self.has_codes = example(cells.is_valid()), _has_codes(values.cells[:10])
                self._measure_padding(values, Extent())
        self.count += len(values.cells)
        self.signs |= values.signs
        self._add_numbers(cells, values, example)
        self._add_others(cells, values, example)
        best = next(iter(self.readings), None)
        if best == "partly zoned" and not self.without_zone:
            has_zone = pc.match_substring_regex(cells, r":.*[-+Z]")
            self.without_zone = example(pc.invert(has_zone)) or f'Column "{self.name}", before {place(0)},'
        if best == "short year":
            self.first = self.first or example(cells.is_valid())

    def _may_be_numbers(self, values: Values) -> bool:
        """False only where that matters: for dates with NaN among them."""
        if not self.extents or not self.readings or not values.has("nN"):
            return bool(self.extents)
        others = without_blanks(values.cells, are_numbers=False).drop_null()
        return not len(others) or any(pc.any(_matches(others[:100], self._patterns[m])).as_py() for m in self.extents)

    def _fits_untrimmed(self, values: Values) -> bool:
        """It saves time, and only once the first values have left few readings."""
        patterns = [*(self._patterns[mark] for mark in self.extents), *(r.pattern for r in self.readings.values())]
        is_narrow = self.count > 0 and not any(name.startswith(("given", "named")) for name in self.readings)
        return is_narrow and values.all_match(patterns[0])

    def _rule_out(self, cells: Any) -> None:
        rows = {0, 1, len(cells) // 3, len(cells) // 2, len(cells) - 1}
        some = [text for row in rows if row < len(cells) and len(text := cells[row].as_py()) < 1000]

        def may_fit(pattern: str) -> bool:
            return any(re.fullmatch(pattern, text) for text in some)

        self.readings = {name: reading for name, reading in self.readings.items() if may_fit(reading.pattern)}
        self.extents = {mark: extent for mark, extent in self.extents.items() if may_fit(self._patterns[mark])}

    def _spoil(self, kind: str, cells: Any, fits: Any, example: Callable[[Any], str]) -> None:
        """Of the readings that fail at once, the one that fitted most values tells what is odd."""
        odd = cells.filter(pc.invert(fits))
        if self._spoiled_at == self.count and len(odd) >= self._fewest_odd:
            return
        self._fewest_odd, self._spoiled_at = len(odd), self.count
        self.odd_value, self.has_codes = example(pc.invert(fits)), kind in ("BIGINT", "DOUBLE") and _has_codes(odd)
        if kind in ("BIGINT", "DOUBLE"):  # "nan" is common among words too.
            not_finite = pc.sum(_matches(cells, numbers.NOT_FINITE), min_count=0).as_py()
            is_usual = len(odd) < self.count - len(odd) - not_finite
        else:
            is_usual = 2 * len(odd) <= self.count or pc.all(_matches(odd, DATE_LIKE)).as_py()
        self.usual_type = kind if is_usual else ""

    def _measure_padding(self, values: Values, before: Extent) -> None:
        if self.is_named_as_code or not (values.has(".,") or before.has_fractions):
            return
        if values.any_match(r"0\d.*") and any(map(values.all_match, _PADDED_NUMBERS)):
            # A sign counts as a width of its own, since codes have none.
            wholes = pc.replace_substring_regex(values.cells, r"\D.*", "")
            widths = pc.unique(pc.binary_length(wholes)).to_pylist()
            self.padded_widths = frozenset(widths + [before.whole_digits] * before.has_digits)

    def _add_numbers(self, cells: Any, values: Values, example: Callable[[Any], str]) -> None:
        # Without a point or a comma, both marks read the same.
        has_mark, found, earlier = values.has(".,"), None, dict(self.extents)
        for mark in earlier:
            if has_mark or found is None:
                found = numbers.extent(values, MARKS[mark]) if values.all_match(self._patterns[mark]) else None
            if found is not None:
                self.extents[mark] |= found
            else:
                del self.extents[mark]
        for mark, before in earlier.items() if not self.extents else ():
            if before.has_digits or not before.needs_double:
                kind = "DOUBLE" if has_mark or before.has_fractions else "BIGINT"
                self._spoil(kind, cells, _matches(cells, self._patterns[mark]), example)
                self._measure_padding(values, before)
        if self.extents:
            self.code_signs.add(values, self.name)
            if self.code_signs.bare_exponents and not self.with_exponent:
                self.with_exponent = example(_matches(cells, _BARE_EXPONENT))
        if has_mark and len(self.extents) > 1 and not self.with_mark:
            self.with_mark = example(pc.match_substring_regex(cells, "[.,]"))

    def _add_others(self, cells: Any, values: Values, example: Callable[[Any], str]) -> None:
        converted: dict[str, Any] = {}
        for name, reading in list(self.readings.items()):
            if any(name in self.readings[other].implies for other in converted):
                continue
            result = reading.convert(cells, self._db) if values.all_match(reading.pattern) else None
            if result is not None and result.null_count == cells.null_count:
                converted[name] = result
                continue
            del self.readings[name]
            if not converted and not self.extents and reading.type != "VARCHAR":
                if result is None:
                    result = reading.convert(pc.if_else(_matches(cells, reading.pattern), cells, _NULL), self._db)
                self._spoil(reading.type, cells, pc.or_(result.is_valid(), cells.is_null()), example)
        for kind in ("DATE", "TIMESTAMP"):
            if not self.with_either_order and {f"{kind} day", f"{kind} month"} <= set(converted):
                self.with_either_order = example(pc.not_equal(converted[f"{kind} day"], converted[f"{kind} month"]))


def _has_codes(cells: Any) -> bool:
    some = (text for text in cells.filter(pc.match_substring_regex(cells, r"\d"))[:100].to_pylist() if len(text) < 1000)
    return any(_CODE.fullmatch(text) and not _NUMBER.fullmatch(text) for text in some)


def _matches(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, rf"\A(?:{pattern})\z")
