"""The operator's commands: doctor, init, plan, build, fleet and run."""

import argparse
import dataclasses
import os
import shlex
import sys
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.cli import arguments as shared
from duckseal.dataset import aside
from duckseal.deploy.build import build_record, builder, manifest
from duckseal.deploy.build.binaries import SGX_PAL
from duckseal.deploy.fleet import generate, numa, replicas
from duckseal.deploy.plan import addresses, doctor, gramine, host, runtimes, settings, summary
from duckseal.deploy.plan.planner import Plan, make_plan
from duckseal.deploy.run import interactive, launch
from duckseal.storage import locations

SETTINGS = Path("duckseal.toml")
FOLDER = Path("deployment")
FLEET = Path("fleet.toml")


def _doctor(arguments: argparse.Namespace) -> None:
    print((doctor.as_json if arguments.json else doctor.as_text)(host.probe()))


def _init(arguments: argparse.Namespace) -> None:
    if arguments.settings.exists():
        raise DucksealError(f"{arguments.settings} already exists. Edit it, or remove it first.")
    beside = arguments.settings.absolute().parent
    data = [
        str(folder) if folder == folder.absolute() else locations.as_written_in(beside, folder)
        for folder in arguments.data
    ]
    owner = os.path.relpath(arguments.owner, beside)
    durable.write_file(arguments.settings.absolute(), settings.template(arguments.kind, data or ["data"], owner))
    print(f"Wrote {arguments.settings}. Next: duckseal plan")


def _host_to_plan_for(arguments: argparse.Namespace) -> host.Host:
    return host.Host.load(arguments.host) if arguments.host else host.probe(with_gramine=False)


def _make_plan(
    arguments: argparse.Namespace, chosen: settings.Settings, facts: host.Host, runtime: str = "sgx"
) -> Plan:
    plan = make_plan(chosen, facts, runtime=runtime, force=arguments.force)
    if facts.confidential_vm:
        plan.warnings.append(
            f"This is a {facts.confidential_vm} guest. `duckseal run` uses the native runtime here, which no client "
            "can attest."
        )
    if not arguments.host:
        plan.warnings.extend(f"The data folder {path} does not exist." for path in chosen.folders if not path.is_dir())
    return plan


def _data_size(folders: list[Path]) -> int | None:
    """Without the old versions of tables that wait for `duckseal vacuum`."""
    sizes = [
        path.stat().st_size
        for folder in folders
        for path in folder.rglob("*")
        if path.is_file() and aside.NAME not in path.relative_to(folder).parts
    ]
    return sum(sizes) if sizes else None


def _plan(arguments: argparse.Namespace) -> None:
    chosen, facts = settings.load(arguments.settings), _host_to_plan_for(arguments)
    plan = _make_plan(arguments, chosen, facts)
    print(summary.describe(plan, _data_size(plan.settings.folders)))
    if offer := numa.offer(plan, facts):
        print(f"\n{offer}")


def _build(arguments: argparse.Namespace) -> None:
    runtime = "direct" if arguments.unsigned else "sgx"
    expected = build_record.BuildRecord.load(arguments.lock) if arguments.lock else None
    if expected is not None:
        if arguments.data or arguments.host or arguments.defaults:
            raise DucksealError("--lock repeats a build exactly, so it takes no --data, --host or --defaults.")
        plan = expected.plan
    else:
        if arguments.defaults:
            arguments.folder.mkdir(parents=True, exist_ok=True)
        chosen = (
            settings.Settings([arguments.folder.resolve()]) if arguments.defaults else settings.load(arguments.settings)
        )
        if arguments.data and chosen.server:
            raise DucksealError(f"A server has one dataset. Set data in {arguments.settings} instead of --data.")
        chosen = dataclasses.replace(chosen, data=[*chosen.data, *map(locations.absolute, arguments.data)])
        plan = _make_plan(arguments, chosen, _host_to_plan_for(arguments), runtime)
        # systemd refuses to start the unit without it. A lock file may be someone else's, so its folder is not made.
        if plan.settings.spill and not arguments.host:
            plan.settings.spill.mkdir(parents=True, exist_ok=True)
    key = None if arguments.unsigned else arguments.signing_key or manifest.default_signing_key()
    built = builder.build(plan, arguments.folder, key, expected, arguments.binaries)
    print(f"{summary.describe(plan)}\n")
    print(f"MRENCLAVE {built.mrenclave}" if built.mrenclave else "Not signed, so it runs under gramine-direct only.")
    if expected is not None and expected.mrenclave and built.mrenclave:
        print("It matches the lock file.")
    if plan.settings.server and plan.settings.spill and not plan.settings.spill.is_dir():
        print(f"Create the spill folder {plan.settings.spill} on the host before you start the systemd unit.")
    by_hand = "" if plan.settings.buckets else f", or with `gramine-{runtime} duckdb` in that folder"
    print(f"Start it with `duckseal run {arguments.folder}`{by_hand}.")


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


def _run(arguments: argparse.Namespace) -> int:
    target = arguments.deployment.absolute()
    facts = host.probe(with_gramine=arguments.runtime != "native")
    if target.is_file():  # Without Gramine there is nothing to build.
        if arguments.runtime not in ("native", "auto"):
            raise DucksealError("Only the native runtime starts from settings. Run `duckseal build` first.")
        runtime, folder = "native", target.parent
        plan = make_plan(settings.load(target), facts, runtime="native")
    else:
        runtime, folder = runtimes.choose(arguments.runtime, facts), target
        record = build_record.BuildRecord.load(folder / build_record.NAME)
        plan = record.plan
        if runtime == "sgx" and record.mrenclave is None:
            raise DucksealError(f"{folder} is not signed. Build it again without --unsigned (make manifest SGX=1).")
        if runtime != "native" and (changed := builder.changed_files(folder)):
            raise DucksealError(
                f"These trusted files changed after the build: {', '.join(changed)}. Run `duckseal build` again."
            )
        if runtime == "sgx" and record.binaries.get(SGX_PAL) != build_record.file_hash(gramine.find().sgx_pal):
            raise DucksealError(f"{folder} was signed for another build of Gramine. Run `duckseal build` again.")
    plan, network = _place(arguments, plan, facts, runtime)
    if not {cpu for node in facts.nodes for core in node.cores for cpu in core}.issuperset(plan.cpus):
        raise DucksealError(
            f"The plan pins CPUs {summary.cpu_ranges(plan.cpus)}, and this host lacks some. Build for this host."
        )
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
    # Gramine's file locks do not reach the host, so the launcher keeps a build away from a running deployment.
    with (
        durable.locked(folder, f"{folder} is being built. Try again when that ends.", shared=True),
        launch.in_gramine(runtime, plan, folder) as started,
    ):
        return interactive.run(started.on(network), arguments.for_duckdb)


def _ip_and_port(text: str) -> addresses.Address:
    if (address := addresses.parse_ip(text)) is None:
        raise argparse.ArgumentTypeError("it takes an IP address and a port, such as 127.0.0.1:9433")
    return address


def add_commands(commands: shared.Commands) -> None:
    def add_settings(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--settings", type=shared.local_path, default=SETTINGS, metavar="FILE", help=f"default: {SETTINGS}"
        )

    def add_data(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--data",
            type=shared.location,
            action="append",
            default=[],
            metavar="DIR",
            help="a folder of encrypted files, here or in a bucket",
        )

    def add_planning(parser: argparse.ArgumentParser) -> None:
        add_settings(parser)
        parser.add_argument(
            "--host", type=shared.local_path, metavar="FILE", help="another machine's `duckseal doctor --json`"
        )
        parser.add_argument("--force", action="store_true", help="accept an enclave that does not fit")

    def add_deployment(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "deployment",
            nargs="?",
            type=shared.local_path,
            default=FOLDER,
            help="its folder, or a duckseal.toml to run natively",
        )

    parser = shared.command(commands, "doctor", _doctor, "report what this host has, and how to fix what it lacks")
    parser.add_argument("--json", action="store_true")

    parser = shared.command(commands, "init", _init, "write a duckseal.toml")
    add_settings(parser)
    add_data(parser)
    parser.add_argument("--kind", choices=settings.KINDS, default="shell")
    parser.add_argument("--owner", default="owner.crt", metavar="FILE", help="for a server: the owner's certificate")

    add_planning(shared.command(commands, "plan", _plan, "show every figure of a deployment, with its reason"))

    parser = shared.command(commands, "build", _build, "render, check and sign a deployment folder")
    parser.add_argument("folder", nargs="?", type=shared.local_path, default=FOLDER, help=f"default: {FOLDER}")
    add_planning(parser)
    add_data(parser)
    parser.add_argument("--defaults", action="store_true", help="without settings: a shell that reads its own folder")
    parser.add_argument(
        "--lock", type=shared.local_path, metavar="FILE", help="repeat the build that this duckseal.lock records"
    )
    parser.add_argument(
        "--binaries",
        type=shared.local_path,
        metavar="DIR",
        help="use the files here, libpal.so too, instead of the installed ones",
    )
    parser.add_argument(
        "--signing-key", type=shared.local_path, metavar="FILE", help="default: Gramine's, made on first use"
    )
    parser.add_argument("--unsigned", action="store_true", help="for gramine-direct only")

    parser = shared.command(commands, "fleet", _fleet, "write HAProxy's configuration and a unit for each replica")
    add_deployment(parser)
    parser.add_argument("--fleet", type=shared.local_path, default=FLEET, metavar="FILE", help=f"default: {FLEET}")

    parser = shared.command(commands, "run", _run, "start a deployment, pinned; a shell's arguments follow --")
    add_deployment(parser)
    parser.add_argument("--replica", metavar="NAME", help="run the server as this replica of the fleet")
    parser.add_argument("--fleet", type=shared.local_path, metavar="FILE", help=f"with --replica; default: {FLEET}")
    parser.add_argument(
        "--monitor", type=_ip_and_port, metavar="IP:PORT", help="serve /live, /ready and /metrics there, over HTTP"
    )
    shared.add_runtime(parser, "auto")
