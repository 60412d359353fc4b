"""Decides whether a platform's TCB status and advisories are acceptable."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from duckseal.client.trust import NO_ADVISORY, Trust
from duckseal.errors import DucksealError

UP_TO_DATE = "UpToDate"


@dataclass(frozen=True)
class Tcb:
    """What Intel's collateral says of a platform and its quoting enclave."""

    status: str
    advisories: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.status == UP_TO_DATE and not self.advisories:
            return self.status
        return f"{self.status}, advisories: {', '.join(self.advisories) or 'none listed'}"


def _options(statuses: Iterable[str], advisories: Iterable[str]) -> str:
    words = [f"--allow-tcb {status}" for status in dict.fromkeys(statuses) if status != UP_TO_DATE]
    pins = ",".join(advisory for advisory in dict.fromkeys(advisories) if advisory != NO_ADVISORY)
    return " ".join([*words, "--allow-advisory", shlex.quote(pins or NO_ADVISORY)])


def _how_to_pin(tcb: Tcb, trust: Trust) -> str:
    # `owner expect` replaces trust.toml, so the options repeat what is accepted already.
    options = _options((*trust.allow_tcb, tcb.status), (*trust.allow_advisories, *tcb.advisories))
    return f"`{options}`, which the owner can save with `duckseal owner expect`"


def check(tcb: Tcb, trust: Trust) -> None:
    """A status needs --allow-tcb, and once any advisory is pinned, every advisory needs a pin."""
    if trust.only_locks:
        return
    problems = []
    if tcb.status not in (UP_TO_DATE, *trust.allow_tcb):
        problems.append(f"The platform's TCB status is {tcb}.")
    new = [advisory for advisory in tcb.advisories if advisory not in trust.allow_advisories]
    if trust.allow_advisories and new:
        problems.append(f"The platform has advisories that are not pinned: {', '.join(new)}.")
    if problems:
        raise DucksealError(
            f"{' '.join(problems)} Have the operator update it. Or read Intel's advisories, and accept the risk with "
            f"{_how_to_pin(tcb, trust)}."
        )


def unpinned_warning(tcb: Tcb, trust: Trust) -> str | None:
    """For a platform that passed `check`."""
    if tcb.status == UP_TO_DATE or trust.allow_advisories or trust.only_locks:
        return None
    return (
        f"accepted TCB status {tcb}. Without a pin, every future advisory is accepted too. "
        f"To accept no more than today's, use {_how_to_pin(tcb, trust)}."
    )
