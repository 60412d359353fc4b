"""Real quotes under Intel's root, and minted ones for the cases that no real quote here covers."""

import dataclasses
from pathlib import Path

import dcap_qvl
import pytest

from duckseal.attest.intel.tcb import Tcb
from duckseal.attest.measurement import given_as
from duckseal.attest.trust import Trust
from duckseal.attest.verifiers import verify_quote
from duckseal.base.errors import DucksealError
from scripts.loopback.quoting_stand_in import PPID, StandIn
from tests.attest.real_quote import REAL, STATUS, WHEN_VALID
from tests.harness.network import free_port
from tests.harness.options import PUBLIC

MRENCLAVE, DATA = "ab" * 32, b"key hash"
EXPECTED = given_as(MRENCLAVE)


@pytest.fixture
def real():
    quote = (PUBLIC / "quotes/sgx_quote").read_bytes()
    report = dcap_qvl.parse_quote(quote).report
    return (
        quote,
        report.report_data,
        Trust(
            given_as(report.mr_enclave.hex()),
            (STATUS,),
            PUBLIC / "quotes/sgx_quote_collateral.json",
            allow_advisories=REAL.advisories,
        ),
    )


@pytest.mark.needs("public files")
def test_a_real_quote_verifies(real):
    assert verify_quote(*real, WHEN_VALID) == REAL


@pytest.mark.needs("public files")
def test_each_failure_of_a_real_quote_has_its_own_message(real):
    quote, data, trust = real
    forged = quote[:112] + bytes.fromhex(MRENCLAVE) + quote[144:]
    nowhere = dataclasses.replace(trust, collateral=None, pccs=f"http://127.0.0.1:{free_port()}")
    for arguments, message in [
        ((quote, data, dataclasses.replace(trust, allow_tcb=()), WHEN_VALID), f"INTEL-SA-00615.*--allow-tcb {STATUS}"),
        (
            (quote, data, dataclasses.replace(trust, measurements=EXPECTED), WHEN_VALID),
            "MRENCLAVE is .*, not the expected",
        ),
        ((quote, data, dataclasses.replace(trust, measurements=()), WHEN_VALID), "No MRENCLAVE is expected"),
        (
            (quote, data, dataclasses.replace(trust, allow_advisories=("INTEL-SA-00615",)), WHEN_VALID),
            r"not pinned: INTEL-SA-00289\.",
        ),
        ((quote, data, dataclasses.replace(trust, min_evaluation=18), WHEN_VALID), "evaluation 17, and the minimum"),
        ((quote, data, dataclasses.replace(trust, platforms=(PPID,)), WHEN_VALID), f"{REAL.ppid} is not listed"),
        ((quote, DATA, trust, WHEN_VALID), "for another TLS key"),
        ((quote, data, trust), "collateral has expired"),
        (
            (forged, data, dataclasses.replace(trust, measurements=EXPECTED), WHEN_VALID),
            "does not verify under Intel's root",
        ),
        ((quote[:500], data, trust, WHEN_VALID), "malformed"),
        (
            ((PUBLIC / "quotes/tdx_quote").read_bytes(), data, trust, WHEN_VALID),
            "runs on TDX, and no build for that is expected",
        ),
        ((quote, data, nowhere, WHEN_VALID), "could not be fetched"),
    ]:
        with pytest.raises(DucksealError, match=message):
            verify_quote(*arguments)


def test_a_test_root_is_trusted_only_when_it_is_named():
    stand_in = StandIn(Path.cwd())
    trust = Trust(EXPECTED, collateral=stand_in.collateral, root_ca=stand_in.root)
    assert verify_quote(stand_in.quote(MRENCLAVE, DATA), DATA, trust) == Tcb("UpToDate", (), 1, PPID)
    with pytest.raises(DucksealError, match="does not verify under Intel's root"):
        verify_quote(stand_in.quote(MRENCLAVE, DATA), DATA, dataclasses.replace(trust, root_ca=None))
    with pytest.raises(DucksealError, match="debug enclave"):
        verify_quote(stand_in.quote(MRENCLAVE, DATA, debug=True), DATA, trust)


@pytest.mark.parametrize("status", ["OutOfDate", "Revoked"])
def test_an_outdated_platform_is_refused(status):
    stand_in = StandIn(Path.cwd(), status)
    with pytest.raises(DucksealError, match=f"(?i){status}"):
        verify_quote(
            stand_in.quote(MRENCLAVE, DATA),
            DATA,
            Trust(EXPECTED, (STATUS,), stand_in.collateral, root_ca=stand_in.root),
        )
