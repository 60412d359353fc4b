"""Plain text tables for the terminal."""

import re
from collections.abc import Sequence


def format_table(rows: Sequence[Sequence[object]], *, indent: str = "") -> str:
    """Aligns the columns: those that hold figures to the right. The first row may be a heading."""
    cells = [[str(cell) for cell in row] for row in rows]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(len, column)) for column in columns]
    numeric = [len(column) > 1 and all(re.fullmatch(r"[\d.,]*x?|-", cell) for cell in column[1:]) for column in columns]
    lines = (
        "  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in zip(row, widths, numeric, strict=True))
        for row in cells
    )
    return "\n".join((indent + line).rstrip() for line in lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
