"""Checks that a report was signed by a chip that AMD vouches for: its root (ARK), its signing key (ASK), the chip's key
(VCEK), and the root's revocation list."""

import datetime
import json
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.utils import CryptographyDeprecationWarning

from duckseal.attest.amd.report import SnpReport
from duckseal.attest.pins import AMD_TCB_PARTS, AmdTcb

# The SHA-256 of each product's root certificate.
ROOTS = {
    "69d063b45344d26a2e94e1f4210de49ef555308287d4c174445c95639a540bcd": "Milan",
    "4c6598d19c18719c5dfd4a7d335f674e5bfe1d8f800cea2cf270c10d103db2f1": "Genoa",
    "1f084161a44bb6d93778a904877d4819cafa5d05ef4193b2ded9dd9c73dd3f6a": "Turin",
}
_AMD = "1.3.6.1.4.1.3704.1"
CHIP_ID_OID = f"{_AMD}.4"
VERSION_OIDS = {
    "bootloader": f"{_AMD}.3.1",
    "tee": f"{_AMD}.3.2",
    "snp": f"{_AMD}.3.3",
    "microcode": f"{_AMD}.3.8",
    "fmc": f"{_AMD}.3.9",
}
_DER_INTEGER = b"\x02"
# What cryptography raises for a malformed certificate or a wrong signature.
FAULTS = (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension)

# Every VCEK has the serial number 0.
warnings.filterwarnings("ignore", "Parsed a serial number", CryptographyDeprecationWarning, __name__)


class NotVouchedFor(Exception):
    """The message is a cause, to follow "does not verify:"."""


class ForAnotherChip(NotVouchedFor):
    pass


class OutOfDate(NotVouchedFor):
    pass


def _require_signed(certificate: x509.Certificate, issuer: x509.Certificate, name: str) -> None:
    try:
        certificate.verify_directly_issued_by(issuer)
    except FAULTS:
        raise NotVouchedFor(f"its {name} has no valid signature") from None


@dataclass(frozen=True)
class AmdCollateral:
    vcek: x509.Certificate
    ask: x509.Certificate
    ark: x509.Certificate
    crl: x509.CertificateRevocationList

    @classmethod
    def of(cls, vcek: bytes, chain: bytes, crl: bytes) -> Self:
        """As AMD's service gives them. Raises one of FAULTS."""
        ask, ark = x509.load_pem_x509_certificates(chain)
        return cls(x509.load_der_x509_certificate(vcek), ask, ark, x509.load_der_x509_crl(crl))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Raises one of FAULTS."""
        match json.loads(text):
            case {"vcek": str(vcek), "cert_chain": str(chain), "crl": str(crl)}:
                return cls.of(bytes.fromhex(vcek), chain.encode(), bytes.fromhex(crl))
        raise ValueError("it lacks a part")

    def to_json(self) -> str:
        chain = self.ask.public_bytes(Encoding.PEM) + self.ark.public_bytes(Encoding.PEM)
        vcek, crl = (each.public_bytes(Encoding.DER).hex() for each in (self.vcek, self.crl))
        return json.dumps({"vcek": vcek, "cert_chain": chain.decode(), "crl": crl})

    def product(self, test_roots: Collection[x509.Certificate] | None) -> str:
        """A test root is named as AMD's are, such as ARK-Milan."""
        if test_roots is None:
            product = ROOTS.get(self.ark.fingerprint(hashes.SHA256()).hex())
        else:
            named = (each for each in AMD_TCB_PARTS if f"CN=ARK-{each}" in self.ark.subject.rfc4514_string())
            product = next(named, None) if self.ark in test_roots else None
        if product is None:
            raise NotVouchedFor("its certificates lead to another root")
        return product

    def check_chain(self, now: datetime.datetime) -> None:
        for name, certificate, issuer in (("ASK", self.ask, self.ark), ("VCEK", self.vcek, self.ask)):
            _require_signed(certificate, issuer, name)
        for name, certificate in (("root", self.ark), ("ASK", self.ask), ("VCEK", self.vcek)):
            if not certificate.not_valid_before_utc <= now <= certificate.not_valid_after_utc:
                raise OutOfDate(f"its {name} has expired, or is not valid yet")

    def check_revocations(self, now: datetime.datetime) -> datetime.datetime:
        """Returns when the first part expires. AMD revokes only an ASK; a chip's key is retired by a least TCB."""
        key = self.ark.public_key()
        if not isinstance(key, rsa.RSAPublicKey) or not self.crl.is_signature_valid(key):
            raise NotVouchedFor("its revocation list has no valid signature")
        ends = self.crl.next_update_utc
        if ends is None or not self.crl.last_update_utc <= now <= ends:
            raise OutOfDate("its revocation list has expired, or is not valid yet")
        if self.crl.get_revoked_certificate_by_serial_number(self.ask.serial_number) is not None:
            raise NotVouchedFor("AMD has revoked its ASK")
        return min(ends, *(each.not_valid_after_utc for each in (self.ark, self.ask, self.vcek)))

    def _extension(self, oid: str) -> bytes:
        found = [each.value for each in self.vcek.extensions if each.oid.dotted_string == oid]
        return found[0].public_bytes() if found else b""

    def _version(self, part: str) -> int | None:
        der = self._extension(VERSION_OIDS[part])
        return int.from_bytes(der[2:]) if der.startswith(_DER_INTEGER) else None

    def check_report(self, report: SnpReport, product: str) -> None:
        """The key of an older TCB may be known to the host, so the VCEK must be of the TCB that the report claims."""
        claimed = AmdTcb.from_report(product, report.reported_tcb).by_part
        if self._extension(CHIP_ID_OID) != report.chip_id(product):
            raise ForAnotherChip("its VCEK is for another chip")
        if {part: self._version(part) for part in claimed} != claimed:
            raise ForAnotherChip("its VCEK is for other versions of the chip's firmware")
        key = self.vcek.public_key()
        if not isinstance(key, ec.EllipticCurvePublicKey) or not isinstance(key.curve, ec.SECP384R1):
            raise NotVouchedFor("its VCEK is no key of P-384")
        try:
            key.verify(report.signature, report.signed, ec.ECDSA(hashes.SHA384()))
        except InvalidSignature:
            raise NotVouchedFor("its signature is wrong") from None
