"""Answers that DuckDB would take from a file's statistics, where those say more than is true."""

import math
from pathlib import Path

import pyarrow as pa
import pytest

import duckseal
from tests.harness.commands import ok, sql
from tests.harness.datasets import parquet, rows, store
from tests.harness.pyarrow_files import arrow_write
from tests.harness.queries import info

pytestmark = pytest.mark.usefixtures("keys")


@pytest.fixture(params=["t", "'set/t/*.parquet'"], ids=["dataset", "files"])
def relation(request):
    return request.param


def test_the_greatest_price_is_a_number(relation):
    Path("prices.csv").write_text("price\n4.10\n4.25\n5\n")
    store("prices.csv")
    query = f"SELECT max(price) AS most FROM {relation}"
    assert rows(query) == [(5,)]
    assert sql(query, "--keys", "keys.toml", "--dataset", "set") == [{"most": 5}]


@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.parametrize("kind", [pa.float16(), pa.float32(), pa.float64()], ids=str)
def test_a_nan_that_the_files_statistics_leave_out_is_found(relation, files, kind):
    for number in range(files):
        x = pa.array([1.0, math.nan, 2.0]).cast(kind)
        columns = {"id": [number] * 3, "x": x, "s": pa.StructArray.from_arrays([x], ["x"])}
        parquet(f"source/{number}.parquet", columns, write_page_index=True, max_rows_per_page=2)
    store("source")
    for x in ("x", "s.x"):
        for condition in (f"isnan({x})", f"{x} > 5", f"{x} = 'nan'"):
            assert rows(f"SELECT count(*) FROM {relation} WHERE {condition}") == [(files,)]
        assert rows(f"SELECT count(*) FROM {relation} WHERE {x} < 5") == [(2 * files,)]
        assert str(rows(f"SELECT min({x}), max({x}) FROM {relation}")) == "[(1.0, nan)]"


def test_a_float_after_a_nested_column_has_its_own_maximum(relation):
    store(pa.table({"pair": [{"a": 1, "b": 2}] * 2, "x": [1.5, 2.5], "y": [1.5, math.inf]}))
    assert rows(f"SELECT max(x) FROM {relation}") == [(2.5,)]
    assert rows(f"SELECT max(y) FROM {relation}") == [(math.inf,)]


def test_a_zero_keeps_its_sign(relation):
    store(pa.table({"up": [0.0, 1.0], "down": [-0.0, -1.0]}))
    assert str(rows(f"SELECT min(up), max(down) FROM {relation}")) == "[(0.0, -0.0)]"


def test_floats_that_were_measured_without_nan_are_skipped_and_answered_unread():
    parquet("source.parquet", {"x": [number + 0.5 for number in range(40_000)]}, row_group_size=4000)
    store("source.parquet")

    def decrypted_by(query, right):
        connection = duckseal.connect("keys.toml", dataset="set")
        assert connection.execute(query).fetchall() == [(right,)]
        return info(connection, "bytes_decrypted")

    assert decrypted_by("SELECT max(x) FROM t", 39_999.5) == 0
    assert decrypted_by("SELECT sum(x) FROM t WHERE x > 39999", 39_999.5) * 5 < decrypted_by(
        "SELECT sum(x) FROM t", 8e8
    )


def test_bounds_that_an_old_writer_found_by_signed_bytes_lose_no_row(relation):
    """The bytes are Thrift's, in the footer and in the page's header. They turn `max_value` and `min_value` into the
    deprecated `max` and `min`, in the order that parquet-java once gave them."""
    parquet("old.parquet", {"word": ["aa", "é"]}, use_dictionary=False, compression="none")
    today = b"\x36\x00\x28\x02%b\x18\x02aa\x11\x11" % "é".encode()
    once = b"\x18\x02aa\x18\x02%b\x16\x00\x41\x11" % "é".encode()
    content = Path("old.parquet").read_bytes()
    assert content.count(today) == 2
    Path("old.parquet").write_bytes(content.replace(today, once))
    store("old.parquet")
    assert rows(f"FROM {relation} WHERE word = 'aa'") == [("aa",)]
    assert rows(f"SELECT min(word), max(word) FROM {relation}") == [("aa", "é")]


def test_a_decrypted_copy_has_its_writers_statistics():
    arrow_write(pa.table({"x": [1.0, math.nan, 2.0]}), "t.parquet")
    ok("decrypt", "t.parquet", "plain.parquet", "--keys", "keys.toml")
    query = "SELECT stats_nan_count, max_is_exact FROM parquet_metadata('plain.parquet')"
    assert duckseal.connect().execute(query).fetchall() == [(None, True)]
