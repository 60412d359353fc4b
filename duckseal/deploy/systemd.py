"""The systemd unit of a server."""

import getpass
import sys
from collections.abc import Iterable
from pathlib import Path

from duckseal.deploy.plan import Plan

UNIT_NAME = "duckseal.service"


def word(text: object) -> str:
    """One quoted word of a unit's setting. In a command line, `command_line` also keeps `$` from being expanded."""
    escaped = str(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + escaped.replace("%", "%%") + '"'


def command_line(command: Iterable[object]) -> str:
    return " ".join(word(part).replace("$", "$$") for part in command)


def unit(folder: Path, plan: Plan) -> str:
    writable = [plan.settings.spill or folder / "spill", folder / "audit"]
    command = [sys.executable, "-m", "duckseal", "run", folder, "--runtime", "sgx"]
    return f"""\
# Install with: sudo systemctl enable --now $PWD/{UNIT_NAME}
# The server starts locked. The data owner's `duckseal owner serve` unlocks it after every start; without that
# service, the owner runs `duckseal owner unlock` each time.
[Unit]
Description=duckseal server
Wants=aesmd.service
After=network.target aesmd.service
StartLimitIntervalSec=0

[Service]
User={getpass.getuser()}
ExecStart={command_line(command)}
# The launcher itself starts a crashed server again. This is for a start that fails, and for the launcher.
Restart=on-failure
RestartSec=5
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
