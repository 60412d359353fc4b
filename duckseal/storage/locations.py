"""From what a user has typed to a path on this machine or in a bucket."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from duckseal.base.errors import DucksealError
from duckseal.storage.bucket import Object


@dataclass(frozen=True, order=True)
class BucketUrl:
    """A place in a bucket. It makes no request: `backends.storage_at` does."""

    scheme: str
    bucket_name: str
    parts: tuple[str, ...] = ()
    # What a listing or `BucketStorage.pinned` found there. It saves a request, and reads of another version fail.
    found: Object | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return "/".join((f"{self.scheme}://{self.bucket_name}", *self.parts))

    def __truediv__(self, below: str | PurePosixPath) -> "BucketUrl":
        return BucketUrl(self.scheme, self.bucket_name, (*self.parts, *PurePosixPath(below).parts))

    @property
    def key(self) -> str:
        return "/".join(self.parts)

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else self.bucket_name

    @property
    def parent(self) -> "BucketUrl":
        return BucketUrl(self.scheme, self.bucket_name, self.parts[:-1])

    @property
    def parents(self) -> list["BucketUrl"]:
        return [BucketUrl(self.scheme, self.bucket_name, self.parts[:n]) for n in reversed(range(len(self.parts)))]


Location: TypeAlias = Path | BucketUrl

SCHEMES = ("s3", "gs", "az")
_OTHER_SPELLINGS = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "azure": "az", "abfs": "az", "abfss": "az", "wasbs": "az"}


def is_url(text: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", text) is not None


def _in_bucket(url: str) -> BucketUrl:
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    if scheme not in SCHEMES:
        meant = _OTHER_SPELLINGS.get(scheme)
        advice = f"Write {meant}://BUCKET/PATH." if meant else "Give a path, or a URL with s3://, gs:// or az://."
        raise DucksealError(f"duckseal does not know the scheme {scheme}://. {advice}")
    name, *parts = rest.rstrip("/").split("/")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise DucksealError(
            f"That {scheme}:// URL does not begin with a bucket's name. Write {scheme}://BUCKET/PATH; the endpoint and "
            "the credentials come from environment variables."
        )
    if {"", ".", ".."} & set(parts) or not url.isprintable():
        raise DucksealError(f"{url!r} has //, a dot for a folder, or a control character. Write the path without them.")
    return BucketUrl(scheme, name, tuple(parts))


def parse(given: "str | os.PathLike[str] | BucketUrl", beside: Path = Path()) -> Location:
    """A relative path starts at `beside`."""
    if isinstance(given, BucketUrl):
        return given
    text = os.fspath(given)
    if is_url(text):
        return _in_bucket(text)
    near_miss = re.match(rf"(?i)\s*({'|'.join(SCHEMES)})(:/*|//)", text)
    if near_miss and not (beside / (text if ":" in near_miss[2] else near_miss[1])).exists():
        meant = f"{near_miss[1]}://{text[near_miss.end() :]}"
        raise DucksealError(f'"{text}" is almost a URL. Write {meant}, in Python as text; or for a folder, ./{text}.')
    return beside / text


def absolute(location: Location) -> Location:
    """Links keep their names."""
    return Path(os.path.abspath(location)) if isinstance(location, Path) else location  # noqa: PTH100


def from_root(location: Location) -> Location:
    """Unlike `absolute` it keeps each `..`, so that it names the same file even after a link."""
    return location.absolute() if isinstance(location, Path) else location


def resolved(location: Location) -> Location:
    """Links are followed."""
    return location.resolve() if isinstance(location, Path) else location


def as_written_in(folder: Path, location: Location) -> str:
    """For a settings file in that folder."""
    return os.path.relpath(location, folder) if isinstance(location, Path) else str(location)


def is_inside(location: Location, folder: Location) -> bool:
    """Links are followed."""
    return resolved(folder) in (resolved(location), *resolved(location).parents)


def are_same(one: Location, other: Location) -> bool:
    if isinstance(one, Path) and isinstance(other, Path):
        return one.exists() and one.samefile(other)
    return one == other


def below(location: Location, folder: Location) -> PurePosixPath:
    """Its path below a folder that it is in, as they are spelled."""
    return PurePosixPath(*location.parts[len(folder.parts) :])
