"""Child processes, and a conversation with DuckDB's shell through pipes."""

import ctypes
import os
import secrets
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None, use_errno=True)


def prctl(option: int, *arguments: int) -> int:
    return int(_libc.prctl(option, *map(ctypes.c_ulong, (*arguments, 0, 0, 0, 0)[:4])))


def die_with_parent() -> None:
    """For `preexec_fn`: a process that holds keys should not outlive its launcher."""
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def exit_status(returncode: int) -> int:
    return returncode if returncode >= 0 else 128 - returncode


@contextmanager
def in_memory(name: str, content: bytes) -> Iterator[Path]:
    """A path from which this user's processes can read `content`. It is on no disk, and vanishes with us."""
    descriptor = os.memfd_create(name)
    try:
        os.fchmod(descriptor, 0o600)
        os.write(descriptor, content)
        yield Path(f"/proc/{os.getpid()}/fd/{descriptor}")
    finally:
        os.close(descriptor)


class ShellEnded(Exception):
    pass


class PipedShell:
    """Under Gramine the shell has no terminal, and its errors arrive on stdout; so both streams are read as one."""

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: dict[str, str],
        prepare: Callable[[], None] = die_with_parent,
    ) -> None:
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
            preexec_fn=prepare,
        )
        self._marker = f"done-{secrets.token_hex(8)}\n".encode()
        self._pending = b""

    def send(self, text: str) -> None:
        assert self.process.stdin is not None
        unsent = memoryview(f"{text}\n.print ".encode() + self._marker)
        with suppress(BrokenPipeError):  # `receive` reports the end, after whatever was printed last.
            while unsent:
                unsent = unsent[self.process.stdin.write(unsent) :]

    def receive(self, timeout: float | None = None) -> Iterator[bytes]:
        """Yields the output of what was sent. Raises TimeoutError or ShellEnded."""
        assert self.process.stdout is not None
        deadline = None if timeout is None else time.monotonic() + timeout
        with selectors.DefaultSelector() as selector:
            selector.register(self.process.stdout, selectors.EVENT_READ)
            while self._marker not in self._pending:
                lines, newline, self._pending = self._pending.rpartition(b"\n")
                yield lines + newline
                if not selector.select(None if deadline is None else deadline - time.monotonic()):
                    raise TimeoutError
                if not (more := os.read(self.process.stdout.fileno(), 1 << 16)):
                    yield self._pending
                    raise ShellEnded
                self._pending += more
        last, _, self._pending = self._pending.partition(self._marker)
        yield last

    def close(self, patience: float = 5) -> int:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self.process.stdin.close()
        try:
            self.process.wait(patience)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self.process.stdout.close()
        return exit_status(self.process.wait())
