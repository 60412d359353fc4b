"""Casts, and constants by themselves."""

from tests.dialect.grammar import OFTEN, RARE, gives
from tests.dialect.sql_types import ALL, DOCUMENTS, INTEGERS, MOMENTS, NUMBERS, SCALARS, STAMPS

SIZES = "10,2 | 12,4 | 18,6 | 8 | 20,0 | 38,10 | 7,1 | 5,2"
NO_STRINGS = [each for each in ALL if each not in ("text", "varchar", "bpchar")]
# Each is a value of some type, or nearly one.
DOUBTFUL = """'1.5' | '1e3' | '' | ' 12 ' | '12abc' | '1,000' | '0x1F' | '1_000' | '99999999999' | 'NaN' | 't'
    '2' | '-' | '2023-02-29' | '2024-01-01' | '13/01/2024' | '25:00' | '10:20' | '{1,2}' | '[1, 2]'
    '{"a": 1,}' | 'null'"""

PRODUCTIONS = [
    *gives("U", "<T>::$U", "CAST(<T> AS $U)", T=NUMBERS, U=NUMBERS, weight=2),
    *gives("int4", "<T>::$NAME", T=("numeric", "float8"), NAME="int | integer", weight=2),
    *gives("numeric", "<number>::numeric($SIZE)", "CAST(<number> AS decimal($SIZE))", SIZE=SIZES),
    *gives("text", "<any>::text", "CAST(<any> AS text)", weight=OFTEN * 2),
    *gives("varchar", "<any>::varchar", "<any>::varchar($N)", "CAST(<string> AS varchar($N))", N="1 | 3 | 10"),
    *gives("bpchar", "<printable>::char($N)", "CAST(<string> AS char)", N="1 | 3 | 10", weight=0.5),
    *gives("T", "<T>::text::$T", T=NO_STRINGS),
    *gives("T", "<T?>::$T", T=NO_STRINGS, weight=2),
    *gives("U", "<.digits>::$U", U=NUMBERS, weight=0.5),
    *gives("U", "$TEXT::$U", "$TEXT::text::$U", TEXT=DOUBTFUL, U=NO_STRINGS, weight=0.15),
    *gives("U", "<T>::text::$U", T=NUMBERS, U=NUMBERS, weight=RARE),
    *gives("int4", "<bool>::int"),
    *gives("bool", "<int4>::boolean"),
    *gives("U", "<T>::$U", "CAST(<T> AS $U)", T=MOMENTS, U=MOMENTS, weight=2),
    *gives("time", "<T>::time", T=(*STAMPS, "interval")),
    *gives("interval", "<time>::interval", weight=RARE),
    *gives("T", "<T>::$T($N)", T=(*STAMPS, "time", "interval"), N="0 | 0 | 1 | 3 | 6", weight=0.5),
    *gives("interval", "<interval>::interval $F", F="year | month | day | hour | minute", weight=RARE / 4),
    *gives("U", "<T>::$U", T=DOCUMENTS, U=DOCUMENTS),
    *gives(
        "U[]", "<T[]>::$U[]", T=("int4", "int8", "numeric"), U=("int4", "int8", "numeric", "float8", "text"), weight=0.5
    ),
    *gives("text[]", "<array>::text[]", weight=0.5),
    *gives("uuid", "md5(<text>)::uuid", weight=RARE),
    *gives("bytea", "<.k>::bytea", weight=RARE),
    *gives("U", "$U(<T>)", T=NUMBERS, U=(*INTEGERS, "float8", "text"), weight=RARE / 2),
    *gives(
        "text", "pg_typeof(<T>)::text", T=[each for each in SCALARS if each not in ("varchar", "bpchar")], weight=0.5
    ),
]
