"""The markup of a sheet in OpenDocument."""

import datetime
import re
import zipfile
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from duckseal.ingest.sources.sheets import codes
from duckseal.ingest.sources.sheets.markup import Markup, Place

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _time(text: str) -> object:
    """Times of day and durations have one type here."""
    found = _DURATION.fullmatch(text)
    if found is None:
        return text
    days, hours, minutes, seconds = (float(number or 0) for number in found.groups()[1:])
    length = datetime.timedelta(days, seconds, hours=hours, minutes=minutes)
    if found[1] or length.days:
        return -length if found[1] else length
    return (datetime.datetime.min + length).time()


def _code_format(cell: Element) -> str | None:
    """A cell holds the text that it shows. If that starts with a spare zero, each digit becomes a place for one."""
    text = "".join(cell.itertext()).strip()
    number_format = re.sub(r"\d", "0", text)
    if not re.fullmatch(r"0[\d -]+(\.\d+)?|\d+(-\d+)+", text):
        return None
    return number_format if codes.shown(number_format, float(cell.get(f"{_OFFICE}value", "nan"))) == text else None


def _add(markup: Markup, cell: Element, first: Place, repeated_rows: int) -> None:
    kind, (row, column) = cell.get(f"{_OFFICE}value-type"), first
    places = (
        (row + down, column + right)
        for down in range(repeated_rows)
        for right in range(_count(cell, "columns-repeated"))
    )
    last = (row + _count(cell, "rows-spanned") - 1, column + _count(cell, "columns-spanned") - 1)
    if last != first:
        markup.merges.append((first, last))
    if kind == "time":
        markup.values |= dict.fromkeys(places, _time(cell.get(f"{_OFFICE}time-value", "")))
    elif kind == "float" and (number_format := _code_format(cell)):
        markup.formats |= dict.fromkeys(places, number_format)
    elif kind is None and cell.get(f"{_TABLE}formula") and not len(cell):
        markup.uncomputed.update(places)


def markup_of(archive: zipfile.ZipFile, sheet_name: str) -> Markup:
    markup, row, is_wanted = Markup(), 0, False
    with archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                is_wanted = element.get(f"{_TABLE}name") == sheet_name
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                if is_wanted:
                    column, repeated = 0, _count(element, "rows-repeated")
                    for cell in element:
                        _add(markup, cell, (row, column), repeated)
                        column += _count(cell, "columns-repeated")
                    row += repeated
                element.clear()
    return markup
