"""Commands that are killed at each rename or removal of a file."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from duckseal.dataset.seen import SeenRevision

kills_at_renames = pytest.mark.folder_only("it kills a command at each rename or removal of a file")


def killed_at(step, *arguments):
    """Runs a command that dies without any clean-up just before its `step`th rename or removal."""
    script = f"""
import os, sys
from duckseal.cli import main
left = {step}
def hook(event, _):
    global left
    if event in ("os.rename", "os.remove") and (left := left - 1) < 0:
        os._exit(99)
sys.addaudithook(hook)
sys.exit(main())"""
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode in (0, 99), done.stderr
    return done.returncode == 99


def each_kill(*arguments):
    """Yields after the command was killed at each of its steps, starting from the same dataset each time."""
    shutil.copytree("set", "before")
    for step in range(100):
        shutil.rmtree("set")
        shutil.copytree("before", "set")
        SeenRevision(Path("set")).forget()
        if not killed_at(step, *arguments):
            assert step > 3
            return
        yield
