"""Stores that outlast their process, and follow their table's changes."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

import duckseal
from duckseal.dataset import catalog, local_copies
from duckseal.keys.ring import KeyRing
from tests.harness.commands import ok
from tests.harness.dataset_storage import at, on_disk, tampering
from tests.harness.datasets import change, paths_of, store, stored_catalog
from tests.harness.master_keys import only
from tests.harness.queries import info, one
from tests.harness.stores import blocks, flip_every_block, indexes, is_on_parquet
from tests.harness.tables import people

pytestmark = [pytest.mark.any_storage, pytest.mark.usefixtures("keys")]
STORES = Path("spill/stores")
CHECKSUM = "SELECT count(*), sum(hash(id, a)) FROM t"


def connect(resident=("*",), keys="keys.toml", **options):
    return duckseal.connect(keys, dataset=at("set"), resident=resident, config={"temp_directory": "spill"}, **options)


def reopen(con):
    assert con.execute(f"PRAGMA duckseal_open_dataset('{at('set')}', '', false, resident = ['*'])").fetchall() == []


def append(start, end):
    store(duckdb.sql(f"SELECT range AS id, hash(range) AS a FROM range({start}, {end})"), append=start > 0)


def checksum(con):
    return con.execute(CHECKSUM).fetchall()


def spoil(paths):
    """Their footers stay. Returns a function that mends them."""
    with tampering("set"):
        stored = {path: path.read_bytes() for path in (Path("set/t", name) for name in paths)}
        for path, content in stored.items():
            path.write_bytes(content[:4] + bytes(100) + content[104:])

    def mend():
        with tampering("set"):
            for path, content in stored.items():
                path.write_bytes(content)

    return mend


def test_the_next_connection_reads_only_what_was_appended_since():
    append(0, 300_000)
    connect().close()
    (first,) = blocks(STORES)
    before, earlier = first.read_bytes(), paths_of()
    append(300_000, 300_010)
    expected = checksum(connect([]))
    spoil(earlier)
    assert checksum(con := connect()) == expected
    assert (is_on_parquet(con, "t"), len(indexes(STORES)), first.read_bytes()) == (False, 1, before)
    names = sorted(STORES.iterdir())
    spoil(paths_of())
    assert (checksum(connect()), sorted(STORES.iterdir())) == (expected, names)


def test_many_appends_leave_few_files():
    append(0, 10)
    con = connect()
    for number in range(1, 9):
        append(number * 10, number * 10 + 10)
        reopen(con)
    assert (checksum(connect()), len(indexes(STORES))) == (checksum(connect([])), 1)
    assert len(blocks(STORES)) <= 3


def test_a_delete_and_a_merge_read_only_the_changed_files():
    for start in range(0, 600_000, 150_000):  # Each file ends inside a row group.
        append(start, start + 150_000)
    con = connect()
    merged = duckdb.sql("SELECT range AS id, 7::UBIGINT AS a FROM range(599990, 600005)")
    for edit in (
        lambda: change(duckseal.delete, where="id BETWEEN 150005 AND 150010"),
        lambda: store(merged, merge_on=["id"]),
        lambda: change(duckseal.delete, where="id = 3"),
    ):
        before = paths_of()
        edit()
        expected = checksum(connect([]))
        mend = spoil(before & paths_of())
        reopen(con)
        assert checksum(con) == checksum(connect()) == expected
        mend()


def test_a_store_keeps_no_bound_of_a_deleted_row():
    append(0, 1000)
    append(1000, 1010)
    con = connect()
    change(duckseal.delete, where="id > 1004")
    reopen(con)
    assert "1009" not in str(one(con, "SELECT stats(id) FROM t LIMIT 1"))
    assert "EMPTY" in str(con.execute("EXPLAIN FROM t WHERE id > 1004").fetchall()).upper()


@pytest.mark.parametrize("column", ["file_index", "rowid", "ROWID"])
def test_a_column_may_have_the_name_of_one_of_duckdbs_own(column):
    for start in (0, 10, 20):
        store(
            duckdb.sql(f"SELECT range AS id, 1 AS a, 1 AS {column} FROM range({start}, {start + 10})"), append=start > 0
        )
    con = connect()
    change(duckseal.delete, where="id = 13")
    reopen(con)
    assert con.execute("FROM t ORDER BY id").fetchall() == [(id, 1, 1) for id in range(30) if id != 13]


def test_a_store_has_the_declared_order():
    store(duckdb.sql("SELECT range AS id, DATE '2026-01-01' + (range % 360)::INT AS day FROM range(600000)"))
    change(duckseal.alter, order_by=["month(day)", "id"])
    con = connect()
    found = con.execute("SELECT month(day), id FROM t").fetchall()
    assert (len(found), found == sorted(found)) == (600_000, True)
    read = []
    for condition in ("day < '2026-02-01'", "true"):
        con = connect()
        con.execute(f"SELECT sum(hash(id, day)) FROM t WHERE {condition}").fetchall()
        read.append(info(con, "resident_bytes_read"))
    assert read[0] < read[1]


def _cut(path):
    path.write_bytes(path.read_bytes()[:-1])


def _flip(path, place):
    stored = bytearray(path.read_bytes())
    stored[place] ^= 1
    path.write_bytes(stored)


SPOILERS = {
    "index cut short": lambda: _cut(indexes(STORES)[0]),
    "index changed": lambda: _flip(indexes(STORES)[0], -100),
    "label changed": lambda: _flip(indexes(STORES)[0], 18),
    "blocks cut short": lambda: _cut(blocks(STORES)[0]),
    "blocks missing": lambda: blocks(STORES)[0].unlink(),
    "first block changed": lambda: _flip(blocks(STORES)[0], 4100),
    "blocks of another load": lambda: shutil.copy(blocks("other")[0], blocks(STORES)[0]),
}


@pytest.mark.parametrize("how", SPOILERS)
def test_a_store_that_the_host_has_changed_is_loaded_again(how):
    append(0, 1000)
    connect().close()
    STORES.rename("other")
    connect().close()
    (before,) = blocks(STORES)
    SPOILERS[how]()
    con = connect()
    assert (checksum(con), is_on_parquet(con, "t")) == (checksum(connect([])), False)
    assert len(blocks(STORES)) == 1
    assert not before.exists()


def test_the_host_cannot_change_a_block():
    append(0, 300_000)
    connect().close()
    con = connect()
    flip_every_block(blocks(STORES)[0])
    with pytest.raises(duckdb.IOException, match=r"the store of t.*altered, exchanged or replayed"):
        checksum(con)
    reopen(con)
    assert checksum(con) == checksum(connect()) == checksum(connect([]))


def test_a_store_of_another_revision_or_table_is_not_served():
    append(0, 10)
    store(duckdb.sql("SELECT range AS id, 1::UBIGINT AS a FROM range(10)"), table="u")
    connect().close()
    shutil.copytree(STORES, "earlier")
    change(duckseal.delete, where="id = 3")
    connect().close()
    for forged in indexes("earlier"):
        shutil.copytree("earlier", STORES, dirs_exist_ok=True)
        for index in indexes(STORES):
            shutil.copy(forged, index)
        assert checksum(connect()) == checksum(connect([]))
    assert one(connect(revision=2), "SELECT count(*) FROM t") == 10


def test_a_store_opens_only_with_the_keys_of_all_its_columns():
    store(people(), column_keys={"pii": ["email"]})
    connect().close()
    with pytest.raises(duckdb.Error, match="pii"):
        connect(keys=only("footer")).execute("SELECT count(DISTINCT email) FROM t").fetchall()


@pytest.mark.parametrize("purge", ["erase", "rekey"])
def test_a_store_of_erased_or_rekeyed_rows_goes_and_does_not_open_again(purge):
    append(0, 10)
    store(people(), table="other")
    duckseal.connect("keys.toml", dataset=at("set"), resident="*").close()
    connect(["t"]).close()
    shutil.copytree(STORES, "earlier")
    in_cache = len(indexes(local_copies.store_folder()))
    if purge == "erase":
        change(duckseal.delete, where="id = 3", erase=True)
    else:
        ok("rekey", at("set"), "t", "--keys", "keys.toml")
    assert len(indexes(local_copies.store_folder())) == in_cache - 1
    connect([]).close()
    assert list(STORES.iterdir()) == []

    connect(["t"]).close()
    ((index,), (loaded,)) = indexes(STORES), blocks(STORES)
    shutil.copytree("earlier", STORES, dirs_exist_ok=True)
    shutil.copy(indexes("earlier")[0], index)
    assert checksum(connect(["t"])) == checksum(connect([]))
    assert {path.name for path in blocks(STORES)}.isdisjoint({loaded.name, blocks("earlier")[0].name})


def test_an_erasure_ends_the_key_of_a_store_that_has_followed_the_delete():
    """No present file changes. So all else that the key follows from is still known, or is a small number."""
    append(0, 100)
    append(100, 110)
    con = connect()
    change(duckseal.delete, where="id = 103")
    reopen(con)
    shutil.copytree(STORES, "earlier")
    change(duckseal.delete, where="id = 103", erase=True)
    stored = stored_catalog()
    stored.purged, stored.revision = {}, stored.revision + 1
    with tampering("set"):
        Path("set", catalog.NAME).write_bytes(stored.sealed(KeyRing(Path("keys.toml"))))
    shutil.rmtree(STORES)
    shutil.copytree("earlier", STORES)
    spoil(paths_of())
    assert is_on_parquet(connect(), "t")


def test_a_dropped_table_leaves_no_store():
    append(0, 1000)
    duckseal.connect("keys.toml", dataset=at("set"), resident="*").close()
    in_cache = len(indexes(local_copies.store_folder()))
    ok("drop", at("set"), "t", "--keys", "keys.toml")
    assert len(indexes(local_copies.store_folder())) == in_cache - 1


def test_a_file_that_cannot_be_read_for_now_stays_and_one_that_is_no_store_goes():
    append(0, 1000)
    connect().close()
    (STORES / "out of reach.store").symlink_to("on/a/disk/that/is/not/mounted")
    (STORES / "garbage.store").write_text("It can be read, and it is not what a store begins with.")
    append(1000, 2000)
    connect().close()
    assert [path.name for path in STORES.iterdir() if path.name.startswith(("out", "garb"))] == ["out of reach.store"]


def test_two_builders_of_one_store_share_no_key_stream():
    append(0, 100_000)
    with on_disk("set"), ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: connect(), range(2)))
    assert checksum(both[0]) == checksum(both[1]) == checksum(connect()) == checksum(connect([]))
    STORES.rename("other")
    connect().close()
    one_start, other_start = (blocks(folder)[0].read_bytes()[4096:8192] for folder in (STORES, "other"))
    assert sum(a == b for a, b in zip(one_start, other_start, strict=True)) < 100
