"""Verifies a DCAP quote, and that it binds the key of a certificate in Gramine's RA-TLS format."""

import hashlib
import time
from dataclasses import dataclass
from typing import Any

import cbor2
import dcap_qvl
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from duckseal.attest import minimum
from duckseal.attest.sgx import collateral, tcb
from duckseal.attest.sgx.tcb import Tcb
from duckseal.attest.trust import Trust
from duckseal.base.errors import DucksealError

EVIDENCE_OID = x509.ObjectIdentifier("2.23.133.5.4.9")
# The evidence is CBOR: this tag, on the quote and the claims.
_QUOTE_TAG = 60000
_SHA256 = 1
_DEBUG_FLAG = 0x02


@dataclass(frozen=True)
class Evidence:
    quote: bytes
    # What the quote must hold to bind the certificate's key.
    report_data: bytes


def _report(quote: bytes) -> Any:
    """The enclave's report, not yet verified."""
    try:
        parsed = dcap_qvl.parse_quote(quote)
    except ValueError:
        raise DucksealError("The server's quote is malformed. Do not trust this server.") from None
    if not parsed.is_sgx():
        raise DucksealError("The server's quote is not from an SGX enclave. Do not trust this server.")
    return parsed.report


def verify_quote(quote: bytes, report_data: bytes, trust: Trust, now: int | None = None) -> Tcb:
    report = _report(quote)
    # Refusing on what is not yet verified is safe, and spares a fetch.
    if report.attributes[0] & _DEBUG_FLAG:
        raise DucksealError(
            "The server is a debug enclave, whose memory the host can read. Have it built without debug."
        )
    if trust.mrenclave is None:
        raise DucksealError(
            "No MRENCLAVE is expected yet. The owner sets it with `duckseal owner expect`, from their own build."
        )
    if report.mr_enclave.hex() not in (trust.mrenclave.lower(), *trust.also_mrenclaves):
        raise DucksealError(
            f"The server's MRENCLAVE is {report.mr_enclave.hex()}, not the expected {trust.mrenclave}. It runs other "
            "code or settings than the owner built. Do not trust it until the owner has repeated its build."
        )
    if report.report_data != report_data.ljust(64, b"\0"):
        raise DucksealError(
            "The server's quote is for another TLS key. Someone may be relaying it; do not trust this server."
        )

    found = collateral.verify(quote, trust, int(time.time()) if now is None else now).tcb
    # Also if the platform is then refused: that is when an older evaluation would serve its host best.
    if trust.file is not None and not trust.only_locks:
        minimum.raise_to(trust.file, found.evaluation)
    tcb.check(found, trust)
    return found


def _evidence(der: bytes) -> Evidence | None:
    try:
        certificate = x509.load_der_x509_certificate(der)
        extensions = {extension.oid: extension.value for extension in certificate.extensions}
        key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    except (ValueError, x509.DuplicateExtension):
        raise DucksealError("The server's certificate is malformed. Do not trust this server.") from None
    if EVIDENCE_OID not in extensions:
        return None
    try:
        evidence = cbor2.loads(extensions[EVIDENCE_OID].public_bytes())
        quote = evidence.value[0] if evidence.tag == _QUOTE_TAG else b""
    except (cbor2.CBORError, AttributeError, TypeError, LookupError):
        quote = b""
    # The claims are rebuilt from the key in use, not read from the certificate.
    claims = cbor2.dumps({"pubkey-hash": cbor2.dumps([_SHA256, hashlib.sha256(key).digest()])})
    return Evidence(quote if isinstance(quote, bytes) else b"", hashlib.sha256(claims).digest())


def verify_certificate(der: bytes, trust: Trust) -> Tcb | None:
    """Returns None for a server without a quote that `trust` accepts."""
    evidence = _evidence(der)
    if evidence is not None:
        return verify_quote(evidence.quote, evidence.report_data, trust)
    if trust.allow_unattested:
        return None
    raise DucksealError(
        "The server is not attested: it has no SGX quote, so its host can read every key, query and result. "
        "For a trial, pass --allow-unattested, or in Python allow_unattested=True."
    )


def fetch_collateral(der: bytes, trust: Trust) -> collateral.Verified:
    """For the platform in the certificate's quote. This says nothing of the enclave, or of whose quote it is."""
    evidence = _evidence(der)
    if evidence is None:
        raise DucksealError("The server has no SGX quote, so there is no collateral for it. Have it run on SGX.")
    _report(evidence.quote)
    return collateral.fetch(evidence.quote, trust, int(time.time()))
