"""Tells a program under Gramine how much room its spill folder has, since Gramine's own answer is a constant.

The note is a file in that folder, so nothing of it is measured. It has two lines of 18 digits: the time, and the bytes.
duckdb-ext/start/free_space.c reads it, and passes over one that is a minute old.
"""

import fcntl
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NOTE = ".duckseal-free-space"
_SECONDS_BETWEEN_NOTES = 2
_MOST_BYTES = 10**18 - 1


def room(folder: Path) -> int:
    """Scratch files count as free. A server asks just after a lock has dropped its own, and the note may be older."""
    held = 0
    for path in folder.glob("duckseal-*.scratch"):
        with suppress(FileNotFoundError):
            held += path.stat().st_blocks * 512
    return shutil.disk_usage(folder).free + held


def note_text(now: float, free_bytes: int) -> bytes:
    return f"{int(now):018}\n{min(free_bytes, _MOST_BYTES):018}\n".encode()


class _Note:
    """Launchers that share a folder share its note. Each holds a file lock on it, and the last removes it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / NOTE
        self._descriptor: int | None = None

    def _open(self) -> int:
        while self._descriptor is None or os.fstat(self._descriptor).st_nlink == 0:
            self._close()
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            fcntl.flock(self._descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return self._descriptor

    def _close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def renew(self) -> None:
        """In place, which works on a full disk. If it fails, the program goes without, and a server says so."""
        with suppress(OSError):
            text = note_text(time.time(), room(self._path.parent))
            os.pwrite(self._open(), text, 0)
            os.ftruncate(self._open(), len(text))

    def withdraw(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._path.unlink()
        self._close()


@contextmanager
def noted(folder: Path) -> Iterator[None]:
    note, has_ended = _Note(folder), threading.Event()

    def keep_current() -> None:
        while not has_ended.wait(_SECONDS_BETWEEN_NOTES):
            note.renew()

    note.renew()
    thread = threading.Thread(target=keep_current, name="free space", daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
        note.withdraw()
