"""QEMU's command line. Its paths are relative to the deployment's folder."""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from duckseal.attest.measurement import SNP, TDX
from duckseal.base.processes import in_memory
from duckseal.base.sizes import MIB
from duckseal.deploy.build.vm import image
from duckseal.deploy.plan import virtual_machines
from duckseal.deploy.plan.addresses import Address
from duckseal.deploy.plan.planner import Plan
from duckseal.deploy.plan.virtual_machines import LINK_PORT, SERVER_PORT

# Where the quote generation service listens unless it has a Unix socket.
_QUOTE_SERVICE_BY_VSOCK = {"type": "vsock", "cid": "2", "port": "4050"}
# Where AMD's firmware looks for the hashes of what it may boot: a page, and the table's place in it.
_HASHES_PAGE, _HASHES_OFFSET = 0x810000, 0xC00
# QEMU says this of the names by which the firmware finds what to boot.
NEEDLESS_WARNING = 'should be prefixed with "opt/"'


@dataclass(frozen=True)
class Placement:
    """What the host decides about a machine. None of it is measured."""

    # "tdx" or "snp", or "vm" for a machine that hides nothing.
    runtime: str
    has_kvm: bool
    listen: Address
    link_port: int
    scratch_disk: Path


def _confidential(plan: Plan, runtime: str) -> list[str]:
    assert plan.settings.server is not None
    machine = ["-machine", "confidential-guest-support=guest,kernel-irqchip=split"]
    if runtime == TDX:
        socket = virtual_machines.QUOTE_SERVICE
        service = {"type": "unix", "path": str(socket)} if socket.exists() else _QUOTE_SERVICE_BY_VSOCK
        guest = {"qom-type": "tdx-guest", "id": "guest", "quote-generation-socket": service}
        return [*machine, "-object", json.dumps(guest), "-cpu", "host"]
    guest_options = "sev-snp-guest,id=guest,cbitpos=51,reduced-phys-bits=1,kernel-hashes=on"
    return [*machine, "-object", guest_options, "-cpu", str(plan.settings.server.cpu_type)]


def _as_amds_processor_would(folder: Path, held: ExitStack) -> list[str]:
    """Without SEV-SNP, `-kernel` gives the firmware no hashes, and an older QEMU changes the kernel's header."""
    from sevsnpmeasure.sev_hashes import SevHashes

    arguments = (folder / image.ARGUMENTS).read_text()
    hashes = SevHashes(str(folder / image.KERNEL), str(folder / image.INITRD), arguments)
    page = held.enter_context(in_memory("hashes", hashes.construct_page(_HASHES_OFFSET)))
    terminated = held.enter_context(in_memory("arguments", f"{arguments}\0".encode()))
    words = ["-device", json.dumps({"driver": "loader", "file": str(page), "addr": _HASHES_PAGE, "force-raw": True})]
    for name, file in (("kernel", image.KERNEL), ("initrd", image.INITRD), ("cmdline", terminated)):
        words += ["-fw_cfg", f"name=etc/boot/{name},file={file}"]
    return words


def command(plan: Plan, folder: Path, placement: Placement, held: ExitStack) -> list[str]:
    """`held` takes the files that must last until QEMU has started."""
    is_confidential = placement.runtime in (TDX, SNP)

    def device(kind: str, **options: object) -> list[str]:
        """A confidential guest shares only the buffers that it chooses. An option ROM would be the host's code."""
        common = {"disable-legacy": "on", "iommu_platform": is_confidential, "romfile": ""}
        return ["-device", json.dumps({"driver": f"virtio-{kind}-pci", **common, **options})]

    def disk(name: str, path: object, **options: object) -> list[str]:
        return ["-blockdev", json.dumps({"driver": "file", "node-name": name, "filename": str(path), **options})]

    words = [virtual_machines.QEMU, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"]
    words += ["-machine", "q35,smm=off,vmport=off,dump-guest-core=off", "-accel", "kvm" if placement.has_kvm else "tcg"]
    words += ["-smp", str(plan.threads), "-m", f"{virtual_machines.memory_of_machine(plan.settings) // MIB}M"]
    words += (
        _confidential(plan, placement.runtime) if is_confidential else ["-cpu", "host" if placement.has_kvm else "max"]
    )
    words += ["-bios", image.FIRMWARE]
    if plan.settings.vm == TDX:
        words += [*disk("boot", image.DISK, **{"read-only": True}), *device("blk", drive="boot", bootindex=0)]
    elif is_confidential:
        words += ["-kernel", image.KERNEL, "-initrd", image.INITRD, "-append", (folder / image.ARGUMENTS).read_text()]
    else:
        words += _as_amds_processor_would(folder, held)
    words += disk("scratch", placement.scratch_disk, discard="unmap")
    words += device("blk", drive="scratch", werror="report")
    # The guest reaches nothing. Only these two ports reach it.
    forwards = {placement.listen: SERVER_PORT, Address("127.0.0.1", placement.link_port): LINK_PORT}
    rules = "".join(f",hostfwd=tcp:{address}-:{port}" for address, port in forwards.items())
    return [*words, "-netdev", f"user,id=network,restrict=on,ipv6=off{rules}", *device("net", netdev="network")]
