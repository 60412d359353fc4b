"""Constants of each type, in the spellings that PostgreSQL reads. None depends on the clock."""

import re

from tests.dialect import table
from tests.dialect.grammar import listed
from tests.dialect.sql_types import ALL, NUMBERS, SPELLINGS

# Beyond the values of the table's everyday columns.
_EVERYDAY = {
    "int4": "2 | 3 | 4 | 10 | 12 | 60 | 100",
    "numeric": "0.1 | 0.25 | 1.10 | 2.0 | 3.5 | 100.0 | 0.00 | 1.005",
    "interval": "1 hour | 2 weeks | 1 year | 3 months | 7 days | 15 minutes | 30 seconds | 2 days 12 hours | -3 days",
}
# Beyond the values of its extreme columns.
_UNUSUAL = {
    "bool": "t | f | yes | no | on | off | 1 | 0 | TRUE | y | n | tr | fal",
    "int2": "+5 | 007 | -0",
    "int4": "+5 | 007 | -0 | 32768",
    "int8": "+5 | 007 | 2147483648",
    "numeric": """.5 | 5. | 1e-3 | 1.5E2 | 1.50e+1 | -0.0 | 00012.30 | 1e20 | 0.12345678901234567890 | NaN | Infinity
        99999999999999.99 | 12345678901234567890 | 123456789012345678901234567890123456789012""",
    "float4": "inf | -inf | nan | .5 | 1E3 | +1.5",
    "float8": "inf | -inf | nan | +Infinity | .5 | 5. | 1E3 | 1.5e-7 | 123456789012345678",
    "bytea": r"\xDEADBEEF | \x de ad | a\000b | a\\b | \101\102 | ü",
    "uuid": """A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11 | {a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}
        a0eebc999c0b4ef8bb6d6bb9bd380a11 | a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a11""",
    "date": """January 8, 1999 | 1/8/1999 | 01/02/03 | 12/31/69 | 1999-Jan-08 | Jan-08-1999 | 08-Jan-1999 | 8 Jan 99
        19990108 | 990108 | 1999.008 | J2451187 | 2024-2-9 | 2024/02/09 | 2024-02-09 23:30 | 2024-02-09T23:30:00-05
        epoch | infinity | -infinity | March 15, 44 BC | 12345-01-01 | 02.09.2024""",
    "time": """04:05 | 040506 | 04:05 PM | 12:00 AM | 12:30 pm | 4:5:6 | 24:00:00 | allballs | 04:05:06.789-8
        04:05:06 PST | 23:59:60 | 10:20:30.1234567 | 2024-01-01 10:20:30""",
    "timestamp": """2024-02-29 | 2024-02-29T10:20:30 | 2024-02-29T10:20:30Z | 2024-02-29 10:20:30+05 | 20240229T102030
        January 8 04:05:06 1999 | 1/8/1999 4:05 PM | Feb 29, 2024 10:20 | 2024-02-29 24:00:00 | epoch | infinity
        -infinity | 2024-02-29 10:20:30.1234565 | 2024-12-31 23:59:60 | 2024-02-29 10:20 America/New_York""",
    "timestamptz": """2024-03-10 02:30 | 2024-11-03 01:30 | 2024-10-27 02:30 | 2018-11-04 | 2024-07-01 | epoch
        2024-07-01T12:00:00+05:30 | 2024-07-01 12:00-0800 | 2024-07-01 12:00 EST | 2024-07-01 12:00 PDT | infinity
        2024-01-01 12:00 CET | 2024-07-01 12:00 Europe/Berlin | 2024-11-03 01:30 America/New_York | -infinity
        2024-07-01 12:00 UTC | 2024-07-01 12:00 UTC+3 | Mon, 01 Jul 2024 12:00:00 GMT | 7/1/2024 3:00 pm +2""",
    "interval": """1.5 years | 1.5 months | 1.5 weeks | 0.5 days | 1.75 hours | 1-2 | 3 4:05:06 | -1-2 +3 -4:05:06 | 90
        1 day ago | @ 1 hour 30 mins ago | P1Y2M3DT4H5M6S | PT36H | P2W | P0001-02-03T04:05:06 | 1:30 | 1d 2h 3m 4s
        1 mon | 2 yrs | 1 decade | 1 century | 500 ms | 10 us | 1 day -1 second | 1000000 hours | 25:00:00.5""",
    "int4[]": '{ 1 , 2 } | {"1","2"} | {null,1} | {2147483647,-2147483648}',
    "text[]": r"""{ a , b c } | {"{x}","a\\b"} | {null,"null"} | {it's} | {a\,b}""",
    "bool[]": "{true,no,1}",
    "numeric[]": "{1e2,.5} | {NaN}",
    "date[]": '{"Jan 8, 1999",20240229}',
}


def _values(type_, more, is_extreme):
    columns = [column for column in table.COLUMNS if column.type == type_ and column.weight]
    values = [value for column in columns if (column.weight == 1) == is_extreme for value in column.values]
    return (*values, *listed(more.get(type_, "")))


EVERYDAY = {type_: _values(type_, _EVERYDAY, False) for type_ in ALL}
UNUSUAL = {type_: _values(type_, _UNUSUAL, True) or EVERYDAY[type_] for type_ in ALL}


def value(type_, random):
    return random.choice((UNUSUAL if random.random() < 0.15 else EVERYDAY)[type_])


def quoted(text, random):
    style = random.random()
    if style < 0.02:
        return f"$q${text}$q$"
    if style < 0.05:
        return "E'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"
    return "'" + text.replace("'", "''") + "'"


def type_of_number(text):
    """What PostgreSQL takes it for without quotes, or None if it is no number."""
    if re.fullmatch(r"-?\d+", text):
        sizes = (name for name, bits in (("int4", 31), ("int8", 63)) if -(2**bits) <= int(text) < 2**bits)
        return next(sizes, "numeric")
    return "numeric" if re.fullmatch(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) else None


def type_name(type_, random):
    return random.choice(SPELLINGS.get(type_, (type_,)))


def typed(type_, text, random):
    """A constant that has the type by itself. `text` is None for a null."""
    name = type_name(type_, random)
    if text is None:
        return random.choice([f"NULL::{name}", f"CAST(NULL AS {name})"])
    number = type_of_number(text)
    if (number == type_ or (type_ == "bool" and text in ("true", "false"))) and random.random() < 0.9:
        return text
    string = quoted(text, random)
    forms = [f"{string}::{name}", f"CAST({string} AS {name})"]
    if not type_.endswith("[]"):
        forms.append(f"{name} {string}")
    if number and type_ in NUMBERS:
        forms += [f"CAST({text} AS {name})", f"({text})::{name}" if text.startswith("-") else f"{text}::{name}"]
    return random.choice(forms)
