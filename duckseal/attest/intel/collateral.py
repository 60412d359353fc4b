"""Checks a quote against collateral, and chooses that collateral: a file, the cache, or a fetch."""

import dataclasses
import json
from pathlib import Path

import dcap_qvl
from cryptography.hazmat.primitives.serialization import Encoding

from duckseal.attest import collateral_cache
from duckseal.attest.collateral_cache import Entry
from duckseal.attest.download import FetchError
from duckseal.attest.intel import pccs
from duckseal.attest.intel.tcb import Tcb
from duckseal.attest.trust import EARLY, STANDARD, TCB_UPDATES, Trust
from duckseal.attest.untrusted import printable
from duckseal.attest.verifier import Verified
from duckseal.base.errors import DucksealError


class _Expired(DucksealError):
    pass


def _root(trust: Trust) -> bytes | None:
    roots = trust.test_roots()
    return roots[0].public_bytes(Encoding.DER) if roots else None


def _verify(quote: bytes, text: str, trust: Trust, now: int) -> Verified[Tcb]:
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


def _is_superseded(verified: Verified[Tcb], trust: Trust) -> bool:
    return verified.tcb.evaluation < trust.min_evaluation and not trust.only_locks


def _superseded(origin: object, verified: Verified[Tcb], trust: Trust) -> str:
    return (
        f"{origin} has Intel's TCB evaluation {verified.tcb.evaluation}, and the minimum has risen to "
        f"{trust.min_evaluation}. The older one may hide an advisory."
    )


def _read(path: Path) -> str:
    text = collateral_cache.read_given(path)
    try:
        dcap_qvl.QuoteCollateralV3.from_json(text)
    except ValueError:
        raise DucksealError(
            f"{path} is not collateral in dcap-qvl's JSON format. Save it with `duckseal collateral`."
        ) from None
    return text


def platform_of(quote: bytes) -> pccs.Platform:
    try:
        parsed = dcap_qvl.parse_quote(quote)
        return pccs.Platform(parsed.fmspc(), parsed.ca(), "sgx" if parsed.is_sgx() else "tdx")
    except ValueError:
        raise DucksealError(
            "The server's quote has no readable PCK certificate, so its platform is unknown. "
            "Have the operator set up the host's quote provider, in /etc/sgx_default_qcnl.conf."
        ) from None


def _source(trust: Trust) -> pccs.Pccs:
    return pccs.source_of(trust.pccs, trust.pccs_ca, trust.tcb_update)


def _entry(platform: pccs.Platform, trust: Trust) -> Entry:
    source, kind = _source(trust), "" if platform.hardware == "sgx" else f"-{platform.hardware}"
    origin = [source.url, source.pem, (_root(trust) or b"").hex()]
    return Entry(f"{platform.fmspc}-{platform.ca}{kind}", origin, "-early" if source.update == EARLY else "")


def fetch(quote: bytes, trust: Trust, now: int, seconds: float | None = None) -> Verified[Tcb]:
    """Asks the source, whatever is cached, and brings the cache up to date."""
    source, platform = _source(trust), platform_of(quote)
    entry = _entry(platform, trust)
    text = pccs.fetch(source, platform, seconds or collateral_cache.FETCH_SECONDS)
    try:
        verified = _verify(quote, text, trust, now)
    except _Expired as error:
        raise FetchError(f"{source.url} is out of date. {error}") from None
    except DucksealError:
        entry.discard()  # This may be a revocation, which the older copy would hide.
        raise
    if _is_superseded(verified, trust):
        advice = "Have it refreshed with Intel's early update." if source.update == EARLY else "Leave out --tcb-update."
        raise FetchError(f"{_superseded(source.url, verified, trust)} {advice}")
    entry.save(text, now)
    return verified


def _cached(quote: bytes, trust: Trust, now: int) -> tuple[Verified[Tcb], int] | None:
    cached = _entry(platform_of(quote), trust).verified(lambda text: _verify(quote, text, trust, now), trust, now)
    return None if cached is None or _is_superseded(cached[0], trust) else cached


def _from_file(quote: bytes, path: Path, trust: Trust, now: int) -> Verified[Tcb]:
    verified = _verify(quote, _read(path), trust, now)
    if _is_superseded(verified, trust):
        raise DucksealError(f"{_superseded(path, verified, trust)} Save it again with `duckseal collateral`.")
    return verified


def _for_lock(quote: bytes, trust: Trust, now: int) -> Verified[Tcb]:
    """Either update will do, and a copy of any age."""
    for update in TCB_UPDATES:
        if cached := _cached(quote, dataclasses.replace(trust, tcb_update=update), now):
            return cached[0]
    try:
        return fetch(quote, trust, now)
    except pccs.NotHeld:
        return fetch(quote, dataclasses.replace(trust, tcb_update=STANDARD), now)


def _from_cache_or_source(quote: bytes, trust: Trust, now: int) -> Verified[Tcb]:
    cached = _cached(quote, trust, now)
    if cached is not None:  # The copy may have been fetched for another folder, whose minimum is higher.
        trust = dataclasses.replace(trust, min_evaluation=cached[0].tcb.evaluation)
    return collateral_cache.fresh(cached, lambda seconds: fetch(quote, trust, now, seconds))


def verify(quote: bytes, trust: Trust, now: int) -> Verified[Tcb]:
    if trust.collateral is not None:
        return _from_file(quote, trust.collateral, trust, now)
    try:
        return _for_lock(quote, trust, now) if trust.only_locks else _from_cache_or_source(quote, trust, now)
    except FetchError as error:
        raise DucksealError(
            f"{error} Or give another --pccs URL, or --collateral with a file from `duckseal collateral`."
        ) from None
