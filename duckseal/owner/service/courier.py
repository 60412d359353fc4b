"""Brings one instance its keys, and each new policy and revision. It has a thread, as that may outlast a lease."""

import threading
import time
from dataclasses import dataclass

from duckseal.client.endpoint import Attested
from duckseal.errors import DucksealError
from duckseal.owner import protocol
from duckseal.owner.folder import Owner
from duckseal.owner.service.journal import say
from duckseal.owner.service.lessor import Lessor
from duckseal.owner.service.source import Source, Wanted

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5
# A copy that is under way fails an attempt or two.
_FAILURES_BEFORE_ALARM = 3


@dataclass(frozen=True)
class Outcome:
    """Of one attempt."""

    wanted: Wanted
    problem: str | None
    # How many in a row have failed. A host whose copy lags within the policy's limit is a problem, but no failure.
    failures: int
    ended: float

    @property
    def is_alarming(self) -> bool:
        return self.failures >= _FAILURES_BEFORE_ALARM

    def is_about(self, wanted: Wanted) -> bool:
        return self.wanted.latest == wanted.latest and self.wanted.policy.digest == wanted.policy.digest

    @property
    def is_stale(self) -> bool:
        return time.monotonic() > self.ended + min(_FIRST_PAUSE * 2 ** min(self.failures, 10), _LONGEST_PAUSE)


class Courier:
    def __init__(self, owner: Owner, source: Source, server: Attested, address: str, lessor: Lessor) -> None:
        self._owner, self._source, self._server, self._address, self._lessor = owner, source, server, address, lessor
        self._thread: threading.Thread | None = None
        self._line: protocol.Line | None = None
        self._is_recalled = False
        self.outcome: Outcome | None = None

    @property
    def is_out(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def send(self, wanted: Wanted) -> None:
        """Starts an attempt, unless one is under way or has just been made."""
        outcome = self.outcome
        if not self.is_out and (outcome is None or outcome.is_stale or not outcome.is_about(wanted)):
            self._thread = threading.Thread(target=self._attempt, args=(wanted,), daemon=True)
            self._thread.start()

    def recall(self) -> None:
        self._is_recalled = True
        if line := self._line:
            line.hang_up()

    def _attempt(self, wanted: Wanted) -> None:
        failures = self.outcome.failures if self.outcome else 0
        try:
            with protocol.call(self._server, self._owner.folder, lasting=True) as self._line:
                problem = self.deliver(self._line)
                self._line.status().require_health().require_views()
                failures = 0
        except (DucksealError, OSError) as error:
            problem, failures = str(error), failures + 1
        self.outcome = Outcome(wanted, problem, failures, time.monotonic())

    def deliver(self, line: protocol.Line) -> str | None:
        """All goes over one connection, which a lock ends. So keys never reach a program that has no lease."""
        digest = line.stored_catalog()
        revision = self._source.revision_of(digest)
        watched = line.watch()
        health = watched.require_health()
        if health.state == "stopped" or self._is_recalled:
            return None
        if not self._source.wanted.is_met(health, revision):
            instance = self._server.instance
            if health.state == "locked" or not health.has_lease:
                self._lessor.renew(line, watched, self._source.wanted.policy)
            issued, number = self._source.issue(digest, instance, self._address)
            answer = self._owner.send_over(line, issued, instance, number)
            verb = "unlocked" if health.state == "locked" else "updated"
            say(
                f"{self._address}: {verb} {self._server} with dataset revision {revision} and policy revision {number}."
            )
            for warning in answer.warnings:
                say(f"{self._address}: the server has done it, but {warning}.")
        latest = self._source.wanted.latest.revision
        return f"Its host has revision {revision} of the dataset, and yours is {latest}." if revision < latest else None
