"""The plugin that lets tests send signals to commands, even if the run was started with those signals ignored.

`nohup` ignores SIGHUP, and a script's `&` ignores SIGINT and SIGQUIT. A program inherits that from the one that starts
it. It does not inherit a handler, and begins with the default instead.
"""

import os
import signal

import pytest


def _do_nothing(_number, _frame):
    pass


@pytest.fixture(scope="session", autouse=True)
def commands_hear_signals(pytestconfig):
    numbers = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
    ignored = [number for number in numbers if signal.getsignal(number) == signal.SIG_IGN]
    for number in ignored:
        signal.signal(number, _do_nothing)
    if ignored and hasattr(pytestconfig, "workerinput"):
        # A terminal signals the whole job, so a worker of xdist takes its commands out of that.
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # By this it ends itself once its controller is gone.
