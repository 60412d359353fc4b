"""Replicas of one owner's dataset, with no balancer, for the tests of shards and of Spark's data source."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckseal
from duckseal.attest import endpoint
from duckseal.owner import protocol
from duckseal.owner.folder import Owner
from scripts.loopback.quoting_stand_in import StandIn
from tests.harness.balanced import Replica
from tests.harness.places import at
from tests.harness.serving import MRENCLAVE, Deployment
from tests.harness.support import KEYS, free_port, write_keys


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
