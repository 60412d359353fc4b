"""An analyst's way in: attest, then connect an ordinary client to that one enclave."""

import os
import ssl
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from cryptography import x509
from cryptography.x509.oid import NameOID
from psycopg.conninfo import make_conninfo

from duckseal import durable
from duckseal.client import endpoint
from duckseal.client.endpoint import Attested
from duckseal.client.trust import Trust, load_trust
from duckseal.errors import DucksealError


@dataclass(frozen=True)
class Access:
    server: Attested
    identity: Path
    user: str
    # The server's certificate: the only one that the connection strings trust.
    pinned: Path

    def _settings(self, key_file: str) -> dict[str, Any]:
        files = {"sslrootcert": self.pinned, "sslcert": self.identity / "user.crt", "sslkey": self.identity / key_file}
        return {"user": self.user, "sslmode": "verify-ca", **{name: str(path) for name, path in files.items()}}

    def conninfo(self) -> str:
        """For psql and psycopg. libpq would prefer GSS encryption to TLS, and so skip the check of the certificate."""
        place: dict[str, Any] = {"host": self.server.host, "port": self.server.port, "dbname": "duckseal"}
        return make_conninfo("", **place, **self._settings("user.key"), gssencmode="disable")

    def _place(self) -> str:
        return f"{endpoint.join_address(self.server.host, self.server.port)}/duckseal"

    def url(self) -> str:
        """For tools that take libpq's settings as a URL."""
        settings = self._settings("user.key") | {"gssencmode": "disable"}
        user = quote(settings.pop("user"), safe="")
        return f"postgresql://{user}@{self._place()}?{urlencode(settings, safe='/', quote_via=quote)}"

    def jdbc_url(self) -> str:
        query = urlencode(self._settings("user.pk8") | {"gssEncMode": "disable"}, safe="/", quote_via=quote)
        return f"jdbc:postgresql://{self._place()}?{query}"

    def session(self, parameters: dict[str, str]) -> AbstractContextManager[ssl.SSLSocket]:
        return self.server.session(self.identity / "user.crt", self.identity / "user.key", parameters)

    def connect(self, **options: Any) -> psycopg.Connection[Any]:
        try:
            return psycopg.connect(self.conninfo(), **options)
        except psycopg.OperationalError as error:
            raise DucksealError(f"Cannot connect: {str(error).rpartition('FATAL:')[2].strip()}.") from None


def _user_name(folder: Path) -> str:
    if not (folder / "user.crt").is_file():
        raise DucksealError(f"{folder} has no user.crt. Give --identity the folder that the data owner made for you.")
    certificate = x509.load_pem_x509_certificate((folder / "user.crt").read_bytes())
    return str(certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)[0].value)


def attest(address: str, identity: str | os.PathLike[str], trust: Trust) -> Access:
    folder = Path(identity).absolute()
    user = _user_name(folder)
    server = endpoint.attest(address, load_trust(folder, trust))
    pinned = folder / f"server-{server.host}-{server.port}.crt"
    durable.write_file(pinned, server.pem)
    return Access(server, folder, user, pinned)
