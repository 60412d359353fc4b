"""Replicas of one deployment behind HAProxy on loopback, as `duckseal fleet` and `duckseal run --replica` make them."""

import socket
from contextlib import ExitStack, contextmanager

from duckseal.client import analyst
from scripts.loopback.quoting_stand_in import StandIn
from tests.harness.commands import ok
from tests.harness.needs import haproxy
from tests.harness.network import free_addresses
from tests.harness.replicas import Replica, run_target, start_logged, stop_process
from tests.harness.servers import MRENCLAVE
from tests.harness.waiting import wait_until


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
        ok("fleet", run_target(self.deployment), cwd=folder)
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
    process = start_logged([haproxy(), "-db", "-f", "haproxy.cfg"], log_file, cwd=folder)
    try:
        wait_until(lambda: process.poll() is not None or _accepts(address))
        assert process.poll() is None, log_file.read_text()
        yield
    finally:
        stop_process(process)


def _accepts(address):
    host, _, port = address.rpartition(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0
