"""`duckseal owner expect --firmware` and `--least-tcb`."""

from pathlib import Path

from duckseal.attest import trust_file
from duckseal.attest.measurement import SNP, TDX
from duckseal.attest.pins import AmdTcb, check_firmware
from duckseal.attest.trust import TRUST, Trust
from duckseal.base.errors import DucksealError


def _saved(folder: Path, setting: str) -> list[str]:
    """A file that cannot be read has no pins, and without those no virtual machine is accepted."""
    try:
        saved: list[str] = getattr(trust_file.load(folder / TRUST, only=(setting,)), setting)
    except (DucksealError, OSError):
        return []
    return saved


def chosen(folder: Path, firmware: list[str], least_tcbs: list[str]) -> tuple[tuple[str, ...], tuple[AmdTcb, ...]]:
    """Each option replaces its list. An upgrade repeats `owner expect`, and drops neither by leaving it out."""
    least = tuple(dict.fromkeys(map(AmdTcb.parse, least_tcbs or _saved(folder, "least_tcb"))))
    if len({each.product for each in least}) < len(least):
        raise DucksealError("Give --least-tcb once for each product.")
    return tuple(dict.fromkeys(map(check_firmware, firmware or _saved(folder, "tdx_firmware")))), least


def require_all(trust: Trust) -> None:
    kinds = {measurement.hardware for measurement in trust.measurements}
    if TDX in kinds and not trust.tdx_firmware:
        raise DucksealError(
            "A TDX server needs --firmware MRTD:RTMR0. Firmware can forge every other measurement, so do not take it "
            "from the operator. Boot any duckseal image on a machine of your own, of the same kind and size, and "
            "`duckseal collateral HOST:PORT FILE` shows it. For a trial without TDX, leave out this command, and "
            "unlock with --allow-unattested."
        )
    if SNP in kinds and not trust.least_tcbs:
        raise DucksealError(
            "An SEV-SNP server needs --least-tcb, such as Milan:bootloader=N,tee=N,snp=N,microcode=N. AMD's security "
            "bulletins name the versions that mend each flaw. `duckseal collateral HOST:PORT FILE` shows a server's."
        )


def describe(trust: Trust) -> list[str]:
    return [
        *(f"A TDX machine may have the firmware {each}." for each in trust.tdx_firmware),
        *(f"An SEV-SNP machine needs at least {each}." for each in trust.least_tcbs),
    ]
