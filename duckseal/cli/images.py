"""`duckseal build --oci`."""

import argparse
import shlex
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB, format_size
from duckseal.deploy.build import build_record
from duckseal.deploy.image import oci, server_image
from duckseal.deploy.plan import gramine, settings

_NOT_WITH_NATIVE = ("lock", "binaries", "signing_key", "unsigned", "host", "force", "data")


def report(path: Path, digest: str) -> None:
    print(f"Wrote the image {path}, of {format_size(path.stat().st_size)}. Copy it to your registry with:")
    source = shlex.quote(f"oci-archive:{path}")
    print(f"  skopeo copy --preserve-digests {source} docker://REGISTRY/NAME")
    print(f"Its values for the chart:\n  image.digest={digest}")


def _report_server(path: Path, digest: str, runtime: str, chosen: settings.Settings) -> None:
    report(path, digest)
    print(f"  runtime={runtime}")
    print(f"  memoryMiB={chosen.memory // MIB}" if chosen.memory else "  memoryMiB: any; the server fits itself in")
    print(f"  cpus={chosen.threads}" if chosen.threads else "  cpus: any; the server fits itself in")
    for place in server_image.in_container(chosen).folders:
        print(f"It expects a dataset at {place}.")
    if runtime != "sgx":
        print(f"The {runtime} runtime protects nothing from the host.")


def check(arguments: argparse.Namespace) -> None:
    """Before the build, so that a mistake leaves the deployment as it is."""
    if arguments.oci is None:
        raise DucksealError("--native is for --oci FILE. On this machine, `duckseal run duckseal.toml` needs no build.")
    if arguments.native and (given := [name for name in _NOT_WITH_NATIVE if getattr(arguments, name)]):
        raise DucksealError(f"A native image has only the settings. Leave out --{given[0].replace('_', '-')}.")
    oci.check_target(arguments.oci)
    if arguments.lock:
        chosen = build_record.BuildRecord.load(arguments.lock).plan.settings
    else:
        chosen = settings.Settings() if arguments.defaults else settings.load(arguments.settings)
    server_image.require_server(chosen)
    if not arguments.native and not gramine.is_installed():
        raise DucksealError(
            f"Gramine is not on PATH, and an enclave cannot be built without it. {gramine.HOW_TO_GET}\n"
            "With --native the image needs none, and protects nothing from the host."
        )


def write_native(arguments: argparse.Namespace) -> None:
    digest = server_image.write_native(arguments.oci, arguments.settings)
    _report_server(arguments.oci, digest, "native", settings.load(arguments.settings))


def write_built(arguments: argparse.Namespace) -> None:
    digest = server_image.write_built(arguments.oci, arguments.folder)
    record = build_record.BuildRecord.load(arguments.folder / build_record.NAME)
    _report_server(arguments.oci, digest, "sgx" if record.measurement else "direct", record.plan.settings)
