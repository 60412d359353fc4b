"""Files in DuckDB's own encrypted format, which name no key."""

from pathlib import Path

import duckdb

from duckseal.data.schema import read_files
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing
from duckseal.quoting import glob_literal, sql_string


def reader_for(connection: duckdb.DuckDBPyConnection, ring: KeyRing, path: Path, protection: str) -> str:
    """The table function call that reads any Parquet file. Keys go into variables, never into SQL text."""
    if protection != "duckdb":
        return read_files([path])
    for number, secret in enumerate(ring.local_secrets()):
        connection.execute(f"SET VARIABLE key_{number} = ?", [secret])
        file = f"{{filename: {sql_string(glob_literal(path.absolute()))}, encryption_key: getvariable('key_{number}')}}"
        reader = f"read_parquet([{file}], hive_partitioning = false)"
        try:
            connection.execute(f"DESCRIBE FROM {reader}").fetchall()
        except duckdb.InvalidInputException:
            continue
        return reader
    raise DucksealError(
        f"{path} is in DuckDB's own format, and no key in the key file opens it. Add the key that add_parquet_key was "
        "given. If that was 16, 24 or 32 characters long, DuckDB took the characters themselves as the key."
    )
