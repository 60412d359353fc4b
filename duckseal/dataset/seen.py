"""The latest revision that this user has seen at each location.

duckdb-ext/core/dataset/seen_revisions.hpp has the rules.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from duckseal.base import durable
from duckseal.base.binding import Binding
from duckseal.base.errors import DucksealError, warn
from duckseal.base.quoting import sql_string
from duckseal.storage import environment, locations
from duckseal.storage.destinations.ssh_address import SshAddress
from duckseal.storage.locations import Location


def folder() -> Path:
    found = durable.state_folder() / "datasets"
    with suppress(OSError):  # `Seen.remember` says so.
        found.mkdir(mode=0o700, parents=True, exist_ok=True)
    return found


def remembering_call(place: Path) -> str:
    """The table function that has the extension keep to the same memory, which it finds at that place."""
    return f"duckseal_remember_revisions({sql_string(place)}, {sql_string(environment.endpoints())})"


def count_datasets_without(digests: Collection[str]) -> int:
    """How many were last seen, at some location, with a catalog that has none of these digests."""
    marks = (mark.name.split("-") for mark in folder().glob("*/*-*-*"))
    return len({mark[0] for mark in marks if mark[-1] not in digests})


class SeenRevision:
    """Make it before reading the catalog. Otherwise a commit in between would look like a rollback."""

    def __init__(self, location: Location | SshAddress) -> None:
        self._location, self._binding = location, Binding()
        name = f"ssh://{location.normalized}" if isinstance(location, SshAddress) else locations.from_root(location)
        self.is_known: bool = self._call("recall", folder=folder(), endpoints=environment.endpoints(), location=name)

    def _call(self, step: str, **request: object) -> Any:
        return self._binding.call("seen", {"step": step, **request}, f"Cannot open the catalog of {self._location}")

    def highest(self, dataset_id: str) -> int:
        """0 if that dataset was not seen here."""
        return int(self._call("highest", id=dataset_id, revision=0, digest=""))

    def accepts(self, dataset_id: str, revision: int, digest: str) -> bool:
        """Whether `admit` would, without a pin."""
        try:
            self._call("check", id=dataset_id, revision=revision, digest=digest)
        except DucksealError:
            return False
        return True

    def admit(self, dataset_id: str, revision: int, digest: str, *, is_pinned: bool) -> int:
        """Refuses a rollback, unless the user has asked for this very catalog. Returns the highest revision known."""
        highest = self._call("highest" if is_pinned else "check", id=dataset_id, revision=revision, digest=digest)
        self.remember(dataset_id, revision, digest)
        return max(int(highest), revision)

    def remember(self, dataset_id: str, revision: int, digest: str) -> None:
        if not self._call("remember", id=dataset_id, revision=revision, digest=digest):
            warn(f"Cannot write to {folder()}, so a rollback would go unnoticed. Set XDG_STATE_HOME, or use --digest.")

    def forget(self) -> None:
        self._call("forget")
