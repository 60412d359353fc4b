"""A dataset on the host's own disk, for a virtual machine. Nothing is cached, and so nothing is fetched ahead."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from duckseal.storage.bucket import Object
from duckseal.storage.failures import Cause, StorageError
from duckseal.storage.gateway import protocol
from duckseal.storage.gateway.fetcher import Slice


def _open(path: Path, open_files: ExitStack) -> tuple[IO[bytes], Object]:
    try:
        # A pipe of that name would otherwise never open.
        file = open_files.enter_context(open(path, "rb", opener=lambda at, flags: os.open(at, flags | os.O_NONBLOCK)))  # noqa: SIM115
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise StorageError(Cause.MISSING, f"{path} does not exist.") from None
    found = os.fstat(file.fileno())
    return file, Object(path.name, found.st_size, f"{found.st_ino} {found.st_mtime_ns}")


def opening(path: Path, open_files: ExitStack) -> bytes:
    file, found = _open(path, open_files)
    size = min(found.size, protocol.TAIL_SIZE)
    return protocol.opening(found, os.pread(file.fileno(), size, found.size - size))


def read(path: Path, mode: str, version: int, start: int, end: int, open_files: ExitStack) -> Slice:
    """A key rotation replaces a listed file and leaves its pages as they were, so its version is not compared."""
    file, found = _open(path, open_files)
    if end > found.size or (mode in ("whole", "uncached") and protocol.version_of(found) != version):
        raise StorageError(Cause.CHANGED, f"{path} was replaced while it was read.")
    return Slice(file, start, end - start)
