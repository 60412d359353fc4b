"""A server as a child of this process, on the loopback address."""

import socket
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from duckseal.base.errors import DucksealError
from duckseal.deploy.run.launch import Launch


class EndedEarly(DucksealError):
    """Its message is the server's log."""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def listening(
    started: Launch, prepare_process: Callable[[], None], later_log: deque[str] | None = None
) -> Iterator[int]:
    """Gives its process id, and kills it at the end. `later_log` takes the lines that it prints meanwhile."""
    with subprocess.Popen(
        started.command,
        cwd=started.folder,
        env=started.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        preexec_fn=prepare_process,
    ) as process:
        try:
            log = ""
            while "listening on" not in log:
                if not (line := process.stdout.readline() if process.stdout else ""):
                    raise EndedEarly(log)
                log += line
            if later_log is not None:
                threading.Thread(target=later_log.extend, args=[process.stdout], daemon=True).start()
            yield process.pid
        finally:
            process.kill()
