"""Keeps fetched collateral on disk. A copy is verified at each use, and no fault here stops an attestation."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from duckseal.attest.download import FetchError
from duckseal.attest.trust import Trust
from duckseal.attest.verifier import Found_co, Verified
from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.base.text_tables import counted

HOUR = 3600
# Collateral is valid for about a month, too long to miss a revocation. A cached copy spares the fetch for this long,
FRESH_FOR = HOUR
# and replaces a failed one for this long, which is all that anyone gains by blocking the source.
FALLBACK_FOR = 24 * HOUR
FETCH_SECONDS = 60.0
FETCH_SECONDS_WITH_FALLBACK = 5.0


@dataclass(frozen=True)
class CachedCollateral:
    text: str
    # In seconds since it was fetched.
    age: int


class Entry:
    """The place of one platform's collateral. What one source, update or root gave never stands in for another's."""

    def __init__(self, platform: str, origin: Sequence[str], suffix: str = "") -> None:
        self._name = f"{platform}-{hashlib.sha256(json.dumps(origin).encode()).hexdigest()[:32]}{suffix}.json"

    def _path(self) -> Path:
        """Raises RuntimeError for a user without a home folder."""
        return durable.cache_folder() / "collateral" / self._name

    def _load(self, now: int) -> CachedCollateral | None:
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

    def verified(
        self, verify: Callable[[str], Verified[Found_co]], trust: Trust, now: int
    ) -> tuple[Verified[Found_co], int] | None:
        """A copy that may be used, and its age."""
        copy = self._load(now)
        if copy is None or (copy.age >= FALLBACK_FOR and not trust.only_locks):
            return None
        try:
            return verify(copy.text), copy.age
        except DucksealError:
            return None  # It is damaged or has expired. If the quote is at fault, fresh collateral will say so.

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


def fresh(
    cached: tuple[Verified[Found_co], int] | None, fetch: Callable[[float], Verified[Found_co]]
) -> Verified[Found_co]:
    """`fetch` takes the seconds that it has."""
    if cached is None:
        return fetch(FETCH_SECONDS)
    verified, age = cached
    if age < FRESH_FOR:
        return verified
    try:
        return fetch(FETCH_SECONDS_WITH_FALLBACK)
    except FetchError as error:
        warn(
            f"using collateral cached {counted(age // HOUR, 'hour')} ago, which shows no later revocation or "
            f"advisory. {error}"
        )
        return verified


def read_given(path: Path) -> str:
    """The file that takes the place of both the cache and the source."""
    try:
        return path.read_text(errors="replace")
    except OSError as error:
        raise DucksealError(f"Cannot read {path}: {error.strerror}. Check the path given to --collateral.") from None
