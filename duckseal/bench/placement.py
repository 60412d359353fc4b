"""Whether and how this host runs a configuration."""

import dataclasses
from contextlib import AbstractContextManager
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.base.processes import prctl
from duckseal.base.sizes import MIB
from duckseal.bench.sweep import Setup
from duckseal.deploy.plan import runtimes
from duckseal.deploy.plan.host import Host
from duckseal.deploy.plan.planner import Plan, make_plan
from duckseal.deploy.plan.settings import SOLE_OWNER, ServerSettings, Settings
from duckseal.storage.locations import Location

PR_GET_SPECULATION_CTRL, PR_SET_SPECULATION_CTRL = 52, 53
PR_SPEC_STORE_BYPASS, PR_SPEC_PRCTL, PR_SPEC_DISABLE = 0, 1, 4


def disable_store_bypass() -> None:
    """Gives this process and its children the CPU state that an enclave always has."""
    if prctl(PR_SET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, PR_SPEC_DISABLE) != 0:
        raise OSError("cannot disable speculative store bypass")


def empty_spill_folder(parent: Path) -> AbstractContextManager[Path]:
    """One for each engine. Stores outlast their process, so a shared folder would spare the next engine its load."""
    parent.mkdir(parents=True, exist_ok=True)
    return durable.staging_folder(parent)


def server_settings(setup: Setup, owner: str = "") -> ServerSettings:
    """The defaults, except that no connection ends while other configurations have their turn."""
    return ServerSettings(
        {SOLE_OWNER: owner}, max_connections=max(setup.streams, ServerSettings.max_connections), idle_seconds=86_400
    )


def plan_for(setup: Setup, host: Host, data: list[Location], spill: Path, server: ServerSettings | None = None) -> Plan:
    """Raises DucksealError with the reason for skipping it."""
    runtimes.choose(setup.runtime, host)
    if (
        setup.store_bypass_disabled
        and max(prctl(PR_GET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS), 0) & PR_SPEC_PRCTL == 0
    ):
        raise DucksealError("This kernel does not let a process disable store bypass.")
    if setup.numa == "remote" and len(host.nodes) < 2:
        raise DucksealError("Remote memory needs two NUMA nodes, and this host has one.")
    if setup.edmm and setup.runtime == "sgx" and not host.edmm:
        raise DucksealError("This host has no EDMM.")
    cpus = sum(len(core) for node in host.nodes for core in node.cores)
    if (setup.threads or 0) > cpus:
        raise DucksealError(f"It has {setup.threads} threads, and this host {cpus} CPUs.")
    ram = sum(node.memory for node in host.nodes)
    if max(setup.memory_limit or 0, setup.enclave_size or 0) > ram:
        raise DucksealError("It needs more memory than this host has.")
    settings = Settings(
        data=data,
        memory=setup.enclave_size,
        threads=setup.threads,
        allocator="glibc" if setup.is_stock else setup.allocator,
        numa_node="off" if setup.numa == "unpinned" else "auto",
        edmm=setup.edmm,
        spill=spill,
        debug=setup.sgx_counters,
        server=server,
    )
    # Forced, since outgrowing the EPC is one of the things that people measure.
    plan = make_plan(settings, host, runtime=setup.runtime, force=True)
    processes = setup.streams if setup.kind == "shell" else 1
    return dataclasses.replace(
        plan,
        memory_limit=(setup.memory_limit or plan.memory_limit) // processes // MIB * MIB,
        async_threads=plan.async_threads if setup.async_threads is None else setup.async_threads,
        max_threads=plan.max_threads + (setup.async_threads or 0),
        memory_node=next(n.id for n in host.nodes if n.id != plan.settings.numa_node)
        if setup.numa == "remote"
        else None,
    )
