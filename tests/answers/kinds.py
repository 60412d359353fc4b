"""The kinds of column: each type, with its awkward values."""

import datetime
import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random

from duckseal.base.quoting import sql_string


@dataclass(frozen=True)
class Kind:
    type: str
    # Gives the SQL of a value, which a cast to the type completes.
    value: Callable[[Random], str]
    # The type in the stored table, if Parquet lacks this one.
    stored_as: str | None = None
    # Expressions that reach into a nested value, where {} stands for it, with their kinds.
    parts: dict[str, "Kind"] = field(default_factory=dict)

    @property
    def stored_type(self):
        return self.stored_as or self.type

    def literal(self, rng):
        return f"CAST({self.value(rng)} AS {self.type})"


def _scalar(type, edges, ordinary=None, stored_as=None):
    def value(rng):
        is_edge = edges and (ordinary is None or rng.random() < 0.4)
        return sql_string(str(rng.choice(edges) if is_edge else ordinary(rng)))

    return Kind(type, value, stored_as)


def _integer(type, least, most):
    edges = [least, most, most // 2, most // 2 + 1, 0]
    return _scalar(type, edges, lambda rng: rng.randint(max(least, -100), 100))


def _decimal(width, scale):
    most = f"{'9' * (width - scale)}.{'9' * scale}"
    return _scalar(f"DECIMAL({width},{scale})", [most, f"-{most}", 0], lambda rng: rng.randint(-999, 999) / 100)


def _float(type, edges, least=-999, most=999):
    return _scalar(type, edges, lambda rng: rng.randint(least, most) / 100)


def _day(rng):
    return datetime.date(1969, 12, 1) + datetime.timedelta(rng.choice([0, 19_700]) + rng.randrange(90))


def _time(rng, digits):
    fraction = f".{rng.randrange(10**digits):0{digits}}" if digits else ""
    return f"{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}{fraction}"


def _timestamp(type, digits, edges=(), zone="", stored_as=None):
    return _scalar(type, edges, lambda rng: f"{_day(rng)} {_time(rng, digits)}{zone}", stored_as)


def _word(rng):
    return "w" + "".join(rng.choices("abcAB", k=rng.randrange(1, 4)))


def _text(rng):
    """Writers and the catalog cut long bounds, perhaps in the middle of a character."""
    length = rng.choice([0, 0, 0, 7, 11, 31, 63, 255, 4100])
    return rng.choice(["x", "x", "é", "\U0010ffff"]) * length + "".join(rng.choices("ab é語", k=rng.randrange(3)))


def _blob(rng):
    content = rng.choice([b"", b"", b"\xff" * 70, b"\x00" * 300]) + rng.randbytes(rng.randrange(3))
    return "".join(f"\\x{byte:02X}" for byte in content)


def _or_null(kind, rng):
    return f"CAST(NULL AS {kind.type})" if rng.random() < 0.15 else kind.literal(rng)


def _list(kind):
    def value(rng):
        return f"[{', '.join(_or_null(kind, rng) for _ in range(rng.randrange(4)))}]"

    return Kind(f"{kind.type}[]", value, parts={"{}[1]": kind})


def _array(kind):
    def value(rng):
        return f"[{_or_null(kind, rng)}, {_or_null(kind, rng)}]"

    return Kind(f"{kind.type}[2]", value, stored_as=f"{kind.type}[]", parts={"{}[2]": kind})


def _struct(**fields):
    def value(rng):
        return f"struct_pack({', '.join(f'{name} := {_or_null(kind, rng)}' for name, kind in fields.items())})"

    type = f"STRUCT({', '.join(f'{name} {kind.type}' for name, kind in fields.items())})"
    return Kind(type, value, parts={f"({{}}).{name}": kind for name, kind in fields.items()})


def _map(kind):
    def value(rng):
        keys = rng.sample("abc", rng.randrange(3))
        return f"map([{', '.join(map(sql_string, keys))}], [{', '.join(_or_null(kind, rng) for _ in keys)}])"

    return Kind(f"MAP(VARCHAR, {kind.type})", value, parts={"{}['a']": kind})


_ENDLESS = ["infinity", "-infinity"]
# No text format spells these in two ways.
ORDINARY = {
    "count": _scalar("BIGINT", [], lambda rng: rng.randint(-50, 5000)),
    "price": _float("DOUBLE", [], 1, 999),
    "word": _scalar("VARCHAR", [], _word),
    "flag": _scalar("BOOLEAN", ["true", "false"]),
    "day": _scalar("DATE", [], _day),
    "moment": _timestamp("TIMESTAMP", 0),
}
# A column has one of the two zeros, since min() of both could rightly be either. Queries compare it with both.
# A server takes FLOAT for DOUBLE, as PostgreSQL does, so the narrow type is spelled REAL.
FLOATS = {
    "float": _float("REAL", ["3.4e38", "-3.4e38", "1e-45", "16777216"], 1),
    "float with nan": _float("REAL", ["nan", "nan", "0"]),
    "float with nan and infinity": _float("REAL", ["nan", *_ENDLESS]),
    "double": _float("DOUBLE", ["1e308", "-1e308", "5e-324"]),
    "double with nan": _float("DOUBLE", ["nan"]),
    "double with infinity": _float("DOUBLE", _ENDLESS),
    "double from zero": _float("DOUBLE", ["0"], 1),
    "double from minus zero": _float("DOUBLE", ["-0.0", "nan"], 1),
    "double up to zero": _float("DOUBLE", ["0"], most=-1),
    "double up to minus zero": _float("DOUBLE", ["-0.0"], most=-1),
}
_SCALARS = {
    **{
        type.lower(): _integer(type, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        for type, bits in {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}.items()
    },
    **{
        type.lower(): _integer(type, 0, 2**bits - 1)
        for type, bits in {"UTINYINT": 8, "USMALLINT": 16, "UINTEGER": 32, "UBIGINT": 64}.items()
    },
    "hugeint": replace(_integer("HUGEINT", 1 - 10**38, 10**38 - 1), stored_as="DECIMAL(38,0)"),
    "short decimal": _decimal(4, 2),
    "decimal": _decimal(9, 2),
    "long decimal": _decimal(18, 6),
    "huge decimal": _decimal(38, 10),
    "text": _scalar("VARCHAR", ["", " ", "NULL", "it's", "A", "\ud7ff" * 40], _text),
    "blob": _scalar("BLOB", [], _blob),
    "date": _scalar("DATE", [*_ENDLESS, "0044-03-15 (BC)", "9999-12-31"], _day),
    "time": _scalar("TIME", ["00:00:00", "23:59:59.999999"], lambda rng: _time(rng, 6)),
    "time in nanoseconds": _scalar("TIME_NS", ["00:00:00", "23:59:59.999999999"], lambda rng: _time(rng, 9)),
    "zoned time": _scalar("TIME WITH TIME ZONE", [], lambda rng: f"{_time(rng, 6)}+00"),
    "timestamp": _timestamp("TIMESTAMP", 6, [*_ENDLESS, "1969-12-31 23:59:59.999999"]),
    "timestamp in seconds": _timestamp("TIMESTAMP_S", 0, stored_as="TIMESTAMP"),
    "timestamp in milliseconds": _timestamp("TIMESTAMP_MS", 3, stored_as="TIMESTAMP"),
    "timestamp in nanoseconds": _timestamp("TIMESTAMP_NS", 9, ["1969-12-31 23:59:59.999999999"]),
    "zoned timestamp": _timestamp("TIMESTAMP WITH TIME ZONE", 6, _ENDLESS, "+05:30"),
    "interval": _scalar("INTERVAL", ["0 days", "14 months", "49 hours"], lambda rng: f"{rng.randrange(29)} days 1 ms"),
    "uuid": _scalar("UUID", [uuid.UUID(int=0), uuid.UUID(int=2**127)], lambda rng: uuid.UUID(int=rng.getrandbits(128))),
    # A server orders JSON as jsonb, and DuckDB as text. These values are in the same order either way.
    "json": _scalar("JSON", ["[1]", "1.50"], lambda rng: json.dumps({"a": _word(rng)})),
    "enum": _scalar("ENUM('low', 'mid', 'high')", ["low", "mid", "high"], stored_as="VARCHAR"),
}
_NESTED = {
    "list of integers": _list(_SCALARS["integer"]),
    "list of doubles": _list(FLOATS["double with nan"]),
    "array": _array(FLOATS["double with nan"]),
    "struct": _struct(n=_SCALARS["smallint"], x=FLOATS["double with nan"], s=_SCALARS["text"]),
    "struct of floats": _struct(x=FLOATS["float with nan"], y=FLOATS["double from zero"]),
    "list of structs": _list(_struct(x=FLOATS["float with nan"], d=_SCALARS["date"])),
    "struct of structs": _struct(a=_struct(n=_SCALARS["ubigint"], t=_SCALARS["timestamp"]), l=_list(ORDINARY["word"])),
    "struct with another field": _struct(x=FLOATS["double"], y=FLOATS["double with nan"], n=_SCALARS["integer"]),
    "map": _map(FLOATS["double with nan"]),
}
KINDS = ORDINARY | FLOATS | _SCALARS | _NESTED

# A later file may have the second kind where the earlier ones have the first.
WIDENINGS = [
    ("tinyint", "bigint"),
    ("utinyint", "integer"),
    ("integer", "long decimal"),
    ("integer", "double with nan"),
    ("short decimal", "huge decimal"),
    ("float with nan", "double"),
    ("float", "double with nan"),
    ("list of integers", "list of doubles"),
    ("struct of floats", "struct with another field"),
    ("day", "timestamp"),
    ("timestamp", "zoned timestamp"),
    ("moment", "timestamp in nanoseconds"),
]
# For columns whose values name folders.
PARTITION_KINDS = [
    ORDINARY["count"],
    ORDINARY["day"],
    ORDINARY["flag"],
    _scalar("VARCHAR", ["a b", "é", "x/y=z", "50%", "NULL", "007", ""], _word),
]
