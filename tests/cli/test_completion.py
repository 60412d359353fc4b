"""`duckseal completion`, in real shells."""

import functools
import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.harness.commands import ok
from tests.harness.needs import require

# What is typed, and what Tab makes of it.
LINES = {
    "duckseal encr": "duckseal encrypt",
    "duckseal owner add-u": "duckseal owner add-user",
    "duckseal owner status --al": "duckseal owner status --all",
    "duckseal try --runtime na": "duckseal try --runtime native",
    "duckseal try --mask email pe": "duckseal try --mask email people.csv",
    "duckseal encrypt people.csv data --keys pe": "duckseal encrypt people.csv data --keys people.csv",
    "duckseal owner check --folder p": "duckseal owner check --folder private",
}
# Each makes `duckseal` print its arguments, once the shell has completed them.
TYPED_IN = {
    "bash": (["bash", "--norc", "-i"], ""),
    "zsh": (["zsh", "-f", "-i"], "autoload compinit; compinit -u -D; "),
}


@functools.cache
def script(shell):
    return ok("completion", shell)


def prepare(shell):
    require(shell)
    Path("people.csv").touch()
    Path("private").mkdir()
    Path("script").write_text(script(shell))


@pytest.mark.parametrize("shell", TYPED_IN)
def test_tab_completes_commands_options_choices_and_paths(shell):
    prepare(shell)
    command, start = TYPED_IN[shell]
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "dumb", "HISTFILE": "", "INPUTRC": os.devnull}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, env=environment, start_new_session=True, **streams) as process:
        start += 'duckseal() { echo duckseal "$@" >> typed; }; eval "$(cat script)"\n'
        os.write(ours, (start + "".join(f"{line}\t\n" for line in LINES) + "exit\n").encode())
        process.wait(60)
    os.close(ours)
    os.close(theirs)
    assert [line.rstrip("/") for line in Path("typed").read_text().splitlines()] == list(LINES.values())


def test_fish_offers_the_same():
    prepare("fish")
    asking = "function duckseal; end; source script; for line in $argv; complete -C $line | cut -f1; end"
    command = ["fish", "--no-config", "-c", asking, *LINES]
    offered = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [word.rstrip("/") for word in offered] == [line.split()[-1] for line in LINES.values()]
