"""Runs a launch in the foreground, and starts a server again after a crash."""

import os
import resource
import selectors
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress

from duckseal.base.processes import die_with_parent, exit_status
from duckseal.deploy.plan.diagnosis import diagnose, explain
from duckseal.deploy.run import monitor
from duckseal.deploy.run.cancels import CancelRelay
from duckseal.deploy.run.launch import Launch

# A load balancer needs time to notice a crash, or it would send clients to a server that is back and locked. Gramine
# takes longer than this to load, so it is started at once.
NATIVE_RESTART_SECONDS = 1
_LISTENING = b"duckseal: listening on "


def run(launch: Launch, arguments: Sequence[str] = ()) -> int:
    """Passes on signals and returns the exit status."""
    if launch.plan.settings.server is None:
        return _run_shell(launch, arguments)
    runs, address = monitor.Runs(), launch.network.monitor
    with monitor.serving(address, launch, runs) if address else nullcontext():
        return _run_server(launch, runs)


def _on_signals(handle: Callable[[int], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(number, lambda received, _frame: handle(received))


def _relay(process: subprocess.Popen[bytes], cancels: CancelRelay | None) -> Iterator[bytes]:
    """Copies the process's pipes to our own streams, and yields each line, apart from those that `cancels` takes."""
    with selectors.DefaultSelector() as selector:
        for pipe, ours in ((process.stdout, sys.stdout), (process.stderr, sys.stderr)):
            if pipe is not None:
                selector.register(pipe, selectors.EVENT_READ, (ours, bytearray()))
        while selector.get_map():
            for key, _ in selector.select():
                ours, unfinished = key.data
                if not (more := os.read(key.fd, 1 << 16)):
                    selector.unregister(key.fileobj)
                *lines, unfinished[:] = bytes(unfinished + (more or (b"\n" if unfinished else b""))).split(b"\n")
                if cancels is not None:
                    lines = [line for line in lines if not cancels.take(line)]
                    more = b"".join(line + b"\n" for line in lines)
                ours.buffer.write(more)
                ours.flush()
                yield from lines


def _watch(launch: Launch, process: subprocess.Popen[bytes], cancels: CancelRelay | None = None) -> tuple[int, bool]:
    """Returns the exit status, and whether the process got as far as listening."""
    log: deque[str] = deque(maxlen=200)
    has_listened = False
    for line in _relay(process, cancels):
        has_listened = has_listened or line.startswith(_LISTENING)
        log.append(line.decode(errors="replace"))
        if note := explain(log[-1]):
            print(f"duckseal: {note}", file=sys.stderr, flush=True)
    status = exit_status(process.wait())
    if launch.runtime != "native" and not launch.is_vm and status != 0 and (advice := diagnose("\n".join(log), status)):
        print(f"duckseal: {advice}", file=sys.stderr, flush=True)
    return status, has_listened


def _run_shell(launch: Launch, arguments: Sequence[str]) -> int:
    with subprocess.Popen(
        [*launch.command, *arguments],
        cwd=launch.folder,
        env=launch.environment,
        stderr=None if launch.runtime == "native" else subprocess.PIPE,  # Gramine's log.
        preexec_fn=die_with_parent,
    ) as process:

        def forward(number: int) -> None:
            if number != signal.SIGINT or not _is_in_foreground():  # The terminal has sent it to both of us.
                process.send_signal(number)

        _on_signals(forward)
        return _watch(launch, process)[0]


def limit_server(launch: Launch) -> None:
    die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold keys and data.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # DuckDB's memory_limit does not cover everything. In an enclave the rest fails cleanly at the enclave's size;
    # elsewhere this limit does the same, where the kernel would kill the server instead. A guest sets its own.
    if launch.runtime != "sgx" and not launch.is_vm and (size := launch.plan.settings.memory):
        resource.setrlimit(resource.RLIMIT_AS, (size, size))


def _run_server(launch: Launch, runs: monitor.Runs) -> int:
    """A server that never came to listen would fail the same way again, so that ends the launcher."""
    cancels = CancelRelay(launch.network.peers)
    is_stopping = False
    process: subprocess.Popen[bytes] | None = None

    def stop(number: int = 0) -> None:
        nonlocal is_stopping
        is_impatient, is_stopping = is_stopping and number == signal.SIGINT, True
        if process is not None:
            process.send_signal(signal.SIGKILL if is_impatient else signal.SIGTERM)
        if number == signal.SIGINT and not is_impatient:
            with suppress(OSError):  # Not `print`, which this may have interrupted.
                os.write(2, b"duckseal: stopping. Running queries have 30 seconds, unless you press Ctrl-C again.\n")

    _on_signals(stop)
    while True:
        process = subprocess.Popen(
            launch.command,
            cwd=launch.folder,
            env=launch.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # Under Gramine a Ctrl-C from the terminal would kill a server instead of draining it.
            start_new_session=True,
            preexec_fn=lambda: limit_server(launch),
        )
        with process:
            if is_stopping:
                stop()
            runs.pid = process.pid
            status, has_listened = _watch(launch, process, cancels)
            runs.pid = None
        if is_stopping:
            return 0 if status == 128 + signal.SIGTERM else status  # It had no handler yet, and so no keys.
        was_killed_again = runs.restarts > 0 and status == 128 + signal.SIGKILL  # That it can start is known.
        if status == 0 or not (has_listened or was_killed_again):
            return status
        print(f"duckseal: the server ended with status {status}. Starting it again, locked.", flush=True)
        if launch.runtime == "native":
            time.sleep(NATIVE_RESTART_SECONDS)
        if is_stopping:
            return 0
        runs.restarts += 1


def _is_in_foreground() -> bool:
    for descriptor in (0, 1, 2):
        if os.isatty(descriptor):
            try:
                return os.tcgetpgrp(descriptor) == os.getpgrp()
            except OSError:
                return False
    return False
