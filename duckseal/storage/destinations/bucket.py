"""A destination in a bucket. Nothing is locked: of two pushes, the one whose conditional put comes first wins."""

import functools
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePosixPath

from duckseal.base.errors import DucksealError
from duckseal.base.threads import run_all
from duckseal.storage import locations, uploads
from duckseal.storage.backends import BucketStorage
from duckseal.storage.bucket import REQUESTS_AT_ONCE
from duckseal.storage.destinations.interface import ARRIVING, CATALOG, FileStatus, Span, busy, digest_of
from duckseal.storage.failures import Cause, StorageError
from duckseal.storage.locations import BucketUrl


class BucketDestination:
    def __init__(self, folder: BucketUrl) -> None:
        self._folder, self._storage = folder, BucketStorage(folder)
        self._listed: dict[PurePosixPath, BucketUrl] = {}

    def __str__(self) -> str:
        return str(self._folder)

    def entries(self) -> dict[PurePosixPath, FileStatus]:
        self._listed = {locations.below(url, self._folder): url for url in self._storage.files()}
        if not self._listed and self._storage.is_file():
            raise DucksealError(f"{self} is a file, and a dataset is a folder. Choose another name.")
        entries = {
            name: FileStatus(url.found.size, url.found.changed) for name, url in self._listed.items() if url.found
        }
        # An empty object marks a folder, or is as good as missing. But a catalog must not be taken for absent.
        return {name: entry for name, entry in entries.items() if entry.size > 0 or name == CATALOG}

    def read(self, name: PurePosixPath) -> bytes:
        if (found := self._storage.read(name)) is None:
            raise busy(self)
        return found.content

    def digests(self, names: Collection[PurePosixPath], span: Span) -> dict[PurePosixPath, str]:
        found = {}

        def fetch(name: PurePosixPath) -> None:
            found[name] = digest_of(self._listed[name], span)

        run_all([functools.partial(fetch, name) for name in names], REQUESTS_AT_ONCE)
        return found

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._storage.delete(name for name in self._listed if name.is_relative_to(ARRIVING))
        if not uploads.keeps_conditions(self._folder / ARRIVING / f"{secrets.token_hex(16)}.probe"):
            raise DucksealError(
                f"The provider of {self} ignores conditional puts, so this could undo another writer's change. Nothing "
                "was written. Upgrade it, or push to a folder and copy that there, the catalog last."
            )
        yield

    def staging(self) -> AbstractContextManager[Path]:
        return self._storage.staging()

    def receive(self, staging: Path, names: Collection[PurePosixPath]) -> None:
        self._listed = {name: url for name, url in self._listed.items() if name not in names}
        self._storage.receive_all({staging / name: name for name in names}, quiet=True)

    def duplicate(self, originals: Mapping[PurePosixPath, PurePosixPath]) -> None:
        self._storage.copy_all(
            [(self._listed.get(original, self._folder / original), name) for name, original in originals.items()]
        )

    def swap_catalog(self, content: bytes, replaces: bytes | None) -> None:
        before = self._storage.read(CATALOG)
        if (before.content if before else None) != replaces:
            raise busy(self)
        try:
            self._storage.swap(CATALOG, content, before)
        except StorageError as error:
            # A put whose answer was lost is sent again, and then fails against itself.
            if error.cause != Cause.CHANGED or self.read(CATALOG) != content:
                raise

    def delete(self, names: Collection[PurePosixPath]) -> None:
        self._storage.delete(names)
