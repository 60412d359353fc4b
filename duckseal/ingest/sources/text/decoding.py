"""A text file's characters."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import charset_normalizer

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.ingest.sources.inputs import Input

# Only Unicode can be told from its bytes. Every guess among Windows-1252, Mac Roman, cp850 and cp1250 garbles some
# files in each of them, and nobody would notice.
_ENCODINGS = ["utf_8", "utf_16", "utf_32"]
# Almost any bytes are valid in these, which have no mark at the start. But a table in them has zero bytes.
_UNMARKED = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_BLOCK_SIZE = MIB // 4
_SAMPLED_BLOCKS = 64


def _sample(file: Input) -> bytes:
    """The first block that is not plain ASCII, since the first accent may come late."""
    with file.open() as raw:
        stream = io.BufferedReader(raw)  # type: ignore[type-var]
        for _ in range(_SAMPLED_BLOCKS):
            block = stream.read(_BLOCK_SIZE)
            if b"\0" in block[:4096] or not (block := block + stream.readline(_BLOCK_SIZE)).isascii():
                return block
    return b""


def encoding_of(file: Input, given: str | None) -> str:
    """A folder may have files in Unicode beside those that `given` is for."""
    if given:
        try:
            io.TextIOWrapper(io.BytesIO(), given)
        except LookupError:
            raise DucksealError(f'There is no encoding "{given}". Try utf-8, utf-16 or cp1252.') from None
    sample = _sample(file)
    possible = _ENCODINGS + _UNMARKED * (b"\0" in sample)
    best = charset_normalizer.from_bytes(sample, cp_isolation=possible, preemptive_behaviour=False).best()
    found = best.encoding if best else None
    if given and (found not in _ENCODINGS or sample.isascii()):
        return given
    return found or "utf_8"


def not_text(place: str, encoding: str) -> DucksealError:
    name = encoding.upper().replace("_", "-")
    return DucksealError(
        f"{place}: this is not {name} text. Save it as UTF-8, or name its encoding: --encoding cp1252 for Windows in "
        "Western Europe and the Americas, or another such as cp1250, cp850, mac_roman or shift_jis."
    )


@contextmanager
def opened(file: Input, encoding: str) -> Iterator[IO[str]]:
    """Line endings stay as they are. A bad byte becomes a surrogate, so that `encoded` can tell its line."""
    try:
        with file.open() as stream:
            text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
            text._CHUNK_SIZE = MIB  # type: ignore[attr-defined]
            yield text
    except UnicodeError:
        raise not_text(file.name, encoding) from None


def count_lines(text: str) -> int:
    """The line endings in it, of any kind."""
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def encoded(text: str, name: str, first_line: int, encoding: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise not_text(f"{name}, line {first_line + count_lines(text[: error.start])}", encoding) from None
