"""A sheet of a workbook as CSV in memory, so that its header and types are found by the same rules."""

import dataclasses
import datetime
import os
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from duckseal.data.formats import Format
from duckseal.data.names import ByName
from duckseal.data.sources import Input
from duckseal.errors import DucksealError, suggest


def _sheet(file: Input, asked: str | None) -> Any:
    try:
        with file.path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        names = ByName((sheet.name, sheet) for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
        if asked is not None and asked not in names:
            raise DucksealError(f'{file.name} has no sheet "{asked}". {suggest(asked, names)}')
        wanted = names if asked is None else [names.spelling(asked)]
        filled = [sheet for sheet in map(book.get_sheet_by_name, wanted) if sheet.height]
    except CalamineError as error:
        raise DucksealError(
            f"Cannot read {file.name} as a workbook: {error}. Save it again as .xlsx, without a password."
        ) from None
    if not filled:
        raise DucksealError(f"{file.name} is empty there. There is nothing to encrypt.")
    if len(filled) > 1:
        raise DucksealError(
            f"{file.name} has several sheets. Choose one with --sheet: {', '.join(s.name for s in filled)}."
        )
    return filled[0]


def notes_on(file: Input) -> list[str]:
    """calamine shows these cells as empty ones."""
    if not zipfile.is_zipfile(file.on_this_machine):
        return []
    with (
        suppress(zipfile.BadZipFile, zlib.error),
        zipfile.ZipFile(file.on_this_machine) as book,
    ):  # calamine says what is wrong.
        sheets = (book.read(name) for name in book.namelist() if name.startswith("xl/worksheets/sheet"))
        if any(re.search(rb'<c [^>]*t="e"|</f>(?:<v ?/>|<v></v>)?</c>', sheet) for sheet in sheets):
            return [f"{file.name} has errors, or formulas without a stored value. Such cells are null."]
    return []


def _cell(value: object) -> str:
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"' if value else ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(value)
    if isinstance(value, datetime.timedelta):
        return f'"{value}"'
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_csv(file: Input, sheet_name: str | None) -> tuple[Input, dict[int, int], Any]:
    """Returns the CSV, the last row with a true number in each position that has one, and what keeps the CSV open."""
    sheet = _sheet(file, sheet_name)
    copy = os.fdopen(os.memfd_create("duckseal-sheet"), "w", encoding="utf-8", newline="")
    numbers: dict[int, int] = {}
    for line, row in enumerate(sheet.to_python(skip_empty_area=False), 1):
        copy.write(",".join(map(_cell, row)) + "\n")
        numbers |= {position: line for position, value in enumerate(row) if type(value) in (int, float)}
    copy.flush()
    path = Path(f"/proc/self/fd/{copy.fileno()}")
    return (
        dataclasses.replace(file, name=f'{file.name}, sheet "{sheet.name}"', path=path, format=Format("csv")),
        numbers,
        copy,
    )
