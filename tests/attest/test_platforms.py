"""Which machines get keys: those that trust.toml lists, or else the first at each of the owner's addresses."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from duckseal.attest import verifiers
from duckseal.attest.endpoint import Attested
from duckseal.attest.trust import Trust, load_trust
from duckseal.base.errors import DucksealError
from duckseal.owner import platforms
from duckseal.owner.folder import Owner
from duckseal.owner.service.attester import Attester
from scripts.loopback.quoting_stand_in import PPID, StandIn
from tests.harness.commands import ok, refused, run
from tests.harness.network import Relay
from tests.harness.owner_service import Service, connect_once_ready, kill
from tests.harness.queries import one
from tests.harness.servers import EXPECTED, MRENCLAVE, deploy
from tests.harness.waiting import wait_until

OTHER, THIRD, NAME = "02" * 16, "03" * 16, "db.example.com:5433"
FOLDER = Path("owner")


class Fleet:
    """Attesters without servers. Here a certificate is the bare quote."""

    def __init__(self):
        self.intel = StandIn(Path.cwd())
        self.trust = Trust(collateral=self.intel.collateral, root_ca=self.intel.root)
        Owner.create(FOLDER, Path("set").absolute(), Path("keys.toml").absolute())
        Owner(FOLDER).expect(Trust(EXPECTED))

    def instance(self, ppid):
        self.intel.move_to(ppid)
        return Attested("192.0.2.1", 5433, self.intel.quote(MRENCLAVE, b"key"), None, "192.0.2.1")

    def attester(self, names=(NAME,), ip="192.0.2.1"):
        return Attester(FOLDER, self.trust, f"{ip}:5433", lambda _: list(names))

    def admits(self, ppid, **where):
        return self.attester(**where).admit(self.instance(ppid)).tcb.ppid == ppid

    def refusal(self, ppid, **where):
        with pytest.raises(DucksealError, match="gets no keys and no lease") as caught:
            self.admits(ppid, **where)
        return str(caught.value)


@pytest.fixture
def fleet(monkeypatch):
    monkeypatch.setattr(
        verifiers, "verify_certificate", lambda quote, trust: verifiers.verify_quote(quote, b"key", trust)
    )
    return Fleet()


def obey(message, *more):
    return ok(*shlex.split(re.search(r"run: duckseal (.*)", message)[1]), *more)


def expect(*options, command=ok):
    return command("owner", "expect", "--mrenclave", MRENCLAVE, *options)


def test_a_name_that_leads_elsewhere_earns_no_new_first_platform(fleet):
    assert fleet.admits(PPID)
    assert fleet.admits(PPID, ip="192.0.2.2")
    for names in ([NAME], ["DB.Example.com.:5433"], ["a.example.com:5433", NAME]):
        assert f"Platform {OTHER} is new at {NAME}, which had {PPID}" in fleet.refusal(
            OTHER, ip="192.0.2.3", names=names
        )
    assert "None of your addresses" in fleet.refusal(OTHER, names=[])
    assert fleet.admits(THIRD, names=["a.example.com:5433"])


def test_accepting_adds_a_platform_at_one_address_and_replacing_drops_the_rest_at_once(fleet):
    attester, running = fleet.attester(), fleet.instance(PPID)
    attester.admit(running)
    fleet.admits(PPID, names=["b:1"])
    message = fleet.refusal(OTHER)
    obey(message)
    assert fleet.admits(OTHER)
    assert attester.admit(running)
    fleet.refusal(OTHER, names=["b:1"])
    obey(message, "--replace")
    with pytest.raises(DucksealError, match=f"{PPID} is new"):
        attester.admit(running)


def test_a_platform_that_fails_attestation_is_not_remembered(fleet):
    fleet.intel.publish("OutOfDate")
    fleet.refusal(OTHER)
    fleet.intel.publish("UpToDate")
    assert fleet.admits(PPID)


def test_of_many_at_once_only_one_is_the_first(fleet):
    def is_admitted(instance):
        with suppress(DucksealError):
            return bool(fleet.attester().admit(instance))
        return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(is_admitted, [fleet.instance(f"{n:032}") for n in range(8)])) == 1


@pytest.mark.parametrize("text", [None, "", "[]", '{"version": 1}', '{"version": 1, "addresses": {"a:1": "b"}}'])
def test_a_lost_or_damaged_file_admits_nothing_new_and_cuts_nobody_off(fleet, text, capsys):
    attester, running, path = fleet.attester(), fleet.instance(PPID), FOLDER / platforms.NAME
    attester.admit(running)
    backup = path.read_text()
    path.unlink()
    if text is not None:
        path.write_text(text)
    assert re.search("platforms.json is (missing|damaged)", fleet.refusal(OTHER))
    assert attester.admit(running)
    assert "next instance will get no keys" in capsys.readouterr().err
    with pytest.raises(DucksealError, match=r"platforms\.json"):
        attester.admit(fleet.instance(OTHER))
    path.write_text(backup)
    assert fleet.admits(PPID)


def test_after_a_loss_every_address_needs_the_owners_word(fleet):
    fleet.admits(PPID)
    fleet.admits(OTHER, names=["b:1"])
    (FOLDER / platforms.NAME).unlink()
    obey(fleet.refusal(PPID))
    assert fleet.admits(PPID)
    assert "no record since it was lost" in fleet.refusal(THIRD, names=["b:1"])


def test_a_list_holds_at_every_address_and_for_users_and_outlasts_an_upgrade(fleet):
    ana = Owner(FOLDER).add_user("ana", "analyst")
    expect("--platform", f"{PPID}, {OTHER}")
    assert f"Only these platforms get keys: {PPID}, {OTHER}." in expect()
    assert fleet.admits(PPID)
    assert fleet.admits(OTHER)
    quote = fleet.instance(THIRD).certificate
    with pytest.raises(DucksealError, match=f"{THIRD} is not listed"):
        verifiers.verify_quote(quote, b"key", load_trust(ana, fleet.trust))
    obey(fleet.refusal(THIRD, names=["new:1"]))
    assert fleet.admits(THIRD)
    assert verifiers.verify_quote(quote, b"key", load_trust(ana, fleet.trust)).ppid == THIRD


def test_the_platform_is_the_one_whose_certificate_was_verified(fleet):
    """Collateral may bring the PCK certificate, and the quote's own may then name any machine."""
    listed, signed = (fleet.instance(ppid).certificate for ppid in (PPID, OTHER))
    at = signed.index(b"-----BEGIN")
    collateral = json.loads(fleet.intel.collateral.read_text()) | {"pck_certificate_chain": signed[at:].decode()}
    fleet.intel.collateral.write_text(json.dumps(collateral))
    size = int.from_bytes(signed[432:436], "little") + len(listed) - len(signed)
    quote = signed[:432] + size.to_bytes(4, "little") + signed[436 : at - 4] + listed[at - 4 :]
    assert verifiers.verify_quote(quote, b"key", load_trust(FOLDER, fleet.trust)).ppid == OTHER


def test_a_fleet_that_changes_is_a_setting(fleet):
    fleet.admits(PPID)
    assert "Any genuine platform" in expect("--platform", "any")
    assert fleet.admits(OTHER)
    expect("--platform", "first")
    fleet.refusal(OTHER)


def test_mistakes_change_nothing(fleet):
    before = (FOLDER / "trust.toml").read_text()
    assert "32 hex digits" in expect("--platform", MRENCLAVE, command=refused)
    assert "Choose one" in expect("--platform", f"any,{PPID}", command=refused)
    assert "Give --at" in refused("owner", "accept-platform", PPID)
    assert "is not an address" in refused("owner", "accept-platform", PPID, "--at", "db.example.com")
    assert "nothing to replace" in refused("owner", "accept-platform", PPID, "--at", "misspelt:5433", "--replace")
    assert (FOLDER / "trust.toml").read_text() == before
    assert not (FOLDER / platforms.NAME).exists()


def test_a_server_that_moves_gets_keys_only_on_the_owners_word_and_can_always_be_locked(tmp_path):
    server, intel = deploy(tmp_path, "native"), StandIn(tmp_path)
    server.environment |= intel.serve(tmp_path / "device", MRENCLAVE)
    with server.running():
        server.unlock()
        intel.move_to(OTHER)
        kill(server)
        server.await_line("listening on")
        assert f"{OTHER} is new at {server.address}" in refused(*server.as_owner("unlock"))
        with Service(server) as service:
            service.await_line("accept-platform")
            assert Owner(server.owner).health(server.address, server.trust).state == "locked"
            obey(service.log)
            assert one(connect_once_ready(server, "ana"), "SELECT count(region) FROM people") == 500
        with (server.owner / "trust.toml").open("a") as file:
            file.write(f'platforms = ["{PPID}"]\n')
        (server.owner / platforms.NAME).write_text("damaged")
        assert "It has wiped its keys" in run(*server.as_owner("lock")).stdout  # It warns of the killed one.


def test_every_address_of_an_instance_remembers_its_platform(fresh):
    path = fresh.owner / platforms.NAME
    with Relay(fresh.address) as relay, Service(fresh, fresh.address, relay.address):
        wanted = {fresh.address: [PPID], relay.address: [PPID]}
        wait_until(lambda: path.exists() and json.loads(path.read_text())["addresses"] == wanted)
