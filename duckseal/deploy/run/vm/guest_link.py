"""The launcher's side of duckdb-ext/guest/launcher_link.hpp."""

import json
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.deploy.plan.addresses import Address

_VERSION = 1
_BANNER = f"duckseal guest {_VERSION}\n".encode()
_SECONDS_FOR_BOOT_PROBE, _SECONDS_TO_CONNECT = 1, 30
_PIECE_SIZE, _REPORT_DATA_SIZE = 256 * 1024, 64


@dataclass(frozen=True)
class HostServices:
    gateway_port: int
    ticket: str
    passes_cancels: bool
    # For tests: a folder that behaves as Gramine's /dev/attestation does.
    stand_in: Path | None


def _connect(address: Address, seconds: float) -> socket.socket:
    """Raises OSError unless a guest answers."""
    connection = socket.create_connection((address.host, address.port), seconds)
    try:
        with connection.makefile("rb", buffering=0) as lines:
            if lines.readline(len(_BANNER)) != _BANNER:
                raise ConnectionResetError
    except OSError:
        connection.close()
        raise
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _notice_silence(connection: socket.socket) -> None:
    """A machine that is reset or deleted closes nothing."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in ((socket.TCP_KEEPIDLE, 10), (socket.TCP_KEEPINTVL, 10), (socket.TCP_KEEPCNT, 5)):
        connection.setsockopt(socket.IPPROTO_TCP, option, value)


def _relay(guest: socket.socket, gateway: socket.socket) -> None:
    other_end = {guest.fileno(): (guest, gateway), gateway.fileno(): (gateway, guest)}
    waiting = select.poll()
    for descriptor in other_end:
        waiting.register(descriptor, select.POLLIN)
    while True:
        source, sink = other_end[waiting.poll()[0][0]]
        if not (piece := source.recv(_PIECE_SIZE)):
            return
        sink.sendall(piece)


class GuestLink:
    def __init__(self, address: Address, services: HostServices) -> None:
        self._address, self._services = address, services
        self._control: socket.socket | None = None

    def attach(self, go_on_waiting: Callable[[], bool]) -> bool:
        """Waits for the guest to boot, and has it start the server."""
        while self._control is None:
            if not go_on_waiting():
                return False
            try:
                control = _connect(self._address, _SECONDS_FOR_BOOT_PROBE)
            except OSError:
                time.sleep(0.1)
                continue
            _notice_silence(control)
            greeting = {
                "version": _VERSION,
                "time": int(time.time()),
                "ticket": self._services.ticket,
                "passes_cancels": self._services.passes_cancels,
                "has_stand_in": self._services.stand_in is not None,
            }
            control.sendall(json.dumps(greeting).encode() + b"\n")
            self._control = control
        return True

    def ask_to_stop(self) -> None:
        if self._control is not None:
            with suppress(OSError):
                self._control.sendall(b"stop\n")

    def _answer(self, target: str, token: str) -> None:
        """If this fails, so does the server's request."""
        with suppress(OSError), _connect(self._address, _SECONDS_TO_CONNECT) as guest:
            guest.sendall(f"{token}\n".encode())
            if target == "gateway":
                with socket.create_connection(("127.0.0.1", self._services.gateway_port)) as gateway:
                    gateway.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    _relay(guest, gateway)
            elif folder := self._services.stand_in:
                (folder / "user_report_data").write_bytes(guest.recv(_REPORT_DATA_SIZE, socket.MSG_WAITALL))
                guest.sendall((folder / "quote").read_bytes())

    def serve(self, log: Callable[[str], None]) -> int | None:
        """Until the server ends. Returns its exit status, or None if the guest has gone."""
        assert self._control is not None
        with suppress(ConnectionError, TimeoutError), self._control.makefile(errors="replace") as lines:
            for line in lines:
                match line.removesuffix("\n").split(" ", 1):
                    case ["log", text]:
                        log(text)
                    case ["connect", request]:
                        threading.Thread(target=self._answer, args=request.split(" ", 1), daemon=True).start()
                    case ["exit", status]:
                        return int(status)
                    case ["busy"]:
                        raise DucksealError(
                            f"Another `duckseal run` is attached to the machine at {self._address}. Stop that one. If "
                            "its own machine has gone, try again in a minute."
                        )
        return None
