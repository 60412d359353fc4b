"""A guest's only file system: its programs, their libraries and the measured settings."""

import functools
import json
import re
import stat
from collections.abc import Mapping
from pathlib import Path

from duckseal.base import installed
from duckseal.deploy.build import binaries, startup
from duckseal.deploy.build.vm import debian, kernel
from duckseal.deploy.plan.planner import Plan
from duckseal.deploy.plan.virtual_machines import GATEWAY_PORT, SERVER_PORT
from duckseal.storage.gateway import audit_folder

LOADER = "ld-linux-x86-64.so.2"
_LIB, _CONFIG = Path("/lib"), Path("/etc/server.json")
_PLACES = startup.ServerPlaces("/spill", audit_folder.ROOT, tickets="/run")
_FOLDERS = ("/dev", "/etc", "/lib", "/lib64", "/modules", "/proc", "/run", "/spill", "/sys")
_COMPRESSION_LEVEL = 9


@functools.cache
def system_libraries() -> dict[str, bytes]:
    """By the names that programs ask for."""
    found = (each for package in debian.LIBRARIES for each in debian.files_of(package).items())
    return {re.sub(r"(\.so\.\d+)\..*", r"\1", name): content for name, content in found}


def _guest_settings(plan: Plan) -> str:
    """Read by duckdb-ext/guest/guest_settings.hpp."""
    environment = plan.environment() | startup.server_environment()
    environment["LD_PRELOAD"] = ":".join(str(_LIB / name) for name in binaries.preloaded(plan))
    environment[startup.GATEWAY] = str(GATEWAY_PORT)
    values = {
        "hardware": plan.settings.vm,
        "modules": [f"/modules/{name}.ko" for name in kernel.load().modules],
        "arguments": [
            str(_LIB / "duckdb"),
            *startup.server_arguments(plan, _LIB / installed.SERVER_EXTENSION, _CONFIG),
        ],
        "environment": [f"{name}={value}" for name, value in environment.items()],
        "memory": plan.settings.memory,
        "spill": _PLACES.spill,
        "gateway_port": GATEWAY_PORT,
        "ticket": f"{_PLACES.tickets}/{startup.ticket_name(GATEWAY_PORT)}",
    }
    return json.dumps(values, indent=1) + "\n"


def _cpio_entry(number: int, path: str, mode: int, content: bytes = b"") -> bytes:
    """In the "newc" format. It belongs to root, and has no time."""
    name = path.lstrip("/").encode() + b"\0"
    fields = (number, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0)
    head = b"070701" + b"".join(b"%08x" % field for field in fields) + name
    return b"".join(part + bytes(-len(part) % 4) for part in (head, content))


def make(plan: Plan, programs: Mapping[str, Path]) -> bytes:
    import zstandard

    in_lib = system_libraries() | {name: path.read_bytes() for name, path in programs.items()}
    files = {f"/lib64/{LOADER}": in_lib.pop(LOADER)} | {str(_LIB / name): content for name, content in in_lib.items()}
    files |= {f"/modules/{name}.ko": content for name, content in kernel.load().modules.items()}
    config = startup.server_config(plan, _PLACES, "vm", listen=f"0.0.0.0:{SERVER_PORT}")
    files |= {str(_CONFIG): config.encode(), "/etc/guest.json": _guest_settings(plan).encode()}

    entries = [(folder, stat.S_IFDIR | 0o755, b"") for folder in _FOLDERS]
    entries += [(path, stat.S_IFREG | 0o555, content) for path, content in sorted(files.items())]
    entries.append(("TRAILER!!!", 0, b""))
    archive = b"".join(_cpio_entry(number, *entry) for number, entry in enumerate(entries, 1))
    return zstandard.ZstdCompressor(_COMPRESSION_LEVEL).compress(archive)
