"""Writes the files that a virtual machine boots from, and computes its measurement."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from duckseal.attest.measurement import SNP, TDX, Measurement
from duckseal.base.errors import DucksealError
from duckseal.deploy.build.vm import boot_disk, debian, initrd, kernel, registers
from duckseal.deploy.build.vm.pe import UefiProgram
from duckseal.deploy.plan.planner import Plan
from duckseal.deploy.plan.virtual_machines import IMAGE_FILES

FIRMWARE, DISK, KERNEL, INITRD, ARGUMENTS = IMAGE_FILES
# SNPActive, and no other feature.
SNP_GUEST_FEATURES = 0x1


def require_loadable(programs: Mapping[str, Path]) -> None:
    """A guest has no console on which to say that it lacks a library."""
    with tempfile.TemporaryDirectory(prefix="duckseal-") as name:
        folder = Path(name)
        for library, content in initrd.system_libraries().items():
            (folder / library).write_bytes(content)
        for program, path in programs.items():
            shutil.copy(path, folder / program)
        (folder / initrd.LOADER).chmod(0o700)
        for program in programs:
            command = [f"{name}/{initrd.LOADER}", "--library-path", name, "--list", f"{name}/{program}"]
            done = subprocess.run(command, capture_output=True, text=True, check=False, env={})
            outside = [line.strip() for line in done.stdout.splitlines() if "=>" in line and name not in line]
            if done.returncode != 0 or outside:
                raise DucksealError(
                    f"{program} needs a library that the image lacks: {', '.join(outside) or done.stderr.strip()}. "
                    "Install duckseal's wheel, or build it on Debian 12 or 13."
                )


def write_tdx_disk(folder: Path, linux: bytes, ramdisk: bytes, arguments: str) -> Measurement:
    sections = {".cmdline": arguments.encode(), ".initrd": ramdisk, ".linux": linux}
    unified = UefiProgram(debian.only_file_of(debian.STUB)).with_sections(sections)
    disk = boot_disk.make(unified.content)
    (folder / DISK).write_bytes(disk.content)
    return Measurement.of(TDX, *registers.of_boot(disk, unified))


def snp_measurement(folder: Path, cpus: int, cpu_type: str) -> Measurement:
    from sevsnpmeasure import guest, vcpu_types

    firmware, linux, ramdisk = (str(folder / name) for name in (FIRMWARE, KERNEL, INITRD))
    arguments, signature = (folder / ARGUMENTS).read_text(), vcpu_types.CPU_SIGS[cpu_type]
    return Measurement.of(
        SNP, guest.snp_calc_launch_digest(cpus, signature, firmware, linux, ramdisk, arguments, SNP_GUEST_FEATURES, "")
    )


def write(plan: Plan, folder: Path, programs: Mapping[str, Path]) -> Measurement:
    server = plan.settings.server
    assert server is not None
    linux, ramdisk, arguments = kernel.load().program, initrd.make(plan, programs), " ".join(kernel.ARGUMENTS)
    if server.vm == TDX:
        (folder / FIRMWARE).write_bytes(debian.only_file_of(debian.TDX_FIRMWARE))
        return write_tdx_disk(folder, linux, ramdisk, arguments)
    files = {FIRMWARE: debian.only_file_of(debian.SNP_FIRMWARE), KERNEL: linux, INITRD: ramdisk}
    for name, content in (files | {ARGUMENTS: arguments.encode()}).items():
        (folder / name).write_bytes(content)
    assert server.cpu_type is not None
    return snp_measurement(folder, plan.threads, server.cpu_type)
