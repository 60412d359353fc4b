"""What each kind of hardware brings to the check of a server. duckdb-ext/server/attestation has the other side."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from duckseal.attest.measurement import Measurement
from duckseal.attest.trust import Trust
from duckseal.base.errors import DucksealError


@dataclass(frozen=True)
class Claims:
    measurement: Measurement
    report_data: bytes


class Finding(Protocol):
    """What the maker's collateral says of a platform. As text it says all of that."""

    @property
    def ppid(self) -> str:
        """Names the machine whose key signed the quote, in 32 hex digits."""

    @property
    def status(self) -> str: ...


Found_co = TypeVar("Found_co", bound=Finding, covariant=True)


@dataclass(frozen=True)
class Verified(Generic[Found_co]):
    """Collateral under which a quote is genuine. Whether its TCB is acceptable is not decided yet."""

    text: str
    tcb: Found_co
    # When its first part expires, in seconds since 1970.
    expires: int


class Verifier(Protocol):
    """Of one quote."""

    def claims(self) -> Claims:
        """What it says, which is not verified yet. Refuses a kind of guest that hides nothing from its host."""

    def check_platform(self, trust: Trust, now: int) -> Finding:
        """Refuses it unless a genuine platform has signed it, and `trust` accepts that platform's state."""

    def fetch_collateral(self, trust: Trust, now: int) -> Verified[Finding]:
        """Asks the maker's service, whatever is cached."""


class UnlistedPlatform(DucksealError):
    def __init__(self, message: str, ppid: str = "") -> None:
        super().__init__(message)
        self.ppid = ppid


def require_listed(ppid: str, trust: Trust) -> None:
    if trust.platforms and ppid not in trust.platforms:
        raise UnlistedPlatform(
            f"Platform {ppid} is not listed in trust.toml. Do not trust it until the data owner has added it, with "
            "`duckseal owner accept-platform`.",
            ppid,
        )
