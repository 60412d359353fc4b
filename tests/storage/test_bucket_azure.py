"""az:// against Azurite, Microsoft's emulator."""

import base64
import email.utils
import hmac
import http.client
import os
import subprocess
from contextlib import suppress

import pytest

import duckseal
from duckseal.storage import locations
from duckseal.storage.backends import storage_at
from duckseal.storage.bucket import Bucket
from tests.harness.commands import ok, refused, sql
from tests.harness.network import free_port
from tests.harness.tables import people
from tests.harness.waiting import wait_until

pytestmark = [pytest.mark.also_in("buckets"), pytest.mark.needs("azurite")]
KEYED = ["--keys", "keys.toml"]


def create_container(port, key):
    headers = {"x-ms-date": email.utils.formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
    lines = ["PUT", *[""] * 11, *map(":".join, headers.items()), "/acct/acct/lake", "restype:container"]
    signature = base64.b64encode(hmac.digest(key, "\n".join(lines).encode(), "sha256")).decode()
    with suppress(ConnectionError):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        headers["Authorization"] = f"SharedKey acct:{signature}"
        connection.request("PUT", "/acct/lake?restype=container", headers=headers)
        return connection.getresponse().status == 201


@pytest.fixture
def azurite(monkeypatch, keys):
    port, key = free_port(), os.urandom(32)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "acct")
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", base64.b64encode(key).decode())
    monkeypatch.setenv("AZURE_STORAGE_ENDPOINT", f"http://127.0.0.1:{port}/acct")
    command = ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", str(port), "--silent", "--inMemoryPersistence"]
    environment = os.environ | {"AZURITE_ACCOUNTS": f"acct:{base64.b64encode(key).decode()}"}
    with subprocess.Popen([*command, "--disableTelemetry", "--skipApiVersionCheck"], env=environment) as process:
        try:
            wait_until(lambda: create_container(port, key))
            yield
        finally:
            process.kill()


def test_a_datasets_whole_life(azurite):
    url = "az://lake/set"
    storage = storage_at(locations.parse(url))
    for start in (0, 700_000):
        duckseal.encrypt(people(700_000, start), url, keys="keys.toml", key="footer", table="t", append=True)
    assert "Moved 2 files" in ok("keys", "rotate", url, *KEYED, "--to", "finance")
    sizes = sorted(path.found.size for path in storage.files("t"))
    ok("rekey", url, "t", *KEYED, "--column-key", "pii=email", "--keep-old")
    assert sorted(path.found.size for path in storage.files("_duckseal_aside")) == sizes
    assert sql("SELECT count(email) AS n FROM t WHERE id >= 11", *KEYED, "--dataset", url) == [{"n": 1_272_717}]
    assert "Deleted 2 old files" in ok("vacuum", url, *KEYED)
    ok("inspect", url, *KEYED, "--verify")
    ok("drop", url, "t", *KEYED)
    assert [path.name for path in storage.files()] == ["_duckseal_catalog"]
    assert "there is no such bucket" in refused("inspect", "az://absent/set")


def test_nothing_is_left_to_azures_own_copy(azurite, monkeypatch):
    """That one may still be running, or fail, after it has answered."""
    monkeypatch.delattr(Bucket, "copy")
    for start in (0, 10):
        duckseal.encrypt(
            people(10, start), "az://lake/set", keys="keys.toml", key="footer", table="t", overwrite=True, keep_old=True
        )
    query = "SELECT sum(id)::INT AS n FROM 'az://lake/set/_duckseal_aside/1/t/*.parquet'"
    assert sql(query, *KEYED, "--data", "az://lake/set") == [{"n": 45}]
