"""OpenSSH's server on loopback, for the user who runs the tests, with keys and settings of its own."""

import getpass
import os
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from duckseal.base.processes import die_with_parent
from tests.harness.needs import require, sshd

HOST = "pushed-to"


def _serve(listener, command, log, servers):
    """As inetd would, so that no daemon is left if the tests are killed."""
    with suppress(OSError):
        while True:
            with listener.accept()[0] as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                servers.append(
                    subprocess.Popen(command, stdin=client, stdout=client, stderr=log, preexec_fn=die_with_parent)
                )


@contextmanager
def running(folder):
    """Yields a file of settings for ssh, with which the name HOST leads there. Logins begin in `folder`/home."""
    require("sshd", "rsync")
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    if os.geteuid() == 0:  # For root, sshd insists on the empty folder that its service would make.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    (folder / "home").mkdir()
    (folder / "known_hosts").write_text(f"{HOST} {(folder / 'host.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\nUsePAM no\nUseDNS no\n"
        f"AuthenticationMethods publickey\nPermitUserRC no\nSetEnv HOME={folder}/home\n"
        f'ForceCommand cd {folder}/home && eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    servers = []
    with socket.create_server(("127.0.0.1", 0)) as listener, (folder / "sshd.log").open("w") as log:
        (folder / "ssh config's").write_text(
            f"HostName 127.0.0.1\nPort {listener.getsockname()[1]}\nUser {getpass.getuser()}\nHostKeyAlias {HOST}\n"
            f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"
            f"UserKnownHostsFile {folder}/known_hosts\nKexAlgorithms curve25519-sha256\n"
        )
        command = [sshd(), "-i", "-e", "-f", folder / "sshd_config"]
        threading.Thread(target=_serve, args=(listener, command, log, servers), daemon=True).start()
        try:
            yield folder / "ssh config's"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            for server in servers:
                server.kill()
                server.wait()
