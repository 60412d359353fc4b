"""Finds the line of the owner's SQL that a place in its translation comes from."""

import difflib
import re
from typing import NamedTuple

_TOKEN = re.compile(rb"""--[^\n]*|/\*.*?\*/|'((?:[^']|'')*)'|"((?:[^"]|"")*)"|([\w\x80-\xff]+)""", re.DOTALL)


class _Word(NamedTuple):
    text: bytes
    start: int


def _words(sql: bytes) -> list[_Word]:
    """Names and constants. A translation keeps them, mostly in their order, though it may quote them."""
    found = (_Word(token[token.lastindex].lower(), token.start()) for token in _TOKEN.finditer(sql) if token.lastindex)
    return [word for word in found if not word.text.startswith(b"_pg_")]


def line_of(written: str, derived: str, position: int) -> int:
    """`position` counts the bytes of `derived`, and the lines count from 0."""
    if derived != written and "\n" in written:
        own, others = _words(written.encode()), _words(derived.encode())
        matcher = difflib.SequenceMatcher(None, [w.text for w in own], [w.text for w in others], autojunk=False)
        pairs = [(own[a + n], others[b + n]) for a, b, size in matcher.get_matching_blocks() for n in range(size)]
        last = pairs[-1][0].start if pairs else 0
        position = next((word.start for word, other in pairs if other.start >= position), last)
    return written.encode()[:position].count(b"\n")
