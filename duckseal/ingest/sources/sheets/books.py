"""Opens a workbook of any kind, and takes one sheet from it."""

import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum

from duckseal.base.errors import DucksealError, suggest
from duckseal.dataset.names import ByName
from duckseal.ingest.sources.sheets import ods, xls, xlsx
from duckseal.ingest.sources.sheets.markup import Markup, Place


@dataclass(frozen=True)
class Sheet:
    name: str
    # The corners of its values, and the rows between them.
    start: Place
    end: Place
    rows: Callable[[], Iterable[Sequence[Any]]]
    merges: Sequence[tuple[Place, Place]]


def _wanted(name: str, names: Iterable[str], asked: str | None) -> list[str]:
    known = ByName((each, None) for each in names)
    if asked is not None and asked not in known:
        raise DucksealError(f'{name} has no sheet "{asked}". {suggest(asked, known)}')
    return list(known) if asked is None else [known.spelling(asked)]


def _by_calamine(name: str, file: IO[bytes], asked: str | None) -> list[Sheet]:
    book = CalamineWorkbook.from_filelike(file)

    def load(title: str) -> Sheet | None:
        try:
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
            merges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:  # OpenDocument's are in its markup.
            sheet, merges = book.get_sheet_by_name(title, load_merged_cells=False), []
        if sheet.start is None or sheet.end is None:
            return None
        return Sheet(title, sheet.start, sheet.end, lambda: sheet.to_python(preserve_errors=True), merges)

    titles = (sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
    return list(filter(None, map(load, _wanted(name, titles, asked))))


def _by_openpyxl(name: str, file: IO[bytes], asked: str | None) -> list[Sheet]:
    import openpyxl

    book = openpyxl.load_workbook(file, data_only=True, keep_links=False)

    def load(title: str) -> Sheet | None:
        sheet = book[title]
        end = (sheet.max_row - 1, sheet.max_column - 1)
        merges = [((m.min_row - 1, m.min_col - 1), (m.max_row - 1, m.max_col - 1)) for m in sheet.merged_cells.ranges]
        is_empty = end == (0, 0) and sheet["A1"].value is None
        return None if is_empty else Sheet(title, (0, 0), end, lambda: sheet.values, merges)

    return list(filter(None, map(load, _wanted(name, (sheet.title for sheet in book.worksheets), asked))))


def sheet_of(name: str, file: IO[bytes], asked: str | None) -> Sheet:
    """calamine is far faster, and knows more formats. openpyxl puts up with some files that it does not."""
    problem = f"{name} is empty there. There is nothing to encrypt."
    try:
        filled = _by_calamine(name, file, asked)
    except CalamineError as error:
        filled = []
        problem = f"Cannot read {name} as a workbook: {error}. Save it again as .xlsx, without a password."
    if not filled:
        try:
            filled = _by_openpyxl(name, file, asked)
        except (KeyError, OSError, SyntaxError, TypeError, ValueError, zipfile.BadZipFile):
            raise DucksealError(problem) from None
    if not filled:
        raise DucksealError(problem)
    if len(filled) > 1:
        raise DucksealError(f"{name} has several sheets. Choose one with --sheet: {', '.join(s.name for s in filled)}.")
    return filled[0]


def markup_of(name: str, file: IO[bytes], sheet_name: str) -> Markup:
    file.seek(0)
    if file.read(4) == b"\xd0\xcf\x11\xe0" or not zipfile.is_zipfile(file):
        file.seek(0)
        return xls.markup_of(file.read(), sheet_name)
    with zipfile.ZipFile(file) as archive:
        parts = {part.replace("\\", "/").lower(): part for part in archive.namelist()}
        if "content.xml" in parts:
            return ods.markup_of(archive, sheet_name)
        if "xl/workbook.bin" not in parts:
            return xlsx.markup_of(archive, sheet_name)
        if "xl/styles.bin" in parts and (found := next(xls.code_formats(archive.open(parts["xl/styles.bin"])), None)):
            raise DucksealError(
                f'{name} has the number format "{found}", whose leading zeros cannot be read from .xlsb. '
                "Save it as .xlsx."
            )
        return Markup()
