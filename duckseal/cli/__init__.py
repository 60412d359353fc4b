"""The `duckseal` command."""

import argparse
import atexit
import errno
import gc
import os
import sys

from duckseal.base import installed
from duckseal.base.errors import DucksealError
from duckseal.cli import (
    bench,
    building,
    client,
    completion,
    data,
    identity,
    interrupts,
    keys,
    owner,
    planning,
    push,
    running,
    sql,
    tables,
    trial,
)
from duckseal.cli.arguments import settle_keys
from duckseal.cli.command_parser import CommandParser
from duckseal.storage.locations import BucketUrl

_REWRITING_COMMANDS = ("encrypt", "rekey", "delete", "alter", "compact", "restore")
_CHANGING_COMMANDS = (*_REWRITING_COMMANDS, "adopt", "drop", "vacuum", "keys")


def _parser() -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = CommandParser(
        prog="duckseal", description="SQL over encrypted Parquet on a host you do not trust.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"duckseal {installed.version()}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (trial, sql, keys, data, tables, push, planning, building, running, owner, identity, client, bench):
        module.add_commands(commands)
    completion.add_commands(commands, parser)
    return parser


def _run(argv: list[str], *, is_own_process: bool) -> int:
    parser = _parser()
    if not argv:
        parser.print_help()
        return 2
    own, for_duckdb = sql.split_arguments(argv)
    arguments = parser.parse_args(own)
    arguments.for_duckdb = for_duckdb
    settle_keys(arguments)
    names_bucket = any(isinstance(value, BucketUrl) for value in vars(arguments).values())
    if is_own_process and names_bucket and own[0] in _CHANGING_COMMANDS:
        interrupts.end_at_the_second()
    status: int | None = arguments.run(arguments)
    sys.stdout.flush()
    return status or 0


def _collect_only_once() -> None:
    """As Python ends, it would search all modules' objects for cycles several times, at a sixth of a command's cost."""
    gc.collect()
    gc.freeze()


def main(argv: list[str] | None = None) -> int:
    if argv is None and sys.getfilesystemencoding() == "ascii":  # DuckDB and Parquet have names in UTF-8.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-m", "duckseal", *sys.argv[1:]])
    if argv is None:
        gc.set_threshold(50_000)  # Most of a command is importing, which makes many objects and no garbage.
        atexit.register(_collect_only_once)
    if argv is None and set(sys.argv[1:2]) & {*_REWRITING_COMMANDS, "try"}:
        # pyarrow works without these, and loading them takes as long as importing 100,000 rows.
        sys.modules.update(dict.fromkeys(("numpy", "pandas")))  # type: ignore[arg-type]
    try:
        return _run(sys.argv[1:] if argv is None else argv, is_own_process=argv is None)
    except DucksealError as error:
        message = str(error)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = "Free some disk space and run the command again." if is_full else "Check the path and its permissions."
        message = (
            f"{error.filename + ': ' if isinstance(error.filename, str) else ''}{error.strerror or error}. {advice}"
        )
    except KeyboardInterrupt:
        print("duckseal: interrupted", file=sys.stderr)
        return 130
    print(f"duckseal: {message}", file=sys.stderr)
    return 1
