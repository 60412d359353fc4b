"""Nothing is lost or doubled unless the owner asks for it."""

import datetime
import decimal
import gzip
import re
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import duckseal
from duckseal.base.errors import DucksealError
from tests.harness.commands import ok, refused
from tests.harness.dataset_storage import at, on_disk
from tests.harness.datasets import WITH_KEY, parquet, rows, store
from tests.harness.tables import people

pytestmark = [pytest.mark.any_storage, pytest.mark.usefixtures("keys")]


def days(*pairs):
    return pa.table({"day": [day and datetime.date(2026, 1, day) for day, _ in pairs], "n": [n for _, n in pairs]})


def numbers():
    return [n for (n,) in rows("SELECT n FROM t ORDER BY n")]


def test_a_retried_append_does_nothing_and_says_so():
    Path("a.csv").write_text("n\n1\n")
    append = ["encrypt", "a.csv", at("set"), *WITH_KEY, "--table", "t", "--append"]
    first = ok(*append)
    again = ok(*append)
    assert "Nothing was appended" in again and "--allow-duplicates" in again
    assert again.splitlines()[-1] == first.splitlines()[-1]
    ok(*append, "--allow-duplicates")
    assert numbers() == [1, 1]


def test_also_after_the_rows_were_packed_again_or_the_table_has_widened():
    Path("a.csv").write_text("n\n1\n2\n")
    frame = pa.table({"n": [3]})
    store("a.csv")
    store(frame, append=True)
    Path("b.csv.gz").write_bytes(gzip.compress(b"n\r\n2\r\n1\r\n"))
    assert store("b.csv.gz", append=True).is_repeat
    store(pa.table({"n": [0.5]}), append=True)
    assert store(frame, append=True).is_repeat and store("a.csv", append=True).is_repeat
    assert numbers() == [0.5, 1, 2, 3]


def test_a_growing_folder_adds_only_its_new_files():
    for n in (1, 2, 3):
        parquet(f"in/{n}.parquet", {"n": [n]})
        assert store("in", append=True).rows == 1
    assert store("in", append=True).is_repeat
    assert numbers() == [1, 2, 3]


def test_also_when_its_earlier_files_were_packed_or_exported_again():
    Path("text").mkdir()
    Path("text/1.csv").write_text("n\n1\n")
    parquet("typed/1.parquet", {"n": [10]})
    store("text")
    store("typed", append=True)
    store(duckseal.connect("keys.toml", dataset=at("set")).sql("FROM t ORDER BY n"), overwrite=True)
    Path("text/1.csv").unlink()
    Path("text/1.csv.gz").write_bytes(gzip.compress(b"n\n1\n"))
    Path("text/2.csv").write_text("n\n2\n")
    parquet("typed/1.parquet", {"n": [10]}, compression="zstd")
    parquet("typed/2.parquet", {"n": [20]})
    store("text", append=True)
    store("typed", append=True)
    assert numbers() == [1, 2, 10, 20]


def write_feed(name, *values):
    Path("in").mkdir(exist_ok=True)
    Path("in", name).write_text("day,n\n" + "".join(f"{n // 10},{n}\n" for n in values))
    return f"in/{name}"


def test_rows_that_were_replaced_since_are_not_taken_for_stored():
    main, late, other = write_feed("main.csv", 10), write_feed("late.csv", 11), write_feed("other.csv", 20)
    store(main, partition_by="day")
    store(late, append=True)
    store(other, append=True)
    store(main, replace_partitions=True)
    assert store(other, append=True).is_repeat
    with pytest.raises(DucksealError, match=r"late.csv before, and has since lost.*--allow-duplicates.*--skip"):
        store("in", append=True)
    store(late, append=True, allow_duplicates=True)
    assert store("in", append=True).is_repeat
    assert numbers() == [10, 11, 20]


@pytest.mark.parametrize("query", ["FROM t", "FROM t WHERE false", "SELECT 5 AS day, 50 AS n"])
def test_after_a_data_frame_has_replaced_the_table_its_rows_decide(query):
    write_feed("a.csv", 10, 11)
    store("in")
    frame = duckseal.connect("keys.toml", dataset=at("set")).sql(query).df()
    store(frame, overwrite=True, allow_empty=True)
    write_feed("b.csv", 20)
    store("in", append=True)
    assert numbers() == [10, 11, 20, *[50] * ("50" in query)]


def test_a_copy_of_a_table_knows_what_that_was_given():
    write_feed("a.csv", 10)
    store("in", table="first")
    store(at("set/first"), types={"day": "VARCHAR"})
    write_feed("b.csv", 20)
    store("in", append=True)
    assert numbers() == [10, 20]


def test_a_new_file_like_one_that_is_still_there_is_added_and_one_that_has_grown_is_refused():
    for name in ("a.csv", "b.csv"):
        write_feed(name, 10)
        store("in", append=True)
    assert store("in", append=True).is_repeat
    write_feed("b.csv", 10, 11)
    for source in ("in", "in/b.csv"):
        with pytest.raises(DucksealError, match=r"b.csv has grown"):
            store(source, append=True)
    assert numbers() == [10, 10]


def wide(last_digit):
    return pa.table({"a": pa.array([decimal.Decimal("1" * 44 + last_digit)], pa.decimal256(45))})


def test_wide_decimals_that_duckdb_rounds_alike_are_no_repeat():
    for digit in "12":
        parquet("a.parquet", wide(digit))
        assert not store("a.parquet", append=True).is_repeat
    assert not store(wide("3"), append=True).is_repeat


@pytest.mark.parametrize("table", [wide("1"), pa.table({"a": pa.array([5], pa.duration("ms"))})])
def test_a_relation_rewrites_nothing_that_sql_sees_inexactly(table):
    store(table)
    relation = duckseal.connect("keys.toml", dataset=at("set")).sql("FROM t")
    with pytest.raises(DucksealError, match="does not see exactly"):
        store(relation, overwrite=True)
    assert store(relation, "other", types={"a": "DOUBLE"}).rows == 1


@pytest.mark.parametrize("place", [{}, {"destination": "a.parquet", "table": None}])
def test_an_error_message_replaces_no_table(place):
    store(people(2), **place)
    Path("feed.json").write_text('{"error": "rate limited"}')
    with pytest.raises(DucksealError, match=r"none of the columns.*--replace-table"):
        store("feed.json", overwrite=True, **place)
    assert store("feed.json", replace_table=True, **place).rows == 1


@pytest.mark.folder_only("it changes files by their paths")
@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda files: files[0].unlink(), "but missing"),
        (lambda files: shutil.copy(*files), "not a file that the catalog"),
        (lambda files: parquet("set/t/planted.parquet", {"n": [3]}), "is not encrypted|not a file that the catalog"),
    ],
)
def test_a_tables_folder_as_a_source_is_checked_against_its_catalog(harm, message):
    for n in (1, 2):
        store(pa.table({"n": [n]}), append=True)
    assert store("set/t", "whole").rows == 2
    harm(sorted(Path("set/t").iterdir()))
    for source in ("set/t", "set/t/*.parquet"):
        with pytest.raises(DucksealError, match=message):
            store(source, "copy")
    assert re.search(message, refused("decrypt", "set/t", "plain", "--keys", "keys.toml"))


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        (days((1, 7)), days((2, 7)), {"partition_by": "day"}),
        (pa.table({"k": [1], "a": [7]}), pa.table({"k": [1], "b": [7]}), {}),
        (*(pa.table({"a": pa.array([value], pa.list_(pa.int8()))}) for value in ([], None)), {}),
        (*(pa.table({"a": pa.DictionaryArray.from_arrays([0], [word])}) for word in "xy"), {}),
        (*(pa.table({"a": pa.array([n], pa.duration(unit))}) for n, unit in ((1, "s"), (1000, "ms"))), {}),
        (*(pa.table({"a": pa.array([0], pa.timestamp(unit, "UTC"))}) for unit in ("us", "ns")), {}),
    ],
    ids=["another day", "another column", "empty or null", "another dictionary", "another unit", "precision"],
)
def test_rows_that_only_look_alike_are_appended(first, second, options):
    store(first, **options)
    assert not store(second, append=True).is_repeat
    assert rows("SELECT count(*) FROM t") == [(2,)]


def test_parquet_files_that_differ_only_in_the_middle_are_two():
    values = list(range(400_000))
    for name in ("a", "b"):
        values[200_000] += 1
        parquet(f"{name}.parquet", {"n": values}, compression="none", use_dictionary=False, write_statistics=False)
        assert not store(f"{name}.parquet", append=True).is_repeat


def test_a_repeat_does_not_pass_for_a_new_key():
    store(people(1))
    with pytest.raises(DucksealError, match="rekey"):
        store(people(1), append=True, column_keys={"pii": "email"})


@pytest.mark.parametrize("layout", [{"partition_by": "day"}, {}])
def test_reloading_one_day_has_two_meanings(layout):
    store(days((1, 1), (2, 2), (2, 3), (None, 4)), partition_by="day")
    with pytest.raises(DucksealError, match=r"delete 2 partitions.*--replace-partitions.*--replace-table"):
        store(days((2, 20)), overwrite=True, **layout)
    assert numbers() == [1, 2, 3, 4]
    store(days((2, 20), (3, 30)), overwrite=True, replace_partitions=True, **layout)
    store(days((None, 40)), replace_partitions=True, **layout)
    assert numbers() == [1, 20, 30, 40]
    with on_disk("set"):
        assert len(list(Path("set/t").rglob("*.parquet"))) == 4
    store(days((1, 5), (2, 6), (3, 7), (None, 8)), overwrite=True, partition_by="day")
    store(days((2, 9)), replace_table=True, **layout)
    assert numbers() == [9]


def test_partitions_match_by_value_and_in_all_their_columns():
    store(pa.table({"a": [1, 1, 2], "b": ["x/y", "z", "z"], "n": [1, 2, 3]}), partition_by=["a", "b"])
    store(pa.table({"a": [1.0, 1.5], "b": ["x/y", "z"], "n": [10, 15]}), replace_partitions=True)
    assert numbers() == [2, 3, 10, 15]


def test_a_table_that_had_no_partitions_loses_no_day_either():
    store(days((1, 1), (2, 2)))
    with pytest.raises(DucksealError, match="day = 2026-01-01"):
        store(days((2, 20)), overwrite=True, partition_by="day")
    with pytest.raises(DucksealError, match="no partitions to replace"):
        store(days((2, 20)), replace_partitions=True)
    store(days((1, 10), (2, 20)), overwrite=True, partition_by="day")


def test_replaced_partitions_can_be_kept_for_readers():
    store(days((1, 1), (2, 2)), partition_by="day")
    reader = duckseal.connect("keys.toml", dataset=at("set"))
    store(days((2, 20)), replace_partitions=True, keep_old=True)
    assert reader.execute("SELECT n FROM t ORDER BY n").fetchall() == [(1,), (2,)]
    assert "Deleted 1 old file" in ok("vacuum", at("set"), "--keys", "keys.toml")
    assert numbers() == [1, 20]


@pytest.mark.parametrize("place", [{}, {"destination": "a.parquet", "table": None}])
@pytest.mark.parametrize("how", ["overwrite", "replace_table"])
def test_a_source_without_rows_replaces_none(place, how):
    store(people(2), **place)
    with pytest.raises(DucksealError, match="--allow-empty"):
        store(people(2).slice(0, 0), **place, **{how: True})
    assert store(people(2).slice(0, 0), allow_empty=True, **place, **{how: True}).rows == 0


@pytest.mark.parametrize("source", ["t", "copied"])
def test_a_relation_knows_its_revision(source):
    store(pa.table({"n": [1]}))
    con = duckseal.connect("keys.toml", dataset=at("set"))
    con.execute("CREATE TABLE copied AS FROM t")
    query = f"SELECT n + 10 AS n FROM {source}"
    latest = store(pa.table({"n": [2]}), append=True)
    with pytest.raises(DucksealError, match="at revision 1, and it has changed"):
        store(con.sql(query), overwrite=True)
    with pytest.raises(DucksealError, match="it has changed"):
        store(con.sql("FROM range(3) r(n) ANTI JOIN t USING (n)"), append=True)
    assert numbers() == [1, 2]
    store(con.sql(query), overwrite=True, digest=latest.digest)
    store(con.sql("SELECT 5 AS n"), overwrite=True)
    con = duckseal.connect("keys.toml", dataset=at("set"))
    store(pa.table({"other": [1]}), table="u")
    store(con.sql("SELECT n + 1 AS n FROM t"), overwrite=True)
    assert numbers() == [6]


@pytest.mark.parametrize(
    "place", ["set/t", "set/t/deeper", "set/t/a.parquet", "set/u", "set/_duckseal_aside/a.parquet"]
)
def test_nothing_is_put_inside_a_table_and_no_dataset_inside_another(place):
    store(people(1))
    with pytest.raises(DucksealError, match="inside the dataset"):
        store(people(1, 1), place, **({"table": None} if place.endswith("parquet") else {"append": True}))
    assert "inside the dataset" in refused("adopt", at("set/t"), "--keys", "keys.toml")


@pytest.mark.folder_only("links and plaintext are local")
def test_nor_through_a_link_nor_the_other_way_round_nor_in_plaintext():
    store(people(1), "lake/t")
    Path("link").symlink_to("lake/t/t")
    with pytest.raises(DucksealError, match='folder of its table "t"'):
        store(people(1, 1), "link", append=True)
    with pytest.raises(DucksealError, match="a dataset of its own"):
        store(people(1), "lake")
    assert "inside the dataset" in refused("decrypt", "lake/t", "lake/t/plain", "--keys", "keys.toml")


def test_todays_file_does_not_become_a_table_of_its_own():
    for day in (1, 2):
        Path(f"day{day}.csv").write_text(f"n\n{day}\n")
    store("day1.csv")
    with pytest.raises(DucksealError, match="Say with --table"):
        store("day2.csv", table=None, append=True)


def test_a_single_file_keeps_the_column_of_its_sources_folder():
    parquet("in/day=3/a.parquet", {"n": [1]})
    assert store("in/day=3/a.parquet", "a.parquet", table=None).schema.types == {"n": "BIGINT", "day": "BIGINT"}
    assert store("in/day=3/a.parquet", "out/day=3/a.parquet", table=None).schema.types == {"n": "BIGINT"}
    shutil.rmtree("in")
    con = duckseal.connect("keys.toml", data=[at(".")])
    assert con.execute("FROM read_parquet(?)", [str(at("a.parquet"))]).fetchall() == [(1, 3)]
