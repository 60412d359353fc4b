"""Fetches collateral with version 4 of the API that Intel's service and a PCCS share.

dcap-qvl has a fetcher too, but it takes no CA and does not say why a request failed. Nothing here is verified yet.
"""

import json
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import dcap_qvl
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from duckseal.attest import download
from duckseal.attest.download import Download, DownloadError, FetchError, StatusError
from duckseal.attest.trust import EARLY
from duckseal.base.errors import DucksealError

INTEL = "https://api.trustedservices.intel.com"
# Intel's service has no `rootcacrl`. Its root certificate names this address.
INTEL_ROOT_CRL = "https://certificates.trustedservices.intel.com/IntelSGXRootCA.der"
_API = "/certification/v4"
# A PCCS's "no cache data for this platform", and "the platform was not found in the cache".
_UNKNOWN_PLATFORM = (404, 461)


class NotHeld(FetchError):
    """The source answers, and lacks this update for this platform."""


class _Lacking(DownloadError):
    pass


@dataclass(frozen=True)
class Platform:
    """All that collateral depends on: the processor's model, and which of Intel's two CAs certified it."""

    fmspc: str
    ca: str
    # "sgx" or "tdx", as in the API's paths.
    hardware: str = "sgx"


@dataclass(frozen=True)
class Pccs:
    url: str
    # Trusted for TLS instead of the system's CAs, if there are any.
    certificates: tuple[x509.Certificate, ...] = ()
    # Which of Intel's collateral to ask for. A PCCS may answer with the other.
    update: str = EARLY

    @property
    def pem(self) -> str:
        return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in self.certificates)


def source_of(pccs: str | None, pccs_ca: Path | None, update: str) -> Pccs:
    url = (pccs or INTEL).rstrip("/").removesuffix(f"/sgx{_API}")
    if not download.is_plain_url(url):
        raise DucksealError("--pccs takes an address such as https://pccs.example.com:8081, with no user or query.")
    if pccs_ca is None:
        return Pccs(url, (), update)
    if not pccs or not url.startswith("https://"):
        raise DucksealError("--pccs-ca is for the TLS certificate of a PCCS. Give --pccs https://HOST:PORT too.")
    try:
        return Pccs(url, tuple(x509.load_pem_x509_certificates(pccs_ca.read_bytes())), update)
    except OSError as error:
        raise DucksealError(f"Cannot read {pccs_ca}: {error.strerror}. Check the path given to --pccs-ca.") from None
    except (ValueError, x509.InvalidVersion):
        raise DucksealError(f"{pccs_ca} is not a PEM certificate. Ask whoever runs the PCCS for its CA's.") from None


def _is_ca(certificate: x509.Certificate) -> bool:
    try:
        return certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    except x509.ExtensionNotFound:
        return False


def _context(source: Pccs) -> ssl.SSLContext:
    if not source.certificates:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=source.pem)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # A CA vouches for many hosts. The PCCS's own certificate stands for one key, and as Intel's instructions make it,
    # often names no host.
    context.check_hostname = any(_is_ca(certificate) for certificate in source.certificates)
    return context


def _issuer_chain(answer: Download, *names: str) -> str:
    for name in names:
        if name in answer.headers:
            return unquote(str(answer.headers[name]))
    raise DownloadError(f"its answer lacks the header {names[0]}. Check the address, and that no proxy drops headers.")


def _signed(answer: Download, name: str) -> tuple[str, str]:
    """The document as Intel signs it, which is without white space, and its signature."""
    content = json.loads(answer.body)
    return json.dumps(content[name], separators=(",", ":"), ensure_ascii=False), content["signature"]


def _crl(answer: Download) -> str:
    """In hex. Intel sends DER, and a PCCS sends the root's CRL in hex."""
    # DER never is ASCII: the length of anything as long as a CRL starts with a byte above 127.
    der = bytes.fromhex(answer.body.decode()) if answer.body.isascii() else answer.body
    x509.load_der_x509_crl(der)
    return der.hex()


def _get_update(source: Pccs, url: str, platform: Platform, context: ssl.SSLContext, seconds: float) -> Download:
    """A PCCS that is filled by hand has the standard update alone, unless its operator asked for both."""
    try:
        return download.get(f"{url}update={source.update}", context, seconds)
    except StatusError as error:
        if error.status not in _UNKNOWN_PLATFORM:
            raise
        problem = f"it does not know this platform (FMSPC {platform.fmspc}, HTTP status {error.status})"
        advice = "Check the address, or have the operator register the platform there."
        if source.update == EARLY:
            problem += ", or lacks Intel's early update"
            advice += (
                " Have both updates loaded; `--tcb-update standard` makes do with one that is up to a year behind."
            )
        raise _Lacking(f"{problem}. {advice}") from None


def _request_all(source: Pccs, platform: Platform, seconds: float) -> str:
    api, own_api, context = f"{source.url}/sgx{_API}", f"{source.url}/{platform.hardware}{_API}", _context(source)
    tcb = _get_update(source, f"{own_api}/tcb?fmspc={platform.fmspc}&", platform, context, seconds)
    identity = _get_update(source, f"{own_api}/qe/identity?", platform, context, seconds)
    pck_crl = download.get(f"{api}/pckcrl?ca={platform.ca}&encoding=der", context, seconds)
    root_crl = download.get(INTEL_ROOT_CRL if source.url == INTEL else f"{api}/rootcacrl", context, seconds)

    fields = {
        "tcb_info_issuer_chain": _issuer_chain(tcb, "TCB-Info-Issuer-Chain", "SGX-TCB-Info-Issuer-Chain"),
        "qe_identity_issuer_chain": _issuer_chain(identity, "SGX-Enclave-Identity-Issuer-Chain"),
        "pck_crl_issuer_chain": _issuer_chain(pck_crl, "SGX-PCK-CRL-Issuer-Chain"),
    }
    try:
        fields["tcb_info"], fields["tcb_info_signature"] = _signed(tcb, "tcbInfo")
        fields["qe_identity"], fields["qe_identity_signature"] = _signed(identity, "enclaveIdentity")
        fields["pck_crl"], fields["root_ca_crl"] = _crl(pck_crl), _crl(root_crl)
        text = json.dumps(fields)
        dcap_qvl.QuoteCollateralV3.from_json(text)
    except (ValueError, KeyError, TypeError, RecursionError, x509.InvalidVersion):
        raise DownloadError("its answer is not collateral. Check that this is the address of a PCCS.") from None
    return text


def fetch(source: Pccs, platform: Platform, seconds: float) -> str:
    """Returns collateral in dcap-qvl's JSON format, within `seconds` in all."""
    try:
        return download.within(seconds, lambda: _request_all(source, platform, seconds))
    except DownloadError as error:
        kind = NotHeld if isinstance(error, _Lacking) else FetchError
        raise kind(f"The quote's collateral could not be fetched from {source.url}: {error}") from None
