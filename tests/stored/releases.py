"""Working in a copy of what a release stored."""

import os
import shutil
from pathlib import Path

from tests.harness.paths import STORED


def enter_release(name, folder):
    """Makes a copy of what a release stored the working folder."""
    os.chdir(shutil.copytree(STORED / name, folder / "stored"))
    os.environ["XDG_STATE_HOME"] = str(folder / "state")  # Each copy is the only one of its owner.
    for secret in (*Path().rglob("*.key"), Path("keys.toml")):
        secret.chmod(0o600)  # Git keeps no such mode.
