"""A table's columns, as DuckDB sees them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from duckseal.connection import open_with
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing
from duckseal.quoting import glob_literal, sql_string


@dataclass(frozen=True)
class Schema:
    # Name to SQL type.
    types: dict[str, str]
    partitions: tuple[str, ...] = ()
    # Whether the files differ in their columns.
    union_by_name: bool = False

    @classmethod
    def of_table(cls, table: dict[str, Any]) -> "Schema":
        partitions = tuple(column["name"] for column in table["columns"] if column["partition"])
        return cls({column["name"]: column["type"] for column in table["columns"]}, partitions, table["union_by_name"])

    def for_catalog(self) -> dict[str, Any]:
        columns = [
            {"name": name, "type": kind, "partition": name in self.partitions} for name, kind in self.types.items()
        ]
        return {"columns": columns, "union_by_name": self.union_by_name}


@contextmanager
def workbench(ring: KeyRing, spill: Path | None = None, aad_prefix: str = "") -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with bounded memory, whose errors become ours."""
    config = {"memory_limit": "2GB", "temp_directory": str(spill or ""), "TimeZone": "UTC"}
    try:
        with open_with(ring) as connection:
            for name, value in (config | {"duckseal_aad_prefix": aad_prefix}).items():
                connection.execute(f"SET {name} = {sql_string(value)}")
            yield connection
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        message = str(error).split("\n\n")[0].removeprefix("IO Error: ")
        advice = " Free some disk space and run the command again." if "No space left" in message else ""
        raise DucksealError(f"{message.rstrip('.')}.{advice}") from None


def read_files(paths: list[Path], options: str = "") -> str:
    files = ", ".join(sql_string(glob_literal(path.absolute())) for path in paths)
    return f"read_parquet([{files}], hive_partitioning = false{options})"


def types_of(described: list[Any]) -> dict[str, str]:
    """From the result of a DESCRIBE."""
    return {name: kind for name, kind, *_ in described}


def schema_of(connection: duckdb.DuckDBPyConnection, readers: list[str], partitions: dict[str, str]) -> Schema:
    """`readers` has a table function call for each file."""
    distinct = {
        tuple(types_of(connection.execute(f"DESCRIBE FROM {reader}").fetchall()).items()): reader for reader in readers
    }
    union = " UNION ALL BY NAME ".join(f"FROM {reader}" for reader in distinct.values())
    return Schema(
        types_of(connection.execute(f"DESCRIBE ({union})").fetchall()) | partitions,
        tuple(partitions),
        len(distinct) > 1,
    )


def column_paths(connection: duckdb.DuckDBPyConnection, schema: Schema) -> list[str]:
    """Each column, and the dotted path of each field of a struct."""

    def walk(path: str, kind: Any) -> Iterator[str]:
        yield path
        for name, child in kind.children if kind.id == "struct" else ():
            yield from walk(f"{path}.{name}", child)

    return [path for name, kind in schema.types.items() for path in walk(name, connection.sqltype(kind))]
