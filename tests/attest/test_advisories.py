"""Which advisories a client accepts, and how pins are saved."""

import tomllib
from pathlib import Path

import pytest

from duckseal.attest.identifiers import check_advisories
from duckseal.attest.intel.tcb import Tcb
from duckseal.attest.measurement import given_as
from duckseal.attest.trust import Trust, load_trust, save_trust
from duckseal.attest.verifiers import verify_quote
from duckseal.base.errors import DucksealError
from scripts.loopback.quoting_stand_in import PPID, StandIn

STATUS, MRENCLAVE = "ConfigurationAndSWHardeningNeeded", "ab" * 32
EXPECTED = given_as(MRENCLAVE)
A, B, C = "INTEL-SA-00289", "INTEL-SA-00615", "INTEL-SA-00828"


def verify(status, advisories, allow_tcb=(STATUS,), pins=()):
    stand_in = StandIn(Path.cwd(), status, advisories)
    trust = Trust(EXPECTED, allow_tcb, stand_in.collateral, root_ca=stand_in.root, allow_advisories=pins)
    return verify_quote(stand_in.quote(MRENCLAVE, b"key"), b"key", trust)


@pytest.mark.parametrize("pins", [(A, B), (C, B, A)])
def test_advisories_pass_within_the_pins(pins):
    assert verify(STATUS, [A, B], pins=pins) == Tcb(STATUS, (A, B), 1, PPID)


@pytest.mark.parametrize("status", [STATUS, "UpToDate"])
def test_a_pin_refuses_any_other_advisory(status):
    with pytest.raises(DucksealError, match=f"not pinned: {B}, {C}\\. .*--allow-advisory {A},{B},{C}`.*owner expect"):
        verify(status, [A, B, C], pins=(A,))


def test_a_pin_allows_no_status():
    with pytest.raises(DucksealError, match=f"status is OutOfDate.*--allow-tcb OutOfDate --allow-advisory {A}`"):
        verify("OutOfDate", [A], pins=(A,))


def test_a_platform_without_advisories_can_be_pinned_too():
    with pytest.raises(DucksealError, match="--allow-advisory none`"):
        verify(STATUS, [])
    pins = check_advisories(["None"])
    assert verify(STATUS, [], pins=pins).finding == f"{STATUS}, advisories: none listed"
    with pytest.raises(DucksealError, match=f"not pinned: {A}.*--allow-advisory {A}`"):
        verify(STATUS, [A], pins=pins)


def test_an_allowed_status_needs_pins_and_the_refusal_names_them():
    with pytest.raises(
        DucksealError, match=f"needs the advisories pinned.*`--allow-tcb {STATUS} --allow-advisory {A},{B}`"
    ):
        verify(STATUS, [A, B])


def test_a_released_file_without_pins_is_read_and_accepts_an_updated_platform_only():
    Path("trust.toml").write_text(f'version = 1\nmrenclave = "{MRENCLAVE}"\nallow_tcb = ["{STATUS}"]\n')
    stand_in = StandIn(Path.cwd())
    trust = load_trust(Path(), Trust(collateral=stand_in.collateral, root_ca=stand_in.root))
    assert verify_quote(stand_in.quote(MRENCLAVE, b"key"), b"key", trust).status == "UpToDate"
    stand_in.publish(STATUS, [A])
    with pytest.raises(DucksealError, match=f"--allow-advisory {A}`"):
        verify_quote(stand_in.quote(MRENCLAVE, b"key"), b"key", trust)


def test_an_id_cannot_steer_the_terminal():
    (shown,) = verify("UpToDate", ["INTEL-\x1b[2J\n" + "X" * 5000]).advisories
    assert shown.isprintable()
    assert len(shown) < 300


def test_ids_are_repeated_or_joined_with_commas():
    assert check_advisories([f"{A.lower()}, {B}", C, A]) == (A, B, C)
    assert check_advisories(A) == (A,)
    for text in ("", f"{A},", "615", f"{A} {B}", "*"):
        with pytest.raises(DucksealError, match="not an advisory's id"):
            check_advisories([text])


def test_trust_without_pins_keeps_the_keys_that_every_release_knows():
    save_trust(Path(), Trust(EXPECTED, (STATUS,)))
    assert tomllib.loads(Path("trust.toml").read_text()) == {
        "version": 1,
        "mrenclave": MRENCLAVE,
        "allow_tcb": [STATUS],
    }
    assert load_trust(Path(), Trust()) == Trust(EXPECTED, (STATUS,))


def test_given_pins_add_to_the_saved_ones():
    save_trust(Path(), Trust(EXPECTED, (STATUS,), allow_advisories=(A,)))
    assert load_trust(Path(), Trust()).allow_advisories == (A,)
    assert load_trust(Path(), Trust(allow_advisories=(B,))).allow_advisories == (A, B)


@pytest.mark.parametrize("value", ["[]", '[""]', '["615"]', "true"])
def test_a_saved_pin_that_makes_no_sense_is_refused(value):
    Path("trust.toml").write_text(f"allow_advisories = {value}\n")
    with pytest.raises(DucksealError, match=r"trust\.toml, line 1: allow_advisories is .* It takes ids"):
        load_trust(Path(), Trust())
