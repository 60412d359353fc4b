"""Follows one column of one file through all its values, and keeps the readings that fit every one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from duckseal.data.text import numbers
from duckseal.data.text.numbers import Extent, Values
from duckseal.data.text.readings import Reading
from duckseal.data.workbench import Workbench

MARKS = {"point": ".", "comma": ","}
# In a column of numbers or dates, these mean that there is no value.
_MISSING = pa.array(["", "-", "--", "na", "n/a", "#n/a", "null", "none", "nan", "\\n"])
_NULL = pa.scalar(None, pa.string())
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_NAME_OF_CODE = r"(?i)(^|[\W_])(ip|tel|fax|zip|ssn|sku|iban|\w*(phone|mobile|code|version))([\W_]|$)"


def without_blanks(cells: Any) -> Any:
    """Trims the cells, and makes nulls of those that only mark a missing value."""
    cells = pc.utf8_trim(cells, " \t\xa0")
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), _MISSING), _NULL, cells)


@dataclass
class CodeSigns:
    """Whether what reads as numbers is more likely addresses, phone numbers or codes."""

    all_addresses: bool = True
    all_long_groups: bool = True
    lengths: set[int] = field(default_factory=set)
    any_round_thousand: bool = False
    any_bare_exponent: bool = False
    any_mark_or_sign: bool = False
    # Whether the number would be written back otherwise.
    any_respelled: bool = False
    # Whether a sheet has them all in cells of the type text.
    are_text_cells: bool = False

    def add(self, values: Values, name: str) -> None:
        is_grouped = values.has(" .\xa0\u202f")
        self.all_addresses &= is_grouped and values.all_match(rf"{_OCTET}(?:\.{_OCTET}){{3}}")
        group = r"[ .\xa0]\d{3}"
        self.all_long_groups &= is_grouped and values.all_match(rf"\d\d\d?(?:{group}){{2}}|\d{{1,3}}(?:{group}){{3,}}")
        if self.all_long_groups:
            self.lengths.update(pc.unique(pc.utf8_length(values.cells)).to_pylist())
            self.any_round_thousand |= values.all_match(".*000")
        self.any_bare_exponent |= values.has("eE") and values.any_match(r"\d[eE]\d+")
        self.any_mark_or_sign |= values.has(".,+-")
        if values.signs and (self.are_text_cells or re.search(_NAME_OF_CODE, name)):
            self.any_respelled |= not values.all_match(r"-?\d+(?:\.\d*[1-9])?" + self.are_text_cells * r"|.*,.*")

    def reason(self) -> str | None:
        if self.all_addresses:
            return "IP addresses"
        if self.all_long_groups and len(self.lengths) == 1 and not self.any_round_thousand:
            return "phone numbers or codes"
        return "codes" if self.any_respelled or (self.any_bare_exponent and not self.any_mark_or_sign) else None


class Survey:
    def __init__(
        self,
        name: str,
        readings: Mapping[str, Reading],
        marks: tuple[str, ...],
        bench: Workbench,
        *,
        is_lenient: bool = False,
    ) -> None:
        self.name, self._bench = name, bench
        self.count = 0
        self.readings = dict(readings)
        self.extents = dict.fromkeys(marks, Extent())
        self._patterns = {mark: numbers.pattern(MARKS[mark], is_lenient=is_lenient) for mark in marks}
        self.code_signs = CodeSigns()
        # What a conversion has to remove first.
        self.has_blanks, self.signs = False, frozenset[str]()
        # With their places: the first value, one with a point or a comma, and one whose day could be its month.
        self.first = self.with_mark = self.with_either_order = ""
        # Why a column that mostly fitted a type does not have it.
        self.spoiler = ""

    @property
    def is_text(self) -> bool:
        return not self.readings and not self.extents

    def add(self, cells: Any, place: Callable[[int], str], *, trims: bool = True) -> None:
        if self.is_text or cells.null_count == len(cells):
            return
        values = Values(cells)
        if trims and not self._fits_untrimmed(values) and not (trimmed := without_blanks(cells)).equals(cells):
            self.has_blanks = True
            self.add(trimmed, place, trims=False)
            return

        def example(where: Any) -> str:
            row = pc.index(pc.and_(cells.is_valid(), pc.fill_null(where, True)), True).as_py()
            return f'{place(row)}: "{cells[row].as_py()[:80]}" in column "{self.name}"' if row >= 0 else ""

        if self.count == 0:
            self._rule_out([text.as_py() for text in values.cells[:3]])
        self.count += len(values.cells)
        self.signs |= values.signs
        self._add_numbers(cells, values, example)
        self._add_others(cells, values, example)
        if "short year" in self.readings:
            self.first = self.first or example(cells.is_valid())

    def _fits_untrimmed(self, values: Values) -> bool:
        """It saves time, and only once the first values have left few readings."""
        patterns = [*(self._patterns[mark] for mark in self.extents), *(r.pattern for r in self.readings.values())]
        is_narrow = self.count > 0 and "given" not in self.readings and "named" not in self.readings
        return is_narrow and not values.has("N") and values.all_match(patterns[0])

    def _rule_out(self, first: list[str]) -> None:
        def may_fit(pattern: str) -> bool:
            return any(re.fullmatch(pattern, text) for text in first if len(text) < 1000)

        self.readings = {name: reading for name, reading in self.readings.items() if may_fit(reading.pattern)}
        self.extents = {mark: extent for mark, extent in self.extents.items() if may_fit(self._patterns[mark])}

    def _spoil(self, kind: str, fits: Any, example: Callable[[Any], str]) -> None:
        if self.is_text and 2 * pc.sum(pc.invert(fits), min_count=0).as_py() <= self.count:
            self.spoiler = (
                f"{example(pc.invert(fits))} would not survive as a {kind}, so that column is stored as text."
            )

    def _add_numbers(self, cells: Any, values: Values, example: Callable[[Any], str]) -> None:
        # Without a point or a comma, both marks read the same.
        has_mark, found = values.has(".,"), None
        for mark, before in list(self.extents.items()):
            if has_mark or found is None:
                found = numbers.extent(values, MARKS[mark]) if values.all_match(self._patterns[mark]) else None
            if found is not None:
                self.extents[mark] |= found
                continue
            del self.extents[mark]
            if self.is_text:
                self._spoil(
                    "DOUBLE" if has_mark or before.has_fractions else "BIGINT",
                    _matches(cells, self._patterns[mark]),
                    example,
                )
        if self.extents:
            self.code_signs.add(values, self.name)
        if has_mark and len(self.extents) > 1 and not self.with_mark:
            self.with_mark = example(pc.match_substring_regex(cells, "[.,]"))

    def _add_others(self, cells: Any, values: Values, example: Callable[[Any], str]) -> None:
        converted: dict[str, Any] = {}
        for name, reading in list(self.readings.items()):
            if any(self.readings[other].implies == name for other in converted):
                continue
            result = reading.convert(cells, self._bench) if values.all_match(reading.pattern) else None
            if result is not None and result.null_count == cells.null_count:
                converted[name] = result
                continue
            del self.readings[name]
            if self.is_text and name != "short year":
                fits = (
                    _matches(cells, reading.pattern) if result is None else pc.or_(result.is_valid(), cells.is_null())
                )
                self._spoil(reading.type, fits, example)
        for kind in ("DATE", "TIMESTAMP"):
            if not self.with_either_order and {f"{kind} day", f"{kind} month"} <= set(converted):
                self.with_either_order = example(pc.not_equal(converted[f"{kind} day"], converted[f"{kind} month"]))


def _matches(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, rf"\A(?:{pattern})\z")
