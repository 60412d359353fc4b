"""What a server's process uses, as the host's kernel sees it. Nothing here asks the enclave."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_ESTABLISHED = "01"


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    resident_memory: int
    threads: int
    connections: int
    bytes_read: int
    scratch_bytes: int


def _open_files(process: Path) -> dict[Path, str]:
    targets = {}
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            targets[descriptor] = str(descriptor.readlink())
    return targets


def _connections(process: Path, targets: set[str], port: int) -> int:
    """Those that others have made, and not its own to a gateway."""
    tables = [path for path in (process / "net/tcp", process / "net/tcp6") if path.exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    own = [(row[3], int(row[1].rpartition(":")[2], 16)) for row in rows if f"socket:[{row[9]}]" in targets]
    return own.count((_ESTABLISHED, port))


def _scratch_bytes(files: dict[Path, str]) -> int:
    """By descriptor, since replicas that share a spill folder remove the names of each other's files."""
    blocks = {}
    for descriptor, target in files.items():
        if re.search(r"/(duckseal-[\w.-]+\.(scratch|disk)|stores/\w+\.blocks)( \(deleted\))?$", target):
            with suppress(FileNotFoundError):
                found = descriptor.stat()
                blocks[found.st_ino] = found.st_blocks  # A file may be open twice.
    return sum(blocks.values()) * 512


def child_of(pid: int) -> int | None:
    try:
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
    except (OSError, ValueError):
        return None


def of_process(pid: int, port: int = 0) -> Usage | None:
    """None if it has ended. Its connections are those to `port`."""
    process = Path(f"/proc/{pid}")
    try:
        # Numbered as in proc(5). The second field is the program's name, which may hold anything.
        stat = dict(enumerate((process / "stat").read_text().rpartition(")")[2].split(), 3))
        io = dict(line.split(": ") for line in (process / "io").read_text().splitlines())
        files = _open_files(process)
        return Usage(
            cpu_seconds=(int(stat[14]) + int(stat[15])) / os.sysconf("SC_CLK_TCK"),
            resident_memory=int(stat[24]) * os.sysconf("SC_PAGE_SIZE"),
            threads=int(stat[20]),
            connections=_connections(process, set(files.values()), port),
            bytes_read=int(io["rchar"]),
            scratch_bytes=_scratch_bytes(files),
        )
    except OSError:
        return None
