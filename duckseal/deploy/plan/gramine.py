"""Finding Gramine, and running its own tools."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from duckseal.base import durable, toml_files
from duckseal.base.errors import DucksealError

HOW_TO_GET = "Install Gramine 1.9 from its makers' packages: https://gramine.readthedocs.io/en/stable/installation.html"
# An image has Gramine's loaders without its tools. There, this variable names their folder.
ONLY_LOADERS = "DUCKSEAL_GRAMINE_LOADERS"
_MOST_REMEMBERED = 100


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


def remembered(run: Callable[[], str], files: Sequence[Path], arguments: Sequence[str] = ()) -> str:
    """The output of gramine-manifest, which takes half a second, from an earlier run with the same inputs."""
    tool = Path(shutil.which("gramine-manifest") or "")
    stamps = [(str(path), path.stat().st_ctime_ns, path.stat().st_size) for path in (tool, *files)]
    folder = durable.cache_folder() / "gramine"
    entry = folder / hashlib.sha256(repr((stamps, arguments)).encode()).hexdigest()
    with suppress(OSError):
        return entry.read_text()
    output = run()
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_MOST_REMEMBERED]:
            old.unlink()
        durable.write_file(entry, output)
    return output


def is_installed() -> bool:
    return bool(shutil.which("gramine-direct") and (os.environ.get(ONLY_LOADERS) or shutil.which("gramine-manifest")))


@functools.cache
def version() -> str | None:
    match = re.search(r"Gramine (\S+)", run_tool("gramine-direct", "--version")) if is_installed() else None
    return match[1] if match else None


def _rendered_folder() -> str:
    """Has Gramine render its own path, since its Python package is not in our environment."""
    template = 'libos.entrypoint = "{{ gramine.pkglibdir }}"'
    rendered = remembered(lambda: run_tool("gramine-manifest", "--no-check", "-c", template), [])
    return str(toml_files.parse(rendered)["libos"]["entrypoint"])


@functools.cache
def find() -> Gramine:
    if not is_installed():
        raise DucksealError(f"Gramine is not on PATH. {HOW_TO_GET}")
    folder = Path(os.environ.get(ONLY_LOADERS) or _rendered_folder())
    return Gramine(version() or "unknown", folder / "libsysdb.so", folder / "runtime" / "glibc")
