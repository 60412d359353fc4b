"""A server's address, its attestation, and TLS connections that reach that one enclave."""

import dataclasses
import functools
import hashlib
import re
import socket
import ssl
import struct
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509

from duckseal.attest import verifiers
from duckseal.attest.trust import Trust
from duckseal.attest.verifier import Finding, Verified
from duckseal.base.errors import DucksealError, warn

TLS_REQUEST = struct.pack("!II", 8, 80877103)
PROTOCOL = 3 << 16
# Asked for under this name, a server shows the certificate with its quote, and not the one that the owner issued.
_DOMAIN = ".duckseal.invalid"
ATTESTATION_NAME = f"attestation{_DOMAIN}"
CONNECT_SECONDS = 30
# Raises unless the server with that certificate may be told anything.
Check = Callable[[bytes], object]


class AnotherServer(DucksealError):
    """The address now leads to another instance than the attested one, as after a restart."""


class Unreachable(DucksealError):
    """Nothing answers, or the connection broke."""


class Silent(Unreachable):
    """Nothing listens there, or it does not answer in time. No connection broke."""


def name_of_party(party: str) -> str:
    """In a clean room, a client that asks for this name is shown the certificate that this party has issued."""
    return party + _DOMAIN


def _names_in(certificate: x509.Certificate) -> list[str]:
    names = (each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName))
    return [str(name.value) for listed in names for name in listed]


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if not match or int(match[2]) > 65535:
        raise DucksealError(f'"{address}" is not an address. Write it as HOST:PORT, such as 127.0.0.1:5433.')
    return match[1], int(match[2])


@contextmanager
def open_tls(
    host: str, port: int, context: ssl.SSLContext, name: str | None = ATTESTATION_NAME, seconds: float = CONNECT_SECONDS
) -> Iterator[ssl.SSLSocket]:
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    try:
        with socket.create_connection((host, port), timeout=seconds) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.sendall(TLS_REQUEST)
            if plain.recv(1) != b"S":
                raise Unreachable(f"{host}:{port} refused TLS. It is overloaded, or it is no duckseal server.")
            with context.wrap_socket(plain, server_hostname=name) as tls:
                yield tls
    except ssl.SSLError as error:
        raise Unreachable(
            f"TLS with {host}:{port} failed ({error.reason}). The server has another owner, or has just restarted."
        ) from None
    except OSError as error:
        kind = Unreachable if isinstance(error, (ConnectionResetError, BrokenPipeError)) else Silent
        raise kind(f"Cannot reach {host}:{port}: {error.strerror or error}. Check that the server runs.") from None


def _unverifying_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


@contextmanager
def open_checked(host: str, port: int, check: Check, context: ssl.SSLContext | None = None) -> Iterator[ssl.SSLSocket]:
    with open_tls(host, port, context or _unverifying_context()) as tls:
        check(tls.getpeercert(binary_form=True) or b"")
        yield tls


@contextmanager
def open_session(
    host: str, port: int, check: Check, identity: tuple[Path, Path], parameters: dict[str, str]
) -> Iterator[ssl.SSLSocket]:
    """A connection on which the startup message has been sent. `identity` is a certificate and its key."""
    context = _unverifying_context()
    context.load_cert_chain(*identity)
    with open_checked(host, port, check, context) as tls:
        body = struct.pack("!I", PROTOCOL) + "".join(f"{k}\0{v}\0" for k, v in parameters.items()).encode() + b"\0"
        tls.sendall(struct.pack("!I", len(body) + 4) + body)
        yield tls


def verdict(certificate: bytes, found: Finding | None) -> str:
    state = f"attested, {found}" if found else "NOT ATTESTED"
    return f"instance {hashlib.sha256(certificate).hexdigest()[:16]} ({state})"


@dataclass(frozen=True)
class Attested:
    host: str
    port: int
    certificate: bytes
    # None if the server has no quote.
    tcb: Finding | None
    # Where `host` led.
    ip: str

    def __str__(self) -> str:
        return verdict(self.certificate, self.tcb)

    @property
    def tcb_status(self) -> str | None:
        return self.tcb.status if self.tcb else None

    @property
    def instance(self) -> str:
        return hashlib.sha256(self.certificate).hexdigest()

    @property
    def pem(self) -> str:
        return ssl.DER_cert_to_PEM_cert(self.certificate)

    @property
    def parties(self) -> list[str]:
        """Those of a clean room."""
        names = _names_in(x509.load_der_x509_certificate(self.certificate))
        return [name.removesuffix(_DOMAIN) for name in names if name.endswith(_DOMAIN) and name != ATTESTATION_NAME]

    def certificate_for(self, name: str) -> x509.Certificate:
        """The one that a client is shown who asks for that host."""
        with open_tls(self.ip, self.port, _unverifying_context(), name) as tls:
            return x509.load_der_x509_certificate(tls.getpeercert(binary_form=True) or b"")

    @functools.cached_property
    def certified_hosts(self) -> list[str]:
        """The names and IP addresses in the certificate from the owner's service, if ordinary clients are shown one."""
        shown = self.certificate_for(self.host)
        return [] if shown.issuer == shown.subject else _names_in(shown)

    @property
    def is_certified(self) -> bool:
        return bool(self.certified_hosts)

    def _require_same(self, certificate: bytes) -> None:
        if certificate != self.certificate:
            raise AnotherServer("Another server answered than the one just attested. Nothing was sent; try again.")

    def connection(self, context: ssl.SSLContext | None = None) -> AbstractContextManager[ssl.SSLSocket]:
        """Checks that the peer is the attested enclave."""
        return open_checked(self.ip, self.port, self._require_same, context)

    def session(
        self, certificate: Path, key: Path, parameters: dict[str, str]
    ) -> AbstractContextManager[ssl.SSLSocket]:
        return open_session(self.ip, self.port, self._require_same, (certificate, key), parameters)


def _certificate(host: str, port: int, seconds: float = CONNECT_SECONDS) -> tuple[bytes, str]:
    """Fetched without identifying ourselves. The IP address comes with it."""
    with open_tls(host, port, _unverifying_context(), seconds=seconds) as tls:
        return tls.getpeercert(binary_form=True) or b"", tls.getpeername()[0]


def _warn_of_test_root(trust: Trust) -> None:
    if trust.root_ca is not None:
        warn(f"the quote was verified under {trust.root_ca}, not the maker's root. It does not show real hardware.")


def verify(address: str, certificate: bytes, trust: Trust) -> Finding | None:
    if trust.only_instance not in (None, hashlib.sha256(certificate).hexdigest()):
        raise AnotherServer(f"Another program than the server that was started here answers at {address}.")
    found = verifiers.verify_certificate(certificate, trust)
    if found is not None:
        _warn_of_test_root(trust)
    elif trust.only_instance is None:  # Whoever started it has said so.
        warn(f"{address} is NOT ATTESTED. Its host can read every key, query and result.")
    return found


def look_at(address: str, seconds: float = CONNECT_SECONDS) -> Attested:
    """Whatever answers there. It is attested only once `verify` has accepted its certificate."""
    host, port = split_address(address)
    certificate, ip = _certificate(host, port, seconds)
    return Attested(host, port, certificate, None, ip)


def attest(address: str, trust: Trust) -> Attested:
    """Fetches the server's certificate, and verifies its quote."""
    found = look_at(address)
    return dataclasses.replace(found, tcb=verify(address, found.certificate, trust))


def find_again(address: str, instance: str, seconds: float = CONNECT_SECONDS) -> Attested:
    """An instance that was attested before. Its name is the hash of its certificate, so no other can pass for it."""
    found = look_at(address, seconds)
    if found.instance != instance:
        raise AnotherServer(f"Another instance now answers at {address}.")
    return found


def fetch_collateral(address: str, trust: Trust) -> Verified[Finding]:
    """Fetches the collateral for the server's platform, without attesting the server."""
    verified = verifiers.fetch_collateral(look_at(address).certificate, trust)
    _warn_of_test_root(trust)
    return verified
