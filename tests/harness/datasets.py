"""Storing tables in the dataset `set` of the working folder, and reading them back."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import duckseal
from tests.harness.dataset_storage import at

WITH_KEY = ["--keys", "keys.toml", "--key", "footer"]


def parquet(path, columns, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)


def store(source, destination="set", **options):
    return duckseal.encrypt(source, at(destination), **{"keys": "keys.toml", "key": "footer", "table": "t", **options})


def rows(query="FROM t ORDER BY ALL", keys="keys.toml"):
    return duckseal.connect(keys, dataset=at("set")).execute(query).fetchall()


def types():
    return {name: kind for name, kind, *_ in rows("DESCRIBE t")}
