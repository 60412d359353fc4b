"""One connection to one instance. What is taken away comes first on it, and needs nothing that can fail later."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress

from duckseal.attest.endpoint import Attested
from duckseal.base.errors import DucksealError
from duckseal.owner import taking_away
from duckseal.owner.protocol import Answer, Health, Line
from duckseal.owner.revocation import calls
from duckseal.owner.revocation import files as revocation_files
from duckseal.owner.revocation.exchange import Exchange
from duckseal.owner.service.background_attestation import BackgroundAttestation
from duckseal.owner.service.file_follower import Wanted
from duckseal.owner.service.key_sender import KeySender
from duckseal.owner.service.lease_renewer import LeaseRenewer
from duckseal.owner.service.service_log import say
from duckseal.owner.service.shared_state import SharedState
from duckseal.owner.service_report import Standing

_OTHER_SERVICE = (
    "`duckseal owner serve` already looks after it, from another copy of the owner's folder. This one only passes on "
    "what it takes away. Stop one of the two."
)


class InstanceConnection:
    def __init__(
        self,
        shared: SharedState,
        address: str,
        server: Attested,
        attestation: BackgroundAttestation,
        tell: Callable[[Standing], None],
    ) -> None:
        self._shared, self._owner, self._address, self._tell = shared, shared.owner, address, tell
        self._server, self._instance, self._attestation = server, server.instance, attestation
        self._exchange = Exchange(shared.owner.revoker)
        self._renewer = LeaseRenewer(shared.owner, server, shared.authority, shared.hosts)
        self._sender = KeySender(shared.owner, shared.files, attestation, address, self._renewer)
        self._is_entered = False

    def run(self, line: Line, is_stopped: Callable[[], bool]) -> None:
        self._tell(Standing(address=self._address, instance=self._instance))
        watched = line.watch(self._shared.service_id)
        self._note_if_empty(watched.health)
        try:
            while not is_stopped() and self._attend(line, watched):
                watched = line.watch(self._shared.service_id)
        finally:
            self._sender.cancel()

    def _attend(self, line: Line, watched: Answer) -> bool:
        """Returns whether the connection goes on."""
        self._renewer.take_in(watched.health)
        if watched.health.state == "stopped":
            self._note_stop()
            return False
        watched = dataclasses.replace(watched, health=self._take_away(line, watched.health))
        if lock_id := self._owner.revoker.lock_id:
            return self._keep_locked(line, watched.health, lock_id)
        try:
            self._grant(line, watched)
        except _NoGrants as refusal:
            self._shared.alarms.sound(self._address, str(refusal))
            self._judge(has_policy=False, problem=str(refusal))
        return True

    def _take_away(self, line: Line, health: Health) -> Health:
        if (answer := self._exchange.settle(line, health)) is None:
            return health
        for warning in answer.warnings:
            say(f"{self._address}: the server has done it, but {warning}.")
        if answer.health.is_draining:  # Commands cannot reach it, and learn of it here.
            with suppress(DucksealError, OSError):  # The alarm about the folder says why.
                self._owner.state.note_confirmed_losses(self._instance, self._owner.revoker.stamp())
        return answer.health

    def _keep_locked(self, line: Line, health: Health, lock_id: str) -> bool:
        """This line is the only one to a draining server, and it tells when another copy lifts the lock."""
        self._shared.alarms.end(self._address)
        self._tell(Standing(address=self._address, instance=self._instance))
        if health.state == "locked":
            return True
        taking_away.lock_over(self._owner, line, self._instance, lock_id)
        say(f"{self._address}: locked instance {self._instance[:16]}.")
        return False

    def _grant(self, line: Line, watched: Answer) -> None:
        verdict, health = self._attestation.latest, watched.health
        if isinstance(verdict, DucksealError):
            raise _NoGrants(verdict)
        if health.has_other_service:
            raise _NoGrants(_OTHER_SERVICE)
        if verdict is None:
            return
        # Its keys came from another copy of the folder, or a backup has been copied in since.
        if health.state != "locked" and self._instance not in self._owner.state.instances():
            self._enter()
        self._renew_if_due(line, watched)
        self._answer_calls(line, watched)
        if not health.is_draining:
            self._update(health)
        elif self._shared.files.wanted.is_in_force(health):
            self._judge(has_policy=True, problem=None)
        else:  # It takes no new connection, and needs nothing but what was taken away.
            self._judge(has_policy=False, problem="It is stopping.")

    def _judge(self, *, has_policy: bool, problem: str | None, wanted: Wanted | None = None) -> None:
        wanted = wanted or self._shared.files.wanted
        self._tell(wanted.standing(self._address, self._instance, has_policy=has_policy, problem=problem))

    def _note_no_keys(self) -> None:
        with suppress(DucksealError, OSError):  # The alarm about the folder says why.
            self._owner.state.note_no_keys(self._instance)

    def _answer_calls(self, line: Line, watched: Answer) -> None:
        """A count that cannot be kept stops those calls, and nothing else."""
        for call in watched.calls:
            problem, verdict = None, calls.CallVerdict.NOT_NOW
            try:
                verdict = calls.count(self._owner.revoker.files, self._shared.files.wanted.policy, call)
            except (DucksealError, OSError) as error:
                problem = f"{error} Until then, no query with max_calls runs."
            self._shared.alarms.follow(revocation_files.CALLS, problem)
            line.permit(call, verdict)

    def _note_stop(self) -> None:
        self._renewer.save()
        self._note_no_keys()
        self._shared.alarms.end(self._address)
        say(f"{self._address}: instance {self._instance[:16]} has stopped.")
        self._tell(Standing(address=self._address, problem="It has stopped."))

    def _note_if_empty(self, health: Health) -> None:
        """Keys follow a lease, so the host holds none back for a program that has no lease."""
        entry = self._owner.state.with_keys().get(self._instance)
        if entry and entry.is_leased and health.state == "locked" and not health.has_lease:
            self._note_no_keys()

    def _lacks_only_grants(self, wanted: Wanted, health: Health) -> bool:
        """Whether it has a policy from this copy of the folder, less all that was taken away since."""
        entry = self._owner.state.instances().get(self._instance)
        sent = entry.policy_hash if entry else None
        is_own = health.policy_hash == sent and health.dataset_id == wanted.latest.dataset_id
        return is_own and self._exchange.is_confirmed(health)

    def _renew_if_due(self, line: Line, watched: Answer) -> None:
        """Only an instance that has lost what it should, and has recent data, is let go on."""
        files, health = self._shared.files, watched.health
        wanted = files.wanted
        if health.state == "locked" or not self._renewer.is_due(wanted.policy, health):
            return
        has_policy = wanted.is_in_force(health) or self._lacks_only_grants(wanted, health)
        if has_policy and files.is_usable and wanted.is_recent(self._renewer.revision):
            self._renewer.renew(line, watched, wanted.policy)
        elif not self._renewer.shorten(line, watched, wanted.policy):
            return
        if not self._is_entered:
            self._enter()

    def _enter(self) -> None:
        with suppress(DucksealError, OSError):  # The alarm about the folder says why.
            self._owner.state.note_leased(self._instance, self._address)
            self._is_entered = True

    def _update(self, health: Health) -> None:
        alarms, sender, wanted = self._shared.alarms, self._sender, self._shared.files.wanted
        has_policy = wanted.is_in_force(health)
        if wanted.is_met(health, wanted.latest.revision):
            # One role's views start to load while the unlock still opens the other roles, which admit nobody yet.
            if sender.is_sending and not health.is_whole:
                return
            problem = " ".join(health.problems) or None
            alarms.follow(self._address, problem)
            standing = wanted.standing(self._address, self._instance, has_policy=True, problem=problem)
            standing.is_retrying = health.may_mend
            self._tell(standing)
            if health.may_mend:
                sender.send(wanted)
            else:
                sender.outcome = None
                if wanted.latest.resolved.approvals:
                    sender.recheck(wanted)
            return
        outcome = sender.outcome
        # An attempt that only found the host behind may have brought the policy after this health was read.
        if outcome and outcome.problem and outcome.is_about(wanted) and (outcome.failures or has_policy):
            if outcome.is_alarming:
                alarms.sound(self._address, outcome.problem)
            elif not outcome.failures:
                alarms.end(self._address)
            self._judge(has_policy=has_policy, problem=outcome.problem, wanted=wanted)
        elif not has_policy:
            self._tell(Standing(address=self._address, instance=self._instance))
        sender.send(wanted)


class _NoGrants(Exception):
    """The instance gets nothing for now, and its connection stays, so that it still hears of removals."""
