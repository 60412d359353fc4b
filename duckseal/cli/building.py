"""`duckseal build`."""

import argparse
import dataclasses
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import format_size
from duckseal.cli import arguments as shared
from duckseal.cli import planning
from duckseal.deploy.build import build_record, builder, manifest
from duckseal.deploy.plan import settings, summary
from duckseal.deploy.plan.planner import Plan
from duckseal.storage import locations

FOLDER = Path("deployment")


def _plan_from_settings(arguments: argparse.Namespace, runtime: str) -> Plan:
    if arguments.defaults:
        arguments.folder.mkdir(parents=True, exist_ok=True)
    chosen = (
        settings.Settings([arguments.folder.resolve()]) if arguments.defaults else settings.load(arguments.settings)
    )
    if arguments.data and chosen.server:
        raise DucksealError(
            f"A server has one dataset for each owner. Set data in {arguments.settings} instead of --data."
        )
    chosen = dataclasses.replace(chosen, data=[*chosen.data, *map(locations.absolute, arguments.data)])
    return planning.plan_for(arguments, chosen, planning.host_to_plan_for(arguments), runtime)


def _named_folders(plan: Plan) -> dict[str, Path]:
    """Those that it writes to outside the deployment's folder. systemd refuses to start the unit without them."""
    folders = {"spill": plan.settings.spill, "audit": plan.settings.server.audit if plan.settings.server else None}
    return {name: folder for name, folder in folders.items() if folder}


def _audit_folder_of(deployment: Path) -> Path:
    try:
        return build_record.BuildRecord.load(deployment / build_record.NAME).plan.settings.audit_folder(deployment)
    except DucksealError:
        return deployment / "audit"


def _signing_key(arguments: argparse.Namespace, plan: Plan) -> Path | None:
    if plan.settings.vm:
        if arguments.unsigned or arguments.signing_key:
            raise DucksealError("A virtual machine's image is never signed. Leave out --unsigned and --signing-key.")
        return None
    builder.require_gramine()
    return None if arguments.unsigned else arguments.signing_key or manifest.default_signing_key()


def _build(arguments: argparse.Namespace) -> None:
    runtime = "direct" if arguments.unsigned else "sgx"
    expected = build_record.BuildRecord.load(arguments.lock) if arguments.lock else None
    if expected is not None and (arguments.data or arguments.host or arguments.defaults):
        raise DucksealError("--lock repeats a build exactly, so it takes no --data, --host or --defaults.")
    plan = expected.plan if expected else _plan_from_settings(arguments, runtime)
    key = _signing_key(arguments, plan)
    earlier_audit = _audit_folder_of(arguments.folder)
    built = builder.build(plan, arguments.folder, key, expected, arguments.binaries)
    if expected is None and not arguments.host:  # A lock file may be someone else's, so its folders are not made.
        for folder in _named_folders(plan).values():
            folder.mkdir(parents=True, exist_ok=True)
    print(f"{summary.describe(plan)}\n")
    for name, sha256 in built.image.items():
        print(f"{name}: {format_size((arguments.folder / name).stat().st_size)}, SHA-256 {sha256}")
    if built.measurement is None:
        print("Not signed, so it runs under gramine-direct only.")
    else:
        print(f"{built.measurement.name} {built.measurement}")
    if expected is not None and expected.measurement and built.measurement:
        print("It matches the lock file.")
    for name, folder in _named_folders(plan).items():
        if plan.settings.server and not folder.is_dir():
            print(f"Create the {name} folder {folder} on the host before you start the systemd unit.")
    audit = plan.settings.audit_folder(arguments.folder)
    for earlier in dict.fromkeys((arguments.folder / "audit", earlier_audit)):
        if audit.resolve() != earlier.resolve() and any(earlier.rglob("*.log")):
            print(f"New audit logs go to {audit}. The earlier ones stay in {earlier}, and the owner needs those too.")
    by_hand = (
        "" if plan.settings.buckets or plan.settings.vm else f", or with `gramine-{runtime} duckdb` in that folder"
    )
    print(f"Start it with `duckseal run {arguments.folder}`{by_hand}.")


def _build_with_image(arguments: argparse.Namespace) -> None:
    if arguments.oci is None and not arguments.native:
        _build(arguments)
        return
    from duckseal.cli import images  # No other command waits for its imports.

    images.check(arguments)
    if arguments.native:
        images.write_native(arguments)
    else:
        _build(arguments)
        images.write_built(arguments)


def add_commands(commands: shared.Commands) -> None:
    parser = shared.command(
        commands, "build", _build_with_image, "write a deployment folder: an enclave, or a virtual machine's image"
    )
    parser.add_argument("folder", nargs="?", type=shared.local_path, default=FOLDER, help=f"default: {FOLDER}")
    planning.add_options(parser)
    planning.add_data(parser)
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
    parser.add_argument("--oci", type=shared.local_path, metavar="FILE", help="also write a server's container image")
    parser.add_argument("--native", action="store_true", help="with --oci: only an image, without Gramine or SGX")
