"""Finds the table in a CSV file as people save it, and streams its cells as text."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duckseal.data import text_encoding
from duckseal.errors import DucksealError

SEPARATORS = "\t;|,"
_SAMPLE_LINES = 500
_BATCH_ROWS = 16_384
_NUMBER_OR_DATE = re.compile(r"[-+]?[\d.,/:\- ]*\d")
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt):?")


@dataclass(frozen=True)
class TextOptions:
    """None leaves it to detection."""

    encoding: str | None = None
    separator: str | None = None
    # The header's line, or 0 if there is none.
    header: int | None = None
    decimal: str | None = None
    date_format: str | None = None
    text_columns: tuple[str, ...] = ()
    # The same, but no error if there is no such column.
    text_if_present: tuple[str, ...] = ()


def _filled(row: list[str]) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def _numbered_rows(lines: Any, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that has any content, with the line it starts on."""
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict), 1
    for row in reader:
        if any(row) and "".join(row).strip(" \t\x1a\xa0"):
            yield line, row
        line = reader.line_num + 1


def _detect_separator(lines: list[str]) -> str:
    def consistency(separator: str) -> float:
        widths = [len(row) for _, row in _numbered_rows(lines, separator, strict=False)]
        ((width, count),) = Counter(reversed(widths)).most_common(1) or [(0, 0)]
        return count / len(widths) if width > 1 else 0

    # On a tie the comma comes last, because it may be a decimal mark.
    return max(SEPARATORS, key=consistency) if any(map(consistency, SEPARATORS)) else ","


class CsvFile:
    def __init__(self, path: Path, options: TextOptions) -> None:
        csv.field_size_limit(1 << 30)
        self.path = path
        self.notes: list[str] = []
        self.encoding = text_encoding.detect(path, options.encoding)
        if self.encoding == "cp1252" and not options.encoding:
            self.notes.append(f"{path} is not UTF-8, so it was read as Windows-1252. --encoding names another.")
        with text_encoding.open_text(path, self.encoding) as file:
            lines = list(itertools.islice(file, _SAMPLE_LINES + (options.header or 0)))
        hint = re.fullmatch(r'"?sep=(.)"?\n', lines[0]) if lines else None  # Excel's
        lines[: bool(hint)] = ["\n"] * bool(hint)
        self.separator = options.separator or (hint[1] if hint else _detect_separator(lines))
        rows = list(_numbered_rows(lines, self.separator, strict=False))
        if not rows:
            raise DucksealError(f"{path} is empty. There is nothing to encrypt.")
        self._checks_totals = options.header is None
        if options.header == 0:
            self._header_line, self._header = rows[0][0] - 1, [f"column{n}" for n in range(len(rows[0][1]))]
        else:
            self._header_line, self._header = self._find_header(rows, options.header)
        used = {position for line, row in rows if line >= self._header_line for position in _filled(row)}
        self._positions = sorted(used.union(_filled(self._header)).intersection(range(len(self._header))))
        self._unused = sorted(set(range(len(self._header))) - set(self._positions))
        self.names = [" ".join(self._header[p].split()).strip("\ufeff") or f"column{p}" for p in self._positions]
        if repeated := [name for name, count in Counter(name.lower() for name in self.names).items() if count > 1]:
            raise DucksealError(f'{path}, line {self._header_line}: two columns are named "{repeated[0]}". Rename one.')

    def _find_header(self, rows: list[tuple[int, list[str]]], given: int | None) -> tuple[int, list[str]]:
        if given is not None:
            if found := next((row for row in rows if row[0] == given), None):
                return found
            raise DucksealError(f"{self.path} has no row on line {given}. Correct --header.")
        advice = "Give the header's line with --header N, or --header 0 if there is none."
        ((width, _),) = Counter(len(row) for _, row in reversed(rows)).most_common(1)
        fullest = max(len(_filled(row)) for _, row in rows if len(row) == width)
        for position, (line, row) in enumerate(rows):
            count = len(_filled(row))
            has_index_column = count == fullest - 1 and not row[0].strip() and len(row) == width and count > 0
            if count < fullest and not has_index_column:
                if count > 2:
                    raise DucksealError(
                        f"{self.path}, line {line}: this is neither a title nor a whole header. {advice}"
                    )
                continue
            if _is_data(row, rows[position + 1 :]):
                raise DucksealError(f"{self.path}, line {line}: this looks like data, not column names. {advice}")
            if position > 0:
                self.notes.append(f"{self.path}: the header is on line {line}; the lines above it were left out.")
            return line, row
        raise DucksealError(f"{self.path} has no header. {advice}")

    def _checked_rows(self) -> Iterator[tuple[int, list[str]]]:
        width, last = len(self._header), None
        with text_encoding.open_text(self.path, self.encoding) as file:
            lines = itertools.chain(
                ["\n" for _ in itertools.islice(file, self._header_line + "".join(self._header).count("\n"))], file
            )
            line = self._header_line
            try:
                for line, row in _numbered_rows(lines, self.separator, strict=True):
                    if len(row) != width:
                        row = self._fit(line, row)
                    if self._unused and any(row[position].strip() for position in self._unused):
                        raise DucksealError(
                            f"{self.path}, line {line}: a value is in a column without a name. Name it."
                        )
                    if row == self._header:
                        raise DucksealError(f"{self.path}, line {line}: the header appears again. Remove that line.")
                    last = line, row
                    yield last
            except csv.Error:
                raise DucksealError(
                    f"{self.path}, after line {line}: a quote is not closed, or not doubled. Mend it."
                ) from None
        if last and self._checks_totals and width > 1 and _TOTAL.fullmatch(last[1][_filled(last[1])[0]].strip()):
            raise DucksealError(
                f"{self.path}, line {last[0]}: this looks like a row of totals. "
                f"Remove it, or keep it as data with --header {self._header_line}."
            )

    def _fit(self, line: int, row: list[str]) -> list[str]:
        """A separator too many or too few at the end of a line is harmless if no column is affected."""
        width = len(self._header)
        if len(row) <= self._positions[-1] or _filled(row[width:]):
            raise DucksealError(
                f"{self.path}, line {line}: it has {len(row)} values where the header has {len(self._positions)}. "
                f"Mend or remove the line, or give --separator if it is not {self.separator!r}."
            )
        return (row + [""] * width)[:width]

    def batches(self, names: list[str]) -> Iterator[Any]:
        """Arrow batches of the named columns, as c0, c1, ..., and each row's `line` and `file`."""
        import pyarrow as pa

        positions = [self._positions[self.names.index(name)] for name in names]
        rows = self._checked_rows()
        while batch := list(itertools.islice(rows, _BATCH_ROWS)):
            columns = list(zip(*(row for _, row in batch), strict=True))
            arrays = {
                f"c{number}": pa.array(columns[position], pa.string()) for number, position in enumerate(positions)
            }
            lines = pa.array([line for line, _ in batch], pa.int64())
            yield pa.record_batch({**arrays, "line": lines, "file": pa.repeat(str(self.path), len(batch))})


def _is_data(row: list[str], later: list[tuple[int, list[str]]]) -> bool:
    """Whether a row has numbers in all the columns where the rows after it do."""

    def numeric(cells: list[str]) -> set[int]:
        return {position for position, cell in enumerate(cells) if _NUMBER_OR_DATE.fullmatch(cell.strip())}

    always = set.intersection(*(numeric(cells) for _, cells in later[:5])) if later else set(_filled(row))
    return bool(always) and always <= numeric(row)
