"""The process that stands for a server in a virtual machine. It prints the server's lines, passes on a request to stop,
and ends with the server's status, so its launcher treats it as it does any server. It takes one argument, in JSON.
"""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from duckseal.base.errors import DucksealError
from duckseal.base.processes import die_with_parent
from duckseal.base.sizes import MIB
from duckseal.deploy.build import build_record
from duckseal.deploy.plan import addresses
from duckseal.deploy.plan.addresses import Address
from duckseal.deploy.plan.virtual_machines import LINK_PORT, SERVER_PORT
from duckseal.deploy.run import child, launch
from duckseal.deploy.run.vm import qemu
from duckseal.deploy.run.vm.guest_link import GuestLink, HostServices

# A large confidential machine takes minutes to accept its memory.
_SECONDS_TO_BOOT, _SECONDS_TO_END = 900, 20
_LEAST_SCRATCH = 32 * MIB


@contextmanager
def _scratch_disk(path: Path) -> Iterator[int]:
    """A sparse file that may grow to 90% of the free space. It is kept, for the stores in it.

    QEMU inherits the descriptor with the file's lock, so a start waits for a machine that was killed to be gone.
    """
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "rb") as file:
        deadline = time.monotonic() + _SECONDS_TO_END
        if not _has_locked(file.fileno()):
            print(f"duckseal: waiting for the virtual machine that uses {path} to end.", flush=True)
        while not _has_locked(file.fileno()):
            if time.monotonic() > deadline:
                raise DucksealError(f"Another virtual machine uses {path}. Stop it, or listen on another port.")
            time.sleep(0.1)
        found = os.fstat(file.fileno())
        room = (found.st_blocks * 512 + shutil.disk_usage(path).free * 9 // 10) // MIB * MIB
        os.truncate(file.fileno(), max(room, found.st_size, _LEAST_SCRATCH))
        yield file.fileno()


def _has_locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _pass_on(lines: Iterable[str]) -> None:
    for line in lines:
        if qemu.NEEDLESS_WARNING not in line:
            print(line, end="", file=sys.stderr, flush=True)


@contextmanager
def _running(command: list[str], inherited: int) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
        pass_fds=[inherited],
        preexec_fn=die_with_parent,
    ) as machine:
        messages = threading.Thread(target=_pass_on, args=[machine.stderr])
        messages.start()
        try:
            yield machine
        finally:
            machine.kill()
            messages.join()


def _serve(address: Address, listen: Address, services: HostServices, is_running: Callable[[], bool]) -> int:
    link, deadline = GuestLink(address, services), time.monotonic() + _SECONDS_TO_BOOT
    is_stopping = False

    def stop(*_: object) -> None:
        nonlocal is_stopping
        is_stopping = True
        link.ask_to_stop()

    def log(line: str) -> None:
        print(line.replace(f"listening on 0.0.0.0:{SERVER_PORT}", f"listening on {listen}"), flush=True)

    signal.signal(signal.SIGTERM, stop)
    if not link.attach(lambda: not is_stopping and is_running() and time.monotonic() < deadline):
        if is_stopping:
            return 0
        raise DucksealError(
            f"No guest has answered at {address}. Check that the machine runs this image, with a network card that "
            "gets its address by DHCP, and that no firewall is between."
            if is_running()
            else "The virtual machine ended before its server began. `duckseal doctor` checks this host."
        )
    if is_stopping:
        link.ask_to_stop()
    if (status := link.serve(log)) is None:
        raise DucksealError("The virtual machine has gone.")
    return status


def _run(given: dict[str, Any]) -> int:
    stand_in = os.environ.get("DUCKSEAL_ATTESTATION_DIR")
    passes_cancels = launch.PASSES_CANCELS in os.environ
    ticket = Path(given["ticket"]).read_text()
    services = HostServices(given["gateway"], ticket, passes_cancels, Path(stand_in) if stand_in else None)
    if given["attach"]:
        server = Address(**given["attach"])
        return _serve(Address(server.host, server.port + LINK_PORT - SERVER_PORT), server, services, lambda: True)
    folder = Path.cwd()
    plan = build_record.BuildRecord.load(folder / build_record.NAME).plan
    assert plan.settings.server is not None
    listen = addresses.parse_ip(os.environ.get(launch.LISTEN, "")) or plan.settings.server.address
    if ":" in listen.host:
        raise DucksealError(f"QEMU forwards only IPv4, and so cannot listen on {listen}. Choose an IPv4 address.")
    link = Address("127.0.0.1", child.free_port())
    disk = plan.settings.spill_folder(folder) / f"duckseal-{listen.host}-{listen.port}.disk"
    placement = qemu.Placement(given["runtime"], given["has_kvm"], listen, link.port, disk)
    with ExitStack() as held:
        disks_lock = held.enter_context(_scratch_disk(disk))
        command = [*qemu.command(plan, folder, placement, held), *given["for_qemu"]]
        machine = held.enter_context(_running(command, disks_lock))
        return _serve(link, listen, services, lambda: machine.poll() is None)


if __name__ == "__main__":
    try:
        sys.exit(_run(json.loads(sys.argv[1])))
    except (DucksealError, OSError) as error:
        sys.exit(f"duckseal: {error}")
