"""Shell scripts with mounts of their own, such as a disk that fills up."""

import os
import subprocess
from pathlib import Path

from tests.harness.commands import DUCKSEAL
from tests.harness.needs import require


def in_private_mounts(script):
    """Runs a shell script that may mount things, and returns all that it printed."""
    require("user namespaces")
    environment = os.environ | {"PATH": f"{Path(DUCKSEAL).parent}:{os.environ['PATH']}"}
    command = ["unshare", "-rm", "sh", "-c", f"exec 2>&1; {script}"]
    output = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False).stdout
    assert "Traceback" not in output, output
    return output


def on_small_disk(size, script):
    """The folder `disk` really fills up."""
    return in_private_mounts(f"mkdir disk && mount -t tmpfs -o size={size} none disk && {{ {script}; }}")
