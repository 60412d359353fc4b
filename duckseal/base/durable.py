"""File changes that a kill or a full disk leaves either done or not begun."""

import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import format_size

STAGING_PATTERN = ".duckseal-*.staging"


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(staged: Path, path: Path, exists: str | None = None) -> None:
    """With `exists`, fails with that instead of replacing a file, even one that another process has only just made."""
    sync(staged)
    if exists is not None:
        with suppress(PermissionError):  # A file system without links.
            try:
                os.link(staged, path)
            except FileExistsError:
                raise DucksealError(exists) from None
            staged.unlink()
    if staged.exists():
        if exists is not None and path.exists():
            raise DucksealError(exists)
        staged.replace(path)
    sync(path.parent)


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """A private, hidden folder that is removed afterwards. So are those that killed processes left in `parent`."""
    for other in parent.glob(STAGING_PATTERN):
        # One that is only seconds old may not be locked yet.
        with suppress(OSError, DucksealError):
            if (other / ".locked").exists() or time.time() - other.stat().st_mtime > 60:
                with locked(other, "in use"):
                    shutil.rmtree(other)
    with tempfile.TemporaryDirectory(".staging", ".duckseal-", parent) as name, locked(Path(name)):
        (Path(name) / ".locked").touch()
        yield Path(name)


@contextmanager
def removed_if_killed(folder: Path) -> Iterator[None]:
    """For plaintext. SIGTERM and SIGHUP unwind as Ctrl-C does. After SIGKILL, a second process removes it."""
    ends = (signal.SIGTERM, signal.SIGHUP)
    handlers = {
        end: signal.signal(end, signal.default_int_handler) for end in ends if signal.getsignal(end) == signal.SIG_DFL
    }
    command = ["sh", "-c", 'read -r _ || rm -rf -- "$0"', str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watcher:
        try:
            yield
        finally:
            watcher.communicate(b"done\n")
            for end, handler in handlers.items():
                signal.signal(end, handler)


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yields an empty file that takes the place of `path` if the block succeeds."""
    with staging_folder(path.parent) as staging:
        (staging / "new").touch(mode)
        yield staging / "new"
        publish(staging / "new", path)


def write_file(path: Path, content: bytes | str, mode: int = 0o666) -> None:
    with replacing(path, mode) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def locked(folder: Path, busy: str | None = None, *, shared: bool = False) -> Iterator[None]:
    """Keeps other duckseal processes from changing the folder. With `busy`, fails with it instead of waiting."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (fcntl.LOCK_NB if busy else 0))
        except BlockingIOError:
            raise DucksealError(busy) from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def locked_within(folder: Path, seconds: float) -> Iterator[None]:
    """Fails if another process keeps the folder for that long."""
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(locked(folder, f"Another command is changing {folder}. Let it end, and try again."))
                break
            except DucksealError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
        yield


def require_space(folder: Path, needed: int, purpose: str) -> None:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if free < needed:
        raise DucksealError(
            f"{purpose} needs about {format_size(needed)} in {folder}, which has {format_size(free)} free. "
            "Free some disk space or choose another folder."
        )


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "duckseal"


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state").absolute() / "duckseal"


def own_spill_folder() -> Path:
    """Not /tmp, which is often in memory, unless the user has no folder of their own."""
    folder = cache_folder() / "spill"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else Path(tempfile.gettempdir())
