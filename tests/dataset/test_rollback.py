"""The highest revision seen at each location is remembered."""

import shutil
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import duckseal
from duckseal.base.errors import DucksealError
from tests.harness.commands import ok, refused
from tests.harness.dataset_storage import at, copy_dataset, on_disk
from tests.harness.datasets import rows, store

pytestmark = [pytest.mark.any_storage, pytest.mark.usefixtures("keys")]
KEYS = ["--keys", "keys.toml"]


def add(n, destination="set", **options):
    return store(pa.table({"n": [n]}), destination, append=True, **options)


def put_in_place(copy):
    with on_disk("set"):
        shutil.rmtree("set")
    copy_dataset(copy, "set")


@pytest.fixture
def first():
    """Its revision is back in place, after two later ones."""
    stored = add(1)
    copy_dataset("set", "backup")
    add(2)
    add(3)
    put_in_place("backup")
    return stored


def test_no_command_opens_a_dataset_that_was_rolled_back(first):
    with pytest.raises(DucksealError, match=r"rolled back. Revision 3.*revision 1.*--digest.*duckseal forget"):
        rows()
    with pytest.raises(DucksealError, match="rolled back"):
        add(4)
    for command in (["inspect", at("set")], ["decrypt", at("set"), "plain"], ["vacuum", at("set")]):
        assert "rolled back" in refused(*command, *KEYS)
    assert "rolled back" in refused("sql", *KEYS, "--dataset", at("set"), "-c", "FROM t")


@pytest.mark.folder_only("a pragma reaches only the buckets that were named beforehand")
def test_nor_does_the_pragma(first, runtime):
    pragma = "PRAGMA duckseal_open_dataset('set')"
    assert "rolled back" in refused("sql", *KEYS, "--runtime", runtime, "-c", pragma)
    with pytest.raises(duckdb.InvalidInputException, match="rolled back"):
        duckseal.connect("keys.toml").execute(pragma)


def test_a_pin_accepts_it_and_no_number_is_used_twice(first):
    assert duckseal.connect("keys.toml", dataset=at("set"), digest=first.digest).sql("FROM t").fetchall() == [(1,)]
    with pytest.raises(DucksealError, match="rolled back"):
        rows()
    assert add(4, digest=first.digest).revision == 4
    assert rows() == [(1,), (4,)]


def test_forgetting_accepts_it(first):
    assert "is forgotten" in ok("forget", at("set"))
    assert rows() == [(1,)]


def test_a_reader_remembers_too(monkeypatch, tmp_path):
    add(1)
    copy_dataset("set", "backup")
    add(2)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "reader"))
    assert rows() == [(1,), (2,)]
    put_in_place("backup")
    with pytest.raises(DucksealError, match="rolled back"):
        rows()


def test_another_history_or_dataset_in_its_place_is_refused():
    add(1)
    copy_dataset("set", "fork")
    add(2)
    add(20, "fork")
    put_in_place("fork")
    with pytest.raises(DucksealError, match="another revision of that number"):
        rows()
    for n in range(3):
        add(n, "other")
    put_in_place("other")
    with pytest.raises(DucksealError, match="another dataset"):
        rows()


def test_a_dataset_that_vanished_is_not_begun_again_by_an_append():
    add(1)
    with on_disk("set"):
        shutil.rmtree("set")
    with pytest.raises(DucksealError, match="its catalog is gone"):
        add(2)
    store(pa.table({"n": [3]}))
    assert rows() == [(3,)]


@pytest.mark.folder_only("a bucket has no links")
def test_a_link_does_not_make_it_another_place(first):
    Path("link").symlink_to("set")
    with pytest.raises(DucksealError, match="rolled back"):
        duckseal.connect("keys.toml", dataset="link/")
    shutil.rmtree("set")
    Path("set").symlink_to("backup")
    with pytest.raises(DucksealError, match="rolled back"):
        rows()
