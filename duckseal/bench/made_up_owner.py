"""The owner of a benchmark's server. Its roles read every table, and each has one user."""

from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from duckseal.base import durable
from duckseal.bench.engines import Tables
from duckseal.bench.sweep import Setup
from duckseal.owner import identities
from duckseal.owner.folder import Owner
from duckseal.owner.policy import policy_file


def _further_role(owner: Path, name: str) -> str:
    """Makes its user's folder, and returns the policy's text for both.

    The user's key is an elliptic one, since a hundred RSA keys, as `add_user` makes them, are slow to generate.
    """
    key = ec.generate_private_key(ec.SECP256R1())
    issuer = x509.load_pem_x509_certificate((owner / "owner.crt").read_bytes()).subject
    certificate = x509.CertificateBuilder(
        issuer, identities.common_name(name), key.public_key(), x509.random_serial_number(), *identities.ALL_TIME
    ).sign(identities.load_key(owner / "owner.key"), hashes.SHA256())
    folder = owner / "users" / name
    folder.mkdir(0o700, parents=True)
    identities.save_key(folder / "user.key", key)
    (folder / "user.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    return (
        f'\n[roles.{name}]\ntables = ["*"]\nkeys = ["*"]\n'
        f'[users.{name}]\nrole = "{name}"\ncertificate = "{certificate.fingerprint(hashes.SHA256()).hex()}"\n'
    )


def make_owner(folder: Path, tables: Tables, setup: Setup, roles: int) -> tuple[Owner, list[Path]]:
    """With the folder of each role's user."""
    assert tables.keys is not None
    Owner.create(folder, tables.folder, tables.keys, ["*"])
    path = folder / policy_file.NAME
    resident = {"auto": "", True: 'resident = ["*"]\n', False: "resident = []\n"}[setup.resident]
    durable.write_file(path, resident + path.read_text().replace("keys = []", 'keys = ["*"]'))
    owner = Owner(folder, is_temporary=True)
    first = owner.add_user("benchmark", "analyst")
    further = [f"study_{number}" for number in range(1, roles)]
    durable.write_file(path, path.read_text() + "".join(_further_role(folder, name) for name in further))
    return owner, [first, *(folder / "users" / name for name in further)]
