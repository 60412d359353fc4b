"""`duckseal doctor`, `init` and `plan`."""

import argparse
import os
from collections.abc import Collection
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.cli import arguments as shared
from duckseal.dataset import aside
from duckseal.deploy.fleet import numa
from duckseal.deploy.plan import doctor, host, party_names, settings, summary, virtual_machines
from duckseal.deploy.plan.planner import Plan, make_plan
from duckseal.storage import locations
from duckseal.storage.locations import Location

SETTINGS = Path("duckseal.toml")


def _doctor(arguments: argparse.Namespace) -> None:
    print((doctor.as_json if arguments.json else doctor.as_text)(host.probe(with_qemu=True)))


def _check_parties(arguments: argparse.Namespace, names: Collection[str]) -> None:
    if arguments.data:
        raise DucksealError("Each --party has its own data. Leave out --data.")
    if len(names) != len(arguments.party) or not 2 <= len(names) <= party_names.MOST_PARTIES:
        raise DucksealError(f"Give --party 2 to {party_names.MOST_PARTIES} times, each with another name.")
    for name in names:
        if problem := party_names.problem_with(name):
            raise DucksealError(problem)


def _init(arguments: argparse.Namespace) -> None:
    if arguments.settings.exists():
        raise DucksealError(f"{arguments.settings} already exists. Edit it, or remove it first.")
    beside = arguments.settings.absolute().parent

    def as_written(data: Location) -> str:
        return str(data) if data == locations.from_root(data) else locations.as_written_in(beside, data)

    parties = {
        name: (os.path.relpath(certificate, beside), as_written(locations.parse(data)))
        for name, certificate, data in arguments.party
    }
    if arguments.party:
        _check_parties(arguments, parties)
    data, owner = list(map(as_written, arguments.data)) or ["data"], os.path.relpath(arguments.owner, beside)
    text = settings.template(
        "server" if parties or arguments.vm else arguments.kind, data, owner, parties, arguments.vm
    )
    durable.write_file(arguments.settings.absolute(), text)
    print(f"Wrote {arguments.settings}. Next: duckseal plan")


def host_to_plan_for(arguments: argparse.Namespace) -> host.Host:
    return host.Host.load(arguments.host) if arguments.host else host.probe(with_gramine=False)


def plan_for(arguments: argparse.Namespace, chosen: settings.Settings, facts: host.Host, runtime: str = "sgx") -> Plan:
    plan = make_plan(chosen, facts, runtime=runtime, force=arguments.force)
    if facts.confidential_vm and not chosen.vm:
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
    chosen, facts = settings.load(arguments.settings), host_to_plan_for(arguments)
    plan = plan_for(arguments, chosen, facts)
    print(summary.describe(plan, _data_size(plan.settings.folders)))
    if offer := numa.offer(plan, facts):
        print(f"\n{offer}")


def _add_settings(parser: argparse.ArgumentParser) -> None:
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


def add_options(parser: argparse.ArgumentParser) -> None:
    _add_settings(parser)
    parser.add_argument(
        "--host", type=shared.local_path, metavar="FILE", help="another machine's `duckseal doctor --json`"
    )
    parser.add_argument("--force", action="store_true", help="accept an enclave that does not fit")


def add_commands(commands: shared.Commands) -> None:
    parser = shared.command(commands, "doctor", _doctor, "report what this host has, and how to fix what it lacks")
    parser.add_argument("--json", action="store_true")

    parser = shared.command(commands, "init", _init, "write a duckseal.toml")
    _add_settings(parser)
    add_data(parser)
    parser.add_argument("--kind", choices=settings.KINDS, default="shell")
    parser.add_argument("--vm", choices=virtual_machines.HARDWARE, help="a server in a confidential virtual machine")
    parser.add_argument("--owner", default="owner.crt", metavar="FILE", help="for a server: the owner's certificate")
    parser.add_argument(
        "--party",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "CERTIFICATE", "DATA"),
        help="for a server of several owners: one of them, with its owner.crt and its dataset",
    )

    add_options(shared.command(commands, "plan", _plan, "show every figure of a deployment, with its reason"))
