"""An analyst's way in: attest, then connect an ordinary client to that one enclave."""

import dataclasses
import os
import re
import shutil
import ssl
import tempfile
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from cryptography import x509
from cryptography.x509.oid import NameOID
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from duckseal.attest import endpoint
from duckseal.attest.endpoint import Attested
from duckseal.attest.trust import SERVERS_CA, Trust, load_trust
from duckseal.base import durable
from duckseal.base.errors import DucksealError

# Each round tries twice as often as the last to reach the replica that it attested.
_ROUNDS = 7


class _Connection(psycopg.Connection[Any]):
    def cancel_safe(self, *, timeout: float = 30.0) -> None:
        """Behind a load balancer, the request may reach a replica whose certificate is not the pinned one."""
        try:
            super().cancel_safe(timeout=timeout)
        except psycopg.OperationalError:
            self.cancel()


@dataclass(frozen=True)
class Strings:
    """A connection's settings, as each kind of client takes them."""

    host: str
    port: int
    user: str
    identity: Path
    sslmode: str
    sslrootcert: Path
    # With it, `host` is only the name that TLS asks for. Only libpq has this.
    hostaddr: str | None = None
    # One of the user's roles, or an agreement's id.
    role: str | None = None

    def _settings(self, key_file: str) -> dict[str, Any]:
        files = {"sslrootcert": self.sslrootcert, "sslcert": self.identity / "user.crt"}
        files["sslkey"] = self.identity / key_file
        settings = {"user": self.user, "sslmode": self.sslmode, **{name: str(path) for name, path in files.items()}}
        if self.role is not None:
            settings["options"] = "-c role=" + re.sub(r"[\s\\]", r"\\\g<0>", self.role)
        return settings | ({"hostaddr": self.hostaddr} if self.hostaddr else {})

    def _place(self) -> str:
        return f"{endpoint.join_address(self.host, self.port)}/duckseal"

    def conninfo(self) -> str:
        """For psql and psycopg. libpq would prefer GSS encryption to TLS, and so skip the check of the certificate."""
        place: dict[str, Any] = {"host": self.host, "port": self.port, "dbname": "duckseal"}
        return make_conninfo("", **place, **self._settings("user.key"), gssencmode="disable")

    def _url(self, further: dict[str, str]) -> str:
        settings = self._settings("user.key") | further
        user = quote(settings.pop("user"), safe="")
        return f"postgresql://{user}@{self._place()}?{urlencode(settings, safe='/', quote_via=quote)}"

    def url(self) -> str:
        """For tools that take libpq's settings as a URL."""
        return self._url({"gssencmode": "disable"})

    def node_url(self) -> str:
        """node-postgres takes verify-ca for verify-full unless it is told, and libpq refuses the word that tells it."""
        return self._url({"uselibpqcompat": "true"})

    def jdbc_url(self) -> str:
        query = urlencode(self._settings("user.pk8") | {"gssEncMode": "disable"}, safe="/", quote_via=quote)
        return f"jdbc:postgresql://{self._place()}?{query}"


@dataclass(frozen=True)
class Access:
    server: Attested
    identity: Path
    user: str
    # The server's certificate: the only one that the connection strings trust.
    pinned: Path
    role: str | None = None

    def _strings(self, *, asks_for_quote: bool) -> Strings:
        host, ip = (endpoint.ATTESTATION_NAME, self.server.ip) if asks_for_quote else (self.server.host, None)
        return Strings(host, self.server.port, self.user, self.identity, "verify-ca", self.pinned, ip, self.role)

    def conninfo(self) -> str:
        return self._strings(asks_for_quote=self.server.is_certified).conninfo()

    def url(self) -> str:
        return self._strings(asks_for_quote=self.server.is_certified).url()

    def jdbc_url(self) -> str:
        """It cannot ask for the certificate with the quote, so it does not work under the owner's service."""
        return self._strings(asks_for_quote=False).jdbc_url()

    def node_url(self) -> str:
        """The same holds for this one."""
        return self._strings(asks_for_quote=False).node_url()

    def lasting_strings(self) -> Strings:
        """These reach any instance that the owner's service has attested."""
        host, port, authority = self.server.host, self.server.port, self.identity / SERVERS_CA
        return Strings(host, port, self.user, self.identity, "verify-full", authority, role=self.role)

    def lasting_in_clean_room(self) -> Strings | None:
        """The same for libpq, by the name of the party that has issued the user's servers.crt. That party alone vouches
        for them, so they are not for an agreement."""
        with suppress(OSError, ValueError):
            authority = x509.load_pem_x509_certificate((self.identity / SERVERS_CA).read_bytes())
            for name in map(endpoint.name_of_party, self.server.parties):
                if self.server.certificate_for(name).issuer == authority.subject:
                    return dataclasses.replace(self.lasting_strings(), host=name, hostaddr=self.server.ip)
        return None

    def session(self, parameters: dict[str, str]) -> AbstractContextManager[ssl.SSLSocket]:
        return self.server.session(self.identity / "user.crt", self.identity / "user.key", parameters)

    def connect(self, **options: Any) -> psycopg.Connection[Any]:
        conninfo = self._strings(asks_for_quote=True).conninfo()
        if self.role is not None and "options" in options:  # The keyword would replace the setting that has the role.
            options["options"] = f"{options['options']} {conninfo_to_dict(conninfo)['options']}"
        try:
            return _Connection.connect(conninfo, **options)
        except psycopg.OperationalError as error:
            if "certificate verify failed" in str(error):
                raise endpoint.AnotherServer(
                    "Cannot connect: certificate verify failed, as another server answered than the attested one. "
                    "Attest again, or use `duckseal proxy` behind a load balancer."
                ) from None
            raise DucksealError(f"Cannot connect: {str(error).rpartition('FATAL:')[2].strip()}.") from None


def user_name(folder: Path) -> str:
    if not (folder / "user.crt").is_file():
        raise DucksealError(f"{folder} has no user.crt. Give --identity the folder that the data owner made for you.")
    certificate = x509.load_pem_x509_certificate((folder / "user.crt").read_bytes())
    return str(certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)[0].value)


def attest(
    address: str, identity: str | os.PathLike[str], trust: Trust, pin_in: Path | None = None, role: str | None = None
) -> Access:
    """Saves the server's certificate in the folder `pin_in`, or else with the identity."""
    folder = Path(identity).absolute()
    user = user_name(folder)
    server = endpoint.attest(address, load_trust(folder, trust))
    pinned = Path(pin_in or folder).absolute() / f"server-{server.host}-{server.port}.crt"
    durable.write_file(pinned, server.pem)
    return Access(server, folder, user, pinned, role)


def _connect_through_balancer(attest_one: Callable[[], Access], options: dict[str, Any]) -> psycopg.Connection[Any]:
    """libpq cannot check a quote. So this attests first, and tries until it is led to that same replica."""
    for tries in (1 << exponent for exponent in range(_ROUNDS)):
        access = attest_one()
        for _ in range(tries):
            with suppress(endpoint.AnotherServer):
                return access.connect(**options)
    return access.connect(**options)


def connect(
    address: str, identity: str | os.PathLike[str], trust: Trust, role: str | None = None, **options: Any
) -> psycopg.Connection[Any]:
    pins = Path(tempfile.mkdtemp(prefix="duckseal-"))
    try:
        connection = _connect_through_balancer(lambda: attest(address, identity, trust, pins, role), options)
    except BaseException:
        shutil.rmtree(pins)
        raise
    weakref.finalize(connection, shutil.rmtree, pins, ignore_errors=True)  # libpq reads it again to cancel a query.
    return connection
