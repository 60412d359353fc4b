"""Verifies a server's quote, whatever its hardware, and that it binds the key of a certificate in RA-TLS's format."""

import hashlib
import time
from dataclasses import dataclass

import cbor2
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from duckseal.attest.amd import report, snp
from duckseal.attest.intel import dcap
from duckseal.attest.measurement import HARDWARE_NAMES, Measurement
from duckseal.attest.trust import Trust
from duckseal.attest.verifier import Finding, Verified, Verifier
from duckseal.base.errors import DucksealError

EVIDENCE_OID = x509.ObjectIdentifier("2.23.133.5.4.9")
# The evidence is CBOR: one of these tags, for Intel and for AMD, on the quote and the claims.
_QUOTE_TAGS = (60000, 0x64736E70)
_SHA256 = 1


@dataclass(frozen=True)
class Evidence:
    quote: bytes
    # What the quote must hold to bind the certificate's key.
    report_data: bytes


def _verifier_of(quote: bytes) -> Verifier:
    """Intel's quotes carry certificates, and are several times as long."""
    return snp.SnpVerifier(quote) if len(quote) == report.SIZE else dcap.verifier_of(quote)


def _require_expected(found: Measurement, trust: Trust) -> None:
    if not trust.measurements:
        raise DucksealError(
            f"No {found.name} is expected yet. The owner sets it with `duckseal owner expect`, from their own build."
        )
    if found in trust.measurements:
        return
    expected = next((each for each in trust.measurements if each.hardware == found.hardware), None)
    if expected is None:
        raise DucksealError(
            f"The server runs on {HARDWARE_NAMES[found.hardware]}, and no build for that is expected. The owner adds "
            "one with `duckseal owner expect --keep-previous`."
        )
    raise DucksealError(
        f"The server's {found.name} is {found}, not the expected {expected}. It runs other code or settings than the "
        f"owner built. Do not trust it until the owner has repeated its build.{snp.note_on_mismatch(found)}"
    )


def verify_quote(quote: bytes, report_data: bytes, trust: Trust, now: int | None = None) -> Finding:
    verifier = _verifier_of(quote)
    # Refusing on what is not yet verified is safe, and spares a fetch.
    claims = verifier.claims()
    _require_expected(claims.measurement, trust)
    if claims.report_data != report_data.ljust(64, b"\0"):
        raise DucksealError(
            "The server's quote is for another TLS key. Someone may be relaying it; do not trust this server."
        )
    return verifier.check_platform(trust, int(time.time()) if now is None else now)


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
        quote = evidence.value[0] if evidence.tag in _QUOTE_TAGS else b""
    except (cbor2.CBORError, AttributeError, TypeError, LookupError):
        quote = b""
    # The claims are rebuilt from the key in use, not read from the certificate.
    claims = cbor2.dumps({"pubkey-hash": cbor2.dumps([_SHA256, hashlib.sha256(key).digest()])})
    return Evidence(quote if isinstance(quote, bytes) else b"", hashlib.sha256(claims).digest())


def verify_certificate(der: bytes, trust: Trust) -> Finding | None:
    """Returns None for a server without a quote that `trust` accepts."""
    evidence = _evidence(der)
    if evidence is not None:
        return verify_quote(evidence.quote, evidence.report_data, trust)
    if trust.allow_unattested:
        return None
    raise DucksealError(
        "The server is not attested: it has no quote of SGX, TDX or SEV-SNP, so its host can read every key, query and "
        "result. For a trial, pass --allow-unattested, or in Python allow_unattested=True."
    )


def fetch_collateral(der: bytes, trust: Trust) -> Verified[Finding]:
    """For the platform in the certificate's quote. This says nothing of the server, or of whose quote it is."""
    evidence = _evidence(der)
    if evidence is None:
        raise DucksealError(
            "The server has no quote, so there is no collateral for it. Have it run on SGX, TDX or SEV-SNP."
        )
    return _verifier_of(evidence.quote).fetch_collateral(trust, int(time.time()))
