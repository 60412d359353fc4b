"""Replicas, HAProxy and the owner's service on loopback, from the commands that people would type.

It works in the current folder, which has `duckseal.toml` and `owner`, and a `deployment` unless the runtime is native.
"""

import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import psycopg

from duckseal.attest.endpoint import split_address
from duckseal.attest.trust import SERVERS_CA
from duckseal.base.processes import die_with_parent
from duckseal.client.analyst import Strings
from duckseal.deploy.run.child import free_port
from scripts.loopback.commands import DUCKSEAL
from scripts.loopback.quoting_stand_in import StandIn


def wait_until(condition: Callable[[], object], what: str) -> float:
    """Returns the seconds that it took."""
    start = time.monotonic()
    while not condition():
        if time.monotonic() > start + 120:
            raise SystemExit(f"Gave up waiting for {what}.\n" + "".join(map(Path.read_text, Path().glob("*.log"))))
        time.sleep(0.05)
    return time.monotonic() - start


def _free_address() -> str:
    return f"127.0.0.1:{free_port()}"


class LoopbackFleet(ExitStack):
    def __init__(self, runtime: str, mrenclave: str, count: int) -> None:
        """Writes fleet.toml. Natively, each replica's quote is minted under a test root."""
        super().__init__()
        self.runtime, self._mrenclave = runtime, mrenclave
        self.target = "duckseal.toml" if runtime == "native" else "deployment"
        self.address = _free_address()
        self.replicas = {f"r{number}": _free_address() for number in range(1, count + 1)}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._stand_in = StandIn(Path.cwd()) if runtime == "native" else None
        self.trust = {
            "native": ["--root-ca", "root.pem", "--collateral", "collateral.json"],
            "direct": ["--allow-unattested"],
        }.get(runtime, [])
        tables = (f'\n[replicas.{name}]\naddress = "{address}"\n' for name, address in self.replicas.items())
        Path("fleet.toml").write_text(f'listen = "{self.address}"\n' + "".join(tables))

    def _start(self, who: str, name: str, command: Sequence[str], added: Mapping[str, str] | None = None) -> None:
        print(f"\n{who}$ {shlex.join([Path(command[0]).name, *command[1:]])} &", flush=True)
        with Path(f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                command,
                env={**os.environ, **(added or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=die_with_parent,
            )
        self.callback(self.stop, name)

    def stop(self, name: str) -> None:
        self.processes[name].terminate()
        self.processes[name].wait()

    def start_replica(self, name: str) -> None:
        quotes = self._stand_in.serve(Path(f"attestation-{name}"), self._mrenclave) if self._stand_in else None
        command = [DUCKSEAL, "run", self.target, "--runtime", self.runtime, "--replica", name]
        self._start("operator", name, command, quotes)
        wait_until(lambda: "listening on" in Path(f"{name}.log").read_text(), f"replica {name}")

    def start_balancer(self) -> None:
        haproxy = shutil.which("haproxy") or "/usr/sbin/haproxy"
        self._start("operator", "haproxy", [haproxy, "-db", "-f", "haproxy.cfg"])

    def start_service(self) -> None:
        self._start("owner", "service", [DUCKSEAL, "owner", "serve", *self.replicas.values(), *self.trust])

    def server_pid(self, name: str) -> int:
        launcher = self.processes[name].pid
        return int(Path(f"/proc/{launcher}/task/{launcher}/children").read_text())

    def kill(self, name: str, user: str) -> float:
        """Returns the seconds until the replica answers a query again."""
        address = self.replicas[name]
        os.kill(self.server_pid(name), signal.SIGKILL)
        down = wait_until(lambda: not self.answers(user, address), f"replica {name} to end")
        return down + wait_until(lambda: self.answers(user, address), f"replica {name} to answer again")

    def conninfo(self, user: str, address: str | None = None) -> str:
        identity, (host, port) = Path("owner/users", user), split_address(address or self.address)
        return Strings(host, port, user, identity, "verify-full", identity / SERVERS_CA).conninfo()

    def answers(self, user: str, address: str | None = None) -> bool:
        try:
            with psycopg.connect(self.conninfo(user, address)) as connection:
                connection.execute("SHOW TABLES")
        except psycopg.OperationalError:
            return False
        return True

    def await_all(self, user: str) -> None:
        for address in (*self.replicas.values(), self.address):
            wait_until(lambda: self.answers(user, address), address)  # noqa: B023
