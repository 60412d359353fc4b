"""Attests the server at one address, again and again."""

import dataclasses
import time
from dataclasses import dataclass
from pathlib import Path

from duckseal.client import endpoint
from duckseal.client.endpoint import Attested
from duckseal.client.trust import Trust, load_trust
from duckseal.errors import DucksealError

# How long a verdict stands while neither the instance nor trust.toml changes. Collateral changes too.
_PASS_SECONDS, _FAILURE_SECONDS = 600, 30


@dataclass(frozen=True)
class _Verdict:
    server: Attested
    trust: Trust
    failure: str | None
    until: float


class Gate:
    def __init__(self, folder: Path, given: Trust, address: str) -> None:
        self._folder, self._given, self._address = folder, given, address
        self._verdict: _Verdict | None = None

    def _judge(self, found: Attested, trust: Trust) -> _Verdict:
        try:
            tcb = endpoint.verify(self._address, found.certificate, trust)
        except DucksealError as error:
            return _Verdict(found, trust, str(error), time.time() + _FAILURE_SECONDS)
        return _Verdict(dataclasses.replace(found, tcb=tcb), trust, None, time.time() + _PASS_SECONDS)

    def admit(self, found: Attested) -> Attested:
        trust, verdict = load_trust(self._folder, self._given), self._verdict
        is_known = verdict is not None and (verdict.server.certificate, verdict.trust) == (found.certificate, trust)
        if verdict is None or not is_known or time.time() > verdict.until:
            verdict = self._verdict = self._judge(found, trust)
        if verdict.failure is not None:
            raise DucksealError(f"It failed attestation, and gets no keys and no lease. {verdict.failure}")
        return verdict.server
