"""The table `edges`, which both servers have.

Most types have an everyday column, and one that ends in `x` with extremes. Types that Parquet cannot store exactly are
kept as text, and an expression casts them.
"""

import random
from dataclasses import dataclass

import pyarrow as pa

from tests.dialect.grammar import listed

NAME = "edges"
ROWS = range(1, 41)


@dataclass(frozen=True)
class Column:
    name: str
    # What it is in an expression.
    type: str
    # As PostgreSQL reads them.
    values: tuple[str, ...]
    stored: str
    cast: str = ""
    # How often it is a leaf of its type. With 0, only a template that names it gets it.
    weight: int = 6


def _column(name, type_, values, stored=None, **options):
    return Column(name, type_, listed(values) if isinstance(values, str) else values, stored or type_, **options)


def _from_text(name, type_, values, cast=None, **options):
    return _column(name, type_, values, "text", cast=cast or type_, **options)


WORDS = (
    *listed("""a | abc | ABC | Abc | b | hello world | Hello, World! | Müller & Söhne | ÉCOLE | école | straße | 日本語
        a,b,,c | a_c | 50% | it's | say "hi" | back\\slash | 42 | -7.5 | a1b22c333 | foo.bar@example.com | x😀y
        one two  three | aaa | abcabc | NULL | {a} | Zebra | o'neil mc-donald"""),
    *("", " ", "  padded  ", "abc ", "line\nbreak", "tab\there"),
)
DOCUMENTS = listed(r"""
    {"a": 1, "b": "x"} | {"b":2,"a":{"b":[1,2,{"c":null}]}} | {"a": null} | {} | {"a": "1", "c": [true, false]}
    {"a": 1.50, "bb": 1e2, "b": -0.5} | {"a": 1, "a": 2} | {"ü": "é\n\"q\"", "a": "\u00e9"} | {"a": [], "b": {}}
    { "a" : [ 1 , 2 ] } | {"a": {"a": {"a": 3}}, "0": "zero"} | {"a": 12345678901234567890, "a.b": true, "": 0}
    """)
LISTS = listed("""[] | [1, 2, 3] | ["a", "b"] | [1,"a",null,true] | [[1, 2], [3]] | [{"a": 1}, {"a": 2, "b": 3}]
    [1.0, 2.50] | [null] | [3, 1, 1]""")
JSON = (*DOCUMENTS, *LISTS, *listed('1 | 1.0 | "a" | "" | true | null'))

COLUMNS = [
    _column("g", "int4", "1 | 2 | 3 | 4", weight=2),
    _column("k", "text", "north | south | North | öst", weight=2),
    _column("s", "int4", "0 | 1 | 2 | 3 | 4 | 5 | -1 | -2", weight=3),
    _column("flag", "bool", "true | false"),
    _column("other", "bool", "true | false | false"),
    _column("i2", "int2", "0 | 1 | -1 | 2 | 3 | 7 | -7 | 10 | 25 | 100 | -128"),
    _column("i2x", "int2", "32767 | -32768 | 0 | 1 | -1 | 255 | 181 | 182 | 1000", weight=1),
    _column("i4", "int4", "0 | 1 | -1 | 2 | 5 | -5 | 7 | 15 | 23 | 25 | 41 | 99 | 100 | -250 | 1000 | 12345"),
    _column("i4x", "int4", "2147483647 | -2147483648 | 0 | -1 | 65536 | 46341 | 16777217 | 1000000", weight=1),
    _column("i8", "int8", "0 | 1 | -1 | 3 | -4 | 10 | 12 | 60 | 365 | -999 | 1024 | 30000"),
    _column(
        "i8x",
        "int8",
        "9223372036854775807 | -9223372036854775808 | 9007199254740993 | 3000000000 | -2147483649 | 0 | -1 | 7",
        weight=1,
    ),
    _column(
        "price",
        "numeric",
        "0 | 0.01 | 0.5 | -0.5 | 1 | 1.5 | 2.5 | -2.5 | 3 | 9.99 | 10 | 19.95 | 100.5 | 127.58 | -45.45 | 9999.99",
        "numeric(10,2)",
    ),
    _column(
        "rate",
        "numeric",
        "0 | 0.000001 | 0.125 | 0.333333 | 1 | -1.005 | 2.675 | 0.05 | 7.5 | 99.999999 | -0.0005 | 1234.56789",
        "numeric(18,6)",
        weight=4,
    ),
    _column("whole", "numeric", "0 | 1 | -3 | 7 | 10 | 15 | 25 | 9999 | 10000", "numeric(5,0)", weight=2),
    _column(
        "nx",
        "numeric",
        "9999999999999999999999999999.9999999999 | -123456789012345678.9 | 0.0000000001 | 0 | 2147483647.5 | 1",
        "numeric(38,10)",
        weight=1,
    ),
    _from_text("n", "numeric", "0 | 1 | 1.0 | 1.00 | -1.5 | 2.50 | 0.001 | 3.14159 | 100 | 1e3 | 12345.678", weight=3),
    _column("f4", "float4", "0 | 1 | -1 | 0.1 | 0.5 | 1.5 | 2.5 | -2.5 | 3.14159 | 100 | 123.456"),
    _column("f4x", "float4", "NaN | Infinity | -Infinity | -0 | 3.4e38 | 1e-37 | 16777216 | 1e6 | 1234567", weight=1),
    _column("f8", "float8", "0 | 1 | -1 | 0.1 | 0.3 | 0.5 | -0.5 | 1.5 | 2.5 | -3.5 | 2.675 | 5 | 100 | 1234.5678"),
    _column(
        "f8x",
        "float8",
        """NaN | Infinity | -Infinity | -0 | 1.7976931348623157e308 | 5e-324 | 1e15 | 1e14 | 1e-5 | 0.0001 | 1e100
        0.30000000000000004 | 2147483647.5 | 9007199254740992""",
        weight=1,
    ),
    _column("word", "text", WORDS, weight=12),
    _column("note", "text", WORDS),
    _from_text("word", "varchar", WORDS, "varchar(5)"),
    _from_text("note", "varchar", WORDS, "varchar"),
    _from_text("word", "bpchar", WORDS, "char(5)"),
    _from_text("k", "bpchar", ("north",), "char(8)"),
    _column("digits", "text", ("0", "1", "-7", "42", " 12 ", "+5", "007", "32767"), weight=0),
    _column("pattern", "text", r"a | ^a | [a-c]+ | \d+ | \w+ | (a)(b) | o$ | \s | l{2} | a|b", weight=0),
    _column("zone", "text", "UTC | America/New_York | Europe/Berlin | Asia/Kolkata | Australia/Lord_Howe", weight=0),
    _column("bytes", "bytea", r"\x | \x00 | abc | \xdeadbeef | \x5c27 | hello world | \xc3bc | \xff00ff | a"),
    _column(
        "token",
        "uuid",
        """00000000-0000-0000-0000-000000000000 | ffffffff-ffff-ffff-ffff-ffffffffffff
        a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 | 7fffffff-0000-4000-8000-000000000001
        80000000-0000-4000-8000-000000000001""",
    ),
    _column(
        "born",
        "date",
        """2024-01-31 | 2024-02-29 | 2023-02-28 | 2024-03-10 | 2024-03-31 | 2024-11-03 | 2024-10-27 | 2024-12-30
        2021-01-01 | 2021-01-03 | 2000-01-01 | 2000-02-29 | 1999-12-31 | 1970-01-01 | 1969-12-31 | 1990-06-20
        2018-11-04 | 2024-05-12 | 2023-08-31 | 2001-01-01""",
        weight=8,
    ),
    _column(
        "dx",
        "date",
        "0044-03-15 BC | 0001-12-31 BC | 0001-01-01 | 1582-10-10 | 1900-02-28 | 9999-12-31 | 2100-03-01 | 0999-06-01",
        weight=1,
    ),
    _column(
        "clock",
        "time",
        "00:00 | 00:00:00.000001 | 01:30 | 02:30 | 09:05:07 | 12:00 | 12:30:45.5 | 14:07:09.125 | 23:59:59.999999",
    ),
    _column(
        "ts",
        "timestamp",
        """2024-01-31 10:20:30.75 | 2024-02-29 00:00 | 2024-03-10 02:30 | 2024-03-09 02:30 | 2024-11-03 01:30
        2024-03-31 02:30 | 2024-10-27 02:30 | 2024-04-07 01:45 | 2024-10-06 02:15 | 2018-11-04 00:30
        2018-02-17 23:30 | 2023-12-31 23:59:59.999999 | 2000-01-01 00:00 | 1969-12-31 23:59:59.5
        2021-01-03 12:00 | 1990-06-20 14:07:09 | 2024-07-01 12:00:00.123456 | 2024-05-31 18:45""",
        weight=8,
    ),
    _column(
        "tsx",
        "timestamp",
        "0044-03-15 12:00 BC | 0001-01-01 00:00 | 1883-11-18 12:00 | 9999-12-31 23:59:59.999999 | 2100-07-01 01:02:03",
        weight=1,
    ),
    _column(
        "tz",
        "timestamptz",
        """2024-03-10 06:59:59Z | 2024-03-10 07:00Z | 2024-03-09 07:30Z | 2024-11-03 05:30Z | 2024-11-03 06:30Z
        2024-03-31 00:30Z | 2024-03-31 01:00Z | 2024-10-27 00:30Z | 2024-10-27 01:30Z | 2024-04-06 14:45Z
        2024-04-06 15:15Z | 2024-10-05 15:30Z | 2018-11-04 03:00Z | 2018-02-18 02:30Z | 2024-01-31 23:30:15.25Z
        2024-02-29 12:00Z | 2023-12-31 23:59:59.999999Z | 1970-01-01 00:00Z | 2024-07-01 12:00Z | 2000-01-01 00:00Z""",
        weight=8,
    ),
    _column(
        "tzx",
        "timestamptz",
        "0044-03-15 12:00Z BC | 1800-01-01 00:00Z | 1945-06-01 12:00Z | 2100-07-01 12:00Z | 9999-12-30 00:00Z",
        weight=1,
    ),
    _from_text(
        "span",
        "interval",
        """0 seconds | 1 day | 24 hours | 1 month | 30 days | -1 month | 1 year 2 months 3 days 04:05:06.5 | 90 minutes
        -1 day 02:00:00 | 45 days | 14 months | 0.000001 seconds | -00:00:01.5 | 100 hours | 1 month -1 day""",
    ),
    _from_text("doc", "json", JSON),
    _from_text("doc", "jsonb", JSON),
    _from_text("obj", "json", DOCUMENTS),
    _from_text("obj", "jsonb", DOCUMENTS),
    _from_text("items", "json", LISTS, weight=2),
    _from_text("items", "jsonb", LISTS, weight=2),
    _column("ints", "int4[]", "{} | {1} | {1,2,3} | {3,1,2,1} | {1,NULL,3} | {NULL} | {-5,0,5,10,15} | {2,2}"),
    _column("longs", "int8[]", "{} | {1,2} | {3000000000,-1} | {NULL,7} | {10,12,60}"),
    _column("tags", "text[]", '{} | {a} | {a,b,c} | {b,NULL,a} | {"",abc} | {"a b","c,d","NULL"} | {é,"q\\"q"}'),
    _column("floats", "float8[]", "{} | {0.1,2.5} | {1,NULL} | {NaN,Infinity,1e20} | {5}"),
    _column("flags", "bool[]", "{} | {t} | {t,f} | {f,NULL}"),
    _from_text("amounts", "numeric[]", "{} | {1.0,2.50} | {1,2.5} | {NULL,-0.001} | {100}"),
    _from_text("dates", "date[]", "{} | {2024-02-29} | {2024-01-31,NULL,1999-12-31}"),
]
# A stored column may be a leaf of several types. The first says what it holds.
STORED = {column.name: column for column in reversed(COLUMNS)}

_PLAIN = {
    **{"bool": pa.bool_(), "int2": pa.int16(), "int4": pa.int32(), "int8": pa.int64(), "float4": pa.float32()},
    **{"float8": pa.float64(), "text": pa.string(), "bytea": pa.binary(), "time": pa.time64("us")},
}
_MICROSECONDS = "(extract(epoch FROM {}) * 1000000)::int8"
# Python has no dates before the year 1, so moments leave PostgreSQL as numbers.
_CONVERTED = {
    "date": (pa.date32(), "{} - date '1970-01-01'"),
    "timestamp": (pa.timestamp("us"), _MICROSECONDS),
    "timestamptz": (pa.timestamp("us", "UTC"), _MICROSECONDS),
    "uuid": (pa.uuid(), "uuid_send({})"),
}


def _cells(column):
    """Each value at least once and four nulls, in an order of the column's own."""
    cells = [None] * 4 + [column.values[index % len(column.values)] for index in range(len(ROWS) - 4)]
    assert set(column.values) <= set(cells), column.name
    random.Random(column.name).shuffle(cells)
    return cells


def _exported(stored):
    """Arrow's type, and the SQL that gives its values."""
    if stored.startswith("numeric("):
        return pa.decimal128(*map(int, stored.removeprefix("numeric(").rstrip(")").split(","))), "{}"
    if stored.endswith("[]"):
        return pa.list_(_PLAIN[stored.removesuffix("[]")]), "{}"
    return _CONVERTED.get(stored) or (_PLAIN[stored], "{}")


def create(postgresql):
    """Makes the table in PostgreSQL, and returns what it has stored for Parquet."""
    columns = sorted(STORED.values(), key=COLUMNS.index)
    postgresql.execute(f"CREATE TABLE {NAME} (id int4, {', '.join(f'{c.name} {c.stored}' for c in columns)})")
    with postgresql.cursor().copy(f"COPY {NAME} FROM STDIN") as copy:
        for row in zip(ROWS, *map(_cells, columns), strict=True):
            copy.write_row(row)
    postgresql.execute(f"ANALYZE {NAME}")
    arrays = {"id": pa.array(ROWS, pa.int32())}
    for column in columns:
        arrow_type, sql = _exported(column.stored)
        rows = postgresql.execute(f"SELECT {sql.format(column.name)} FROM {NAME} ORDER BY id", binary=True)
        arrays[column.name] = pa.array([value for (value,) in rows], arrow_type)
    return pa.table(arrays)
