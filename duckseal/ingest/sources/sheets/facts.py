"""What a sheet says beyond the text of its cells, as `convert` hands it to `workbook`."""

import json
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

# The exit status of `convert` when its output is a message for the user.
REFUSED = 3
# For --null: formulas that were never computed.
FORMULA = "="
TOO_SPARSE = (
    "spans far more cells than it fills, which is past the limit. Delete the stray cells below or beside the table; "
    "Ctrl+End goes to the last."
)


class Merge(NamedTuple):
    # Such as A2:A3.
    cells: str
    line: int
    first_position: int
    last_position: int
    is_number: bool


@dataclass
class Facts:
    sheet: str
    # For "number", "code", "date", "time" and "duration": by position, the last line that has such a cell.
    last_lines: dict[str, list[int]] = field(default_factory=dict)
    merges: list[Merge] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def kinds_below(self, line: int, position: int) -> set[str]:
        return {kind for kind, lines in self.last_lines.items() if lines[position] > line}

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Facts":
        found = json.loads(text)
        return cls(**found | {"merges": [Merge(*merge) for merge in found["merges"]]})
