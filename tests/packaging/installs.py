"""Installations of duckseal outside the checkout."""

import subprocess
import sys
from importlib import metadata


def install(folder, *arguments):
    """With this environment's versions of the dependencies, so that the two can be compared. Returns its `bin`."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pins = [f"{each.name}=={each.version}\n" for each in metadata.distributions() if each.name != "duckseal"]
    (folder / "pins.txt").write_text("".join(pins))
    command = [folder / "bin/pip", "install", "--quiet", "--constraint", folder / "pins.txt", *arguments]
    subprocess.run(command, check=True)
    return folder / "bin"


def run(programs, *arguments, **options):
    done = subprocess.run([programs / "duckseal", *arguments], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
