"""A server's result as a JSON array of objects."""

import json
import math
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import Format
from psycopg.pq.abc import PGresult

# Python's type for these has no months.
_INTERVALS = (1186, 1187)


def _distinct(names: list[str]) -> list[str]:
    """A name that repeats gets a number, as in DuckDB's subqueries."""
    taken, last_number, keys = set(names), dict[str, int](), []
    for name in names:
        key = name
        while name in last_number and key in taken:
            last_number[name] += 1
            key = f"{name}_{last_number[name]}"
        last_number.setdefault(name, 0)
        taken.add(key)
        keys.append(key)
    return keys


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity, so they become text, as in PostgreSQL's own JSON."""
    if isinstance(value, list):
        return [_plain(element) for element in value]
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def dumps(cursor: psycopg.Cursor[Any], result: PGresult, names: list[str]) -> str:
    transformer = Transformer(cursor)

    def value_at(row: int, column: int) -> Any:
        text, oid = result.get_value(row, column), result.ftype(column)
        if text is None:
            return None
        if oid in _INTERVALS and (b"mon" in text or b"year" in text):
            return text.decode()
        try:
            return _plain(transformer.get_loader(oid, Format.TEXT).load(text))
        except psycopg.DataError:  # A date that Python cannot hold.
            return text.decode()

    keys = _distinct(names)
    rows = [{key: value_at(row, column) for column, key in enumerate(keys)} for row in range(result.ntuples)]
    return json.dumps(rows, default=str)
