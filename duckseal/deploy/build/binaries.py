"""The files that run in an enclave or a virtual machine, by their names in a deployment's runtime folder."""

import re
import subprocess
from collections.abc import Collection
from pathlib import Path

from duckseal.base import installed
from duckseal.base.errors import DucksealError
from duckseal.deploy.build.startup import ALLOCATION_GUARD
from duckseal.deploy.plan import gramine
from duckseal.deploy.plan.planner import Plan

ALLOCATOR = "liballocator.so"
THREAD_CPU = "libthread_cpu.so"
LIBOS = "libsysdb.so"
# Measured too, but loaded from Gramine's installation.
SGX_PAL = "libpal.so"
_OPENSSL = ("libduckseal_crypto.so", "libduckseal_ssl.so")


def preloaded(plan: Plan) -> list[str]:
    of_server = [ALLOCATION_GUARD] if plan.settings.server else []
    return [*of_server, ALLOCATOR] if plan.settings.vm else [*of_server, ALLOCATOR, THREAD_CPU]


def programs(plan: Plan) -> list[str]:
    """Those that the manifest names. All the others are the libraries that these need.

    A virtual machine has just these, and takes its other libraries from pinned packages.
    """
    if plan.settings.vm:
        return ["init", "duckdb", installed.SERVER_EXTENSION, *_OPENSSL, *preloaded(plan)]
    if plan.settings.server:
        return ["duckdb", installed.SERVER_EXTENSION, *preloaded(plan)]
    return ["duckdb", installed.SHELL_EXTENSION, *preloaded(plan), "start"]


def _installed_program(plan: Plan, name: str) -> Path:
    if name == ALLOCATOR:
        return plan.allocator.library
    return installed.duckdb_shell() if name == "duckdb" else installed.share(name)


def _installed(plan: Plan) -> dict[str, Path | None]:
    """This machine's copies, with None for one that it lacks."""
    own = {name: _installed_program(plan, name) for name in programs(plan)}
    if plan.settings.vm:
        return {**own}
    found = gramine.find()
    listing = subprocess.run(["ldd", *own.values()], capture_output=True, text=True, check=False).stdout
    files: dict[str, Path | None] = {**own, **dict.fromkeys(re.findall(r"(\S+) => not found", listing))}
    for path in map(Path, re.findall(r"(?m)^\t(?:\S+ => )?(/.*) \(0x", listing)):
        files[path.name] = found.glibc / path.name if (found.glibc / path.name).exists() else path
    if not (found.glibc / "libc.so.6").exists():
        raise DucksealError(f"This Gramine was built without its glibc. {gramine.HOW_TO_GET}")
    return {**files, LIBOS: found.libos, **({SGX_PAL: found.sgx_pal} if found.sgx_pal.exists() else {})}


def find(plan: Plan, folder: Path | None = None, names: Collection[str] | None = None) -> dict[str, Path]:
    """The files in `folder` come before the installed ones. `names` is a lock file's list, which may differ from this
    machine's, as a library has other dependencies on another system."""
    if folder is not None and not folder.is_dir():
        raise DucksealError(f"The folder {folder} does not exist. Check the path.")
    own = _installed(plan)
    files = {}
    for name in sorted(own if names is None else names):
        path = folder / name if folder is not None and (folder / name).is_file() else own.get(name)
        if path is None and names is None:
            raise DucksealError(f"The library {name} is missing. Install it, or run `make` again.")
        if path is None:
            raise DucksealError(
                f"The lock file lists {name}, which a build on this machine does not have. Get it from a source that "
                "you trust, and put it in a folder given with --binaries."
            )
        files[name] = path
    return files
