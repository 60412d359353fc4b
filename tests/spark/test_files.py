"""Spark reads what duckseal writes. It needs Java and a large download, so `make test-spark` runs it."""

import os
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.harness.commands import ok
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.tables import people, rows_of

pytestmark = pytest.mark.only_in("spark")


def test_spark_reads_copies_datasets_and_rotated_files(con, keys):
    import pyspark
    from pyspark.sql import SparkSession

    con.register("people", people(5000))
    con.execute(
        "SET duckseal_write_keys = 'footer; pii: email'; COPY people TO 'copy' (FORMAT parquet, PARTITION_BY region)"
    )
    for codec in ("snappy", "zstd", "none"):
        pq.write_table(
            people(5000),
            f"{codec}.parquet",
            compression=codec,
            data_page_version="2.0",
            data_page_size=2000,
            write_page_index=True,
        )
        ok("encrypt", f"{codec}.parquet", "set", "--keys", keys, "--key", "footer", "--column-key", "finance=salary")
    masters = KEYS | {"new": os.urandom(32)}
    ok("keys", "rotate", "set", "--keys", write_keys(keys, masters), "--from", "finance", "--to", "new")
    del masters["finance"]

    jars = Path(pyspark.__file__).with_name("jars")
    client = Path(__file__).parents[2] / "docs/reference/KeyFileKms.java"
    subprocess.run(["javac", "-proc:none", "-cp", f"{jars}/*", "-d", "classes", client], check=True)
    settings = {
        "spark.driver.extraClassPath": str(Path("classes").absolute()),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.hadoop.parquet.crypto.factory.class": "org.apache.parquet.crypto.keytools.PropertiesDrivenCryptoFactory",
        "spark.hadoop.parquet.encryption.kms.client.class": "KeyFileKms",
        "spark.hadoop.duckseal.keys": str(write_keys(keys, masters)),
    }
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        for folder in ("copy", "set/snappy", "set/zstd", "set/none"):
            frame = spark.read.parquet(str(Path(folder).absolute())).select("id", "region", "email", "salary")
            assert [tuple(row) for row in frame.orderBy("id").collect()] == rows_of(people(5000)), folder
            assert [tuple(row) for row in frame.where("id = 4321 AND email = 'user004321@example.test'").collect()] == [
                rows_of(people(1, 4321))[0]
            ]

        pq.write_table(people(7), "few.parquet")
        ok(
            "encrypt",
            "few.parquet",
            "set",
            "--table",
            "snappy",
            "--keys",
            keys,
            "--key",
            "footer",
            "--overwrite",
            "--keep-old",
        )
        assert list(Path("set/_duckseal_aside").rglob("*.parquet"))
        replaced = spark.read.parquet(str(Path("set/snappy").absolute())).select("id")
        assert sorted(row.id for row in replaced.collect()) == list(range(7))
