"""Finding Gramine, and running its own tools."""

import functools
import re
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

from duckseal.errors import DucksealError

HOW_TO_GET = "Install Gramine 1.9 from its makers' packages: https://gramine.readthedocs.io/en/stable/installation.html"


@dataclass(frozen=True)
class Gramine:
    version: str
    libos: Path
    glibc: Path

    @property
    def sgx_pal(self) -> Path:
        return self.libos.parent / "sgx" / "libpal.so"


def run_tool(*command: str | Path, folder: Path | None = None) -> str:
    if shutil.which(command[0]) is None:
        raise DucksealError(f"{command[0]} is not on PATH. {HOW_TO_GET}")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise DucksealError(f"{command[0]} failed: {(done.stderr.strip() or 'no message').splitlines()[-1]}")
    return done.stdout


def is_installed() -> bool:
    return all(shutil.which(tool) for tool in ("gramine-direct", "gramine-manifest"))


def version() -> str | None:
    match = re.search(r"Gramine (\S+)", run_tool("gramine-direct", "--version")) if is_installed() else None
    return match[1] if match else None


@functools.cache
def find() -> Gramine:
    """Has Gramine render its own paths, since its Python package is not in our environment."""
    if not is_installed():
        raise DucksealError(f"Gramine is not on PATH. {HOW_TO_GET}")
    template = 'libos.entrypoint = "{{ gramine.pkglibdir }}"'
    folder = Path(tomllib.loads(run_tool("gramine-manifest", "--no-check", "-c", template))["libos"]["entrypoint"])
    return Gramine(version() or "unknown", folder / "libsysdb.so", folder / "runtime" / "glibc")
