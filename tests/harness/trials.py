"""`duckseal try`, in the background."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.harness.commands import DUCKSEAL


class TrialProcess:
    def __init__(self, process):
        self.process, self.output = process, ""

    def await_line(self, text):
        while True:
            line = self.process.stdout.readline()
            assert line, self.output
            self.output += line
            if text in line:
                return line

    def way_in(self, user, label):
        """What the latest line with that label says for the user."""
        return re.findall(rf"(?ms)^User {user},.*?^  {label} +(.*?)$", self.output)[-1]

    def rows(self, user, sql):
        with psycopg.connect(self.way_in(user, "URL")) as connection:
            return connection.execute(sql).fetchall()

    def children(self):
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for each in lists for pid in each.read_text().split()]


@contextmanager
def trying(*arguments, runtime="native", program=DUCKSEAL, **options):
    command = [program, "try", *map(str, arguments), "--runtime", runtime]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **streams, **options) as process:
        trial = TrialProcess(process)
        try:
            trial.await_line("Ctrl-C stops")
            yield trial
        finally:
            process.terminate()
            trial.output += process.stdout.read()
