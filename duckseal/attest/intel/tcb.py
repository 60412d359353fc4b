"""Decides whether a platform, its TCB status and its advisories are acceptable."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from duckseal.attest.identifiers import NO_ADVISORY
from duckseal.attest.trust import Trust
from duckseal.attest.verifier import require_listed
from duckseal.base.errors import DucksealError

UP_TO_DATE = "UpToDate"


@dataclass(frozen=True)
class Tcb:
    """What Intel's collateral says of a platform and its quoting enclave."""

    status: str
    advisories: tuple[str, ...]
    # The number of Intel's TCB evaluation: the lower of the TCB info's and the QE identity's.
    evaluation: int
    # Names the machine whose key signed the quote.
    ppid: str
    # A TDX machine's MRTD:RTMR0, where the owner asks for it.
    firmware: str = ""

    @property
    def finding(self) -> str:
        if self.status == UP_TO_DATE and not self.advisories:
            return self.status
        return f"{self.status}, advisories: {', '.join(self.advisories) or 'none listed'}"

    def __str__(self) -> str:
        firmware = f", firmware {self.firmware}" if self.firmware else ""
        return f"platform {self.ppid}, evaluation {self.evaluation}, TCB status {self.finding}{firmware}"


def _options(statuses: Iterable[str], advisories: Iterable[str]) -> str:
    words = [f"--allow-tcb {status}" for status in dict.fromkeys(statuses) if status != UP_TO_DATE]
    pins = ",".join(advisory for advisory in dict.fromkeys(advisories) if advisory != NO_ADVISORY)
    return " ".join([*words, "--allow-advisory", shlex.quote(pins or NO_ADVISORY)])


def _how_to_pin(tcb: Tcb, trust: Trust) -> str:
    # `owner expect` replaces trust.toml, so the options repeat what is accepted already.
    options = _options((*trust.allow_tcb, tcb.status), (*trust.allow_advisories, *tcb.advisories))
    return f"`{options}`, which the owner can save with `duckseal owner expect`"


def _check_status(tcb: Tcb, trust: Trust) -> None:
    """A status needs --allow-tcb. With such a status, or once any advisory is pinned, every advisory needs a pin."""
    problems = []
    if tcb.status not in (UP_TO_DATE, *trust.allow_tcb):
        problems.append(f"The platform's TCB status is {tcb.finding}.")
    elif tcb.status != UP_TO_DATE and not trust.allow_advisories:
        problems.append(f"The platform's TCB status is {tcb.finding}. --allow-tcb needs the advisories pinned.")
    new = [advisory for advisory in tcb.advisories if advisory not in trust.allow_advisories]
    if trust.allow_advisories and new:
        problems.append(f"The platform has advisories that are not pinned: {', '.join(new)}.")
    if problems:
        raise DucksealError(
            f"{' '.join(problems)} That is by Intel's evaluation {tcb.evaluation} of platform {tcb.ppid}. Have the "
            f"operator update it. Or read Intel's advisories, and accept the risk with {_how_to_pin(tcb, trust)}."
        )


def check(tcb: Tcb, trust: Trust) -> None:
    if trust.only_locks:
        return
    require_listed(tcb.ppid, trust)
    if not trust.any_tcb:
        _check_status(tcb, trust)
