"""Replicas of one deployment behind HAProxy on loopback, as `duckseal fleet` and `duckseal run --replica` make them."""

import os
import shutil
import signal
import socket
import subprocess
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from duckseal.base.processes import die_with_parent
from duckseal.client import analyst
from scripts.loopback.quoting_stand_in import StandIn
from tests.harness.serving import MRENCLAVE, Deployment
from tests.harness.support import free_port, ok, wait_until

# Debian puts it where only root's PATH looks.
HAPROXY = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")
needs_haproxy = pytest.mark.skipif(not HAPROXY, reason="HAProxy is not installed")


class Replica(Deployment):
    """The deployment at another address. Its output goes to a file, since nobody would empty a pipe."""

    def __init__(self, deployment, name, address, monitor):
        vars(self).update(vars(deployment))
        self.name, self.address, self.monitor = name, address, monitor
        self.arguments = ["--replica", name]
        self.log_file = self.folder / f"replica-{name}.log"

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def starts(self):
        """How often its server has come to listen, which it does again after a crash and after a lock."""
        return self.log.count("listening on")

    def start(self, stdin="", prefix=()):
        self.begin(prefix)
        self.await_start(1)
        if self.runtime == "sgx":
            self.accept_this_platform()

    def begin(self, prefix=()):
        command = [*prefix, *self.operator, "run", _target(self), "--runtime", self.runtime, *self.arguments]
        self.process = _start(command, self.log_file, cwd=self.folder, env=self.environment)

    def await_start(self, number):
        wait_until(lambda: self.starts >= number or self.process.poll() is not None)
        assert self.process.poll() is None, self.log

    def stop(self):
        return _stop(self.process)

    def kill(self):
        """The launcher starts the server again, locked. Between two runs, this waits for the next."""
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        with suppress(ProcessLookupError):
            os.kill(int(wait_until(children.read_text)), signal.SIGKILL)

    def get(self, path):
        """The monitor's status and text."""
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{self.monitor}{path}")
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.read().decode()


class Balanced(ExitStack):
    """`with Balanced(deploy(folder, runtime), 3) as fleet:` has three locked replicas behind `fleet.address`.

    The deployment itself is not started. Its owner, users, `trust` and `options` hold for every replica.
    """

    def __init__(self, deployment, count):
        super().__init__()
        self.deployment = deployment
        free = iter(free_addresses(1 + 2 * count))
        self.address = next(free)
        self.replicas = [Replica(deployment, f"r{index}", next(free), next(free)) for index in range(count)]
        self.addresses = [replica.address for replica in self.replicas]
        self.balancer_log = deployment.folder / "haproxy.log"
        if deployment.runtime == "native":
            # Each needs a quoting device of its own. This root replaces the deployment's, in the same files.
            self.stand_in = StandIn(deployment.folder)
            for replica in self.replicas:
                device = deployment.folder / f"attestation-{replica.name}"
                replica.environment = deployment.environment | self.stand_in.serve(device, MRENCLAVE)

    def __enter__(self):
        folder = self.deployment.folder
        tables = [
            f'[replicas.{replica.name}]\naddress = "{replica.address}"\nmonitor = "{replica.monitor}"\n'
            for replica in self.replicas
        ]
        (folder / "fleet.toml").write_text("\n".join([f'listen = "{self.address}"\n', *tables]))
        ok("fleet", _target(self.deployment), cwd=folder)
        with ExitStack() as started:
            for replica in self.replicas:
                replica.begin()
                started.callback(replica.stop)
            for replica in self.replicas:
                replica.await_start(1)
            started.enter_context(running_haproxy(folder, self.address))
            self.await_routed()
            self.push(started.pop_all())
        return self

    def kill(self, index):
        self.replicas[index].kill()

    def routed(self):
        """The indexes of the replicas that HAProxy now sends clients to. It starts by taking all for up."""
        log = self.balancer_log.read_text()
        return {
            index
            for index, replica in enumerate(self.replicas)
            if log.rfind(f"/{replica.name} is UP") >= log.rfind(f"/{replica.name} is DOWN")
        }

    def await_routed(self, *indexes):
        wait_until(lambda: self.routed() == set(indexes))

    def connect(self, user, **options):
        """Through the balancer, to whichever replica it chooses, which is attested."""
        identity = self.deployment.owner / "users" / user
        return analyst.connect(self.address, identity, self.deployment.trust, **{"autocommit": True, **options})


@contextmanager
def running_haproxy(folder, address):
    """From the folder's haproxy.cfg, which listens on `address`."""
    log_file = folder / "haproxy.log"
    process = _start([HAPROXY, "-db", "-f", "haproxy.cfg"], log_file, cwd=folder)
    try:
        wait_until(lambda: process.poll() is not None or _accepts(address))
        assert process.poll() is None, log_file.read_text()
        yield
    finally:
        _stop(process)


def _target(deployment):
    return "duckseal.toml" if deployment.runtime == "native" else "deployment"


def free_addresses(count):
    ports = set()
    while len(ports) < count:
        ports.add(free_port())
    return [f"127.0.0.1:{port}" for port in ports]


def _accepts(address):
    host, _, port = address.rpartition(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def _start(command, log_file, **options):
    with log_file.open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, preexec_fn=die_with_parent, **streams, **options)


def _stop(process):
    process.terminate()
    try:
        return process.wait(timeout=60)
    finally:
        process.kill()
