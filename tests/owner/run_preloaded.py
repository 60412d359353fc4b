"""`run_preloaded.py LIBRARY ARGUMENTS...` is `duckseal ARGUMENTS...`, with that library in a native server."""

import dataclasses
import sys

from duckseal import cli
from duckseal.deploy.run import launch

natively = launch.natively


def preloaded(*arguments, **options):
    started = natively(*arguments, **options)
    libraries = f"{started.environment['LD_PRELOAD']}:{sys.argv[1]}"
    return dataclasses.replace(started, environment=started.environment | {"LD_PRELOAD": libraries})


if __name__ == "__main__":
    launch.natively = preloaded
    sys.exit(cli.main(sys.argv[2:]))
