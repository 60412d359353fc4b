"""Whether two results are the same answer."""

import math
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

Cell = Decimal | str


def _parse(text: str) -> Cell:
    text = text.strip()
    try:
        number = Decimal(text)
    except InvalidOperation:
        return "" if text == "NULL" else text
    return number if number.is_finite() else text


def _same(a: Cell, b: Cell) -> bool:
    """Exactly, unless both have as many decimals as only floating point gives: those depend on the order of sums."""
    if a == b or isinstance(a, str) or isinstance(b, str):
        return a == b
    is_float = any(len(n.as_tuple().digits) >= 15 and int(n.as_tuple().exponent) < 0 for n in (a, b))
    return is_float and math.isclose(a, b, rel_tol=1e-11)


def difference(expected: Sequence[Sequence[str]], actual: Sequence[Sequence[str]]) -> str | None:
    """Describes the first difference. Rows that tie under ORDER BY may come in any order, so order is ignored."""
    if len(expected) != len(actual):
        return f"{len(actual)} rows instead of {len(expected)}"

    def ordered(rows: Sequence[Sequence[str]]) -> list[list[Cell]]:
        parsed = [[_parse(cell) for cell in row or [""]] for row in rows]
        return sorted(parsed, key=lambda row: [(cell, 0) if isinstance(cell, str) else ("", cell) for cell in row])

    for number, (want, got) in enumerate(zip(ordered(expected), ordered(actual), strict=True), 1):
        if len(want) != len(got):
            return f"{len(got)} columns instead of {len(want)}"
        for column, (a, b) in enumerate(zip(want, got, strict=True), 1):
            if not _same(a, b):
                return f"column {column} differs in row {number} of the sorted result"
    return None
