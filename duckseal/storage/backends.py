"""A store keeps the files of one folder, on a disk or in a bucket. Names are below that folder."""

import functools
import os
import secrets
import shutil
from collections.abc import Iterable, Mapping, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.base.threads import run_all
from duckseal.storage import bucket as buckets
from duckseal.storage import uploads
from duckseal.storage.bucket import Object
from duckseal.storage.bucket_path import BucketPath
from duckseal.storage.failures import Cause, StorageError, ignoring
from duckseal.storage.locations import Location

Name = str | PurePosixPath


@dataclass(frozen=True)
class Versioned:
    content: bytes
    # What a bucket says of it.
    stored_as: Object | None = None


class Storage(Protocol):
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


class FolderStorage:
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
            raise StorageError(Cause.CHANGED, f"{self._folder / name} has changed meanwhile. Run the command again.")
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


class BucketStorage:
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
        except StorageError:
            return None

    def swap(self, name: Name, content: bytes, replaces: Versioned | None) -> Versioned:
        return Versioned(
            content, self._bucket.put_if(self._key(name), content, replaces.stored_as if replaces else None)
        )

    def staging(self) -> AbstractContextManager[Path]:
        return durable.staging_folder(durable.own_spill_folder())

    def receive(self, staged: Path, name: Name, exists: str | None = None) -> None:
        target = self._folder / name
        if exists is None:
            uploads.send_all({staged: target})
        elif not uploads.keeps_conditions(self._folder / f"_duckseal_{secrets.token_hex(16)}.probe"):
            raise DucksealError(
                f"The store of {target} ignores conditional puts, so this could replace another writer's file. "
                "Nothing was written. Upgrade it, or pass --overwrite."
            )
        elif not uploads.create(staged, target):
            raise DucksealError(exists)

    def receive_all(self, files: Mapping[Path, PurePosixPath]) -> None:
        """No upload is still running when it returns or raises."""
        uploads.send_all({staged: self._folder / name for staged, name in files.items()})

    def find(self, names: Set[PurePosixPath]) -> dict[PurePosixPath, BucketPath]:
        """Those of these files that exist. Another object's unusable name does not get in the way."""
        if not names:
            return {}
        with ignoring(Cause.UNUSABLE_NAME):
            listed = (self._folder / os.path.commonpath([name.parent for name in names])).files()
            return {name: path for path in listed if (name := path.relative_to(self._folder)) in names}
        found = {}

        def ask_for(name: PurePosixPath) -> None:
            with ignoring(Cause.MISSING):
                found[name] = (self._folder / name).pinned()

        run_all([functools.partial(ask_for, name) for name in names], buckets.REQUESTS_AT_ONCE)
        return found

    def _is_copied_by_store(self, source: BucketPath) -> bool:
        """Azure may answer before its copy is done, or fail it later, and obstore does not tell."""
        return source.scheme != "az" and source.stat().st_size <= uploads.LARGEST_REQUEST

    def _copy(self, source: BucketPath, target: Name) -> None:
        with ignoring(Cause.MISSING):
            if self._is_copied_by_store(source):
                self._bucket.copy(source.key, self._key(target))
            else:
                with self.staging() as staging:
                    with source.open("rb") as reader, (staging / "copy").open("wb") as writer:
                        shutil.copyfileobj(reader, writer, MIB)
                    self.receive(staging / "copy", target)
        # S3 sends its 200 before it copies, and may put an error after it.
        with ignoring(Cause.MISSING):
            if self._bucket.head(self._key(target)).size == source.stat().st_size:
                return
        with ignoring(Cause.MISSING):
            self._bucket.head(source.key)
            raise StorageError(Cause.UNAVAILABLE, f"The store did not finish its copy of {source}, so that was kept.")

    def copy_all(self, targets: Mapping[BucketPath, Name]) -> None:
        """When it returns, each copy is known to be whole. Passes over the files that have gone."""
        staged_sizes = [source.stat().st_size for source in targets if not self._is_copied_by_store(source)]
        copies = [functools.partial(self._copy, *each) for each in targets.items()]
        run_all(copies, uploads.files_at_once(max(staged_sizes, default=0)))

    def delete(self, names: Iterable[Name]) -> None:
        self._bucket.delete([self._key(name) for name in names])


def store_at(folder: Location, *, is_patient: bool = True) -> Storage:
    return FolderStorage(folder) if isinstance(folder, Path) else BucketStorage(folder, is_patient=is_patient)
