"""Sources that bring their own types: Arrow files, tables in memory, and DuckDB databases."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import duckdb
import pyarrow as pa

from duckseal.data.names import ByName, fold
from duckseal.data.parts import ArrowPart, ArrowRows, Part, QueryPart
from duckseal.data.sources import Input
from duckseal.data.workbench import Workbench, first_lines, without_hugeint
from duckseal.errors import DucksealError, suggest
from duckseal.quoting import sql_name, sql_string

_BATCH_ROWS = 65_536


def types_of(name: str, schema: Any, options: Mapping[str, Any], bench: Workbench) -> dict[str, str]:
    names = schema.names
    if not names or "" in names:
        raise DucksealError(f"{name} has no columns, or one without a name. Name each column.")
    for repeated in (name for name, times in Counter(map(fold, names)).items() if times > 1):
        raise DucksealError(f'{name} has two columns named "{repeated}". Rename one.')
    try:
        types = bench.types_from_pyarrow(schema, options, {})
    except pa.ArrowException as error:
        raise DucksealError(f"Parquet cannot hold a type in {name}: {error}. Convert that column first.") from None
    return dict(zip(names, types, strict=True))


def _as_table(source: Any) -> Any:
    if type(source).__module__.startswith("pandas"):
        return pa.Table.from_pandas(source.to_frame() if source.ndim == 1 else source)
    return source.to_table() if hasattr(source, "to_table") and hasattr(source, "scanner") else pa.table(source)


def object_part(source: Any, bench: Workbench) -> Part:
    """A pyarrow table or dataset, a pandas or Polars data frame, or anything else with Arrow's stream interface."""
    try:
        table = _as_table(source)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise DucksealError(
            f"The {type(source).__name__} cannot be made into an Arrow table: {error}. Give a path, a "
            "pyarrow table, or "
            "a data frame with one type in each column."
        ) from None
    rows = ArrowRows(table.schema, lambda: iter(table.to_batches(_BATCH_ROWS)))
    name = f"the {type(source).__name__}"
    return ArrowPart(name, types_of(name, table.schema, {}, bench), table.num_rows, rows, bench)


def arrow_file_part(file: Input, bench: Workbench) -> Part:
    def contents() -> Iterator[Any]:
        """The schema, and then each batch."""
        with pa.OSFile(str(file.path)) as stream:
            is_stream = stream.read(4) == b"\xff" * 4
            stream.seek(0)
            reader = pa.ipc.open_stream(stream) if is_stream else pa.ipc.open_file(stream)
            yield reader.schema
            yield from reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))

    def batches() -> Iterator[Any]:
        found = contents()
        next(found)
        yield from found

    try:
        schema, count = next(contents()), 0
        for batch in batches():
            batch.validate(full=True)
            count += batch.num_rows
    except (pa.ArrowException, OSError) as error:
        raise DucksealError(f"Cannot read the Arrow file {file.name}: {error}. Export it again.") from None
    return ArrowPart(file.name, types_of(file.name, schema, {}, bench), count, ArrowRows(schema, batches), bench)


def database_part(file: Input, asked: str | None, fallback: str | None, bench: Workbench) -> Part:
    """Without `asked`, it takes the only table, or the one named `fallback`."""
    try:
        bench.run(f"ATTACH {sql_string(file.path)} AS source (TYPE duckdb, READ_ONLY)")
    except duckdb.Error as error:
        raise DucksealError(
            f"Cannot open {file.name}: {first_lines(error)}. Close it elsewhere, and try again."
        ) from None
    listed = bench.run("SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = 'source'")
    tables = ByName(
        (name if schema == "main" else f"{schema}.{name}", (schema, name)) for schema, name in sorted(listed)
    )
    if asked is None and len(tables) == 1:
        asked = next(iter(tables))
    found = tables.get((asked or fallback or "").removeprefix("main."))
    if found is None:
        advice = suggest(asked or "", tables)
        raise DucksealError(f"Say which table of {file.name} to encrypt, with --from-table. {advice}")
    table = f"source.{sql_name(found[0])}.{sql_name(found[1])}"
    types = bench.types_of(table)
    columns = [
        f"{sql_name(name)}::{without_hugeint(kind)} AS {sql_name(name)}"
        if without_hugeint(kind) != kind
        else sql_name(name)
        for name, kind in types.items()
    ]
    stored = dict(zip(types, bench.types_from_duckdb(f"(SELECT {', '.join(columns)} FROM {table})"), strict=True))
    count = bench.run(f"SELECT count(*) FROM {table}")[0][0]
    return QueryPart(f'{file.name}, table "{found[1]}"', stored, count, table)
