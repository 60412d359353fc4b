"""What a client accepts of a server, and the trust.toml in which the owner hands that to users."""

import dataclasses
import re
from dataclasses import dataclass
from pathlib import Path

from duckseal import durable
from duckseal.errors import DucksealError, suggest
from duckseal.quoting import toml_lines
from duckseal.toml_files import Table

TRUST = "trust.toml"
TCB_STATUSES = (
    "UpToDate",
    "SWHardeningNeeded",
    "ConfigurationNeeded",
    "ConfigurationAndSWHardeningNeeded",
    "OutOfDate",
    "OutOfDateConfigurationNeeded",
)


@dataclass(frozen=True)
class Trust:
    """What a client accepts. The signer is the operator, so MRSIGNER plays no part."""

    mrenclave: str | None = None
    # Besides UpToDate.
    allow_tcb: tuple[str, ...] = ()
    collateral: Path | None = None
    pccs: str | None = None
    # Instead of Intel's root.
    root_ca: Path | None = None
    allow_unattested: bool = False

    def __post_init__(self) -> None:
        for status in self.allow_tcb:
            if status not in TCB_STATUSES:
                raise DucksealError(f'There is no TCB status "{status}". {suggest(status, TCB_STATUSES)}')


def check_mrenclave(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise DucksealError("An MRENCLAVE is 64 hex digits, as `duckseal build` prints it.")
    return text.lower()


def save_trust(folder: Path, trust: Trust) -> None:
    values = {"version": 1, "mrenclave": trust.mrenclave, "allow_tcb": trust.allow_tcb}
    durable.write_file(folder / TRUST, "# The enclave that the data owner built and expects.\n" + toml_lines(values))


def load_trust(folder: Path, given: Trust) -> Trust:
    """What is given for this one run adds to what the owner saved."""
    if not (folder / TRUST).exists():
        return given
    saved = Table.load(folder / TRUST, ("mrenclave", "allow_tcb"))
    mrenclave = given.mrenclave or saved.text("mrenclave", "")
    return dataclasses.replace(
        given,
        mrenclave=check_mrenclave(mrenclave) if mrenclave else None,
        allow_tcb=(*saved.texts("allow_tcb"), *given.allow_tcb),
    )
