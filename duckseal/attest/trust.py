"""What a client accepts of a server, and the trust.toml in which the owner hands that to users."""

import dataclasses
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from duckseal.attest import minimum
from duckseal.base import durable
from duckseal.base.errors import DucksealError, suggest
from duckseal.base.quoting import toml_lines
from duckseal.base.toml_files import TomlTable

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
# Intel publishes a new TCB evaluation as "early" when it discloses a flaw, and as "standard" a year later.
EARLY, STANDARD = TCB_UPDATES = ("early", "standard")
# In place of a list of platforms, for a fleet whose machines change.
ANY_PLATFORM = "any"
_SETTINGS = ("mrenclave", "also_mrenclaves", "allow_tcb", "allow_advisories", "platforms", minimum.SETTING)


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
    # The pins, from `check_advisories`. A status in `allow_tcb` needs them.
    allow_advisories: tuple[str, ...] = ()
    # For TLS with the PCCS, instead of the system's CAs.
    pccs_ca: Path | None = None
    # A lock sends no secret, and is needed most when something is wrong. So it takes any cached collateral that has not
    # expired, and any evaluation, TCB status, advisory and platform.
    only_locks: bool = False
    # Accepted beside `mrenclave`, during a rolling upgrade.
    also_mrenclaves: tuple[str, ...] = ()
    # Which of Intel's collateral to fetch.
    tcb_update: str = EARLY
    # Collateral of an earlier TCB evaluation is refused.
    min_evaluation: int = 0
    # The PPIDs of the only machines to accept. Without any, the owner keeps to the first at each address,
    platforms: tuple[str, ...] = ()
    # unless this is set.
    any_platform: bool = False
    # For benchmarks and tests, whose data are no secret: any status and advisory. No option or file sets it.
    any_tcb: bool = False
    # For a server that this process started: whatever else comes to answer at its port is refused. No file sets it.
    only_instance: str | None = None
    # The trust.toml whose minimum rises with the collateral. The file need not exist.
    file: Path | None = dataclasses.field(default=None, compare=False)

    def __post_init__(self) -> None:
        for status in self.allow_tcb:
            if status not in TCB_STATUSES:
                raise DucksealError(f'There is no TCB status "{status}". {suggest(status, TCB_STATUSES)}')
        if self.tcb_update not in TCB_UPDATES:
            raise DucksealError(f'There is no TCB update "{self.tcb_update}". {suggest(self.tcb_update, TCB_UPDATES)}')


def check_mrenclave(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise DucksealError("An MRENCLAVE is 64 hex digits, as `duckseal build` prints it.")
    return text.lower()


def check_ppid(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{32}", text.strip()):
        raise DucksealError(
            f"{text!r} is not a platform's PPID, which is 32 hex digits, as `duckseal attest` prints it."
        )
    return text.strip().lower()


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


def _write(path: Path, trust: Trust) -> None:
    values = {
        "version": 1,
        "mrenclave": trust.mrenclave,
        "allow_tcb": trust.allow_tcb,
        # A release that does not know one of these refuses the file. It should do so only where it would ignore a rule.
        "allow_advisories": trust.allow_advisories or None,
        "also_mrenclaves": trust.also_mrenclaves or None,
        "platforms": ANY_PLATFORM if trust.any_platform else trust.platforms or None,
        minimum.SETTING: max(trust.min_evaluation, minimum.load(path)) or None,
    }
    durable.write_file(path, "# The enclave that the data owner built and expects.\n" + toml_lines(values))


def save_trust(folder: Path, trust: Trust) -> None:
    """Replaces all but a higher minimum. This takes the folder's lock."""
    with durable.locked(folder):
        _write(folder / TRUST, trust)


def add_platform(folder: Path, ppid: str) -> Trust:
    """To the list in trust.toml. Returns what the file now says."""
    with durable.locked(folder):
        saved = load_trust(folder, Trust())
        trust = dataclasses.replace(saved, platforms=tuple(dict.fromkeys([*saved.platforms, ppid])))
        _write(folder / TRUST, trust)
    return trust


def _pins(saved: TomlTable) -> tuple[str, ...]:
    try:
        pins = check_advisories(saved.texts("allow_advisories"))
    except DucksealError:
        pins = ()
    # An empty list reads as "no advisory", so it must not pass for a file without pins.
    if "allow_advisories" in saved.values and not pins:
        saved.refuse("allow_advisories", f'It takes ids such as ["INTEL-SA-00615"], or ["{NO_ADVISORY}"].')
    return pins


def with_saved_platforms(saved: TomlTable, trust: Trust) -> Trust:
    if "platforms" not in saved.values:
        return trust
    if saved.texts("platforms") == [ANY_PLATFORM]:
        return dataclasses.replace(trust, platforms=(), any_platform=True)
    try:
        ppids = tuple(map(check_ppid, saved.texts("platforms")))
    except DucksealError:
        ppids = ()
    # An empty list reads as "no platform", so it must not come to mean "any".
    if not ppids:
        saved.refuse("platforms", f'It takes a list of PPIDs, each of 32 hex digits, or "{ANY_PLATFORM}".')
    return dataclasses.replace(trust, platforms=ppids, any_platform=False)


def load_trust(folder: Path, given: Trust) -> Trust:
    """What is given for this one run adds to what the owner saved."""
    path = folder / TRUST
    trust = dataclasses.replace(given, file=path, min_evaluation=max(given.min_evaluation, minimum.load(path)))
    if not path.exists():
        return trust
    # No mistake in a rule that a lock does not follow may hold it up.
    saved = TomlTable.load(path, None if given.only_locks else _SETTINGS)
    mrenclave = given.mrenclave or saved.text("mrenclave", "")
    trust = dataclasses.replace(
        trust,
        mrenclave=check_mrenclave(mrenclave) if mrenclave else None,
        also_mrenclaves=() if given.mrenclave else tuple(map(check_mrenclave, saved.texts("also_mrenclaves"))),
    )
    if given.only_locks:
        return trust
    saved.count(minimum.SETTING, 0)  # `minimum` passes over a value that is no number.
    return dataclasses.replace(
        with_saved_platforms(saved, trust),
        allow_tcb=(*saved.texts("allow_tcb"), *given.allow_tcb),
        allow_advisories=(*_pins(saved), *given.allow_advisories),
    )
