"""Runs a launch in the foreground, and explains Gramine's failures."""

import os
import re
import resource
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Sequence

from duckseal.deploy.launch import Launch
from duckseal.processes import die_with_parent, exit_status

FAILURES = {
    r"Cannot open /dev/sgx": "The SGX device is missing or closed to you. `duckseal doctor` says which, and the fix.",
    r"AESM service": "The quoting service does not answer. Run `sudo systemctl start aesmd`, and check its PCCS.",
    r"EDMM feature was requested": "This host has no EDMM. Set edmm = false and build again.",
    r"no available TCS": "The enclave ran out of threads. Set threads in duckseal.toml, not in SQL, and build again.",
    r"(?i)out.of.memory|failed to allocate memory|Allocation of EPC|bad_alloc|Cannot allocate memory": (
        "The enclave ran out of memory. Raise memory or lower threads in duckseal.toml, and build again."
    ),
    r"(?i)hash of|trusted file|Accessing file.*denied": (
        "A trusted file is not the one that was measured. Run `duckseal build` again."
    ),
    r"Initializing enclave failed": "The signature does not fit this Gramine or manifest. Run `duckseal build` again.",
}


def diagnose(log: str, status: int) -> str | None:
    """The cause and fix for what Gramine logged before it ended with `status`."""
    for pattern, advice in FAILURES.items():
        if re.search(pattern, log):
            return advice
    if status == 128 + signal.SIGKILL:
        return "It was killed. If you did not do that, the host ran out of memory: lower memory and build again."
    return None


def run(launch: Launch, arguments: Sequence[str] = ()) -> int:
    """Passes on signals and returns the exit status. Gramine's log is the one stream that is watched."""
    watched = launch.runtime != "native"
    is_server = launch.plan.settings.server is not None

    def prepare() -> None:
        die_with_parent()
        # DuckDB's memory_limit does not cover everything. In an enclave the rest fails cleanly at the enclave's size;
        # elsewhere this limit does the same, where the kernel would kill the server instead.
        if is_server and launch.runtime != "sgx" and (size := launch.plan.settings.memory):
            resource.setrlimit(resource.RLIMIT_AS, (size, size))

    process = subprocess.Popen(
        [*launch.command, *arguments],
        cwd=launch.folder,
        env=launch.environment,
        stderr=subprocess.PIPE if watched else None,
        # Under Gramine a Ctrl-C from the terminal would kill a server instead of draining it.
        start_new_session=is_server,
        preexec_fn=prepare,
    )

    def forward(number: int, _frame: object) -> None:
        if is_server:
            process.send_signal(signal.SIGTERM)
        elif number != signal.SIGINT or not _is_in_foreground():  # The terminal has sent it to both of us.
            process.send_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, forward)
    log: deque[bytes] = deque(maxlen=200)
    for line in process.stderr or ():
        log.append(line)
        sys.stderr.buffer.write(line)
        sys.stderr.flush()
    status = exit_status(process.wait())
    if watched and status != 0 and (advice := diagnose(b"".join(log).decode(errors="replace"), status)):
        print(f"duckseal: {advice}", file=sys.stderr)
    return status


def _is_in_foreground() -> bool:
    for descriptor in (0, 1, 2):
        if os.isatty(descriptor):
            try:
                return os.tcgetpgrp(descriptor) == os.getpgrp()
            except OSError:
                return False
    return False
