"""Keeps fetched collateral on disk. A copy is verified at each use, and no fault here stops an attestation."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from duckseal.attest.sgx.pccs import Pccs, Platform
from duckseal.attest.trust import EARLY
from duckseal.base import durable
from duckseal.base.errors import warn


@dataclass(frozen=True)
class CachedCollateral:
    text: str
    # In seconds since it was fetched.
    age: int


class Entry:
    """The place of one platform's collateral. What one source, update or root gave never stands in for another's."""

    def __init__(self, source: Pccs, root: bytes | None, platform: Platform) -> None:
        origin = hashlib.sha256(json.dumps([source.url, source.pem, (root or b"").hex()]).encode()).hexdigest()
        update = "-early" if source.update == EARLY else ""
        self._name = f"{platform.fmspc}-{platform.ca}-{origin[:32]}{update}.json"

    def _path(self) -> Path:
        """Raises RuntimeError for a user without a home folder."""
        return durable.cache_folder() / "collateral" / self._name

    def load(self, now: int) -> CachedCollateral | None:
        try:
            # The time is in the file, since copying or restoring a file can make it look new.
            saved = json.loads(self._path().read_bytes())
            text, fetched = saved["collateral"], saved["fetched"]
        except (OSError, RuntimeError, ValueError, KeyError, TypeError):
            return None
        # A time in the future comes from a wrong clock, and would keep the copy fresh for too long.
        if not isinstance(text, str) or not isinstance(fetched, int) or fetched > now:
            return None
        return CachedCollateral(text, now - fetched)

    def save(self, text: str, now: int) -> None:
        try:
            self._path().parent.mkdir(0o700, parents=True, exist_ok=True)
            durable.write_file(self._path(), json.dumps({"fetched": now, "collateral": text}), 0o600)
        except (OSError, RuntimeError) as error:
            self.discard()  # An older copy must not outlive what replaces it.
            warn(f"the collateral could not be cached ({error}). Set XDG_CACHE_HOME to a folder that you can write.")

    def discard(self) -> None:
        with suppress(OSError, RuntimeError):
            self._path().unlink()
