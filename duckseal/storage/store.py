"""A store keeps the files of one folder, on a disk or in a bucket. Names are below that folder."""

import functools
import io
import shutil
import threading
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

from duckseal import durable
from duckseal.errors import DucksealError
from duckseal.progress import Progress
from duckseal.sizes import GIB, MIB
from duckseal.storage import bucket as buckets
from duckseal.storage.bucket import Object
from duckseal.storage.bucket_path import BucketPath
from duckseal.storage.failures import Cause, StoreError, ignoring
from duckseal.storage.locations import Location
from duckseal.threads import run_all

Name = str | PurePosixPath
# A put with a condition cannot be made in parts, so all of it is in memory.
_LARGEST_CONDITIONAL_UPLOAD = 64 * MIB
_SMALL_FILE = 8 * MIB
_LARGE_UPLOADS_AT_ONCE = 3
# S3 copies no more than 5 GB by itself.
_LARGEST_COPY = 4 * GIB


@dataclass(frozen=True)
class Versioned:
    content: bytes
    # What a bucket says of it.
    stored_as: Object | None = None


class Store(Protocol):
    def read(self, name: Name) -> Versioned | None: ...

    def stamp(self, name: Name) -> object:
        """It changes when the file does, and is None if that cannot be read."""

    def swap(self, name: Name, content: bytes, replaces: Versioned | None) -> Versioned:
        """Writes the file all at once. Fails with Cause.CHANGED if it is no longer `replaces`."""

    def staging(self) -> AbstractContextManager[Path]:
        """A private folder on this machine, for files that will be received."""

    def receive(self, staged: Path, name: Name, exists: str | None = None) -> None:
        """Takes a finished file, which appears whole. With `exists`, fails with that instead of replacing one."""

    def delete(self, names: Iterable[Name]) -> None: ...


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, name: Name) -> Versioned | None:
        path = self._folder / name
        return Versioned(path.read_bytes()) if path.is_file() else None

    def stamp(self, name: Name) -> object:
        try:
            found = (self._folder / name).stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def swap(self, name: Name, content: bytes, replaces: Versioned | None) -> Versioned:
        """The caller has locked the folder, so only another program can have changed the file."""
        if self.read(name) != replaces:
            raise StoreError(Cause.CHANGED, f"{self._folder / name} has changed meanwhile. Run the command again.")
        durable.write_file(self._folder / name, content)
        return Versioned(content)

    def staging(self) -> AbstractContextManager[Path]:
        self._folder.mkdir(parents=True, exist_ok=True)
        return durable.staging_folder(self._folder)

    def receive(self, staged: Path, name: Name, exists: str | None = None) -> None:
        durable.publish(staged, self._folder / name, exists)

    def delete(self, names: Iterable[Name]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)


class _Upload(io.FileIO):
    """Counts what has been read of it, and fails once the upload is given up."""

    def __init__(self, path: Path, sent: list[int], given_up: threading.Event) -> None:
        super().__init__(path)
        self._sent, self._given_up = sent, given_up

    def read(self, size: int | None = -1) -> Any:
        if self._given_up.is_set():
            raise OSError("the upload was given up")
        piece = super().read(size)
        self._sent.append(len(piece))
        return piece


class BucketStore:
    def __init__(self, folder: BucketPath, *, is_patient: bool = True) -> None:
        self._folder = folder
        self._bucket = buckets.named(folder.scheme, folder.bucket_name, is_patient=is_patient)

    def _key(self, name: Name) -> str:
        return (self._folder / name).key

    def read(self, name: Name) -> Versioned | None:
        with ignoring(Cause.MISSING):
            found, content = self._bucket.get(self._key(name))
            return Versioned(content, found)
        return None

    def stamp(self, name: Name) -> object:
        try:
            return self._bucket.head(self._key(name))
        except StoreError:
            return None

    def swap(self, name: Name, content: bytes, replaces: Versioned | None) -> Versioned:
        return Versioned(
            content, self._bucket.put_if(self._key(name), content, replaces.stored_as if replaces else None)
        )

    def staging(self) -> AbstractContextManager[Path]:
        return durable.staging_folder(durable.own_spill_folder())

    def receive(self, staged: Path, name: Name, exists: str | None = None) -> None:
        if exists is not None and staged.stat().st_size <= _LARGEST_CONDITIONAL_UPLOAD:
            content = staged.read_bytes()
            with ignoring(Cause.CHANGED):
                self.swap(name, content, None)
                return
            if (found := self.read(name)) is None or found.content != content:  # A put may fail against itself.
                raise DucksealError(exists)
        elif exists is not None and (self._folder / name).is_file():
            raise DucksealError(exists)
        else:
            self.receive_all({staged: PurePosixPath(name)})

    def receive_all(self, files: Mapping[Path, PurePosixPath]) -> None:
        """No upload is still running when it returns or raises."""
        sizes = {staged: staged.stat().st_size for staged in files}
        sent, given_up = list[int](), threading.Event()

        def upload(staged: Path) -> None:
            with _Upload(staged, sent, given_up) as file:
                self._bucket.upload(self._key(files[staged]), file, sizes[staged])

        workers = buckets.REQUESTS_AT_ONCE if max(sizes.values(), default=0) <= _SMALL_FILE else _LARGE_UPLOADS_AT_ONCE
        with Progress("Uploading", sum(sizes.values()), "B") as progress:
            uploads = [functools.partial(upload, staged) for staged in files]
            run_all(uploads, workers, lambda: progress.move_to(sum(sent)), given_up.set)

    def _copy(self, source: BucketPath, target: Name) -> None:
        with ignoring(Cause.MISSING):
            if source.stat().st_size <= _LARGEST_COPY:
                self._bucket.copy(source.key, self._key(target))
                return
            with self.staging() as staging:
                with source.open("rb") as reader, (staging / "copy").open("wb") as writer:
                    shutil.copyfileobj(reader, writer, MIB)
                self.receive(staging / "copy", target)

    def copy_all(self, targets: Mapping[BucketPath, Name]) -> None:
        """Passes over those that have gone."""
        run_all([functools.partial(self._copy, *each) for each in targets.items()], buckets.REQUESTS_AT_ONCE)

    def delete(self, names: Iterable[Name]) -> None:
        self._bucket.delete([self._key(name) for name in names])


def store_at(folder: Location, *, is_patient: bool = True) -> Store:
    return FolderStore(folder) if isinstance(folder, Path) else BucketStore(folder, is_patient=is_patient)
