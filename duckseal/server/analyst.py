"""An analyst's way in: attest, then connect an ordinary client to that one enclave."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import make_conninfo

from duckseal import durable
from duckseal.errors import DucksealError
from duckseal.server import endpoint, identities
from duckseal.server.endpoint import Attested
from duckseal.server.quotes import Trust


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

    def jdbc_url(self) -> str:
        host = f"[{self.server.host}]" if ":" in self.server.host else self.server.host
        query = urlencode(self._settings("user.pk8") | {"gssEncMode": "disable"}, safe="/", quote_via=quote)
        return f"jdbc:postgresql://{host}:{self.server.port}/duckseal?{query}"

    def connect(self, **options: Any) -> psycopg.Connection[Any]:
        try:
            return psycopg.connect(self.conninfo(), **options)
        except psycopg.OperationalError as error:
            raise DucksealError(f"Cannot connect: {str(error).rpartition('FATAL:')[2].strip()}.") from None


def attest(address: str, identity: str | os.PathLike[str], trust: Trust) -> Access:
    folder = Path(identity).absolute()
    user = identities.user_name(folder)
    server = endpoint.attest(address, identities.load_trust(folder, trust))
    pinned = folder / f"server-{server.host}-{server.port}.crt"
    durable.write_file(pinned, server.pem)
    return Access(server, folder, user, pinned)
