"""Replicas of one deployment, as `duckseal run --replica` starts them."""

import os
import signal
import subprocess
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckseal
from duckseal.attest import endpoint
from duckseal.base.processes import die_with_parent
from duckseal.owner import protocol
from duckseal.owner.folder import Owner
from scripts.loopback.quoting_stand_in import StandIn
from tests.harness.dataset_storage import at
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.network import free_port
from tests.harness.servers import MRENCLAVE, Deployment
from tests.harness.waiting import wait_until


class Replicas(ExitStack):
    """The user `ana` may read every table, but no column under the key `pii`."""

    def __init__(self, folder, runtime="native"):
        super().__init__()
        self.folder, self.runtime, self.members = Path(folder).absolute(), runtime, []
        self.dataset, self.keys = self.folder / "set", write_keys(self.folder / "keys.toml", KEYS)

    def store(self, table, source, **options):
        """Returns the new revision, of which no replica knows until it is unlocked again."""
        stored = duckseal.encrypt(source, at(self.dataset), keys=self.keys, key="footer", table=table, **options)
        return stored.revision

    def start(self, count):
        self._deployment = Deployment(self.folder, self.runtime, self.dataset, self.keys)
        self._deployment.add_user("ana", "analyst")
        self.identity = self._deployment.owner / "users" / "ana"
        # Each native replica needs a quoting device of its own. This root replaces the deployment's.
        self._stand_in = StandIn(self.folder) if self.runtime == "native" else None
        (self.folder / "fleet.toml").write_text(f'listen = "{self._deployment.address}"\n')
        self.members = [self.another() for _ in range(count)]
        self.unlock()

    def another(self, mrenclave=MRENCLAVE):
        """Running, locked, and not among the members."""
        port = free_port()
        replica = Replica(self._deployment, f"r{port}", f"127.0.0.1:{port}", None)
        with (self.folder / "fleet.toml").open("a") as fleet:
            fleet.write(f'[replicas.{replica.name}]\naddress = "{replica.address}"\n')
        if self._stand_in:
            device = self._stand_in.serve(self.folder / f"attestation-{replica.name}", mrenclave)
            replica.environment = replica.environment | device
        return self.enter_context(replica.running())

    def options(self, replicas=None, **more):
        """For the data source."""
        trust = self._deployment.trust
        options = {
            "replicas": ",".join(replica.address for replica in replicas or self.members),
            "identity": self.identity,
            "root_ca": trust.root_ca,
            "collateral": trust.collateral,
            "allow_unattested": trust.allow_unattested,
        }
        return {name: str(value) for name, value in (options | more).items() if value is not None}

    def unlock(self):
        for replica in self.members:
            replica.unlock()

    def bytes_decrypted(self):
        return sum(health(replica).bytes_decrypted for replica in self.members)


def health(replica):
    return Owner(replica.owner).health(replica.address, replica.trust)


def running_queries(replica):
    with protocol.call(endpoint.look_at(replica.address), replica.owner) as line:
        return [query.sql for query in line.status().queries]


@contextmanager
def revived_afterwards(replica):
    """For a block that kills its server. The launcher starts that again, and it stays locked until the block ends."""
    starts = replica.starts
    try:
        yield
    finally:
        replica.await_start(starts + 1)
        replica.unlock()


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
        if self.runtime in ("sgx", "tdx", "snp"):
            self.accept_this_platform()

    def begin(self, prefix=()):
        command = [*prefix, *self.operator, "run", run_target(self), "--runtime", self.runtime, *self.arguments]
        self.process = start_logged(command, self.log_file, cwd=self.folder, env=self.environment)

    def await_start(self, number):
        wait_until(lambda: self.starts >= number or self.process.poll() is not None)
        assert self.process.poll() is None, self.log

    def stop(self):
        return stop_process(self.process)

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


def run_target(deployment):
    return "duckseal.toml" if deployment.runtime == "native" else "deployment"


def start_logged(command, log_file, **options):
    with log_file.open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, preexec_fn=die_with_parent, **streams, **options)


def stop_process(process):
    process.terminate()
    try:
        return process.wait(timeout=60)
    finally:
        process.kill()
