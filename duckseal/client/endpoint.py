"""A server's address, its attestation, and TLS connections that reach that one enclave."""

import hashlib
import re
import socket
import ssl
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from duckseal.client import dcap, tcb
from duckseal.client.collateral import Verified
from duckseal.client.tcb import Tcb
from duckseal.client.trust import Trust
from duckseal.errors import DucksealError, warn

TLS_REQUEST = struct.pack("!II", 8, 80877103)
PROTOCOL = 3 << 16


class AnotherServer(DucksealError):
    """The address now leads to another instance than the attested one, as after a restart."""


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if not match or int(match[2]) > 65535:
        raise DucksealError(f'"{address}" is not an address. Write it as HOST:PORT, such as 127.0.0.1:5433.')
    return match[1], int(match[2])


@contextmanager
def open_tls(host: str, port: int, context: ssl.SSLContext) -> Iterator[ssl.SSLSocket]:
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    try:
        with socket.create_connection((host, port), timeout=30) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.sendall(TLS_REQUEST)
            if plain.recv(1) != b"S":
                raise DucksealError(f"{host}:{port} refused TLS. It is overloaded, or it is no duckseal server.")
            with context.wrap_socket(plain) as tls:
                yield tls
    except ssl.SSLError as error:
        raise DucksealError(
            f"TLS with {host}:{port} failed ({error.reason}). The server has another owner, or has just restarted."
        ) from None
    except OSError as error:
        raise DucksealError(
            f"Cannot reach {host}:{port}: {error.strerror or error}. Check that the server runs."
        ) from None


def _unverifying_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


@dataclass(frozen=True)
class Attested:
    host: str
    port: int
    certificate: bytes
    # None if the server has no quote.
    tcb: Tcb | None

    @property
    def tcb_status(self) -> str | None:
        return self.tcb.status if self.tcb else None

    @property
    def instance(self) -> str:
        return hashlib.sha256(self.certificate).hexdigest()

    @property
    def pem(self) -> str:
        return ssl.DER_cert_to_PEM_cert(self.certificate)

    @contextmanager
    def connection(self, context: ssl.SSLContext | None = None) -> Iterator[ssl.SSLSocket]:
        """Checks that the peer is the attested enclave."""
        with open_tls(self.host, self.port, context or _unverifying_context()) as tls:
            if tls.getpeercert(binary_form=True) != self.certificate:
                raise AnotherServer("Another server answered than the one just attested. Nothing was sent; try again.")
            yield tls

    @contextmanager
    def session(self, certificate: Path, key: Path, parameters: dict[str, str]) -> Iterator[ssl.SSLSocket]:
        """A connection on which the startup message has been sent."""
        context = _unverifying_context()
        context.load_cert_chain(certificate, key)
        with self.connection(context) as tls:
            body = struct.pack("!I", PROTOCOL) + "".join(f"{k}\0{v}\0" for k, v in parameters.items()).encode() + b"\0"
            tls.sendall(struct.pack("!I", len(body) + 4) + body)
            yield tls


def _certificate(host: str, port: int) -> bytes:
    """Fetched without identifying ourselves."""
    with open_tls(host, port, _unverifying_context()) as tls:
        return tls.getpeercert(binary_form=True) or b""


def _warn_of_test_root(trust: Trust) -> None:
    if trust.root_ca is not None:
        warn(f"the quote was verified under {trust.root_ca}, not Intel's root. It does not show a real enclave.")


def attest(address: str, trust: Trust) -> Attested:
    """Fetches the server's certificate, and verifies its quote."""
    host, port = split_address(address)
    certificate = _certificate(host, port)
    found = dcap.verify_certificate(certificate, trust)
    if found is None:
        warn(f"{address} is NOT ATTESTED. Its host can read every key, query and result.")
    else:
        _warn_of_test_root(trust)
        if warning := tcb.unpinned_warning(found, trust):
            warn(warning)
    return Attested(host, port, certificate, found)


def find_again(address: str, instance: str) -> Attested:
    """An instance that was attested before. Its name is the hash of its certificate, so no other can pass for it."""
    host, port = split_address(address)
    found = Attested(host, port, _certificate(host, port), None)
    if found.instance != instance:
        raise DucksealError(f"Another instance now answers at {address}.")
    return found


def fetch_collateral(address: str, trust: Trust) -> Verified:
    """Fetches the collateral for the server's platform, without attesting the server."""
    verified = dcap.fetch_collateral(_certificate(*split_address(address)), trust)
    _warn_of_test_root(trust)
    return verified
