"""A trial while it runs: its server, the owner's service that keeps that unlocked, and the users' proxies."""

import dataclasses
import io
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress

from duckseal.attest import endpoint
from duckseal.attest.trust import TRUST, Trust, load_trust
from duckseal.base.errors import DucksealError
from duckseal.deploy.plan import addresses
from duckseal.deploy.plan.host import Host
from duckseal.deploy.run import readiness
from duckseal.owner import service_report
from duckseal.owner.folder import Owner
from duckseal.owner.json_files import stamp_of
from duckseal.owner.migrations import policy_version
from duckseal.owner.policy import policy_file
from duckseal.owner.policy.model import Policy
from duckseal.owner.service import main_loop
from duckseal.trial import server as servers
from duckseal.trial.folder import OWNER, TrialFolder
from duckseal.trial.proxies import TrialUser, UserProxies
from duckseal.trial.server import TrialServer

_POLL_SECONDS = 0.02


def _require_still_a_trial(owner: Owner) -> None:
    """Its CA would vouch, under the real servers' names, for a server that the owner does not expect."""
    if load_trust(owner.folder, Trust()).measurements:
        raise DucksealError(
            f"{owner.folder} expects an enclave, so it now belongs to a real deployment, and gives no keys to a trial. "
            "`duckseal owner preview` runs SQL as a role. For a new trial, give files and another --folder. "
            f"If there is no such deployment, delete {TRUST} in that folder and in each user's."
        )
    if service_report.is_running(owner.folder):
        raise DucksealError(f"`duckseal owner serve` runs for {owner.folder}. Stop it first.")


class RunningTrial:
    def __init__(self, owner: Owner, server: TrialServer, trust: Trust) -> None:
        self.server, self._owner, self.trust = server, owner, trust
        self._proxies = UserProxies(server.address, self._attest)
        self._is_over = threading.Event()
        self._service = Future[None]()
        self._policy_stamp: object = None

    def _attest(self, certificate: bytes) -> None:
        endpoint.verify(self.server.address, certificate, self.trust)

    def _serve(self) -> None:
        try:
            main_loop.serve(self._owner, [self.server.address], self.trust, [], self._is_over)
            self._service.set_result(None)
        except Exception as error:
            self._service.set_exception(error)

    def require_running(self) -> None:
        self.server.require_running()
        if self._service.done():
            self._service.result()

    @property
    def is_locked(self) -> bool:
        return self._owner.revoker.lock_id is not None

    def _is_settled(self) -> bool:
        """Whether the server answers queries, or the service has found why it does not."""
        if (latest := service_report.current(self._owner.folder)) is None:
            return False
        if self.is_locked or any(alarm.subject == self.server.address for alarm in latest.sounding):
            return True
        address = addresses.parse_ip(self.server.address)
        assert address is not None
        return any(each.has_policy for each in latest.servers) and readiness.probe(address) is readiness.State.READY

    def start(self) -> list[str]:
        """Returns what the service has warned of meanwhile. From then on, it prints its own log."""
        warnings = io.StringIO()
        with redirect_stdout(io.StringIO()), redirect_stderr(warnings):
            threading.Thread(target=self._serve, daemon=True).start()
            while not self._is_settled():
                self.require_running()
                time.sleep(_POLL_SECONDS)
        return warnings.getvalue().splitlines()

    def new_users(self) -> list[TrialUser]:
        stamp, added = stamp_of(self._owner.folder / policy_file.NAME), []
        if stamp != self._policy_stamp:
            with suppress(DucksealError, OSError):  # The service meets the same fault, and shows it.
                added = self._proxies.follow(Policy.read(self._owner.folder))
                self._policy_stamp = stamp
        return added

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            self._is_over.set()
            self._proxies.close()
            self.server.stop()


def _forget_instance(owner: Owner, folder: TrialFolder) -> None:
    """The last one is known to have ended, so later commands need not warn that it may still have keys."""
    with suppress(DucksealError, OSError):
        if instance := folder.instance_file.read_text():
            owner.forget(instance)
        folder.instance_file.unlink()


@contextmanager
def started(folder: TrialFolder, runtime: str, facts: Host, given: Trust) -> Iterator[RunningTrial]:
    """`given` has the options for attesting on SGX. What is accepted here holds for one instance, and is not saved."""
    owner = Owner(folder.path / OWNER)
    _require_still_a_trial(owner)
    policy_version.migrate(owner.folder)
    Policy.read(owner.folder)  # The service would refuse it too, but only after the wait for the server.
    _forget_instance(owner, folder)
    with ExitStack() as afterwards, servers.running(folder.path, runtime, facts) as server:
        afterwards.callback(_forget_instance, owner, folder)
        folder.instance_file.write_text(server.instance)
        trust = dataclasses.replace(
            given, measurements=server.measurements, allow_unattested=runtime != "sgx", only_instance=server.instance
        )
        if runtime == "sgx":
            try:
                endpoint.attest(server.address, trust)
            except DucksealError as error:
                raise DucksealError(f"{error} To try duckseal without an enclave, add --runtime direct.") from None
        trial = RunningTrial(owner, server, trust)
        try:
            yield trial
        finally:
            trial.stop()
