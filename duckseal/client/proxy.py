"""A door on loopback for tools that cannot pin a certificate or present one."""

import functools
import hmac
import ipaddress
import secrets
import socket
import socketserver
import ssl
import struct
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import cast
from urllib.parse import quote

from duckseal.attest import endpoint
from duckseal.base.errors import DucksealError, warn
from duckseal.client import analyst, relay

CANCEL_REQUEST, GSS_REQUEST = 80877102, 80877104
PASSWORD_REQUEST = struct.pack("!I", 3)
LARGEST_MESSAGE = 10_000
HANDSHAKE_SECONDS = 30
MOST_REMEMBERED = 1024


class Refusal(Exception):
    def __init__(self, sqlstate: str, message: str) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


def _message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def _receive(client: socket.socket, size: int) -> bytes:
    received = b""
    while len(received) < size:
        if not (more := client.recv(size - len(received))):
            raise ConnectionResetError
        received += more
    return received


def _receive_body(client: socket.socket) -> bytes:
    size = int.from_bytes(_receive(client, 4))
    if not 4 < size <= LARGEST_MESSAGE:
        raise Refusal("08P01", "this proxy speaks PostgreSQL's protocol, without TLS. Use sslmode=disable")
    return _receive(client, size - 4)


def _receive_startup(client: socket.socket) -> bytes:
    """Declines encryption: the client is on this machine."""
    while (body := _receive_body(client)) in (endpoint.TLS_REQUEST[4:], struct.pack("!I", GSS_REQUEST)):
        client.sendall(b"N")
    return body


def _parameters(client: socket.socket, startup: bytes) -> dict[str, str]:
    """Answers for the server what has to be said before the password is asked for."""
    version, words = int.from_bytes(startup[:4]), startup[4:].decode(errors="replace").split("\0")
    if version >> 16 != endpoint.PROTOCOL >> 16:
        raise Refusal("0A000", "this proxy speaks version 3 of PostgreSQL's protocol")
    parameters = {name: value for name, value in zip(words[::2], words[1::2], strict=False) if name}
    options = [name for name in parameters if name.startswith("_pq_.")]
    if options or version != endpoint.PROTOCOL:
        names = "".join(f"{name}\0" for name in options).encode()
        client.sendall(_message(b"v", struct.pack("!II", endpoint.PROTOCOL, len(options)) + names))
    return {name: value for name, value in parameters.items() if name not in options}


class Proxy(socketserver.ThreadingTCPServer):
    """Each client that gives the password gets a connection of its own to an attested server."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = socket.SOMAXCONN

    def __init__(
        self, listen: str, address: str, identity: Path, attest: endpoint.Check, role: str | None = None
    ) -> None:
        self._chosen = {} if role is None else {"role": role}
        host, port = endpoint.split_address(listen)
        host = "127.0.0.1" if host == "localhost" else host
        try:
            is_loopback = ipaddress.ip_address(host).is_loopback
        except ValueError:
            is_loopback = False
        if not is_loopback:
            raise DucksealError(
                f"{host} is not a loopback address, and the proxy's clients send and get plaintext. "
                "Listen on 127.0.0.1, and run the proxy on the machine of the tool."
            )
        self._user, self._identity = analyst.user_name(identity), (identity / "user.crt", identity / "user.key")
        self._server = endpoint.split_address(address)
        # Behind a load balancer any replica may answer. Each is attested when it first does.
        self._check = functools.lru_cache(MOST_REMEMBERED)(attest)
        with endpoint.open_checked(*self._server, self._check):
            pass
        self._password = secrets.token_urlsafe(24)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), socketserver.BaseRequestHandler)
        except OSError as error:
            raise DucksealError(f"Cannot listen on {listen}: {error.strerror}. Choose another --listen.") from None

    @property
    def url(self) -> str:
        place = endpoint.join_address(*self.socket.getsockname()[:2])
        return f"postgresql://{quote(self._user, safe='')}:{self._password}@{place}/duckseal"

    def finish_request(self, request: object, client_address: object) -> None:
        client = cast(socket.socket, request)
        client.settimeout(HANDSHAKE_SECONDS)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):  # The client has gone.
            try:
                self._serve(client)
            except Refusal as refusal:
                fields = f"SFATAL\0VFATAL\0C{refusal.sqlstate}\0M{refusal}\0\0"
                client.sendall(_message(b"E", fields.encode(errors="replace")))

    def _serve(self, client: socket.socket) -> None:
        startup = _receive_startup(client)
        if startup.startswith(struct.pack("!I", CANCEL_REQUEST)):  # Its secret stands in for the password.
            with suppress(DucksealError), endpoint.open_checked(*self._server, self._check) as server:
                server.sendall(_message(b"", startup))
                server.recv(1)
            return
        parameters = _parameters(client, startup)
        client.sendall(_message(b"R", PASSWORD_REQUEST))
        answer = _receive(client, 1) + _receive_body(client)
        if not hmac.compare_digest(answer, f"p{self._password}\0".encode()):
            raise Refusal("28P01", "password authentication failed. Use the URL that `duckseal proxy` printed")
        with ExitStack() as stack:
            relay.between(client, self._connect(stack, parameters | self._chosen))

    def _connect(self, stack: ExitStack, parameters: dict[str, str]) -> ssl.SSLSocket:
        try:
            return stack.enter_context(endpoint.open_session(*self._server, self._check, self._identity, parameters))
        except DucksealError as error:
            warn(str(error))
            raise Refusal("08001", f"duckseal proxy: {error}") from None
