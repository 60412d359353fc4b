"""The operator's part of a demo: the deployment in the working folder, in the best runtime that this machine has."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.plan import gramine, host, runtimes
from scripts.loopback.commands import DUCKSEAL, play
from scripts.loopback.quoting_stand_in import StandIn

_LOCK_FILE = Path("deployment/duckseal.lock")
_MADE_UP = "00" * 32


@dataclass(frozen=True)
class DemoServer:
    runtime: str
    # The options with which a client accepts it.
    trust: list[str]
    audit: str


def edit_settings(address: str) -> None:
    """The duckseal.toml that `duckseal init` has written."""
    settings = Path("duckseal.toml")
    text = settings.read_text().replace("127.0.0.1:5433", address).replace('memory = "auto"', 'memory = "2G"')
    settings.write_text(text)


def build(address: str) -> list[str]:
    """Returns the options of `owner expect`."""
    edit_settings(address)
    if not gramine.is_installed():
        print(f"\nLeft out: building and measuring the enclave. The MRENCLAVE below is made up. {gramine.HOW_TO_GET}")
        return ["--mrenclave", _MADE_UP]
    play("operator", "build")
    return ["--lock", str(_LOCK_FILE.absolute())]


def mrenclave() -> str:
    """The one that the owner expects after `build`."""
    return str((BuildRecord.load(_LOCK_FILE).measurement if _LOCK_FILE.exists() else None) or _MADE_UP)


@contextmanager
def running() -> Iterator[DemoServer]:
    runtime = runtimes.choose("auto", host.probe())
    run, server = ["run", "--runtime", runtime], DemoServer(runtime, [], "deployment/audit")
    environment: dict[str, str] = {}
    if runtime == "direct":
        print("\nThis machine has no SGX. The server runs under gramine-direct, which has no quote to check.")
        server = DemoServer(runtime, ["--allow-unattested"], server.audit)
    elif runtime == "native":
        print("\nThe server runs natively, and its quote is minted under a test root.")
        stand_in = StandIn(Path.cwd())
        environment |= stand_in.serve(Path("attestation"), mrenclave())
        run, server = [*run, "duckseal.toml"], DemoServer(runtime, list(map(str, stand_in.client_options())), "audit")
    with started(run, environment):
        yield server


@contextmanager
def started(run: list[str], added_environment: dict[str, str]) -> Iterator[None]:
    """`run` has the arguments of `duckseal`."""
    environment = os.environ | added_environment
    print(f"\noperator$ duckseal {shlex.join(run)} &", flush=True)
    with subprocess.Popen([DUCKSEAL, *run], env=environment, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        try:
            for line in process.stdout:
                print(line, end="")
                if "listening on" in line:
                    break
            yield
        finally:
            process.terminate()
            print(f"\nThe rest of the host's log:\n{process.stdout.read()}", end="")
