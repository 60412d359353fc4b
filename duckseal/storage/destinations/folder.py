"""A destination on this machine, or mounted on it."""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.storage.destinations.interface import ARRIVING, CATALOG, FileStatus, Span, busy, digest_of


class FolderDestination:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __str__(self) -> str:
        return str(self._folder)

    def entries(self) -> dict[PurePosixPath, FileStatus]:
        if os.path.lexists(self._folder) and not self._folder.is_dir():
            raise DucksealError(f"{self} is a file, and a dataset is a folder. Choose another name.")
        if not self._folder.parent.is_dir():
            raise DucksealError(
                f"Nothing was pushed: there is no folder {self._folder.parent}. For an ssh host, write HOST:/PATH with "
                "its colon. Otherwise make or mount that folder first."
            )
        found, waiting = {}, [PurePosixPath()] if self._folder.exists() else []
        while waiting:
            parent = waiting.pop()
            for path in (self._folder / parent).iterdir():
                name, status = parent / path.name, path.lstat()
                if not stat.S_ISDIR(status.st_mode):
                    found[name] = FileStatus(status.st_size, status.st_ctime, stat.S_ISREG(status.st_mode))
                elif str(name) != "lost+found":
                    waiting.append(name)
        return found

    def read(self, name: PurePosixPath) -> bytes:
        return (self._folder / name).read_bytes()

    def digests(self, names: Collection[PurePosixPath], span: Span) -> dict[PurePosixPath, str]:
        return {name: digest_of(self._folder / name, span) for name in names}

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with durable.locked(self._folder, str(busy(self))):
            shutil.rmtree(self._folder / ARRIVING, ignore_errors=True)
            yield

    @contextmanager
    def staging(self) -> Iterator[Path]:
        (self._folder / ARRIVING).mkdir(parents=True, exist_ok=True)
        try:
            with tempfile.TemporaryDirectory(dir=self._folder / ARRIVING) as name:
                yield Path(name)
        finally:
            self._remove_empty(ARRIVING)

    def _remove_empty(self, folder: PurePosixPath) -> None:
        for each in (folder, *folder.parents)[:-1]:
            with suppress(OSError):
                (self._folder / each).rmdir()

    def receive(self, staging: Path, names: Collection[PurePosixPath]) -> None:
        for name in names:
            target = self._folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                shutil.copymode(target, staging / name)
            durable.sync(staging / name)
            (staging / name).replace(target)
        for parent in {parent for name in names for parent in name.parents}:
            durable.sync(self._folder / parent)

    def duplicate(self, originals: Mapping[PurePosixPath, PurePosixPath]) -> None:
        with self.staging() as staging:
            for name, original in originals.items():
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                try:
                    os.link(self._folder / original, staging / name)
                except OSError:  # A file system without links.
                    shutil.copyfile(self._folder / original, staging / name)
            self.receive(staging, originals.keys())

    def swap_catalog(self, content: bytes, replaces: bytes | None) -> None:
        if (self.read(CATALOG) if (self._folder / CATALOG).exists() else None) != replaces:
            raise busy(self)
        with self.staging() as staging:
            (staging / CATALOG).write_bytes(content)
            self.receive(staging, [CATALOG])

    def delete(self, names: Collection[PurePosixPath]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)
            self._remove_empty(name.parent)
