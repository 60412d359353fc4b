"""A place in a bucket, with the part of `pathlib.Path` that reading needs."""

import dataclasses
import fnmatch
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal

from duckseal.base.sizes import MIB
from duckseal.storage import bucket as buckets
from duckseal.storage.bucket import Bucket, Object
from duckseal.storage.failures import Cause, StorageError, ignoring

_FIRST_READ, _LARGEST_READ = MIB // 16, 16 * MIB


def has_wildcard(text: str) -> bool:
    return re.search(r"[*?\[]", text) is not None


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """`**` stands for any number of folders."""
    reached = {0}
    for step in pattern:
        if step == "**":
            reached = set(range(min(reached), len(parts) + 1)) if reached else reached
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatch.fnmatchcase(parts[at], step)}
    return len(parts) in reached


@dataclass(frozen=True, order=True)
class BucketPath:
    scheme: str
    bucket_name: str
    parts: tuple[str, ...] = ()
    # What a listing or `pinned` found there. It saves a request, and reads then fail if the object is replaced.
    found: Object | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return "/".join((f"{self.scheme}://{self.bucket_name}", *self.parts))

    def __truediv__(self, below: str | PurePosixPath) -> "BucketPath":
        return BucketPath(self.scheme, self.bucket_name, (*self.parts, *PurePosixPath(below).parts))

    @property
    def bucket(self) -> Bucket:
        return buckets.named(self.scheme, self.bucket_name)

    @property
    def key(self) -> str:
        return "/".join(self.parts)

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else self.bucket_name

    @property
    def parent(self) -> "BucketPath":
        return BucketPath(self.scheme, self.bucket_name, self.parts[:-1])

    @property
    def parents(self) -> list["BucketPath"]:
        return [BucketPath(self.scheme, self.bucket_name, self.parts[:n]) for n in reversed(range(len(self.parts)))]

    def with_name(self, name: str) -> "BucketPath":
        return self.parent / name

    def absolute(self) -> "BucketPath":
        return self

    resolve = absolute

    def is_relative_to(self, other: object) -> bool:
        return other == self or other in self.parents

    def relative_to(self, other: Any) -> PurePosixPath:
        assert self.is_relative_to(other)
        return PurePosixPath(*self.parts[len(other.parts) :])

    # These ask the store.

    def _object(self) -> Object:
        return self.found or self.bucket.head(self.key)

    def pinned(self) -> "BucketPath":
        return dataclasses.replace(self, found=self._object())

    def is_file(self) -> bool:
        with ignoring(Cause.MISSING):
            # Some stores keep a folder as an empty object of its name.
            return bool(self.parts) and (self._object().size > 0 or not self.is_dir())
        return False

    def is_dir(self) -> bool:
        with ignoring(Cause.UNUSABLE_NAME):
            return any(found.key != self.key for found in self.bucket.below(self.key))
        return True  # Whatever its name, that object is in this folder.

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def stat(self) -> os.stat_result:
        """Only its size means anything."""
        return os.stat_result((0, 0, 0, 0, 0, 0, self._object().size, 0, 0, 0))

    def files(self) -> list["BucketPath"]:
        """In this folder and all below it, without the empty objects by which consoles mark folders."""
        listed = [
            BucketPath(self.scheme, self.bucket_name, tuple(found.key.split("/")), found)
            for found in self.bucket.below(self.key)
        ]
        folders = {self.parts} | {path.parts[:depth] for path in listed for depth in range(len(path.parts))}
        return sorted(path for path in listed if path.stat().st_size > 0 or path.parts not in folders)

    def before_wildcards(self) -> "BucketPath":
        return next(path for path in (self, *self.parents) if not has_wildcard(path.key))

    def matches(self, path: "BucketPath") -> bool:
        """Takes this one for a glob."""
        return _matches(path.parts, self.parts)

    def open(self, _mode: Literal["rb"]) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self, self._object()))


class _Reader(io.RawIOBase):
    """It fetches more at a time the longer it is read in order. Nothing of it reaches a disk."""

    def __init__(self, path: BucketPath, found: Object) -> None:
        self._path, self._found = path, found
        self._position = self._held_from = 0
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._found.size}[whence]
        return self._position

    def _fetch(self, wanted: int) -> None:
        is_in_order = self._position == self._held_from + len(self._held)
        size = min(max(wanted, _FIRST_READ, 4 * len(self._held) if is_in_order else 0), _LARGEST_READ)
        end = min(self._position + size, self._found.size)
        found, content = self._path.bucket.get_range(self._path.key, self._position, end)
        if found.e_tag.strip('"') != self._found.e_tag.strip('"') or len(content) != end - self._position:
            raise StorageError(Cause.CHANGED, f"{self._path} was replaced while it was read. Run the command again.")
        self._held_from, self._held = self._position, memoryview(content)

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._found.size:
            return 0
        if not self._held_from <= self._position < self._held_from + len(self._held):
            self._fetch(len(buffer))
        piece = self._held[self._position - self._held_from :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
