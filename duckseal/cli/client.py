"""`duckseal attest`, `duckseal sql --server`, and the options of every command that attests a server."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from duckseal.cli import arguments as shared
from duckseal.client.trust import Trust, check_mrenclave
from duckseal.errors import DucksealError

if TYPE_CHECKING:
    from duckseal.client.endpoint import Attested

# Those that take a value.
CLIENT_OPTIONS = {"--identity", "--mrenclave", "--allow-tcb", "--collateral", "--pccs", "--root-ca"}


def trust_of(arguments: argparse.Namespace) -> Trust:
    others = {name: getattr(arguments, name) for name in ("collateral", "pccs", "root_ca", "allow_unattested")}
    return Trust(arguments.mrenclave and check_mrenclave(arguments.mrenclave), tuple(arguments.allow_tcb), **others)


def trust_to_save(arguments: argparse.Namespace, mrenclave: str) -> Trust:
    """What `owner expect` writes to trust.toml."""
    return Trust(check_mrenclave(mrenclave), tuple(arguments.allow_tcb))


def verdict(server: "Attested") -> str:
    state = f"attested, TCB status {server.tcb_status}" if server.tcb_status else "NOT ATTESTED"
    return f"instance {server.instance[:16]} ({state})"


def _attest(arguments: argparse.Namespace) -> None:
    from duckseal.client import analyst

    access = analyst.attest(arguments.address, arguments.identity, trust_of(arguments))
    print(f"Reached {verdict(access.server)}. Its certificate is saved as {access.pinned}.")
    print("These strings reach that instance only. After the server restarts, attest again.\n")
    print(f"psql:     psql {shlex.quote(access.conninfo())}")
    print(f"psycopg:  {access.conninfo()}")
    print(f"JDBC:     {access.jdbc_url()}")


def remote_sql(arguments: argparse.Namespace) -> int:
    from duckseal.client import analyst, remote_shell

    if arguments.keys or arguments.dataset or arguments.data or arguments.allocator or arguments.digest:
        raise DucksealError("With --server, the server has the keys and the data. Give only --identity.")
    options = remote_shell.parse_arguments(arguments.for_duckdb)
    with analyst.attest(arguments.server, arguments.identity, trust_of(arguments)).connect(
        autocommit=True
    ) as connection:
        remote_shell.run(connection, options)
    return 0


def add_tcb_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--allow-tcb", action="append", default=[], metavar="STATUS", help="accept this besides UpToDate"
    )


def add_client_options(parser: argparse.ArgumentParser, *, for_owner: bool = False) -> None:
    group = parser.add_argument_group("attesting a server")
    if not for_owner:
        group.add_argument(
            "--identity", type=Path, default=Path(), metavar="DIR", help="the folder from the data owner (default: .)"
        )
    group.add_argument("--mrenclave", metavar="HEX", help="instead of the one in trust.toml")
    add_tcb_options(group)
    group.add_argument("--collateral", type=Path, metavar="FILE", help="instead of fetching it from Intel")
    group.add_argument("--pccs", metavar="URL", help="fetch the collateral from this cache")
    group.add_argument("--root-ca", type=Path, metavar="FILE", help="for tests: trust this root instead of Intel's")
    group.add_argument("--allow-unattested", action="store_true", help="for trials: accept a server without SGX")


def add_commands(commands: shared.Commands) -> None:
    parser = shared.command(commands, "attest", _attest, "verify a server, and print connection strings for it")
    parser.add_argument("address", metavar="HOST:PORT")
    add_client_options(parser)
