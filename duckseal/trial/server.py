"""The operator's part of a trial: the folder's deployment, on a free port of the loopback address."""

import dataclasses
import os
import signal
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from duckseal.attest import endpoint
from duckseal.attest.measurement import Measurement
from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.deploy.build import builder, manifest
from duckseal.deploy.plan import settings
from duckseal.deploy.plan.addresses import Address
from duckseal.deploy.plan.host import Host
from duckseal.deploy.plan.planner import Plan, make_plan
from duckseal.deploy.run import child, launch, supervise
from duckseal.trial.folder import DEPLOYMENT, SETTINGS

# With no client left, a server stops at once. A query that never looks for an interrupt would hold it up.
_STOP_SECONDS = 3
_LOG_LINES = 20


def _has_ended(pid: int) -> bool:
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _failure(what: str, log: str, runtime: str) -> DucksealError:
    advice = "" if runtime == "native" else " To do without Gramine, add --runtime native."
    return DucksealError(f"The server {what}. Run the command again.{advice} Its log ends with:\n{log.rstrip()}")


@dataclass(frozen=True)
class TrialServer:
    runtime: str
    address: str
    instance: str
    # Of the build that was made for it on SGX.
    measurements: tuple[Measurement, ...]
    pid: int
    log: deque[str]

    def require_running(self) -> None:
        if _has_ended(self.pid):
            raise _failure("has ended", "".join(self.log), self.runtime)

    def stop(self) -> None:
        """So that it ends its audit log, and tells the owner's service."""
        os.kill(self.pid, signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        while not _has_ended(self.pid) and time.monotonic() < deadline:
            time.sleep(0.01)


def plan_for(folder: Path, runtime: str, facts: Host) -> Plan:
    chosen = settings.load(folder / SETTINGS)
    if chosen.server is None:
        raise DucksealError(f'{folder / SETTINGS} is for a shell, and a trial is a server. Set kind = "server".')
    if chosen.vm:
        raise DucksealError(
            f"{folder / SETTINGS} has the setting vm, and a trial boots no machine. Use `duckseal run`."
        )
    if chosen.numa_node == "auto":  # Pinning would need numactl on every machine with hyperthreads.
        chosen = dataclasses.replace(chosen, numa_node="off")
    return make_plan(chosen, facts, runtime=runtime, one_run=True)


@contextmanager
def running(folder: Path, runtime: str, facts: Host) -> Iterator[TrialServer]:
    """The server is still locked. It ends with the block, or with this process."""
    plan, deployment = plan_for(folder, runtime, facts), folder.absolute() / DEPLOYMENT
    measurements: tuple[Measurement, ...] = ()
    deployment.mkdir(exist_ok=True)
    with ExitStack() as stack:
        if runtime == "native":
            started = stack.enter_context(launch.native_server(plan, deployment))
        else:
            key = manifest.default_signing_key() if runtime == "sgx" else None
            measurements = builder.build(plan, deployment, key).measurements
            stack.enter_context(durable.locked(deployment, f"{deployment} is being built. Try again.", shared=True))
            started = stack.enter_context(launch.in_gramine(runtime, plan, deployment))
        started = started.on(launch.Network(listen=Address("127.0.0.1", child.free_port())))

        def prepare() -> None:
            supervise.limit_server(started)
            os.setsid()  # Under Gramine, a Ctrl-C from the terminal would kill it.

        log: deque[str] = deque(maxlen=_LOG_LINES)
        try:
            pid = stack.enter_context(child.listening(started, prepare, log))
        except child.EndedEarly as error:
            raise _failure("did not start", str(error), runtime) from None
        address = str(started.listen)
        server = TrialServer(runtime, address, endpoint.look_at(address).instance, measurements, pid, log)
        server.require_running()  # It has held the port since it listened, so that instance is our child's.
        yield server
