"""Descriptions of machines that the tests do not have."""

from duckseal.base.sizes import GIB, MIB
from duckseal.deploy.plan.host import Host, Node


def machine(nodes, cores, memory, epc, *, hyperthreads=True, edmm=True):
    """Numbered as Linux does: first one thread of every core, then their siblings."""
    total = nodes * cores
    described = [
        Node(n, [[c, c + total] if hyperthreads else [c] for c in range(n * cores, (n + 1) * cores)], memory, epc)
        for n in range(nodes)
    ]
    return Host(described, sgx=True, sgx_device="ok", edmm=edmm, aesmd=True, gramine="1.9", gramine_glibc=True)


FOUR_NODES = machine(4, 28, 128 * GIB, 64 * GIB)
TWO_SOCKETS = machine(2, 16, 256 * GIB, 64 * GIB, hyperthreads=False)
CLOUD_VM = machine(1, 2, 16 * GIB, 8 * GIB - 90 * MIB)
CLIENT = machine(1, 4, 16 * GIB, 128 * MIB, edmm=False)
