"""Looks after whichever instance answers at one IP address and port."""

import threading
from contextlib import suppress

from duckseal.attest import endpoint
from duckseal.attest.endpoint import AnotherServer, Attested, Unreachable
from duckseal.base.errors import DucksealError
from duckseal.owner import protocol
from duckseal.owner.service.attester import Attester
from duckseal.owner.service.background_attestation import BackgroundAttestation
from duckseal.owner.service.instance_connection import InstanceConnection
from duckseal.owner.service.resolved_addresses import ResolvedAddresses
from duckseal.owner.service.service_log import say
from duckseal.owner.service.shared_state import Duplicate, SharedState
from duckseal.owner.service_report import Standing

_PAUSE_SECONDS = 0.3
_CONNECT_SECONDS = 2
_ANSWER_SECONDS = 5
_CHANGED = "Another instance answered the next call. If this is a load balancer, give each replica's own address."


class AddressWatcher:
    def __init__(self, shared: SharedState, address: str, resolved: ResolvedAddresses) -> None:
        self._shared, self._address = shared, address
        self._attester = Attester(shared.owner.folder, shared.trust, address, resolved.names_of)
        self._is_stopped = threading.Event()
        # None while another watcher has its instance.
        self.standing: Standing | None = Standing(address=address)
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._is_stopped.set()

    def _run(self) -> None:
        while not self._is_stopped.is_set():
            self._try_connection()
            self._is_stopped.wait(_PAUSE_SECONDS)
        self._shared.alarms.end(self._address)

    def _try_connection(self) -> None:
        shared, instance = self._shared, None
        try:
            found = endpoint.look_at(self._address, _CONNECT_SECONDS)
            instance = found.instance
            with shared.claim(instance, self._address):
                self._connect(found)
        except Duplicate:
            self.standing = None
            with suppress(Exception):  # Otherwise this address would stay open to a first platform.
                self._attester.admit(found)
        except (Unreachable, AnotherServer) as error:
            problem = _CHANGED if isinstance(error, AnotherServer) else str(error)
            if self.standing and (self.standing.instance or not self.standing.problem):
                say(f"{self._address}: {problem}")
            self._fail(None, problem)
        except Exception as error:  # Whatever one host sends, the others must be served.
            problem = str(error) if isinstance(error, DucksealError) else repr(error)
            shared.alarms.sound(self._address, problem)
            self._fail(instance, problem)

    def _fail(self, instance: str | None, problem: str) -> None:
        wanted = self._shared.files.wanted
        self.standing = wanted.standing(self._address, instance, has_policy=False, problem=problem)

    def _take_standing(self, standing: Standing) -> None:
        self.standing = standing

    def _connect(self, found: Attested) -> None:
        """One that was ever sent keys was attested then. It hears of removals and locks even if it fails now."""
        owner, attestation = self._shared.owner, BackgroundAttestation(self._attester, found)
        if found.instance not in owner.state.instances():
            attestation.require()
        with protocol.call(found, owner.folder, seconds=_ANSWER_SECONDS) as line, attestation.repeated():
            connection = InstanceConnection(self._shared, self._address, found, attestation, self._take_standing)
            connection.run(line, self._is_stopped.is_set)
