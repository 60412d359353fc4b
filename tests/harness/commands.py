"""The `duckseal` command, as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

DUCKSEAL = str(Path(sys.executable).with_name("duckseal"))


def run(*arguments, **options):
    command = [DUCKSEAL, *map(str, arguments)]
    options = {"input": "", "timeout": 600, **options}
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def ok(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refused(*arguments, **options):
    """Returns the message. Under Gramine it arrives on stdout."""
    done = run(*arguments, **options)
    output = done.stderr + done.stdout
    assert done.returncode > 0, output
    assert "Traceback" not in output, output
    return output


def sql(statements, *options, **keywords):
    """The rows of the last statement, through `duckseal sql`."""
    output = ok("sql", *options, "-no-init", "-json", "-c", statements, **keywords)
    return json.loads(output[output.rfind("\n[") + 1 :])
