"""`duckseal fleet`: the balancer's configuration and the replicas' units, beside fleet.toml."""

from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.deploy.build import systemd
from duckseal.deploy.fleet import haproxy
from duckseal.deploy.fleet.replicas import Fleet
from duckseal.deploy.plan.planner import Plan

_HEADER = "# Written by `duckseal fleet`, which will replace it.\n"


def write(fleet: Fleet, fleet_file: Path, deployment: Path, plan: Plan) -> list[Path]:
    """`deployment` is a folder, or a settings file to run natively."""
    assert plan.settings.server is not None
    folder, is_native = fleet_file.parent, deployment.is_file()
    files = {folder / haproxy.NAME: haproxy.config(fleet, plan.settings.server)}
    for replica in fleet.replicas:
        unit = systemd.replica_unit(deployment.absolute(), plan, fleet_file.absolute(), replica.name, native=is_native)
        files[folder / systemd.replica_unit_name(replica.name)] = unit
    for path in files:
        if path.exists() and not path.read_bytes().startswith(_HEADER.encode()):
            raise DucksealError(f"{path} was not written by `duckseal fleet`. Move it away, or move {fleet_file}.")
    if is_native:  # No build has made them, and systemd refuses to start a unit without them.
        for path in systemd.writable_folders(deployment.parent, plan):
            path.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        durable.write_file(path.absolute(), _HEADER + text)
    for stale in sorted(set(folder.glob(systemd.replica_unit_name("*"))) - set(files)):
        warn(f"{stale} is for a replica that {fleet_file} does not list. Disable that unit, and remove the file.")
    return list(files)
