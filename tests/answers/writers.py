"""The ways in which a table's loads get into a dataset."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import duckseal
from duckseal.base.quoting import sql_string
from duckseal.ingest.adopt import adopt
from duckseal.keys.ring import KeyRing
from tests.answers.kinds import KINDS, ORDINARY
from tests.answers.tables import Load
from tests.harness.commands import ok
from tests.harness.pyarrow_files import arrow_write

ALL = frozenset(KINDS)
# DuckDB's own COPY rounds these to a DOUBLE.
IN_PARQUET = ALL - {"hugeint"}
# DuckDB gives Arrow these as other types, or as ones that pyarrow cannot write to Parquet or read back with nulls.
IN_ARROW = IN_PARQUET - {"array", "uuid", "json", "interval", "zoned time"}
# Polars has times only in nanoseconds.
IN_POLARS = IN_ARROW - {"time"}


@dataclass(frozen=True)
class Writer:
    name: str
    write: Callable[["Job"], object]
    kinds: frozenset[str]
    # If so, it writes an encrypted file for `adopt`. Otherwise it returns a source for `encrypt`.
    encrypts: bool = False
    # If so, `encrypt` is told the types.
    is_text: bool = False
    # If so, it is the command `duckseal encrypt` that stores the source, and not the Python function.
    by_command: bool = False
    can_partition: bool = True
    fewest_rows: int = 0
    most_rows: int = 10_000


@dataclass(frozen=True)
class Job:
    rng: Random
    stock: duckdb.DuckDBPyConnection
    load: Load
    # The file to write, if any, without its ending.
    stem: Path
    keys: Path
    keyed: list[str]

    def rows(self):
        return self.stock.table(self.load.relation)

    def arrow(self):
        return self.rows().to_arrow_table()

    def file(self, ending):
        return self.stem.with_suffix(ending)

    def copy(self, ending, options):
        self.stock.execute(f"COPY {self.load.relation} TO {sql_string(self.file(ending))} ({options})")
        return self.file(ending)

    def database(self):
        self.stock.execute(f"ATTACH {sql_string(self.file('.duckdb'))} AS other")
        self.stock.execute(f"CREATE TABLE other.rows AS FROM {self.load.relation}; DETACH other")
        return self.file(".duckdb")


WRITERS = []


def writer(kinds, **traits):
    def register(function):
        WRITERS.append(Writer(function.__name__, function, frozenset(kinds), **traits))
        return function

    return register


def _pyarrows_layout(rng, table):
    flat = [each.name for each in table.schema if pa.types.is_floating(each.type) or pa.types.is_string(each.type)]
    return {
        "row_group_size": max(table.num_rows // rng.choice([1, 2, 7]), 1),
        "max_rows_per_page": rng.choice([5, 50, 20_000]),
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "use_dictionary": rng.random() < 0.5,
        "write_statistics": rng.random() < 0.9,
        "write_page_index": rng.random() < 0.5,
        "store_decimal_as_integer": rng.random() < 0.5,
        "bloom_filter_options": {name: {"ndv": 100} for name in flat if rng.random() < 0.3},
    }


def _duckdbs_layout(rng):
    return (
        f"FORMAT parquet, ROW_GROUP_SIZE {rng.choice([2048, 100_000])}, PARQUET_VERSION {rng.choice(['V1', 'V2'])}, "
        f"DICTIONARY_SIZE_LIMIT {rng.choice([0, 1000])}"
    )


@writer(IN_ARROW, encrypts=True, can_partition=False)
def encrypted_by_pyarrow(job):
    table = job.arrow()
    # It would leave a column that has no key in plaintext.
    keys = {"pii": job.keyed, "footer": [name for name in table.column_names if name not in job.keyed]}
    layout = _pyarrows_layout(job.rng, table) | {"bloom_filter_options": None}
    arrow_write(table, job.file(".parquet"), keys if job.keyed else None, **layout)


@writer(IN_PARQUET, encrypts=True, can_partition=False)
def copy_with_write_keys(job):
    setting = f"footer; pii: {', '.join(job.keyed)}" if job.keyed else "footer"
    source = job.stem.parents[2] / job.stem.name
    database = Job(job.rng, job.stock, job.load, source, job.keys, job.keyed).database()
    with duckseal.connect(job.keys, database=database) as connection:
        connection.execute(f"SET duckseal_write_keys = {sql_string(setting)}")
        connection.execute(f"COPY rows TO {sql_string(job.file('.parquet'))} ({_duckdbs_layout(job.rng)})")


@writer(IN_ARROW)
def parquet_by_pyarrow(job):
    table = job.arrow()
    pq.write_table(table, job.file(".parquet"), **_pyarrows_layout(job.rng, table))
    return job.file(".parquet")


@writer(IN_PARQUET)
def parquet_by_duckdb(job):
    return job.copy(".parquet", _duckdbs_layout(job.rng))


@writer(IN_POLARS)
def parquet_by_polars(job):
    frame = pl.from_arrow(job.arrow())
    rows = max(len(frame) // job.rng.choice([1, 2, 7]), 1)
    frame.write_parquet(job.file(".parquet"), row_group_size=rows, data_page_size=job.rng.choice([64, 1 << 20]))
    return job.file(".parquet")


@writer(IN_ARROW)
def arrow_table(job):
    return job.arrow()


@writer(IN_ARROW)
def arrow_file(job):
    table = job.arrow()
    with job.rng.choice([pa.ipc.new_file, pa.ipc.new_stream])(job.file(".arrow"), table.schema) as file:
        file.write_table(table, job.rng.choice([100, 10_000]))
    return job.file(".arrow")


@writer(IN_ARROW)
def pandas_frame(job):
    return job.arrow().to_pandas(types_mapper=pd.ArrowDtype)


@writer(IN_POLARS)
def polars_frame(job):
    return pl.from_arrow(job.arrow())


@writer(ALL)
def relation(job):
    return job.rows()


@writer(ALL)
def duckdb_database(job):
    return job.database()


@writer(IN_ARROW)
def folder_of_files(job):
    table, folder = job.arrow(), job.stem
    folder.mkdir()
    cuts = sorted([0, table.num_rows, *(job.rng.randint(0, table.num_rows) for _ in range(2))])
    for number, (start, end) in enumerate(itertools.pairwise(cuts)):
        pq.write_table(table[start:end], folder / f"{number}.parquet", **_pyarrows_layout(job.rng, table))
    return folder


@writer(IN_POLARS)
def another_source_for_each_load(job):
    return job.rng.choice([parquet_by_pyarrow, parquet_by_duckdb, parquet_by_polars, arrow_table, relation])(job)


@writer(ORDINARY, is_text=True, fewest_rows=1, by_command=True)
def csv_file(job):
    return job.copy(".csv", f"FORMAT csv, DELIMITER {sql_string(job.rng.choice(',;|'))}")


@writer(ORDINARY, is_text=True, fewest_rows=1)
def json_file(job):
    lines = (json.dumps(row, default=str) + "\n" for row in job.arrow().to_pylist())
    job.file(".json").write_text("".join(lines))
    return job.file(".json")


@writer(ORDINARY, is_text=True, fewest_rows=1, most_rows=300)
def workbook(job):
    book = openpyxl.Workbook()
    for row in [job.rows().columns, *job.rows().fetchall()]:
        book.active.append(row)
    book.save(job.file(".xlsx"))
    return job.file(".xlsx")


def _encrypt_by_command(source, dataset, *, keys, key, table, column_keys, partition_by, types, append):
    options = [
        *(f"--column-key={name}={','.join(columns)}" for name, columns in column_keys.items()),
        *(f"--partition-by={name}" for name in partition_by),
        *(f"--type={name}={type}" for name, type in types.items()),
        *(["--append"] if append else []),
    ]
    ok("encrypt", source, dataset, "--keys", keys, "--key", key, "--table", table, *options)


def store(rng, stock, table, writer, dataset, keys):
    """Sources go beside the dataset."""
    folder = dataset / table.name if writer.encrypts else dataset.parent
    folder.mkdir(parents=True, exist_ok=True)
    for load in table.loads:
        keyed = [column.name for column in load.columns if column.name in table.keyed]
        source = writer.write(Job(rng, stock, load, folder / load.relation, keys, keyed))
        if writer.encrypts:
            continue
        # Unless it is told to widen a column, an append keeps the table's type if that holds the new values.
        typed = load.columns if writer.is_text else load.widened
        encrypt = _encrypt_by_command if writer.by_command else duckseal.encrypt
        encrypt(
            source,
            dataset,
            keys=keys,
            key="footer",
            table=table.name,
            column_keys={"pii": keyed} if keyed else {},
            partition_by=[table.partition.name] if table.partition else [],
            types={column.name: column.kind.type for column in typed},
            append=load is not table.loads[0],
        )
    if writer.encrypts:
        adopt(dataset, KeyRing(keys), table=table.name)
