"""How each of DuckDB's types reaches Spark unchanged.

The server sends only booleans, integers, floats, text and blobs.
ADBC is not left to decode the rest: it turns an infinite date into a finite one. A nested value travels as JSON.
"""

import io
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.json

from duckseal.base.errors import DucksealError
from duckseal.base.quoting import sql_string


class Carrier(ABC):
    @property
    @abstractmethod
    def sent(self) -> pa.DataType:
        """The type of what `encode` selects."""

    @property
    @abstractmethod
    def arrives(self) -> pa.DataType:
        """The type that Spark gets."""

    @abstractmethod
    def encode(self, value: str) -> str:
        """SQL around the expression `value`."""

    @abstractmethod
    def decode(self, array: pa.Array) -> pa.Array: ...


@dataclass(frozen=True)
class Plain(Carrier):
    type: pa.DataType
    cast: str = ""

    @property
    def sent(self) -> pa.DataType:
        return self.type

    @property
    def arrives(self) -> pa.DataType:
        return self.type

    def encode(self, value: str) -> str:
        return f"CAST({value} AS {self.cast})" if self.cast else value

    def decode(self, array: pa.Array) -> pa.Array:
        return array


@dataclass(frozen=True)
class Exact(Carrier):
    """A decimal, or an integer that is too wide for Spark's."""

    column: str
    precision: int
    scale: int

    @property
    def sent(self) -> pa.DataType:
        return pa.string()

    @property
    def arrives(self) -> pa.DataType:
        return pa.decimal128(self.precision, self.scale)

    def encode(self, value: str) -> str:
        return f"CAST({value} AS VARCHAR)"

    def decode(self, array: pa.Array) -> pa.Array:
        try:
            # Parsed straight into 128 bits, the largest UHUGEINT would silently become -1.
            return array.cast(pa.decimal256(76, self.scale)).cast(self.arrives)
        except pa.ArrowInvalid:
            raise DucksealError(
                f'Column "{self.column}" has a number of over 38 digits, which no decimal of Spark holds. '
                "Cast it to VARCHAR in the query, or to DOUBLE if it need not be exact."
            ) from None


@dataclass(frozen=True)
class Rounded(Exact):
    """A numeric whose values each have their own places, such as a quotient. Spark's decimals have fixed ones."""

    precision: int = 38
    scale: int = 18

    def encode(self, value: str) -> str:
        digits = self.precision - self.scale
        message = f'Column "{self.column}" has NaN or over {digits} digits before the point. Cast it to numeric(38, 2).'
        rounded = f"round({value}, {self.scale})"
        return f"CASE WHEN abs({rounded}) >= 1e{digits} THEN error({sql_string(message)}) ELSE {rounded}::text END"


@dataclass(frozen=True)
class Moment(Carrier):
    """A date or a timestamp, as days or microseconds since 1970."""

    column: str
    type: pa.DataType
    has_nanoseconds: bool = False

    @property
    def sent(self) -> pa.DataType:
        return pa.int32() if self.type == pa.date32() else pa.int64()

    @property
    def arrives(self) -> pa.DataType:
        return self.type

    def _refuse(self, condition: str, why: str) -> str:
        message = f'Column "{self.column}" has {why}'
        return f"WHEN {condition} THEN error({sql_string(message)})"

    def encode(self, value: str) -> str:
        cases = self._refuse(f"isinf({value})", "an infinite value, which Spark lacks. Replace it, using isfinite().")
        if self.has_nanoseconds:
            why = "nanoseconds, which Spark lacks. Cast it to TIMESTAMP, or select its epoch_ns()."
            cases += " " + self._refuse(f"epoch_ns({value}) % 1000 <> 0", why)
        number = f"{value} - DATE '1970-01-01'" if self.type == pa.date32() else f"epoch_us({value})"
        return f"CASE {cases} ELSE {number} END"

    def decode(self, array: pa.Array) -> pa.Array:
        return array.cast(self.type)


@dataclass(frozen=True)
class FloatText(Carrier):
    """A float within JSON, whose numbers are all finite."""

    type: pa.DataType

    @property
    def sent(self) -> pa.DataType:
        return pa.string()

    @property
    def arrives(self) -> pa.DataType:
        return self.type

    def encode(self, value: str) -> str:
        return f"CAST({value} AS VARCHAR)"

    def decode(self, array: pa.Array) -> pa.Array:
        return array.cast(self.type)


class HexBlob(Carrier):
    """A blob within JSON."""

    @property
    def sent(self) -> pa.DataType:
        return pa.string()

    @property
    def arrives(self) -> pa.DataType:
        return pa.binary()

    def encode(self, value: str) -> str:
        return f"hex({value})"

    def decode(self, array: pa.Array) -> pa.Array:
        return pa.array([None if text is None else bytes.fromhex(text) for text in array.to_pylist()], pa.binary())


@dataclass(frozen=True)
class List(Carrier):
    element: Carrier

    @property
    def sent(self) -> pa.DataType:
        return pa.list_(self.element.sent)

    @property
    def arrives(self) -> pa.DataType:
        return pa.list_(pa.field("element", self.element.arrives))

    def encode(self, value: str) -> str:
        return f"list_transform({value}, lambda item: {self.element.encode('item')})"

    def decode(self, array: pa.Array) -> pa.Array:
        elements = self.element.decode(array.values)
        return pa.ListArray.from_arrays(array.offsets, elements, self.arrives, mask=array.is_null())


@dataclass(frozen=True)
class Struct(Carrier):
    """Its fields travel by position, so that their names need no place in SQL or JSON."""

    names: tuple[str, ...]
    fields: tuple[Carrier, ...]

    @property
    def sent(self) -> pa.DataType:
        return pa.struct([(f"f{at}", field.sent) for at, field in enumerate(self.fields)])

    @property
    def arrives(self) -> pa.DataType:
        return pa.struct([(name, field.arrives) for name, field in zip(self.names, self.fields, strict=True)])

    def encode(self, value: str) -> str:
        fields = (
            f"f{at} := {field.encode(f'struct_extract_at({value}, {at + 1})')}" for at, field in enumerate(self.fields)
        )
        return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({', '.join(fields)}) END"

    def decode(self, array: pa.Array) -> pa.Array:
        fields = [field.decode(array.field(at)) for at, field in enumerate(self.fields)]
        return pa.StructArray.from_arrays(fields, self.names, mask=array.is_null())


@dataclass(frozen=True)
class Map(Carrier):
    key: Carrier
    value: Carrier

    @property
    def _entries(self) -> List:
        return List(Struct(("key", "value"), (self.key, self.value)))

    @property
    def sent(self) -> pa.DataType:
        return self._entries.sent

    @property
    def arrives(self) -> pa.DataType:
        return pa.map_(self.key.arrives, self.value.arrives)

    def encode(self, value: str) -> str:
        return self._entries.encode(f"map_entries({value})")

    def decode(self, array: pa.Array) -> pa.Array:
        keys, values = self._entries.decode(array).values.flatten()
        return pa.MapArray.from_arrays(array.offsets, keys, values, self.arrives, mask=array.is_null())


@dataclass(frozen=True)
class Json(Carrier):
    """A whole column of a nested type."""

    nested: Carrier

    @property
    def sent(self) -> pa.DataType:
        return pa.string()

    @property
    def arrives(self) -> pa.DataType:
        return self.nested.arrives

    def encode(self, value: str) -> str:
        return f"CAST(to_json(struct_pack(v := {self.nested.encode(value)})) AS VARCHAR)"

    def decode(self, array: pa.Array) -> pa.Array:
        lines = "\n".join(array.to_pylist()).encode()
        table = pyarrow.json.read_json(
            io.BytesIO(lines),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            pyarrow.json.ParseOptions(explicit_schema=pa.schema([("v", self.nested.sent)])),
        )
        return self.nested.decode(table.column(0).combine_chunks())


_PLAIN = {
    "boolean": Plain(pa.bool_()),
    "tinyint": Plain(pa.int8()),
    "smallint": Plain(pa.int16()),
    "integer": Plain(pa.int32()),
    "bigint": Plain(pa.int64()),
    "utinyint": Plain(pa.int16()),
    "usmallint": Plain(pa.int32()),
    "uinteger": Plain(pa.int64()),
    **dict.fromkeys(("varchar", "enum", "uuid", "null"), Plain(pa.string(), "VARCHAR")),
}
_DIGITS = {"ubigint": 20, "hugeint": 38, "uhugeint": 38}
# For the server's own types, which DuckDB cannot parse.
_STAND_INS = {"pg_numeric": "BIGNUM", "pg_bpchar": "VARCHAR", "jsonb": "VARCHAR"}
_MOMENTS = {
    "date": pa.date32(),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), pa.timestamp("us")),
    **dict.fromkeys(("timestamp with time zone", "timestamptz_ns"), pa.timestamp("us", "UTC")),
}


def _refusal(column: str, type_name: object) -> DucksealError:
    return DucksealError(
        f'Column "{column}" has the type {type_name}, which cannot be carried to Spark. '
        "Cast it in the query, to VARCHAR or to a number."
    )


def _carrier(column: str, kind: Any) -> Carrier:
    """`kind` is one of DuckDB's types."""
    if kind.id in _PLAIN:
        return _PLAIN[kind.id]
    if kind.id in _DIGITS:
        return Exact(column, _DIGITS[kind.id], 0)
    if kind.id in _MOMENTS:
        return Moment(column, _MOMENTS[kind.id], has_nanoseconds=kind.id.endswith("_ns"))
    match kind.id:
        case "float" | "double":
            return FloatText(pa.float32() if kind.id == "float" else pa.float64())
        case "bignum":
            return Rounded(column)
        case "blob":
            return HexBlob()
        case "decimal":
            return Exact(column, **dict(kind.children))
        case "list" | "array":
            return List(_carrier(column, dict(kind.children)["child"]))
        case "map":
            return Map(*(_carrier(column, child) for _, child in kind.children))
        case "struct":
            names, children = zip(*kind.children, strict=True)
            return Struct(names, tuple(_carrier(column, child) for child in children))
    raise _refusal(column, kind)


@dataclass(frozen=True)
class Column:
    name: str
    carrier: Carrier

    @classmethod
    def described(cls, name: str, type_name: str) -> "Column":
        """From a row of DESCRIBE."""
        import duckdb  # Tasks do without it.

        try:
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as parser:
                for own, stand_in in _STAND_INS.items():
                    parser.execute(f"CREATE TYPE {own} AS {stand_in}")
                carrier = _carrier(name, parser.sqltype(type_name))
        except duckdb.Error:
            raise _refusal(name, type_name) from None
        if isinstance(carrier, FloatText | HexBlob):
            return cls(name, Plain(carrier.arrives))
        return cls(name, Json(carrier) if pa.types.is_nested(carrier.sent) else carrier)


def schema_of(columns: Sequence[Column]) -> pa.Schema:
    return pa.schema([(column.name, column.carrier.arrives) for column in columns])


def encoding_query(query: str, columns: Sequence[Column]) -> str:
    names = [f"c{at}" for at in range(len(columns))]
    values = [column.carrier.encode(name) for column, name in zip(columns, names, strict=True)]
    # The line break ends a comment at the query's end.
    return f"SELECT {', '.join(values)} FROM (\n{query}\n) AS shard({', '.join(names)})"


def decode_batch(batch: pa.RecordBatch, columns: Sequence[Column]) -> pa.RecordBatch:
    arrays = [
        column.carrier.decode(array.cast(column.carrier.sent))
        for column, array in zip(columns, batch.columns, strict=True)
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema_of(columns))
