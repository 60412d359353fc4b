"""What a push asks of its destination. Each call takes many files, since a host may be far away."""

import hashlib
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from duckseal.base.errors import DucksealError
from duckseal.storage.backends import storage_at
from duckseal.storage.locations import Location

CATALOG = PurePosixPath("_duckseal_catalog")
# Files are written here, out of readers' sight, and then renamed. A bucket needs no such place.
ARRIVING = PurePosixPath("_duckseal_staging", "arriving")


@dataclass(frozen=True)
class FileStatus:
    size: int
    # When it last changed, by the clock of its own storage. No copying tool can set that back.
    changed: float
    # A link is not followed.
    is_regular: bool = True


@dataclass(frozen=True)
class Span:
    """The first bytes of a file, its last bytes, or with no size all of it."""

    size: int | None = None
    is_at_end: bool = False


def digest_of(file: Location, span: Span) -> str:
    storage = storage_at(file)
    with storage.open() as reader:
        if span.size is None:
            return hashlib.file_digest(reader, "sha256").hexdigest()
        reader.seek(max(storage.size() - span.size, 0) if span.is_at_end else 0)
        return hashlib.sha256(reader.read(span.size)).hexdigest()


def busy(destination: object) -> DucksealError:
    return DucksealError(f"Another command is changing {destination}, or has just done so. Run this one again.")


class Destination(Protocol):
    def entries(self) -> dict[PurePosixPath, FileStatus]:
        """All but folders. One that does not exist yet has none. Call it first."""

    def read(self, name: PurePosixPath) -> bytes: ...

    def digests(self, names: Collection[PurePosixPath], span: Span) -> dict[PurePosixPath, str]:
        """The SHA-256 of that span of each file."""

    def writing(self) -> AbstractContextManager[None]:
        """For the block that makes the calls below. It makes the folder, and keeps other writers out where it can."""

    def staging(self) -> AbstractContextManager[Path]:
        """An empty folder on this machine, for `receive`."""

    def receive(self, staging: Path, names: Collection[PurePosixPath]) -> None:
        """Takes the files in that folder, which have these names. Each appears whole."""

    def duplicate(self, originals: Mapping[PurePosixPath, PurePosixPath]) -> None:
        """Makes each of these files from one that is there already. Each appears whole."""

    def swap_catalog(self, content: bytes, replaces: bytes | None) -> None:
        """All at once, unless it is no longer `replaces`. What was received is on disk by then."""

    def delete(self, names: Collection[PurePosixPath]) -> None:
        """And the folders that this leaves empty. Those that are gone already are no error."""
