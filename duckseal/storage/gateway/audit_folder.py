"""The audit folder of a virtual machine's server, which has no folder of the host's. All that it sends is encrypted."""

import errno
import os
import re
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from duckseal.base import durable
from duckseal.base.sizes import MIB

# How the server knows it. A party's folder is below that.
ROOT = "gateway://audit"
_FOLDER = re.compile(rf"{ROOT}(?:/(?P<party>\w+))?", re.ASCII)
_FILE = re.compile(r"[0-9a-f]{64}\.(log|keys)")
_RESERVE = 32 * MIB
_LARGEST_PIECE = MIB


class AuditFolder:
    """A path that is none of its own raises ValueError, and a fault of the disk OSError."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._writing = folder, threading.Lock()
        self._turns: dict[Path, int] = {}
        # Space that is taken in advance, so that the logs outlast whatever else fills their disk.
        self._reserve: IO[bytes] | None = None
        self._refill()

    def _refill(self) -> None:
        with suppress(OSError):  # A record reports what is wrong with the folder.
            self._reserve = self._reserve or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            os.posix_fallocate(self._reserve.fileno(), 0, _RESERVE)

    def _give_back(self, size: int) -> bool:
        if self._reserve is None or (held := os.fstat(self._reserve.fileno()).st_size) == 0:
            return False
        self._reserve.truncate(max(held - size - 64 * 1024, 0))
        return True

    def _folder_at(self, url: str) -> Path:
        if (match := _FOLDER.fullmatch(url)) is None:
            raise ValueError(url)
        return self._folder / (match["party"] or "")

    def _file_at(self, url: str) -> Path:
        folder, _, name = url.rpartition("/")
        if not _FILE.fullmatch(name):
            raise ValueError(url)
        return self._folder_at(folder) / name

    def _write(self, path: Path, offset: int, content: bytes) -> None:
        if offset == 0:
            path.parent.mkdir(exist_ok=True)
            path.touch()
            for folder in {path.parent, self._folder}:
                durable.sync(folder)
        if path.stat().st_size < offset:
            raise OSError(errno.EIO, "It has lost records that it had", str(path))
        os.truncate(path, offset)
        try:
            with path.open("ab") as file:
                file.write(content)
        except OSError:
            os.truncate(path, offset)  # No half record stays.
            raise

    def write(self, url: str, offset: int, content: bytes, turn: int) -> None:
        """The file then ends with `content`. A request that the server gave up on must not undo a later `turn`."""
        path = self._file_at(url)
        with self._writing:
            if turn < self._turns.get(path, 0):
                raise ValueError(turn)
            self._turns[path] = turn
            while True:
                try:
                    return self._write(path, offset, content)
                except OSError as error:
                    if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not self._give_back(len(content)):
                        raise

    def sync(self, url: str) -> None:
        durable.sync(self._file_at(url))
        with self._writing:
            self._refill()

    def names(self, url: str) -> bytes:
        folder = self._folder_at(url)
        found = [path.name for path in folder.iterdir()] if folder.exists() else []
        return "".join(f"{name}\0" for name in found if _FILE.fullmatch(name)).encode()

    def read(self, url: str, offset: int, size: int) -> bytes:
        with self._file_at(url).open("rb") as file:
            file.seek(offset)
            return file.read(min(max(size, 0), _LARGEST_PIECE))
