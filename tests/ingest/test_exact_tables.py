"""Parquet sources, folders and partitions: nothing is lost or changed silently."""

import datetime
import shutil
import struct
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from duckseal.base.errors import DucksealError
from duckseal.ingest import read_back
from duckseal.ingest.write.writer import Writer
from tests.harness.commands import ok, refused, sql
from tests.harness.datasets import WITH_KEY, parquet, rows, store, types
from tests.harness.pyarrow_files import arrow_write
from tests.harness.tables import people, rows_of

pytestmark = pytest.mark.usefixtures("keys")


def decrypted():
    shutil.rmtree("plain", ignore_errors=True)
    ok("decrypt", "set", "plain", "--keys", "keys.toml")
    return sorted(Path("plain/t").rglob("*.parquet"))


def delicate():
    fields = [
        pa.field("big", pa.decimal256(76, 38), metadata={"PARQUET:field_id": "7"}),
        pa.field("wait", pa.duration("ns")),
        pa.field("at", pa.timestamp("ns")),
        pa.field("times", pa.list_(pa.timestamp("ns"))),
    ]
    values = [[Decimal("1" * 38 + "." + "2" * 38)], [5], [1_700_000_000_123_456_789], [[-1]]]
    return pa.table(values, schema=pa.schema(fields, {"owner": "me"}))


@pytest.mark.parametrize("int96", [False, True])
@pytest.mark.parametrize("why", ["partition", "gzip", "brotli", "lz4", "encrypted"])
def test_a_rewrite_keeps_all_that_the_file_says(why, int96):
    table, options = delicate(), {"use_deprecated_int96_timestamps": int96}
    if why in ("partition", "encrypted"):
        write = arrow_write if why == "encrypted" else pq.write_table
        write(table.append_column("p", pa.array(["a"])), "in.parquet", **options)
        store("in.parquet", partition_by="p")
    else:
        pq.write_table(table, "in.parquet", compression=why, data_page_version="2.0", **options)
        store("in.parquet")
    (file,) = map(pq.ParquetFile, decrypted())
    assert file.read().equals(table)
    assert (file.metadata.metadata[b"owner"], file.schema_arrow[0].metadata[b"PARQUET:field_id"]) == (b"me", b"7")
    assert (file.schema.column(2).physical_type == "INT96") == int96


def test_sparks_far_timestamps_survive_a_rewrite():
    far = [datetime.datetime(1, 1, 1, 0, 0, 1), datetime.datetime(9999, 12, 31, 23, 59, 59, 999999)]
    parquet("in.parquet", {"at": far, "p": [1, 1]}, use_deprecated_int96_timestamps=True, store_schema=False)
    store("in.parquet", partition_by="p")
    assert rows() == [(at, 1) for at in far]


def test_types_that_only_duckdb_writes_survive_a_rewrite():
    query = "SELECT INTERVAL 3 MONTH AS i, {a: 1}::VARIANT AS v, uuid() AS u, '[1]'::JSON AS j, 'a b' AS \"p é\""
    duckdb.execute(f"COPY ({query}) TO 'in.parquet'")
    store("in.parquet", partition_by="p é")
    assert rows("FROM t") == duckdb.execute("FROM 'in.parquet'").fetchall()
    duckdb.execute(f"COPY ({query}) TO 'ids.parquet' (FIELD_IDS 'auto')")
    with pytest.raises(DucksealError, match=r"would lose its field ids.*without --partition-by"):
        store("ids.parquet", partition_by="p é", overwrite=True)


@pytest.mark.parametrize("left_over", [3, 28, 200])
def test_a_footer_that_was_shortened_in_place(con, left_over):
    parquet("t.parquet", people())
    data = Path("t.parquet").read_bytes()
    length = struct.pack("<I", struct.unpack("<I", data[-8:-4])[0] + left_over)
    Path("t.parquet").write_bytes(data[:-8] + b"x" * left_over + length + b"PAR1")
    store("t.parquet")
    assert con.execute("FROM 't.parquet'").fetchall() == rows() == rows_of(people())
    with pytest.raises(duckdb.IOException, match="not encrypted"):
        con.execute("SET duckseal_require_authenticated = true; FROM 't.parquet'")


def test_a_folder_goes_by_content_and_names_what_it_leaves_out():
    for number, name in enumerate(["t/000000_0", "t/b.pq", "t/c.parquet.gzip", "elsewhere/d", "t/_old/e.parquet"]):
        parquet(name, {"n": [number]})
    Path("t/linked").symlink_to("../elsewhere")
    Path("t/again").symlink_to(".")
    Path("t/broken").symlink_to("nowhere")
    for name, content in (("_SUCCESS", b""), ("notes.txt", b"a,b"), ("logo.png", b"\x89PNG")):
        Path("t", name).write_bytes(content)
    notes = store("t").notes
    assert rows() == [(0,), (1,), (2,), (3,)]
    assert [note.split()[0] for note in notes] == ["t/_old", "t/again", "t/broken", "t/logo.png", "t/notes.txt"]


def test_adopt_goes_by_content_too():
    arrow_write(people(1), "set/t/000000_0")
    arrow_write(people(1, 1), "elsewhere/a.parquet")
    Path("set/t/linked").symlink_to("../../elsewhere")
    Path("set/t/notes.txt").write_text("hello")
    assert "set/t/notes.txt was left out" in ok("adopt", "set", "--keys", "keys.toml")
    assert rows() == rows_of(people(2))


@pytest.mark.parametrize(
    ("log", "name"), [("_delta_log/0.json", "Delta"), (".hoodie/x", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_folders_that_keep_deleted_rows_are_refused(log, name):
    arrow_write(people(), "lake/t/data/0.parquet")
    Path("lake/t", log).parent.mkdir()
    Path("lake/t", log).write_text("{}")
    for source in ("lake", "lake/t", "lake/t/data", "lake/t/*/*.parquet"):
        with pytest.raises(DucksealError, match=f"in {name} format"):
            store(source)
    assert f"in {name} format" in refused("adopt", "lake", "--keys", "keys.toml")


@pytest.mark.parametrize("name", ["my col", "größe", "a/b=c%d?", "_x", ".y"])
def test_any_name_and_value_can_be_a_partition(name):
    values = ["São Paulo", "a/b=c%41+?", "NULL", "", None, "__HIVE_DEFAULT_PARTITION__"]
    table = pa.table({"n": range(6), name: values})
    store(table, partition_by=[name])
    assert rows() == rows_of(table)
    assert rows(f"""SELECT n FROM t WHERE "{name}" = 'São Paulo'""") == [(0,)]
    decrypted()
    store("plain/t", append=True, allow_duplicates=True)
    assert rows() == sorted(2 * rows_of(table), key=lambda row: row[0])


def test_pyarrow_reads_the_partitions_too():
    table = pa.table({"n": [0, 1], "my größe": ["São Paulo", "a/b"]})
    store(table, partition_by="my größe")
    decrypted()
    assert ds.dataset("plain/t", partitioning="hive").to_table().sort_by("n") == table


def test_a_folder_and_its_files_may_both_have_the_column_if_they_agree():
    parquet("t/COL=x/a.parquet", {"col": ["x"], "v": [1]})
    store("t")
    assert (types(), rows()) == ({"col": "VARCHAR", "v": "BIGINT"}, [("x", 1)])
    parquet("t/COL=y/a.parquet", {"col": ["z"], "v": [1]})
    with pytest.raises(DucksealError, match="has other values"):
        store("t", overwrite=True)


def test_one_partition_keeps_its_column_and_can_be_appended():
    for month in (1, 2, 3):
        parquet(f"t/y=2024/m={month}/a.parquet", {"v": [month]})
    ok("encrypt", "t/y=2024/m=1/*.parquet", "set", *WITH_KEY)
    store("t/y=2024/m=2", append=True)
    store("t/y=2024/m=3/a.parquet", append=True)
    Path("csv/y=2025/m=4").mkdir(parents=True)
    Path("csv/y=2025/m=4/a.csv").write_text("v\n4\n")
    store("csv", append=True)
    assert rows() == [(1, 2024, 1), (2, 2024, 2), (3, 2024, 3), (4, 2025, 4)]


def test_files_whose_common_type_would_round_are_refused():
    parquet("t/a.parquet", {"n": [2**53 + 1]})
    parquet("t/b.parquet", {"n": [0.5]})
    with pytest.raises(DucksealError, match=r"a\.parquet has the BIGINT value .9007199254740993.*--type"):
        store("t")
    store("t", types={"n": "DECIMAL(20,1)"})
    assert rows() == [(Decimal("0.5"),), (2**53 + 1,)]


def test_nothing_is_committed_that_does_not_read_back(monkeypatch):
    store(people(1))
    parquet("bad.parquet", {"region": ["north"]}, compression="none", write_statistics=False)
    Path("bad.parquet").write_bytes(Path("bad.parquet").read_bytes().replace(b"north", b"n\xffrth"))
    with pytest.raises(read_back.Unreadable, match="cannot read these rows back"):
        store("bad.parquet", append=True)

    write = Writer.write
    monkeypatch.setattr(Writer, "write", lambda self: write(self) or self.written.pop())
    with pytest.raises(DucksealError, match="they have 2 rows, not 3"):
        store(people(3), overwrite=True, partition_by="region")
    assert sql("SELECT count(*) AS n FROM t", "--keys", "keys.toml", "--dataset", "set") == [{"n": 1}]
    assert len(list(Path("set/t").iterdir())) == 1
