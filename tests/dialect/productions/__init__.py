"""What the generator may write, after the chapter on functions and operators of PostgreSQL 15's manual.

`grammar.py` explains the notation. Every production has exactly one right answer: it does not depend on the clock, on
the order in which rows are read, or on which of two equal values is kept.
"""

from tests.dialect.productions import (
    aggregates,
    arrays,
    casts,
    conditions,
    formatting,
    json,
    moments,
    numbers,
    patterns,
    queries,
    text,
    windows,
)

# How many of a hundred cases have a production of that area at the top.
_SHARES = {
    **{numbers: 13, text: 9, patterns: 6, moments: 13, formatting: 5, json: 7},
    **{arrays: 6, conditions: 9, casts: 8, aggregates: 8, windows: 5, queries: 11},
}
AREAS = {module.__name__.rpartition(".")[2]: module for module in _SHARES}
SHARES = {name: _SHARES[module] for name, module in AREAS.items()}
FAMILIES = {name: members for area in _SHARES for name, members in getattr(area, "FAMILIES", {}).items()}
TEXTS = {name: members for area in _SHARES for name, members in getattr(area, "TEXTS", {}).items()}
