"""The certificates of the owner and of users."""

import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID

from duckseal import durable

_SigningKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


def _certify(name: str, key: _SigningKey, issuer: x509.Name | None, signer: _SigningKey) -> x509.Certificate:
    """It never expires: the server's clock is the host's, so the policy alone says who may connect."""
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(
        issuer or subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        datetime.datetime(2001, 1, 1),
        datetime.datetime(9999, 12, 31),
    )
    return builder.add_extension(x509.BasicConstraints(issuer is None, None), critical=True).sign(
        signer, hashes.SHA256()
    )


def _save(stem: Path, key: _SigningKey, certificate: x509.Certificate, *key_files: str) -> None:
    for suffix in key_files:
        encoding = serialization.Encoding.DER if suffix == ".pk8" else serialization.Encoding.PEM
        private = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        durable.write_file(stem.with_suffix(suffix), private, 0o600)
    durable.write_file(stem.with_suffix(".crt"), certificate.public_bytes(serialization.Encoding.PEM))


def make_owner(folder: Path) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    _save(folder / "owner", key, _certify("duckseal data owner", key, None, key), ".key")


def make_user(owner_folder: Path, name: str, folder: Path) -> str:
    """Returns the certificate's fingerprint. The key is RSA, since the JDBC driver loads no other from a .pk8 file."""
    signer = serialization.load_pem_private_key((owner_folder / "owner.key").read_bytes(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    issuer = x509.load_pem_x509_certificate((owner_folder / "owner.crt").read_bytes()).subject
    key = rsa.generate_private_key(65537, 3072)
    certificate = _certify(name, key, issuer, signer)
    _save(folder / "user", key, certificate, ".key", ".pk8")
    return certificate.fingerprint(hashes.SHA256()).hex()
