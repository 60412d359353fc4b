"""Free ports on loopback, and a relay that can be cut."""

import socket
import threading
from contextlib import suppress

from duckseal.attest.endpoint import split_address


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Relay:
    """The network between the owner and a server, which the host can cut."""

    def __init__(self, target):
        self._target, self._is_open = split_address(target), threading.Event()
        self._is_open.set()
        self._fates = iter(())
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Connections stay open, and nothing passes."""
        self._is_open.clear()

    def mend(self):
        self._is_open.set()

    def break_some(self, fates):
        """A character for each of the next connections: "x" is accepted and closed, and "." passes."""
        self._fates = iter(fates)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if next(self._fates, ".") == "x":
                    near.close()
                    continue
                far = socket.create_connection(self._target)
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink):
        with source, suppress(OSError):
            while data := source.recv(65536):
                self._is_open.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.mend()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def free_addresses(count):
    ports = set()
    while len(ports) < count:
        ports.add(free_port())
    return [f"127.0.0.1:{port}" for port in ports]
