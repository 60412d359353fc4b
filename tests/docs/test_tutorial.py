"""Types the commands of docs/tutorial.md into bash, and compares what they print with the page."""

import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.harness.commands import DUCKSEAL, refused
from tests.harness.network import free_port
from tests.harness.paths import ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text()
WITHOUT_GRAMINE, WITH_GRAMINE = PAGE.split("## Build and run the server")
HAS_SGX = Path("/dev/sgx_enclave").exists()
KEEPS_RUNNING = "# keeps running"
# The page's example of a trial's address, and a server's default one.
TRIAL_ADDRESS, SERVER_ADDRESS = "127.0.0.1:40001", "127.0.0.1:5433"


@dataclass
class Terminal:
    folder: Path
    exports: str = ""


def pattern_of(shown):
    """`…` is any part of a line, or any lines if it is alone. Columns may be of any width."""
    lines = [
        r"(?:.*\n)*" if line == "…" else re.sub(r"(\\ )+", " +", re.escape(line)).replace("…", ".*") + r" *\n"
        for line in shown.splitlines()
    ]
    return re.compile("".join(lines))


class Reader:
    def __init__(self, folder):
        self.folder, self.running = folder, []
        self.terminals = {"Owner": Terminal(folder)}
        self.addresses = {SERVER_ADDRESS: f"127.0.0.1:{free_port()}"}

    def _terminal(self, commands):
        if not (heading := re.match(r"# (\w+), in (\S+)\n", commands)):
            return self.terminals["Owner"]
        terminal = self.terminals.setdefault(heading[1], Terminal(self.folder))
        terminal.folder = self.folder / heading[2]
        return terminal

    def _start(self, terminal, commands):
        for shown, real in self.addresses.items():
            commands = commands.replace(shown, real)
        listen = (
            f"sed -i s/{SERVER_ADDRESS}/{self.addresses[SERVER_ADDRESS]}/ duckseal.toml"  # The default may be taken.
        )
        commands = re.sub(r"(?m)^duckseal init .*", rf"\g<0>\n{listen}", commands)
        if HAS_SGX:  # The page shows a machine without it.
            commands = re.sub(r"(?m)^duckseal (try|run)\b", r"\g<0> --runtime direct", commands)
        commands = re.sub(rf"(?m)^.*{KEEPS_RUNNING}", r"exec \g<0>", commands)
        environment = os.environ | {"PATH": f"{Path(DUCKSEAL).parent}:{os.environ['PATH']}"}
        script = terminal.exports + commands
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        return subprocess.Popen(["bash", "-ec", script], cwd=terminal.folder, env=environment, text=True, **streams)

    def _as_on_the_page(self, output):
        if TRIAL_ADDRESS not in self.addresses and (found := re.search(r"--server (\S+)", output)):
            self.addresses[TRIAL_ADDRESS] = found[1]
        for shown, real in self.addresses.items():
            output = output.replace(real, shown)
        return output

    def _leave_running(self, process, expected):
        self.running.append(process)
        output = ""
        while not expected.fullmatch(self._as_on_the_page(output)):
            line = process.stdout.readline()
            assert line, output
            output += line

    def type(self, commands, shown):
        terminal, expected = self._terminal(commands), pattern_of(shown or "…")
        if KEEPS_RUNNING in commands:
            self._leave_running(self._start(terminal, commands), expected)
            return
        # A reader is slower than the server, which takes a moment for each change.
        deadline = time.monotonic() + (30 if "duckseal sql" in commands else 0)
        while True:
            process = self._start(terminal, commands)
            output = self._as_on_the_page(process.communicate()[0])
            if process.returncode == 0 and expected.fullmatch(output):
                break
            assert time.monotonic() < deadline, f"{commands}\nended with {process.returncode}, and printed:\n{output}"
        terminal.exports += "".join(re.findall(r"(?m)^export .*\n", commands))
        for name in re.findall(r"(?m)^cd (\S+)", commands):
            terminal.folder /= name

    def press_ctrl_c(self):
        stopping, self.running = self.running, []
        for process in stopping:
            process.send_signal(signal.SIGINT)
        for process in stopping:
            process.communicate(timeout=60)
        assert {process.returncode for process in stopping} <= {0}

    def follow(self, text):
        steps = list(re.finditer(r"(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?|^Press Ctrl-C", text))
        assert sum(each is not None for step in steps for each in step.groups()) == text.count("```") // 2 > 0
        for step in steps:
            if step[1]:
                self.type(*step.groups())
            else:
                self.press_ctrl_c()


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """One who has got as far as the build."""
    reader = Reader(tmp_path_factory.mktemp("tutorial"))
    try:
        reader.follow(WITHOUT_GRAMINE)
        yield reader
    finally:
        reader.press_ctrl_c()


def test_the_trial_leaves_the_operator_nothing_to_read(reader):
    handed_over = b"".join(path.read_bytes() for path in (reader.folder / "operator").rglob("*") if path.is_file())
    assert b"PARE" in handed_over
    assert not re.search(rb"example\.com|Oslo|email|PRIVATE KEY|hex:", handed_over)


@pytest.mark.gramine
def test_the_trial_grows_into_a_deployment(reader):
    until_the_end = WITH_GRAMINE.rpartition("Press Ctrl-C")[0]
    reader.follow(until_the_end)
    query = ("sql", "--server", reader.addresses[SERVER_ADDRESS], "--allow-unattested", "-c", "SELECT 1")
    assert "Cannot connect" in refused(*query, cwd=reader.folder / "analyst")
    reader.press_ctrl_c()
