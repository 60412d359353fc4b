"""The form that `--json` has in each command that reports on something."""

import argparse
import json
from collections.abc import Mapping

# It rises only when a field goes or changes its meaning.
VERSION = 1


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document instead of text")


def document(fields: Mapping[str, object]) -> str:
    return json.dumps({"version": VERSION, **fields}, indent=1)
