"""Real TDX quotes under Intel's root, and minted ones for the cases that no real quote here covers."""

import dataclasses
import hashlib
import json
import struct
from pathlib import Path

import dcap_qvl
import pytest
import yaml

from duckseal.attest.intel.tcb import Tcb
from duckseal.attest.measurement import TDX, Measurement, given_as
from duckseal.attest.trust import Trust, load_trust, save_trust
from duckseal.attest.verifiers import verify_quote
from duckseal.base.errors import DucksealError
from duckseal.deploy.build.vm import registers
from scripts.loopback.quoting_stand_in import FIRMWARE, PPID, StandIn
from tests.attest.pccs_stand_in import Pccs
from tests.harness.needs import require
from tests.harness.options import PUBLIC

GOOGLE = PUBLIC / "vm-reports/tdx-google"
WHEN_VALID = 1782809233 + 2 * 86400
DIGESTS = f"{'11' * 48}:{'22' * 48}"
# The header and the report, which the attestation key signs. Its signature and that key follow.
SIGNED_SIZE = 48 + 584


@pytest.fixture
def real():
    """The quote, and a trust whose measurement is computed from the digests of its image."""
    require("public files")
    quote = (GOOGLE / "gcp-tdx-1782809233226668671").read_bytes()
    (saved,) = GOOGLE.glob("*.yaml")
    Path("collateral.json").write_text(json.dumps(yaml.safe_load(saved.read_text())))
    of = {name: bytes.fromhex(text) for name, text in json.loads((GOOGLE / "image_hashes.json").read_text()).items()}
    first = registers.firmware_events(of["gpt_disk_guid_hash"], of["uki_authenticode"], of["kernel_authenticode"])
    second = [of["cmdline_hash"], of["initrd_hash"]]
    report = dcap_qvl.parse_quote(quote).report
    return quote, Trust(
        (Measurement.of(TDX, registers.extended(first), registers.extended(second)),),
        collateral=Path("collateral.json"),
        tdx_firmware=(f"{report.mr_td.hex()}:{report.rt_mr0.hex()}",),
    )


def test_a_real_quote_from_google_cloud_has_the_computed_registers(real):
    quote, trust = real
    assert verify_quote(quote, b"", trust, WHEN_VALID) == Tcb("UpToDate", (), 19, "0749bf90ceea86f7917d4d484356081c")


def test_a_real_tdx_quote_is_refused_after_any_flipped_bit(real):
    quote, trust = real
    # Between the two is the length of the rest, which may as well count the zeros that follow it.
    for place in (*range(SIGNED_SIZE), *range(SIGNED_SIZE + 4, SIGNED_SIZE + 4 + 128)):
        flipped = quote[:place] + bytes([quote[place] ^ 1 << place % 8]) + quote[place + 1 :]
        with pytest.raises(DucksealError):
            verify_quote(flipped, b"", trust, WHEN_VALID)


def test_each_failure_of_a_real_tdx_quote_has_its_own_message(real):
    quote, trust = real
    for changes, message in (
        ({"measurements": given_as(f"tdx:{DIGESTS}")}, "measurement is tdx:c89d.*, not the expected tdx:1111"),
        ({"measurements": given_as("ab" * 32)}, "runs on TDX, and no build for that is expected"),
        ({"tdx_firmware": (FIRMWARE,)}, "firmware is 9bf8.*has not pinned.*never pin it on this server's word"),
        ({"tdx_firmware": (), "only_locks": True}, "has not pinned"),
        ({"platforms": (PPID,)}, "Platform 0749.* is not listed"),
        ({"min_evaluation": 20}, "the minimum has risen to 20"),
    ):
        with pytest.raises(DucksealError, match=message):
            verify_quote(quote, b"", dataclasses.replace(trust, **changes), WHEN_VALID)
    with pytest.raises(DucksealError, match="for another TLS key"):
        verify_quote(quote, b"key", trust, WHEN_VALID)
    with pytest.raises(DucksealError, match="has expired"):
        verify_quote(quote, b"", trust, WHEN_VALID + 40 * 86400)


def events_in(log):
    """Each event's register, type, SHA-384 and data. The first has an older form, and says what the others have."""
    start = 32 + int.from_bytes(log[28:32], "little")
    while log[start : start + 4] != b"\xff" * 4:
        register, kind, digest, size = struct.unpack_from("<II6x48sI", log, start)
        yield register - 1, kind, digest, log[start + 66 : start + 66 + size]
        start += 66 + size


@pytest.mark.needs("public files")
def test_a_real_event_log_replays_to_its_quote_and_has_the_events_that_are_computed():
    folder = PUBLIC / "vm-reports/tdx-event-log"
    report = dcap_qvl.parse_quote((folder / "cos-113-tdx-quote.dat").read_bytes()).report
    events = list(events_in((folder / "ccel_data.dat").read_bytes()))
    first, second = ([digest for register, _, digest, _ in events if register == number] for number in (1, 2))
    assert (registers.extended(first), registers.extended(second)) == (report.rt_mr1, report.rt_mr2)
    (table,) = (data for _, kind, _, data in events if kind == 0x80000006)
    assert table.startswith(b"EFI PART") and len(table) == 92 + 8 + 128 * table[92]
    assert first == registers.firmware_events(hashlib.sha384(table).digest(), *first[3:5])


@pytest.fixture
def minted(tmp_path):
    stand_in = StandIn(tmp_path, is_tdx=True)
    expected = given_as(f"tdx:{DIGESTS}")
    return stand_in, Trust(expected, collateral=stand_in.collateral, root_ca=stand_in.root, tdx_firmware=(FIRMWARE,))


def test_a_tdx_machine_that_allows_debugging_or_has_more_in_rtmr3_is_refused(minted):
    stand_in, trust = minted
    assert verify_quote(stand_in.tdx_quote(DIGESTS, b"key"), b"key", trust).ppid == PPID
    with pytest.raises(DucksealError, match="allows debugging"):
        verify_quote(stand_in.tdx_quote(DIGESTS, b"key", debug=True), b"key", trust)
    with pytest.raises(DucksealError, match="RTMR3 is not empty"):
        verify_quote(stand_in.tdx_quote(DIGESTS, b"key", rtmr3=bytes(47) + b"\1"), b"key", trust)


def test_the_rules_for_a_status_and_its_advisories_are_those_of_sgx(minted):
    stand_in, trust = minted
    stand_in.publish("OutOfDate", ["INTEL-SA-01036"])
    quote = stand_in.tdx_quote(DIGESTS, b"key")
    with pytest.raises(DucksealError, match="--allow-tcb OutOfDate --allow-advisory INTEL-SA-01036"):
        verify_quote(quote, b"key", trust)
    pinned = dataclasses.replace(trust, allow_tcb=("OutOfDate",), allow_advisories=("INTEL-SA-01036",))
    assert verify_quote(quote, b"key", pinned).status == "OutOfDate"


def test_a_pccs_is_asked_for_the_collateral_of_tdx(minted):
    stand_in, trust = minted
    with Pccs("pccs", stand_in.collateral) as pccs:
        fetching = dataclasses.replace(trust, collateral=None, pccs=pccs.url, pccs_ca=pccs.ca)
        assert verify_quote(stand_in.tdx_quote(DIGESTS, b"key"), b"key", fetching).status == "UpToDate"
    assert [path.split("/")[1] for path in pccs.requests] == ["tdx", "tdx", "sgx", "sgx"]


def test_one_trust_file_serves_enclaves_and_machines(tmp_path, minted):
    machine, trust = minted
    (tmp_path / "sgx").mkdir()
    enclave = StandIn(tmp_path / "sgx")
    save_trust(tmp_path, dataclasses.replace(trust, measurements=(*trust.measurements, *given_as("ab" * 32))))
    for stand_in, quote in ((machine, machine.tdx_quote(DIGESTS, b"k")), (enclave, enclave.quote("ab" * 32, b"k"))):
        for only_locks in (False, True):
            given = Trust(collateral=stand_in.collateral, root_ca=stand_in.root, only_locks=only_locks)
            assert verify_quote(quote, b"k", load_trust(tmp_path, given)).ppid == PPID
