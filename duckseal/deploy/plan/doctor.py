"""`duckseal doctor`: what a host has, and the fix for what it lacks."""

import dataclasses
import json
import re
from typing import NamedTuple

from duckseal.attest.measurement import HARDWARE_NAMES, TDX
from duckseal.base.sizes import GIB, format_size
from duckseal.base.text_tables import format_table
from duckseal.deploy.plan import gramine, runtimes, virtual_machines
from duckseal.deploy.plan.host import Host


class Check(NamedTuple):
    name: str
    found: str
    # Empty when all is well.
    fix: str = ""


def _check(name: str, is_well: bool, well: str, unwell: str, fix: str) -> Check:
    return Check(name, well) if is_well else Check(name, unwell, fix)


def _clock_check(host: Host) -> Check:
    if host.waits_for_clock is None:
        return Check("Clock", "unknown without systemd; set it before an enclave starts, and never step it back")
    return _check(
        "Clock",
        host.waits_for_clock,
        "set before a server's unit starts",
        "a server's unit may start before it is set, and a step back ends an enclave",
        "sudo systemctl enable chrony-wait, or without chrony, systemd-time-wait-sync",
    )


def _sgx_checks(host: Host) -> list[Check]:
    if not host.sgx:
        fix = (
            ""
            if host.confidential_vm or host.hypervisor.in_kernel
            else "Turn SGX on in the BIOS, or use a machine that has it."
        )
        return [
            Check("SGX", "no", fix),
            *(Check(name, "none without SGX") for name in ("SGX device", "EDMM", "EPC", "aesmd")),
        ]
    epc = ", ".join(f"node {node.id}: {format_size(node.epc)}" for node in host.nodes)
    largest = max(node.epc for node in host.nodes)
    epc_fix = (
        "Raise the PRM size in the BIOS." if largest else "Linux 5.17 reports it; until then, set memory yourself."
    )
    return [
        Check("SGX", "yes"),
        Check("SGX device", host.sgx_device, runtimes.device_fix(host)),
        Check("/dev", "noexec" if host.sgx_device_noexec else "allows execution", runtimes.noexec_fix(host)),
        Check("vm.mmap_min_addr", str(host.mmap_min_addr), runtimes.mmap_min_addr_fix(host)),
        Check(
            "EDMM", "yes" if host.edmm else "no; it needs SGX2 and Linux 6.0. Without it, stacks have no guard pages"
        ),
        _check("EPC", largest >= GIB, epc, f"{epc}; too small for DuckDB" if largest else "size unknown", epc_fix),
        _check("aesmd", host.aesmd, "running", "not running", "For quotes, install sgx-aesm-service and start aesmd."),
        _clock_check(host),
    ]


def _vm_checks(host: Host) -> list[Check]:
    """Only a server with `vm` needs any of it, so a fix is given only where the processor offers that."""
    hypervisor = host.hypervisor
    how = "with KVM" if hypervisor.has_kvm else "without KVM, so a virtual machine is emulated, and slow"
    found = [Check("QEMU", "not on PATH; only a virtual machine needs it" if hypervisor.in_qemu is None else how)]
    for hardware in virtual_machines.HARDWARE:
        name, missing = f"{HARDWARE_NAMES[hardware]} host", hypervisor.what_is_missing(hardware)
        if hardware in hypervisor.in_kernel:
            found.append(
                _check(name, not missing, f'yes, for a server with vm = "{hardware}"', "not ready", missing or "")
            )
        else:
            found.append(Check(name, "no"))
    if TDX in hypervisor.in_kernel:
        fix = "For quotes, install Intel's tdx-qgs and start qgsd."
        found.append(_check("Quote service", hypervisor.has_quote_service, "running", "not running", fix))
    guest = (
        f"{host.confidential_vm} guest. {virtual_machines.IN_OTHER_IMAGE[host.confidential_vm]}"
        if host.confidential_vm
        else "no"
    )
    return [*found, Check("Confidential VM", guest)]


def checks(host: Host) -> list[Check]:
    version = [int(number) for number in re.findall(r"\d+", host.gramine or "")[:2]]
    limits = [f"memory {format_size(host.cgroup_memory)}"] if host.cgroup_memory else []
    limits += [f"{host.cgroup_cpus:g} CPUs"] if host.cgroup_cpus else []
    nodes = ", ".join(f"node {node.id}: {len(node.cores)} cores, {format_size(node.memory)}" for node in host.nodes)
    found = [
        Check("CPU", host.cpu),
        *_sgx_checks(host),
        _check("Gramine", version >= [1, 9], host.gramine or "", host.gramine or "not on PATH", gramine.HOW_TO_GET),
        _check(
            "Gramine's C library",
            host.gramine_glibc,
            "its own glibc",
            "none",
            "Use Gramine's packages: with the host's glibc a system call costs 35 times as much.",
        ),
        _check("NUMA", host.numactl, nodes, f"{nodes}; no numactl", "sudo apt-get install numactl"),
        _check(
            "Hyperthreading",
            not host.hyperthreading,
            "off",
            "on; plans use one thread of each core",
            "Turn it off in the BIOS: shared cores leak, and Intel's TCB status says so.",
        ),
        _check("AES instructions", host.aes, "yes", "no", "Turn AES-NI on in the BIOS, or pass it to this VM."),
        Check("cgroup limits", ", ".join(limits) + "; plans stay within them" if limits else "none"),
    ]
    return [*found, *_vm_checks(host)]


def as_text(host: Host) -> str:
    rows: list[tuple[str, str, str]] = []
    for check in checks(host):
        rows.append(("!" if check.fix else "ok", check.name, check.found))
        rows += [("", "", f"Fix: {check.fix}")] if check.fix else []
    return f"{format_table(rows)}\n\nThe best runtime here is {runtimes.choose('auto', host)}."


def as_json(host: Host) -> str:
    report = {
        "version": 1,
        "runtime": runtimes.choose("auto", host),
        "checks": [{**check._asdict(), "ok": not check.fix} for check in checks(host)],
        "host": dataclasses.asdict(host),
    }
    return json.dumps(report, indent=1)
