"""`duckseal owner serve` as a process, and clients that trust its CA alone."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psycopg

from duckseal.attest.endpoint import split_address
from duckseal.base.processes import die_with_parent
from duckseal.client.analyst import Strings
from tests.harness.commands import DUCKSEAL, ok
from tests.harness.waiting import wait_until


class Service:
    def __init__(self, deployment, *addresses, options=()):
        self._command = [DUCKSEAL, "owner", "serve", *(addresses or [deployment.address]), *options]
        self._command += ["--folder", deployment.owner, *deployment.options]
        self._log = deployment.folder / "service.log"

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, preexec_fn=die_with_parent)
        self.await_line("Serving")

    def await_line(self, text, times=1):
        try:
            wait_until(lambda: self.log.count(text) >= times or self.process.poll() is not None)
        finally:
            assert self.log.count(text) >= times, self.log

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(timeout=60)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        assert "Traceback" not in self.log, self.log


def conninfo(deployment, user, address=None):
    """The one string that works for every instance."""
    identity = deployment.owner / "users" / user
    host, port = split_address(address or deployment.address)
    return Strings(host, port, user, identity, "verify-full", identity / "servers.crt").conninfo()


def connect(deployment, user, address=None, **options):
    return psycopg.connect(conninfo(deployment, user, address), **{"autocommit": True, **options})


def connect_once_ready(deployment, user, address=None, **options):
    def attempt():
        with suppress(psycopg.OperationalError):
            return connect(deployment, user, address, **options)

    return wait_until(attempt)


def set_lease(deployment, **terms):
    defaults = {"seconds": 300, "statements": 100000}
    for name, value in terms.items():
        if name in defaults:
            deployment.edit_policy(f"{name} = {defaults[name]}", f"{name} = {value}")
        else:
            deployment.edit_policy("[lease]", f"[lease]\n{name} = {value}")


def as_owner(deployment, *arguments, command=ok):
    return command("owner", *arguments, "--folder", deployment.owner)


def on_another_machine():
    """The environment of a command that shares no memory with the others."""
    return os.environ | {"XDG_STATE_HOME": str(Path("another machine").absolute())}


def is_cut_off(connection):
    try:
        connection.execute("SELECT 1")
    except psycopg.OperationalError:
        return True
    return False


def kill(deployment):
    os.kill(deployment.pid, signal.SIGKILL)
