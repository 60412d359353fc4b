"""A text file's characters."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import charset_normalizer

from duckseal.data.sources import Input
from duckseal.errors import DucksealError
from duckseal.sizes import MIB

# Left to choose among all encodings, charset-normalizer misreads short Windows files.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252"]


def _sample(file: Input) -> bytes:
    """The first block that is not plain ASCII, since the first accent may come late."""
    with file.open() as raw:
        stream = io.BufferedReader(raw)  # type: ignore[type-var]
        while block := stream.read(MIB // 4):
            if b"\0" in block[:4096] or not (block := block + stream.readline(MIB)).isascii():
                return block
    return b"\n"


def encoding_of(file: Input, given: str | None, notes: list[str]) -> str:
    if given:
        try:
            b"".decode(given)
            io.TextIOWrapper(io.BytesIO(), given)
        except LookupError:
            raise DucksealError(f'There is no encoding "{given}". Try utf-8, utf-16 or cp1252.') from None
        return given
    sample = _sample(file)
    # A table is not prose, so no reading is too messy. But one that finds no line in it is not the right one.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    best = next((match for match in matches if re.search("[\n\r]", str(match))), None) or matches.best()
    if best is None or best.encoding != "cp1252":
        return best.encoding if best else "utf_8"
    if not sample.decode(errors="ignore").isascii():  # Part of it is UTF-8, which would be garbled.
        return "utf_8"
    notes.append(f"{file.name} is not UTF-8, so it was read as Windows-1252. --encoding names another.")
    return best.encoding


def not_text(place: str, encoding: str) -> DucksealError:
    name = encoding.upper().replace("_", "-")
    return DucksealError(f"{place}: this is not {name} text. Save it as UTF-8, or give --encoding.")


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
