"""`duckseal run`, and `fleet`, which writes what runs a server's replicas."""

import argparse
import dataclasses
import shlex
import sys
from contextlib import AbstractContextManager
from pathlib import Path

from duckseal.attest.measurement import HARDWARE_NAMES
from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.cli import arguments as shared
from duckseal.cli.building import FOLDER
from duckseal.deploy.build import build_record, builder, manifest
from duckseal.deploy.build.binaries import SGX_PAL
from duckseal.deploy.fleet import generate, numa, replicas
from duckseal.deploy.plan import addresses, gramine, host, runtimes, settings, summary, virtual_machines
from duckseal.deploy.plan.planner import Plan, make_plan
from duckseal.deploy.run import interactive, launch

FLEET = Path("fleet.toml")


def _require_server(plan: Plan, deployment: Path, wanted: str) -> None:
    if plan.settings.server is None:
        raise DucksealError(f'{wanted} is for a server, and {deployment} is a shell. Set kind = "server".')


def _fleet(arguments: argparse.Namespace) -> None:
    described, target = replicas.load(arguments.fleet), arguments.deployment
    if target.is_file():
        plan = make_plan(settings.load(target), host.probe(with_gramine=False), runtime="native")
    else:
        plan = build_record.BuildRecord.load(target / build_record.NAME).plan
    _require_server(plan, target, "A fleet")
    balancer, *units = generate.write(described, arguments.fleet, target, plan)
    print(f"Wrote {balancer}. Start the balancer, on {described.listen}, with:")
    print(f"  haproxy -f {shlex.quote(str(balancer))}")
    print("Wrote a unit for each replica. Start each on its host with:")
    for unit in units:
        print(f"  sudo systemctl enable --now {shlex.quote(str(unit.absolute()))}")
    print("The data owner adds the host name by which analysts reach the balancer to `names` in policy.toml, and runs:")
    print(f"  duckseal owner serve {shlex.join(str(replica.address) for replica in described.replicas)}")


def _place(arguments: argparse.Namespace, plan: Plan, facts: host.Host, runtime: str) -> tuple[Plan, launch.Network]:
    """The CPUs and the addresses of this run."""
    if arguments.replica is None:
        if arguments.fleet:
            raise DucksealError("--fleet needs --replica NAME, to say which of its replicas this is.")
        if arguments.monitor:
            _require_server(plan, arguments.deployment, "--monitor")
        return plan, launch.Network(monitor=arguments.monitor)
    _require_server(plan, arguments.deployment, "--replica")
    described = replicas.load(arguments.fleet or FLEET)
    replica = described.replica(arguments.replica)
    placed = numa.place(dataclasses.replace(plan, warnings=[]), described, replica, facts, runtime)
    for warning in placed.warnings:
        warn(warning)
    return placed, launch.Network(replica.listen, arguments.monitor or replica.monitor, described.peers_of(replica))


def _runtime_of(arguments: argparse.Namespace, record: build_record.BuildRecord, facts: host.Host) -> str:
    if (hardware := record.plan.settings.vm) is None:
        return runtimes.choose(arguments.runtime, facts)
    if arguments.attach is None:
        return runtimes.choose_for_vm(arguments.runtime, hardware, facts)
    if arguments.runtime != "auto" or arguments.for_duckdb:
        raise DucksealError("--attach starts no machine, so it takes no --runtime and no arguments for QEMU.")
    return virtual_machines.ORDINARY  # For all that this host knows.


def _check_build(folder: Path, record: build_record.BuildRecord, runtime: str) -> None:
    if runtime == "sgx" and record.measurement is None:
        raise DucksealError(f"{folder} is not signed. Build it again without --unsigned (make manifest SGX=1).")
    if changed := builder.changed_files(folder, record):
        raise DucksealError(
            f"These trusted files changed after the build: {', '.join(changed)}. Run `duckseal build` again."
        )
    if runtime == "sgx" and record.binaries.get(SGX_PAL) != build_record.file_hash(gramine.find().sgx_pal):
        raise DucksealError(f"{folder} was signed for another build of Gramine. Run `duckseal build` again.")


def _require_cpus(plan: Plan, facts: host.Host) -> None:
    if not {cpu for node in facts.nodes for core in node.cores for cpu in core}.issuperset(plan.cpus):
        raise DucksealError(
            f"The plan pins CPUs {summary.cpu_ranges(plan.cpus)}, and this host lacks some. Build for this host."
        )


def _kept_from_builds(folder: Path) -> AbstractContextManager[None]:
    """Gramine's file locks do not reach the host, so the launcher keeps a build away from a running deployment."""
    return durable.locked(folder, f"{folder} is being built. Try again when that ends.", shared=True)


def _run_vm(arguments: argparse.Namespace, plan: Plan, network: launch.Network, facts: host.Host, runtime: str) -> int:
    folder, has_kvm = arguments.deployment.absolute(), facts.hypervisor.has_kvm
    if arguments.attach:
        network = dataclasses.replace(network, listen=arguments.attach)
    else:
        _require_cpus(plan, facts)
        if runtime == virtual_machines.ORDINARY and arguments.runtime == "auto":
            kind = "an ordinary" if has_kvm else "an emulated"
            warn(f"running without {HARDWARE_NAMES[str(plan.settings.vm)]}, in {kind} virtual machine.")
    choice = launch.VmChoice(runtime, has_kvm, arguments.for_duckdb, arguments.attach)
    with _kept_from_builds(folder), launch.in_vm(plan, folder, choice) as started:
        return interactive.run(started.on(network), [])


def _run(arguments: argparse.Namespace) -> int:
    target = arguments.deployment.absolute()
    if target.is_file():  # Without Gramine there is nothing to build.
        if arguments.runtime not in ("native", "auto"):
            raise DucksealError("Only the native runtime starts from settings. Run `duckseal build` first.")
        runtime, folder, facts = "native", target.parent, host.probe(with_gramine=False)
        plan = make_plan(settings.load(target), facts, runtime="native")
        if plan.settings.vm and arguments.runtime == "auto":
            raise DucksealError(
                f"{target} is for a virtual machine. Run `duckseal build` and then `duckseal run`; or, to do without "
                "the machine, add --runtime native."
            )
    else:
        folder, record = target, build_record.BuildRecord.load(target / build_record.NAME)
        is_vm = record.plan.settings.vm is not None
        facts = host.probe(with_gramine=not is_vm and arguments.runtime != "native", with_qemu=is_vm)
        plan, runtime = record.plan, _runtime_of(arguments, record, facts)
        if runtime != "native" and not arguments.attach:
            _check_build(folder, record, runtime)
    if arguments.attach and runtime not in virtual_machines.RUNTIMES:
        raise DucksealError('--attach is for a deployment that was built with vm = "tdx" or "snp". Leave it out.')
    plan, network = _place(arguments, plan, facts, runtime)
    if runtime in virtual_machines.RUNTIMES:
        return _run_vm(arguments, plan, network, facts, runtime)
    _require_cpus(plan, facts)
    if plan.settings.server and arguments.for_duckdb:
        raise DucksealError("A server's arguments are measured, so it takes none from the host.")
    if runtime != "sgx" and arguments.runtime == "auto":
        warn(f"running without SGX, in the {runtime} runtime.")
    sys.stdout.flush()

    if not plan.settings.server and runtime == "native":
        keys = folder / "keys.toml"
        shell_run = manifest.ShellRun(folder, keys if keys.exists() else None)
        with launch.shell(runtime, plan, shell_run) as started:
            return interactive.run(started, arguments.for_duckdb)
    if runtime == "native":
        with launch.native_server(plan, folder) as started:
            return interactive.run(started.on(network), [])
    with _kept_from_builds(folder), launch.in_gramine(runtime, plan, folder) as started:
        return interactive.run(started.on(network), arguments.for_duckdb)


def _ip_and_port(text: str) -> addresses.Address:
    if (address := addresses.parse_ip(text)) is None:
        raise argparse.ArgumentTypeError("it takes an IP address and a port, such as 127.0.0.1:9433")
    return address


def _add_deployment(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "deployment",
        nargs="?",
        type=shared.local_path,
        default=FOLDER,
        help="its folder, or a duckseal.toml to run natively",
    )


def add_commands(commands: shared.Commands) -> None:
    parser = shared.command(commands, "fleet", _fleet, "write HAProxy's configuration and a unit for each replica")
    _add_deployment(parser)
    parser.add_argument("--fleet", type=shared.local_path, default=FLEET, metavar="FILE", help=f"default: {FLEET}")

    parser = shared.command(
        commands, "run", _run, "start a deployment, pinned; a shell's or QEMU's arguments follow --"
    )
    _add_deployment(parser)
    parser.add_argument("--replica", metavar="NAME", help="run the server as this replica of the fleet")
    parser.add_argument("--fleet", type=shared.local_path, metavar="FILE", help=f"with --replica; default: {FLEET}")
    parser.add_argument(
        "--monitor", type=_ip_and_port, metavar="IP:PORT", help="serve /live, /ready and /metrics there, over HTTP"
    )
    parser.add_argument(
        "--attach",
        type=_ip_and_port,
        metavar="IP:PORT",
        help="serve the virtual machine whose server is to listen there, and start none; the port is 5433",
    )
    shared.add_runtime(parser, "auto", virtual_machines.RUNTIMES)
