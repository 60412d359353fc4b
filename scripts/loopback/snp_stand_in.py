"""Mints reports in SEV-SNP's real format under a root of its own, for tests on machines without that hardware.

No client trusts that root unless it is given with --root-ca.
"""

import datetime
import functools
import struct
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils
from cryptography.hazmat.primitives.serialization import Encoding

from duckseal.attest.amd.certificates import CHIP_ID_OID, VERSION_OIDS, AmdCollateral
from duckseal.attest.pins import AmdTcb

TCB = AmdTcb.parse("Milan:bootloader=4,tee=0,snp=24,microcode=219")
CHIP_ID = bytes(range(64))
# SMT is allowed, and the reserved bit is set.
USUAL_POLICY = 0x30000
_PSS = padding.PSS(padding.MGF1(hashes.SHA384()), 48)


@functools.cache
def _rsa_key(_name: str) -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


def _name(common_name: str) -> x509.Name:
    return x509.Name.from_rfc4514_string(f"CN={common_name},O=duckseal test")


def tcb_field(tcb: AmdTcb) -> bytes:
    return struct.pack("<BB4xBB", *tcb.versions)


class SnpStandIn:
    def __init__(self, folder: Path) -> None:
        """Writes amd-root.pem and amd-collateral.json into `folder`."""
        now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
        self._valid = (now - datetime.timedelta(days=1), now + datetime.timedelta(days=7))
        self._key = ec.generate_private_key(ec.SECP384R1())
        self._ark = self._issue("ARK-Milan", _rsa_key("ARK-Milan").public_key(), "ARK-Milan", {})
        self._ask = self._issue("SEV-Milan", _rsa_key("SEV-Milan").public_key(), "ARK-Milan", {})
        versions = {
            VERSION_OIDS[part]: b"\x02\x02\0" + bytes([version]) if version > 127 else b"\x02\x01" + bytes([version])
            for part, version in TCB.by_part.items()
        }
        self._vcek = self._issue("SEV-VCEK", self._key.public_key(), "SEV-Milan", versions | {CHIP_ID_OID: CHIP_ID})
        self.root, self.collateral = folder / "amd-root.pem", folder / "amd-collateral.json"
        self.root.write_bytes(self._ark.public_bytes(Encoding.PEM))
        self.publish()

    def _issue(
        self, name: str, key: rsa.RSAPublicKey | ec.EllipticCurvePublicKey, issuer: str, extensions: dict[str, bytes]
    ) -> x509.Certificate:
        builder = x509.CertificateBuilder(_name(issuer), _name(name), key, x509.random_serial_number(), *self._valid)
        for oid, value in extensions.items():
            builder = builder.add_extension(x509.UnrecognizedExtension(x509.ObjectIdentifier(oid), value), False)
        return builder.sign(_rsa_key(issuer), hashes.SHA384(), rsa_padding=_PSS)

    def publish(self, *, revoked: bool = False) -> AmdCollateral:
        builder = x509.CertificateRevocationListBuilder(self._ark.subject, *self._valid)
        if revoked:
            builder = builder.add_revoked_certificate(
                x509.RevokedCertificateBuilder(self._ask.serial_number, self._valid[0]).build()
            )
        crl = builder.sign(_rsa_key("ARK-Milan"), hashes.SHA384(), rsa_padding=_PSS)
        collateral = AmdCollateral(self._vcek, self._ask, self._ark, crl)
        self.collateral.write_text(collateral.to_json())
        return collateral

    def report(self, measurement: bytes, report_data: bytes, changed: dict[int, bytes] | None = None) -> bytes:
        """`changed` has other values for fields, by their offsets."""
        fields = {0x00: b"\3", 0x08: struct.pack("<Q", USUAL_POLICY), 0x34: b"\1", 0x50: report_data, 0x90: measurement}
        fields |= dict.fromkeys((0x38, 0x180, 0x1E0, 0x1F0), tcb_field(TCB)) | {0x188: b"\x19\x01\x01", 0x1A0: CHIP_ID}
        signed = bytearray(0x2A0)
        for offset, value in (fields | (changed or {})).items():
            signed[offset : offset + len(value)] = value
        numbers = utils.decode_dss_signature(self._key.sign(bytes(signed), ec.ECDSA(hashes.SHA384())))
        return bytes(signed) + b"".join(number.to_bytes(72, "little") for number in numbers).ljust(0x200, b"\0")

    def client_options(self) -> list[str]:
        return ["--root-ca", str(self.root.absolute()), "--collateral", str(self.collateral.absolute())]
