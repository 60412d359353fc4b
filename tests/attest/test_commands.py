"""Pins, saved collateral and the cache, as an owner and an analyst use them on a server with minted quotes."""

import json
import re
import shlex
from pathlib import Path

import pytest

import duckseal
from scripts.loopback.quoting_stand_in import PPID, StandIn
from tests.attest.pccs_stand_in import Pccs
from tests.harness.commands import ok, refused, run
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.servers import MRENCLAVE, Deployment

STATUS = "ConfigurationAndSWHardeningNeeded"
A, B, C = "INTEL-SA-00289", "INTEL-SA-00615", "INTEL-SA-00828"
ANA = ("--identity", "owner/users/ana")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attested")
    keys = write_keys(folder / "keys.toml", KEYS)
    (folder / "numbers.csv").write_text("n\n42\n")
    ok("encrypt", "numbers.csv", "set", "--keys", keys, "--key", "footer", cwd=folder)
    server = Deployment(folder, "native", folder / "set", keys)
    (folder / "platform").mkdir()
    server.stand_in = StandIn(folder / "platform")
    server.environment |= server.stand_in.serve(folder / "platform/attestation", MRENCLAVE)
    server.add_user("ana", "analyst")
    with server.running():
        yield server


@pytest.fixture
def server(running, in_tmp_path, tmp_path, monkeypatch):
    monkeypatch.chdir(running.folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    running.stand_in.publish(STATUS, [A, B])
    expect("--allow-tcb", STATUS, "--allow-advisory", A, "--allow-advisory", B)
    with Pccs(tmp_path / "pccs", running.stand_in.collateral) as running.pccs:
        running.from_file = running.stand_in.client_options()
        running.root = ["--root-ca", running.stand_in.root]
        running.from_pccs = [*running.root, "--pccs", running.pccs.url, "--pccs-ca", running.pccs.ca]
        yield running


def expect(*options):
    done = run("owner", "expect", "--mrenclave", MRENCLAVE, *options)
    assert done.returncode == 0, done.stderr
    return done.stderr


def suggested_options(message):
    return shlex.split(re.search(r"`(--allow-[^`]*)`", message)[1])


def test_every_verdict_shows_the_advisories(server):
    for command in (["owner", "unlock"], ["attest", *ANA], ["owner", "lock"]):
        done = run(*command, server.address, *server.from_file)
        assert f"(attested, platform {PPID}, evaluation 1, TCB status {STATUS}, advisories: {A}, {B})" in done.stdout, (
            done.stderr
        )


def test_the_refusals_options_pin_todays_advisories_for_owner_and_users(server):
    assert "needs --allow-advisory" in refused("owner", "expect", "--mrenclave", MRENCLAVE, "--allow-tcb", STATUS)
    expect()
    unlock, attest = (
        [*command, server.address, *server.from_file] for command in (["owner", "unlock"], ["attest", *ANA])
    )
    assert expect(*suggested_options(refused(*unlock, "--allow-tcb", STATUS))) == ""
    ok(*unlock)
    ok("owner", "add-user", "later", "--role", "analyst")
    assert Path("owner/users/later/trust.toml").read_text() == Path("owner/trust.toml").read_text()

    server.stand_in.publish(STATUS, [A, B, C])
    for command in (unlock, attest):
        message = refused(*command)
        assert f"not pinned: {C}." in message
        assert C in ok(*command, "--allow-advisory", C)
    expect(*suggested_options(message))
    assert C in ok(*attest)


def test_sql_and_python_take_pins_and_a_pccs_ca(server):
    ok("owner", "unlock", server.address, *server.from_file)
    server.stand_in.publish(STATUS, [A, B, C])
    sql = ["sql", "--server", server.address, *ANA, *server.from_pccs, "-c", "FROM numbers"]
    assert f"not pinned: {C}." in refused(*sql)
    assert "42" in ok(*sql, "--allow-advisory", C)

    source = {"pccs": server.pccs.url, "pccs_ca": str(server.pccs.ca), "root_ca": server.stand_in.root}
    with pytest.raises(duckseal.DucksealError, match=f"not pinned: {C}"):
        duckseal.connect_server(server.address, ANA[1], **source)
    with duckseal.connect_server(server.address, ANA[1], allow_advisories=[C], **source) as connection:
        assert connection.execute("FROM numbers").fetchall() == [(42,)]


def test_saved_collateral_attests_without_a_fetch(server, tmp_path):
    file = tmp_path / "saved.json"
    ok("attest", server.address, *ANA, *server.from_pccs)
    server.stand_in.publish(STATUS, [A])  # The command fetches, although a fresh copy is cached.
    output = ok("collateral", server.address, file, *server.from_pccs, cwd=tmp_path)
    expires = json.loads(json.loads(file.read_text())["tcb_info"])["nextUpdate"]
    assert f"expires on {expires[:10]} at {expires[11:16]} UTC" in output
    assert f"{STATUS}, advisories: {A}." in output

    server.pccs.go_down()
    saved = file.read_text()
    assert "HTTP status 503" in refused("collateral", server.address, file, *server.from_pccs)
    assert file.read_text() == saved
    assert f"advisories: {A})" in ok("attest", server.address, *ANA, *server.root, "--collateral", file)


def test_collateral_that_does_not_verify_is_not_saved(server, tmp_path):
    source = ["--pccs", server.pccs.url, "--pccs-ca", server.pccs.ca]
    assert "under Intel's root" in refused("collateral", server.address, tmp_path / "saved.json", *source)
    assert not (tmp_path / "saved.json").exists()
    assert "folder that exists" in refused("collateral", server.address, tmp_path / "no/saved.json", *source)


def test_in_a_long_outage_the_owner_can_lock_but_not_unlock(server, tmp_path):
    ok("owner", "unlock", server.address, *server.from_pccs)
    (path,) = (tmp_path / "cache/duckseal/collateral").glob("*.json")
    copy = json.loads(path.read_text())
    path.write_text(json.dumps(copy | {"fetched": copy["fetched"] - 7 * 24 * 3600}))
    server.pccs.go_down()
    assert "HTTP status 503" in refused("owner", "unlock", server.address, *server.from_pccs)
    done = run("owner", "lock", server.address, *server.from_pccs)
    assert "It has wiped its keys" in done.stdout


def test_a_new_advisory_does_not_hold_up_a_lock(server):
    server.stand_in.publish("OutOfDate", [A, B, C])
    assert f"not pinned: {C}" in refused("owner", "unlock", server.address, *server.from_file)
    assert "It has wiped its keys" in ok("owner", "lock", server.address, *server.from_file)
