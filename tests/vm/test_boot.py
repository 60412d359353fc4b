"""Boots under QEMU, with real firmware and a software TPM. No test here has TDX or SEV-SNP."""

import dataclasses
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from duckseal.attest.trust import Trust, load_trust
from duckseal.base.errors import DucksealError
from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.build.vm import boot_disk, debian, image, initrd, kernel
from duckseal.deploy.build.vm.pe import UefiProgram
from duckseal.owner.folder import Owner
from scripts.loopback.measured_boot import software_tpm
from scripts.loopback.quoting_stand_in import FIRMWARE, StandIn, serve_quotes
from tests.harness.servers import deploy
from tests.harness.waiting import wait_until
from tests.vm.machines import bare_qemu

pytestmark = pytest.mark.needs("qemu", "swtpm", "debian packages", "pinned openssl")
EXIT_EVENTS = 2


@contextmanager
def measured(server, for_qemu=()):
    """The server's quote has what its boot has measured, and not what the build has computed."""
    stand_in = StandIn(server.folder, is_tdx=True)
    Owner(server.owner).expect(load_trust(server.owner, Trust(tdx_firmware=(FIRMWARE,))))
    server.trust = Trust(root_ca=stand_in.root, collateral=stand_in.collateral)
    with software_tpm() as tpm:
        server.environment |= serve_quotes(Path("quotes"), lambda data: stand_in.tdx_quote(tpm.as_tdx().digests, data))
        server.run_options = ["--", *tpm.for_qemu, *for_qemu]
        with server.running():
            yield tpm


def test_a_boot_measures_what_the_build_computed_and_the_owner_unlocks_it(tmp_path):
    server = deploy(tmp_path, "vm", 'vm = "tdx"')
    with measured(server, ["-serial", f"file:{tmp_path}/serial"]) as tpm:
        assert tpm.as_tdx() == BuildRecord.load(server.home / "duckseal.lock").measurement
        server.unlock()
        with server.connect("ana") as connection:
            assert connection.execute("SELECT count(*) FROM people WHERE id < 7").fetchall() == [(7,)]
        assert "id < 7" in server.records()[-1]["sql"]
        assert server.stop() == 0
    assert "stopped; the keys are wiped" in server.log
    assert b"Linux" not in Path("serial").read_bytes() and b"duckseal" not in Path("serial").read_bytes()


@pytest.mark.only_in("vm")
def test_a_kernel_argument_that_the_host_adds_is_measured_and_gets_no_keys(tmp_path):
    server = deploy(tmp_path, "vm", 'vm = "tdx"')
    added = ["-smbios", "type=11,value=io.systemd.stub.kernel-cmdline-extra=init_on_free=0"]
    with measured(server, added), pytest.raises(DucksealError, match="not the expected tdx:"):
        server.unlock()


@pytest.mark.only_in("vm")
@pytest.mark.parametrize("changed", ["initrd", "argument", "setting"])
def test_a_changed_image_has_another_measurement_which_is_computed_too(tmp_path, changed):
    server = deploy(tmp_path, "vm", 'vm = "tdx"')
    record = BuildRecord.load(server.home / "duckseal.lock")
    plan = dataclasses.replace(record.plan, memory_limit=record.plan.memory_limit + (changed == "setting"))
    ramdisk = initrd.make(plan, {name: server.home / "runtime" / name for name in record.binaries})
    ramdisk += bytes(4 * (changed == "initrd"))
    arguments = " ".join([*kernel.ARGUMENTS, *(["quiet"] if changed == "argument" else [])])
    computed = image.write_tdx_disk(server.home, kernel.load().program, ramdisk, arguments)
    assert computed != record.measurement
    with software_tpm() as tpm, bare_qemu(server, lambda command: [*command, *tpm.for_qemu]):
        wait_until(lambda: time.sleep(0.5) or [pcr for pcr, _ in tpm.events()][-EXIT_EVENTS:] == [5, 5], 300)
        assert tpm.as_tdx() == computed


def without(command, part):
    (place,) = (number for number, word in enumerate(command) if part in word)
    return command[: place - 1] + command[place + 1 :]


def with_file(command, name, content):
    Path(name).write_bytes(content)
    return [*command, "-fw_cfg", f"name=etc/boot/{name},file={Path(name).absolute()}"]


def replaced(command, name, content):
    return with_file(without(command, f"etc/boot/{name}"), name, content)


def unified(home):
    sections = {".initrd": (home / image.INITRD).read_bytes(), ".linux": (home / image.KERNEL).read_bytes()}
    return UefiProgram(debian.only_file_of(debian.STUB)).with_sections(sections).content


def from_disk(command, home):
    Path("other.raw").write_bytes(boot_disk.make(unified(home)).content)
    for name in ("kernel", "initrd", "cmdline"):
        command = without(command, f"etc/boot/{name}")
    return [*command, "-drive", f"file={Path('other.raw').absolute()},format=raw,if=virtio"]


SWAPS = {
    "nothing": lambda command, home: command,
    "initrd": lambda command, home: replaced(command, "initrd", (home / image.INITRD).read_bytes() + bytes(4)),
    "kernel": lambda command, home: replaced(command, "kernel", (home / image.KERNEL).read_bytes() + bytes(4)),
    "arguments": lambda command, home: replaced(command, "cmdline", b"quiet\0"),
    "no arguments": lambda command, home: without(command, "etc/boot/cmdline"),
    "a shim": lambda command, home: with_file(command, "shim", unified(home)),
    "a disk": from_disk,
}


@pytest.mark.only_in("vm")
@pytest.mark.parametrize("swap", SWAPS)
def test_amds_firmware_boots_only_what_the_launch_digest_has(tmp_path, swap):
    """The hashes, which the digest covers, stay the same in each case."""
    server, serial = deploy(tmp_path, "vm"), tmp_path / "serial"
    serial.touch()
    with bare_qemu(server, lambda command: [*SWAPS[swap](command, server.home), "-serial", f"file:{serial}"]):
        deadline = time.monotonic() + 45
        while b"EFI stub" not in serial.read_bytes() and time.monotonic() < deadline:
            time.sleep(0.5)
        assert (b"EFI stub" in serial.read_bytes()) == (swap == "nothing")
