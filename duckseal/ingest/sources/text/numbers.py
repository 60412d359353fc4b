"""Text as numbers, digit for digit."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from duckseal.dataset.schema import Spellings

_SPACES = " \u00a0\u202f"
_MINUS = "\u2212"
_SIGNS = f"{_SPACES}'\u2019.,+-{_MINUS}eEnN"
# A double holds any number of this many digits, and within this range of exponents.
_SURE_DIGITS = 15
_SURE_EXPONENT = 290
_DECIMAL_DIGITS = 38
# Each has an n, which nothing else in a number has.
NOT_FINITE = "NaN|nan|NAN|[Ii]nf|INF|[Ii]nfinity"
_NEWLINE, _ZERO, _ONE = pa.scalar("\n"), pa.scalar(0, pa.int32()), pa.scalar(1, pa.int32())
_PAIR = pa.scalar(2**32)


class Values:
    """A column's cells without its nulls. Joined into one text, they take one search instead of one each."""

    def __init__(self, cells: Any) -> None:
        self.cells = cells.drop_null() if cells.null_count else cells
        offsets = pa.Array.from_buffers(
            pa.int32(), 2, [None, pa.py_buffer(bytes(4) + len(self.cells).to_bytes(4, "little"))]
        )
        self._joined = pc.binary_join(pa.ListArray.from_arrays(offsets, self.cells), _NEWLINE)
        others = self._joined[0].as_buffer().to_pybytes().translate(None, b"0123456789")
        self._has_line_breaks = others.count(b"\n") >= len(self.cells)
        # Those that it has of the characters that matter to a number.
        self.signs = frozenset(sign for sign in _SIGNS if sign.encode()[:1] in others and sign.encode() in others)
        self._matches: dict[str, bool] = {}

    def has(self, signs: str) -> bool:
        return not self.signs.isdisjoint(signs)

    def all_match(self, pattern: str) -> bool:
        if pattern not in self._matches:
            whole = rf"\A(?:{pattern})(?:\n(?:{pattern}))*\z"
            self._matches[pattern] = (
                not self._has_line_breaks and pc.match_substring_regex(self._joined, whole)[0].as_py()
            )
        return self._matches[pattern]

    def any_match(self, pattern: str) -> bool:
        return bool(pc.match_substring_regex(self._joined, f"(?m)^(?:{pattern})$")[0].as_py())


@dataclass(frozen=True)
class Extent:
    """What a type needs to hold some numbers."""

    has_fractions: bool = False
    whole_digits: int = 1
    scale: int = 0
    fits_bigint: bool = True
    # Whether each comes back from a double with the same digits.
    fits_double: bool = True
    # Whether any is NaN or infinite, which only a double can be.
    needs_double: bool = False
    # Whether any is not.
    has_digits: bool = False
    spellings: Spellings = frozenset()

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(
            self.has_fractions or other.has_fractions,
            max(self.whole_digits, other.whole_digits),
            max(self.scale, other.scale),
            self.fits_bigint and other.fits_bigint,
            self.fits_double and other.fits_double,
            self.needs_double or other.needs_double,
            self.has_digits or other.has_digits,
            self.spellings | other.spellings,
        )

    def type(self, *, prefers_decimal: bool = False) -> str | None:
        if self.needs_double:
            return "DOUBLE" if self.fits_double else None
        if not self.has_fractions and self.fits_bigint:
            return "BIGINT"
        digits = self.whole_digits + self.scale
        is_double = self.has_fractions and self.fits_double
        if digits <= _DECIMAL_DIGITS and (prefers_decimal or not is_double):
            return f"DECIMAL({18 if digits <= 18 else _DECIMAL_DIGITS},{self.scale})"
        return "DOUBLE" if self.fits_double else None


def pattern(mark: str, *, is_lenient: bool, is_signed: bool = False) -> str:
    """Unless the user has asked for numbers, a leading zero or a plus sign belongs to a code or a phone number.

    `is_signed` says that a minus sign has shown the plus sign to be a number's.
    """
    grouping = _SPACES + "'\u2019" + ("," if mark == "." else ".")
    whole = rf"(?:{r'[0-9]+' if is_lenient else '0|[1-9][0-9]*'}|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+)"
    mantissa = r"\d+" if is_lenient else r"\d"
    forms = rf"{whole}(?:[{mark}]\d+)?|[{mark}]\d+|{mantissa}(?:[{mark}]\d+)?[eE][-+]?\d{{1,4}}"
    return rf"[-{'+' * (is_lenient or is_signed)}{_MINUS}]?(?:{forms})|[-+]?(?:{NOT_FINITE})"


def plain(cells: Any, signs: frozenset[str], mark: str) -> Any:
    """As a programming language spells them. `signs` are the characters that they have."""
    for character in _SPACES + "'\u2019" + ("," if mark == "." else "."):
        cells = pc.replace_substring(cells, character, "") if character in signs else cells
    for old, new in ((",", "."), (_MINUS, "-"), ("+", ""), ("E", "e")):
        cells = pc.replace_substring(cells, old, new) if old in signs else cells
    return cells


def _fits_double(cells: Any) -> bool:
    shortest = cells.cast(pa.float64()).cast(pa.string())
    others = cells.filter(pc.not_equal(cells, shortest))
    return all(Decimal(text) == Decimal(repr(float(text))) for text in map(str, others))


def _spellings(cells: Any, lengths: Any, decimals: Any, has_exponent: Any) -> Spellings:
    """Without those of zeros and of numbers with an exponent, which programs write in another way than the rest."""
    zeros = pc.subtract(lengths, pc.binary_length(pc.ascii_rtrim(cells, "0")))
    # One number stands for each pair, since that is the fastest way to the distinct ones.
    pairs = pc.add(pc.multiply(decimals, _PAIR), pc.min_element_wise(zeros, decimals))
    is_usual = pc.greater(pc.binary_length(pc.ascii_ltrim(cells, "-0.")), _ZERO)
    pairs = pc.unique(pairs.filter(is_usual if has_exponent is None else pc.and_not(is_usual, has_exponent)))
    return frozenset((written - spare, written) for written, spare in (divmod(n, 2**32) for n in pairs.to_pylist()))


def extent(values: Values, mark: str) -> Extent:
    cells = plain(values.cells, values.signs, mark)
    if values.has("nN"):
        finite = values.cells.filter(pc.match_substring_regex(cells, r"\d"))
        return Extent(needs_double=True) | (extent(Values(finite), mark) if len(finite) else Extent())
    spellings = frozenset({(0, 0)})
    mantissas, exponents = cells, None
    if values.has("eE"):
        parts = pc.split_pattern(pc.binary_join_element_wise(cells, "0", "e"), "e")
        mantissas, exponents = pc.list_element(parts, 0), pc.list_element(parts, 1).cast(pa.int32())
    lengths = whole = pc.binary_length(mantissas)
    longest, scale, has_mark = pc.max(lengths).as_py(), 0, values.has(mark)
    if has_mark or exponents is not None:
        points = pc.find_substring(mantissas, ".")
        whole = pc.if_else(pc.less(points, _ZERO), lengths, points)
        after = pc.max_element_wise(pc.subtract(pc.subtract(lengths, whole), _ONE), _ZERO)
        spellings = _spellings(mantissas, lengths, after, exponents and pc.match_substring(cells, "e"))
        if exponents is not None:
            whole, after = pc.add(whole, exponents), pc.subtract(after, exponents)
        scale = max(pc.max(after).as_py(), 0)
    if longest > _SURE_DIGITS and values.has("-" + _MINUS):  # Elsewhere a sign can count as a digit.
        whole = pc.subtract(whole, pc.starts_with(mantissas, "-").cast(pa.int32()))
    whole_digits = max(pc.max(whole).as_py(), 1)
    has_fractions = has_mark or exponents is not None
    fits_bigint = not has_fractions and (longest < 19 or _casts(cells, pa.int64()))
    is_sure = longest <= _SURE_DIGITS and max(whole_digits, scale) < _SURE_EXPONENT
    return Extent(
        has_fractions, whole_digits, scale, fits_bigint, is_sure or _fits_double(cells), False, True, spellings
    )


def _casts(cells: Any, kind: Any) -> bool:
    try:
        cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    return True
