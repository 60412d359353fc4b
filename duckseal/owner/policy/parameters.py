"""Checks the types and limits of an approved query's parameters, and writes their values as DuckDB does."""

import re
from typing import Any

import duckdb

from duckseal.base.quoting import sql_string, toml_value
from duckseal.owner.policy.definitions import Parameter

# The types, each with a value that stands in for a parameter that has no limits.
_SAMPLES = {
    r"BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|FLOAT|DOUBLE|VARCHAR": "1",
    r"DECIMAL\(\d+,\d+\)": "0",
    r"DATE|TIMESTAMP( WITH TIME ZONE)?": "2000-01-01",
    "TIME": "00:00",
    "UUID": "0" * 32,
}
_TYPES = "It takes BOOLEAN, a number's type such as INTEGER, VARCHAR, DATE, TIME, TIMESTAMP, TIMESTAMPTZ or UUID."


def _sample_of(kind: str) -> str | None:
    return next((sample for pattern, sample in _SAMPLES.items() if re.fullmatch(pattern, kind)), None)


def _type_of(engine: duckdb.DuckDBPyConnection, parameter: Parameter) -> str:
    try:
        kind = str(engine.dtype(parameter.settings.text("type")))
    except duckdb.Error:
        kind = ""
    return kind if _sample_of(kind) else parameter.settings.refuse("type", _TYPES)


def resolve(engine: duckdb.DuckDBPyConnection, parameter: Parameter) -> dict[str, Any]:
    """As the server takes it."""
    settings, kind = parameter.settings, _type_of(engine, parameter)

    def as_text(setting: str, value: object) -> str:
        written = str(value).lower() if isinstance(value, bool) else str(value)
        ((text,),) = engine.execute(f"SELECT TRY_CAST(? AS {kind})::VARCHAR", [written]).fetchall()
        is_exact = re.search("INT|DECIMAL", kind) and isinstance(value, float)
        if text is None or (is_exact and float(text) != value):
            raise settings.fault(setting, f"{setting}: {toml_value(value)} is no value of type {kind}. Correct either.")
        return str(text)

    resolved: dict[str, Any] = {"name": parameter.name, "type": kind}
    if "choices" in settings.values:
        resolved["choices"] = [as_text("choices", choice) for choice in settings.values["choices"]]
    resolved |= {bound: as_text(bound, settings.values[bound]) for bound in ("min", "max") if bound in settings.values}

    def is_above(one: str | None, other: str | None) -> bool:
        return engine.execute(f"SELECT ?::{kind} > ?::{kind}", [one, other]).fetchall() == [(True,)]

    least, most = resolved.get("min"), resolved.get("max")
    if is_above(least, most):
        settings.refuse("min", "That is above max.")
    if (least or most) and any(is_above(least, each) or is_above(each, most) for each in resolved.get("choices", ())):
        settings.refuse("choices", "Not all of them lie between min and max.")
    return resolved


def stand_in(resolved: dict[str, Any]) -> str:
    """SQL for some value that the parameter takes."""
    values = [*resolved.get("choices", ()), resolved.get("min"), resolved.get("max"), _sample_of(resolved["type"])]
    return f"CAST({sql_string(next(value for value in values if value is not None))} AS {resolved['type']})"
