"""Debian's kernel, with the few modules and the arguments that a guest has."""

import functools
import lzma
import re
from dataclasses import dataclass

from duckseal.deploy.build.vm import debian

ARGUMENTS = (
    # The host can neither read nor type.
    "console=null",
    "8250.nr_uarts=0",
    "sysctl.kernel.sysrq=0",
    # The host writes ACPI's code, which would run in the kernel. SEV-SNP does not even measure it.
    "initcall_blacklist=acpi_init",
    # A lock's keys would otherwise stay in freed pages.
    "init_on_free=1",
    # Nothing replaces the kernel or reads its memory.
    "lockdown=confidentiality",
    "sysctl.kernel.kexec_load_disabled=1",
    "nohibernate",
    # The firmware keeps its variables with the host, and runs no more once the kernel does.
    "efi=noruntime",
    # The host can inject the interrupt of 32-bit system calls.
    "ia32_emulation=0",
    # Randomness comes from the CPU, and none from the host.
    "random.trust_cpu=on",
    "random.trust_bootloader=off",
    "oops=panic",
    "panic=-1",
    "rdinit=/lib/init",
)
# NVMe and FUSE are built in. sev-guest needs AES-GCM, and does not name it as a dependency.
_MODULES = ("virtio_net", "gve", "virtio_blk", "ghash-generic", "gcm", "tdx-guest", "sev-guest")


@dataclass(frozen=True)
class Kernel:
    program: bytes
    # By name, each after those that it needs.
    modules: dict[str, bytes]


@functools.cache
def load() -> Kernel:
    files = debian.files_of(debian.KERNEL)
    modules: dict[str, bytes] = {}

    def add(name: str) -> None:
        module = lzma.decompress(files[f"{name}.ko.xz"])
        needs = re.search(rb"\0depends=([^\0]*)", module)
        for needed in filter(None, needs[1].decode().split(",") if needs else []):
            add(needed)
        modules[name] = module

    for name in _MODULES:
        add(name)
    (program,) = (content for name, content in files.items() if name.startswith("vmlinuz"))
    return Kernel(program, modules)
