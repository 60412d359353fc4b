"""Looks after whichever instance answers at one IP address and port."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from duckseal.client import endpoint
from duckseal.client.endpoint import AnotherServer, Attested, Unreachable
from duckseal.client.trust import Trust
from duckseal.errors import DucksealError
from duckseal.owner import calls, protocol
from duckseal.owner.folder import Owner
from duckseal.owner.protocol import Answer, Health, Line
from duckseal.owner.servers_ca import ServersCa
from duckseal.owner.service.courier import Courier
from duckseal.owner.service.gate import Gate
from duckseal.owner.service.journal import Alarms, say
from duckseal.owner.service.lessor import Lessor
from duckseal.owner.service.report import Standing
from duckseal.owner.service.roster import Roster
from duckseal.owner.service.source import Source, Wanted

_PAUSE_SECONDS = 0.3
_CONNECT_SECONDS = 2
_ANSWER_SECONDS = 5
_CHANGED = "Another instance answered the next call. If this is a load balancer, give each replica's own address."


@dataclass
class Office:
    """What all keepers share."""

    owner: Owner
    source: Source
    authority: ServersCa
    alarms: Alarms
    trust: Trust
    # The names and IP addresses that the service was given.
    hosts: list[str]
    is_locked: bool
    _kept: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def claim(self, instance: str, address: str) -> Iterator[None]:
        """An instance may have several addresses, and gets one keeper."""
        if (holder := self._kept.setdefault(instance, address)) != address:
            raise _Duplicate(holder)
        try:
            yield
        finally:
            del self._kept[instance]


class _Duplicate(Exception):
    pass


class Keeper:
    def __init__(self, office: Office, address: str, roster: Roster) -> None:
        self._office, self._address = office, address
        self._gate = Gate(office.owner.folder, office.trust, address, roster.names_of)
        self._is_dismissed = threading.Event()
        # None while another keeper has its instance.
        self.standing: Standing | None = Standing(address)
        threading.Thread(target=self._run, daemon=True).start()

    def dismiss(self) -> None:
        self._is_dismissed.set()

    def _run(self) -> None:
        while not self._is_dismissed.is_set():
            self._try_visit()
            self._is_dismissed.wait(_PAUSE_SECONDS)
        self._office.alarms.end(self._address)

    def _try_visit(self) -> None:
        office, instance = self._office, None
        try:
            found = endpoint.look_at(self._address, _CONNECT_SECONDS)
            instance = found.instance
            with office.claim(instance, self._address):
                self._visit(found)
        except _Duplicate:
            self.standing = None
            with suppress(Exception):  # Otherwise this address would stay open to a first platform.
                self._gate.admit(found)
        except (Unreachable, AnotherServer) as error:
            problem = _CHANGED if isinstance(error, AnotherServer) else str(error)
            if self.standing and (self.standing.instance or not self.standing.problem):
                say(f"{self._address}: {problem}")
            self._judge(office.source.wanted, None, has_policy=False, problem=problem)
        except Exception as error:  # Whatever one host sends, the others must be served.
            problem = str(error) if isinstance(error, DucksealError) else repr(error)
            office.alarms.sound(self._address, problem)
            self._judge(office.source.wanted, instance, has_policy=False, problem=problem)

    def _judge(self, wanted: Wanted, instance: str | None, *, has_policy: bool, problem: str | None) -> None:
        digest, revision = wanted.policy.digest, wanted.latest.revision
        self.standing = Standing(self._address, instance, digest, revision, has_policy, problem)

    def _visit(self, found: Attested) -> None:
        office = self._office
        if not office.is_locked:
            self._keep(self._gate.admit(found))
        if office.is_locked:
            self.standing = Standing(self._address, found.instance)
            self._lock(found)

    def _lock(self, server: Attested) -> None:
        """It was attested when it got its keys, and a lock carries no secret."""
        owner = self._office.owner
        if owner.state()["instances"].get(server.instance, {}).get("has_keys"):
            owner.lock_instance(server)
            say(f"{self._address}: locked instance {server.instance[:16]}.")

    def _keep(self, server: Attested) -> None:
        office, owner = self._office, self._office.owner
        lessor = Lessor(owner.folder, server, office.authority, office.hosts)
        courier = Courier(owner, office.source, server, self._address, lessor)
        try:
            with protocol.call(server, owner.folder, lasting=True, seconds=_ANSWER_SECONDS) as line:
                watched = _first_watch(line)
                self._note_if_empty(server, watched.require_health())
                while not office.is_locked and not self._is_dismissed.is_set():
                    health = watched.require_health()
                    lessor.take_in(health)
                    if health.state == "stopped":
                        lessor.save()
                        return self._note_stop(server)
                    self._gate.admit(server)
                    self._renew_if_due(server, line, watched, lessor)
                    self._answer_calls(line, watched)
                    if health.is_draining:
                        self._update_over(line, server, health, courier)
                    else:
                        self._update(server, health, courier)
                    watched = line.watch()
                # Over this line, which is the only one to a draining server, and even if the owner has forgotten it.
                if office.is_locked and watched.require_health().state != "locked":
                    owner.lock_over(line, server.instance)
                    say(f"{self._address}: locked instance {server.instance[:16]}.")
        finally:
            courier.recall()

    def _answer_calls(self, line: Line, watched: Answer) -> None:
        """A count that cannot be kept stops those calls, and nothing else."""
        for call in watched.calls:
            problem, verdict = None, calls.Verdict.NOT_NOW
            try:
                verdict = calls.count(self._office.source.wanted.policy, call)
            except (DucksealError, OSError) as error:
                problem = f"{error} Until then, no query with max_calls runs."
            self._office.alarms.follow(calls.NAME, problem)
            line.permit(call, verdict)

    def _note_stop(self, server: Attested) -> None:
        self._office.owner.ledger.note(server.instance, has_keys=False)
        self._office.alarms.end(self._address)
        say(f"{self._address}: instance {server.instance[:16]} has stopped, and wiped its keys.")
        self.standing = Standing(self._address, problem="It has stopped.")

    def _update_over(self, line: Line, server: Attested, health: Health, courier: Courier) -> None:
        """A draining server can be reached over this line alone. It needs no new data, but a removal must get there."""
        wanted = self._office.source.wanted
        if wanted.is_in_force(health):
            self._judge(wanted, server.instance, has_policy=True, problem=None)
        elif health.state != "locked":
            courier.deliver(line)

    def _note_if_empty(self, server: Attested, health: Health) -> None:
        """The service's keys follow a lease, so the host holds none back for a program that has no lease."""
        owner = self._office.owner
        was_leased = owner.state()["instances"].get(server.instance, {}).get("is_leased")
        if was_leased and health.state == "locked" and not health.has_lease:
            owner.ledger.note(server.instance, has_keys=False)

    def _renew_if_due(self, server: Attested, line: Line, watched: Answer, lessor: Lessor) -> None:
        """Only an instance with the current policy and recent data is let go on."""
        source, health = self._office.source, watched.require_health()
        wanted = source.wanted
        if health.state != "locked" and not health.has_lease:  # It was unlocked by hand, and so has no limit yet.
            lessor.renew(line, watched, wanted.policy)
            self._office.owner.ledger.note(server.instance, is_leased=True)
            return
        deserves = source.is_usable and wanted.is_in_force(health) and wanted.is_recent(lessor.revision)
        if deserves and lessor.is_due(wanted.policy, health):
            lessor.renew(line, watched, wanted.policy)

    def _update(self, server: Attested, health: Health, courier: Courier) -> None:
        office, wanted = self._office, self._office.source.wanted
        if wanted.is_met(health, wanted.latest.revision) and not any(each.problem for each in health.views):
            courier.outcome = None
            office.alarms.end(self._address)
            self._judge(wanted, server.instance, has_policy=True, problem=None)
            return
        outcome, has_policy = courier.outcome, wanted.is_in_force(health)
        # An attempt that only found the host behind may have brought the policy after this health was read.
        if outcome and outcome.problem and outcome.is_about(wanted) and (outcome.failures or has_policy):
            if outcome.is_alarming:
                office.alarms.sound(self._address, outcome.problem)
            elif not outcome.failures:
                office.alarms.end(self._address)
            self._judge(wanted, server.instance, has_policy=has_policy, problem=outcome.problem)
        elif self.standing is None or self.standing.instance != server.instance:
            self.standing = Standing(self._address, server.instance)
        courier.send(wanted)


def _first_watch(line: Line) -> Answer:
    try:
        return line.watch()
    except protocol.Refused as error:
        raise DucksealError(f"{error} If its release has no leases, ask the operator to upgrade it.") from None
