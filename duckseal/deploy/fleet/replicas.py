"""fleet.toml: the replicas of one deployment, and the load balancer in front of them. None of it is measured."""

import re
from dataclasses import dataclass
from pathlib import Path

from duckseal.base.errors import DucksealError, suggest
from duckseal.base.quoting import toml_key, toml_lines
from duckseal.base.toml_files import TomlTable
from duckseal.deploy.plan import addresses
from duckseal.deploy.plan.addresses import Address

EXAMPLE = 'Give each a table such as [replicas.a], with address = "10.0.0.1:5433".'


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
            raise DucksealError(f"The fleet has no replica {toml_key(name)}. {suggest(name, by_name)}")
        return by_name[name]

    def peers_of(self, replica: Replica) -> list[Address]:
        return [other.address for other in self.replicas if other != replica]

    def text(self) -> str:
        tables = [toml_lines({"version": 1, "listen": str(self.listen)})]
        for replica in self.replicas:
            values = {
                "address": str(replica.address),
                "listen": None if replica.listen == replica.address else str(replica.listen),
                "monitor": str(replica.monitor) if replica.monitor else None,
                "numa_node": replica.numa_node,
            }
            tables.append(f"[replicas.{replica.name}]\n{toml_lines(values)}")
        return "\n".join(tables)


def _bound_address(table: TomlTable, name: str, example: str) -> Address:
    expected = f'It takes an IP address and a port, such as "{example}".'
    return addresses.parse_ip(table.text(name, "")) or table.refuse(name, expected)


def _replica(name: str, values: object, path: Path) -> Replica:
    table = TomlTable(values, f"{path} [replicas.{toml_key(name)}]", ("address", "listen", "monitor", "numa_node"))
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", name):
        raise DucksealError(
            f"{table.where}: a replica's name has up to 63 letters, digits, - and _, and begins with a letter or digit."
        )
    address = addresses.parse(table.text("address", ""))
    if address is None or address.is_wildcard:
        table.refuse("address", 'It takes the host and port at which others reach it, such as "10.0.0.1:5433".')
    has_own_listen = "listen" in table.values or address.ip is None
    return Replica(
        name,
        address,
        listen=_bound_address(table, "listen", f"0.0.0.0:{address.port}") if has_own_listen else address,
        monitor=_bound_address(table, "monitor", "127.0.0.1:9433") if "monitor" in table.values else None,
        numa_node=table.count("numa_node", lowest=0),
    )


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
    if not path.exists():
        raise DucksealError(f"{path} does not exist. Write it as docs/replicas.md shows, or name another with --fleet.")
    top = TomlTable.load(path, ("listen", "replicas"))
    tables = top.values.get("replicas")
    if not isinstance(tables, dict) or not tables or not all(isinstance(each, dict) for each in tables.values()):
        raise DucksealError(f"{path} does not list its replicas by name. {EXAMPLE}")
    replicas = [_replica(name, values, path) for name, values in tables.items()]
    fleet = Fleet(_bound_address(top, "listen", "0.0.0.0:5432"), replicas)
    _check_ports(fleet, path)
    return fleet
