"""Boots under QEMU, with real firmware and a software TPM. No test here has TDX or SEV-SNP."""

import dataclasses
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from duckseal.attest.trust import Trust, load_trust
from duckseal.base.errors import DucksealError
from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.build.vm import image, initrd, kernel
from duckseal.deploy.run.vm import qemu
from duckseal.owner.folder import Owner
from scripts.loopback.measured_boot import software_tpm
from scripts.loopback.quoting_stand_in import FIRMWARE, StandIn, serve_quotes
from tests.harness.servers import deploy
from tests.harness.waiting import wait_until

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


@contextmanager
def bare_qemu(server, for_qemu=()):
    """Without a launcher, as in a cloud. The guest's two ports are forwarded from the server's address and the next."""
    plan = BuildRecord.load(server.home / "duckseal.lock").plan
    listen = plan.settings.server.address
    with Path("blank").open("ab") as disk:
        disk.truncate(1 << 30)
    with ExitStack() as held:
        placement = qemu.Placement("vm", False, listen, listen.port + 1, Path("blank").absolute())
        command = qemu.command(plan, server.home, placement, held)
        yield lambda: held.enter_context(started([*command, *for_qemu], server.home))


@contextmanager
def started(command, folder):
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as machine:
        try:
            yield machine
        finally:
            machine.kill()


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
    with software_tpm() as tpm, bare_qemu(server, tpm.for_qemu) as start:
        start()
        wait_until(lambda: time.sleep(0.5) or [pcr for pcr, _ in tpm.events()][-EXIT_EVENTS:] == [5, 5], 300)
        assert tpm.as_tdx() == computed


@pytest.mark.only_in("vm")
@pytest.mark.parametrize("changed", [None, image.INITRD, image.KERNEL])
def test_amds_firmware_boots_only_what_the_launch_digest_has(tmp_path, changed):
    server, serial = deploy(tmp_path, "vm"), tmp_path / "serial"
    serial.touch()
    with bare_qemu(server, ["-serial", f"file:{serial}"]) as start:
        if changed:  # The hashes are fixed by now.
            with (server.home / changed).open("ab") as file:
                file.write(bytes(4))
        start()
        deadline = time.monotonic() + 60
        while b"EFI stub" not in serial.read_bytes() and time.monotonic() < deadline:
            time.sleep(0.5)
        assert (b"EFI stub" in serial.read_bytes()) == (changed is None)
