"""A table's declared order."""

import dataclasses
import datetime
import json
import re
from pathlib import Path
from random import Random

import pyarrow as pa
import pytest

import duckseal
from duckseal import DucksealError
from duckseal.cli import main
from duckseal.dataset import changing
from duckseal.dataset.order import OrderTerm, parse, spelled
from duckseal.dataset.table import Event
from duckseal.ingest.adopt import adopt
from duckseal.keys.ring import KeyRing
from tests.harness.dataset_storage import at, located
from tests.harness.datasets import as_other_readers_see, change, paths_of, rows, store, stored_catalog

pytestmark = [pytest.mark.any_storage, pytest.mark.usefixtures("keys")]
KEYED = ["--keys", "keys.toml"]


def visits(count=60, start=0):
    """In no order, with three to a day."""
    ids = [start + number * 7919 % count for number in range(count)]
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(n // 3) for n in ids]
    return pa.table({"id": ids, "day": days, "ward": [n % 2 for n in ids], "pay": [-n for n in ids]})


def alter(**options):
    return change(duckseal.alter, **options)


def compact(**options):
    return change(duckseal.compact, **options)


def declared():
    return spelled(stored_catalog().tables["t"].order)


def run(command, *options):
    return main([command, at("set"), "t", *KEYED, *options])


def shows_rank(column):
    """Also among the rows of one ward."""
    values = [value for ward, value in rows(f"SELECT ward, {column} FROM t") if ward == 0]
    return values == sorted(values)


def test_an_order_is_declared_shown_and_removed_without_touching_a_file(capsys):
    store(visits())
    before = stored_catalog().tables["t"]
    assert run("alter", "--order-by", "Month(DAY), id") == 0
    table = stored_catalog().tables["t"]
    assert table.to_json()["order"] == [{"column": "day", "unit": "month"}, {"column": "id"}]
    assert dataclasses.replace(table, order=()) == before
    assert not alter(order_by="month(day),id").is_committed
    assert change(duckseal.history)[0].action == "order"
    assert main(["inspect", at("set"), *KEYED]) == 0
    assert "its declared order is month(day), id" in capsys.readouterr().out
    assert main(["inspect", at("set"), *KEYED, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["dataset"]["tables"]["t"]["order"] == ["month(day)", "id"]
    assert run("alter", "--no-order") == 0
    assert "order" not in stored_catalog().tables["t"].to_json()
    assert len(duckseal.connect("keys.toml", dataset=at("set"), revision=2).sql("FROM t")) == 60


def test_a_columns_own_name_wins_and_mistakes_are_named():
    types = {"day": "DATE", "month(day)": "INTEGER", "a,b": "DATE"}
    assert parse(["month(day)", "week(a,b)"], types) == (OrderTerm("month(day)"), OrderTerm("a,b", "week"))
    for text, why in {
        "dya": "does not exist",
        "": "does not exist",
        "decade(day)": "no unit",
        "day DESC": "always ascending",
        "year(month(day))": "only a date or timestamp",
    }.items():
        with pytest.raises(DucksealError, match=why):
            parse([text], types)


def test_compact_sorts_what_is_out_of_order_and_nothing_else():
    store(visits(3000))
    before = rows()
    alter(order_by=["month(day)", "pay"])
    assert compact(file_size=20_000, dry_run=True).files_replaced == 1
    assert compact(file_size=20_000).files > 2
    in_files = [row for file in as_other_readers_see() for row in file.to_pylist()]
    assert in_files == sorted(in_files, key=lambda row: (row["day"].replace(day=1), row["pay"]))
    assert rows() == before and not compact(file_size=20_000).is_committed

    first = paths_of()
    store(visits(6, 2990), append=True)
    assert compact(file_size=20_000).files_replaced <= 3
    assert len(first & paths_of()) >= len(first) - 2 and not compact(file_size=20_000).is_committed
    assert compact().files == 1


def test_one_compact_is_enough_where_sorted_files_shrink():
    store(pa.table({"n": pa.array(Random(0).choices([None, *range(60)], k=30_000), pa.int8())}))
    alter(order_by="n")
    compact(file_size=5000)
    assert not compact(file_size=5000).is_committed
    assert rows("FROM t") == rows("FROM t ORDER BY n NULLS LAST")


def test_units_are_in_utc_within_each_partition():
    hours = [datetime.datetime(2020, 1, 31, 20) + datetime.timedelta(hours=n) for n in range(8)]
    columns = {
        "zoned": pa.array(hours, pa.timestamp("us", "Asia/Tokyo")),
        "fine": pa.array(hours, pa.timestamp("ns")),
        "n": range(7, -1, -1),
        "p": [0, 1] * 4,
    }
    store(pa.table(columns), partition_by="p")
    alter(order_by=["month(zoned)", "year(fine)", "n"])
    compact()
    assert [file["n"].to_pylist() for file in as_other_readers_see()] == [[5, 7, 1, 3], [4, 6, 0, 2]]


def test_a_table_that_sorting_would_round_is_only_put_together():
    for number in (2, 1):
        store(pa.table({"id": [number], "wait": pa.array([1], pa.duration("s"))}), append=True)
    alter(order_by="id")
    done = compact()
    assert done.files == 1 and "is not sorted" in done.notes[0]


def test_the_order_follows_its_columns():
    store(visits().append_column("tags", pa.array([[1]] * 60)))
    alter(order_by=["month(day)", "id"], rename={"id": "number"})
    assert declared() == "month(day), number"
    for asked in ({"drop_columns": "day"}, {"types": {"day": "VARCHAR"}}, {"order_by": "tags"}):
        with pytest.raises(DucksealError, match="cannot be ordered by"):
            alter(**asked)
    change(duckseal.restore, revision=1)
    assert declared() == "month(day), id"
    store(visits(3, 100), append=True)
    adopt(located(Path("set").absolute()), KeyRing(Path("keys.toml")), overwrite=True)
    assert declared() == "month(day), id"
    done = store(visits().drop_columns("day").rename_columns({"id": "ID"}), overwrite=True)
    assert declared() == "ID" and any("order is now ID" in note for note in done.notes)
    alter(drop_columns="id", order_by=[])
    assert declared() == ""


def test_no_commit_stores_an_order_that_cannot_hold():
    store(visits(), column_keys={"pii": "pay"})
    for term in (OrderTerm("gone"), OrderTerm("id", "month"), OrderTerm("pay")):
        with changing.changing(located(Path("set").absolute()), KeyRing(Path("keys.toml")), None) as each:
            each.catalog.tables["t"] = dataclasses.replace(each.catalog.tables["t"], order=(term,))
            with pytest.raises(DucksealError, match=re.escape(f'is ordered by "{term}"')):
                each.commit([Event("order", "t")])


def test_no_table_is_sorted_by_a_column_with_a_key():
    store(visits().append_column("home", pa.array([{"zip": 1}] * 60)), column_keys={"pii": ["pay", "home.zip"]})
    alter(order_by="id")
    for attempt in (
        lambda: alter(order_by=["id", "pay"]),
        lambda: compact(order_by="pay"),
        lambda: compact(order_by="home"),
        lambda: store(visits(), overwrite=True, column_keys={"pii": "id"}),
    ):
        with pytest.raises(DucksealError, match="would show its rank"):
            attempt()


def test_a_column_that_gets_a_key_no_longer_shows_in_the_places_of_the_rows():
    store(visits())
    alter(order_by=["ward", "pay"])
    sorted_at, before = compact().revision, rows()
    assert shows_rank("pay")
    assert run("rekey", "--column-key", "pii=pay", "--keep-old") == 0
    assert (declared(), shows_rank("ward"), shows_rank("pay"), rows()) == ("ward", True, False, before)
    change(duckseal.restore, revision=sorted_at)
    assert (declared(), shows_rank("pay"), rows()) == ("ward", False, before)


def test_sorting_again_leaves_nothing_of_an_earlier_sort_by_a_keyed_column(capsys):
    store(visits())
    compact(order_by="pay")
    assert run("rekey", "--column-key", "pii=pay") == 0
    assert "still show its rank" in capsys.readouterr().out
    compact(order_by="ward")
    assert not shows_rank("pay")
