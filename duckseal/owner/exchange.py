"""Keeps a server and the owner in step about what has been taken away."""

import dataclasses

from duckseal.owner.protocol import Answer, Health, Line, Restriction
from duckseal.owner.revocations import Revocations, UnknownRecord
from duckseal.owner.revoker import Revoker

_ATTEMPTS = 5


class Exchange:
    """For one connection, to a server that has been attested."""

    def __init__(self, revoker: Revoker) -> None:
        self._revoker = revoker
        self._digest, self._theirs = "", Revocations()
        # What it has confirmed, and under which policy.
        self._confirmed: tuple[Restriction, str] | None = None
        self._last_offer: tuple[Revocations, str, Revocations] = (Revocations(), "", Revocations())

    def learn(self, line: Line, health: Health) -> None:
        if health.record_digest != self._digest:
            answer = line.record()
            self._theirs, self._digest = Revocations.unpacked(answer.record), answer.record_digest
        news, merged = Revocations(dict(self._theirs.decisions), self._theirs.calls), self._revoker.files.known()
        if health.lock:
            news.add_lock(health.lock)
        merged.merge(news)
        if merged != self._revoker.files.known():
            self._revoker.files.take_in(news)

    def _offer(self) -> str | None:
        """The owner's record, unless the server has as much of it as fits."""
        if (known := self._revoker.files.known()) != self._last_offer[0]:
            packed = known.packed()
            self._last_offer = known, packed, Revocations.unpacked(packed)
        return None if self._last_offer[2] == self._theirs else self._last_offer[1]

    def is_confirmed(self, health: Health) -> bool:
        return self._confirmed == (self._revoker.restriction(), health.policy_hash)

    def settle(self, line: Line, health: Health) -> Answer | None:
        """Learns what it knows, and has it drop what was taken away. Returns its answer, if there was news for it."""
        answer = None
        warnings: list[str] = []
        for _ in range(_ATTEMPTS):  # Another copy may replace the record at the same moment.
            try:
                self.learn(line, health)
                is_understood = True
            except UnknownRecord:
                is_understood = False
            restriction, offer = self._revoker.restriction(), self._offer() if is_understood else None
            has_new_decisions = offer is not None and self._last_offer[2].decisions != self._theirs.decisions
            must_restrict = has_new_decisions or not self.is_confirmed(health)
            if offer is None and not must_restrict:
                break
            answer = line.take_away(restriction if must_restrict else None, offer, self._digest)
            health, warnings = answer.health, warnings + answer.warnings
            self._confirmed = restriction, health.policy_hash
        else:
            self.learn(line, health)
        return answer and dataclasses.replace(answer, warnings=warnings)
