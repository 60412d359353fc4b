"""service.json, in which the service tells the owner's other commands how things stand."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.owner import leases
from duckseal.owner.json_files import Damaged, StoredModel, read_stored, write_stored
from duckseal.owner.policy import policy_file

NAME = "service.json"


class Alarm(StoredModel):
    subject: str
    problem: str
    since: float
    until: float | None = None

    def __str__(self) -> str:
        return f"{self.subject}: {self.problem}"


class Standing(StoredModel):
    """The service's latest verdict on one IP address and port."""

    address: str
    instance: str | None = None
    # The stamp of the policy and the owner's revision of the dataset, at the time of the verdict.
    policy: str = ""
    revision: int = 0
    has_policy: bool = False
    problem: str | None = None
    # Whether the service is having the server try some table or view again.
    is_retrying: bool = False


class Report(StoredModel):
    # As the service was given them.
    addresses: list[str]
    # Whether each has been looked up, so that `servers` lacks none.
    is_complete: bool
    servers: list[Standing]
    alarms: list[Alarm]
    # The latest version of policy.toml that the service reads.
    policy_version: int = 1

    def save(self, owner_folder: Path) -> None:
        write_stored(owner_folder / NAME, self)

    @property
    def sounding(self) -> list[Alarm]:
        return [alarm for alarm in self.alarms if alarm.until is None]


def is_running(owner_folder: Path) -> bool:
    """The service holds the lock of the folder of leases."""
    try:
        with durable.locked(owner_folder / leases.FOLDER, "running", shared=True):
            return False
    except FileNotFoundError:
        return False
    except DucksealError:
        return True


def current(owner_folder: Path) -> Report | None:
    """None unless the service runs."""
    if not is_running(owner_folder):
        return None
    found = None
    with suppress(Damaged):  # A backup is being copied over it.
        found = read_stored(owner_folder / NAME, Report)
    # Without one, it has only just started.
    return found or Report(addresses=[], is_complete=False, servers=[], alarms=[], policy_version=policy_file.VERSION)


class _PolicyVersion(StoredModel, extra="ignore"):
    policy_version: int = 1


def is_outdated(owner_folder: Path) -> bool:
    """Whether a service still runs that was started before an upgrade. It cannot read what today's commands write."""
    with suppress(DucksealError, OSError):
        if is_running(owner_folder) and (found := read_stored(owner_folder / NAME, _PolicyVersion)):
            return found.policy_version < policy_file.VERSION
    return False


class _Addresses(StoredModel, extra="ignore"):
    """A lock and a removal need these, whatever else the file holds."""

    addresses: list[str]


def last_addresses(owner_folder: Path) -> list[str]:
    """Those that the service was last given, whether or not it runs here."""
    with suppress(DucksealError, OSError):
        if found := read_stored(owner_folder / NAME, _Addresses):
            return found.addresses
    return []


def wait_for(owner_folder: Path, condition: Callable[[Report], bool], seconds: float) -> Report:
    """Returns the report that meets the condition, or else the last."""
    deadline = time.monotonic() + seconds
    while report := current(owner_folder):
        if condition(report) or time.monotonic() > deadline:
            return report
        time.sleep(0.05)
    raise DucksealError("`duckseal owner serve` has stopped. Start it again, and it will apply the change.")
