"""Replicas on a host's NUMA nodes: one measured plan, on other CPUs each. Nothing here touches the machine."""

import dataclasses
import textwrap

from duckseal.base.sizes import format_size
from duckseal.base.text_tables import counted
from duckseal.deploy.fleet.replicas import Fleet, Replica
from duckseal.deploy.plan.addresses import Address
from duckseal.deploy.plan.host import Host, Node
from duckseal.deploy.plan.planner import Plan, choose_nodes, physical_first

# Stands for a name of the host, which its facts do not have.
PLACEHOLDER = "this-host.example"


def _shortages(plan: Plan, node: Node, replicas: int, *, uses_epc: bool) -> list[str]:
    shortages = []
    threads, memory = replicas * (plan.settings.threads or 1), replicas * (plan.settings.memory or 0)
    who = "the plan has" if replicas == 1 else f"its {replicas} replicas have"
    if threads > len(node.cores):
        shortages.append(f"Node {node.id} has {counted(len(node.cores), 'core')}, and {who} {threads} threads.")
    # The nodes of one host report a little more or less memory than each other, and a server takes what it needs.
    room, kind = (node.epc, "EPC") if uses_epc else (node.memory * 11 // 10, "memory")
    if memory > room:
        has = format_size(node.epc if uses_epc else node.memory)
        shortages.append(f"Node {node.id} has {has} of {kind}, and {who} {format_size(memory)}.")
    return shortages


def _reports_epc(host: Host) -> bool:
    return any(node.epc for node in host.nodes)


def place(plan: Plan, fleet: Fleet, replica: Replica, host: Host, runtime: str) -> Plan:
    """The plan with this replica's CPUs, and warnings of what its node lacks. Those on one node get different cores."""

    def node_of(each: Replica) -> int | str:
        return plan.settings.numa_node if each.numa_node is None else each.numa_node

    if node_of(replica) == "off":
        return plan
    (node,), _, _ = choose_nodes(node_of(replica), host)
    sharing = [each for each in fleet.replicas if each.machine == replica.machine and node_of(each) == node.id]
    threads, cpus = plan.settings.threads or 1, physical_first([node])
    first = sharing.index(replica) * threads
    shortages = _shortages(plan, node, len(sharing), uses_epc=runtime == "sgx" and _reports_epc(host))
    return dataclasses.replace(
        plan,
        settings=dataclasses.replace(plan.settings, numa_node=node.id),
        cpus=sorted({cpus[rank % len(cpus)] for rank in range(first, first + threads)}),
        warnings=[f"{text} Queries will be slow. Choose another numa_node, or plan for less." for text in shortages],
    )


def _one_replica_each(listen: Address, nodes: list[Node]) -> Fleet:
    """The balancer takes the server's address, so that analysts need no other."""
    step = 1 if listen.port + len(nodes) < 65536 else -1
    replicas = []
    for rank, node in enumerate(nodes, 1):
        bound = Address(listen.host, listen.port + step * rank)
        address = Address(PLACEHOLDER, bound.port) if listen.is_wildcard else bound
        replicas.append(Replica(f"node{node.id}", address, bound, numa_node=node.id))
    return Fleet(listen, replicas)


def offer(plan: Plan, host: Host) -> str | None:
    """What `duckseal plan` says about the nodes that a server leaves idle."""
    nodes = [node for node in host.nodes if node.cores]
    if plan.settings.server is None or not plan.cpus or len(nodes) < 2:
        return None
    lacks = {node.id: _shortages(plan, node, 1, uses_epc=_reports_epc(host)) for node in nodes}
    fitting = [node for node in nodes if not lacks[node.id]]
    why = (
        f"This host has {len(nodes)} NUMA nodes, and the server uses one. An enclave cannot use two well: it cannot "
        "place its memory,\nand spanning nodes cost 30% in published measurements."
    )
    too_small = [f"  {text}" for texts in lacks.values() for text in texts]
    if len(fitting) < 2:
        return "\n".join([f"{why} To run a replica on each, lower threads or memory:", *too_small])
    fleet = _one_replica_each(plan.settings.server.address, fitting)
    lines = [f"{why} Run a replica on each instead, with this fleet.toml:", "", textwrap.indent(fleet.text(), "  ")]
    if fleet.listen.is_wildcard:
        lines.append(f"Replace {PLACEHOLDER} with the name by which the data owner reaches this host.")
    if too_small:
        lines += ["Left out:", *too_small]
    return "\n".join([*lines, "Next: duckseal build && duckseal fleet"])
