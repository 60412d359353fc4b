"""DUCKSEAL_KEYS names the key file."""

import base64
import random
from pathlib import Path

import pytest

import duckseal
from duckseal.cli import main
from duckseal.keys import key_path
from tests.harness.commands import refused, sql
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.queries import one
from tests.harness.tables import people

KEY = random.Random(1).randbytes(32)


@pytest.fixture
def named(keys, monkeypatch):
    monkeypatch.setenv("DUCKSEAL_KEYS", str(keys))


def test_commands_and_python_take_the_file_from_it(named, capsys):
    duckseal.encrypt(people(), "set", key="footer", table="t")
    assert one(duckseal.connect(dataset="set"), "SELECT count(*) FROM t") == 500
    assert sql("SELECT count(*) AS n FROM t", "--dataset", "set") == [{"n": 500}]
    assert main(["inspect", "set", "--verify"]) == main(["keys", "new", "more"]) == 0
    assert "more = " in Path("keys.toml").read_text()


def test_owner_init_prefers_it_to_its_default(monkeypatch):
    monkeypatch.setenv("DUCKSEAL_KEYS", str(write_keys("mine.toml", KEYS)))
    assert main(["owner", "init"]) == 0
    assert '"../mine.toml"' in Path("owner/policy.toml").read_text()


def test_the_option_wins(keys, monkeypatch, capsys):
    monkeypatch.setenv("DUCKSEAL_KEYS", f"hex:{KEY.hex()}")
    assert main(["keys", "list", "--keys", str(keys)]) == 0
    assert "finance" in capsys.readouterr().out
    assert one(duckseal.connect(keys), "SELECT count(*) FROM duckseal_keys()") == 3


def test_an_empty_one_is_unset(monkeypatch):
    monkeypatch.setenv("DUCKSEAL_KEYS", "")
    assert "required: --keys" in refused("keys", "list")
    assert one(duckseal.connect(), "SELECT count(*) FROM duckseal_keys()") == 0
    with pytest.raises(duckseal.DucksealError, match="needs a key file"):
        duckseal.encrypt(people(), "t.parquet", key="footer")


def test_a_missing_file_says_who_named_it(monkeypatch, capsys):
    monkeypatch.setenv("DUCKSEAL_KEYS", "gone.toml")
    assert main(["keys", "list"]) == 1
    assert "gone.toml (from DUCKSEAL_KEYS) does not exist" in capsys.readouterr().err
    assert main(["keys", "list", "--keys", "other.toml"]) == 1
    assert "DUCKSEAL_KEYS" not in capsys.readouterr().err


def test_a_client_of_a_server_ignores_it(monkeypatch):
    monkeypatch.setenv("DUCKSEAL_KEYS", f"hex:{KEY.hex()}")
    seen = []
    monkeypatch.setattr("duckseal.cli.client.remote_sql", lambda arguments: seen.append(arguments.keys))
    assert main(["sql", "--server", "127.0.0.1:1"]) == 0
    assert seen == [None]


@pytest.mark.parametrize("size", [16, 24, 32])
def test_a_key_in_its_place_is_never_printed(monkeypatch, capsys, size):
    in_hex, in_base64 = KEY[:size].hex(), base64.b64encode(KEY[:size]).decode()
    spellings = [in_hex, in_base64, in_base64.rstrip("="), f"hex:{in_hex}", f"base64:{in_base64}", f"pii={in_hex}"]
    for value in (*spellings, f'[keys]\npii = "hex:{in_hex}"\n'):
        monkeypatch.setenv("DUCKSEAL_KEYS", value)
        for command in (["keys", "new", "k"], ["owner", "init"], ["keys", "list", "--keys", value]):
            assert main(command) == 1
            message = "".join(capsys.readouterr())
            assert "looks like a key" in message
            assert in_hex[:8] not in message
            assert in_base64[:8] not in message
        with pytest.raises(duckseal.DucksealError, match="looks like a key"):
            duckseal.connect()
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("path", ["/srv/secrets/duckseal/production", "production_master_keys", f"{KEY.hex()}.toml"])
def test_a_path_of_a_keys_length_is_a_path(path):
    assert key_path.parse(path, "--keys") == Path(path)
