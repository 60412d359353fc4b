"""The launcher's HTTP endpoints: /live, /ready and /metrics. They outlast each run of the server."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from duckseal.base.errors import DucksealError
from duckseal.deploy.plan.addresses import Address
from duckseal.deploy.run import metrics, readiness, usage
from duckseal.deploy.run.launch import Launch
from duckseal.deploy.run.readiness import State


@dataclass
class Runs:
    """The launcher writes this, and the monitor reads it."""

    # None between two runs.
    pid: int | None = None
    restarts: int = 0


def _state(launch: Launch, runs: Runs) -> State:
    return readiness.probe(launch.listen.from_this_host()) if runs.pid else State.SILENT


def _usage(launch: Launch, pid: int | None) -> usage.Usage | None:
    """A virtual machine's figures are QEMU's, so one that runs elsewhere has none."""
    if pid and launch.is_vm:
        pid = usage.child_of(pid)
    return usage.of_process(pid, launch.listen.port) if pid else None


def _answer(path: str, launch: Launch, runs: Runs) -> tuple[HTTPStatus, str, str]:
    """The status, the type of the content, and the content."""
    plain = "text/plain; charset=utf-8"
    if path == "/metrics":
        used = _usage(launch, runs.pid)  # First, or it would count the probe's connection.
        figures = metrics.text(launch, _state(launch, runs), runs.restarts, used, metrics.Disks.measure(launch))
        return HTTPStatus.OK, metrics.CONTENT_TYPE, figures
    if path not in ("/live", "/ready"):
        return HTTPStatus.NOT_FOUND, plain, "Ask for /live, /ready or /metrics.\n"
    state = _state(launch, runs)
    passes = state is State.READY if path == "/ready" else state is not State.SILENT
    return HTTPStatus.OK if passes else HTTPStatus.SERVICE_UNAVAILABLE, plain, f"{state.value}\n"


@contextmanager
def serving(address: Address, launch: Launch, runs: Runs) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def handle(self) -> None:
            with suppress(OSError):  # Balancers hang up as soon as they have the status.
                super().handle()

        def do_GET(self) -> None:
            status, content_type, content = _answer(self.path.partition("?")[0], launch, runs)
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(content.encode())))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content.encode())

        do_HEAD = do_OPTIONS = do_GET  # HAProxy's `option httpchk` sends OPTIONS unless told otherwise.

        def log_message(self, *_: object) -> None:
            pass

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        allow_reuse_address = daemon_threads = True
        request_queue_size = 64

    try:
        server = Server((address.host, address.port), Handler)
    except OSError as error:
        raise DucksealError(
            f"The monitor cannot use {address}: {error.strerror}. Stop what uses that port, or choose another address."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
