"""A key file stays out of a dataset's folder."""

from pathlib import Path

import pytest

import duckseal
from duckseal.cli import main
from duckseal.dataset import catalog
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.pyarrow_files import arrow_write
from tests.harness.tables import people

pytestmark = pytest.mark.usefixtures("keys")


@pytest.mark.parametrize("path", ["set/keys.toml", "set/t/new/keys.toml", "link/keys.toml"])
def test_no_key_is_made_inside_a_dataset(path, capsys):
    duckseal.encrypt(people(1), "set", keys="keys.toml", key="footer", table="t")
    Path("link").symlink_to("set/t")
    before = set(Path("set").rglob("*"))
    assert main(["keys", "new", "z", "--keys", path]) == 1
    assert ("inside the dataset" in capsys.readouterr().err, set(Path("set").rglob("*"))) == (True, before)
    assert main(["keys", "new", "z", "--keys", "set/../beside.toml"]) == 0


@pytest.mark.parametrize("words", ["adopt set", "encrypt rows.csv set --key footer"])
def test_no_dataset_is_made_around_the_key_file(words, capsys):
    arrow_write(people(1), "set/t/0.parquet")
    Path("rows.csv").write_text("id\n1\n")
    write_keys("set/keys.toml", KEYS)
    assert main([*words.split(), "--keys", "set/keys.toml"]) == 1
    assert ("the key file set/keys.toml is inside" in capsys.readouterr().err, catalog.is_dataset(Path("set"))) == (
        True,
        False,
    )
