"""Master keys in a real Vault server on loopback."""

import base64
import itertools
import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import hvac
import pyarrow.parquet as pq
import pytest
import requests
from pyarrow.parquet import encryption as pe

import duckseal
from tests.harness.commands import ok, refused, run, sql
from tests.harness.network import free_port
from tests.harness.pyarrow_files import arrow_read, arrow_write
from tests.harness.queries import one
from tests.harness.tables import people
from tests.harness.waiting import wait_until

pytestmark = pytest.mark.needs("vault")
WITH_KEY = ["--keys", "vault.toml", "--key", "footer"]


def use(address, token):
    Path("token").write_text(token + "\n")
    Path("vault.toml").write_text(f'[vault]\naddress = "{address}"\ntoken_file = "token"\n')
    Path("vault.toml").chmod(0o600)


@pytest.fixture
def vault(tmp_path):
    listen = f"127.0.0.1:{free_port()}"
    command = [
        "vault",
        "server",
        "-dev",
        "-dev-no-store-token",
        "-dev-root-token-id=root",
        f"-dev-listen-address={listen}",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | {"HOME": str(tmp_path)}
    ) as server:
        try:
            client = hvac.Client(f"http://{listen}", "root")

            def enabled():
                with suppress(OSError, hvac.exceptions.VaultError):
                    return client.sys.enable_secrets_engine("transit").ok

            wait_until(enabled)
            client.sys.enable_audit_device("file", options={"file_path": str(tmp_path / "audit.log")})
            for name in ("footer", "pii"):
                client.secrets.transit.create_key(name)
            use(client.url, "root")
            Path("people").mkdir()
            for part in range(12):
                pq.write_table(people(25, 25 * part), f"people/{part}.parquet")
            yield client
        finally:
            server.kill()


class TransitKms(pe.KmsClient):
    """As pyarrow's and Spark's Vault clients wrap: the ciphertext unchanged, and no context."""

    def __init__(self, client):
        super().__init__()
        self.transit = client.secrets.transit

    def wrap_key(self, key, master_id):
        return self.transit.encrypt_data(master_id, base64.b64encode(key).decode())["data"]["ciphertext"]

    def unwrap_key(self, wrapped, master_id):
        return base64.b64decode(self.transit.decrypt_data(master_id, wrapped)["data"]["plaintext"])


def calls():
    return sum(json.loads(line)["type"] == "request" for line in Path("audit.log").read_text().splitlines())


def test_calls_grow_with_keys_not_files(vault, runtime):
    before = calls()
    ok("encrypt", "people", "set", *WITH_KEY, "--column-key", "pii=email")
    written = calls()
    assert sql(
        "SELECT count(email) AS n FROM people", "--keys", "vault.toml", "--dataset", "set", "--runtime", runtime
    ) == [{"n": 272}]
    assert (written - before, calls() - written) == (4, 2)
    assert sum(arrow_read(path, TransitKms(vault)).num_rows for path in Path("set/people").iterdir()) == 300


@pytest.mark.parametrize("double_wrapping", [True, False])
def test_files_that_pyarrow_wrote_with_vault(vault, double_wrapping):
    arrow_write(people(), "set/t/a.parquet", kms=TransitKms(vault), encryption={"double_wrapping": double_wrapping})
    assert one(duckseal.connect(keys="vault.toml", data=["set"]), "SELECT count(email) FROM 'set/t/a.parquet'") == 454
    assert "--data or --dataset" in refused("sql", "--keys", "vault.toml", "-c", "FROM 'set/t/a.parquet'")
    ok("adopt", "set", "--keys", "vault.toml")
    assert one(duckseal.connect(keys="vault.toml", dataset="set"), "SELECT count(email) FROM t") == 454


def test_rotation_to_a_new_version(vault):
    Path("t.csv").write_text("a\nx\n")
    ok("encrypt", "people", "set", *WITH_KEY)
    ok("encrypt", "t.csv", "set", *WITH_KEY)
    shutil.copytree("set", "old")
    vault.secrets.transit.rotate_key("footer")
    ok("keys", "rotate", "set", "--keys", "vault.toml")
    vault.secrets.transit.update_key_configuration("footer", min_decryption_version=2)
    assert one(duckseal.connect(keys="vault.toml", dataset="set"), "SELECT count(email) FROM people, t") == 272
    assert sum(arrow_read(path, TransitKms(vault)).num_rows for path in Path("set").rglob("*.parquet")) == 301
    assert "too old" in refused("sql", "--keys", "vault.toml", "--dataset", "old")


def test_each_failure_has_its_own_message(vault):
    ok("encrypt", "people", "set", *WITH_KEY, "--column-key", "pii=email")
    query = ["sql", "--keys", "vault.toml", "--dataset", "set", "-csv", "-c", "SELECT sum(id) FROM people"]
    assert "vault write -f transit/keys/foter" in refused(
        "encrypt", "people", "typo", "--keys", "vault.toml", "--key", "foter"
    )

    vault.sys.create_or_update_policy("footer", 'path "transit/decrypt/footer" { capabilities = ["update"] }')
    use(vault.url, vault.auth.token.create(policies=["footer"])["auth"]["client_token"])
    partly = run(*query)
    assert partly.stdout.endswith("44850\n")
    assert 'denied the use of key "pii"' in partly.stderr

    use(vault.url, "expired")
    assert 'denied the use of key "footer"' in refused(*query)
    use(vault.url, "root")
    vault.sys.seal()
    assert "is sealed" in refused(*query)
    use(f"http://127.0.0.1:{free_port()}", "root")
    assert "is unreachable" in refused(*query)


@contextmanager
def faulty_proxy(address, statuses):
    """Answers with each of these first, and then as Vault does."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, answer = next(statuses, None), b'{"errors": ["busy"]}'
            if status is None:
                real = requests.post(address + self.path, body, headers={"X-Vault-Token": "root"})
                status, answer = real.status_code, real.content
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(answer)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        use(f"http://127.0.0.1:{server.server_port}", "root")
        yield
        server.shutdown()


def test_passing_faults_are_retried_and_lasting_ones_are_not_taken_for_a_refusal(vault):
    ok("encrypt", "people", "set", *WITH_KEY, "--column-key", "pii=email")
    with faulty_proxy(vault.url, iter([429, 500, None, 502, 503])):
        assert one(duckseal.connect("vault.toml", dataset="set"), "SELECT count(email) FROM people") == 272
    with faulty_proxy(vault.url, itertools.chain([None], itertools.repeat(429))):
        assert "keeps failing: busy" in refused("sql", "--keys", "vault.toml", "--dataset", "set")


def test_vault_cacert(tmp_path):
    listen = f"127.0.0.1:{free_port()}"
    options = ["-dev-tls", f"-dev-tls-cert-dir={tmp_path}", "-dev-no-store-token", "-dev-root-token-id=root"]
    command = ["vault", "server", *options, f"-dev-listen-address={listen}"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"HOME": str(tmp_path)}
    ) as server:
        try:
            assert any("Root Token" in line for line in server.stdout)
            client = hvac.Client(f"https://{listen}", "root", verify="vault-ca.pem")
            client.sys.enable_secrets_engine("transit")
            client.secrets.transit.create_key("footer")
            use(client.url, "root")
            pq.write_table(people(), "t.parquet")
            assert "VAULT_CACERT" in refused("encrypt", "t.parquet", "set", *WITH_KEY)
            ok("encrypt", "t.parquet", "set", *WITH_KEY, env=os.environ | {"VAULT_CACERT": "vault-ca.pem"})
        finally:
            server.kill()


def test_a_view_reads_a_column_whose_key_is_in_vault(vault):
    ok("encrypt", "people", "set", *WITH_KEY, "--column-key", "pii=email")
    ok("owner", "init", "--dataset", "set", "--keys", "vault.toml")
    with Path("owner/policy.toml").open("a") as policy:
        policy.write('[roles.masked.views]\npeople = "SELECT pseudonym(email) AS email FROM people"\n')
    counted = ok("owner", "preview", "--role", "masked", "--json", "-c", "SELECT count(email) AS n FROM people")
    assert json.loads(counted) == [{"n": 300 - people(300)["email"].null_count}]


def test_a_local_key_is_removed_once_vault_has_its_place(vault, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("state").absolute()))
    keys = ["--keys", "vault.toml"]
    ok("keys", "new", "local", *keys)
    duckseal.encrypt(people(), "set", keys="vault.toml", table="t", key="footer", column_keys={"local": ["email"]})
    assert "is needed by" in refused("keys", "remove", "local", *keys, "--dataset", "set")
    ok("keys", "rotate", "set", *keys, "--from", "local", "--to", "pii")
    ok("keys", "remove", "local", *keys, "--dataset", "set")
    assert one(duckseal.connect(keys="vault.toml", dataset="set"), "SELECT count(email) FROM t") == 454
