"""The markup of a sheet in Office Open XML."""

import functools
import io
import posixpath
import re
import zipfile
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from duckseal.ingest.sources.sheets import codes
from duckseal.ingest.sources.sheets.markup import Markup

_FORMULA_WITHOUT_RESULT = re.compile(
    rb"(?:f>|<(?:\w+:)?f [^>]*/>)\s*(?:<(?:\w+:)?v ?(?:/>|>0?</(?:\w+:)?v>)\s*)?</(?:\w+:)?c>"
)


class _Package:
    """Like calamine, it ignores the case of names, and which slash they have."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def read(self, part: str) -> bytes:
        name = self._names.get(part.lower())
        return self._archive.read(name) if name else b"<absent/>"

    def parse(self, part: str) -> Element:
        return ElementTree.fromstring(self.read(part))

    def links(self, part: str) -> dict[str, str]:
        """The parts that this one refers to, each by its id and by its kind."""
        folder, name = posixpath.split(part)
        links = {}
        for link in self.parse(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = posixpath.normpath(posixpath.join(folder, link.get("Target", "").replace("\\", "/"))).lstrip("/")
            links[link.get("Id", "")] = links[posixpath.basename(link.get("Type", ""))] = target
        return links


def _code_styles(styles: Element) -> dict[str, str]:
    formats = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    used = (formats.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number): code for number, code in enumerate(used) if codes.is_for_codes(code)}


@functools.cache
def _column(letters: str) -> int:
    return functools.reduce(lambda number, letter: number * 26 + ord(letter) - ord("A") + 1, letters.upper(), 0) - 1


def _scan(sheet: bytes, code_styles: dict[str, str], *, awaits_calculation: bool) -> Markup:
    markup, row, zeros, has_results = Markup(), -1, set(), False
    for _, element in ElementTree.iterparse(io.BytesIO(sheet)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            column = _column(name.rstrip("0123456789")) if (name := cell.get("r")) else column + 1
            if number_format := code_styles.get(cell.get("s", "0")):
                markup.formats[row, column] = number_format
            if len(cell) and cell[0].tag.rpartition("}")[2] == "f":
                result = cell.findtext("{*}v")
                if not result and cell.get("t") not in ("str", "inlineStr"):
                    markup.uncomputed.add((row, column))
                elif result == "0":
                    zeros.add((row, column))
                else:
                    has_results = True
        element.clear()
    if awaits_calculation and not has_results:  # XlsxWriter gives every formula the result 0.
        markup.uncomputed |= zeros
    return markup


def markup_of(archive: zipfile.ZipFile, sheet_name: str) -> Markup:
    package = _Package(archive)
    main = package.links("").get("officeDocument", "xl/workbook.xml")
    book, links = package.parse(main), package.links(main)
    listed = (sheet for sheet in book.iterfind("{*}sheets/{*}sheet") if sheet.get("name") == sheet_name)
    link = next((value for sheet in listed for name, value in sheet.items() if name.endswith("}id")), "")
    sheet = package.read(links.get(link, ""))
    code_styles = _code_styles(package.parse(links.get("styles", "xl/styles.xml")))
    if not code_styles and not _FORMULA_WITHOUT_RESULT.search(sheet):
        return Markup()
    awaits_calculation = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    return _scan(sheet, code_styles, awaits_calculation=awaits_calculation)
