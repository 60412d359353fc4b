"""A server's figures in Prometheus's text format. All are taken from outside, so they tell the host nothing new."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from duckseal.deploy.run.launch import Launch
from duckseal.deploy.run.readiness import State
from duckseal.deploy.run.usage import Usage

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass(frozen=True)
class Disks:
    """None stands for a folder that cannot be read."""

    audit_logs: int | None
    audit_free: int | None
    spill_free: int | None

    @classmethod
    def measure(cls, launch: Launch) -> "Disks":
        audit, logs = launch.plan.settings.audit_folder(launch.folder), None
        with suppress(OSError):
            logs = sum(log.stat().st_size for log in audit.rglob("*.log"))
        return cls(logs, _free(audit), _free(launch.plan.settings.spill_folder(launch.folder)))


def _free(folder: Path) -> int | None:
    try:
        return shutil.disk_usage(folder).free
    except OSError:
        return None


def text(launch: Launch, state: State, restarts: int, usage: Usage | None, disks: Disks) -> str:
    server = launch.plan.settings.server
    assert server is not None
    figures: list[tuple[str, float | None, str]] = [
        (f'info{{runtime="{launch.runtime}"}}', 1, "The runtime; only sgx, tdx and snp protect from the host."),
        ("up", int(state is not State.SILENT), "Whether the server answers."),
        ("ready", int(state is State.READY), "Whether the server is unlocked and takes analysts."),
        ("restarts_total", restarts, "How often the launcher has started the server again."),
        ("memory_size_bytes", launch.plan.settings.memory, "The memory that the server was planned with."),
        ("max_connections", server.max_connections, "The analysts' connections that the server was planned for."),
        ("audit_log_bytes", disks.audit_logs, "The size of all logs in the audit folder."),
        ("audit_free_bytes", disks.audit_free, "Free space on the audit folder's disk."),
        ("spill_free_bytes", disks.spill_free, "Free space on the spill folder's disk."),
    ]
    if usage is not None:
        figures += [
            ("cpu_seconds_total", usage.cpu_seconds, "The server's CPU time, user and system."),
            ("resident_memory_bytes", usage.resident_memory, "The server's resident memory, without the EPC."),
            ("threads", usage.threads, "The server's threads."),
            ("connections", usage.connections, "Open TCP connections, with handshakes and the owner's."),
            ("read_bytes_total", usage.bytes_read, "Bytes that the server has read, but not from a gateway."),
            ("spill_bytes", usage.scratch_bytes, "Disk space of the server's spilled data and resident tables."),
        ]
    lines = []
    for series, value, meaning in figures:
        if value is not None:
            name = "duckseal_" + series.partition("{")[0]
            kind = "counter" if name.endswith("_total") else "gauge"
            lines += [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}", f"duckseal_{series} {value}"]
    return "\n".join(lines) + "\n"
