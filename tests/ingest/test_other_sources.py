"""Workbooks, Arrow files, standard input, DuckDB databases and tables in memory."""

import datetime
import gzip
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather as feather
import pytest

from duckseal.base.errors import DucksealError
from tests.harness.commands import DUCKSEAL, ok, refused
from tests.harness.datasets import WITH_KEY, parquet, rows, store, types
from tests.harness.pyarrow_files import arrow_read

pytestmark = pytest.mark.usefixtures("keys")


def test_a_workbook():
    book = openpyxl.Workbook()
    day, moment = datetime.date(2024, 3, 1), datetime.datetime(2024, 3, 1, 9, 30)
    for row in (
        ["Staff, as of March"],
        [],
        [None, "id", "zip", "rate", "typed", "day", "at", "ok", "note"],
        [None, 1, "01234", 1.234, "1,5", day, moment, True, ' a "b"\nc'],
        [None, 2, "98765", 1e-7, "2,25", day, day, False, None],
    ):
        book.active.append(row)
    book.create_sheet("Empty")
    book.save("t.xlsx")
    store("t.xlsx")
    assert rows() == [
        (1, "01234", 1.234, 1.5, day, moment, True, ' a "b"\nc'),
        (2, "98765", 1e-7, 2.25, day, datetime.datetime(2024, 3, 1), False, None),
    ]
    for row in (["n"], [7]):
        book["Empty"].append(row)
    book.save("t.xlsx")
    assert "--sheet: Sheet, Empty" in refused("encrypt", "t.xlsx", "set", *WITH_KEY, "--overwrite")
    ok("encrypt", "t.xlsx", "set", *WITH_KEY, "--replace-table", "--sheet", "empty")
    assert rows() == [(7,)]


@pytest.mark.parametrize("kind", ["feather", "stream", "memory"])
def test_arrow_keeps_its_types(kind):
    table = pa.table(
        {
            "wait": pa.array([5], pa.duration("ns")),
            "at": pa.array([1], pa.timestamp("ns", "Europe/Oslo")),
            "big": pa.array([10**60], pa.decimal256(70, 0)),
            "word": pa.array(["x"]).dictionary_encode(),
        }
    ).replace_schema_metadata({"owner": "me"})
    if kind == "feather":
        feather.write_feather(table, "t")
    elif kind == "stream":
        with pa.ipc.new_stream("t", table.schema) as writer:
            writer.write(table)
    store(table if kind == "memory" else "t", "t.parquet", table=None)
    back = arrow_read("t.parquet")
    assert (back.equals(table), back.schema.metadata[b"owner"]) == (True, b"me")


def test_data_frames_and_relations():
    frame = pd.DataFrame({"n": [1.5, None]}, index=pd.Index(["a", "b"], name="id"))
    stored = store(frame, column_keys={"pii": ["n"]})
    assert (stored.rows, stored.revision, len(stored.digest)) == (2, 1, 64)
    store(duckdb.sql("SELECT 2.5::DOUBLE AS n, 'c' AS id"), append=True)
    assert rows("FROM t ORDER BY id") == [(1.5, "a"), (None, "b"), (2.5, "c")]
    for source, message in ((pd.DataFrame({"n": [1, "x"]}), "one type in each column"), (7, "cannot be made into")):
        with pytest.raises(DucksealError, match=message):
            store(source, overwrite=True)
    with pytest.raises(DucksealError, match="--table"):
        store(frame, table=None)


@pytest.mark.parametrize("kind", ["csv.gz", "json", "parquet"])
def test_standard_input(kind):
    parquet("t.parquet", {"n": [1]})
    content = {"csv.gz": gzip.compress(b"n\n1\n"), "json": b'{"n": 1}', "parquet": Path("t.parquet").read_bytes()}
    subprocess.run([DUCKSEAL, "encrypt", "-", "set", *WITH_KEY, "--table", "t"], input=content[kind], check=True)
    assert rows() == [(1,)]


def test_a_table_of_a_duckdb_database():
    with duckdb.connect("my.db") as con:
        con.execute("CREATE TABLE t AS SELECT 10::HUGEINT ** 0 AS d, [1::HUGEINT << 100] AS h, 'a'::ENUM('a') AS e")
        con.execute("CREATE SCHEMA s; CREATE TABLE s.waits AS SELECT INTERVAL 1 MICROSECOND AS i")
    assert "--from-table. The choices are: t, s.waits" in refused("encrypt", "my.db", "set", *WITH_KEY)
    ok("encrypt", "my.db", "set", *WITH_KEY, "--from-table", "t")
    assert (types()["h"], rows()) == ("DECIMAL(38,0)[]", [(1, [Decimal(2**100)], "a")])
    assert "--type i=VARCHAR" in refused("encrypt", "my.db", "set", *WITH_KEY, "--from-table", "s.waits")
    ok("encrypt", "my.db", "set", *WITH_KEY, "--from-table", "s.waits", "--type", "i=VARCHAR")
    assert rows("FROM waits") == [("00:00:00.000001",)]


@pytest.mark.needs("strace")
def test_no_plaintext_reaches_a_disk():
    script = (
        "import duckseal, pyarrow as pa; table = pa.table({'secret'.upper(): ['marker'.upper()] * 3, 'p': [1, 2, 3]}); "
        "duckseal.encrypt(table, 'set', keys='keys.toml', key='footer', table='t', partition_by='p')"
    )
    trace = ["strace", "-f", "-y", "-s", "100000", "-e", "trace=write,pwrite64", "-o", "trace"]
    subprocess.run([*trace, sys.executable, "-c", script], check=True)
    written = "".join(line for line in Path("trace").read_text().splitlines() if f"<{Path.cwd()}/" in line[:200])
    assert ("PARE" in written, "MARKER" in written, "SECRET" in written) == (True, False, False)
    assert len(rows()) == 3


def test_a_relation_keeps_the_values_that_arrow_has_no_type_for():
    store(duckdb.sql("SELECT 123::BIGNUM AS n, '101'::BIT AS b, INTERVAL 3 DAY AS i, [7::UHUGEINT] AS u, 1.5 AS d"))
    assert rows("SELECT COLUMNS(*)::VARCHAR FROM t") == [("123", "101", "3 days", "[7]", "1.5")]


@pytest.mark.parametrize(
    ("value", "kind"),
    [("10:00:00+02", "TIMETZ"), (str(2**128 - 1), "UHUGEINT"), ("-1 day", "INTERVAL"), ("x", "UNION(s VARCHAR)")],
)
def test_what_parquet_cannot_hold_of_a_relation_is_refused_with_advice_that_works(value, kind):
    relation = duckdb.sql(f"SELECT '{value}'::{kind} AS v")
    with pytest.raises(DucksealError, match="--type v=VARCHAR"):
        store(relation)
    store(relation, types={"v": "VARCHAR"})
    assert rows() == [(value,)]


@pytest.mark.parametrize(
    "values",
    [
        [datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 5, 6)],
        [datetime.datetime(2024, 1, 1), pd.Timestamp("2024-01-01 00:00:00.123456789")],
        [datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)],
        [2**70, 1],
    ],
)
def test_a_data_frames_objects_are_stored_exactly_or_not_at_all(values):
    with pytest.raises(DucksealError, match="one type in each column"):
        store(pd.DataFrame({"v": pd.Series(values, dtype=object)}))


def test_a_named_index_and_categories_are_columns():
    frame = pd.DataFrame({"id": [100, 101], "day": [datetime.date(2024, 1, 1), None], "bin": pd.cut([1, 3], [0, 2, 4])})
    store(frame.set_index("id"))
    assert rows("SELECT id, day, bin.right FROM t") == [(100, datetime.date(2024, 1, 1), 2), (101, None, 4)]
    as_polars_has_it = pa.DictionaryArray.from_arrays([1, None, 0], pa.array(["x", "y"], pa.string_view()))
    store(pa.table({"c": as_polars_has_it}), replace_table=True)
    assert rows("FROM t") == [("y",), (None,), ("x",)]


def test_arrow_streams_that_follow_each_other():
    def joined(new_writer, *tables):
        with pa.OSFile("t.arrow", "wb") as file:
            for table in tables:
                with new_writer(file, table.schema) as writer:
                    writer.write_table(table)
        return "t.arrow"

    first, second = pa.table({"n": [1, 2]}), pa.table({"n": [3, 4]})
    store(joined(pa.ipc.new_stream, first, second))
    assert rows() == [(1,), (2,), (3,), (4,)]
    for new_writer, last in ((pa.ipc.new_stream, pa.table({"s": ["x"]})), (pa.ipc.new_file, second)):
        with pytest.raises(DucksealError, match="one after another"):
            store(joined(new_writer, first, last), overwrite=True)


def test_a_sheets_text_stays_text():
    book = openpyxl.Workbook()
    for row in (["item", "n"], ["1.10", 1], ["1.1", 2]):
        book.active.append(row)
    book.save("t.xlsx")
    store("t.xlsx")
    assert rows("FROM t") == [("1.10", 1), ("1.1", 2)]
    store("t.xlsx", overwrite=True, types={"item": "DOUBLE"})
    assert rows("SELECT item FROM t") == [(1.1,), (1.1,)]


def test_a_polars_frame_with_text_can_be_partitioned():
    import polars as pl

    frame = pl.DataFrame({"p": [1, 2], "s": ["a", None], "b": [b"x", b""], "l": [[{"t": "c"}], None]})
    store(frame, partition_by="p")
    assert rows() == frame.rows()


def test_a_relation_keeps_uuids_and_json():
    store(duckdb.sql("SELECT uuid() AS u, ['{}'::JSON] AS j"))
    assert types() == {"u": "UUID", "j": "JSON[]"}
