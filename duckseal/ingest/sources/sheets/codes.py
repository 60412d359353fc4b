"""Number formats that show a number as a code, such as `00000` for the ZIP code 00501."""

import re
from decimal import Decimal

_PIECE = re.compile(r'"([^"]*)"|\\(.)|\[[^\]]*\]|[_*].|(.)', re.DOTALL)
_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])*', re.DOTALL)
_CONDITION = re.compile(r"\[(<=?|>=?|=)(\d+)\]")
# A place for a digit is 0 or 1: whether it shows a zero when the number has no digit left for it.
Piece = str | int


def _pieces(section: str) -> tuple[list[Piece], str] | None:
    """What comes before the decimal point, and the places after it. None if it has more than digits and text."""
    pieces: list[Piece] = []
    for found in _PIECE.finditer(section):
        quoted, escaped, plain = found.groups()
        if plain == ".":
            rest = section[found.end() :]
            return (pieces, rest) if re.fullmatch("[0#]*", rest) else None
        if plain in ("0", "#"):
            pieces.append(int(plain == "0"))
        elif plain and plain not in " -()+":
            return None
        elif text := quoted or escaped or plain:
            pieces.append(text)
    return pieces, ""


def _section_for(number_format: str, value: float) -> str:
    sections: list[str] = [section for section in _SECTION.findall(number_format) if section] or [""]
    for section in sections:
        condition = _CONDITION.search(section)
        if condition is None:
            return section
        bound = int(condition[2])
        if ("<" if value < bound else ">" if value > bound else "=") in condition[1]:
            return section
    return ""


def shown(number_format: str, value: float) -> str | None:
    """The code, or None if the format adds no leading zeros. Unlike a spreadsheet, it rounds nothing."""
    found = _pieces(_section_for(number_format, value)) if 0 <= value < 1e18 else None
    if found is None:
        return None
    pieces, decimals = found
    places = [piece for piece in pieces if isinstance(piece, int)]
    starts_with_zero = bool(places) and str(pieces[0]) == "0" and isinstance(pieces[0], str)
    if 1 not in places[:-1] and not starts_with_zero:
        return None
    whole, _, fraction = f"{Decimal(repr(value)):f}".partition(".")
    width = len(places) - places.index(1) if 1 in places else 0
    digits, left, text = whole.zfill(width), len(places), ""
    for piece in reversed(pieces):
        if isinstance(piece, str):
            text = piece + text
        else:
            left -= 1
            # The first place takes all digits that remain.
            digits, text = (digits[:-1], digits[-1:] + text) if left else ("", digits + text)
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    return f"{text}.{fraction}" if fraction else text


def is_for_codes(number_format: str) -> bool:
    return any(shown(number_format, value) for value in (1, 1e17))
