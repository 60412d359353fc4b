"""Adds an administrator or an auditor, and makes the folder that they work from."""

import re
import shutil
from pathlib import Path

import tomlkit
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa

from duckseal.attest.trust import SERVERS_CA, TRUST
from duckseal.base import durable
from duckseal.base.certificates import fingerprint_of
from duckseal.base.errors import DucksealError
from duckseal.base.toml_files import read_text
from duckseal.owner import audit_key, auditor_keys, identities, leases, owner_state, platforms, servers_ca
from duckseal.owner.folder import Owner
from duckseal.owner.policy import approvals, policy_file, pseudonyms, staff, users
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.rights import Right
from duckseal.owner.policy.sql import memory
from duckseal.owner.revocation import files as revocation_files
from duckseal.storage import locations

# What an administrator gets of the owner's folder, beside the policy. Nobody's private key for logging in is in it.
_FOR_ADMIN = (
    *("owner.crt", audit_key.NAME, pseudonyms.KEY, pseudonyms.MARKER, servers_ca.KEY, SERVERS_CA, TRUST),
    *(owner_state.NAME, memory.NAME, platforms.NAME, revocation_files.CALLS),
    *(revocation_files.FOLDER, approvals.NAME, leases.FOLDER),
)


def _fill_for_admin(policy: Policy, policy_text: str, folder: Path) -> None:
    for name in _FOR_ADMIN:
        if (source := policy.folder / name).is_dir():
            shutil.copytree(source, folder / name)
        elif source.exists():
            shutil.copy2(source, folder / name)
    document = tomlkit.parse(policy_text)
    document["dataset"], document["keys"] = str(locations.resolved(policy.dataset)), str(policy.keys.resolve())
    durable.write_file(folder / policy_file.NAME, tomlkit.dumps(document))


def _fill_for_auditor(owner: Owner, certificate: str, folder: Path) -> None:
    public_key = x509.load_pem_x509_certificate(certificate.encode()).public_key()
    assert isinstance(public_key, rsa.RSAPublicKey)
    wrapped = auditor_keys.wrapped_reader_key(owner.folder, fingerprint_of(certificate), public_key)
    durable.write_file(folder / auditor_keys.READER_KEY, wrapped)


def _make_room(owner: Owner, policy: Policy, office: str, name: str, folder: Path) -> None:
    """One whose entry a restore has dropped still gets in, and only their folder has the certificate to remove.

    The folder of one who has been removed is put aside, since they may have worked in it.
    """
    earlier = fingerprint_of(read_text(folder / "user.crt")) if folder.exists() else None
    is_listed = any((member.office, member.name) == (office, name) for member in policy.staff)
    if is_listed or (earlier and not owner.revoker.files.known().is_taken(Right("staff", earlier).id)):
        raise DucksealError(f'There is already an {office} "{name}". Run `duckseal owner remove-{office}` first.')
    if earlier:
        (owner.folder / policy_file.REPLACED).mkdir(0o700, exist_ok=True)
        folder.replace(owner.folder / policy_file.REPLACED / f"{office}-{earlier[:16]}")


def add(owner: Owner, office: str, name: str, request: Path | None) -> Path:
    """Returns their folder. Without a `request`, it makes their key too."""
    if not identities.is_owners(owner.folder):
        raise DucksealError(f"Only the holder of owner.key can add an {office}. Ask them.")
    if not re.fullmatch(users.PERSON_NAME, name):
        raise DucksealError(f'"{name}" cannot name an {office}. {users.PERSON_NAME_ADVICE}')
    requested = identities.read_request(request) if request else None
    if office == staff.ADMIN:
        pseudonyms.key_of(owner.folder)  # Otherwise each copy would make its own.
    path, folder = owner.folder / policy_file.NAME, owner.folder / staff.table_of(office) / name
    with durable.locked(owner.folder), durable.staging_folder(owner.folder) as staging:
        policy = Policy.load(owner.folder)
        _make_room(owner, policy, office, name, folder)
        (staged := staging / name).mkdir(0o700)
        certificate = identities.issue(owner.folder, name, staged, requested, office)
        text = policy_file.with_entry(path, staff.table_of(office), name, {"certificate": fingerprint_of(certificate)})
        if office == staff.ADMIN:
            servers_ca.ServersCa(owner.folder)
            _fill_for_admin(policy, text, staged)
        else:
            _fill_for_auditor(owner, certificate, staged)
        folder.parent.mkdir(0o700, exist_ok=True)
        durable.write_file(path, text)
        staged.replace(folder)
    return folder
