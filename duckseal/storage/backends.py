"""The files at one location, on a disk or in a bucket. Names are below it, and "." is the location itself."""

import dataclasses
import functools
import io
import os
import secrets
import shutil
from collections.abc import Iterable, Mapping, Sequence, Set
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
from duckseal.storage.failures import Cause, StorageError, ignoring
from duckseal.storage.locations import BucketUrl, Location, below
from duckseal.storage.reader import ObjectReader

Name = str | PurePosixPath


@dataclass(frozen=True)
class Versioned:
    content: bytes
    # What a bucket says of it.
    stored_as: Object | None = None


class Storage(Protocol):
    def is_file(self, name: Name = ".") -> bool: ...

    def is_folder(self, name: Name = ".") -> bool: ...

    def exists(self, name: Name = ".") -> bool: ...

    def size(self, name: Name = ".") -> int: ...

    def files(self, name: Name = ".") -> Sequence[Location]:
        """In that folder and all below it. One that does not exist has none."""

    def open(self, name: Name = ".") -> io.BufferedReader:
        """For reading."""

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

    def is_file(self, name: Name = ".") -> bool:
        return (self._folder / name).is_file()

    def is_folder(self, name: Name = ".") -> bool:
        return (self._folder / name).is_dir()

    def exists(self, name: Name = ".") -> bool:
        return (self._folder / name).exists()

    def size(self, name: Name = ".") -> int:
        return (self._folder / name).stat().st_size

    def files(self, name: Name = ".") -> list[Path]:
        return sorted(filter(Path.is_file, (self._folder / name).rglob("*")))

    def open(self, name: Name = ".") -> io.BufferedReader:
        return (self._folder / name).open("rb")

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
    def __init__(self, folder: BucketUrl, *, is_patient: bool = True) -> None:
        self._folder = folder
        self._bucket = buckets.named(folder.scheme, folder.bucket_name, is_patient=is_patient)

    def _key(self, name: Name) -> str:
        return (self._folder / name).key

    def head(self, name: Name = ".") -> Object:
        return (name == "." and self._folder.found) or self._bucket.head(self._key(name))

    def pinned(self, name: Name = ".") -> BucketUrl:
        """Its URL, by which only the version that is there now can be read."""
        return dataclasses.replace(self._folder / name, found=self.head(name))

    def is_file(self, name: Name = ".") -> bool:
        with ignoring(Cause.MISSING):
            # Some services keep a folder as an empty object of its name.
            return bool(self._key(name)) and (self.size(name) > 0 or not self.is_folder(name))
        return False

    def is_folder(self, name: Name = ".") -> bool:
        key = self._key(name)
        with ignoring(Cause.UNUSABLE_NAME):
            return any(found.key != key for found in self._bucket.below(key))
        return True  # Whatever its name, that object is in this folder.

    def exists(self, name: Name = ".") -> bool:
        return self.is_file(name) or self.is_folder(name)

    def size(self, name: Name = ".") -> int:
        return self.head(name).size

    def files(self, name: Name = ".") -> list[BucketUrl]:
        """Without the empty objects by which consoles mark folders. Each is pinned."""
        top = self._folder / name
        listed = {tuple(found.key.split("/")): found for found in self._bucket.below(top.key)}
        folders = {top.parts} | {parts[:depth] for parts in listed for depth in range(len(parts))}
        return sorted(
            dataclasses.replace(top, parts=parts, found=found)
            for parts, found in listed.items()
            if found.size > 0 or parts not in folders
        )

    def open(self, name: Name = ".") -> io.BufferedReader:
        return io.BufferedReader(ObjectReader(self._bucket, self.head(name)))

    def write(self, name: Name, content: bytes) -> None:
        """Without a condition."""
        self._bucket.put(self._key(name), content)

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
                f"The provider of {target} ignores conditional puts, so this could replace another writer's file. "
                "Nothing was written. Upgrade it, or pass --overwrite."
            )
        elif not uploads.create(staged, target):
            raise DucksealError(exists)

    def receive_all(self, files: Mapping[Path, PurePosixPath], *, quiet: bool = False) -> None:
        """No upload is still running when it returns or raises."""
        uploads.send_all({staged: self._folder / name for staged, name in files.items()}, quiet=quiet)

    def find(self, names: Set[PurePosixPath]) -> dict[PurePosixPath, BucketUrl]:
        """Those of these files that exist. Another object's unusable name does not get in the way."""
        if not names:
            return {}
        with ignoring(Cause.UNUSABLE_NAME):
            listed = self.files(os.path.commonpath([name.parent for name in names]))
            return {name: path for path in listed if (name := below(path, self._folder)) in names}
        found = {}

        def ask_for(name: PurePosixPath) -> None:
            with ignoring(Cause.MISSING):
                found[name] = self.pinned(name)

        run_all([functools.partial(ask_for, name) for name in names], buckets.REQUESTS_AT_ONCE)
        return found

    def _is_copied_remotely(self, source: BucketUrl) -> bool:
        """Azure may answer before its copy is done, or fail it later, and obstore does not tell."""
        return source.scheme != "az" and storage_at(source).size() <= uploads.LARGEST_REQUEST

    def _copy(self, source: BucketUrl, target: Name) -> None:
        with ignoring(Cause.MISSING):
            if self._is_copied_remotely(source):
                self._bucket.copy(source.key, self._key(target))
            else:
                with self.staging() as staging:
                    with storage_at(source).open() as reader, (staging / "copy").open("wb") as writer:
                        shutil.copyfileobj(reader, writer, MIB)
                    self.receive(staging / "copy", target)
        # S3 sends its 200 before it copies, and may put an error after it.
        with ignoring(Cause.MISSING):
            if self._bucket.head(self._key(target)).size == storage_at(source).size():
                return
        with ignoring(Cause.MISSING):
            self._bucket.head(source.key)
            raise StorageError(
                Cause.UNAVAILABLE, f"The provider did not finish its copy of {source}, so that was kept."
            )

    def copy_all(self, targets: Sequence[tuple[BucketUrl, Name]]) -> None:
        """When it returns, each copy is known to be whole. Passes over the files that have gone."""
        staged_sizes = [storage_at(source).size() for source, _ in targets if not self._is_copied_remotely(source)]
        copies = [functools.partial(self._copy, *each) for each in targets]
        run_all(copies, uploads.files_at_once(max(staged_sizes, default=0)))

    def delete(self, names: Iterable[Name]) -> None:
        self._bucket.delete([self._key(name) for name in names])


def storage_at(folder: Location, *, is_patient: bool = True) -> Storage:
    return FolderStorage(folder) if isinstance(folder, Path) else BucketStorage(folder, is_patient=is_patient)
