"""The verifier of SEV-SNP."""

import datetime
import hashlib
from dataclasses import dataclass

from duckseal.attest import collateral_cache
from duckseal.attest.amd import kds
from duckseal.attest.amd.certificates import FAULTS, AmdCollateral, ForAnotherChip, NotVouchedFor, OutOfDate
from duckseal.attest.amd.report import ECDSA_P384, KNOWN_VERSIONS, SnpReport
from duckseal.attest.collateral_cache import Entry
from duckseal.attest.download import FetchError
from duckseal.attest.measurement import SNP, Measurement
from duckseal.attest.pins import AmdTcb
from duckseal.attest.trust import Trust
from duckseal.attest.verifier import Claims, Verified, require_listed
from duckseal.base.errors import DucksealError

_ON_CLOUDS = (
    "On the SEV-SNP machines of Google Cloud, AWS and Azure, a report covers only the cloud's firmware and not the "
    "image, so duckseal cannot trust them. Use TDX, or SEV-SNP on bare metal."
)
# A VCEK dates from the moment of its request, by AMD's clock.
_CLOCK_TOLERANCE = datetime.timedelta(minutes=5)


@dataclass(frozen=True)
class SnpPlatform:
    # The lowest of each version that the report names.
    tcb: AmdTcb
    # The start of the SHA-256 of the chip's id.
    ppid: str

    @property
    def status(self) -> str:
        return str(self.tcb)

    def __str__(self) -> str:
        return f"platform {self.ppid}, SEV-SNP with the TCB {self.tcb}"


class _Stale(DucksealError):
    pass


def note_on_mismatch(found: Measurement) -> str:
    return f" The number and type of its CPUs count too. {_ON_CLOUDS}" if found.hardware == SNP else ""


def _check_tcb(found: SnpPlatform, trust: Trust) -> None:
    least = next((each for each in trust.least_tcbs if each.product == found.tcb.product), None)
    if least is None:
        raise DucksealError(
            f"The platform's TCB is {found.tcb}, and no least TCB is set for {found.tcb.product}. The owner compares "
            "that with AMD's security bulletins, and sets one with `duckseal owner expect --least-tcb`."
        )
    if not found.tcb.is_at_least(least):
        raise DucksealError(
            f"The TCB of platform {found.ppid} is {found.tcb}, and the least is {least}. Have the operator update and "
            "commit its firmware, and start the server again."
        )


class SnpVerifier:
    def __init__(self, report: bytes) -> None:
        self._report = SnpReport(report)

    def claims(self) -> Claims:
        report = self._report
        if report.version not in KNOWN_VERSIONS or report.signature_algorithm != ECDSA_P384:
            raise DucksealError("The server's report is malformed, or too new for this release. Do not trust it.")
        if report.allows_debugging or report.allows_migration_agent:
            what = "debugging" if report.allows_debugging else "a migration agent"
            raise DucksealError(
                f"The server's machine allows {what}, so the host can read its memory. Have it started without that."
            )
        if not report.is_signed_by_chip:
            raise DucksealError(f"The server's report is signed with a cloud's key, and not its chip's. {_ON_CLOUDS}")
        if report.vmpl != 0:
            raise DucksealError(
                f"The server's report is from VMPL {report.vmpl}, so other software in its machine is above it. Have "
                f"it started without a paravisor. {_ON_CLOUDS}"
            )
        return Claims(Measurement.of(SNP, report.measurement), report.report_data)

    def _verify(self, text: str, trust: Trust, now: int) -> Verified[SnpPlatform]:
        report, moment = self._report, datetime.datetime.fromtimestamp(now, datetime.UTC) + _CLOCK_TOLERANCE
        try:
            collateral = AmdCollateral.from_json(text)
            product = collateral.product(trust.test_roots())
            collateral.check_chain(moment)
            expires = collateral.check_revocations(moment)
            collateral.check_report(report, product)
        except FAULTS:
            raise DucksealError(
                f"{trust.collateral or 'The collateral'} is not AMD's. Save this server's with `duckseal collateral`."
            ) from None
        except NotVouchedFor as error:
            advice = "Do not trust this server."
            if trust.collateral and isinstance(error, (ForAnotherChip, OutOfDate)):
                advice = "Save this server's collateral again with `duckseal collateral`, and check this clock."
            kind = _Stale if isinstance(error, OutOfDate) else DucksealError
            root = trust.root_ca or "AMD's root"
            raise kind(f"The server's report does not verify under {root}: {error}. {advice}") from None
        named = [AmdTcb.from_report(product, field).versions for field in (report.reported_tcb, *report.other_tcbs)]
        ppid = hashlib.sha256(report.chip_id(product)).hexdigest()[:32]
        return Verified(text, SnpPlatform(AmdTcb(product, tuple(map(min, *named))), ppid), int(expires.timestamp()))

    def _entry(self, trust: Trust) -> Entry:
        report = self._report
        chip = hashlib.sha256(report.chip_id(report.product or "") + report.reported_tcb).hexdigest()
        return Entry(f"amd-{chip[:32]}", [kds.source_of(trust.kds), str(trust.root_ca)])

    def fetch_collateral(self, trust: Trust, now: int, seconds: float | None = None) -> Verified[SnpPlatform]:
        source = kds.source_of(trust.kds)
        text = kds.fetch(source, self._report, seconds or collateral_cache.FETCH_SECONDS)
        try:
            verified = self._verify(text, trust, now)
        except _Stale as error:
            raise FetchError(f"{source} is out of date. {error}") from None
        except DucksealError:
            self._entry(trust).discard()  # This may be a revocation, which the older copy would hide.
            raise
        self._entry(trust).save(text, now)
        return verified

    def _from_cache_or_source(self, trust: Trust, now: int) -> Verified[SnpPlatform]:
        cached = self._entry(trust).verified(lambda text: self._verify(text, trust, now), trust, now)
        if cached and trust.only_locks:
            return cached[0]
        try:
            return collateral_cache.fresh(cached, lambda seconds: self.fetch_collateral(trust, now, seconds))
        except FetchError as error:
            raise DucksealError(
                f"{error} Or give another --kds URL, or --collateral with a file from `duckseal collateral`."
            ) from None

    def check_platform(self, trust: Trust, now: int) -> SnpPlatform:
        if trust.collateral:
            found = self._verify(collateral_cache.read_given(trust.collateral), trust, now).tcb
        else:
            found = self._from_cache_or_source(trust, now).tcb
        if not trust.only_locks:
            require_listed(found.ppid, trust)
        if not (trust.only_locks or trust.any_tcb):
            _check_tcb(found, trust)
        return found
