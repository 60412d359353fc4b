"""Mints quotes in the real DCAP format under a root of its own, for tests and the demo on machines without SGX or TDX.

No client trusts that root unless it is given with --root-ca.
"""

import datetime
import hashlib
import json
import os
import struct
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

INTEL_QE_VENDOR = bytes.fromhex("939a7233f79c4ca9940a0db3957f0607")
SGX_OID = "1.2.840.113741.1.13.1"
FMSPC, SVN, QE_SIGNER = bytes.fromhex("00a067110000"), 5, b"Q" * 32
PPID = "01" * 16
# A TDX machine's MRTD and RTMR0.
FIRMWARE = f"{'f1' * 48}:{'f2' * 48}"
_SEPT_VE_DISABLE = 1 << 28
Key = ec.EllipticCurvePrivateKey


def _sign(key: Key, data: bytes) -> bytes:
    return b"".join(n.to_bytes(32) for n in utils.decode_dss_signature(key.sign(data, ec.ECDSA(hashes.SHA256()))))


def _der(tag: int, content: bytes) -> bytes:
    size = len(content)
    return (
        bytes([tag])
        + (bytes([size]) if size < 128 else b"\x81" + bytes([size]) if size < 256 else b"\x82" + size.to_bytes(2))
        + content
    )


def _sgx_extension(ppid: str) -> bytes:
    def field(arcs: list[int], tag: int, value: bytes) -> bytes:
        return _der(0x30, _der(6, bytes.fromhex("2a864886f84d010d01") + bytes(arcs)) + _der(tag, value))

    tcb = b"".join(field([2, n], 2, bytes([SVN])) for n in range(1, 18)) + field([2, 18], 4, bytes([SVN] * 16))
    fields = [field([1], 4, bytes.fromhex(ppid)), field([2], 0x30, tcb), field([3], 4, bytes(2)), field([4], 4, FMSPC)]
    return _der(0x30, b"".join(fields) + field([5], 0x0A, b"\0"))


def _report(mrenclave: bytes, mrsigner: bytes, flags: int, data: bytes) -> bytes:
    return struct.pack("<16s32xQQ32s32x32s96xHH60x64s", bytes([SVN] * 16), flags, 0, mrenclave, mrsigner, 1, SVN, data)


def serve_quotes(folder: Path, quote: Callable[[bytes], bytes]) -> dict[str, str]:
    """Makes `folder` behave as Gramine's /dev/attestation does. `quote` takes the report's data.

    Returns the environment for a native server, or for the launcher of a virtual machine.
    """
    folder.mkdir()
    (folder / "attestation_type").write_text("dcap")
    (folder / "user_report_data").write_bytes(bytes(64))
    os.mkfifo(folder / "quote")

    def answer() -> None:
        while True:
            with (folder / "quote").open("wb") as pipe:
                os.mkfifo(folder / "next")  # A fresh pipe for each reader, so that no two quotes run together.
                (folder / "next").replace(folder / "quote")
                pipe.write(quote((folder / "user_report_data").read_bytes()))

    threading.Thread(target=answer, daemon=True).start()
    return {"DUCKSEAL_ATTESTATION_DIR": str(folder.absolute())}


class StandIn:
    def __init__(
        self, folder: Path, tcb_status: str = "UpToDate", advisories: Sequence[str] = (), *, is_tdx: bool = False
    ) -> None:
        """Writes root.pem and collateral.json into `folder`."""
        self._is_tdx = is_tdx
        self._now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
        self._valid = (self._now - datetime.timedelta(days=1), self._now + datetime.timedelta(days=30))
        self.ppid = PPID
        self._issued: dict[str, tuple[Key, x509.Certificate]] = {}
        for name, issuer in (
            ("root", "root"),
            ("Processor CA", "root"),
            ("PCK", "Processor CA"),
            ("TCB Signing", "root"),
        ):
            self._issue(name, issuer)
        self.root, self.collateral = folder / "root.pem", folder / "collateral.json"
        self.root.write_text(self._chain("root"))
        self.publish(tcb_status, advisories)

    def move_to(self, ppid: str) -> None:
        """Later quotes come from another machine of the same kind."""
        self.ppid = ppid
        self._issue("PCK", "Processor CA")

    def publish(
        self,
        tcb_status: str,
        advisories: Sequence[str] = (),
        *,
        revoked: bool = False,
        evaluation: int = 1,
        qe_evaluation: int | None = None,
    ) -> None:
        """Replaces collateral.json, as Intel does when it learns something new of the platform."""
        numbers = {"tcb_info": evaluation, "qe_identity": qe_evaluation or evaluation}
        self.collateral.write_text(json.dumps(self._collateral(tcb_status, advisories, revoked, numbers)))

    def _issue(self, name: str, issuer: str) -> None:
        key, is_ca = ec.generate_private_key(ec.SECP256R1()), name in ("root", "Processor CA")
        subject, by = (x509.Name.from_rfc4514_string(f"CN=duckseal test {each}") for each in (name, issuer))
        builder = x509.CertificateBuilder(by, subject, key.public_key(), x509.random_serial_number(), *self._valid)
        builder = builder.add_extension(x509.BasicConstraints(is_ca, None), critical=True)
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        if name == "PCK":
            builder = builder.add_extension(
                x509.UnrecognizedExtension(x509.ObjectIdentifier(SGX_OID), _sgx_extension(self.ppid)), critical=False
            )
        self._issued[name] = key, builder.sign(key if name == issuer else self._issued[issuer][0], hashes.SHA256())

    def _chain(self, *names: str) -> str:
        return "".join(self._issued[name][1].public_bytes(Encoding.PEM).decode() for name in names)

    def _crl(self, name: str, revoked: Sequence[str] = ()) -> str:
        key, certificate = self._issued[name]
        builder = x509.CertificateRevocationListBuilder(certificate.subject, *self._valid)
        for each in revoked:
            entry = x509.RevokedCertificateBuilder(self._issued[each][1].serial_number, self._valid[0])
            builder = builder.add_revoked_certificate(entry.build())
        return (
            builder.add_extension(x509.CRLNumber(1), critical=False)
            .sign(key, hashes.SHA256())
            .public_bytes(Encoding.DER)
            .hex()
        )

    def _collateral(
        self, status: str, advisories: Sequence[str], revoked: bool, numbers: dict[str, int]
    ) -> dict[str, str]:
        issued, expires = (moment.strftime("%Y-%m-%dT%H:%M:%SZ") for moment in self._valid)
        common = {"issueDate": issued, "nextUpdate": expires}
        tcb = {"sgxtcbcomponents": [{"svn": SVN}] * 16, "pcesvn": SVN}
        module = {"mrsigner": "00" * 48, "attributes": "00" * 8, "attributesMask": "FF" * 8}
        level = {
            "tcb": tcb | ({"tdxtcbcomponents": [{"svn": 0}] * 16} if self._is_tdx else {}),
            "tcbDate": issued,
            "tcbStatus": status,
            "advisoryIDs": list(advisories),
        }
        documents: dict[str, dict[str, object]] = {
            "tcb_info": {
                "id": "TDX" if self._is_tdx else "SGX",
                **({"tdxModule": module} if self._is_tdx else {}),
                "version": 3,
                "fmspc": FMSPC.hex(),
                "pceId": "0000",
                "tcbType": 0,
                "tcbLevels": [level],
            },
            "qe_identity": {
                "id": "TD_QE" if self._is_tdx else "QE",
                **{"version": 2, "miscselect": "00000000", "miscselectMask": "FFFFFFFF", "isvprodid": 1},
                **{
                    "attributes": "11" + "00" * 15,
                    "attributesMask": "FB" + "FF" * 7 + "00" * 8,
                    "mrsigner": QE_SIGNER.hex(),
                },
                "tcbLevels": [{"tcb": {"isvsvn": SVN}, "tcbDate": issued, "tcbStatus": "UpToDate"}],
            },
        }
        collateral = {"pck_crl_issuer_chain": self._chain("Processor CA", "root")}
        collateral |= {
            "root_ca_crl": self._crl("root"),
            "pck_crl": self._crl("Processor CA", ["PCK"] if revoked else []),
        }
        for name, document in documents.items():
            signed = {**document, **common, "tcbEvaluationDataNumber": numbers[name]}
            collateral[name] = json.dumps(signed, separators=(",", ":"))  # As Intel signs it.
            collateral[f"{name}_signature"] = _sign(self._issued["TCB Signing"][0], collateral[name].encode()).hex()
            collateral[f"{name}_issuer_chain"] = self._chain("TCB Signing", "root")
        return collateral

    def _signed(self, body: bytes) -> bytes:
        key = ec.generate_private_key(ec.SECP256R1())
        public = key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)[1:]
        version, kind = (4, 0x81) if self._is_tdx else (3, 0)
        signed = struct.pack("<HHIHH16s20x", version, 2, kind, SVN, SVN, INTEL_QE_VENDOR) + body
        auth, chain = bytes(32), self._chain("PCK", "Processor CA", "root").encode()
        qe_report = _report(bytes(32), QE_SIGNER, 0x15, hashlib.sha256(public + auth).digest())
        of_qe = qe_report + _sign(self._issued["PCK"][0], qe_report)
        of_qe += struct.pack("<H32sHI", len(auth), auth, 5, len(chain)) + chain
        proof = _sign(key, signed) + public + (struct.pack("<HI", 6, len(of_qe)) if self._is_tdx else b"") + of_qe
        return signed + struct.pack("<I", len(proof)) + proof

    def quote(self, mrenclave: str, report_data: bytes, *, debug: bool = False) -> bytes:
        flags = 0x07 if debug else 0x05
        return self._signed(_report(bytes.fromhex(mrenclave), b"operator".ljust(32), flags, report_data))

    def tdx_quote(self, digests: str, report_data: bytes, *, debug: bool = False, rtmr3: bytes = b"") -> bytes:
        """`digests` is RTMR1:RTMR2."""
        mrtd, *registers = map(bytes.fromhex, f"{FIRMWARE}:{digests}".split(":"))
        attributes = _SEPT_VE_DISABLE | debug
        return self._signed(
            struct.pack("<120xQ8x48s144x48s48s48s48s64s", attributes, mrtd, *registers, rtmr3, report_data)
        )

    def serve(self, folder: Path, mrenclave: str) -> dict[str, str]:
        return serve_quotes(folder, lambda report_data: self.quote(mrenclave, report_data))

    def client_options(self) -> list[str]:
        return ["--root-ca", str(self.root.absolute()), "--collateral", str(self.collateral.absolute())]
