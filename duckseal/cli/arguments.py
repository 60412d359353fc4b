"""Arguments that several commands share."""

import argparse
import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB, parse_size
from duckseal.deploy.plan import runtimes
from duckseal.keys import key_path
from duckseal.storage import locations
from duckseal.storage.locations import Location

if TYPE_CHECKING:
    Commands: TypeAlias = argparse._SubParsersAction[argparse.ArgumentParser]
else:
    Commands = object


def command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None], summary: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:], allow_abbrev=False)
    parser.set_defaults(run=run)
    return parser


def group(commands: Commands, name: str, summary: str) -> Commands:
    return commands.add_parser(name, help=summary).add_subparsers(title="commands", metavar="COMMAND", required=True)


def add_keys(parser: argparse.ArgumentParser, *, required: bool = True, otherwise: Path | None = None) -> None:
    """`settle_keys` gives it its final value."""
    default = f"the one that {key_path.VARIABLE} names" + (f", or {otherwise}" if otherwise else "")
    parser.add_argument(
        "--keys",
        required=required and otherwise is None and not key_path.is_in_environment(),
        metavar="FILE",
        help=f"the key file (default: {default})",
    )
    parser.set_defaults(keys_otherwise=otherwise)


def settle_keys(arguments: argparse.Namespace) -> None:
    """The option wins over the variable. A client of a server needs no keys, so it ignores the variable."""
    if "keys_otherwise" not in arguments:
        return
    if arguments.keys is not None:
        arguments.keys = key_path.parse(arguments.keys, "--keys")
    elif not getattr(arguments, "server", None):
        arguments.keys = key_path.from_environment() or arguments.keys_otherwise


def add_runtime(parser: argparse.ArgumentParser, default: str, others: Sequence[str] = ()) -> None:
    parser.add_argument(
        "--runtime",
        choices=[*runtimes.NAMES, *others, "auto"],
        default=default,
        help=f"auto takes the best one present (default: {default})",
    )


def add_digest(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--digest", metavar="HEX", help="refuse the dataset unless its catalog has this digest")


def location(text: str) -> Location:
    try:
        return locations.parse(text)
    except DucksealError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def local_path(text: str) -> Path:
    if locations.is_url(text.strip()):
        raise argparse.ArgumentTypeError("it takes a path on this machine. Only data can be in a bucket")
    return Path(text)


def name_list(text: str) -> tuple[str, ...]:
    """A list with commas or line breaks, in which a name may be quoted as in CSV."""
    rows = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    return tuple(name.strip() for row in rows for name in row if name.strip())


def some_names(text: str) -> tuple[str, ...]:
    """For an option that would otherwise be ignored, as when a script's variable is empty."""
    if not (names := name_list(text)):
        raise argparse.ArgumentTypeError("it takes one or more columns")
    return names


def column_type(option: str) -> tuple[str, str]:
    column, _, kind = option.rpartition("=")
    if not column or not kind:
        raise argparse.ArgumentTypeError("it takes a column and its type, as in 'amount=DECIMAL(18,2)'")
    return column.strip(), kind


def size(text: str) -> int:
    parsed = parse_size(text)
    if parsed is None or parsed < MIB:
        raise argparse.ArgumentTypeError("it takes a size with its unit, such as 8G or 512M")
    return parsed // MIB * MIB


def numa_node(text: str) -> int | str:
    if text not in ("auto", "off") and not text.isdecimal():
        raise argparse.ArgumentTypeError("it takes a node's number, auto or off")
    return int(text) if text.isdecimal() else text


def revision_line(revision: int, digest: str) -> str:
    return f"Revision {revision}. To refuse a rollback, pin it with --digest {digest}"
