"""Fetching and caching collateral. Every fetch goes to a PCCS on loopback."""

import dataclasses
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from duckseal.attest import collateral_cache, download
from duckseal.attest.collateral_cache import HOUR
from duckseal.attest.intel import collateral, pccs
from duckseal.attest.intel.tcb import Tcb
from duckseal.attest.trust import Trust
from duckseal.base.errors import DucksealError
from scripts.loopback.quoting_stand_in import PPID, StandIn
from tests.attest.pccs_stand_in import API, Pccs, http
from tests.attest.real_quote import REAL, WHEN_VALID
from tests.harness.network import free_port
from tests.harness.options import PUBLIC

DAY = 24 * HOUR
GOOD, WORSE = Tcb("UpToDate", (), 1, PPID), Tcb("SWHardeningNeeded", ("INTEL-SA-00615",), 1, PPID)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, tmp_path):
    """No other name reaches a resolver, so a mistake here cannot reach Intel."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


class World(ExitStack):
    """A platform, its PCCS, and a client whose clock can be set."""

    def __init__(self):
        super().__init__()
        self.stand_in, self.now = StandIn(Path.cwd()), int(time.time())
        self.quote = self.stand_in.quote("ab" * 32, b"key")
        self.use_pccs("pccs")

    def use_pccs(self, folder, **options):
        self.pccs = self.enter_context(Pccs(folder, self.stand_in.collateral, **options))
        self.trust = Trust(pccs=self.pccs.url, pccs_ca=self.pccs.ca, root_ca=self.stand_in.root)

    def tcb(self, after=0, **changes):
        return collateral.verify(self.quote, dataclasses.replace(self.trust, **changes), self.now + after).tcb

    def refusal(self, after=0, **changes):
        with pytest.raises(DucksealError) as caught:
            self.tcb(after, **changes)
        return str(caught.value)


@pytest.fixture
def world():
    with World() as world:
        yield world


def cached():
    return list(Path("cache/duckseal/collateral").glob("*.json"))


def fetched_by_dcap_qvl(server, quote):
    Path("quote").write_bytes(quote)
    script = (
        "import asyncio, sys, dcap_qvl\n"
        "async def main(): print((await dcap_qvl.get_collateral(sys.argv[1], open('quote', 'rb').read())).to_json())\n"
        "asyncio.run(main())\n"
        "sys.stdout.flush(); import os; os._exit(0)"  # Its threads can outlive the interpreter.
    )
    # If the PCCS fails it, this fetcher turns to Intel. The dead proxy keeps that on loopback.
    proxies = {"all_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "127.0.0.1"}
    environment = os.environ | proxies | {"SSL_CERT_FILE": str(server.ca)}
    fields = json.loads(subprocess.check_output([sys.executable, "-c", script, server.url], env=environment))
    del fields["pck_certificate_chain"]  # Copied from the quote.
    return fields


def test_dcap_qvl_fetches_the_same_collateral(world):
    ours = collateral.fetch(world.quote, dataclasses.replace(world.trust, tcb_update="standard"), world.now)
    our_requests = sorted(world.pccs.requests)
    world.pccs.requests.clear()
    assert json.loads(ours.text) == fetched_by_dcap_qvl(world.pccs, world.quote)
    assert our_requests == sorted(world.pccs.requests)


@pytest.mark.needs("public files")
def test_real_collateral_arrives_intact_and_verifies_under_intels_root():
    quote, file = (PUBLIC / "quotes/sgx_quote").read_bytes(), PUBLIC / "quotes/sgx_quote_collateral.json"
    with Pccs("pccs", file) as server:
        ours = collateral.verify(quote, Trust(pccs=server.url, pccs_ca=server.ca), WHEN_VALID)
        assert json.loads(ours.text) == json.loads(file.read_text()) == fetched_by_dcap_qvl(server, quote)
    assert ours.tcb == REAL
    first_to_expire = json.loads(json.loads(ours.text)["qe_identity"])["nextUpdate"]
    assert time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(ours.expires)) == first_to_expire


@pytest.mark.needs("public files")
def test_both_of_intels_cas_are_told_apart():
    quotes = [(PUBLIC / "quotes" / name).read_bytes() for name in ("sgx_quote", "tdx_quote")]
    assert [collateral.platform_of(quote).ca for quote in quotes] == ["processor", "platform"]


def test_intels_service_keeps_the_root_crl_elsewhere(world, monkeypatch):
    monkeypatch.setattr(pccs, "INTEL", world.pccs.url)
    monkeypatch.setattr(pccs, "INTEL_ROOT_CRL", f"{world.pccs.url}/IntelSGXRootCA.der")
    monkeypatch.setenv("SSL_CERT_FILE", str(world.pccs.ca))
    world.pccs.faults["rootcacrl"] = http(404)
    assert world.tcb(pccs=None, pccs_ca=None) == GOOD


@pytest.mark.parametrize("suffix", ["/", API])
def test_the_address_may_be_written_as_in_the_quote_providers_settings(world, suffix):
    assert world.tcb(pccs=world.pccs.url + suffix) == GOOD


def test_a_pccs_without_tls(world):
    world.use_pccs("plain", tls=False)
    assert world.tcb(pccs_ca=None) == GOOD
    assert "TLS failed" in world.refusal(pccs=world.pccs.url.replace("http", "https"), pccs_ca=None)


def test_a_proxy_is_used(world, monkeypatch):
    world.use_pccs("proxy", tls=False)
    monkeypatch.setenv("http_proxy", world.pccs.url)
    world.refusal(pccs="http://pccs.invalid", pccs_ca=None)
    assert world.pccs.requests[0].startswith(f"http://pccs.invalid{API}tcb")


def test_no_password_is_taken_from_netrc(world, monkeypatch):
    Path("netrc").write_text("default login me password hunter2\n")
    monkeypatch.setenv("NETRC", str(Path("netrc").absolute()))
    assert (world.tcb(), world.pccs.authorizations) == (GOOD, [None] * 4)


def test_a_given_ca_is_the_only_one(world, monkeypatch):
    other_ca = world.pccs.ca
    world.use_pccs("own")
    monkeypatch.setattr("requests.adapters.DEFAULT_CA_BUNDLE_PATH", str(world.pccs.ca))
    for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.setenv(name, str(world.pccs.ca))
    assert "TLS certificate is not trusted" in world.refusal(pccs_ca=other_ca)


@pytest.mark.parametrize("self_signed", [False, True])
def test_a_pccs_is_trusted_only_with_its_own_ca(world, self_signed):
    other_ca = world.pccs.ca
    world.use_pccs("own", self_signed=self_signed)
    assert world.tcb() == GOOD
    for wrong in (None, other_ca):
        message = world.refusal(pccs_ca=wrong)
        assert "TLS certificate is not trusted" in message
        assert "--pccs-ca FILE" in message


def test_one_self_signed_certificate_does_not_admit_another(world):
    world.use_pccs("first", self_signed=True)
    first = world.pccs.ca
    world.use_pccs("second", self_signed=True)
    assert "TLS certificate is not trusted" in world.refusal(pccs_ca=first)


@pytest.mark.parametrize(
    ("options", "message"), [({"named": "127.0.0.2"}, "for another name"), ({"days": -1}, "certificate has expired")]
)
def test_the_ca_excuses_no_bad_certificate(world, options, message):
    world.use_pccs("bad", **options)
    assert message in world.refusal()


def test_mistakes_in_the_options(world):
    for changes, message in [
        ({"pccs": "127.0.0.1:8081"}, "--pccs takes an address"),
        ({"pccs": "file:///nowhere"}, "--pccs takes an address"),
        ({"pccs": "https://127.0.0.1:99999"}, "--pccs takes an address"),
        ({"pccs": "https://user:password@127.0.0.1"}, "--pccs takes an address"),
        ({"pccs": None}, "Give --pccs https://"),
        ({"pccs": world.pccs.url.replace("https", "http")}, "Give --pccs https://"),
        ({"pccs_ca": Path("missing.pem")}, "Cannot read missing.pem"),
        ({"pccs_ca": world.stand_in.collateral}, "not a PEM certificate"),
        ({"collateral": Path("missing.json")}, "Cannot read missing.json"),
        ({"collateral": world.stand_in.root}, "not collateral"),
    ]:
        assert message in world.refusal(**changes)
    assert world.pccs.requests == []


def test_a_file_for_another_platform_says_so(world, monkeypatch):
    monkeypatch.setattr("scripts.loopback.quoting_stand_in.FMSPC", bytes(6))
    world.stand_in.publish("UpToDate")
    assert "another kind of platform" in world.refusal(collateral=world.stand_in.collateral)


def test_a_quote_without_its_pck_certificate(world):
    kind = world.quote.index(b"-----BEGIN") - 6
    world.quote = world.quote[:kind] + b"\x03" + world.quote[kind + 1 :]  # An encrypted platform id, not a chain.
    assert "no readable PCK certificate" in world.refusal()


def test_an_unreachable_source_says_why(world):
    assert "not found in DNS" in world.refusal(pccs="https://pccs.invalid")
    message = world.refusal(pccs=f"https://127.0.0.1:{free_port()}")
    assert "connection was refused" in message
    assert "--collateral with a file from `duckseal collateral`" in message


CHAIN = {"TCB-Info-Issuer-Chain": "x"}
FAULTS = {
    "unknown": ("tcb?", http(404), "does not know this platform (FMSPC 00A067110000, HTTP status 404)"),
    "unregistered": ("tcb?", http(461), "does not know this platform"),
    "no root crl": ("rootcacrl", http(404), "HTTP status 404. Check that"),
    "busy": ("pckcrl", http(503, b"\x1b[2J"), "HTTP status 503. The service is busy"),
    "forbidden": ("identity", http(403), "HTTP status 403. Ask"),
    "redirect": ("tcb?", http(302, headers={"Location": f"{API}rootcacrl"}), "Redirects are not followed"),
    "not http": ("tcb?", b"\x1b[2J hello\r\n", "is not HTTP"),
    "cut short": ("tcb?", http(200, b"{", {"Content-Length": 99}), "cut short"),
    "huge": ("tcb?", http(200, bytes(download.LARGEST + 1)), "too large"),
    "no chain": ("tcb?", http(200, b"{}"), "lacks the header TCB-Info-Issuer-Chain"),
    "html": ("tcb?", http(200, b"<html>\x1b[2J", CHAIN), "is not collateral"),
    "list": ("tcb?", http(200, b"[]", CHAIN), "is not collateral"),
    "deep": ("tcb?", http(200, b"[" * 100_000, CHAIN), "is not collateral"),
    "bad signature": ("tcb?", http(200, b'{"tcbInfo":{},"signature":"\\u001b"}', CHAIN), "is not collateral"),
    "bad crl": ("rootcacrl", http(200, b"3082"), "is not collateral"),
    "quoted back": (
        "tcb?",
        http(200, json.dumps({"tcbInfo": {"version": "\x1b\n" * 5000}, "signature": "00"}).encode(), CHAIN),
        "does not verify",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_answer_says_why_and_is_not_cached(world, fault):
    part, world.pccs.faults[part], expected = FAULTS[fault]
    message = world.refusal()
    assert expected in message
    assert message.isprintable()
    assert len(message) < 600
    assert cached() == []


def test_an_answer_that_trickles_in_times_out(world, monkeypatch):
    monkeypatch.setattr(collateral_cache, "FETCH_SECONDS", 0.5)
    world.pccs.trickles = True
    assert "did not answer within 0.5 seconds" in world.refusal()


def test_the_cache_spares_the_fetch_for_an_hour(world):
    assert world.tcb() == GOOD
    world.stand_in.publish(WORSE.status, WORSE.advisories)
    world.pccs.requests.clear()
    assert world.tcb(HOUR - 1) == GOOD
    assert world.pccs.requests == []
    assert world.tcb(HOUR) == WORSE
    world.pccs.go_down()
    assert world.tcb(HOUR + 1) == WORSE


def test_in_an_outage_a_copy_serves_for_a_day_and_a_lock_until_it_expires(world, capsys):
    world.tcb()
    world.pccs.go_down()
    assert world.tcb(DAY - 1) == GOOD
    warning = capsys.readouterr().err
    assert "cached 23 hours ago" in warning
    assert "HTTP status 503" in warning
    assert "HTTP status 503" in world.refusal(DAY)
    assert world.tcb(29 * DAY, only_locks=True) == GOOD
    assert "HTTP status 503" in world.refusal(31 * DAY, only_locks=True)


def test_with_a_copy_at_hand_a_hanging_source_gets_the_short_wait(world, monkeypatch, capsys):
    world.tcb()
    monkeypatch.setattr(collateral_cache, "FETCH_SECONDS_WITH_FALLBACK", 0.25)
    world.pccs.trickles = True
    assert world.tcb(2 * HOUR) == GOOD
    assert "did not answer within 0.25 seconds" in capsys.readouterr().err


@pytest.mark.parametrize(("status", "revoked"), [("UpToDate", True), ("Revoked", False)])
def test_a_revocation_once_seen_is_not_forgotten_in_an_outage(world, status, revoked):
    world.tcb()
    world.stand_in.publish(status, revoked=revoked)
    assert "Do not trust this server" in world.refusal(HOUR)
    world.pccs.go_down()
    assert "HTTP status 503" in world.refusal(HOUR)


def let_standard_lag(world):
    """Evaluation 18 finds nothing, and 19 finds a flaw."""
    world.stand_in.publish(GOOD.status, evaluation=18)
    world.pccs.standard = world.stand_in.collateral.rename("standard.json").absolute()
    world.stand_in.publish(WORSE.status, WORSE.advisories, evaluation=19)
    return dataclasses.replace(GOOD, evaluation=18), dataclasses.replace(WORSE, evaluation=19)


def test_the_early_update_is_the_default_and_no_copy_of_the_standard_one_stands_in(world):
    standard, early = let_standard_lag(world)
    assert world.tcb(tcb_update="standard") == standard
    assert world.tcb() == early
    assert "Leave out --tcb-update" in world.refusal(tcb_update="standard", min_evaluation=19)


def test_a_pccs_without_the_early_update_is_refused_but_holds_up_no_lock(world):
    world.pccs.faults["update=early"] = http(404)
    assert "--tcb-update standard" in world.refusal()
    assert world.tcb(only_locks=True, min_evaluation=19) == GOOD
    world.pccs.go_down()
    assert world.tcb(2 * DAY, only_locks=True, min_evaluation=19) == GOOD


def test_a_copy_below_the_minimum_is_neither_fresh_nor_a_fallback(world):
    world.tcb()
    world.pccs.go_down()
    assert "HTTP status 503" in world.refusal(min_evaluation=19)
    world.pccs.faults.clear()
    _, early = let_standard_lag(world)
    assert world.tcb(min_evaluation=19) == early


def test_a_source_that_goes_back_does_not_displace_the_newer_copy(world, capsys):
    _, early = let_standard_lag(world)
    world.tcb()
    world.pccs.collateral = world.pccs.standard
    assert world.tcb(HOUR) == early
    assert "has Intel's TCB evaluation 18" in capsys.readouterr().err
    assert "has Intel's TCB evaluation 18" in world.refusal(DAY, min_evaluation=19)


def test_a_source_with_expired_collateral_is_named(world):
    assert f"{world.pccs.url} is out of date" in world.refusal(31 * DAY)
    assert cached() == []


def test_one_sources_copy_does_not_stand_in_for_another(world):
    world.tcb()
    assert "connection was refused" in world.refusal(pccs=f"https://127.0.0.1:{free_port()}")


DAMAGE = {
    "cut": lambda text: text[:100],
    "empty": lambda text: "",
    "list": lambda text: "[]",
    "types": lambda text: '{"fetched": "now", "collateral": 1}',
    "forged": lambda text: text.replace("SWHardeningNeeded", "UpToDate"),
    "from the future": lambda text: json.dumps(json.loads(text) | {"fetched": 1 << 40}),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_copy_is_replaced(world, damage):
    world.stand_in.publish(WORSE.status, WORSE.advisories)
    world.tcb()
    (path,) = cached()
    intact = path.read_text()
    path.write_text(DAMAGE[damage](intact))
    assert world.tcb() == WORSE
    assert path.read_text() == intact


def test_an_unwritable_cache_only_warns(world, capsys):
    Path("cache").write_text("a file, where the folder should be")
    assert world.tcb() == GOOD
    assert "could not be cached" in capsys.readouterr().err
