"""Starts a gateway, and starts it again when it ends.

It is a process of its own even beside Python's DuckDB, which binds some queries while it holds the interpreter's lock.
"""

import json
import os
import socket
import ssl
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from duckseal.base.errors import warn
from duckseal.base.sizes import GIB
from duckseal.storage import environment
from duckseal.storage.gateway import audit_folder
from duckseal.storage.locations import Location

DEFAULT_CACHE_SIZE = 10 * GIB
# In a spill folder.
CACHE = "cache"
# How long the extension waits for one reply. The gateway gives up on a bucket sooner, so that it can say why.
_SECONDS = 30
_SECONDS_BEFORE_A_RESTART = 0.2


class Gateway:
    def __init__(self, spill: Path, cache_size: int | None = None, audit: Path | None = None) -> None:
        """With `audit`, it takes a virtual machine's audit logs."""
        # It is ours, so connections wait in it while the process starts again.
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port: int = self._listener.getsockname()[1]
        self._settings = {
            "listener": self._listener.fileno(),
            "pass": ssl.RAND_bytes(32).hex(),
            "cache": str(spill.absolute() / CACHE),
            "cache_size": cache_size or DEFAULT_CACHE_SIZE,
            "audit": audit and str(audit.absolute()),
        }
        self._roots: dict[str, str] = {}
        self._clouds = environment.of_clouds()
        self._lock, self._is_closed = threading.Lock(), threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    def serve(self, roots: Mapping[str, Location]) -> None:
        """Adds folders, each under the URL by which the extension is to know it. The credentials are today's."""
        with self._lock:
            served = tuple(f"{name}/" for name in self._roots)
            added = {name: str(root) for name, root in roots.items() if not name.startswith(served)}
            wanted = self._roots | added, environment.of_clouds()
            if wanted != (self._roots, self._clouds):
                self._roots, self._clouds = wanted
                self._stop()
            if not self._supervisor.is_alive():
                self._supervisor.start()

    def ticket(self, port: int | None = None) -> bytes:
        """`port` is where its holder finds the gateway, if that is behind a relay."""
        roots = [*self._roots, *([audit_folder.ROOT] if self._settings["audit"] else [])]
        values = {"port": port or self.port, "pass": self._settings["pass"], "seconds": _SECONDS, "roots": roots}
        return json.dumps({"version": 1, **values}).encode()

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "duckseal.storage.gateway"],
            env=environment.without_clouds(os.environ) | dict(self._clouds),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            pass_fds=[self._listener.fileno()],
            start_new_session=True,  # A Ctrl-C is for the query.
        )
        assert process.stdin is not None
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps(self._settings | {"roots": self._roots}).encode() + b"\n")
        return process

    def _supervise(self) -> None:
        while True:
            with self._lock:
                if self._is_closed.is_set():
                    return
                process = self._process = self._start()
            status = process.wait()
            with process:  # Closes its input.
                was_stopped = self._process is not process
            if not was_stopped:
                warn(f"the gateway ended with status {status}. Starting it again.")
                self._is_closed.wait(_SECONDS_BEFORE_A_RESTART)

    def close(self) -> None:
        with self._lock:
            self._is_closed.set()
            self._stop()
        self._listener.close()
