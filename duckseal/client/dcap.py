"""Verifies a DCAP quote, and that it binds the key of a certificate in Gramine's RA-TLS format."""

import asyncio
import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dcap_qvl
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from duckseal.client.trust import Trust
from duckseal.errors import DucksealError

EVIDENCE_OID = x509.ObjectIdentifier("2.23.133.5.4.9")
# CBOR: tag 60000, an array of two, and a byte string with a 16-bit length.
_EVIDENCE_START = b"\xd9\xea\x60\x82\x59"
# CBOR: {"pubkey-hash": <<[1 (SHA-256), 32 bytes that follow]>>}
_CLAIMS_START = b"\xa1\x6bpubkey-hash\x58\x24\x82\x01\x58\x20"
_DEBUG_FLAG = 0x02


def _collateral(quote: bytes, trust: Trust) -> Any:
    if trust.collateral is not None:
        try:
            return dcap_qvl.QuoteCollateralV3.from_json(trust.collateral.read_text())
        except ValueError:
            raise DucksealError(f"{trust.collateral} is not collateral in dcap-qvl's JSON format.") from None
    source = trust.pccs or dcap_qvl.INTEL_PCS_URL

    async def fetch() -> Any:
        return await asyncio.wait_for(dcap_qvl.get_collateral(source, quote), 60)

    try:
        with ThreadPoolExecutor(1) as pool:  # A notebook already runs an event loop in this thread.
            return pool.submit(asyncio.run, fetch()).result()
    except (ValueError, RuntimeError, OSError):
        raise DucksealError(
            f"The quote's collateral could not be fetched from {source}. Give --pccs URL or --collateral FILE."
        ) from None


def _root(trust: Trust) -> bytes | None:
    if trust.root_ca is None:
        return None
    try:
        return x509.load_pem_x509_certificate(trust.root_ca.read_bytes()).public_bytes(Encoding.DER)
    except ValueError:
        raise DucksealError(f"{trust.root_ca} is not a PEM certificate.") from None


def verify_quote(quote: bytes, report_data: bytes, trust: Trust, now: int | None = None) -> str:
    """Returns the platform's TCB status."""
    try:
        parsed = dcap_qvl.parse_quote(quote)
    except ValueError:
        raise DucksealError("The server's quote is malformed. Do not trust this server.") from None
    if not parsed.is_sgx():
        raise DucksealError("The server's quote is not from an SGX enclave. Do not trust this server.")
    report: Any = parsed.report
    # Refusing on what is not yet verified is safe, and spares a fetch.
    if report.attributes[0] & _DEBUG_FLAG:
        raise DucksealError(
            "The server is a debug enclave, whose memory the host can read. Have it built without debug."
        )
    if trust.mrenclave is None:
        raise DucksealError(
            "No MRENCLAVE is expected yet. The owner sets it with `duckseal owner expect`, from their own build."
        )
    if report.mr_enclave.hex() != trust.mrenclave.lower():
        raise DucksealError(
            f"The server's MRENCLAVE is {report.mr_enclave.hex()}, not the expected {trust.mrenclave}. It runs other "
            "code or settings than the owner built. Do not trust it until the owner has repeated its build."
        )
    if report.report_data != report_data.ljust(64, b"\0"):
        raise DucksealError(
            "The server's quote is for another TLS key. Someone may be relaying it; do not trust this server."
        )

    now = int(time.time()) if now is None else now
    collateral, verifier = _collateral(quote, trust), dcap_qvl.QuoteVerifier(_root(trust))
    try:
        claims = json.loads(
            verifier.verify_with_policy(quote, collateral, now, dcap_qvl.QuotePolicy.claims_only(now)).to_json()
        )
    except ValueError as error:
        if "expired" in str(error).lower():
            raise DucksealError("The quote's collateral has expired. Fetch it again, and check this clock.") from None
        root = trust.root_ca or "Intel's root"
        raise DucksealError(
            f"The server's quote does not verify under {root}: {error}. Do not trust this server."
        ) from None
    status = str(claims["tcb"]["status"])
    if status not in ("UpToDate", *trust.allow_tcb):
        advisories = ", ".join(claims["tcb"]["advisory_ids"]) or "none listed"
        raise DucksealError(
            f"The platform's TCB status is {status} (advisories: {advisories}). Have the operator update it, "
            f"or accept the risk with --allow-tcb {status}."
        )
    return status


def verify_certificate(der: bytes, trust: Trust) -> str | None:
    """Returns the TCB status, or None for a server without a quote that `trust` accepts."""
    try:
        certificate = x509.load_der_x509_certificate(der)
        extensions = {extension.oid: extension.value for extension in certificate.extensions}
        key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    except (ValueError, x509.DuplicateExtension):
        raise DucksealError("The server's certificate is malformed. Do not trust this server.") from None
    if EVIDENCE_OID not in extensions:
        if trust.allow_unattested:
            return None
        raise DucksealError(
            "The server is not attested: it has no SGX quote, so its host can read every key, query and result. "
            "For a trial, pass --allow-unattested."
        )
    evidence = extensions[EVIDENCE_OID].public_bytes()
    start = len(_EVIDENCE_START) + 2
    size = int.from_bytes(evidence[start - 2 : start]) if evidence.startswith(_EVIDENCE_START) else 0
    # The claims are rebuilt from the key in use, not read from the certificate.
    claims = _CLAIMS_START + hashlib.sha256(key).digest()
    return verify_quote(evidence[start : start + size], hashlib.sha256(claims).digest(), trust)
