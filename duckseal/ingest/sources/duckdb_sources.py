"""Sources in DuckDB's own types: a table of a database file, or a relation in Python."""

import re
from collections.abc import Mapping

import duckdb

from duckseal.base.errors import DucksealError, suggest
from duckseal.base.quoting import sql_name, sql_string
from duckseal.dataset.names import ByName
from duckseal.dataset.schema import leaves, without_hugeint
from duckseal.ingest.request import Request
from duckseal.ingest.sources import limits
from duckseal.ingest.sources.inputs import Input
from duckseal.ingest.sources.parts import Part, QueryPart, not_for_parquet
from duckseal.ingest.working_database import WorkingDatabase, first_lines
from duckseal.storage.gateway import shared as gateway

# These reach Arrow changed, or as bytes that only DuckDB understands.
_NOT_FOR_ARROW = r"\b(TIME WITH TIME ZONE|U?HUGEINT|BIGNUM|BIT|INTERVAL|UNION|UUID|JSON)\b"


def _cast(table: str, types: Mapping[str, str]) -> str:
    casts = ", ".join(f"{sql_name(name)}::{kind} AS {sql_name(name)}" for name, kind in types.items())
    return f"(SELECT * REPLACE ({casts}) FROM {table})" if types else table


def _fits_parquet(table: str, column: str, kind: str, stored: str, db: WorkingDatabase) -> bool:
    if kind == "INTERVAL":
        misfit = f"contains({column}::VARCHAR, '-')"
    elif kind != stored:
        misfit = f"{column} IS NOT NULL AND TRY_CAST({column} AS {stored}) IS NULL"
    else:
        return True
    try:
        return not db.run(f"SELECT 1 FROM {table} WHERE {misfit} LIMIT 1")
    except (duckdb.BinderException, duckdb.ConversionException):
        return False


def _part(name: str, table: str, request: Request, db: WorkingDatabase) -> Part:
    """Text is the way out for what Parquet cannot hold, so that cast comes before any other."""
    columns = ByName(db.types_of(table).items())
    limits.check_columns(name, sum(1 for _, kind in columns.items() for _ in leaves(kind)))
    as_text = [column for column, kind in request.types.items() if kind == "VARCHAR" and column in columns]
    table = _cast(table, {columns.spelling(column): "VARCHAR" for column in as_text if columns[column] != "BLOB"})
    types = db.types_of(table)
    narrowed = {column: without_hugeint(kind) for column, kind in types.items() if without_hugeint(kind) != kind}
    stored = dict(zip(types, db.types_from_duckdb(_cast(table, narrowed)), strict=True))
    for column, kind in types.items():
        if not _fits_parquet(table, sql_name(column), kind, stored[column], db):
            raise not_for_parquet(column, kind)
    return QueryPart(name, stored, db.run(f"SELECT count(*) FROM {table}")[0][0], table)


def needs_duckdb(relation: duckdb.DuckDBPyRelation) -> bool:
    return any(re.search(_NOT_FOR_ARROW, str(kind)) for kind in relation.types)


def relation_part(relation: duckdb.DuckDBPyRelation, request: Request, db: WorkingDatabase) -> Part:
    """It belongs to another database, so what Arrow would change crosses over as text."""
    types = {name: str(kind) for name, kind in zip(relation.columns, relation.types, strict=True)}
    if len(ByName(types.items())) < len(relation.columns):
        raise DucksealError("The relation has two columns of one name. Rename one.")
    as_text = {name: kind for name, kind in types.items() if re.search(_NOT_FOR_ARROW, kind)}
    columns = (f"{sql_name(name)}{'::VARCHAR' * (name in as_text)} AS {sql_name(name)}" for name in types)
    copy = db.register(relation.project(", ".join(columns)).to_arrow_table())
    return _part("the relation", _cast(copy, as_text), request, db)


def database_part(file: Input, request: Request, db: WorkingDatabase) -> Part:
    """Without --from-table, it takes the only table, or the one that --table names."""
    asked = request.from_table
    location = gateway.name_for_attach(file.path)
    db.refresh_keys()
    try:
        db.run(f"ATTACH {sql_string(location)} AS source (TYPE duckdb, READ_ONLY)")
    except duckdb.Error as error:
        raise DucksealError(
            f"Cannot open {file.name}: {first_lines(error)}. Close it elsewhere, and try again."
        ) from None
    listed = db.run("SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = 'source'")
    tables = ByName(
        (name if schema == "main" else f"{schema}.{name}", (schema, name)) for schema, name in sorted(listed)
    )
    if asked is None and len(tables) == 1:
        asked = next(iter(tables))
    found = tables.get((asked or request.table or "").removeprefix("main."))
    if found is None:
        advice = suggest(asked or "", tables)
        raise DucksealError(f"Say which table of {file.name} to encrypt, with --from-table. {advice}")
    table = f"source.{sql_name(found[0])}.{sql_name(found[1])}"
    return _part(f'{file.name}, table "{found[1]}"', table, request, db)
