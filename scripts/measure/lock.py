"""Times a server's start and its lock: `python -m scripts.measure.lock RUNTIME [--memory SIZE] [OPTIONS]`.

RUNTIME is sgx, or direct to try the script without the hardware. The server has all the memory that `duckseal plan`
gives it here. Other options go to `duckseal owner expect`, for a platform that is not up to date.

With EDMM a lock takes longest once the heap is in the enclave, since Gramine removes each of its pages before the next
program starts. So one lock comes at once, and one after that.
"""

import argparse
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from duckseal.base.processes import die_with_parent
from duckseal.base.sizes import format_size
from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.run.child import free_port
from scripts.loopback.commands import DUCKSEAL, play

LISTENS = "listening on"
IS_LOCKED = "the owner locked the server"
HAS_ITS_HEAP = "has been added to the enclave"
LABELS = {"sgx": "SGX", "direct": "gramine-direct, NOT SGX: no page is added to an enclave or removed from one"}
PATIENCE_SECONDS = 3600


class Output:
    """A server's lines, with the time at which each came."""

    def __init__(self, server: subprocess.Popen[str]) -> None:
        self._lines: queue.Queue[tuple[float, str]] = queue.Queue()
        threading.Thread(target=self._read, args=[server], daemon=True).start()

    def _read(self, server: subprocess.Popen[str]) -> None:
        for line in server.stdout or ():
            print(line, end="", flush=True)
            self._lines.put((time.monotonic(), line))
        self._lines.put((time.monotonic(), ""))

    def time_of(self, text: str) -> float:
        """Of the next line that has the text."""
        while True:
            moment, line = self._lines.get(timeout=PATIENCE_SECONDS)
            if not line or "Starting it again" in line:
                sys.exit(f'The server ended before it said "{text}". Its output is above.')
            if text in line:
                return moment


def deploy(runtime: str, address: str, memory: str, expectations: list[str]) -> None:
    Path("numbers.csv").write_text("n\n1\n2\n")
    play("owner", "keys", "new", "main", "--keys", "keys.toml")
    play("owner", "encrypt", "numbers.csv", "data", "--keys", "keys.toml", "--key", "main")
    play("owner", "owner", "init", "--dataset", "data", "--keys", "keys.toml")
    play("owner", "owner", "add-user", "analyst1", "--role", "analyst")
    settings = f'kind = "server"\ndata = "data"\nowner = "owner/owner.crt"\nlisten = "{address}"\nmemory = "{memory}"\n'
    Path("duckseal.toml").write_text(settings + ("edmm = true\n" if runtime == "direct" else ""))
    play("operator", "build")
    play("owner", "owner", "expect", "--lock", "deployment/duckseal.lock", *expectations)


def measure(runtime: str, address: str, output: Output, *, has_edmm: bool) -> dict[str, float]:
    def command(name: str) -> float:
        start = time.monotonic()
        play("owner", "owner", name, address, *(["--allow-unattested"] if runtime == "direct" else []))
        return time.monotonic() - start

    def cycle(when: str) -> float:
        """Returns the time at which the next program listens."""
        seconds[f"`owner unlock`, {when}"] = command("unlock")
        seconds[f"`owner lock`, {when}"] = command("lock")
        locked, listens = output.time_of(IS_LOCKED), output.time_of(LISTENS)
        seconds[f"from the lock to the next program's listening, {when}"] = listens - locked
        return listens

    start = time.monotonic()
    seconds = {"from the start to listening": output.time_of(LISTENS) - start}
    listens = cycle("at once")
    if has_edmm:
        seconds["from listening to the whole heap"] = output.time_of(HAS_ITS_HEAP) - listens
        cycle("with the whole heap")
    return seconds


def main(runtime: str, memory: str, expectations: list[str]) -> None:
    address = f"127.0.0.1:{free_port()}"
    deploy(runtime, address, memory, expectations)
    settings = BuildRecord.load(Path("deployment/duckseal.lock")).plan.settings
    with subprocess.Popen(
        [DUCKSEAL, "run", "deployment", "--runtime", runtime],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=die_with_parent,
    ) as server:
        try:
            seconds = measure(runtime, address, Output(server), has_edmm=bool(settings.edmm))
        finally:
            server.terminate()
            server.wait()
    print(f"\n{LABELS[runtime]}\n{format_size(settings.memory or 0)}, edmm = {str(settings.edmm).lower()}")
    for what, figure in seconds.items():
        print(f"{figure:8.1f} s  {what}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("runtime", choices=list(LABELS))
    parser.add_argument("--memory", default="auto")
    arguments, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="duckseal-") as folder:
        os.chdir(folder)
        main(arguments.runtime, arguments.memory, others)
