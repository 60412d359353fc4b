"""Compares what the two servers said to one statement."""

import math
from dataclasses import dataclass
from enum import Enum

from tests.dialect.grammar import EXACTLY
from tests.dialect.sql_types import NAMES, OIDS

# In place of a SQLSTATE.
LOST = "lost"
# Clients treat these alike.
_AS_TEXT = {OIDS[name + end]: OIDS["text" + end] for name in ("varchar", "bpchar", "name") for end in ("", "[]")}
_FLOATS = {OIDS["float4"], OIDS["float8"]}


@dataclass(frozen=True)
class Answer:
    names: tuple[str, ...]
    oids: tuple[int, ...]
    # The text on the wire, and None for a null.
    rows: tuple[tuple[str | None, ...], ...]


@dataclass(frozen=True)
class Refusal:
    state: str
    message: str

    @property
    def is_about_data(self):
        # PostgreSQL calls it a missing feature that a numeric NaN or infinity is no integer.
        return self.state.startswith("22") or (self.state == "0A000" and "cannot convert" in self.message)


class Outcome(Enum):
    SAME = "same"
    BOTH_FAIL = "both fail"
    # PostgreSQL fails on a part that we need not evaluate, and on which we fail too when asked for it.
    UNEVALUATED = "unevaluated"
    ERROR = "error"
    SILENT = "silent"
    INTERNAL = "internal"
    # PostgreSQL does not take the statement, which is a fault of whoever wrote it.
    INVALID = "invalid"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    theirs: Answer | Refusal
    ours: Answer | Refusal
    # Of a silent difference: "no error", "rows", "values", "types" or "names".
    aspect: str = ""
    # The first that differs.
    row: int = 0

    def __str__(self):
        return f"PostgreSQL: {_shown(self.theirs, self.row)}\nduckseal:   {_shown(self.ours, self.row)}"


def _shown(reply, row):
    if isinstance(reply, Refusal):
        return f"{reply.state} {' '.join(reply.message.split())[:240]}"
    columns = ", ".join(f"{name[:40]} {NAMES.get(oid, oid)}" for name, oid in zip(reply.names, reply.oids, strict=True))
    values = repr(list(reply.rows[row]))[:300] if row < len(reply.rows) else "nothing"
    return f"{values}  ({columns}; row {row + 1} of {len(reply.rows)})"


def _is_close(expected, found, tolerance):
    if expected is None or found is None:
        return False
    try:
        a, b = float(expected), float(found)
    except ValueError:
        return False
    # One number in two spellings is a difference that rounding does not explain, apart from the sign of a zero.
    if a == b:
        return {expected, found} == {"0", "-0"}
    return math.isclose(a, b, rel_tol=tolerance.relative, abs_tol=tolerance.absolute)


def _first_other_row(theirs, ours, tolerance):
    for index, (expected, found) in enumerate(zip(theirs.rows, ours.rows, strict=False)):
        if len(expected) != len(found):
            return index
        for oid, a, b in zip(theirs.oids, expected, found, strict=True):
            if a != b and not (tolerance != EXACTLY and oid in _FLOATS and _is_close(a, b, tolerance)):
                return index
    return None


def _difference(theirs, ours, tolerance):
    """The gravest aspect in which two answers differ, and the row."""
    row = _first_other_row(theirs, ours, tolerance)
    if len(theirs.rows) != len(ours.rows):
        return "rows", min(len(theirs.rows), len(ours.rows)) if row is None else row
    if row is not None:
        return "values", row
    if [_AS_TEXT.get(oid, oid) for oid in theirs.oids] != [_AS_TEXT.get(oid, oid) for oid in ours.oids]:
        return "types", 0
    return "names" if theirs.names != ours.names else "", 0


def compare(theirs, ours, tolerance=EXACTLY):
    if isinstance(ours, Refusal) and ours.state in ("XX000", LOST):
        return Verdict(Outcome.INTERNAL, theirs, ours)
    if isinstance(theirs, Refusal):
        if not theirs.is_about_data:
            return Verdict(Outcome.INVALID, theirs, ours)
        if isinstance(ours, Refusal):
            return Verdict(Outcome.BOTH_FAIL, theirs, ours)
        return Verdict(Outcome.SILENT, theirs, ours, "no error")
    if isinstance(ours, Refusal):
        return Verdict(Outcome.ERROR, theirs, ours)
    aspect, row = _difference(theirs, ours, tolerance)
    return Verdict(Outcome.SILENT if aspect else Outcome.SAME, theirs, ours, aspect, row)
