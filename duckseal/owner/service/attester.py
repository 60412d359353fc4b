"""Attests the server at one address, again and again."""

import dataclasses
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from duckseal.attest import endpoint
from duckseal.attest.endpoint import Attested
from duckseal.attest.trust import Trust, load_trust
from duckseal.attest.verifier import UnlistedPlatform
from duckseal.base.errors import DucksealError
from duckseal.owner import platforms
from duckseal.owner.service.service_log import say

# How long a verdict stands while neither the instance nor trust.toml changes. Collateral changes too.
_PASS_SECONDS, _FAILURE_SECONDS = 600, 30


@dataclass(frozen=True)
class _Verdict:
    server: Attested
    trust: Trust
    failure: str | None
    until: float


class Attester:
    def __init__(self, folder: Path, given: Trust, address: str, names_of: Callable[[str], list[str]]) -> None:
        """`address` has an IP address. `names_of` gives those of the owner's addresses that lead to it."""
        self._folder, self._given, self._address, self._names_of = folder, given, address, names_of
        self._names: list[str] = []
        self._verdict: _Verdict | None = None
        # The last instance whose platform was accepted, and whether the memory of platforms has failed since.
        self._accepted: str | None = None
        self._has_warned = False

    def _judge(self, found: Attested, trust: Trust) -> _Verdict:
        try:
            tcb = endpoint.verify(self._address, found.certificate, trust)
        except UnlistedPlatform as error:
            command = platforms.command_to_accept(self._folder, error.ppid)
            failure = f"Platform {error.ppid} is not listed in trust.toml. If it belongs to your fleet, run: {command}"
            return _Verdict(found, trust, failure, time.time() + _FAILURE_SECONDS)
        except DucksealError as error:
            return _Verdict(found, trust, str(error), time.time() + _FAILURE_SECONDS)
        return _Verdict(dataclasses.replace(found, tcb=tcb), trust, None, time.time() + _PASS_SECONDS)

    def _check_platform(self, server: Attested, trust: Trust) -> None:
        """Each time, so that the owner's word counts at once."""
        # When no name leads here any more, the watcher is about to be stopped.
        self._names = self._names_of(self._address) or self._names
        try:
            first = platforms.admit(self._folder, self._names, server, trust)
        except platforms.Forgotten as error:
            # An instance never changes its platform, so a lost file is no reason to cut off its users.
            if server.instance != self._accepted:
                raise
            if not self._has_warned:
                say(f"{self._address}: its next instance will get no keys. {error}", sys.stderr)
            self._has_warned = True
            return
        except platforms.NotAccepted:
            self._accepted = None
            raise
        self._accepted, self._has_warned = server.instance, False
        for name in first:
            say(f"{name}: the first platform there is remembered, and another will need your word: {server}.")

    def admit(self, found: Attested) -> Attested:
        trust, verdict = load_trust(self._folder, self._given), self._verdict
        is_known = verdict is not None and (verdict.server.certificate, verdict.trust) == (found.certificate, trust)
        if verdict is None or not is_known or time.time() > verdict.until:
            verdict = self._verdict = self._judge(found, trust)
        if verdict.failure is not None:
            raise DucksealError(f"It failed attestation, and gets no keys and no lease. {verdict.failure}")
        try:
            self._check_platform(verdict.server, trust)
        except DucksealError as error:
            raise DucksealError(f"It gets no keys and no lease. {error}") from None
        return verdict.server
