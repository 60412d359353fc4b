"""CSV and JSON Lines as people save them give the clean file's table, or a message that names the cause."""

import datetime
import gzip
from decimal import Decimal
from pathlib import Path

import pytest
from support import arrow_read, ok, rows_of

from duckseal.data.csv_layout import TextOptions
from duckseal.data.encrypt import Request, encrypt
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing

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
    def store(content, name="in.csv", **options):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        request = Request("footer", overwrite=True, text=TextOptions(**options))
        stored = encrypt(name, Path("out.parquet"), request, KeyRing(keys))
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
    "Windows-1252": EUROPEAN.encode("cp1252"),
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
        ("名前,住所\n山田太郎,東京都\n".encode("utf-16-le"), "not UTF-8.*--encoding"),
        ("a,b\n1,2\n3,4\n5\n6,7\n", "line 4: it has 1 values where the header has 2"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: it has 3 values"),
        ('a,b\n1,2\n3,"open\n4,5\n', "a quote is not closed"),
        ("a,A\n1,2\n", 'two columns are named "a"'),
        (b"PK\3\4rest", "spreadsheet"),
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
    assert (list(types.values()), rows[-1]) == (["VARCHAR", "DOUBLE", "VARCHAR"], ("007", 1.5, "123456789012345678901"))


def test_compressed_multiline_and_header_only(store):
    assert store(gzip.compress(b'a,b\n1,"x\r\n\r\ny"\n'), "in.csv.gz")[1] == [(1, "x\n\ny")]
    assert store("a,b\n") == ({"a": "VARCHAR", "b": "VARCHAR"}, [])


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
