"""The image of a server. Each of its files is named here, so nothing else in the operator's folders can get in."""

import dataclasses
from pathlib import Path
from typing import Any

from duckseal.base import durable, toml_files
from duckseal.base.errors import DucksealError
from duckseal.deploy.build import build_record, builder, manifest
from duckseal.deploy.build.binaries import SGX_PAL
from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.fleet.replicas import Fleet, Replica
from duckseal.deploy.image import installation, oci, system_files
from duckseal.deploy.image.oci import EmptyFolder, Layer, LayerEntry, Symlink
from duckseal.deploy.plan import gramine, settings
from duckseal.deploy.plan.addresses import Address
from duckseal.deploy.plan.settings import SOLE_OWNER, Settings

# The chart has these places and ports too.
DEPLOYMENT, DATA, SPILL, AUDIT = Path("/deployment"), Path("/data"), Path("/spill"), Path("/audit")
PORT, MONITOR_PORT = 5433, 9433
_FLEET, _REPLICA = DEPLOYMENT / "fleet.toml", "alone"


def require_server(chosen: Settings) -> None:
    if chosen.server is None:
        raise DucksealError('An image is for a server, and these are the settings of a shell. Set kind = "server".')
    if chosen.vm:
        raise DucksealError(
            "A virtual machine's image is not a container's. Leave out --oci, or remove the setting vm."
        )


def in_container(chosen: Settings) -> Settings:
    """With the image's places, and unpinned, since the container's host chooses its CPUs. None of that is measured."""
    assert chosen.server is not None
    data = [DATA / party.name if isinstance(party.data, Path) else party.data for party in chosen.parties]
    server = dataclasses.replace(chosen.server, audit=AUDIT)
    return dataclasses.replace(chosen, data=data, spill=SPILL, numa_node="off", server=server)


def native_layer(settings_file: Path) -> Layer:
    """Each "auto" stays, and is resolved within the container's limits."""
    import tomlkit

    chosen = in_container(settings.load(settings_file))
    values: dict[str, Any] = toml_files.parse(toml_files.read_text(settings_file))
    values |= {"spill": str(SPILL), "audit": str(AUDIT), "numa_node": chosen.numa_node}
    parties = {party.name: {"owner": party.owner, "data": str(party.data)} for party in chosen.parties}
    values.update(parties.get(SOLE_OWNER, {"parties": parties}))
    return {str(DEPLOYMENT / "duckseal.toml"): tomlkit.dumps(values, sort_keys=True).encode()}


def gramine_layer(folder: Path, record: BuildRecord) -> Layer:
    names = ["duckdb.manifest", *(["duckdb.manifest.sgx", "duckdb.sig"] if record.measurement else [])]
    names += [f"{manifest.RUNTIME}/{name}" for name in ("server.json", *record.binaries) if name != SGX_PAL]
    files: dict[str, LayerEntry] = {name: folder / name for name in names}
    plan = dataclasses.replace(record.plan, settings=in_container(record.plan.settings), cpus=[])
    files[build_record.NAME] = dataclasses.replace(record, plan=plan).text().encode()
    links = {party.data_name: party.data for party in manifest.parties_on_disk(plan)} | {"spill": SPILL, "audit": AUDIT}
    files |= {f"{manifest.LINKS}/{name}": Symlink(str(place)) for name, place in links.items()}
    return {str(DEPLOYMENT / name): entry for name, entry in files.items()}


def _write(path: Path, software: Layer, deployment: Layer, target: Path, runtime: str, **environment: str) -> str:
    # The measured `listen` is usually loopback, which nobody outside a container can reach. The balancer is unused.
    listen, monitor = Address("0.0.0.0", PORT), Address("0.0.0.0", MONITOR_PORT)
    fleet = Fleet(Address("0.0.0.0", 5432), [Replica(_REPLICA, listen.from_this_host(), listen, monitor)])
    volumes = {str(place): EmptyFolder(installation.USER, 0o770) for place in (SPILL, AUDIT)}
    arguments = [f"--runtime={runtime}", f"--fleet={_FLEET}", f"--replica={_REPLICA}"]
    config = installation.config(["run", str(target)], arguments, environment)
    config["Volumes"] = {name: {} for name in volumes}
    config["ExposedPorts"] = {f"{port}/tcp": {} for port in (PORT, MONITOR_PORT)}
    return oci.write(path, [software, {**deployment, **volumes, str(_FLEET): fleet.text().encode()}], config)


def write_native(path: Path, settings_file: Path) -> str:
    return _write(path, installation.layer(), native_layer(settings_file), DEPLOYMENT / "duckseal.toml", "native")


def write_built(path: Path, folder: Path) -> str:
    """Of the deployment that `duckseal build` has left in `folder`."""
    with durable.locked(folder, f"{folder} is being built. Try again when that ends.", shared=True):
        record, found = BuildRecord.load(folder / build_record.NAME), gramine.find()
        if changed := builder.changed_files(folder, record):
            raise DucksealError(f"These files changed after the build: {', '.join(changed)}. Build again.")
        if record.measurement and record.binaries.get(SGX_PAL) != build_record.file_hash(found.sgx_pal):
            raise DucksealError(
                f"{folder} was signed for another {SGX_PAL} than the installed Gramine's, which the image would get. "
                "Install that build of Gramine, or leave the file out of --binaries."
            )
        software, deployment = installation.layer(system_files.gramine_loaders()), gramine_layer(folder, record)
        environment = {gramine.ONLY_LOADERS: str(found.libos.parent)}
        return _write(path, software, deployment, DEPLOYMENT, "sgx" if record.measurement else "direct", **environment)
