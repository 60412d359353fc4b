"""fleet.toml: the replicas of one deployment, and the load balancer in front of them. None of it is measured."""

from dataclasses import dataclass
from pathlib import Path

from duckseal.base.errors import DucksealError, suggest
from duckseal.base.quoting import shown_name
from duckseal.deploy.plan.addresses import Address


@dataclass(frozen=True)
class Replica:
    name: str
    # Where the balancer, the owner and the other replicas reach it.
    address: Address
    listen: Address
    monitor: Address | None = None
    # None leaves it to the plan.
    numa_node: int | None = None

    @property
    def machine(self) -> str:
        """Replicas that have the same one run on the same host."""
        return "localhost" if self.address.is_loopback else self.address.host


@dataclass(frozen=True)
class Fleet:
    # The balancer's.
    listen: Address
    replicas: list[Replica]

    def replica(self, name: str) -> Replica:
        by_name = {replica.name: replica for replica in self.replicas}
        if name not in by_name:
            raise DucksealError(f"The fleet has no replica {shown_name(name)}. {suggest(name, by_name)}")
        return by_name[name]

    def peers_of(self, replica: Replica) -> list[Address]:
        return [other.address for other in self.replicas if other != replica]

    def text(self) -> str:
        import tomlkit

        tables = {}
        for replica in self.replicas:
            values = {
                "address": str(replica.address),
                "listen": None if replica.listen == replica.address else str(replica.listen),
                "monitor": str(replica.monitor) if replica.monitor else None,
                "numa_node": replica.numa_node,
            }
            tables[replica.name] = {name: value for name, value in values.items() if value is not None}
        return tomlkit.dumps({"version": 1, "listen": str(self.listen), "replicas": tables})


def _collide(one: Address, other: Address) -> bool:
    return one.port == other.port and (one.host == other.host or one.is_wildcard or other.is_wildcard)


def _check_ports(fleet: Fleet, path: Path) -> None:
    """As far as the file shows which sockets are on one host."""
    reached: dict[Address, str] = {}
    balancer = "localhost" if fleet.listen.is_loopback or fleet.listen.is_wildcard else fleet.listen.host
    bound = {balancer: [(fleet.listen, "the balancer")]}
    for replica in fleet.replicas:
        if (first := reached.setdefault(replica.address, replica.name)) != replica.name:
            raise DucksealError(
                f"{path}: the replicas {first} and {replica.name} both have the address {replica.address}. "
                "Give each its own."
            )
        taken = bound.setdefault(replica.machine, [])
        sockets = {f"the replica {replica.name}": replica.listen, f"the monitor of {replica.name}": replica.monitor}
        for user, address in sockets.items():
            if address is None:
                continue
            for other, other_user in taken:
                if _collide(address, other):
                    raise DucksealError(
                        f"{path}: {other_user} and {user} would both use port {address.port} of one host. Change one."
                    )
            taken.append((address, user))


def load(path: Path) -> Fleet:
    from duckseal.base import settings_models
    from duckseal.deploy.fleet.fleet_file import FleetFile

    if not path.exists():
        raise DucksealError(
            f"{path} does not exist. Write it as docs/reference/replicas.md shows, or name another with --fleet."
        )
    model = settings_models.load(FleetFile, path)
    replicas = [
        Replica(name, table.address, table.listen or table.address, table.monitor, table.numa_node)
        for name, table in model.replicas.items()
    ]
    fleet = Fleet(model.listen, replicas)
    _check_ports(fleet, path)
    return fleet
