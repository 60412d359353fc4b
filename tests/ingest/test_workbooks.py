"""A sheet gives what its owner sees in it."""

import datetime
import gzip
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlwt

from duckseal.base.errors import DucksealError
from duckseal.ingest.sources.sheets import codes
from tests.harness.commands import ok
from tests.harness.datasets import WITH_KEY, rows, store, types

pytestmark = pytest.mark.usefixtures("keys")
WORKED = [datetime.timedelta(hours=8.5), datetime.timedelta(hours=49.25)]


def workbook(*content, formats=(), merges=()):
    book = openpyxl.Workbook()
    for row in content:
        book.active.append(row)
    for column, number_format in enumerate(formats, 1):
        for row in range(2, len(content) + 1):
            book.active.cell(row, column).number_format = number_format
    for cells in merges:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def repacked(rename=str, change=bytes):
    with zipfile.ZipFile("t.xlsx") as book:
        parts = {rename(name): change(book.read(name)) for name in book.namelist()}
    with zipfile.ZipFile("export", "w") as book:
        for name in filter(None, parts):
            book.writestr(name, parts[name])
    return "export"


@pytest.mark.parametrize(
    ("number_format", "value", "shown"),
    [
        ("00000", 501, "00501"),
        ("00000", 1234567, "1234567"),
        (r"000\-00\-0000", 12345678, "012-34-5678"),
        ("[<=99999]00000;00000-0000", 5011234, "00501-1234"),
        ('0#" "##" "##', 12345, "01 23 45"),
        ('"ID-"0000', 7, "ID-0007"),
        (r"\0#", 171, "0171"),
        ("000.00", 3.1, "003.10"),
        ("000", 3.125, "003.125"),
        *(
            (other, 5, None)
            for other in ("General", "0", "0.00", "#,##0", "0,000", "00%", "00.0E+00", "# ##0", "hh:mm")
        ),
    ],
)
def test_number_formats_of_codes(number_format, value, shown):
    assert codes.shown(number_format, value) == shown


def test_codes_durations_and_times():
    content = (["zip", "worked", "start", "price"], [501, 8.5 / 24, 0.25, 4.1], [97007, 49.25 / 24, 0.5, 5])
    expected = [("00501", WORKED[0], datetime.time(6), 4.1), ("97007", WORKED[1], datetime.time(12), 5)]
    store(workbook(*content, formats=["00000", "[h]:mm", "h:mm", "0.00"]))
    assert (rows(), types()["worked"]) == (expected, "INTERVAL")
    store("t.xlsx", overwrite=True, text="zip")
    assert rows() == expected
    store("t.xlsx", overwrite=True, types={"zip": "INTEGER"})
    assert rows("SELECT min(zip), max(worked) FROM t") == [(501, WORKED[1])]


def test_a_negative_duration():
    workbook(["id", "balance"], [1, -1.5 / 24], formats=["0", "[h]:mm"])
    with pytest.raises(DucksealError, match=r"negative INTERVAL.*--type balance=VARCHAR"):
        store("t.xlsx")
    store("t.xlsx", types={"balance": "VARCHAR"})
    assert rows() == [(1, "-1:30:00")]


def test_the_same_in_xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for column, name in enumerate(["region", "zip", "worked"]):
        sheet.write(0, column, name)
    sheet.write_merge(1, 2, 0, 0, "North")
    for row, (code, hours) in enumerate([(501, 8.5), (97007, 49.25)], 1):
        sheet.write(row, 1, code, xlwt.easyxf(num_format_str="00000"))
        sheet.write(row, 2, hours / 24, xlwt.easyxf(num_format_str="[h]:mm"))
    book.save("t.xls")
    store("t.xls")
    assert rows() == [("North", "00501", WORKED[0]), ("North", "97007", WORKED[1])]


def test_the_same_in_opendocument():
    def cell(kind, text, more=""):
        return f'<table:table-cell office:value-type="{kind}" {more}><text:p>{text}</text:p></table:table-cell>'

    content = [
        "".join(cell("string", name) for name in ("region", "zip", "worked")),
        cell("string", "North", 'table:number-rows-spanned="2"')
        + cell("float", "00501", 'office:value="501"')
        + cell("time", "8:30", 'office:time-value="PT08H30M00S"'),
        "<table:covered-table-cell/>"
        + cell("float", "97007", 'office:value="97007"')
        + cell("time", "49:15", 'office:time-value="PT49H15M00S"'),
    ]
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in content)
    with zipfile.ZipFile("t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="S">{table}</table:table>'
            "</office:document-content>",
        )
    store("t.ods")
    assert rows() == [("North", "00501", WORKED[0]), ("North", "97007", WORKED[1])]


def test_merged_cells():
    content = (["Sales of March"], ["region", "shop", "n"], ["North", "a", 1], [None, "b", 2], ["South", "c", 3])
    store(workbook(*content, merges=["A1:C1", "A3:A4"]))
    assert rows("SELECT region, sum(n) FROM t GROUP BY 1 ORDER BY 1") == [("North", 3), ("South", 3)]
    for merges in (["A5:B5"], ["C3:C4"]):
        with pytest.raises(DucksealError, match=f"{merges[0]} are merged.*--merged"):
            store(workbook(*content, merges=merges), overwrite=True)
    ok("encrypt", "t.xlsx", "set", *WITH_KEY, "--overwrite", "--merged", "first")
    assert rows("SELECT n FROM t") == [(1,), (None,), (3,)]
    store(workbook(*content, merges=["A1:C1", "C3:C4", "A5:B5"]), overwrite=True, merged="fill")
    assert rows("SELECT shop, n FROM t") == [("a", 1), ("b", 1), ("South", 3)]


def test_a_text_date_among_dates():
    days = [datetime.date(2024, 3, 1), datetime.date(2024, 4, 3)]
    workbook(["id", "day"], [1, days[0]], [2, "03/04/2024"])
    with pytest.raises(DucksealError, match=r'column "day".*--date-format'):
        store("t.xlsx")
    store("t.xlsx", date_format="%d/%m/%Y")
    assert rows() == [(1, days[0]), (2, days[1])]


@pytest.mark.parametrize("result", [b"<v></v>", b"<v>0</v>"])
def test_a_formula_that_was_never_computed(result):
    workbook(["n", "twice"], [1, "=A2*2"], [2, 4], [3, "#DIV/0!"])
    source = repacked(change=lambda part: part.replace(b"</f><v />", b"</f>" + result))
    with pytest.raises(DucksealError, match=r"B2 was never computed.*--null ="):
        store(source)
    store(source, null="=")
    assert rows() == [(1, None), (2, 4), (3, None)]


@pytest.mark.parametrize(
    ("rename", "change"),
    [
        (lambda name: name.replace("/", "\\"), bytes),
        (str.upper, bytes),
        (lambda name: name.replace("xl/", "book/"), lambda part: part.replace(b"xl/", b"book/")),
        (lambda name: name != "_rels/.rels" and name, bytes),
        (str, lambda part: part.decode().encode("utf-16") if b"<sheetData" in part else part),
    ],
    ids=["backslashes", "capitals", "another folder", "no relations", "UTF-16"],
)
def test_workbooks_that_other_programs_write(rename, change):
    workbook(["zip", "n"], [501, 2], formats=["00000"])
    store(repacked(rename, change))
    assert rows() == [("00501", 2)]


def test_a_compressed_workbook_and_a_damaged_one():
    content = Path(workbook(["n"], [1])).read_bytes()
    Path("t.xlsx.gz").write_bytes(gzip.compress(content))
    store("t.xlsx.gz")
    assert rows() == [(1,)]
    Path("t.xlsx").write_bytes(content[:-100])
    with pytest.raises(DucksealError, match=r"Cannot read t\.xlsx as a workbook"):
        store("t.xlsx", overwrite=True)


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576", "XFD300"])
def test_a_stray_cell_far_from_the_table(cell):
    book = openpyxl.load_workbook(workbook(["n"], [1]))
    book.active[cell] = "x"
    book.save("t.xlsx")
    with pytest.raises(DucksealError, match="far more cells than it fills"):
        store("t.xlsx")
