"""The systemd units of a server and of its replicas."""

import getpass
import sys
from collections.abc import Iterable
from pathlib import Path

from duckseal.deploy.plan.planner import Plan

UNIT_NAME = "duckseal.service"
BUCKET_SETTINGS = "/etc/duckseal/bucket.env"


def word(text: object) -> str:
    """One quoted word of a unit's setting. In a command line, `command_line` also keeps `$` from being expanded."""
    escaped = str(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + escaped.replace("%", "%%") + '"'


def command_line(command: Iterable[object]) -> str:
    return " ".join(word(part).replace("$", "$$") for part in command)


def replica_unit_name(replica: str) -> str:
    return f"duckseal-replica-{replica}.service"


def writable_folders(folder: Path, plan: Plan) -> list[Path]:
    return [plan.settings.spill_folder(folder), plan.settings.audit_folder(folder)]


def _runtime(plan: Plan) -> str:
    return plan.settings.vm or "sgx"


def unit(folder: Path, plan: Plan) -> str:
    return _unit(
        UNIT_NAME, "duckseal server", [folder, "--runtime", _runtime(plan)], writable_folders(folder, plan), plan
    )


def replica_unit(deployment: Path, plan: Plan, fleet_file: Path, replica: str, *, native: bool) -> str:
    """With `native`, `deployment` is a settings file."""
    arguments = [
        deployment,
        "--runtime",
        "native" if native else _runtime(plan),
        "--fleet",
        fleet_file,
        "--replica",
        replica,
    ]
    writable = writable_folders(deployment.parent if native else deployment, plan)
    if native:
        writable.append(Path("/tmp"))  # For the server's configuration, which no build has written.
    return _unit(replica_unit_name(replica), f"duckseal replica {replica}", arguments, writable, plan)


def _unit(name: str, description: str, arguments: Iterable[object], writable: list[Path], plan: Plan) -> str:
    command = [sys.executable, "-m", "duckseal", "run", *arguments]
    credentials = f"# The bucket's credentials and endpoint, as NAME=value.\nEnvironmentFile=-{BUCKET_SETTINGS}\n"
    return f"""\
# Install with: sudo systemctl enable --now $PWD/{name}
# The server starts locked. The data owner's `duckseal owner serve` unlocks it after every start; without that
# service, the owner runs `duckseal owner unlock` each time.
[Unit]
Description={description}
# Gramine ends an enclave whose clock steps back, so the clock is set first. time-sync.target waits for that only where
# chrony-wait.service or systemd-time-wait-sync.service is enabled, which `duckseal doctor` checks.
Wants=network-online.target aesmd.service
After=network-online.target aesmd.service time-sync.target
StartLimitIntervalSec=0

[Service]
User={getpass.getuser()}
{credentials if plan.settings.buckets else ""}ExecStart={command_line(command)}
# The launcher itself starts a crashed server again. This is for a start that fails, and for the launcher.
Restart=on-failure
RestartSec=2
# Only the launcher gets SIGTERM. It passes it on, and the server lets running queries end.
KillMode=mixed
TimeoutStopSec=45
LimitCORE=0
LimitNOFILE=8192
NoNewPrivileges=yes
ProtectSystem=strict
ReadWritePaths={" ".join(map(word, writable))}

[Install]
WantedBy=multi-user.target
"""
