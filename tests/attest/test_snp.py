"""Real SEV-SNP reports under AMD's root, and minted ones for the cases that no real report here covers."""

import dataclasses
import datetime
import json
import ssl
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from sevsnpmeasure import guest, ovmf, sev_hashes

from duckseal.attest import collateral_cache
from duckseal.attest.amd.certificates import AmdCollateral
from duckseal.attest.amd.report import SIZE, SnpReport
from duckseal.attest.measurement import SNP, Measurement
from duckseal.attest.pins import AmdTcb
from duckseal.attest.trust import Trust
from duckseal.attest.verifiers import verify_quote
from duckseal.base.errors import DucksealError
from duckseal.deploy.build.vm import image
from duckseal.deploy.plan.virtual_machines import CPU_TYPES
from scripts.loopback.snp_stand_in import CHIP_ID, TCB, USUAL_POLICY, SnpStandIn, tcb_field
from tests.harness.needs import require
from tests.harness.options import PUBLIC

pytestmark = pytest.mark.filterwarnings("ignore:Parsed a serial number")
REPORTS = PUBLIC / "vm-reports"
WHEN_VALID = int(datetime.datetime(2026, 7, 1, tzinfo=datetime.UTC).timestamp())
ANY_MILAN = AmdTcb("Milan", (0, 0, 0, 0))
DIGEST = b"\x33" * 48


def real_report(name):
    """The report, and its VCEK as DER."""
    folder = REPORTS / f"snp-{name}"
    if name == "milan":
        return bytes.fromhex((folder / "report_milan.hex").read_text()), (folder / "vcek_milan.der").read_bytes()
    if name == "debug":
        return (folder / "attestation.bin").read_bytes(), (folder / "vcek.testcer").read_bytes()
    vcek = ssl.PEM_cert_to_DER_cert((folder / "sev_snp_vcek.pem").read_text())
    return (folder / "sev_snp_attestation.bin").read_bytes()[4 : 4 + SIZE], vcek


def real(name, vcek_of=None):
    """The public files have no revocation list of AMD's, so the collateral has a stand-in's."""
    require("public files")
    report, vcek = real_report(name)[0], real_report(vcek_of or name)[1]
    crl = SnpStandIn(Path()).publish().crl.public_bytes(Encoding.DER)
    chain = (REPORTS / "snp-milan/cert_chain_milan").read_bytes()
    Path("real.json").write_text(AmdCollateral.of(vcek, chain, crl).to_json())
    expected = (Measurement.of(SNP, SnpReport(report).measurement),)
    return report, SnpReport(report).report_data, Trust(expected, collateral=Path("real.json"), least_tcbs=(ANY_MILAN,))


@pytest.fixture
def without_revocations():
    with mock.patch.object(AmdCollateral, "check_revocations", lambda _, now: now):
        yield


@pytest.mark.parametrize(
    ("name", "tcb"),
    [
        ("milan", "Milan:bootloader=3,tee=0,snp=8,microcode=115"),
        ("measured", "Milan:bootloader=4,tee=0,snp=23,microcode=213"),
    ],
)
def test_a_real_report_verifies_under_amds_root_and_not_after_any_flipped_bit(without_revocations, name, tcb):
    report, data, trust = real(name)
    assert verify_quote(report, data, trust, WHEN_VALID).status == tcb
    for place in range(0, SIZE, 3):
        flipped = report[:place] + bytes([report[place] ^ 1 << place % 8]) + report[place + 1 :]
        claimed = SnpReport(flipped)
        gullible = dataclasses.replace(trust, measurements=(Measurement.of(SNP, claimed.measurement),))
        with pytest.raises(DucksealError):
            verify_quote(flipped, claimed.report_data, gullible, WHEN_VALID)


def test_a_real_report_that_allows_debugging_is_genuine_and_refused():
    report, data, trust = real("debug")
    collateral = AmdCollateral.from_json(trust.collateral.read_text())
    collateral.check_report(SnpReport(report), collateral.product(None))
    with pytest.raises(DucksealError, match="allows debugging"):
        verify_quote(report, data, trust, WHEN_VALID)


def test_a_real_chain_needs_amds_own_revocation_list():
    with pytest.raises(DucksealError, match="under AMD's root: its revocation list has no valid signature"):
        verify_quote(*real("milan"), WHEN_VALID)


def test_a_key_that_amd_has_not_signed_is_refused(without_revocations):
    report, data, trust = real("milan")
    genuine, own = AmdCollateral.from_json(trust.collateral.read_text()), SnpStandIn(Path()).publish()
    vcek = genuine.vcek.public_bytes(Encoding.DER)
    altered = x509.load_der_x509_certificate(vcek[:-1] + bytes([vcek[-1] ^ 1]))
    for changes, name in (({"vcek": altered}, "VCEK"), ({"vcek": own.vcek, "ask": own.ask}, "ASK")):
        trust.collateral.write_text(dataclasses.replace(genuine, **changes).to_json())
        with pytest.raises(DucksealError, match=f"its {name} has no valid signature"):
            verify_quote(report, data, trust, WHEN_VALID)


def test_a_real_report_needs_its_own_chips_key_and_that_within_its_dates(without_revocations):
    with pytest.raises(DucksealError, match="VCEK is for another chip"):
        verify_quote(*real("milan", vcek_of="measured"), WHEN_VALID)
    with pytest.raises(DucksealError, match="VCEK has expired"):
        verify_quote(*real("milan"), WHEN_VALID + 5 * 365 * 86400)


@pytest.mark.needs("public files")
def test_the_launch_digest_of_a_real_report_is_computed_from_its_inputs(tmp_path):
    """Only the digests of its firmware, kernel and initrd are known, so those take the place of the files."""
    stored = (REPORTS / "snp-measured/sev_snp_attestation.bin").read_bytes()
    of = json.loads(json.loads(stored[stored.index(b'{"os_image_hash"') :])["sev_snp_measurement"])
    sections = [ovmf.OvmfSevMetadataSectionDesc(*each.values()) for each in of["ovmf_sections"]]
    firmware = mock.Mock(**{f"{name}.return_value": of[name] for name in ("sev_hashes_table_gpa", "sev_es_reset_eip")})
    firmware.configure_mock(
        **{"metadata_items.return_value": sections, "gpa.return_value": 0, "data.return_value": b""}
    )
    (tmp_path / image.ARGUMENTS).write_text(of["base_cmdline"])
    hashes = sev_hashes.SevHashes("/dev/null", "", of["base_cmdline"])
    hashes.kernel_hash, hashes.initrd_hash = bytes.fromhex(of["kernel_hash"]), bytes.fromhex(of["initrd_hash"])
    after_firmware = guest.GCTX(bytes.fromhex(of["ovmf_hash"]))
    with mock.patch.multiple(guest, OVMF=lambda _: firmware, SevHashes=lambda *_: hashes, GCTX=lambda: after_firmware):
        computed = image.snp_measurement(tmp_path, of["vcpus"], CPU_TYPES[0])
    assert computed == Measurement.of(SNP, SnpReport(stored[4:]).measurement)


@pytest.fixture
def minted(tmp_path):
    stand_in = SnpStandIn(tmp_path)
    expected = (Measurement.of(SNP, DIGEST),)
    return stand_in, Trust(expected, collateral=stand_in.collateral, root_ca=stand_in.root, least_tcbs=(TCB,))


def older(part):
    return tcb_field(AmdTcb("Milan", tuple(version - (name == part) for name, version in TCB.by_part.items())))


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({0x08: struct.pack("<Q", USUAL_POLICY | 1 << 18)}, "allows a migration agent"),
        ({0x30: b"\2"}, "from VMPL 2.*covers only the cloud's firmware"),
        ({0x48: b"\4"}, "signed with a cloud's key.*covers only the cloud's firmware"),
        ({0x90: b"\0"}, "not the expected snp:3333.*covers only the cloud's firmware"),
        ({0x00: b"\x09"}, "too new for this release"),
        ({0x1A0: bytes(64)}, "VCEK is for another chip"),
        ({0x180: tcb_field(AmdTcb("Milan", (9, 9, 99, 250)))}, "VCEK is for other versions"),
        ({0x38: older("snp")}, "is Milan:bootloader=4,tee=0,snp=23,microcode=219, and the least is"),
        ({0x1E0: older("bootloader")}, "is Milan:bootloader=3,"),
        ({0x1F0: older("microcode")}, "microcode=218, and the least"),
    ],
)
def test_an_snp_machine_that_is_open_to_its_host_or_a_clouds_is_refused_with_the_reason(minted, changed, message):
    stand_in, trust = minted
    assert verify_quote(stand_in.report(DIGEST, b"key"), b"key", trust).tcb == TCB
    with pytest.raises(DucksealError, match=message):
        verify_quote(stand_in.report(DIGEST, b"key", changed), b"key", trust)


def test_an_snp_platform_needs_a_least_tcb_its_makers_root_and_a_current_chain(minted, tmp_path):
    stand_in, trust = minted
    report = stand_in.report(DIGEST, b"key")
    (tmp_path / "other").mkdir()
    for changes, message in (
        ({"least_tcbs": (AmdTcb("Genoa", (0, 0, 0, 0)),)}, "no least TCB is set for Milan"),
        ({"least_tcbs": (AmdTcb("Milan", (3, 1, 0, 0)),)}, "and the least is"),
        ({"root_ca": None}, "under AMD's root: its certificates lead to another root"),
        ({"root_ca": SnpStandIn(tmp_path / "other").root}, "lead to another root"),
        ({"platforms": ("01" * 16,)}, "is not listed"),
        ({"collateral": stand_in.root}, "is not AMD's"),
    ):
        with pytest.raises(DucksealError, match=message):
            verify_quote(report, b"key", dataclasses.replace(trust, **changes))
    assert verify_quote(report, b"key", dataclasses.replace(trust, least_tcbs=(), only_locks=True)).tcb == TCB
    with pytest.raises(DucksealError, match="has expired"):
        verify_quote(report, b"key", trust, int(time.time()) + 8 * 86400)
    stand_in.publish(revoked=True)
    with pytest.raises(DucksealError, match="AMD has revoked its ASK"):
        verify_quote(report, b"key", trust)


@pytest.fixture
def kds(minted):
    """It answers as AMD's service does, from the stand-in's file."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            saved = json.loads(minted[0].collateral.read_text())
            answers = {
                f"{CHIP_ID.hex()}?blSPL=04&teeSPL=00&snpSPL=24&ucodeSPL=219": bytes.fromhex(saved["vcek"]),
                "cert_chain": saved["cert_chain"].encode(),
                "crl": bytes.fromhex(saved["crl"]),
            }
            body = answers.get(self.path.removeprefix("/vcek/v1/Milan/"))
            self.server.requests += 1
            self.send_response(self.server.failure or (200 if body else 404))
            self.end_headers()
            self.wfile.write(body or b"")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.failure = 0, None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_amds_collateral_is_fetched_and_cached_and_a_revocation_ends_the_copy(minted, kds, capsys):
    stand_in, trust = minted
    trust = dataclasses.replace(trust, collateral=None, kds=f"http://127.0.0.1:{kds.server_port}")
    report, now = stand_in.report(DIGEST, b"key"), int(time.time())
    later = now + 2 * collateral_cache.HOUR
    assert verify_quote(report, b"key", trust, now) == verify_quote(report, b"key", trust, now + 60)
    assert kds.requests == 3
    kds.failure = 429
    assert verify_quote(report, b"key", trust, later).tcb == TCB
    assert "using collateral cached 2 hours ago" in capsys.readouterr().err
    kds.failure = None
    stand_in.publish(revoked=True)
    with pytest.raises(DucksealError, match="revoked"):
        verify_quote(report, b"key", trust, later)
    kds.failure = 429
    with pytest.raises(DucksealError, match=r"status 429.*another --kds URL"):
        verify_quote(report, b"key", trust, later)


@pytest.mark.parametrize(
    "text",
    [
        "Milan",
        "Milan:snp=1",
        "Rome:bootloader=1,tee=0,snp=1,microcode=1",
        "Turin:bootloader=1,tee=0,snp=1,microcode=1",
        "Milan:bootloader=1,tee=0,snp=1,microcode=256",
        "Milan:bootloader=1,tee=0,snp=9,snp=1,microcode=1",
    ],
)
def test_a_least_tcb_names_each_version_once(text):
    assert AmdTcb.parse(" milan: SNP=24, tee=0, microcode=219, bootloader=4") == TCB
    with pytest.raises(DucksealError, match="A least TCB is"):
        AmdTcb.parse(text)
