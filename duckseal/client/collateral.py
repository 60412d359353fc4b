"""Checks a quote against collateral, and chooses that collateral: a file, the cache, or a fetch."""

import json
from dataclasses import dataclass
from pathlib import Path

import dcap_qvl
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from duckseal.client import pccs
from duckseal.client.collateral_cache import Entry
from duckseal.client.tcb import Tcb
from duckseal.client.trust import Trust
from duckseal.client.untrusted import printable
from duckseal.errors import DucksealError, warn
from duckseal.tables import counted

HOUR = 3600
# Collateral is valid for about a month, too long to miss a revocation. A cached copy spares the fetch for this long,
FRESH_FOR = HOUR
# and replaces a failed one for this long, which is all that anyone gains by blocking the source.
FALLBACK_FOR = 24 * HOUR
FETCH_SECONDS = 60.0
FETCH_SECONDS_WITH_FALLBACK = 5.0


@dataclass(frozen=True)
class Verified:
    """Collateral under which a quote is genuine. Whether its TCB is acceptable is not decided yet."""

    text: str
    tcb: Tcb
    # When its first part expires, in seconds since 1970.
    expires: int


class _Expired(DucksealError):
    pass


def _root(trust: Trust) -> bytes | None:
    if trust.root_ca is None:
        return None
    try:
        return x509.load_pem_x509_certificate(trust.root_ca.read_bytes()).public_bytes(Encoding.DER)
    except ValueError:
        raise DucksealError(f"{trust.root_ca} is not a PEM certificate.") from None


def _verify(quote: bytes, text: str, trust: Trust, now: int) -> Verified:
    verifier, policy = dcap_qvl.QuoteVerifier(_root(trust)), dcap_qvl.QuotePolicy.claims_only(now)
    try:
        collateral = dcap_qvl.QuoteCollateralV3.from_json(text)
        claims = json.loads(verifier.verify_with_policy(quote, collateral, now, policy).to_json())
    except ValueError as error:
        if "expired" in str(error).lower():
            advice = "Save it again with `duckseal collateral`" if trust.collateral else "Have its source refreshed"
            raise _Expired(f"The quote's collateral has expired. {advice}, and check this clock.") from None
        if "fmspc mismatch" in str(error).lower() and trust.collateral:
            raise DucksealError(
                f"{trust.collateral} is for another kind of platform. Save this server's with `duckseal collateral`."
            ) from None
        root = trust.root_ca or "Intel's root"
        raise DucksealError(
            f"The server's quote does not verify under {root}: {printable(error)}. Do not trust this server."
        ) from None
    advisories = tuple(printable(advisory).upper() for advisory in claims["tcb"]["advisory_ids"])
    return Verified(text, Tcb(claims["tcb"]["status"], advisories), claims["earliest_expiration_date"])


def _read(path: Path) -> str:
    try:
        text = path.read_text()
        dcap_qvl.QuoteCollateralV3.from_json(text)
    except OSError as error:
        raise DucksealError(f"Cannot read {path}: {error.strerror}. Check the path given to --collateral.") from None
    except ValueError:
        raise DucksealError(
            f"{path} is not collateral in dcap-qvl's JSON format. Save it with `duckseal collateral`."
        ) from None
    return text


def platform_of(quote: bytes) -> pccs.Platform:
    try:
        parsed = dcap_qvl.parse_quote(quote)
        return pccs.Platform(parsed.fmspc(), parsed.ca())
    except ValueError:
        raise DucksealError(
            "The server's quote has no readable PCK certificate, so its platform is unknown. "
            "Have the operator set up the host's quote provider, in /etc/sgx_default_qcnl.conf."
        ) from None


def fetch(quote: bytes, trust: Trust, now: int, seconds: float | None = None) -> Verified:
    """Asks the source, whatever is cached, and brings the cache up to date."""
    source, platform = pccs.source_of(trust.pccs, trust.pccs_ca), platform_of(quote)
    entry = Entry(source, _root(trust), platform)
    text = pccs.fetch(source, platform, seconds or FETCH_SECONDS)
    try:
        verified = _verify(quote, text, trust, now)
    except _Expired as error:
        raise pccs.FetchError(f"{source.url} is out of date. {error}") from None
    except DucksealError:
        entry.discard()  # This may be a revocation, which the older copy would hide.
        raise
    entry.save(text, now)
    return verified


def _cached(quote: bytes, trust: Trust, now: int) -> tuple[Verified, int] | None:
    """A copy that may be used, and its age."""
    copy = Entry(pccs.source_of(trust.pccs, trust.pccs_ca), _root(trust), platform_of(quote)).load(now)
    if copy is None or (copy.age >= FALLBACK_FOR and not trust.only_locks):
        return None
    try:
        return _verify(quote, copy.text, trust, now), copy.age
    except DucksealError:
        return None  # It is damaged or has expired. If the quote is at fault, fresh collateral will say so.


def verify(quote: bytes, trust: Trust, now: int) -> Verified:
    if trust.collateral is not None:
        return _verify(quote, _read(trust.collateral), trust, now)
    cached = _cached(quote, trust, now)
    if cached is None:
        try:
            return fetch(quote, trust, now)
        except pccs.FetchError as error:
            raise DucksealError(
                f"{error} Or give another --pccs URL, or --collateral with a file from `duckseal collateral`."
            ) from None
    verified, age = cached
    if age < FRESH_FOR or trust.only_locks:
        return verified
    try:
        return fetch(quote, trust, now, FETCH_SECONDS_WITH_FALLBACK)
    except pccs.FetchError as error:
        warn(
            f"using collateral cached {counted(age // HOUR, 'hour')} ago, which shows no later revocation or "
            f"advisory. {error}"
        )
        return verified
