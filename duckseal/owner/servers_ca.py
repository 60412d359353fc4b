"""The CA that vouches for attested instances. It signs nothing else, so no user's certificate passes as a server's."""

import datetime
import ipaddress
from collections.abc import Iterable
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from duckseal.attest.endpoint import Attested
from duckseal.attest.trust import SERVERS_CA
from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.owner import identities

KEY = "servers.key"
_SHORTEST_LIFE = datetime.timedelta(hours=1)
# For analysts whose clocks are slow.
_BACKDATED = datetime.timedelta(minutes=15)


def _usage(*, is_ca: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not is_ca,
        key_cert_sign=is_ca,
        crl_sign=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.lower())


def _sign(builder: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey, *, is_ca: bool) -> bytes:
    return (
        builder.serial_number(x509.random_serial_number())
        .add_extension(x509.BasicConstraints(is_ca, 0 if is_ca else None), critical=True)
        .add_extension(_usage(is_ca=is_ca), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def _own_certificate(key: ec.EllipticCurvePrivateKey) -> bytes:
    identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    name = identities.common_name(f"duckseal servers {identifier.digest[:4].hex()}")
    builder = x509.CertificateBuilder(name, name, key.public_key(), None, *identities.ALL_TIME)
    return _sign(builder.add_extension(identifier, critical=False), key, is_ca=True)


class ServersCa:
    def __init__(self, folder: Path) -> None:
        """Makes it unless the owner's folder has it. The caller holds the folder's lock."""
        if not (folder / KEY).exists():
            if (folder / SERVERS_CA).exists():
                raise DucksealError(
                    f"{folder / KEY} is missing. Restore it from a backup, or delete {folder / SERVERS_CA} and send "
                    "every user the new one."
                )
            identities.save_key(folder / KEY, ec.generate_private_key(ec.SECP256R1()))
        self._key = identities.load_key(folder / KEY)
        if not (folder / SERVERS_CA).exists():
            durable.write_file(folder / SERVERS_CA, _own_certificate(self._key))
        self._pem = (folder / SERVERS_CA).read_bytes()
        self._certificate = x509.load_pem_x509_certificate(self._pem)
        if self._certificate.public_key() != self._key.public_key():
            raise DucksealError(f"{folder / SERVERS_CA} does not go with {folder / KEY}. Restore both from a backup.")

    def copy_to(self, user_folder: Path) -> bool:
        """Returns whether the folder lacked it."""
        path = user_folder / SERVERS_CA
        is_new = not path.exists() or path.read_bytes() != self._pem
        if is_new:
            durable.write_file(path, self._pem)
        return is_new

    def certify(self, server: Attested, hosts: Iterable[str], lease_seconds: int) -> bytes:
        """For the key that the server's quote is bound to. The certificate outlasts the lease."""
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            self._certificate.subject,
            identities.common_name(f"duckseal instance {server.instance[:16]}"),
            x509.load_der_x509_certificate(server.certificate).public_key(),
            None,
            now - _BACKDATED,
            now + max(_SHORTEST_LIFE, datetime.timedelta(seconds=2 * lease_seconds)),
        )
        names = x509.SubjectAlternativeName(dict.fromkeys(map(_alternative_name, hosts)))
        return _sign(builder.add_extension(names, critical=False), self._key, is_ca=False)
