"""Where this user has used which keys, so that `keys remove` also thinks of data that it is not told about.

Each dataset or single file has a small JSON file in the user's state folder. It holds fingerprints, and no key.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError, UnknownVersion
from duckseal.keys.ring import KeyRing
from duckseal.storage import environment, locations
from duckseal.storage.destinations.ssh_address import SshAddress
from duckseal.storage.locations import Location

_VERSION = 1


@dataclass(frozen=True)
class KeyUse:
    # An absolute path, a URL, or an ssh address.
    location: str
    # The variables that said which bucket that URL means, or the --ssh-config that said which host.
    endpoints: list[str]
    # Of the catalog that was seen there last. Empty for a single file.
    digest: str
    # By key id, for all that it ever had, or over ssh still has. Empty for a key that was not in the key file.
    fingerprints: dict[str, str]
    is_over_ssh: bool = False

    def may_need(self, key_id: str, fingerprint: str) -> bool:
        """Other key files have other keys under the same ids, and the same key may have another id."""
        return fingerprint in self.fingerprints.values() or self.fingerprints.get(key_id) == ""

    def is_at(self, location: Location | SshAddress) -> bool:
        if isinstance(location, SshAddress):
            return self.is_over_ssh and self.location == location.normalized
        if self.is_over_ssh:
            return False
        is_there = locations.resolved(locations.parse(self.location)) == locations.resolved(location)
        return is_there and self.endpoints == _endpoints(location)


def _folder() -> Path:
    return durable.state_folder() / "key-uses"


def _endpoints(location: Location) -> list[str]:
    if isinstance(location, Path):
        return []
    return [line for line in environment.endpoints().splitlines() if line.startswith(f"{location.scheme}=")]


def _file_for(location: str, endpoints: list[str]) -> Path:
    name = os.fsencode("\n".join([location, *endpoints]))
    return _folder() / f"{hashlib.sha256(name).hexdigest()[:32]}.json"


def _read(path: Path) -> KeyUse:
    try:
        values = json.loads(path.read_bytes())
        if values["version"] != _VERSION:
            raise UnknownVersion(path)
        location, endpoints, fingerprints = values["location"], values["endpoints"], values["fingerprints"]
        is_over_ssh = bool(values.get("is_over_ssh"))
        return KeyUse(str(location), list(endpoints), values["digest"], dict(fingerprints), is_over_ssh)
    except (ValueError, TypeError, KeyError):
        raise DucksealError(f"{path}, which said where keys were used, is damaged. Delete it.") from None


def _update(name: str, endpoints: list[str], updated: Callable[[KeyUse], KeyUse]) -> None:
    """It never fails a command. `SeenRevision` warns of a state folder that cannot be written."""
    path = _file_for(name, endpoints)
    try:
        before = _read(path)
    except UnknownVersion:  # `keys remove` refuses it, and so loses nothing.
        return
    except (OSError, DucksealError):
        before = None
    use = updated(before or KeyUse(name, endpoints, "", {}))
    if use != before:
        with suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            durable.write_file(path, json.dumps({"version": _VERSION, **asdict(use)}), 0o600)


def _fingerprints(key_ids: Iterable[str], ring: KeyRing, before: KeyUse) -> dict[str, str]:
    in_key_file = {key.id: key.fingerprint for key in ring.keys}
    return {key_id: in_key_file.get(key_id) or before.fingerprints.get(key_id, "") for key_id in key_ids}


def remember(location: Location, key_ids: Iterable[str], ring: KeyRing, digest: str = "") -> None:
    def updated(before: KeyUse) -> KeyUse:
        return replace(before, digest=digest, fingerprints=before.fingerprints | _fingerprints(key_ids, ring, before))

    _update(str(locations.absolute(location)), _endpoints(location), updated)


def remember_ssh_copy(
    address: SshAddress, ssh_config: Path | None, key_ids: Iterable[str], ring: KeyRing, digest: str | None
) -> None:
    """With the `digest` of a push that has ended, these keys take the place of the others. Without, they are added."""

    def updated(before: KeyUse) -> KeyUse:
        needed = _fingerprints(key_ids, ring, before)
        if digest is None:
            return replace(before, fingerprints=before.fingerprints | needed, is_over_ssh=True)
        return replace(before, digest=digest, fingerprints=needed, is_over_ssh=True)

    _update(address.normalized, [str(ssh_config.resolve())] if ssh_config else [], updated)


def recall() -> list[KeyUse]:
    return [_read(path) for path in sorted(_folder().glob("*.json"))]


def forget(location: Location | SshAddress) -> bool:
    """Returns whether anything was known of it."""
    was_known = False
    for path in _folder().glob("*.json"):
        with suppress(DucksealError):  # One that cannot be read says nothing of this location.
            if _read(path).is_at(location):
                path.unlink()
                was_known = True
    return was_known
