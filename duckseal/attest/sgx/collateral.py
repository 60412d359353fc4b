"""Checks a quote against collateral, and chooses that collateral: a file, the cache, or a fetch."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

import dcap_qvl
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from duckseal.attest.sgx import pccs
from duckseal.attest.sgx.collateral_cache import Entry
from duckseal.attest.sgx.tcb import Tcb
from duckseal.attest.trust import EARLY, STANDARD, TCB_UPDATES, Trust
from duckseal.attest.untrusted import printable
from duckseal.base.errors import DucksealError, warn
from duckseal.base.text_tables import counted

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
    evaluation = min(claims["tcb"]["eval_data_number"], claims["qe"]["tcb_eval_data_number"])
    # Not from the quote: collateral may bring a PCK certificate of its own, and then only that one is verified.
    ppid = bytes(claims["platform"]["pck"]["ppid"]).hex()
    return Verified(
        text, Tcb(claims["tcb"]["status"], advisories, evaluation, ppid), claims["earliest_expiration_date"]
    )


def _is_superseded(verified: Verified, trust: Trust) -> bool:
    return verified.tcb.evaluation < trust.min_evaluation and not trust.only_locks


def _superseded(origin: object, verified: Verified, trust: Trust) -> str:
    return (
        f"{origin} has Intel's TCB evaluation {verified.tcb.evaluation}, and the minimum has risen to "
        f"{trust.min_evaluation}. The older one may hide an advisory."
    )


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


def _source(trust: Trust) -> pccs.Pccs:
    return pccs.source_of(trust.pccs, trust.pccs_ca, trust.tcb_update)


def fetch(quote: bytes, trust: Trust, now: int, seconds: float | None = None) -> Verified:
    """Asks the source, whatever is cached, and brings the cache up to date."""
    source, platform = _source(trust), platform_of(quote)
    entry = Entry(source, _root(trust), platform)
    text = pccs.fetch(source, platform, seconds or FETCH_SECONDS)
    try:
        verified = _verify(quote, text, trust, now)
    except _Expired as error:
        raise pccs.FetchError(f"{source.url} is out of date. {error}") from None
    except DucksealError:
        entry.discard()  # This may be a revocation, which the older copy would hide.
        raise
    if _is_superseded(verified, trust):
        advice = "Have it refreshed with Intel's early update." if source.update == EARLY else "Leave out --tcb-update."
        raise pccs.FetchError(f"{_superseded(source.url, verified, trust)} {advice}")
    entry.save(text, now)
    return verified


def _cached(quote: bytes, trust: Trust, now: int) -> tuple[Verified, int] | None:
    """A copy that may be used, and its age."""
    copy = Entry(_source(trust), _root(trust), platform_of(quote)).load(now)
    if copy is None or (copy.age >= FALLBACK_FOR and not trust.only_locks):
        return None
    try:
        verified = _verify(quote, copy.text, trust, now)
    except DucksealError:
        return None  # It is damaged or has expired. If the quote is at fault, fresh collateral will say so.
    return None if _is_superseded(verified, trust) else (verified, copy.age)


def _from_file(quote: bytes, path: Path, trust: Trust, now: int) -> Verified:
    verified = _verify(quote, _read(path), trust, now)
    if _is_superseded(verified, trust):
        raise DucksealError(f"{_superseded(path, verified, trust)} Save it again with `duckseal collateral`.")
    return verified


def _for_lock(quote: bytes, trust: Trust, now: int) -> Verified:
    """Either update will do, and a copy of any age."""
    for update in TCB_UPDATES:
        if cached := _cached(quote, dataclasses.replace(trust, tcb_update=update), now):
            return cached[0]
    try:
        return fetch(quote, trust, now)
    except pccs.NotHeld:
        return fetch(quote, dataclasses.replace(trust, tcb_update=STANDARD), now)


def _from_cache_or_source(quote: bytes, trust: Trust, now: int) -> Verified:
    cached = _cached(quote, trust, now)
    if cached is None:
        return fetch(quote, trust, now)
    verified, age = cached
    if age < FRESH_FOR:
        return verified
    try:
        # The copy may have been fetched for another folder, whose minimum is higher.
        no_older = dataclasses.replace(trust, min_evaluation=verified.tcb.evaluation)
        return fetch(quote, no_older, now, FETCH_SECONDS_WITH_FALLBACK)
    except pccs.FetchError as error:
        warn(
            f"using collateral cached {counted(age // HOUR, 'hour')} ago, which shows no later revocation or "
            f"advisory. {error}"
        )
        return verified


def verify(quote: bytes, trust: Trust, now: int) -> Verified:
    if trust.collateral is not None:
        return _from_file(quote, trust.collateral, trust, now)
    try:
        return _for_lock(quote, trust, now) if trust.only_locks else _from_cache_or_source(quote, trust, now)
    except pccs.FetchError as error:
        raise DucksealError(
            f"{error} Or give another --pccs URL, or --collateral with a file from `duckseal collateral`."
        ) from None
