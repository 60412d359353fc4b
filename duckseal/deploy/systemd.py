"""The systemd unit of a server."""

import getpass
import sys
from pathlib import Path

from duckseal.deploy.plan import Plan

UNIT_NAME = "duckseal.service"


def _word(text: object) -> str:
    escaped = str(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + escaped.replace("%", "%%") + '"'


def unit(folder: Path, plan: Plan) -> str:
    writable = [plan.settings.spill or folder / "spill", folder / "audit"]
    command = [sys.executable, "-m", "duckseal", "run", folder, "--runtime", "sgx"]
    return f"""\
# Install with: sudo systemctl enable --now $PWD/{UNIT_NAME}
# The server starts locked. After every start, the data owner runs `duckseal owner unlock`.
[Unit]
Description=duckseal server
Wants=aesmd.service
After=network.target aesmd.service
StartLimitIntervalSec=0

[Service]
User={getpass.getuser()}
ExecStart={" ".join(_word(part).replace("$", "$$") for part in command)}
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
ReadWritePaths={" ".join(map(_word, writable))}

[Install]
WantedBy=multi-user.target
"""
