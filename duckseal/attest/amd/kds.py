"""Fetches a chip's certificates from AMD's Key Distribution Service, or a mirror. Nothing here is verified yet."""

import ssl

from duckseal.attest import download
from duckseal.attest.amd.certificates import FAULTS, AmdCollateral
from duckseal.attest.amd.report import SnpReport
from duckseal.attest.download import DownloadError, FetchError, StatusError
from duckseal.attest.pins import AmdTcb
from duckseal.base.errors import DucksealError

AMD = "https://kdsintf.amd.com"
_PARAMETERS = {"fmc": "fmcSPL", "bootloader": "blSPL", "tee": "teeSPL", "snp": "snpSPL", "microcode": "ucodeSPL"}
_UNKNOWN_CHIP = (400, 404)


def source_of(kds: str | None) -> str:
    if not download.is_plain_url(url := (kds or AMD).rstrip("/")):
        raise DucksealError("--kds takes an address such as https://kds.example.com, with no user or query.")
    return url


def _request_all(source: str, report: SnpReport, seconds: float) -> str:
    if (product := report.product) is None:
        raise DownloadError(
            "the report does not name Milan, Genoa or Turin as its processor. Have the host's firmware updated."
        )
    api, context = f"{source}/vcek/v1/{product}", ssl.create_default_context()
    versions = AmdTcb.from_report(product, report.reported_tcb).by_part
    query = "&".join(f"{_PARAMETERS[part]}={version:02}" for part, version in versions.items())
    try:
        paths = (f"{report.chip_id(product).hex()}?{query}", "cert_chain", "crl")
        return AmdCollateral.of(*(download.get(f"{api}/{path}", context, seconds).body for path in paths)).to_json()
    except StatusError as error:
        if error.status not in _UNKNOWN_CHIP:
            raise
        raise DownloadError(f"it does not know this chip (HTTP status {error.status}). Check the address.") from None
    except FAULTS:
        raise DownloadError("its answer is not AMD's certificates. Check the address.") from None


def fetch(source: str, report: SnpReport, seconds: float) -> str:
    try:
        return download.within(seconds, lambda: _request_all(source, report, seconds))
    except DownloadError as error:
        raise FetchError(f"The report's collateral could not be fetched from {source}: {error}") from None
