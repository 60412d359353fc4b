"""A value of each type: its SQL, its Arrow type, and what Python makes of it."""

import datetime
from decimal import Decimal

import pyarrow as pa

NOON = datetime.datetime(2024, 2, 29, 12, 0, 0, 123456)
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
VALUES = [
    ("true", pa.bool_(), True),
    ("(-128)::TINYINT", pa.int8(), -128),
    ("255::UTINYINT", pa.int16(), 255),
    ("65535::USMALLINT", pa.int32(), 65535),
    ("4294967295::UINTEGER", pa.int64(), 2**32 - 1),
    ("9223372036854775807", pa.int64(), 2**63 - 1),
    ("18446744073709551615::UBIGINT", pa.decimal128(20, 0), Decimal(2**64 - 1)),
    (f"-{'9' * 38}::HUGEINT", pa.decimal128(38, 0), Decimal("-" + "9" * 38)),
    (f"{'9' * 38}::UHUGEINT", pa.decimal128(38, 0), Decimal("9" * 38)),
    (f"'{'1' * 28}.0123456789'::DECIMAL(38,10)", pa.decimal128(38, 10), Decimal("1" * 28 + ".0123456789")),
    ("'-0.05'::DECIMAL(2,2)", pa.decimal128(2, 2), Decimal("-0.05")),
    ("2.0 / 3", pa.decimal128(38, 18), Decimal("0.666666666666666667")),
    ("'a'::char(3)", pa.string(), "a"),
    ('\'{"b":1,"a":2}\'::jsonb', pa.string(), '{"a": 2, "b": 1}'),
    ("0.1::REAL", pa.float32(), 0.10000000149011612),
    ("0.1::DOUBLE + 0.2::DOUBLE", pa.float64(), 0.1 + 0.2),
    ("'-inf'::DOUBLE", pa.float64(), float("-inf")),
    ("5e-324::DOUBLE", pa.float64(), 5e-324),
    ("'é\"' || chr(10) || main.chr(0)", pa.string(), 'é"\n\0'),
    ("from_hex('00ff5c')", pa.binary(), b"\0\xff\\"),
    (f"'{UUID}'::UUID", pa.string(), UUID),
    ("'b'::ENUM('a', 'b')", pa.string(), "b"),
    ("'{\"a\": 1}'::JSON", pa.string(), '{"a": 1}'),
    ("NULL", pa.string(), None),
    ("DATE '0001-01-01'", pa.date32(), datetime.date(1, 1, 1)),
    (f"TIMESTAMP '{NOON}'", pa.timestamp("us"), NOON),
    (f"'{NOON}'::TIMESTAMP_NS", pa.timestamp("us"), NOON),
    ("'1969-12-31 23:59:59'::TIMESTAMP_S", pa.timestamp("us"), datetime.datetime(1969, 12, 31, 23, 59, 59)),
    (f"TIMESTAMPTZ '{NOON}+02'", pa.timestamp("us", "UTC"), NOON.replace(hour=10, tzinfo=datetime.UTC)),
    ("[]::INTEGER[]", pa.list_(pa.int32()), []),
    ("[1, 2]::INTEGER[2]", pa.list_(pa.int32()), [1, 2]),
    (
        "{'it''s': 1.5, b: NULL::DATE}",
        pa.struct({"it's": pa.decimal128(2, 1), "b": pa.date32()}),
        {"it's": Decimal("1.5"), "b": None},
    ),
    ("{a: [NULL::INTEGER]}", pa.struct({"a": pa.list_(pa.int32())}), {"a": [None]}),
    ("MAP {2: [1.5], 1: NULL}", pa.map_(pa.int32(), pa.list_(pa.decimal128(2, 1))), [(2, [Decimal("1.5")]), (1, None)]),
]
