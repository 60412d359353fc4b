"""Grants one instance its leases, each with a new certificate."""

import threading
import time
from contextlib import suppress

from duckseal.attest import endpoint
from duckseal.attest.endpoint import Attested
from duckseal.base.errors import DucksealError
from duckseal.owner import leases
from duckseal.owner.folder import Owner
from duckseal.owner.owner_state import LeaseTerms
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.shared_settings import Lease
from duckseal.owner.protocol import Answer, Health, Line
from duckseal.owner.servers_ca import ServersCa

# The longest time between renewals, and so between two looks at the head of the audit log.
_MOST_SECONDS = 10


class LeaseRenewer:
    def __init__(self, owner: Owner, server: Attested, authority: ServersCa, hosts: list[str]) -> None:
        self._owner, self._server, self._authority, self._hosts = owner, server, authority, hosts
        self._mutex = threading.Lock()
        self._record = leases.load(owner.folder, server.instance)
        # The digest of the policy file whose terms and names it was last given, and when.
        self._last: tuple[str, float] = ("", 0)

    @property
    def revision(self) -> int:
        """The dataset's, that all of its roles have reached."""
        return self._record.dataset or 0

    def take_in(self, health: Health) -> None:
        with self._mutex:
            self._record.take_in(health)

    def save(self) -> None:
        """A folder that cannot be written has its own alarm, and ends no lease. This machine then keeps the terms."""
        with self._mutex:
            record, instance = self._record, self._server.instance
            try:
                leases.save(self._owner.folder, instance, record)
            except DucksealError:
                with suppress(DucksealError, OSError):
                    self._owner.state.note_lease(
                        instance, LeaseTerms(record.renewed, record.seconds, record.statements)
                    )

    def is_due(self, policy: Policy, health: Health) -> bool:
        digest, renewed = self._last
        return (
            digest != policy.digest
            or 2 * (health.statements_left or 0) <= policy.lease.statements
            or time.monotonic() - renewed > min(policy.lease.seconds / 4, _MOST_SECONDS)
        )

    def renew(self, line: Line, watched: Answer, policy: Policy) -> None:
        self._grant(line, watched, policy, policy.lease)

    def shorten(self, line: Line, watched: Answer, policy: Policy) -> bool:
        """For one that deserves no renewal, and has more left than the policy allows, as after an unlock by hand."""
        seconds, statements = watched.health.seconds_left or 0, watched.health.statements_left or 0
        # Unchecked, since what is left may be less than a policy can set.
        terms = Lease.model_construct(
            seconds=min(seconds, policy.lease.seconds), statements=min(statements, policy.lease.statements)
        )
        is_shorter = (terms.seconds, terms.statements) != (seconds, statements)
        if is_shorter:
            self._grant(line, watched, policy, terms)
        return is_shorter

    def _grant(self, line: Line, watched: Answer, policy: Policy, terms: Lease) -> None:
        record = self._record
        of_party = [endpoint.name_of_party(watched.health.party)] if watched.health.party else []
        certificate = self._authority.certify(self._server, [*self._hosts, *policy.names, *of_party], terms.seconds)
        # Written first, and never as shorter than the lease before it: the host may drop the request or its answer.
        with self._mutex:
            seconds_left = int(record.ends - time.time()) + 1
            record.renewed, record.seconds = time.time(), max(terms.seconds, min(seconds_left, record.seconds))
            record.statements = max(terms.statements, record.statements)
        self.save()
        line.renew(watched.challenge, terms.seconds, terms.statements, certificate)
        self._last = (policy.digest, time.monotonic())
        if (record.seconds, record.statements) != (terms.seconds, terms.statements):
            record.seconds, record.statements = terms.seconds, terms.statements
            self.save()
