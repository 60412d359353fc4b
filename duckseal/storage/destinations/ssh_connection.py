"""One login to a host, on which scripts and rsync run. The system's ssh decides about host keys and identities.

The scripts are constants. The folder's name reaches them in base64, and the files' names on their standard input, so no
shell ever parses what a user or a dataset has named.
"""

import base64
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.base.processes import die_with_parent
from duckseal.storage.destinations.ssh_address import SshAddress

# The host is not trusted, so it gets no agent, display or port, whatever ~/.ssh/config grants to a login.
_OPTIONS = (
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "RequestTTY=no",
    "RemoteCommand=none",
    "ControlPersist=no",
    "ConnectTimeout=30",
    "ServerAliveInterval=30",
)
# What a login script prints comes before it.
_BEGINS = "duckseal-begins"
_SSH_FAILED = 255
_CHECK_HOST = "for tool in rsync flock sha256sum; do command -v $tool >/dev/null || echo $tool; done"


def _last_words(output: bytes) -> str:
    """The host chooses this text, so it may not move the cursor."""
    text = " ".join(output.decode(errors="replace").split())
    return "".join(each if each.isprintable() else "?" for each in text[-500:]).rstrip(".") or "it gave no reason"


class SshConnection:
    def __init__(self, address: SshAddress, config: Path | None, socket: Path) -> None:
        self._address = address
        self._ssh = ["ssh", "-S", str(socket), *(word for option in _OPTIONS for word in ("-o", option))]
        self._ssh += ["-l", address.user] if address.user else []
        self._ssh += ["-F", str(config.absolute())] if config else []

    def _remote(self, script: str) -> str:
        folder = base64.b64encode(os.fsencode(self._address.folder)).decode()
        return shlex.join(["sh", "-ec", f"folder=$(echo {folder} | base64 -d); {script}", "sh"])

    def _command(self, script: str, *, is_login: bool = False) -> list[str]:
        sharing = f"ControlMaster={'yes' if is_login else 'no'}"
        return [*self._ssh, "-o", sharing, "--", self._address.host, self._remote(script)]

    def _failure(self, status: int, errors: bytes) -> DucksealError:
        if status == _SSH_FAILED:
            advice = f"Check that `ssh {self._address.host}` logs in; its port and key go in ~/.ssh/config."
            return DucksealError(f"Cannot reach {self._address}: {_last_words(errors)}. {advice}")
        advice = "Check the folder's permissions and free space there, and run the command again."
        return DucksealError(f"Cannot push to {self._address}: {_last_words(errors)}. {advice}")

    def _run(self, command: list[str], given: bytes) -> bytes:
        done = subprocess.run(command, input=given, capture_output=True, check=False, preexec_fn=die_with_parent)
        if done.returncode != 0:
            raise self._failure(done.returncode, done.stderr)
        return done.stdout

    def run(self, script: str, given: bytes = b"") -> bytes:
        """Returns what the script prints. It finds the folder's name in $folder."""
        output = self._run(self._command(f"echo {_BEGINS}; {script}"), given)
        return output.partition(f"{_BEGINS}\n".encode())[2]

    @contextmanager
    def holding(self, script: str, *, is_login: bool = False) -> Iterator[None]:
        """Runs the script, and keeps its shell until the block ends, or this process does."""
        command = self._command(f"{script}; echo {_BEGINS}; cat >/dev/null", is_login=is_login)
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, preexec_fn=die_with_parent
            ) as process,
        ):
            assert process.stdin is not None
            assert process.stdout is not None
            try:
                if not any(line.endswith(f"{_BEGINS}\n".encode()) for line in process.stdout):
                    status = process.wait()
                    errors.seek(0)
                    raise self._failure(status, errors.read())
                yield
            finally:
                process.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(2)
                process.kill()

    def send(self, local: Path, names: bytes, temporary: str) -> None:
        """rsync writes each file in the folder `temporary`, and renames it. Of a rotated one it sends only the end."""
        # rsync splits this itself, and takes a doubled quote for one.
        ssh = " ".join("'" + word.replace("'", "''") + "'" for word in (*self._ssh, "-o", "ControlMaster=no"))
        host = f"[{self._address.host}]" if ":" in self._address.host else self._address.host
        remote = self._remote(f'cd "$folder"; mkdir -p {temporary}; exec rsync "$@"')
        options = ["--files-from=-", "--from0", "--ignore-times", "--chmod=ugo=rwX", f"--temp-dir={temporary}"]
        places = [f"{local.absolute()}/", f"{host}:."]
        self._run(["rsync", *options, f"--rsh={ssh}", f"--rsync-path={remote}", "--", *places], names)


@contextmanager
def connected(address: SshAddress, config: Path | None) -> Iterator[SshConnection]:
    for program, package in (("ssh", "openssh-client"), ("rsync", "rsync")):
        if shutil.which(program) is None:
            raise DucksealError(f"A push to {address} needs {program} on this machine. Install {package}.")
    # Not in TMPDIR, which may be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="duckseal-ssh-", dir="/tmp") as private:
        connection = SshConnection(address, config, Path(private, "socket"))
        with connection.holding("true", is_login=True):
            if lacking := connection.run(_CHECK_HOST):
                raise DucksealError(
                    f"{address.host} lacks what a push needs: {_last_words(lacking)}. Install it there."
                )
            yield connection
