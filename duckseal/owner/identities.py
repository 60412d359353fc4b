"""The certificates of the owner and of users."""

import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID

from duckseal.base import durable
from duckseal.base.errors import DucksealError

_SigningKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
ALL_TIME = (datetime.datetime(2001, 1, 1), datetime.datetime(9999, 12, 31))


def common_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _certify(name: str, key: _SigningKey, issuer: x509.Name | None, signer: _SigningKey) -> x509.Certificate:
    """It never expires: the server's clock is the host's, so the policy alone says who may connect."""
    subject = common_name(name)
    builder = x509.CertificateBuilder(
        issuer or subject, subject, key.public_key(), x509.random_serial_number(), *ALL_TIME
    )
    return builder.add_extension(x509.BasicConstraints(issuer is None, None), critical=True).sign(
        signer, hashes.SHA256()
    )


def save_key(path: Path, key: _SigningKey, encoding: serialization.Encoding = serialization.Encoding.PEM) -> None:
    private = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    durable.write_file(path, private, 0o600)


def _save_certificate(path: Path, certificate: x509.Certificate) -> None:
    durable.write_file(path, certificate.public_bytes(serialization.Encoding.PEM))


def load_key(path: Path) -> ec.EllipticCurvePrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise DucksealError(f"{path} is not a key from `duckseal owner init`. Restore it from a backup.")
    return key


def complete_owner(folder: Path) -> None:
    """Writes the key and then the certificate, unless they are there."""
    if not (folder / "owner.key").exists():
        save_key(folder / "owner.key", ec.generate_private_key(ec.SECP256R1()))
    key = load_key(folder / "owner.key")
    if not (folder / "owner.crt").exists():
        _save_certificate(folder / "owner.crt", _certify("duckseal data owner", key, None, key))


def make_user(owner_folder: Path, name: str, folder: Path) -> str:
    """Returns the certificate's fingerprint. The key is RSA, since the JDBC driver loads no other from a .pk8 file."""
    signer = load_key(owner_folder / "owner.key")
    issuer = x509.load_pem_x509_certificate((owner_folder / "owner.crt").read_bytes()).subject
    key = rsa.generate_private_key(65537, 3072)
    certificate = _certify(name, key, issuer, signer)
    save_key(folder / "user.key", key)
    save_key(folder / "user.pk8", key, serialization.Encoding.DER)
    _save_certificate(folder / "user.crt", certificate)
    return certificate.fingerprint(hashes.SHA256()).hex()
