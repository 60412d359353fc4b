"""The systemd unit of the owner's service."""

import getpass
import sys

from duckseal.deploy.build.systemd import BUCKET_SETTINGS, command_line

NAME = "duckseal-owner.service"


def text(arguments: list[str]) -> str:
    """`arguments` are those of `duckseal owner serve`, with absolute paths."""
    command = [sys.executable, "-m", "duckseal", "owner", "serve"]
    return f"""\
# Install with: sudo systemctl enable --now $PWD/{NAME}
# It holds the owner's keys, so it belongs on the owner's machine and never on a server's host.
[Unit]
Description=duckseal data owner
Wants=network-online.target
After=network-online.target time-sync.target
StartLimitIntervalSec=0

[Service]
User={getpass.getuser()}
# For a dataset in a bucket: the credentials and endpoint, as NAME=value.
EnvironmentFile=-{BUCKET_SETTINGS}
ExecStart={command_line([*command, *arguments])}
Restart=always
RestartSec=2
LimitCORE=0
MemorySwapMax=0
NoNewPrivileges=yes
ProtectSystem=full

[Install]
WantedBy=multi-user.target
"""
