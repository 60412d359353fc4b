"""Cuts a CSV file into blocks of whole rows. pyarrow would drop a stray quote, or join rows at it, without a word."""

import itertools
import re
from collections.abc import Iterator
from typing import IO

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.ingest.sources import limits
from duckseal.ingest.sources.text import decoding
from duckseal.ingest.sources.text.layout import CsvLayout

_CONTENT = r'[^"]*+(?:""[^"]*+)*+'
INSIDE_QUOTES = f'"{_CONTENT}'
STRAY_QUOTE_ADVICE = "If quotes are ordinary characters in this file, give --quoting off."


def start_of_cell(separator: str) -> str:
    return rf"(?<![^{re.escape(separator)}\r\n])"


def padding(separator: str) -> str:
    return "(?!)" if separator == " " else " ++"


class CsvRows:
    def __init__(self, name: str, layout: CsvLayout, *, has_quoting: bool) -> None:
        self._name, self._layout, self._has_quoting = name, layout, has_quoting
        # Work is done for each column of each block, so a wide file takes larger blocks.
        self._block_size = max(4 * MIB, min(12_000 * len(layout.header), 48 * MIB))
        ends, start = re.escape(layout.separator) + r"\r\n", start_of_cell(layout.separator)
        # Quoted cells, and quotes inside other cells. It stops at a quote after a space, which could be either.
        self._well_quoted = re.compile(f'(?:[^"]*+(?:{start}{INSIDE_QUOTES}"(?![^{ends}])|(?<=[^{ends} ])"))*+[^"]*+')
        self._padded_quote = re.compile(f'{start}(?:{padding(layout.separator)})?({INSIDE_QUOTES}"?)')
        # Of the last reading.
        self.empty_lines_at_end = 0

    def _too_long(self, line: int) -> DucksealError:
        return DucksealError(
            f"{self._name}: a row on line {line} or after it is longer than the limit of 256 MiB. Split it."
        )

    def _stray_quote(self, line: int, problem: str) -> DucksealError:
        return DucksealError(f"{self._name}, line {line}: a quote is {problem}. Mend it. {STRAY_QUOTE_ADVICE}")

    def _read(self, file: IO[str], room: int) -> list[str] | None:
        """A block, up to the end of a line. None if that is further off than `room`."""
        pieces = [file.read(self._block_size)]
        while room > 0:
            pieces.append(file.readline(MIB))
            if len(pieces[-1]) < MIB or pieces[-1].endswith("\n"):
                return pieces
            room -= MIB
        return None

    def _until_closed(self, file: IO[str], size: int, line: int) -> str:
        """What follows inside a quoted cell, of which `size` characters are read, and the rest of that block."""
        taken = []
        while size <= limits.RECORD and (pieces := self._read(file, limits.RECORD - size)):
            taken.append("".join(pieces))
            if not taken[-1] or not re.fullmatch(_CONTENT, taken[-1]):
                return "".join(taken)
            size += len(taken[-1])
        raise self._stray_quote(line, "not closed within the limit of 256 MiB for a row")

    def _unpadded(self, text: str) -> str:
        """People type a space after a separator, before a quote too."""
        return self._padded_quote.sub(lambda found: found[1], text)

    def _whole_rows(self, text: str, file: IO[str], line: int) -> str:
        """Reads on while a quote is open."""
        position, is_unpadded = 0, False
        while (found := self._well_quoted.match(text, position)) and (position := found.end()) < len(text):
            if text[position - 1 : position] == " " and self._layout.separator != " ":
                if is_unpadded:  # So it is inside a cell.
                    position += 1
                else:
                    text, position, is_unpadded = self._unpadded(text), 0, True
                continue
            rest, opened_on = text[position:], line + decoding.count_lines(text[:position])
            more = self._until_closed(file, len(rest), opened_on) if re.fullmatch(INSIDE_QUOTES, rest) else ""
            if not more:
                raise self._stray_quote(opened_on, "not closed, or not doubled")
            text = text[:position] + (self._unpadded(rest + more) if is_unpadded else rest + more)
        return text

    def blocks(self, file: IO[str]) -> Iterator[tuple[int, int, str]]:
        """Each with its first line, and its number of lines. Empty lines at the very end are no rows."""
        line, waiting = 1 + sum(1 for _ in itertools.islice(file, self._layout.skipped_lines)), ""
        while True:
            pieces = self._read(file, limits.RECORD)
            if pieces is None:
                raise self._too_long(line)
            more = "".join(pieces)
            if not more:
                break
            text = waiting + (more.lstrip("\ufeff") if line == 1 else more)
            del pieces, more
            text = self._whole_rows(text, file, line) if self._has_quoting and '"' in text else text
            end = len(text.rstrip("\r\n\x1a"))
            end += (2 if text.startswith("\r\n", end) else text.startswith(("\r", "\n"), end)) if end else 0
            if len(text) - end > self._block_size:  # They cannot wait for ever.
                end = len(text)
            text, waiting = text[:end], text[end:]
            if text:
                count = decoding.count_lines(text) + (text[-1] not in "\r\n")
                yield line, count, text
                line += count
        self.empty_lines_at_end = decoding.count_lines(waiting)
