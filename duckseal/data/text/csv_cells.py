"""Streams the cells of a CSV file as text. pyarrow parses them; here are the checks for what it would let pass."""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from duckseal.data.request import TextOptions
from duckseal.data.sources import Input
from duckseal.data.text import decoding, layout
from duckseal.errors import DucksealError
from duckseal.sizes import MIB
from duckseal.tables import counted

_LARGEST_CELL = 256 * MIB
_INSIDE_QUOTES = r'"[^"]*+(?:""[^"]*+)*+'
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt):?")


@dataclass(frozen=True)
class Cells:
    # A cell with nothing in it is null, and one with just a pair of quotes is empty.
    columns: list[Any]
    # The file and line of a row.
    place: Callable[[int], str]


def _is_blank(column: Any) -> Any:
    return pc.fill_null(pc.equal(pc.utf8_trim(column, layout.BLANKS), ""), True)


class CsvFile:
    def __init__(self, file: Input, options: TextOptions, notes: list[str]) -> None:
        self._file, self._notes, self._checks_totals = file, notes, options.header is None
        self._encoding = decoding.encoding_of(file, options.encoding, notes)
        with decoding.opened(file, self._encoding) as text:
            lines = layout.sample(text, options)
            decoding.encoded("".join(lines), file.name, 1, self._encoding)
        self.layout = layout.find(file.name, lines, options, notes)
        self._width, self._empty_rows = len(self.layout.header), 0
        # Work is done for each column of each block, so a wide file takes larger blocks.
        self._block_size = max(4 * MIB, min(12_000 * self._width, 48 * MIB))
        ends = re.escape(self.layout.separator) + r"\r\n"
        start, spaces = f"(?<![^{ends}])", "(?!)" if self.layout.separator == " " else " ++"
        # Quoted cells, and quotes inside other cells. It stops at a quote after a space, which could be either.
        self._well_quoted = re.compile(f'(?:[^"]*+(?:{start}{_INSIDE_QUOTES}"(?![^{ends}])|(?<=[^{ends} ])"))*+[^"]*+')
        self._padded_quote = re.compile(f'{start}(?:{spaces})?({_INSIDE_QUOTES}"?)')
        self._padded_cell = re.compile(f'{start}(?:({_INSIDE_QUOTES}")|{spaces})')

    def _refuse(self, place: int | str, problem: str) -> DucksealError:
        return DucksealError(
            f"{self._file.name}, line {place}: {problem}" if isinstance(place, int) else f"{place}: {problem}"
        )

    def _unpadded(self, text: str) -> str:
        """People type a space after a separator, before a quote too."""
        return self._padded_quote.sub(lambda found: found[1], text)

    def _whole_rows(self, text: str, file: IO[str], line: int) -> str:
        """Reads on while a quote is open. pyarrow would drop a stray quote, or join rows at it, without a word."""
        position, is_unpadded = 0, False
        while (found := self._well_quoted.match(text, position)) and (position := found.end()) < len(text):
            if text[position - 1 : position] == " " and self.layout.separator != " ":
                if is_unpadded:  # So it is inside a cell.
                    position += 1
                else:
                    text, position, is_unpadded = self._unpadded(text), 0, True
                continue
            rest = text[position:]
            more = "".join(file.readlines(len(rest))) if re.fullmatch(_INSIDE_QUOTES, rest) else ""
            if not more or len(rest) > _LARGEST_CELL:
                line += decoding.count_lines(text[:position])
                raise self._refuse(line, "a quote is not closed, or not doubled. Mend it.")
            text = text[:position] + (self._unpadded(rest + more) if is_unpadded else rest + more)
        return text

    def _blocks(self) -> Iterator[tuple[int, str]]:
        """Each with its first line. Empty lines at the very end are no rows."""
        with decoding.opened(self._file, self._encoding) as file:
            line, waiting = 1 + sum(1 for _ in itertools.islice(file, self.layout.skipped_lines)), ""
            while more := file.read(self._block_size) + file.readline():
                text = waiting + (more.lstrip("\ufeff") if line == 1 else more)
                text = self._whole_rows(text, file, line) if '"' in text else text
                end = len(text.rstrip("\r\n\x1a"))
                end += (2 if text.startswith("\r\n", end) else text.startswith(("\r", "\n"), end)) if end else 0
                text, waiting = text[:end], text[end:]
                if text:
                    yield line, text
                    line += decoding.count_lines(text)
            self._empty_rows += decoding.count_lines(waiting)

    def _parse(self, data: bytes, on_odd_row: Callable[[Any], str] | None = None) -> Any:
        separator, names = self.layout.separator, [str(position) for position in range(self._width)]
        stand_in = separator if separator.isascii() else "\x1f"
        table = csv.read_csv(
            pa.py_buffer(data if stand_in == separator else data.replace(separator.encode(), stand_in.encode())),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=stand_in, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_odd_row
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                check_utf8=False,
            ),
        )
        if stand_in != separator:
            table = pa.table([pc.replace_substring(column, stand_in, separator) for column in table.columns], names)
        return table

    def _fitted(self, row: Any) -> str | None:
        """A separator too many or too few at the end of a line is harmless if no column is affected."""
        separator, missing = self.layout.separator, self._width - row.actual_columns
        text: str = row.text if separator.isascii() else row.text.replace("\x1f", separator)
        if not text.strip(layout.BLANKS + separator + '"'):
            return separator * (self._width - 1)
        if missing > 0:
            return text + separator * missing if row.actual_columns > self.layout.positions[-1] else None
        kept, *extra = text.rsplit(separator, -missing)
        return kept if all(cell.strip() in ("", '""') for cell in extra) else None

    def _columns(self, text: str, line: int) -> list[Any]:
        odd_rows: list[int] = []
        widths: list[int] = []
        fitted: list[str | None] = []

        def set_aside(row: Any) -> str:
            odd_rows.append(row.number - 1)
            widths.append(row.actual_columns)
            fitted.append(self._fitted(row))
            return "skip"

        data = decoding.encoded(text, self._file.name, line, self._encoding)
        table = self._parse(data if text.endswith(("\n", "\r")) else data + b"\n", set_aside)
        if odd_rows:
            empty = self.layout.separator * (self._width - 1)
            mended = self._parse("".join(f"{empty if row is None else row}\n" for row in fitted).encode())
            others = sorted(set(range(table.num_rows + len(odd_rows))) - set(odd_rows))
            table = pa.concat_tables([table, mended]).take(pc.sort_indices(pa.array(others + odd_rows)))
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        if None in fitted:
            first = fitted.index(None)
            raise self._refuse(
                _line_of(odd_rows[first], columns, line),
                f"it has {widths[first]} values where the header has {len(self.layout.positions)}. "
                f"Mend or remove the line, or give --separator if it is not {self.layout.separator!r}.",
            )
        return columns

    def _check(self, columns: list[Any], line: int) -> None:
        for position in set(range(self._width)) - set(self.layout.positions):
            if (row := pc.index(_is_blank(columns[position]), False).as_py()) >= 0:
                raise self._refuse(_line_of(row, columns, line), "a value is in a column without a name. Name it.")
        header = self.layout.header
        repeats = _rows_where(self.layout.positions, lambda p: pc.equal(pc.ascii_ltrim(columns[p], " "), header[p]))
        if repeats is not None:
            row = pc.index(repeats, True).as_py()
            raise self._refuse(_line_of(row, columns, line), "the header appears again. Remove that line.")

    def _without_layout(self, columns: list[Any], text: str, line: int, tidied: Collection[int]) -> list[Any]:
        """A space after the separator and the kind of line ending depend on how a file was saved."""
        trimmed, has_quoted_space = None, functools.cache(lambda: '" ' in text)
        may_have_return = bool(tidied) and "\r" in text and '"' in text
        for number in tidied:
            position, name = self.layout.positions[number], self.layout.names[number]
            column = columns[position]
            if self.layout.separator != " " and pc.any(pc.starts_with(column, " ")).as_py():
                if has_quoted_space():  # Spaces inside quotes stay.
                    trimmed = trimmed or self._columns(self._padded_cell.sub(lambda found: found[1] or "", text), line)
                column = trimmed[position] if trimmed else pc.ascii_ltrim(column, " ")
            if may_have_return and pc.any(pc.match_substring(column, "\r")).as_py():
                column = pc.replace_substring_regex(column, "\r\n?", "\n")
            if column is not columns[position] and not column.equals(columns[position]):
                self._notes.append(
                    f'Column "{name}" lost spaces after the separator, or carriage returns. --text keeps all of a cell.'
                )
            columns[position] = column
        return columns

    def blocks(self, tidied: Collection[int] = ()) -> Iterator[Cells]:
        """`tidied` are the numbers of the text columns that the user has not asked to keep as they are."""
        self._empty_rows, last = 0, None
        for line, text in self._blocks():
            whole = self._without_layout(self._columns(text, line), text, line, tidied)
            self._check(whole, line)
            columns = [whole[position] for position in self.layout.positions]
            rows = None
            # In a table of one column, an empty row is a null.
            if len(columns) > 1 and (empty := _rows_where(columns, _is_blank)) is not None:
                self._empty_rows += pc.sum(empty).as_py()
                rows = pc.indices_nonzero(pc.invert(empty))
                columns = [column.take(rows) for column in columns]

            def place(row: int, rows: Any = rows, whole: list[Any] = whole, line: int = line) -> str:
                return f"{self._file.name}, line {_line_of(row if rows is None else rows[row].as_py(), whole, line)}"

            if len(columns[0]):
                last = Cells(columns, place)
                yield last
        if last and self._checks_totals and self._width > 1:
            cells = (column[-1].as_py() or "" for column in last.columns)
            if _TOTAL.fullmatch(next(filter(None, map(str.strip, cells)), "")):
                raise self._refuse(
                    last.place(len(last.columns[0]) - 1),
                    "this looks like a row of totals. Remove it, or keep it as data with --header "
                    f"{self.layout.header_line}.",
                )
        if self._empty_rows:
            self._notes.append(f"{self._file.name}: left out {counted(self._empty_rows, 'empty row')}.")


def _rows_where(columns: Collection[Any], holds: Callable[[Any], Any]) -> Any:
    """Marks the rows in which it holds of every column, or gives None. The first column usually settles that."""
    found = None
    for column in columns:
        found = holds(column) if found is None else pc.and_(found, holds(column))
        if not pc.any(found).as_py():
            return None
    return found


def _line_of(row: int, columns: list[Any], first_line: int) -> int:
    breaks = (pc.sum(pc.count_substring_regex(column[:row], "\r\n|\r|\n")).as_py() or 0 for column in columns)
    return first_line + row + sum(breaks)
