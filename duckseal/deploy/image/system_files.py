"""The little of a Linux system that an image needs, from this machine: shared libraries, and Gramine's loaders."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.deploy.image.oci import Layer, LayerEntry, Symlink
from duckseal.deploy.plan import gramine

LIBRARIES = "/usr/lib"
# Each distribution's loader then finds the libraries, and each script its interpreter.
LINKS = {
    "/bin": Symlink("usr/bin"),
    "/lib": Symlink("usr/lib"),
    "/lib64": Symlink("usr/lib"),
    "/usr/lib64": Symlink("lib"),
}
# Before version 2.34, glibc loads these only as it looks up a name, so ldd does not list them.
_NAME_SERVICES = ("libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2")


def _program(name: str) -> Path:
    if (found := shutil.which(name)) is None:
        raise DucksealError(f"{name} is not on PATH, and an image cannot be made without it. Install it.")
    return Path(found)


def _is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def libraries_for(layer: Layer) -> dict[str, Path]:
    """Those that its files load, and that it does not have. One that this machine lacks is not in use here either."""
    own = [entry.resolve() for entry in layer.values() if isinstance(entry, Path) and _is_elf(entry)]
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    listing = subprocess.run([_program("ldd"), *own], capture_output=True, text=True, env=environment, check=False)
    found: dict[str, Path] = {}
    for path in map(Path, re.findall(r"(?m)^\t(?:\S+ => )?(/.*) \(0x", listing.stdout)):
        if path.resolve() not in own:
            found.setdefault(path.name, path)
    if "libc.so.6" not in found:
        raise DucksealError("ldd does not find glibc, which an image needs. Make the image on Debian or Ubuntu.")
    services = (found["libc.so.6"].with_name(name) for name in _NAME_SERVICES)
    found |= {path.name: path for path in services if path.exists()}
    return {f"{LIBRARIES}/{name}": path for name, path in found.items()}


def _without_links(path: Path) -> str:
    """A layer cannot have a file beneath a link."""
    for link, leads in LINKS.items():
        if path.is_relative_to(link):
            return str(Path(link).parent / leads.target / path.relative_to(link))
    return str(path)


def gramine_loaders() -> Layer:
    """What starts a deployment, without the tools that build and sign one. Gramine's scripts name their loaders by
    absolute paths, so those keep their places."""
    found = gramine.find()
    scripts = [name for name in ("gramine-direct", "gramine-sgx") if shutil.which(name)]
    files: dict[str, LayerEntry] = {f"/usr/bin/{name}": _program(name) for name in ("bash", "env", *scripts)}
    loaders = [found.libos.parent / host / name for host in ("direct", "sgx") for name in ("loader", "libpal.so")]
    # `duckseal run` takes that library as the sign of a whole installation.
    return files | {_without_links(path): path for path in (*loaders, found.glibc / "libc.so.6") if path.exists()}
