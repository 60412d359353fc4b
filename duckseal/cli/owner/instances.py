"""`duckseal owner cancel` and `forget`."""

import argparse
import re

from duckseal.base.errors import DucksealError
from duckseal.owner.folder import Owner


def cancel(arguments: argparse.Namespace) -> None:
    match = re.fullmatch(r"([0-9a-f]+)/([0-9]{1,9})", arguments.query)
    if not match:
        raise DucksealError(f'"{arguments.query}" names no query. `duckseal owner status` shows each as INSTANCE/ID.')
    Owner(arguments.folder).cancel(match[1], int(match[2]))
    print(f"Cancelled {arguments.query}.")


def forget(arguments: argparse.Namespace) -> None:
    Owner(arguments.folder).forget(arguments.instance)
