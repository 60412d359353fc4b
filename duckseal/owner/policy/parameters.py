"""Checks the types and limits of an approved query's parameters, and writes their values as DuckDB does."""

import re

import duckdb

from duckseal.base.quoting import shown_name, shown_value, sql_string
from duckseal.base.settings_models import TablePlace
from duckseal.dataset.names import fold
from duckseal.owner.policy.definitions import TABLE, Parameter
from duckseal.owner.policy.resolved import ResolvedParameter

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


def _type_of(engine: duckdb.DuckDBPyConnection, place: TablePlace, setting: str, written: str) -> str:
    try:
        kind = str(engine.dtype(written))
    except duckdb.Error:
        kind = ""
    if not _sample_of(kind):
        raise place.refusal(setting, written, _TYPES)
    return kind


def _table(engine: duckdb.DuckDBPyConnection, parameter: Parameter) -> ResolvedParameter:
    settings, place = parameter.settings, parameter.place.table("columns")
    for name in settings.columns:
        if not name or not name.isprintable() or list(map(fold, settings.columns)).count(fold(name)) > 1:
            raise place.fault(name, f"{shown_name(name)} cannot name a column, or names two. Rename it.")
    columns = tuple((name, _type_of(engine, place, name, kind)) for name, kind in settings.columns.items())
    return ResolvedParameter(parameter.name, TABLE, columns=columns, min_rows=settings.min_rows)


def resolve(engine: duckdb.DuckDBPyConnection, parameter: Parameter) -> ResolvedParameter:
    """`engine` is a plain DuckDB, as a server has when it checks arguments."""
    settings, place = parameter.settings, parameter.place
    if settings.is_table:
        return _table(engine, parameter)
    kind = _type_of(engine, place, "type", settings.type)

    def as_text(setting: str, value: object) -> str:
        written = str(value).lower() if isinstance(value, bool) else str(value)
        ((text,),) = engine.execute(f"SELECT TRY_CAST(? AS {kind})::VARCHAR", [written]).fetchall()
        is_exact = re.search("INT|DECIMAL", kind) and isinstance(value, float)
        if text is None or (is_exact and float(text) != value):
            raise place.fault(setting, f"{setting}: {shown_value(value)} is no value of type {kind}. Correct either.")
        return str(text)

    def is_above(one: str | None, other: str | None) -> bool:
        return engine.execute(f"SELECT ?::{kind} > ?::{kind}", [one, other]).fetchall() == [(True,)]

    choices = tuple(as_text("choices", choice) for choice in settings.choices)
    least = None if settings.min is None else as_text("min", settings.min)
    most = None if settings.max is None else as_text("max", settings.max)
    if is_above(least, most):
        raise place.refusal("min", settings.min, "That is above max.")
    if (least or most) and any(is_above(least, each) or is_above(each, most) for each in choices):
        raise place.refusal("choices", settings.choices, "Not all of them lie between min and max.")
    return ResolvedParameter(parameter.name, kind, choices, least, most)


def stand_in(parameter: ResolvedParameter) -> str:
    """SQL for some value that the parameter takes."""
    values = [*parameter.choices, parameter.min, parameter.max, _sample_of(parameter.type)]
    return f"CAST({sql_string(next(value for value in values if value is not None))} AS {parameter.type})"
