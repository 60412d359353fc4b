"""Brings one instance its keys, and each new policy and revision. It has a thread, as that may outlast a lease."""

import threading
import time
from dataclasses import dataclass

from duckseal.attest.endpoint import Attested
from duckseal.base.errors import DucksealError
from duckseal.owner import protocol, unlocking
from duckseal.owner.folder import Owner
from duckseal.owner.revocation.exchange import Exchange
from duckseal.owner.service.background_attestation import BackgroundAttestation
from duckseal.owner.service.file_follower import FileFollower, Wanted
from duckseal.owner.service.lease_renewer import LeaseRenewer
from duckseal.owner.service.service_log import say

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5
# A copy that is under way fails an attempt or two.
_FAILURES_BEFORE_ALARM = 3
_SECONDS_BETWEEN_RECHECKS = 60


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
        return self.wanted.latest == wanted.latest and self.wanted.stamp == wanted.stamp

    @property
    def is_stale(self) -> bool:
        return time.monotonic() > self.ended + min(_FIRST_PAUSE * 2 ** min(self.failures, 10), _LONGEST_PAUSE)


class KeySender:
    def __init__(
        self, owner: Owner, files: FileFollower, attestation: BackgroundAttestation, address: str, renewer: LeaseRenewer
    ) -> None:
        self._owner, self._files, self._attestation = owner, files, attestation
        self._address, self._renewer = address, renewer
        self._thread: threading.Thread | None = None
        self._line: protocol.Line | None = None
        self._is_cancelled = False
        self._last_sent = time.monotonic()
        self.outcome: Outcome | None = None

    @property
    def is_sending(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def recheck(self, wanted: Wanted) -> None:
        """Repeats the unlock now and then. Only that has a server look for the files of this party's agreements."""
        if time.monotonic() > self._last_sent + min(_SECONDS_BETWEEN_RECHECKS, wanted.policy.lease.seconds):
            self.send(wanted, repeats=True)

    def send(self, wanted: Wanted, *, repeats: bool = False) -> None:
        """Starts an attempt, unless one is under way or has just been made."""
        outcome = self.outcome
        if not self.is_sending and (outcome is None or outcome.is_stale or not outcome.is_about(wanted)):
            self._last_sent = time.monotonic()
            self._thread = threading.Thread(target=self._attempt, args=(wanted, repeats), daemon=True)
            self._thread.start()

    def cancel(self) -> None:
        self._is_cancelled = True
        if line := self._line:
            line.hang_up()

    def _attempt(self, wanted: Wanted, repeats: bool) -> None:
        failures = self.outcome.failures if self.outcome else 0
        try:
            server = self._attestation.require()
            with protocol.call(server, self._owner.folder) as self._line:
                problem, is_repeat = self._deliver(self._line, server, repeats)
                failures = failures + 1 if is_repeat else 0
        except protocol.Overtaken:
            self.outcome = None
            return
        except (DucksealError, OSError) as error:
            problem, failures = str(error), failures + 1
        self.outcome = Outcome(wanted, problem, failures, time.monotonic())

    def _deliver(self, line: protocol.Line, server: Attested, repeats: bool) -> tuple[str | None, bool]:
        """Returns what is still amiss, and whether it has only had the server try its faults again."""
        files, digest = self._files, line.stored_catalog()
        revision = files.revision_of(digest)
        watched = line.watch()
        health = watched.health
        Exchange(self._owner.revoker).learn(line, health)
        if health.state == "stopped" or self._is_cancelled or self._owner.revoker.lock_id:
            return None, False
        is_met = files.wanted.is_met(health, revision)
        if not is_met or health.may_mend or repeats:
            issued = files.issue(digest)
            if health.state == "locked":
                self._renewer.renew(line, watched, files.wanted.policy)
            # Past lag_seconds, it is better to fail one table than to end every role's lease.
            awaits_files = files.wanted.is_recent(self._renewer.revision)
            answer = unlocking.send_over(
                self._owner,
                line,
                issued,
                server.instance,
                self._address,
                health,
                is_leased=True,
                awaits_files=awaits_files,
            )
            if not is_met:
                verb = "unlocked" if health.state == "locked" else "updated"
                revisions = f"dataset revision {revision} and policy revision {answer.health.policy}"
                say(f"{self._address}: {verb} {server} with {revisions}.")
            for warning in answer.warnings:
                say(f"{self._address}: the server has done it, but {warning}.")
        if revision < (latest := files.wanted.latest.revision):
            return f"Its host has revision {revision} of the dataset, and yours is {latest}.", False
        return None, is_met
