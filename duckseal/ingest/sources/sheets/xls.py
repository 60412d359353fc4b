"""The markup of a sheet in Excel's binary formats."""

import io
from collections.abc import Iterator
from typing import IO

from duckseal.ingest.sources.sheets import codes
from duckseal.ingest.sources.sheets.markup import Markup

_FORMAT_RECORD = 44


def markup_of(content: bytes, sheet_name: str) -> Markup:
    """For .xls."""
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content,
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
        logfile=io.StringIO(),
    )
    formats = {
        key: each.format_str for key, each in book.format_map.items() if codes.is_for_codes(each.format_str or "")
    }
    styles = {
        number: formats[style.format_key] for number, style in enumerate(book.xf_list) if style.format_key in formats
    }
    markup = Markup()
    if styles:
        sheet = book.sheet_by_name(sheet_name)
        for row in range(sheet.nrows):
            for column in range(sheet.row_len(row)):
                if number_format := styles.get(sheet.cell_xf_index(row, column)):
                    markup.formats[row, column] = number_format
    return markup


def _varint(stream: IO[bytes]) -> int | None:
    number = 0
    for shift in range(0, 28, 7):
        if not (byte := stream.read(1)):
            return None
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            break
    return number


def code_formats(styles: IO[bytes]) -> Iterator[str]:
    """Those in the styles of an .xlsb file. A format's record has its id, its length and its text."""
    while (kind := _varint(styles)) is not None:
        record = styles.read(_varint(styles) or 0)
        if kind == _FORMAT_RECORD and codes.is_for_codes(text := record[6:].decode("utf-16-le", "replace")):
            yield text
