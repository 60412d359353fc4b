"""What a client accepts of a server, and the trust.toml in which the owner hands that to users."""

import dataclasses
import re
from collections.abc import Iterable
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
# A pin that matches no advisory, for a platform that has none yet.
NO_ADVISORY = "none"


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
    # The pins, from `check_advisories`. Without any, an allowed status may have any advisory.
    allow_advisories: tuple[str, ...] = ()
    # For TLS with the PCCS, instead of the system's CAs.
    pccs_ca: Path | None = None
    # A lock sends no secret, and is needed most when something is wrong. So it takes any cached collateral that has not
    # expired, and any TCB status and advisory.
    only_locks: bool = False
    # Accepted beside `mrenclave`, during a rolling upgrade.
    also_mrenclaves: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for status in self.allow_tcb:
            if status not in TCB_STATUSES:
                raise DucksealError(f'There is no TCB status "{status}". {suggest(status, TCB_STATUSES)}')


def check_mrenclave(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise DucksealError("An MRENCLAVE is 64 hex digits, as `duckseal build` prints it.")
    return text.lower()


def check_advisories(texts: Iterable[str]) -> tuple[str, ...]:
    """Each text is an id, or several with commas. An empty one is refused, as it would silently pin nothing."""
    pins = []
    for text in [texts] if isinstance(texts, str) else texts:
        for word in map(str.strip, text.split(",")):
            if word.lower() == NO_ADVISORY:
                pins.append(NO_ADVISORY)
            elif re.fullmatch(r"[A-Za-z0-9]+(-[A-Za-z0-9]+)+", word):
                pins.append(word.upper())
            else:
                raise DucksealError(f"{word!r} is not an advisory's id. Write it as Intel does: INTEL-SA-00615.")
    return tuple(dict.fromkeys(pins))


def save_trust(folder: Path, trust: Trust) -> None:
    values = {"version": 1, "mrenclave": trust.mrenclave, "allow_tcb": trust.allow_tcb}
    # A release that knows no pins refuses this key. It should do so only where it would otherwise ignore a pin.
    if trust.allow_advisories:
        values["allow_advisories"] = trust.allow_advisories
    if trust.also_mrenclaves:
        values["also_mrenclaves"] = trust.also_mrenclaves
    durable.write_file(folder / TRUST, "# The enclave that the data owner built and expects.\n" + toml_lines(values))


def load_trust(folder: Path, given: Trust) -> Trust:
    """What is given for this one run adds to what the owner saved."""
    if not (folder / TRUST).exists():
        return given
    saved = Table.load(folder / TRUST, ("mrenclave", "also_mrenclaves", "allow_tcb", "allow_advisories"))
    mrenclave = given.mrenclave or saved.text("mrenclave", "")
    try:
        pins = check_advisories(saved.texts("allow_advisories"))
    except DucksealError:
        pins = ()
    # An empty list reads as "no advisory", so it must not come to mean "any".
    if "allow_advisories" in saved.values and not pins:
        saved.refuse("allow_advisories", f'It takes ids such as ["INTEL-SA-00615"], or ["{NO_ADVISORY}"].')
    return dataclasses.replace(
        given,
        mrenclave=check_mrenclave(mrenclave) if mrenclave else None,
        also_mrenclaves=() if given.mrenclave else tuple(map(check_mrenclave, saved.texts("also_mrenclaves"))),
        allow_tcb=(*saved.texts("allow_tcb"), *given.allow_tcb),
        allow_advisories=(*pins, *given.allow_advisories),
    )
