"""`duckseal keys remove` refuses whatever could lose data."""

import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import duckseal
from duckseal.base import durable
from duckseal.cli import main
from duckseal.dataset import catalog, key_needs
from duckseal.keys.key_file import add_keys
from duckseal.keys.ring import KeyRing
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.pyarrow_files import arrow_write
from tests.harness.queries import one
from tests.harness.tables import people

ROWS = pa.table({"id": [1, 2], "email": ["a", "b"]})


@pytest.fixture(autouse=True)
def own_memory(keys, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("DUCKSEAL_KEYS", str(keys))


@pytest.fixture
def refusal(capsys):
    def run(*arguments):
        before = Path("keys.toml").read_bytes()
        capsys.readouterr()
        assert main(["keys", "remove", *map(str, arguments)]) == 1
        assert Path("keys.toml").read_bytes() == before
        return capsys.readouterr().err

    return run


def removes(*arguments):
    assert main(["keys", "remove", *map(str, arguments)]) == 0
    return [key.id for key in KeyRing(Path("keys.toml")).keys]


def store(where="set", rows=ROWS, **options):
    duckseal.encrypt(rows, where, **{"key": "footer", "table": "t", "column_keys": {"pii": ["email"]}} | options)


def rotate(old, new):
    assert main(["keys", "rotate", "set", "--from", old, "--to", new]) == 0


def test_a_key_goes_once_the_dataset_has_left_it(refusal):
    store()
    assert '"footer" is needed by the catalog of set' in refusal("footer", "--dataset", "set")
    assert 'the column "email" of table "t"' in refusal("finance", "pii", "--dataset", "set")
    assert 'the column "email"' in refusal("pii", "--dataset", "set", "--allow-unchecked")
    rotate("pii", "finance")
    assert removes("pii", "--dataset", "set") == ["finance", "footer"]
    assert one(duckseal.connect(dataset="set"), "SELECT max(email) FROM t WHERE email > 'a'") == "b"


def test_the_key_of_an_absent_column_stays(refusal):
    store()
    store(rows=ROWS.select(["id"]), column_keys=None, replace_table=True)
    assert catalog.load(Path("set"), KeyRing(Path("keys.toml")))[0].keys_of_files() == {"footer"}
    assert 'the column "email"' in refusal("pii", "--dataset", "set")


def test_files_that_are_kept_aside_keep_their_keys(refusal):
    store()
    store(table="other", column_keys=None)
    assert main(["drop", "set", "t", "--keep-old"]) == 0
    assert "duckseal vacuum" in refusal("pii", "--dataset", "set")
    assert main(["vacuum", "set"]) == 0
    assert "pii" not in removes("pii", "--dataset", "set")


def test_an_unfinished_rotation_keeps_the_old_key(refusal):
    store()
    shutil.copytree("set/t", "before")
    rotate("pii", "finance")
    shutil.copytree("before", "set/t", dirs_exist_ok=True)
    assert '"pii" is needed by the footer of set/t/' in refusal("pii", "--dataset", "set")


def test_single_files_and_files_that_no_catalog_lists(refusal):
    store(column_keys=None)
    arrow_write(people(), "set/.hidden/no_ending", {"pii": ["email"]})
    assert "needed by set/.hidden/no_ending" in refusal("pii", "--dataset", "set")
    assert "needed by" in refusal("pii", "--dataset", "set/t")
    Path("set/.hidden/no_ending").rename("one.parquet")
    assert "needed by one.parquet" in refusal("pii", "--dataset", "set", "one.parquet")
    assert removes("finance", "--dataset", "set", "--dataset", "one.parquet") == ["footer", "pii"]


def test_what_cannot_be_read_is_not_taken_to_need_nothing(refusal):
    store()
    arguments = ["finance", "--allow-unchecked", "--dataset"]
    Path("empty").mkdir()
    assert "does not exist" in refusal(*arguments, "typo")
    assert "no encrypted Parquet file" in refusal(*arguments, "empty")
    duckseal.encrypt(ROWS, "foreign.parquet", keys=write_keys("other.toml", {"x": bytes(16)}), key="x")
    assert "no telling which keys" in refusal(*arguments, "foreign.parquet")
    with durable.locked(Path("set")):
        assert "is changing it" in refusal(*arguments, "set")
    Path("set/disk").symlink_to("unmounted")
    assert "broken link" in refusal(*arguments, "set")
    Path("set/disk").unlink()
    earlier = Path("set", catalog.NAME).read_bytes()
    store(table="second")
    next(Path("set/second").iterdir()).write_bytes(b"cut")
    assert "cannot be checked" in refusal(*arguments, "set")
    Path("set", catalog.NAME).write_bytes(earlier)
    assert "rolled back" in refusal(*arguments, "set")
    Path("set", catalog.NAME).unlink()
    assert "which is gone" in refusal(*arguments, "set")


def test_data_that_the_user_forgot_to_name(refusal):
    store(column_keys=None)
    store("second")
    duckseal.encrypt(ROWS, "one.parquet", key="finance")
    assert "second" in refusal("pii", "--dataset", "set")
    assert "one.parquet" in refusal("finance", "--allow-unchecked")
    Path("second").rename("moved")
    assert "duckseal forget" in refusal("pii", "--dataset", "set")
    assert main(["forget", "second"]) == 0
    assert removes("pii", "--dataset", "set") == ["finance", "footer"]


def test_another_key_files_key_of_the_same_id_is_no_obstacle():
    store(column_keys=None)
    store("second", keys=write_keys("other.toml", {"footer": bytes(16), "pii": bytes(24)}))
    assert removes("pii", "--dataset", "set") == ["finance", "footer"]


def test_datasets_that_only_the_memory_of_revisions_knows(refusal):
    store(column_keys=None)
    store("second")
    shutil.rmtree("state/duckseal/key-uses")
    assert "1 other dataset whose place" in refusal("finance", "--dataset", "set")
    assert removes("finance", "--dataset", "set", "second") == ["footer", "pii"]


def test_slips_without_a_dataset(refusal):
    assert "--allow-unchecked" in refusal("pii")
    assert 'Did you mean "pii"' in refusal("finance", "pi", "--allow-unchecked")
    assert KEYS["pii"].hex() not in refusal(f"hex:{KEYS['pii'].hex()}", "--allow-unchecked")
    assert "none left" in refusal(*KEYS, "--allow-unchecked")
    assert removes("pii", "pii", "--allow-unchecked") == ["finance", "footer"]


def test_comments_and_a_link_stay():
    lines = [b"# caf\xe9", b"[keys] # ours", b"# about a", b"'a.b' = 'hex:" + b"11" * 16 + b"' # until May"]
    lines += [b"  c = 'hex:" + b"22" * 16 + b"'", b"d = 'base64:" + b"A" * 22 + b"==' # stays", b"# the end"]
    Path("keys.toml").rename("real.toml").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(lines))
    Path("keys.toml").symlink_to("real.toml")
    assert removes("a.b", "c", "--allow-unchecked") == ["d"]
    assert Path("keys.toml").is_symlink()
    assert Path("real.toml").read_bytes().splitlines() == [*lines[:3], b'# "a.b" (removed): until May', *lines[5:]]
    assert Path("real.toml").stat().st_mode & 0o777 == 0o600


def test_the_key_file_may_change_during_the_check(keys, refusal, monkeypatch, capsys):
    store(column_keys=None)
    meanwhile = [lambda: add_keys(keys, ["new"]), lambda: write_keys(keys, KEYS | {"finance": bytes(16)})]
    monkeypatch.setattr(key_needs, "whole_of", lambda location: meanwhile.pop(0)() and location)
    assert removes("pii", "--dataset", "set") == ["finance", "footer", "new"]
    assert main(["keys", "remove", "finance", "--dataset", "set"]) == 1
    assert "has changed meanwhile" in capsys.readouterr().err


def test_in_a_bucket(minio, refusal, monkeypatch):
    for name, value in minio.environment().items():
        monkeypatch.setenv(name, value)
    url = "s3://lake/removing/set"
    store(url)
    store(url, table="other", column_keys=None)
    assert 'the column "email"' in refusal("pii", "--dataset", url)
    assert main(["drop", url, "t", "--keep-old"]) == 0
    assert "_duckseal_aside" in refusal("pii", "--dataset", url)
    assert main(["vacuum", url]) == 0
    store(column_keys=None)
    assert f"also used for {url}" in refusal("pii", "--dataset", "set")
    assert removes("pii", "--dataset", url) == ["finance", "footer"]


def test_a_later_releases_record_of_key_uses_is_kept_and_refused(refusal):
    store()
    [record] = (durable.state_folder() / "key-uses").iterdir()
    record.write_text(later := '{"version": 2}')
    store(table="u")
    assert record.read_text() == later
    assert "Upgrade duckseal" in refusal("finance", "--dataset", "set")
