"""The process that writes a sheet as CSV. It has the workbook as its input, and prints the sheet's facts."""

import datetime
import json
import os
import resource
import sys
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO, Any

from python_calamine import CellError

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.ingest.sources import limits
from duckseal.ingest.sources.sheets import books, codes
from duckseal.ingest.sources.sheets.books import Sheet
from duckseal.ingest.sources.sheets.facts import FORMULA, REFUSED, TOO_SPARSE, Facts, Merge
from duckseal.ingest.sources.sheets.markup import Markup, Place, cell_name

# A sheet may span this many cells, and one more for each byte of the unpacked workbook.
_SPARE_CELLS = 4_000_000
_SPARE_MEMORY = 512 * MIB
_MEMORY_PER_BYTE = 64


class Code(str):
    """A number as its format shows it."""


_KINDS = {
    int: "number",
    float: "number",
    Code: "code",
    datetime.date: "date",
    datetime.datetime: "date",
    datetime.time: "time",
    datetime.timedelta: "duration",
}


def _text(value: object) -> str:
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"' if value else ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(value)
    if isinstance(value, datetime.timedelta):
        # Spreadsheets keep milliseconds. The rest is the error of a fraction of a day.
        seconds, millis = divmod(round(abs(value) / datetime.timedelta(milliseconds=1)), 1000)
        clock = f"{'-' * (value.days < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}.{millis:03}" if millis else clock
    if value is None or isinstance(value, CellError):
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _cells(sheet: Sheet, markup: Markup) -> list[list[Any]]:
    """From column A and row 1 on, with what the markup says of them."""
    (top, left), (bottom, right) = sheet.start, sheet.end
    rows = [*([] for _ in range(top)), *([*[None] * left, *row] for row in sheet.rows())]
    for (row, column), value in (markup.values | dict.fromkeys(markup.uncomputed)).items():
        if top <= row <= bottom and column <= right:
            rows[row][column] = value
    for (row, column), number_format in markup.formats.items():
        if top <= row <= bottom and column <= right and type(rows[row][column]) in (int, float):
            number: Any = rows[row][column]
            code = codes.shown(number_format, number)
            rows[row][column] = number if code is None else Code(code)
    return rows


def _fill(
    rows: list[list[Any]], merges: Sequence[tuple[Place, Place]], how: str | None
) -> Iterator[tuple[Place, Place]]:
    """Gives merged cells their value, and yields those that have one. Unless asked, only down the first column."""
    for (top, left), (bottom, right) in merges:
        value = rows[top][left] if top < len(rows) and left < len(rows[top]) else None
        if value is None or value == "":
            continue
        yield (top, left), (bottom, right)
        # A value across the whole width is a title.
        is_across = how == "fill" and any(cell not in (None, "") for cell in rows[top][:left] + rows[top][right + 1 :])
        for row in rows[top : bottom + 1] if how != "first" else ():
            for column in range(left, min(right + 1, len(row)) if is_across else left + 1):
                row[column] = value


def _write(sheet: Sheet, rows: list[list[Any]], merges: Sequence[tuple[Place, Place]], out: IO[str]) -> Facts:
    width = sheet.end[1] + 1
    facts, line, lines = Facts(sheet.name, {kind: [0] * width for kind in _KINDS.values()}), 1, []
    last_lines = {kind: facts.last_lines[name] for kind, name in _KINDS.items()}
    for row in rows:
        text = ",".join(map(_text, row)) + "\n"
        out.write(text)
        for position, kind in enumerate(map(type, row)):
            if kind in last_lines:
                last_lines[kind][position] = line
        lines.append(line)
        line += text.count("\n") + text.count("\r") - text.count("\r\n")
    for first, last in merges:
        is_number = last[0] > first[0] and type(rows[first[0]][first[1]]) in (int, float, datetime.timedelta)
        cells = f"{cell_name(first)}:{cell_name(last)}"
        facts.merges.append(Merge(cells, lines[first[0]], first[1], last[1], is_number))
    return facts


def _unpacked_size(book: IO[bytes]) -> int:
    size = book.seek(0, os.SEEK_END)
    if zipfile.is_zipfile(book):
        with zipfile.ZipFile(book) as archive:
            size = max(size, sum(part.file_size for part in archive.infolist()))
    book.seek(0)
    return size


def _bound_memory(size: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would be plaintext on a disk.
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY or size < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (size, hard))


def convert(book: IO[bytes], out: IO[str], name: str, sheet: str | None, merged: str | None, nulls: list[str]) -> Facts:
    size = _unpacked_size(book)
    if size > limits.UNPACKED:
        raise DucksealError(f"{name} unpacks to more than the limit of 1 GiB. Save the sheet as CSV.")
    _bound_memory(_SPARE_MEMORY + _MEMORY_PER_BYTE * size)
    found = books.sheet_of(name, book, sheet)
    place = f'{name}, sheet "{found.name}"'
    if (found.end[0] - found.start[0] + 1) * (found.end[1] + 1) > _SPARE_CELLS + size:
        raise DucksealError(f"{place} reaches to {cell_name(found.end)}, and {TOO_SPARSE}")
    markup = books.markup_of(name, book, found.name)
    if markup.uncomputed and FORMULA not in nulls:
        raise DucksealError(
            f"{place}: the formula in {cell_name(min(markup.uncomputed))} was never computed. Open and save the "
            f"workbook in a spreadsheet program, or make nulls of such cells with --null {FORMULA}"
        )
    rows = _cells(found, markup)
    facts = _write(found, rows, list(_fill(rows, [*found.merges, *markup.merges], merged)), out)
    if any(CellError in map(type, row) for row in rows):
        facts.notes.append(f"{place} has errors such as #N/A. Those cells have no value, and are null.")
    return facts


def main() -> int:
    with os.fdopen(int(sys.argv[1]), "w", encoding="utf-8", newline="") as out:
        try:
            print(convert(sys.stdin.buffer, out, **json.loads(sys.argv[2])).to_json())
        except DucksealError as error:
            print(json.dumps(str(error)))
            return REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(main())
