"""Files that differ, in a folder or from one append to the next, keep their meaning in one table."""

import datetime
from pathlib import Path

import pyarrow as pa
import pytest

from duckseal.base.errors import DucksealError
from tests.harness.commands import ok
from tests.harness.datasets import WITH_KEY, parquet, rows, store

pytestmark = pytest.mark.usefixtures("keys")


def waits(count, unit):
    kind = pa.duration(unit)
    return {"wait": pa.array([count], kind), "steps": pa.array([[{"w": count}]], pa.list_(pa.struct({"w": kind})))}


def test_durations_get_the_tables_unit():
    parquet("t/a.parquet", waits(2, "s"))
    parquet("t/b.parquet", waits(2000, "ms"))
    store("t")
    store(pa.table({"wait": pa.array([None], pa.int64()), "n": [1]}), append=True)
    parquet("c.parquet", waits(2_000_000, "us"))
    store("c.parquet", append=True)
    store(pa.table(waits(2, "s")), append=True, allow_duplicates=True)
    assert rows("SELECT wait, steps[1].w FROM t WHERE n IS NULL") == [(2000, 2000)] * 4
    with pytest.raises(DucksealError, match=r"duration\[ns\].*duration\[ms\].*another --table"):
        store(pa.table(waits(1, "ns")), append=True)


@pytest.mark.parametrize("is_folder", [False, True])
@pytest.mark.parametrize("units", [("us", "ns"), ("ns", "ms")])
def test_zoned_times_in_two_precisions(units, is_folder):
    nanos = {"ms": 1_700_000_000_123_000_000, "us": 1_700_000_000_123_456_000, "ns": 1_700_000_000_123_456_789}
    for number, unit in enumerate(units):
        times = pa.array([nanos[unit]], pa.timestamp("ns", "Europe/Oslo")).cast(pa.timestamp(unit, "Europe/Oslo"))
        parquet(f"t/{number}.parquet", {"moment": times})
    for source in ["t"] if is_folder else ["t/0.parquet", "t/1.parquet"]:
        store(source, append=True)
    assert rows("SELECT epoch_ns(moment) FROM t ORDER BY 1") == sorted((nanos[unit],) for unit in units)
    assert rows("SELECT count(*) FROM t WHERE moment > '2023-11-14 22:13:20.1+00'") == [(2,)]


@pytest.mark.parametrize(("unit", "is_nested"), [("us", False), ("ns", False), ("us", True)])
def test_times_without_a_zone_among_zoned_ones(unit, is_nested):
    for name, zone in (("a", "UTC"), ("b", None)):
        times = pa.array([datetime.datetime(2024, 3, 1)], pa.timestamp(unit, zone))
        parquet(f"t/{name}.parquet", {"x": pa.ListArray.from_arrays([0, 1], times) if is_nested else times})
    with pytest.raises(DucksealError, match="--type x=TIMESTAMPTZ"):
        store("t")
    store("t/a.parquet")
    with pytest.raises(DucksealError, match="--type x=TIMESTAMPTZ"):
        store("t/b.parquet", append=True)
    store("t", overwrite=True, types={"x": "TIMESTAMPTZ" + "[]" * is_nested})
    assert rows("SELECT count(*), count(DISTINCT x) FROM t") == [(2, 1)]


def test_numbers_do_not_become_text_beside_another_files_text():
    parquet("t/a.parquet", {"n": [9]})
    parquet("t/b.parquet", {"n": ["100"]})
    with pytest.raises(DucksealError, match=r"BIGINT in some files and VARCHAR in others.*--type"):
        store("t")
    store("t", types={"n": "BIGINT"})
    assert rows() == [(9,), (100,)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("feb.zip", b"PK\3\4rest"),
        ("feb.xlsx", b"PK\3\4rest"),
        ("feb.xls", b"<table>"),
        ("_feb.csv", b"id,n\n2,2\n"),
        ("xab", b"2,2\n"),
        ("feb.csv", None),
    ],
)
def test_a_folder_leaves_out_no_rows_unasked(name, content):
    Path("t").mkdir()
    for other, text in {"jan.csv": "id,n\n1,1\n", "notes.txt": "hello", "~$feb.xlsx": "\0", "._jan.csv": "\0"}.items():
        Path("t", other).write_text(text)
    if content:
        Path("t", name).write_bytes(content)
    else:
        Path("t", name).symlink_to("unmounted")
    with pytest.raises(DucksealError, match=f"{name}.*--skip"):
        store("t")
    if name == "xab":
        ok("encrypt", "t", "set", *WITH_KEY, "--skip", "x*")
    else:
        store("t", skip=name)
    assert rows() == [(1, 1)]
