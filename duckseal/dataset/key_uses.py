"""Where this user has used which keys, so that `keys remove` also thinks of data that it is not told about.

Each dataset or single file has a small JSON file in the user's state folder. It holds fingerprints, and no key.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError, UnknownVersion
from duckseal.keys.ring import KeyRing
from duckseal.storage import environment, locations
from duckseal.storage.locations import Location

_VERSION = 1


@dataclass(frozen=True)
class KeyUse:
    # An absolute path, or a URL.
    location: str
    # The variables that said which bucket that URL means.
    endpoints: list[str]
    # Of the catalog that was seen there last. Empty for a single file.
    digest: str
    # By key id, for all that it ever had. Empty for a key that was not in the key file.
    fingerprints: dict[str, str]

    def may_need(self, key_id: str, fingerprint: str) -> bool:
        """Other key files have other keys under the same ids, and the same key may have another id."""
        return fingerprint in self.fingerprints.values() or self.fingerprints.get(key_id) == ""

    def is_at(self, location: Location) -> bool:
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
        return KeyUse(
            str(values["location"]), list(values["endpoints"]), values["digest"], dict(values["fingerprints"])
        )
    except (ValueError, TypeError, KeyError):
        raise DucksealError(f"{path}, which said where keys were used, is damaged. Delete it.") from None


def remember(location: Location, key_ids: Iterable[str], ring: KeyRing, digest: str = "") -> None:
    """It never fails a command. `SeenRevision` warns of a state folder that cannot be written."""
    name, endpoints = str(locations.absolute(location)), _endpoints(location)
    path = _file_for(name, endpoints)
    try:
        before = _read(path)
    except UnknownVersion:  # `keys remove` refuses it, and so loses nothing.
        return
    except (OSError, DucksealError):
        before = None
    known = (before.fingerprints if before else {}).copy()
    in_key_file = {key.id: key.fingerprint for key in ring.keys}
    known |= {key_id: in_key_file.get(key_id) or known.get(key_id, "") for key_id in key_ids}
    use = KeyUse(name, endpoints, digest, known)
    if use != before:
        with suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            durable.write_file(path, json.dumps({"version": _VERSION, **asdict(use)}), 0o600)


def recall() -> list[KeyUse]:
    return [_read(path) for path in sorted(_folder().glob("*.json"))]


def forget(location: Location) -> bool:
    """Returns whether anything was known of it."""
    was_known = False
    for path in _folder().glob("*.json"):
        with suppress(DucksealError):  # One that cannot be read says nothing of this location.
            if _read(path).is_at(location):
                path.unlink()
                was_known = True
    return was_known
