"""What a confidential virtual machine needs of its host, and what it adds to a plan."""

import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from duckseal.attest.measurement import HARDWARE_NAMES, SNP, TDX
from duckseal.base.sizes import GIB, MIB
from duckseal.deploy.plan.settings import Settings

HARDWARE = (TDX, SNP)
# The same machine without that hardware. It hides nothing from its host.
ORDINARY = "vm"
RUNTIMES = (ORDINARY, *HARDWARE)
# QEMU's names. The first runs on every processor that has SEV-SNP.
CPU_TYPES = ("EPYC-v4", "EPYC-Milan", "EPYC-Genoa", "EPYC-Turin")
# Those that a deployment may have for its machine to boot from.
IMAGE_FILES = ("firmware.fd", "disk.raw", "vmlinuz", "initrd", "cmdline")
# A guest has these whatever `listen` says, which is where QEMU forwards from.
SERVER_PORT, LINK_PORT, GATEWAY_PORT = 5433, 5434, 5435
QEMU = "qemu-system-x86_64"
HOW_TO_GET_QEMU = "Run: sudo apt-get install qemu-system-x86"
QUOTE_SERVICE = Path("/var/run/tdx-qgs/qgs.socket")
# For duckseal as one program among others in a confidential guest.
IN_OTHER_IMAGE = {
    "TDX": 'No client can attest a server here. Boot such a machine from the image of a server with vm = "tdx".',
    "SEV-SNP": "No client can attest a server here. A cloud's SEV-SNP report does not cover the image, so rent TDX, or "
    'run a server with vm = "snp" on bare metal.',
}
_QEMU_OBJECTS = {TDX: "tdx-guest", SNP: "sev-snp-guest"}
_LEAST_VERSIONS = {TDX: ("6.16", "10.1"), SNP: ("6.11", "9.1")}
# The kernel, the image's files and init.
_GUEST_MEMORY = 256 * MIB
_LARGEST_BOUNCE_BUFFER = GIB


@dataclass(frozen=True)
class Hypervisor:
    # The hardware that QEMU can use. None without QEMU.
    in_qemu: list[str] | None = None
    has_kvm: bool = False
    # The hardware that the kernel offers to guests.
    in_kernel: list[str] = field(default_factory=list)
    has_quote_service: bool = False

    def what_is_missing(self, runtime: str) -> str | None:
        if self.in_qemu is None:
            return f"QEMU is not on PATH. {HOW_TO_GET_QEMU}"
        if runtime == ORDINARY:
            return None
        name, (linux, qemu) = HARDWARE_NAMES[runtime], _LEAST_VERSIONS[runtime]
        if runtime not in self.in_kernel:
            return (
                f"This host offers no {name} to guests. That takes the processor, the BIOS's switch and Linux {linux}."
            )
        if not self.has_kvm:
            return "You may not open /dev/kvm. Run `sudo usermod -aG kvm $USER` and log in again."
        return None if runtime in self.in_qemu else f"This QEMU has no {name}. Install QEMU {qemu} or later."


def hardware_in_qemu() -> list[str] | None:
    if shutil.which(QEMU) is None:
        return None
    objects = subprocess.run([QEMU, "-object", "help"], capture_output=True, text=True, check=False).stdout.split()
    return [hardware for hardware, name in _QEMU_OBJECTS.items() if name in objects]


def memory_of_machine(settings: Settings) -> int:
    """The server's, and the guest's own: with some margin, what Linux takes to keep track of pages and for its I/O."""
    memory = settings.memory or 0
    own = _GUEST_MEMORY + memory // 40 + min(memory // 14, _LARGEST_BOUNCE_BUFFER)
    return memory + -(-own // (64 * MIB)) * 64 * MIB
