"""CSV and JSON Lines as people save them give the clean file's table, or a message that names the cause."""

import bz2
import datetime
import gzip
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

import duckseal
from duckseal.base.errors import DucksealError
from duckseal.ingest.encrypt import Request, encrypt
from duckseal.ingest.request import TextOptions
from duckseal.keys.ring import KeyRing
from tests.harness.commands import ok
from tests.harness.pyarrow_files import arrow_read
from tests.harness.tables import rows_of

CLEAN = 'id,name,zip,amount,day\n1,Zoë,01234,1234.5,2024-03-01\n2,"Müller, ""M""",98765,-0.25,2024-12-31\n3,,00501,,\n'
EUROPEAN = (
    'id;name;zip;amount;day\n1;Zoë;01234;1.234,5;01.03.2024\n2;"Müller, ""M""";98765;-0,25;31.12.2024\n3;;00501;;\n'
)
TYPES = {"id": "BIGINT", "name": "VARCHAR", "zip": "VARCHAR", "amount": "DOUBLE", "day": "DATE"}
ROWS = [
    (1, "Zoë", "01234", 1234.5, datetime.date(2024, 3, 1)),
    (2, 'Müller, "M"', "98765", -0.25, datetime.date(2024, 12, 31)),
    (3, None, "00501", None, None),
]


@pytest.fixture
def store(keys):
    def store(content, name="in.csv", types=None, **options):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        request = Request("footer", replace_table=True, text=TextOptions(**options), types=types or {})
        stored = encrypt(name, Path("out.parquet"), request, KeyRing(keys))
        store.notes = " ".join(stored.notes)
        return stored.schema.types, rows_of(arrow_read("out.parquet"))

    return store


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons, decimal commas, dotted dates": EUROPEAN,
    "tabs": EUROPEAN.replace(";", "\t"),
    "pipes": EUROPEAN.replace(";", "|"),
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bz2, in UTF-16": bz2.compress(CLEAN.encode("utf-16")),
    "spaces after separators": CLEAN.replace(",", ", ").replace("Müller,  ", "Müller, "),
    "mixed line endings": CLEAN.replace("\n", "\r\n", 2),
    "some trailing separators": CLEAN.replace("\n2", ",\n2"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Customers, all of them\n\n" + CLEAN,
    "padded title": "Customers;;;;\nExported:;2024;;;\n;;;;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n2", "\n\n,,,,\n  \n2") + ",,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "no last newline": CLEAN.rstrip(),
    "markers for missing": CLEAN.replace("00501,,", "00501,N/A,NULL"),
    "American dates": CLEAN.replace("2024-03-01", "3/1/2024").replace("2024-12-31", "12/31/2024"),
    "named months": CLEAN.replace("2024-03-01", "1 Mar 2024").replace("2024-12-31", "31 Dec 2024"),
}


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_the_same_table(store, variant):
    assert store(SAME_TABLE[variant]) == (TYPES, ROWS)


@pytest.mark.parametrize(
    ("content", "message", "options", "first_row"),
    [
        (
            "d\n01/02/2024\n03/04/2024\n",
            'line 2: "01/02/2024".*day or the month first',
            {"date_format": "%d/%m/%Y"},
            (datetime.date(2024, 2, 1),),
        ),
        ("d\n01/02/24\n", "without its century", {"text_columns": ("d",)}, ("01/02/24",)),
        ("a;b\nx;1.234\ny;5.678\n", 'line 2: "1.234".*--decimal', {"decimal": "comma"}, ("x", 1234)),
        ('a,b\nx,"1,234"\n', '"1,234".*--decimal', {"decimal": "point"}, ("x", 1234)),
        ("1,x\n2,y\n", "line 1: this looks like data", {"header": 0}, (1, "x")),
        ("a,b\nx,1\nTotal,1\n", "line 3: this looks like a row of totals", {"header": 1}, ("x", 1)),
        ("a,b\né,1\n".encode() + b"\xe9,2\n", "line 3: this is not UTF-8", {"encoding": "latin-1"}, ("Ã©", 1)),
    ],
)
def test_what_is_ambiguous_needs_an_option(store, content, message, options, first_row):
    with pytest.raises(DucksealError, match=message):
        store(content)
    assert store(content, **options)[1][0] == first_row


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('a,b\n1,"x\n2,"y"\n', "line 2: a quote is not closed, or not doubled"),
        ('a,b\n1,"two\nlines"\n2,x\na,b\n', "line 5: the header appears again"),
        ("address\n1 Main St, Springfield\n2 High St, Rivertown\n", "could be on line 1, or on line 2"),
        ("name,city,\nann,paris,x\nbob,rome,y\n", "could be on line 1, or on line 2"),
        ("name\nDoe,Jane\nRoe,Ann\n", "could be on line 1, or on line 2"),
        ("<table>\n<tr><td>1</td></tr></table>", "an HTML page"),
        (b"SQLite format 3\0" + bytes(100), "an SQLite database"),
        ("-- dump\nCREATE TABLE t (a, b);\n", "an SQL script"),
        (gzip.compress(CLEAN.encode() * 100)[:-30], "in.csv is damaged or cut short"),
        ("a,b\n1,2\n3,4\n5\n6,7\n", "line 4: it has 1 values where the header has 2"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: it has 3 values"),
        ('a,b\n1,2\n3,"open\n4,5\n', "a quote is not closed"),
        ("a,A\n1,2\n", 'two columns are named "a"'),
        (b"PK\3\4rest", "a zip archive"),
    ],
)
def test_broken_files(store, content, message):
    with pytest.raises(DucksealError, match=message):
        store(content)
    assert not Path("out.parquet").exists()


@pytest.mark.parametrize("name", ["Zoë\0", "Al" + "\0" * 30])
def test_nul_bytes_do_not_make_a_file_utf16(store, name):
    assert store(f"id,name\n1,{name}\n2,Bo\n")[1] == [(1, name), (2, "Bo")]


def test_empty_json_lines(store):
    with pytest.raises(DucksealError, match="is empty"):
        store("", "in.jsonl")


def test_a_late_value_decides_the_type(store):
    body = "".join(f"{n},{n},{n}\n" for n in range(1, 40000))
    types, rows = store(f"code,price,long\n{body}007,1.5,123456789012345678901\n")
    assert (list(types.values()), rows[-1]) == (
        ["VARCHAR", "DOUBLE", "DECIMAL(38,0)"],
        ("007", 1.5, 123456789012345678901),
    )
    assert 'line 40001: "007" in column "code" would not survive as a BIGINT' in store.notes


def test_compressed_multiline_and_header_only(store):
    assert store(gzip.compress(b'a,b\n1,"x\r\n\r\ny"\n'), "in.csv.gz")[1] == [(1, "x\r\n\r\ny")]
    Path("out.parquet").unlink()
    assert store("a,b\n") == ({"a": '"NULL"', "b": '"NULL"'}, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines(store, encoding):
    lines = (
        '{"zip": "007", "d": "01-02-2024", "n": -1, '
        '"s": {"x": [1]}}\r\n\r\n{"n": 18446744073709551615, "late": true}\r\n'
    )
    _, rows = store(lines.encode(encoding), "in.jsonl")
    assert rows == [("007", "01-02-2024", -1, {"x": [1]}, None), (None, None, Decimal(2**64 - 1), None, True)]


def test_the_command_prints_the_schema_and_row_count(keys):
    Path("in.csv").write_text("Report\n" + CLEAN)
    output = ok("encrypt", "in.csv", "out.parquet", "--keys", keys, "--key", "footer", "--column-key", "pii=Name,zip")
    assert output == (
        "column  type     key\n"
        "id      BIGINT   footer\n"
        "name    VARCHAR  pii\n"
        "zip     VARCHAR  pii\n"
        "amount  DOUBLE   footer\n"
        "day     DATE     footer\n"
        "Note: in.csv: the header is on line 2; the lines above it were left out.\n"
        "Stored 3 rows in out.parquet.\n"
    )


def column(store, *cells, name="x", **options):
    types, rows = store(f"n,{name}\n" + "".join(f'1,"{cell}"\n' for cell in cells), **options)
    return types[name], [row[1] for row in rows]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["99999999999999.99", "12345678901234567"], "DECIMAL(38,2)"),
        (["0.10000000000000001"], "DECIMAL(18,17)"),
        (["9007199254740993", "0.5"], "DECIMAL(18,1)"),
        (["-9223372036854775809"], "DECIMAL(38,0)"),
        (["1.2345678901234567891e-5", "2"], "DECIMAL(38,24)"),
        (["-9223372036854775808", "9223372036854775807"], "BIGINT"),
        (["0.30000000000000004", "1.7976931348623157e+308", "5e-324", "1.50000000000000000000"], "DOUBLE"),
        (["1" * 39], "VARCHAR"),
    ],
)
def test_every_digit_is_kept(store, cells, kind):
    expected = [Decimal(cell) for cell in cells]
    found, values = column(store, *cells)
    assert (found, [Decimal(str(value)) for value in values]) == (kind, expected)
    types, rows = store("".join(f'{{"s": {{"x": [{cell}]}}}}\n' for cell in cells), "in.jsonl")
    assert (types["s"], [Decimal(str(row[0]["x"][0])) for row in rows]) == (f"STRUCT(x {kind}[])", expected)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["192.168.100.200", "10.217.100.110"]),
        ("x", ["555 123 456", "612 345 678"]),
        ("x", ["1E5", "2E3", "17"]),
        ("x", ["+4915112345678"]),
        ("version", ["1.10", "1.1"]),
        ("home phone", ["123 456", "23 456"]),
    ],
)
def test_codes_stay_text(store, name, cells):
    assert column(store, *cells, name=name) == ("VARCHAR", cells)


def test_what_only_resembles_codes_is_a_number(store):
    assert column(store, "1 234 567", "83 200 000") == ("BIGINT", [1_234_567, 83_200_000])
    assert column(store, "1e5", "2.5") == ("DOUBLE", [100_000, 2.5])


def test_type_settles_a_column_and_rounds_nothing_unasked(store):
    assert column(store, "555 123 456", "007", types={"X": "int"}) == ("INTEGER", [555_123_456, 7])
    assert column(store, "1,234.5", "n/a", types={"x": "DECIMAL(9,2)"}) == ("DECIMAL(9,2)", [Decimal("1234.5"), None])
    assert column(store, "0.10000000000000001", types={"x": "DOUBLE"}) == ("DOUBLE", [0.1])
    assert column(store, "9:30", types={"x": "TIME"}) == ("TIME", [datetime.time(9, 30)])
    assert column(store, "2 days", types={"x": "INTERVAL"})[0] == "INTERVAL"
    for cell, kind, message in [
        ("1.5", "INTEGER", '"1.5".*cannot hold it exactly'),
        ("abc", "DOUBLE", "abc"),
        ("2024-01-01 10:00", "DATE", "cannot hold it exactly"),
        ("1 microsecond", "INTERVAL", "Parquet cannot hold"),
        ("1", "INT); DROP TABLE t; --", "not a type"),
    ]:
        with pytest.raises(DucksealError, match=message):
            column(store, cell, types={"x": kind})


def test_text_changes_nothing_in_a_cell(store):
    content = 'id,s\r\n1,"a\r\nb"\r\n2,""\r\n3,  c \r\n4,\r\n5," d"\r\n'
    assert [row[1] for row in store(content, text_columns=("S",))[1]] == ["a\r\nb", "", "  c ", None, " d"]
    assert [row[1] for row in store(content)[1]] == ["a\r\nb", None, "  c ", None, " d"]
    padded = content.replace("id,s", "id, s")
    assert [row[1] for row in store(padded)[1]] == ["a\r\nb", None, "c ", None, " d"]


def test_empty_rows_are_counted_and_one_column_keeps_its_nulls(store):
    assert store("a,b\n1,2\n\n,\n3,4\n\n")[1] == [(1, 2), (3, 4)]
    assert "left out 3 empty rows" in store.notes
    assert store('n\n1\n""\n\n3\n\n')[1] == [(1,), (None,), (None,), (3,)]
    assert store("address\n1 Main St, Springfield\n", header=1)[1] == [("1 Main St, Springfield",)]


def test_cells_that_span_blocks_and_a_late_accent(store, monkeypatch):
    monkeypatch.setattr("duckseal.ingest.sources.text.table._KEPT_BYTES", 0)  # As for a large file.
    long = 'x,\n"' * 1_500_000
    quoted = long.replace('"', '""')
    content = f'a,b\n1,5" pipe\n2,"{quoted}"\n3,Zoë\n'
    assert store(content)[1] == [(1, '5" pipe'), (2, long), (3, "Zoë")]


def test_each_file_of_a_folder_is_judged_by_itself(keys):
    files = {
        "a.csv": "day,amount,code\n31/01/2024,1.5,1.50\n",
        "b.csv": "AMOUNT;day;code;more\n2,5;01/31/2024;007;x\n",
    }
    Path("t").mkdir()
    for name, text in files.items():
        Path("t", name).write_text(text)
    encrypt("t", Path("set"), Request("footer"), KeyRing(keys))
    day = datetime.date(2024, 1, 31)
    assert duckseal.connect(keys, dataset="set").execute("FROM t").fetchall() == [
        (day, 1.5, "1.50", None),
        (day, 2.5, "007", "x"),
    ]
    Path("t/c.csv").write_text("day,amount\n01/02/2024,1\n")
    with pytest.raises(DucksealError, match=r"c\.csv, line 2.*day or the month first"):
        encrypt("t", Path("set"), Request("footer", overwrite=True), KeyRing(keys))


def test_json_has_the_same_guards_and_options(store):
    line = '{"sort": "20-11-05", "day": "03/04/2024", "iso": "2024-04-03", "n": 1.10, "mixed": 1}\n'
    line += '{"mixed": ["x"], "ISO": "2024-04-04"}'
    types, rows = store(line, "in.jsonl")
    assert list(types.values()) == ["VARCHAR", "VARCHAR", "DATE", "DOUBLE", "JSON"]
    assert rows[1] == (None, None, datetime.date(2024, 4, 4), None, '["x"]')
    _, rows = store(line, "in.jsonl", date_format="%d/%m/%Y", text_columns=("n", "iso"))
    assert rows[0] == ("20-11-05", datetime.date(2024, 4, 3), "2024-04-03", "1.10", "1")
    with pytest.raises(DucksealError, match='--text names the column "nosuch"'):
        store(line, "in.jsonl", text_columns=("nosuch",))


@pytest.mark.parametrize("content", ['[{"a": 1},\n {"a": 2}]', '{\n "a": 1,\n}\n{"a": 2}', '{"a": 1}{"a": 2}'])
def test_json_is_known_by_its_content(store, content):
    assert store(content, "export") == ({"a": "BIGINT"}, [(1,), (2,)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": }\n', "line 2: this is not valid JSON"),
        ('{"a": 1}\n{"a": 1, "a": 2}\n', "line 2: an object has the key 'a' twice"),
        ('{"a": 1, "A": 2}\n', "would be one column"),
        ('{"a": 1}\n7\n', "line 2: this is not an object"),
        ('[{"a": 1},', "ends inside its array"),
        ('{"a": ' * 5000 + "1" + "}" * 5000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_broken_json(store, content, message):
    with pytest.raises(DucksealError, match=message):
        store(content, "in.json")


def test_json_values_without_a_plain_type(store):
    types, _ = store(
        '{"e": {}, "l": [], "n": null, "t": "12:00", "u": ["12345678-90ab-cdef-1234-567890abcdef"]}', "in.json"
    )
    assert list(types.values()) == ["JSON", "JSON[]", '"NULL"', "TIME", "UUID[]"]


def test_a_json_record_of_40_mib(store):
    assert store('{"a": "' + "x" * (40 << 20) + '"}\n', "in.jsonl")[1] == [("x" * (40 << 20),)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Ann,ann@example.test\nBo,bo@example.test\n", "line 1: this looks like data"),
        ("id,n\n1,5\n2,5\n\na,b,c\n" + "x,y,1\n" * 9, "line 1: another table seems to start here"),
        ("to,n\n" + "x,5\n" * 4 + "\na,b,c\n" + "x,y,1\n" * 9, "line 1: another table seems to start here"),
        ("id,name,\n1,a,\n2,b,note\n", "could be on line 1, or on line 3"),
    ],
)
def test_no_row_is_taken_for_a_header_or_a_title(store, content, message):
    with pytest.raises(DucksealError, match=message):
        store(content)
