"""From a plan to the command line that starts DuckDB in a runtime."""

import dataclasses
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from duckseal.base import durable, installed
from duckseal.base.errors import DucksealError
from duckseal.base.quoting import dot_argument
from duckseal.deploy.build import binaries, manifest, startup
from duckseal.deploy.plan import virtual_machines
from duckseal.deploy.plan.addresses import Address
from duckseal.deploy.plan.planner import Plan
from duckseal.deploy.plan.summary import cpu_ranges
from duckseal.deploy.run import free_space, gateway
from duckseal.storage.environment import without_clouds

LISTEN = "DUCKSEAL_LISTEN"
PASSES_CANCELS = "DUCKSEAL_PASSES_CANCELS"


@dataclass(frozen=True)
class Network:
    """What the host decides about a server. None of it is measured."""

    # None leaves it where its settings say.
    listen: Address | None = None
    monitor: Address | None = None
    # The other replicas.
    peers: Sequence[Address] = ()


@dataclass(frozen=True)
class VmChoice:
    """Which virtual machine a server runs in."""

    runtime: str
    has_kvm: bool = False
    for_qemu: Sequence[str] = ()
    # The address of a server whose machine something else has started. Its guest listens on the next port.
    attach: Address | None = None


@dataclass(frozen=True)
class Launch:
    runtime: str
    plan: Plan
    # DuckDB's own arguments may follow a shell's.
    command: list[str]
    environment: dict[str, str]
    folder: Path
    network: Network = Network()

    @property
    def listen(self) -> Address:
        assert self.plan.settings.server is not None
        return self.network.listen or self.plan.settings.server.address

    @property
    def is_vm(self) -> bool:
        """Its command is then only the process that stands for the server."""
        return self.runtime in virtual_machines.RUNTIMES

    def on(self, network: Network) -> "Launch":
        added = {LISTEN: str(network.listen)} if network.listen else {}
        added |= {PASSES_CANCELS: "1"} if network.peers else {}
        return dataclasses.replace(self, environment=self.environment | added, network=network)


def pinning(plan: Plan) -> list[str]:
    """CPUs are bound from outside: inside, `mbind` does nothing, and the EPC is taken as the enclave loads."""
    if not plan.cpus:
        return []
    if shutil.which("numactl") is None:
        raise DucksealError("numactl is not installed. Run `sudo apt-get install numactl`, or use --numa-node off.")
    node = plan.settings.numa_node if plan.memory_node is None else plan.memory_node
    return ["numactl", f"--physcpubind={cpu_ranges(plan.cpus)}", f"--membind={node}"]


def _environment(**added: str) -> dict[str, str]:
    # Gramine's start script acts on the first two, DuckDB has no use for a Vault token, the next is a server's note
    # to itself, and the last two are for `Launch.on` to set.
    withheld = ("GDB", "PERF", "VAULT_TOKEN", "DUCKSEAL_INHERITANCE", LISTEN, PASSES_CANCELS)
    inherited = {name: value for name, value in os.environ.items() if name not in withheld}
    return {**inherited, **added, "DUCKSEAL_LAUNCHED": "1"}


def _require_data(plan: Plan) -> None:
    for data in plan.settings.folders:
        if not data.is_dir():
            raise DucksealError(f"The data folder {data} does not exist. Create it, or change data and build again.")


@contextmanager
def _with_gateway(launch: Launch, spill: Path) -> Iterator[Launch]:
    """For data in a bucket. The credentials are then the gateway's alone."""
    if not launch.plan.settings.buckets:
        yield launch
        return
    with gateway.running(launch.plan.settings, spill) as port:
        yield dataclasses.replace(launch, environment=without_clouds(launch.environment) | {startup.GATEWAY: str(port)})


@contextmanager
def _with_free_space(launch: Launch, spill: Path) -> Iterator[Launch]:
    with _with_gateway(launch, spill) as served, free_space.noted(spill):
        yield served


def in_gramine(runtime: str, plan: Plan, folder: Path) -> AbstractContextManager[Launch]:
    if plan.settings.spill:
        plan.settings.spill.mkdir(parents=True, exist_ok=True)
    _require_data(plan)
    if plan.settings.server:
        plan.settings.audit_folder(folder).mkdir(parents=True, exist_ok=True)
        for name in (*(party.data_name for party in manifest.parties_on_disk(plan)), "spill", "audit"):
            if not (folder / manifest.LINKS / name).is_dir():
                raise DucksealError(f"The link {folder / manifest.LINKS / name} is broken. Run `duckseal build` again.")
    launch = Launch(runtime, plan, [*pinning(plan), f"gramine-{runtime}", "duckdb"], _environment(), folder)
    return _with_free_space(launch, plan.settings.spill_folder(folder))


@contextmanager
def in_vm(plan: Plan, folder: Path, choice: VmChoice) -> Iterator[Launch]:
    _require_data(plan)
    spill, audit = plan.settings.spill_folder(folder), plan.settings.audit_folder(folder)
    audit.mkdir(parents=True, exist_ok=True)
    with gateway.running(plan.settings, spill, audit) as port:
        given = dataclasses.asdict(choice) | {"gateway": port, "ticket": str(spill / startup.ticket_name(port))}
        command = [sys.executable, "-P", "-m", "duckseal.deploy.run.vm", json.dumps(given)]
        pinned = [] if choice.attach else pinning(plan)
        yield Launch(choice.runtime, plan, [*pinned, *command], without_clouds(_environment()), folder)


def natively(plan: Plan, arguments: Sequence[str], folder: Path, program: Path | None = None) -> Launch:
    added = plan.environment() | {"LD_PRELOAD": str(plan.allocator.library)}
    if plan.settings.server:
        added |= startup.server_environment()
        added["LD_PRELOAD"] = f"{installed.share(startup.ALLOCATION_GUARD)}:{added['LD_PRELOAD']}"
    command = [*pinning(plan), str(program or installed.duckdb_shell()), *arguments]
    return Launch("native", plan, command, _environment(**added), folder)


def _reading(script: Path, statements: list[str]) -> list[str]:
    script.write_text("\n".join(statements) + "\n")
    return ["-cmd", f".read {dot_argument(script)}"]


@contextmanager
def _without_scratch_files(spill: Path) -> Iterator[None]:
    """A shell that is killed leaves its own. Those that still run lose only the name, and go on."""

    def unlink_all() -> None:
        for path in spill.glob("duckseal-*.scratch"):
            with suppress(OSError):
                path.unlink()

    unlink_all()
    try:
        yield
    finally:
        unlink_all()


@contextmanager
def shell(runtime: str, plan: Plan, shell_run: manifest.ShellRun, *, stock: bool = False) -> Iterator[Launch]:
    """A shell that lives for one run. With `stock` it is DuckDB as its makers ship it, given the same resources."""
    spill = plan.settings.spill or durable.own_spill_folder()  # The working folder may be read-only.
    plan = dataclasses.replace(plan, settings=dataclasses.replace(plan.settings, spill=spill))
    spill.mkdir(parents=True, exist_ok=True)
    with _without_scratch_files(spill), tempfile.TemporaryDirectory(prefix="duckseal-") as name:
        folder = Path(name)
        if runtime != "native":
            files = binaries.find(plan) | ({"duckdb": shell_run.program} if shell_run.program else {})
            manifest.render(plan, folder, files, shell_run, is_checked=runtime == "sgx")
            if runtime == "sgx":
                manifest.sign(folder, manifest.default_signing_key())
            with in_gramine(runtime, plan, folder) as launch:
                yield launch
        elif shell_run.program:
            yield natively(plan, [], shell_run.start_dir, shell_run.program)
        elif stock:
            sql = [line for line in startup.resource_sql(plan, spill) if "async_threads" not in line] + shell_run.sql
            command = [*pinning(plan), str(installed.duckdb_shell()), *_reading(folder / "init.sql", sql)]
            yield Launch("native", plan, command, _environment(), shell_run.start_dir)
        else:
            sql = startup.resource_sql(plan, spill) + startup.extension_sql(plan, installed.extension())
            sql += startup.gateway_sql(plan, spill)
            sql += ([startup.load_keys_sql(shell_run.keys)] if shell_run.keys else []) + shell_run.sql
            arguments = ["-unsigned", *_reading(folder / "init.sql", sql)]
            with _with_gateway(natively(plan, arguments, shell_run.start_dir), spill) as launch:
                yield launch


@contextmanager
def native_server(plan: Plan, folder: Path, *, is_preview: bool = False) -> Iterator[Launch]:
    """`folder` takes the audit logs and the spill files, unless the settings name other places."""
    _require_data(plan)
    audit = plan.settings.audit_folder(folder)
    audit.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", prefix="duckseal-", suffix=".json") as config:
        spill = plan.settings.spill_folder(folder)
        places = startup.ServerPlaces(str(spill), str(audit))
        config.write(startup.server_config(plan, places, "host", is_preview=is_preview))
        config.flush()
        arguments = startup.server_arguments(plan, installed.server_extension(), Path(config.name))
        with _with_gateway(natively(plan, arguments, folder), spill) as launch:
            yield launch
