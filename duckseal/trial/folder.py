"""A trial's folder: telling it from any other, keeping a second trial out, and filling it all at once."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError

# The default names of the other commands.
KEYS, DATA, OWNER, SETTINGS, DEPLOYMENT = "keys.toml", "data", "owner", "duckseal.toml", "deployment"
# It marks the folder and carries the file lock, since other commands lock the folder itself.
_OWN = ".duckseal-try"


def is_trial(path: Path) -> bool:
    return (path / _OWN).is_dir()


class TrialFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._staging = path / _OWN / "unfinished"
        # Once this file exists, all the rest does too, though some may still be in the staging folder.
        self._origin = path / _OWN / "origin"
        # It names the server's instance while that runs, and stays if the trial is killed.
        self.instance_file = path / _OWN / "instance"

    @property
    def is_filled(self) -> bool:
        return self._origin.exists()

    @property
    def origin(self) -> str:
        """A digest of the files and options that it was made from."""
        return self._origin.read_text(errors="replace")

    def require_empty(self) -> None:
        if other := next((each for each in self.path.iterdir() if each.name != _OWN), None):
            raise DucksealError(f"{self.path} is not a trial's folder, and has {other.name}. Choose another --folder.")

    def _move_into_place(self) -> None:
        for staged in self._staging.iterdir():
            if (target := self.path / staged.name).exists():
                raise DucksealError(f"{target} is in the way of the trial's own. Move it, and run the command again.")
            staged.rename(target)
        self._staging.rmdir()
        durable.sync(self.path)

    def settle(self) -> None:
        """Finishes or undoes what a killed run had begun."""
        if self._staging.exists():
            if self.is_filled:
                self._move_into_place()
            else:
                shutil.rmtree(self._staging)
        if list(self.path.iterdir()) == [self.path / _OWN]:  # As `rm -r FOLDER/*` leaves it.
            self._origin.unlink(missing_ok=True)

    @contextmanager
    def filling(self, origin: str) -> Iterator[Path]:
        """Yields an empty folder, whose content becomes this one's if the block succeeds."""
        self.require_empty()
        self.path.chmod(0o700)
        self._staging.mkdir()
        try:
            yield self._staging
            durable.write_file(self._origin, origin)
        finally:
            self.settle()


@contextmanager
def claimed(path: Path) -> Iterator[TrialFolder]:
    """Makes it if need be. Nothing stays of one that is never filled."""
    if path.exists() and not path.is_dir():
        raise DucksealError(f"{path} is a file. Choose another --folder.")
    folder, is_new = TrialFolder(path), not path.exists()
    path.mkdir(0o700, parents=True, exist_ok=True)
    if path.stat().st_uid != os.geteuid():
        raise DucksealError(f"{path} belongs to another user, who could read its keys. Choose another --folder.")
    if not is_trial(path):
        folder.require_empty()
    (path / _OWN).mkdir(0o700, exist_ok=True)
    with durable.locked(
        path / _OWN, f"`duckseal try` is already running in {path}. Stop it, or give another --folder."
    ):
        try:
            folder.settle()
            yield folder
        finally:
            if not folder.is_filled:
                shutil.rmtree(path / _OWN, ignore_errors=True)
                if is_new:
                    with suppress(OSError):
                        path.rmdir()
