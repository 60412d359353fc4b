"""A second copy, outside the owner's folder, of what must not go back when a backup of that folder is restored."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError, UnknownVersion, warn
from duckseal.owner.json_files import Damaged, Stored, StoredModel, read_stored, write_stored

# A command that has been suspended must not hold up a lock or a removal.
PATIENCE_SECONDS = 2


class MachineCopy:
    """It holds no key. Every copy of one owner's folder on this machine shares it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._has_warned = False

    @classmethod
    def of_owner(cls, owner_folder: Path) -> "MachineCopy":
        name = hashlib.sha256(b"".join((owner_folder / "owner.crt").read_bytes().split())).hexdigest()[:32]
        return cls(durable.state_folder() / "owners" / name)

    def read(self, name: str, model: type[Stored]) -> Stored | None:
        """One that is damaged is written afresh at the next change."""
        with suppress(DucksealError, OSError):
            return read_stored(self.folder / name, model)
        return None

    def update(self, name: str, merged: Callable[[], StoredModel]) -> None:
        """`merged` is called while no other command can change the file."""
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with durable.locked_within(self.folder, PATIENCE_SECONDS):
                with suppress(Damaged):
                    read_stored(self.folder / name, StoredModel)  # Only to learn of an unknown version.
                write_stored(self.folder / name, merged())
        except UnknownVersion as error:
            self._warn_once(f"{error} Until then, a restored backup may go unnoticed.")
        except (DucksealError, OSError):
            self._warn_once(
                f"Cannot write to {self.folder}, so a restored backup may go unnoticed. Set XDG_STATE_HOME."
            )

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            warn(message)
        self._has_warned = True
