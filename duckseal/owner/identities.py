"""Keys and certificates: the owner's, and those of users, administrators, auditors and recipients.

All but the owner keep theirs as user.key and user.crt.
"""

import datetime
from contextlib import suppress
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.owner.policy.staff import ADMIN

_SigningKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
ALL_TIME = (datetime.datetime(2001, 1, 1), datetime.datetime(9999, 12, 31))
REQUEST = "request.crt"
_LARGEST_REQUEST = 16 * 1024
_SHORTEST_RSA_KEY = 2048


def common_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _certify(
    subject: x509.Name,
    key: ec.EllipticCurvePublicKey | rsa.RSAPublicKey,
    issuer: x509.Name,
    signer: _SigningKey,
    constraints: x509.BasicConstraints,
) -> bytes:
    """It never expires: the server's clock is the host's, so the policy alone says who may connect."""
    builder = x509.CertificateBuilder(issuer, subject, key, x509.random_serial_number(), *ALL_TIME)
    certificate = builder.add_extension(constraints, critical=True).sign(signer, hashes.SHA256())
    return certificate.public_bytes(serialization.Encoding.PEM)


def save_key(path: Path, key: _SigningKey, encoding: serialization.Encoding = serialization.Encoding.PEM) -> None:
    private = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    durable.write_file(path, private, 0o600)


def _read_key(path: Path) -> object:
    try:
        return serialization.load_pem_private_key(path.read_bytes(), None)
    except (ValueError, TypeError):
        return None


def load_key(path: Path) -> ec.EllipticCurvePrivateKey:
    if not isinstance(key := _read_key(path), ec.EllipticCurvePrivateKey):
        raise DucksealError(f"{path} is not a key from `duckseal owner init`. Restore it from a backup.")
    return key


def load_user_key(folder: Path) -> rsa.RSAPrivateKey:
    if not isinstance(key := _read_key(folder / "user.key"), rsa.RSAPrivateKey):
        raise DucksealError(f"{folder / 'user.key'} is not a key that duckseal has made. Restore it from a backup.")
    return key


def complete_owner(folder: Path) -> None:
    """Writes the key and then the certificate, unless they are there."""
    if not (folder / "owner.key").exists():
        save_key(folder / "owner.key", ec.generate_private_key(ec.SECP256R1()))
    key, name = load_key(folder / "owner.key"), common_name("duckseal data owner")
    if not (folder / "owner.crt").exists():
        certificate = _certify(name, key.public_key(), name, key, x509.BasicConstraints(True, None))
        durable.write_file(folder / "owner.crt", certificate)


def is_owners(folder: Path) -> bool:
    return (folder / "owner.key").is_file()


def credentials(folder: Path) -> tuple[Path, Path]:
    """The certificate and the key of the one whose folder this is."""
    holder = "owner" if is_owners(folder) else "user"
    return folder / f"{holder}.crt", folder / f"{holder}.key"


def office_of(folder: Path) -> str | None:
    """For an administrator's or an auditor's folder."""
    with suppress(OSError, ValueError):
        subject = x509.load_pem_x509_certificate((folder / "user.crt").read_bytes()).subject
        for office in subject.get_attributes_for_oid(NameOID.ORGANIZATIONAL_UNIT_NAME):
            if not (folder / "user.key").is_file():
                raise DucksealError(f"{folder} has no user.key. Copy its files into the folder that made the request.")
            return str(office.value)
    return None


def _new_user_key(folder: Path) -> rsa.RSAPrivateKey:
    """It is RSA, since the JDBC driver loads no other from a .pk8 file."""
    key = rsa.generate_private_key(65537, 3072)
    save_key(folder / "user.key", key)
    save_key(folder / "user.pk8", key, serialization.Encoding.DER)
    return key


def make_own(folder: Path, name: str) -> None:
    """Its certificate is signed with its own key. That serves a recipient as it is, and is the request to an owner."""
    key, subject = _new_user_key(folder), common_name(name)
    certificate = _certify(subject, key.public_key(), subject, key, x509.BasicConstraints(False, None))
    for file in (REQUEST, "user.crt"):
        durable.write_file(folder / file, certificate)


def read_request(path: Path) -> rsa.RSAPublicKey:
    """Its signature shows that its maker has the private key."""
    with path.open("rb") as file:
        content = file.read(_LARGEST_REQUEST)
    if b"PRIVATE KEY" in content:
        raise DucksealError(f"{path} is a private key, which should never be sent. Ask for a new {REQUEST}.")
    with suppress(InvalidSignature, TypeError, UnsupportedAlgorithm, ValueError):
        request = x509.load_pem_x509_certificate(content)
        request.verify_directly_issued_by(request)
        if isinstance(key := request.public_key(), rsa.RSAPublicKey) and key.key_size >= _SHORTEST_RSA_KEY:
            return key
    raise DucksealError(f"{path} is not a request. Ask for the {REQUEST} that `duckseal identity new` writes.")


def issue(
    issuers_folder: Path, name: str, folder: Path, requested: rsa.RSAPublicKey | None, office: str | None = None
) -> str:
    """Returns the user.crt that it writes, which has an administrator's certificate after one that they issue."""
    if requested is None:
        requested = _new_user_key(folder).public_key()
    else:  # Those of an earlier holder of the name would replace the requester's own.
        for stale in ("user.key", "user.pk8"):
            (folder / stale).unlink(missing_ok=True)
    is_by_owner = is_owners(issuers_folder)
    signer = load_key(issuers_folder / "owner.key") if is_by_owner else load_user_key(issuers_folder)
    issuer = credentials(issuers_folder)[0].read_bytes()
    parts = [x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, office)] if office else []
    certificate = _certify(
        x509.Name([*parts, *common_name(name)]),
        requested,
        x509.load_pem_x509_certificate(issuer).subject,
        signer,
        x509.BasicConstraints(True, 0) if office == ADMIN else x509.BasicConstraints(False, None),
    )
    durable.write_file(folder / "user.crt", chain := certificate + (b"" if is_by_owner else issuer))
    return chain.decode()
