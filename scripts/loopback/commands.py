"""The `duckseal` command, shown as the owner, the operator or an analyst would type it."""

import shlex
import subprocess
import sys
from pathlib import Path

DUCKSEAL = str(Path(sys.executable).with_name("duckseal"))


def play(who: str, *arguments: str, must_fail: bool = False, folder: str | None = None) -> str:
    print(f"\n{who}$ duckseal {shlex.join(arguments)}", flush=True)
    done = subprocess.run(
        [DUCKSEAL, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=folder, check=False
    )
    print(done.stdout, end="", flush=True)
    if (done.returncode != 0) != must_fail:
        sys.exit("It went wrong at the command above.")
    return done.stdout
