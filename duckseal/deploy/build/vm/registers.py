"""What TDX's RTMR1 and RTMR2 hold once OVMF, or Google Cloud's build of it, has booted the disk."""

import hashlib
from collections.abc import Iterable

from duckseal.deploy.build.vm.boot_disk import BootDisk
from duckseal.deploy.build.vm.pe import UefiProgram

# Those that the image has, in the order in which systemd's stub 257 measures them.
_MEASURED_SECTIONS = (".linux", ".cmdline", ".initrd", ".sbat")


def _digest(content: bytes) -> bytes:
    return hashlib.sha384(content).digest()


def extended(digests: Iterable[bytes]) -> bytes:
    register = bytes(48)
    for digest in digests:
        register = _digest(register + digest)
    return register


def firmware_events(table: bytes, image: bytes, kernel: bytes) -> list[bytes]:
    """For RTMR1. It takes the digests of the partition table and of the two programs."""
    return [
        _digest(b"Calling EFI Application from Boot Option"),
        _digest(bytes(4)),  # A separator.
        table,
        image,
        kernel,
        _digest(b"Exit Boot Services Invocation"),
        _digest(b"Exit Boot Services Returned with Success"),
    ]


def of_boot(disk: BootDisk, image: UefiProgram) -> tuple[bytes, bytes]:
    sections = {name: image.section(name) or b"" for name in _MEASURED_SECTIONS}
    kernel = UefiProgram(sections[".linux"])
    first = firmware_events(_digest(disk.measured_table), image.authenticode(), kernel.authenticode())
    by_stub = [part for name, content in sections.items() for part in (f"{name}\0".encode(), content)]
    by_kernel = [f"{sections['.cmdline'].decode()}\0".encode("utf-16-le"), sections[".initrd"]]
    return extended(first), extended(map(_digest, (*by_stub, *by_kernel)))
