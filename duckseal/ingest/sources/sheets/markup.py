"""What calamine does not tell of a sheet's cells. Each kind of workbook keeps it in its own way."""

from dataclasses import dataclass, field

# A row and a column, from 0.
Place = tuple[int, int]


@dataclass
class Markup:
    # Only those that show numbers as codes.
    formats: dict[Place, str] = field(default_factory=dict)
    # Formulas without a result.
    uncomputed: set[Place] = field(default_factory=set)
    # Their first and last cells.
    merges: list[tuple[Place, Place]] = field(default_factory=list)
    # Values that calamine would misread.
    values: dict[Place, object] = field(default_factory=dict)


def cell_name(place: Place) -> str:
    letters, number = "", place[1] + 1
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{place[0] + 1}"
