"""The usual workaround, as a stand-in for DuckDB's shell: pyarrow decrypts, and hands Arrow to stock DuckDB."""

import csv
import json
import re
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.parquet import encryption

from duckseal.keys.ring import KeyRing


def main(folder: str, keys: str, bits: int, threads: int) -> None:
    secret = next(secret.reveal() for secret in KeyRing(Path(keys)).local_secrets() if len(secret) * 8 == bits)
    pa.set_cpu_count(threads)
    connection = duckdb.connect(config={"threads": threads})

    def open_file(path: Path) -> pq.ParquetFile:
        return pq.ParquetFile(path, decryption_properties=encryption.create_decryption_properties(secret))

    tables = {table.name: sorted(table.glob("*.parquet")) for table in Path(folder).iterdir() if table.is_dir()}
    columns = {name: open_file(paths[0]).schema_arrow.names for name, paths in tables.items()}
    sql = ""
    for line in sys.stdin:
        if not line.startswith(".print "):
            sql += line
            continue
        # As a careful user would, it decrypts only the columns that the query names.
        words = set(re.findall(r"\w+", sql))
        used = sorted(words.intersection(tables))
        for name in used:
            wanted = [column for column in columns[name] if column in words] or columns[name][:1]
            connection.register(name, pa.concat_tables(open_file(path).read(wanted) for path in tables[name]))
        if sql.strip():
            csv.writer(sys.stdout).writerows(connection.execute(sql).fetchall())
        for name in used:
            connection.unregister(name)
        print(line.removeprefix(".print "), end="", flush=True)
        sql = ""


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
