"""How an auditor gets the keys of the logs, and no other key. docs/reference/formats.md describes the files.

With each unlock the owner seals the instances' keys for each auditor, and the server puts that beside its log.
"""

import base64
import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from duckseal.base.errors import DucksealError, UnknownVersion
from duckseal.owner import audit_key, identities, leases
from duckseal.owner.json_files import VERSION, StoredModel
from duckseal.owner.leases import LeaseRecord
from duckseal.owner.owner_state import Instances
from duckseal.owner.policy.staff import AUDITOR, StaffMember

# In an auditor's folder: the key that opens what is sealed for them, under their RSA key.
READER_KEY = "reader.key"
SUFFIX = ".keys"
_NONCE_SIZE = 12
# The earlier ones are in the files of earlier instances.
_MOST_INSTANCES = 1000
_WRAPPING = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)


class KnownLog(StoredModel):
    # In hex.
    key: str
    head: LeaseRecord


class _KnownLogs(StoredModel):
    by_instance: dict[str, KnownLog]


def wrapped_reader_key(owner_folder: Path, certificate: str, public_key: rsa.RSAPublicKey) -> bytes:
    return public_key.encrypt(audit_key.for_auditor(owner_folder, certificate), _WRAPPING)


def _known_log(owner_folder: Path, instance: str) -> KnownLog:
    head = LeaseRecord()
    with suppress(DucksealError, OSError):  # A damaged file must not hold up an unlock.
        head = leases.load(owner_folder, instance)
    return KnownLog(key=audit_key.for_instance(owner_folder, instance).hex(), head=head)


def sealed_for(staff: Collection[StaffMember], owner_folder: Path, instances: Instances) -> str:
    """Empty if there is no auditor."""
    auditors = [member for member in staff if member.office == AUDITOR]
    if not auditors:
        return ""
    latest = sorted(instances, key=lambda name: instances[name].changed)[-_MOST_INSTANCES:]
    known = _KnownLogs(by_instance={name: _known_log(owner_folder, name) for name in latest}).model_dump_json()
    parts = []
    for auditor in auditors:
        cipher, nonce = AESGCM(audit_key.for_auditor(owner_folder, auditor.certificate)), os.urandom(_NONCE_SIZE)
        parts.append(base64.b64encode(nonce + cipher.encrypt(nonce, known.encode(), None)).decode())
    return json.dumps({"version": VERSION, "auditors": parts})


def _reader_key(folder: Path) -> bytes:
    try:
        return identities.load_user_key(folder).decrypt((folder / READER_KEY).read_bytes(), _WRAPPING)
    except ValueError:
        raise DucksealError(
            f"{folder / READER_KEY} does not go with user.key. Ask the owner to add you again."
        ) from None


def _parts_of(file: Path) -> list[bytes]:
    """None of one that the host has spoilt."""
    with suppress(KeyError, RecursionError, TypeError, ValueError):
        values = json.loads(file.read_bytes())
        if values["version"] != VERSION:
            raise UnknownVersion(file)
        return list(map(base64.b64decode, values["auditors"]))
    return []


def opened(auditors_folder: Path, files: Iterable[Path]) -> dict[str, KnownLog]:
    """By instance, each with the latest head that any of the files has."""
    cipher, found = AESGCM(_reader_key(auditors_folder)), dict[str, KnownLog]()
    for sealed in (part for file in files for part in _parts_of(file)):
        with suppress(InvalidTag, ValueError):  # It is another auditor's.
            known = _KnownLogs.model_validate_json(cipher.decrypt(sealed[:_NONCE_SIZE], sealed[_NONCE_SIZE:], None))
            for instance, log in known.by_instance.items():
                found[instance] = max(log, found.get(instance, log), key=lambda each: each.head.audit_records)
    return found
