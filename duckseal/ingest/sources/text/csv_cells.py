"""Streams the cells of a CSV file as text. pyarrow parses them; here are the checks for what it would let pass."""

import functools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from duckseal.base.errors import DucksealError
from duckseal.base.text_tables import counted
from duckseal.ingest.request import TextOptions
from duckseal.ingest.sources import limits
from duckseal.ingest.sources.inputs import Input
from duckseal.ingest.sources.text import csv_rows, decoding, layout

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
    def __init__(self, file: Input, options: TextOptions, known: Collection[str], notes: list[str]) -> None:
        """`known` are the folded names that the table or the options have."""
        self._file, self._notes, self._options = file, notes, options
        self._encoding = decoding.encoding_of(file, options.encoding)
        with decoding.opened(file, self._encoding) as text:
            lines = layout.sample(file.name, text, options)
            decoding.encoded("".join(lines), file.name, 1, self._encoding)
        self.layout = layout.find(file.name, lines, options, known, notes)
        self._width, self._has_quoting = len(self.layout.header), options.quoting != "off"
        self._rows = csv_rows.CsvRows(file.name, self.layout, has_quoting=self._has_quoting)
        separator = self.layout.separator
        start, spaces = csv_rows.start_of_cell(separator), csv_rows.padding(separator)
        self._padded_cell = re.compile(f'{start}(?:({csv_rows.INSIDE_QUOTES}")|{spaces})')
        # Spaces are layout in a file whose first row has them too. Elsewhere they belong to their cell.
        first = lines[self.layout.header_line - 1 if self.layout.header_line else self.layout.skipped_lines]
        self.is_padded = separator != " " and f"{separator} " in re.sub(csv_rows.INSIDE_QUOTES + '"', "", first)
        if options.quoting is None and self._width > 1 and self.layout.skipped_lines > self.layout.header_line > 0:
            self._check_quotes([pa.array([name]) for name in self.layout.header], self.layout.header_line)

    def _refuse(self, place: int | str, problem: str) -> DucksealError:
        return DucksealError(
            f"{self._file.name}, line {place}: {problem}" if isinstance(place, int) else f"{place}: {problem}"
        )

    def _blocks(self) -> Iterator[tuple[int, int, str]]:
        with decoding.opened(self._file, self._encoding) as file:
            yield from self._rows.blocks(file)

    def _parse(self, data: bytes, on_odd_row: Callable[[Any], str] | None = None) -> Any:
        separator, names = self.layout.separator, [str(position) for position in range(self._width)]
        stand_in = separator if separator.isascii() else "\x1f"
        table = csv.read_csv(
            pa.py_buffer(data if stand_in == separator else data.replace(separator.encode(), stand_in.encode())),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=stand_in,
                quote_char=self._has_quoting and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_odd_row,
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
        if -missing > limits.COLUMNS:
            return None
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
                f"Mend or remove the line, or give --separator if it is not {self.layout.separator!r}."
                + f" {csv_rows.STRAY_QUOTE_ADVICE}"
                * (self._has_quoting and '"' in text),
            )
        return columns

    def _could_be_rows(self, cell: str, position: int) -> bool:
        """Whether each line of a quoted cell, with the cells around it, is as wide as a row."""
        separator = self.layout.separator
        first, *middle, last = re.split("\r\n|\r|\n", cell)
        is_prose = separator in ",;" and not self.is_padded and f"{separator} " in cell
        return (
            not is_prose
            and (first.count(separator), last.count(separator)) == (self._width - 1 - position, position)
            and all(line.count(separator) == self._width - 1 for line in middle if line)
        )

    def _check_quotes(self, columns: list[Any], line: int) -> None:
        """Two stray quotes in one column make a cell of all the rows between them."""
        for position, column in enumerate(columns):
            spans_lines = pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r"))
            if not pc.any(spans_lines).as_py():
                continue
            is_wide = pc.greater_equal(pc.count_substring(column, self.layout.separator), self._width - 1)
            for row in pc.indices_nonzero(pc.and_(spans_lines, is_wide)).to_pylist():
                if self._could_be_rows(column[row].as_py(), position):
                    raise self._refuse(
                        _line_of(row, columns, line),
                        "a quoted cell starts here, and its lines look like rows of their own. "
                        f"{csv_rows.STRAY_QUOTE_ADVICE} If it is one cell, give --quoting on.",
                    )

    def _check(self, columns: list[Any], line: int) -> None:
        for position in set(range(self._width)) - set(self.layout.positions):
            if (row := pc.index(_is_blank(columns[position]), False).as_py()) >= 0:
                raise self._refuse(_line_of(row, columns, line), "a value is in a column without a name. Name it.")
        header = self.layout.header
        repeats = _rows_where(self.layout.positions, lambda p: pc.equal(pc.ascii_ltrim(columns[p], " "), header[p]))
        if repeats is not None:
            row = pc.index(repeats, True).as_py()
            raise self._refuse(_line_of(row, columns, line), "the header appears again. Remove that line.")

    def _unpadded(self, columns: list[Any], text: str, line: int, tidied: Collection[int]) -> list[Any]:
        """Without the spaces after each separator. Those inside quotes stay."""
        trimmed, has_quoted_space = None, functools.cache(lambda: self._has_quoting and '" ' in text)
        for position in (self.layout.positions[number] for number in tidied):
            if pc.any(pc.starts_with(columns[position], " ")).as_py():
                if has_quoted_space():
                    trimmed = trimmed or self._columns(self._padded_cell.sub(lambda found: found[1] or "", text), line)
                columns[position] = trimmed[position] if trimmed else pc.ascii_ltrim(columns[position], " ")
        return columns

    def _without_nulls(self, column: Any) -> Any:
        is_null = pc.is_in(pc.ascii_trim(column, " "), pa.array(self._options.nulls))
        return pc.if_else(is_null, pa.scalar(None, pa.string()), column)

    def _places(self, columns: list[Any], rows: Any, first_line: int) -> Callable[[int], str]:
        """`columns` are those that may have line breaks, and `rows` the numbers of those that are not left out."""

        @functools.cache
        def breaks() -> Any:
            return _breaks(columns)

        def place(row: int) -> str:
            row = row if rows is None else rows[row].as_py()
            earlier = pc.sum(breaks()[:row], min_count=0).as_py() if columns and row else 0
            return f"{self._file.name}, line {first_line + row + earlier}"

        return place

    def blocks(self, tidied: Collection[int] | None = None) -> Iterator[Cells]:
        """`tidied` are the numbers of the text columns that the user has not asked to keep as they are.

        The first reading gives none, and is the one that looks for stray quotes.
        """
        empty_rows, last = 0, None
        may_join_rows = tidied is None and self._options.quoting is None and self._width > 1
        for line, line_count, text in self._blocks():
            whole = self._columns(text, line)
            spans_lines = line_count > len(whole[0])
            if may_join_rows and spans_lines:
                self._check_quotes(whole, line)
            whole = self._unpadded(whole, text, line, tidied) if tidied and self.is_padded else whole
            self._check(whole, line)
            columns = [whole[position] for position in self.layout.positions]
            rows = None
            # In a table of one column, an empty row is a null.
            if len(columns) > 1 and (empty := _rows_where(columns, _is_blank)) is not None:
                empty_rows += pc.sum(empty).as_py()
                rows = pc.indices_nonzero(pc.invert(empty))
                columns = [column.take(rows) for column in columns]

            columns = list(map(self._without_nulls, columns)) if self._options.nulls else columns

            place = self._places(whole if spans_lines else [], rows, line)
            if len(columns[0]):
                last = Cells(columns, place)
                yield last
        if last and self._options.header is None and self._width > 1:
            cells = (column[-1].as_py() or "" for column in last.columns)
            if _TOTAL.fullmatch(next(filter(None, map(str.strip, cells)), "")):
                raise self._refuse(
                    last.place(len(last.columns[0]) - 1),
                    "this looks like a row of totals. Remove it, or keep it as data with --header "
                    f"{self.layout.header_line}.",
                )
        if empty_rows := empty_rows + self._rows.empty_lines_at_end:
            self._notes.append(f"{self._file.name}: left out {counted(empty_rows, 'empty row')}.")


def _rows_where(columns: Collection[Any], holds: Callable[[Any], Any]) -> Any:
    """Marks the rows in which it holds of every column, or gives None. The first column usually settles that."""
    found = None
    for column in columns:
        found = holds(column) if found is None else pc.and_(found, holds(column))
        if not pc.any(found).as_py():
            return None
    return found


def _breaks(columns: list[Any]) -> Any:
    """The line breaks inside the cells of each row."""
    counts = (pc.count_substring_regex(column, "\r\n|\r|\n").fill_null(0) for column in columns)
    return functools.reduce(pc.add, counts)


def _line_of(row: int, columns: list[Any], first_line: int) -> int:
    return first_line + row + int(pc.sum(_breaks(columns)[:row], min_count=0).as_py())
