"""What the owner controls: who gets keys, and that a lock or a removal works whatever analysts do."""

import base64
import json
import os
import shutil
import signal
import ssl
import threading
from pathlib import Path

import psycopg
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from duckseal.base.errors import DucksealError
from duckseal.bench.observe import cpu_seconds
from duckseal.dataset import catalog
from duckseal.keys.ring import KeyRing
from duckseal.owner import protocol
from duckseal.owner.folder import Owner
from tests.harness.commands import ok, refused, run
from tests.harness.dataset_storage import at, copy_dataset, located, on_disk
from tests.harness.master_keys import KEYS
from tests.harness.mounts import on_small_disk
from tests.harness.options import RUNTIME
from tests.harness.process_memory import secrets_in
from tests.harness.pyarrow_files import LocalKms
from tests.harness.raw_client import last_message, start_query
from tests.harness.servers import STUCK, deploy
from tests.harness.waiting import wait_until

ENDLESS = "SELECT id FROM people, range(1000000000000)"


def test_no_key_is_sent_to_a_server_that_fails_attestation(fresh):
    assert "not the expected" in refused(*fresh.as_owner("unlock"), "--mrenclave", "cd" * 32)
    assert "Intel's root" in refused("owner", "unlock", fresh.address, "--collateral", "collateral.json")
    with pytest.raises(DucksealError, match="the server is locked"):
        fresh.connect("ana")
    assert len(ok("owner", "status").splitlines()) == 1


def test_unlocking_again_moves_forward_only(fresh):
    fresh.unlock()
    copy_dataset("set", "old_set")
    shutil.copytree("owner", "old_owner")
    ana, other, hr = (fresh.connect(user) for user in ("ana", "other", "hr"))
    fresh.remove_user("other")
    with_key = ["--keys", "keys.toml", "--key", "finance"]
    ok("encrypt", "people.parquet", at("set"), "--table", "secrets", "--append", "--allow-duplicates", *with_key)
    assert "dataset revision 3 and policy revision 2" in ok(*fresh.as_owner("unlock"))

    assert ana.execute("SELECT count(*) FROM people").fetchall() == [(500,)]
    with pytest.raises(psycopg.OperationalError):
        other.execute("SELECT 1")
    assert hr.execute("SELECT count(*) FROM secrets").fetchall() == [(1000,)]
    with pytest.raises(DucksealError, match="not in the policy"):
        fresh.connect("other")

    ok(*fresh.as_owner("lock"))
    with_old_owner = ["owner", "unlock", fresh.address, "--folder", "old_owner", *fresh.options]
    shutil.copytree("old_owner", "behind")
    assert "stay so: user other" in refused("owner", "unlock", fresh.address, "--folder", "behind", *fresh.options)
    ok(*fresh.as_owner("lock"))
    copy_dataset("set", "new_set")
    with on_disk("old_set", "set"):
        shutil.copy("old_set/_duckseal_catalog", "set")
    assert "rolled back" in refused(*with_old_owner)
    ok("forget", at("set"))
    assert "revision 3 of the dataset" in refused(*with_old_owner)
    assert "already given revision 3" in refused(*fresh.as_owner("unlock"))
    fresh.point_policy_at("new_set")
    assert "rolled back" in refused(*fresh.as_owner("unlock"))


def test_a_policy_that_makes_no_sense_can_be_mended(fresh):
    fresh.edit_policy('["pii"]', '["pi"]')
    assert 'Did you mean "pii"?' in refused(*fresh.as_owner("unlock"))
    fresh.edit_policy('["pi"]', '["pii"]\n[roles.third]\ntables = ["people"]')
    fresh.add_user("third", "third")
    fresh.unlock()
    assert fresh.connect("third").execute("SELECT count(*) FROM people").fetchone() == (500,)


def data_keys(dataset):
    """Unwrapped here, from the catalog's own record of each file."""
    current, _ = catalog.load(located(dataset), KeyRing(dataset.with_name("keys.toml")))
    for file in current.tables["people"].files:
        for material in map(json.loads, file.materials):
            key, aad = KEYS[material["masterKeyID"]], material["masterKeyID"].encode()
            if material["doubleWrapping"]:
                key = LocalKms(KEYS).unwrap_key(material["wrappedKEK"], material["masterKeyID"])
                aad = base64.b64decode(material["keyEncryptionKeyID"])
            wrapped = base64.b64decode(material["wrappedDEK"])
            yield material["masterKeyID"], AESGCM(key).decrypt(wrapped[:12], wrapped[12:], aad)


@pytest.mark.skipif(RUNTIME in ("sgx", "tdx", "snp"), reason="the hardware lets nobody read its memory")
@pytest.mark.unsanitized
def test_after_a_lock_no_key_or_value_is_in_memory(tmp_path, monkeypatch, runtime):
    for name in KEYS:
        monkeypatch.setitem(KEYS, name, os.urandom(32))
    with deploy(tmp_path, runtime).running() as server:
        server.choose_resident()
        server.unlock()
        secrets = {f"data key {name}": key for name, key in data_keys(tmp_path / "set") if name != "finance"}
        secrets |= {f"master key {name}": key for name, key in KEYS.items()}
        secrets |= {"value": b"user000123@example.test", "SQL": b"needle-in-a-query"}
        secrets["store secret"] = Owner(server.owner).store_secret()
        secrets["audit key"] = Owner(server.owner).audit_key(server.access("hr").server.instance)
        hr = server.connect("hr")
        hr.execute("CREATE TEMP TABLE t AS SELECT email || range, 'needle-in-a-query' FROM people, range(200)")
        assert len(hr.execute("FROM t ORDER BY 1").fetchall()) == 100_000
        assert secrets_in(server.memory_pid, secrets) == set(secrets)

        assert "wiped its keys" in ok(*server.as_owner("lock"))
        with pytest.raises(DucksealError, match="the server is locked"):
            server.connect("hr")
        secrets |= {f"{name} in hex": key.hex().encode() for name, key in KEYS.items()}
        assert secrets_in(server.memory_pid, secrets) == set()
        with pytest.raises(psycopg.OperationalError):
            hr.execute("SELECT 1")


@pytest.mark.only_in("slow", runtime="direct")
def test_locks_and_unlocks_can_follow_each_other_and_keep_the_instance(tmp_path, runtime):
    with deploy(tmp_path, runtime).running() as server:
        access = server.access("ana")
        server.lock()
        for _ in range(3):
            server.unlock()
            with access.connect() as ana:
                assert ana.execute("SELECT count(*) FROM people").fetchall() == [(500,)]
            server.lock()
    assert [record["event"] for record in server.records()] == ["unlock", "query", "lock"] * 3


def await_stuck(server):
    """The query still heeds an interrupt while it builds its strings, however long a busy machine takes for that."""
    before = cpu_seconds([server.memory_pid])
    wait_until(lambda: cpu_seconds([server.memory_pid]) > before + 1)


@pytest.mark.parametrize("action", ["lock", "remove"])
@pytest.mark.only_in("slow", runtime="direct")
@pytest.mark.only_in("slow", action="remove")
def test_no_query_holds_up_a_lock_or_a_removal(tmp_path, runtime, action):
    """One query never looks for an interrupt, and one has a client that does not read. Neither would ever end."""
    with deploy(tmp_path, runtime).running() as server:
        server.unlock()
        stuck, unread = (start_query(server, "ana", sql) for sql in (STUCK, ENDLESS))
        await_stuck(server)
        if action == "lock":
            ok(*server.as_owner("lock"), timeout=30)
        else:
            server.remove_user("ana")
            assert "have not stopped yet" in run(*server.as_owner("unlock"), timeout=30).stderr
            assert server.connect("other").execute("SELECT count(*) FROM people").fetchall() == [(500,)]
        assert b"C57P01" in last_message(stuck)[1]
        last_message(unread)

        ok(*server.as_owner("lock"), timeout=30)
        server.unlock()
        assert server.connect("other").execute("SELECT count(*) FROM people").fetchall() == [(500,)]


def test_a_role_can_be_changed_under_a_query_that_does_not_stop(fresh):
    fresh.unlock()
    stuck = start_query(fresh, "hr", STUCK)
    await_stuck(fresh)
    fresh.edit_policy('keys = ["pii"]', "keys = []")
    ok(*fresh.as_owner("unlock"), timeout=30)
    assert b"C57P01" in last_message(stuck)[1]
    with pytest.raises(psycopg.errors.UndefinedColumn):
        fresh.connect("hr").execute("SELECT email FROM people")


@pytest.mark.only_in("slow", runtime="direct")
def test_after_a_crash_it_comes_back_locked_and_the_owner_is_warned(tmp_path, runtime):
    with deploy(tmp_path, runtime).running() as server:
        server.unlock()
        os.kill(server.pid, signal.SIGKILL)
        server.await_line("listening on")
        with pytest.raises(DucksealError, match="the server is locked"):
            server.connect("ana")
        assert "HAS NOT CONFIRMED a lock" in refused(*server.as_owner("lock"))
        server.add_user("new", "hr")
        warning = run(*server.as_owner("unlock")).stderr
        assert "HAS NOT CONFIRMED the current policy" in warning
        assert server.connect("new").execute("SELECT count(email) FROM people").fetchall() == [(454,)]
        ok("owner", "forget", warning.split()[-1])
        assert "HAS NOT" not in run(*server.as_owner("lock")).stderr


def test_a_server_that_cannot_start_is_not_started_again(fresh):
    assert "already in use" in refused("run", "duckseal.toml", "--runtime", "native", timeout=60)


def test_a_second_ctrl_c_does_not_wait_for_queries(fresh):
    fresh.unlock()
    with start_query(fresh, "ana", STUCK):
        await_stuck(fresh)
        fresh.process.send_signal(signal.SIGINT)
        fresh.await_line("unless you press Ctrl-C again")
        fresh.process.send_signal(signal.SIGINT)
        assert fresh.stop() == 128 + signal.SIGKILL


def test_under_nohup_a_server_outlasts_its_terminal(tmp_path):
    with deploy(tmp_path, "native").running(prefix=["nohup"]) as server:
        server.process.send_signal(signal.SIGHUP)
        server.unlock()
        assert server.connect("ana").execute("SELECT count(*) FROM people").fetchall() == [(500,)]
        assert server.stop() == 0


@pytest.mark.only_in("slow", runtime="direct")
def test_sigterm_lets_a_running_query_finish(tmp_path, runtime):
    with deploy(tmp_path, runtime).running() as server:
        server.unlock()
        busy, idle, rows = server.connect("ana"), server.connect("other"), []
        log = server.audit_log()
        before = log.stat().st_size
        query = threading.Thread(
            target=lambda: rows.extend(busy.execute("SELECT sleep_ms(1500), count(*) FROM people"))
        )
        query.start()
        wait_until(lambda: log.stat().st_size > before)
        assert server.stop() == 0
        query.join()
    assert (rows[0][1], "the keys are wiped" in server.log) == (500, True)
    with pytest.raises(psycopg.OperationalError):
        idle.execute("SELECT 1")


@pytest.mark.parametrize("version", [1, 2, 3, protocol.VERSION + 1])
def test_another_version_of_the_protocol_can_only_lock(fresh, version):
    fresh.unlock()
    owner = (fresh.owner / "owner.crt", fresh.owner / "owner.key")
    with fresh.access("ana").server.session(*owner, {"duckseal_owner": str(version)}) as tls:
        line = protocol.Line(tls, 30)
        with pytest.raises(protocol.Refused, match="Use the same release"):
            line.status()
        line.lock("")
    fresh.await_line("listening on")
    with pytest.raises(DucksealError, match="the server is locked"):
        fresh.connect("ana")


@pytest.mark.parametrize("written", [[], ["owner.key"], ["owner.key", "owner.crt"], ["owner.key", "audit.key"]])
def test_an_interrupted_owner_init_can_be_repeated(written):
    ok("owner", "init")
    kept = {name: Path("owner", name).read_bytes() for name in written}
    for path in Path("owner").iterdir():
        if path.is_file() and path.name not in written:
            path.unlink()
    ok("owner", "init")
    assert {name: Path("owner", name).read_bytes() for name in written} == kept
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain("owner/owner.crt", "owner/owner.key")
    ok("owner", "add-user", "ana", "--role", "analyst")
    assert "never overwritten" in refused("owner", "init")


def test_owner_init_can_be_repeated_after_a_full_disk():
    init = "duckseal owner init --folder disk/owner"
    output = on_small_disk("32k", f"head -c 24k /dev/zero >disk/filler; {init}; rm disk/filler; {init}")
    assert "No space left" in output
    assert "Wrote disk/owner" in output
