"""A virtual machine that no launcher has started."""

import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.run.vm import qemu


@contextmanager
def bare_qemu(server, changed=lambda command: command):
    """As in a cloud, the guest's two ports are the server's address and the next. Its disk is the file "blank"."""
    plan = BuildRecord.load(server.home / "duckseal.lock").plan
    listen = plan.settings.server.address
    with Path("blank").open("ab") as disk:
        disk.truncate(1 << 30)
    with ExitStack() as held:
        placement = qemu.Placement("vm", False, listen, listen.port + 1, Path("blank").absolute())
        command = changed(qemu.command(plan, server.home, placement, held))
        with subprocess.Popen(command, cwd=server.home, stderr=subprocess.DEVNULL) as machine:
            try:
                yield machine
            finally:
                machine.kill()
