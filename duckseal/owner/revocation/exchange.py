"""Keeps a server and the owner in step about what has been taken away."""

import dataclasses
from contextlib import suppress
from typing import NamedTuple

from duckseal.owner.protocol import Answer, Health, Line, Restriction
from duckseal.owner.revocation.decisions import Revocations, UnknownRecord
from duckseal.owner.revocation.revoker import Revoker

_ATTEMPTS = 5


class _Offer(NamedTuple):
    whole: Revocations
    packed: str
    what_fits: Revocations


class Exchange:
    """For one connection. It tells no secret, and believes nothing of a server that is not attested."""

    def __init__(self, revoker: Revoker, *, is_attested: bool = True) -> None:
        self._revoker, self._is_attested = revoker, is_attested
        self._digest, self._theirs = "", Revocations()
        # What it has confirmed, and under which policy.
        self._confirmed: tuple[Restriction, str] | None = None
        self._last_offer: _Offer | None = None

    def _take_in(self, news: Revocations) -> None:
        merged = self._revoker.files.known()
        merged.merge(news)
        if merged != self._revoker.files.known():
            self._revoker.files.take_in(news)

    def learn(self, line: Line, health: Health) -> None:
        """The record comes before the lock, which it may show to be lifted."""
        try:
            if health.record_digest != self._digest:
                answer = line.record()
                self._theirs = Revocations.unpacked(answer.record, self._revoker.record_key())
                self._digest = answer.record_digest
                self._take_in(self._theirs)
        finally:
            if health.lock and self._is_attested:
                lock = Revocations()
                lock.add_lock(health.lock)
                self._take_in(lock)

    def _offer(self) -> _Offer | None:
        """The owner's record, unless the server has as much of it as fits."""
        known = self._revoker.files.known()
        if self._last_offer is None or self._last_offer.whole != known:
            packed = known.packed(key := self._revoker.record_key())
            self._last_offer = _Offer(known, packed, Revocations.unpacked(packed, key))
        return None if self._last_offer.what_fits == self._theirs else self._last_offer

    def is_confirmed(self, health: Health) -> bool:
        return self._confirmed == (self._revoker.restriction(), health.policy_hash)

    def settle(self, line: Line, health: Health) -> Answer | None:
        """Learns what it knows, and has it drop what was taken away. Returns its answer, if there was news for it."""
        answer = None
        warnings: list[str] = []
        for _ in range(_ATTEMPTS):  # Another copy may replace the record at the same moment.
            offer = None
            with suppress(UnknownRecord):
                self.learn(line, health)
                offer = self._offer()
            restriction = self._revoker.restriction()
            # New counts of calls alone must not make the server refuse an unlock that is under way.
            has_new_decisions = offer is not None and offer.what_fits.decisions != self._theirs.decisions
            must_restrict = has_new_decisions or not self.is_confirmed(health)
            if offer is None and not must_restrict:
                break
            answer = line.take_away(
                restriction if must_restrict else None, offer.packed if offer else None, self._digest
            )
            health, warnings = answer.health, warnings + answer.warnings
            self._confirmed = restriction, health.policy_hash
        return answer and dataclasses.replace(answer, warnings=warnings)
