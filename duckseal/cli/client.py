"""`duckseal attest`, `proxy`, `collateral` and `sql --server`, and the options for attesting a server."""

import argparse
import datetime
import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from duckseal.attest.identifiers import check_advisories
from duckseal.attest.measurement import Measurement, given_as
from duckseal.attest.trust import EARLY, SERVERS_CA, TCB_UPDATES, Trust, load_trust
from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.cli import arguments as shared

# Those that take a value.
CLIENT_OPTIONS = {
    "--identity",
    "--role",
    "--agreement",
    "--mrenclave",
    "--allow-tcb",
    "--allow-advisory",
    "--collateral",
    "--kds",
    "--pccs",
    "--pccs-ca",
    "--root-ca",
    "--tcb-update",
}


def trust_of(arguments: argparse.Namespace) -> Trust:
    return Trust(
        given_as(arguments.mrenclave or None),
        tuple(arguments.allow_tcb),
        allow_advisories=check_advisories(arguments.allow_advisory),
        collateral=arguments.collateral,
        pccs=arguments.pccs,
        kds=arguments.kds,
        pccs_ca=arguments.pccs_ca,
        root_ca=arguments.root_ca,
        allow_unattested=arguments.allow_unattested,
        tcb_update=arguments.tcb_update,
    )


def options_of(trust: Trust) -> list[str]:
    """The options from which `trust_of` would make it, wherever they are given."""
    paths = {"collateral": trust.collateral, "pccs-ca": trust.pccs_ca, "root-ca": trust.root_ca}
    return [
        *(f"--mrenclave={measurement}" for measurement in trust.measurements),
        *(f"--{name}={url}" for name, url in (("pccs", trust.pccs), ("kds", trust.kds)) if url),
        *(f"--{name}={path.absolute()}" for name, path in paths.items() if path),
        *(f"--allow-tcb={status}" for status in trust.allow_tcb),
        *(f"--allow-advisory={advisory}" for advisory in trust.allow_advisories),
        *([f"--tcb-update={trust.tcb_update}"] if trust.tcb_update != EARLY else []),
        *(["--allow-unattested"] if trust.allow_unattested else []),
    ]


def trust_to_save(arguments: argparse.Namespace, measurement: Measurement) -> Trust:
    """What `owner expect` writes to trust.toml."""
    pins = check_advisories(arguments.allow_advisory)
    trust = Trust((measurement,), tuple(arguments.allow_tcb), allow_advisories=pins)
    if set(trust.allow_tcb) - {"UpToDate"} and not pins:
        raise DucksealError(
            "--allow-tcb needs --allow-advisory, with the advisories that you accept, or `none`. "
            "`duckseal collateral HOST:PORT FILE` names the platform's, and so does a refused `duckseal owner unlock`."
        )
    return trust


def _role_of(arguments: argparse.Namespace) -> str | None:
    if arguments.role is None and arguments.agreement is None:  # The models take a while to load.
        return None
    from duckseal.owner.policy.agreement_file import chosen_role

    return chosen_role(arguments.role, arguments.agreement)


def _attest(arguments: argparse.Namespace) -> None:
    from duckseal.client import analyst

    access = analyst.attest(arguments.address, arguments.identity, trust_of(arguments), role=_role_of(arguments))
    print(f"Reached {access.server}. Its certificate is saved as {access.pinned}.")
    if access.server.is_certified and not arguments.agreement:
        print(f"This string reaches that instance only:\n\npinned:   psql {shlex.quote(access.conninfo())}\n")
        strings: analyst.Access | analyst.Strings = access.lasting_strings()
        print("These reach every instance that the data owner's service has attested, also after a restart:\n")
        if not (access.identity / SERVERS_CA).exists():
            warn(f"{access.identity} has no {SERVERS_CA}. Ask the data owner for it.")
        if (host := access.server.host.lower()) not in access.server.certified_hosts:
            warn(
                f"the strings below fail until the data owner adds {host} to `names` in policy.toml. "
                f"The server is certified for {json.dumps(access.server.certified_hosts)}."
            )
    else:
        strings = access
        print("These strings reach that instance only. After the server restarts, attest again.\n")
    print(f"psql:     psql {shlex.quote(strings.conninfo())}")
    print(f"psycopg:  {strings.conninfo()}")
    print(f"JDBC:     {strings.jdbc_url()}")
    print(f"Node.js:  {strings.node_url()}")
    print(f"URL:      {strings.url()}")
    if strings is access and not arguments.agreement and (lasting := access.lasting_in_clean_room()):
        print("\nThis one reaches every instance that the data owner's service has attested, also after a restart:\n")
        print(f"lasting:  psql {shlex.quote(lasting.conninfo())}")
    print("\nFor a tool that takes no certificates, or to attest each new instance yourself, run `duckseal proxy`.")


def _proxy(arguments: argparse.Namespace) -> None:
    from duckseal.attest import endpoint
    from duckseal.client import proxy

    address, identity = arguments.address, arguments.identity.absolute()

    def attest(certificate: bytes) -> None:
        tcb = endpoint.verify(address, certificate, load_trust(identity, trust_of(arguments)))
        print(f"Reached {endpoint.verdict(certificate, tcb)}.", file=sys.stderr)

    role = _role_of(arguments)
    with proxy.Proxy(arguments.listen, address, identity, attest, role) as door, suppress(KeyboardInterrupt):
        print("Give this URL to your tool. It works until you stop the proxy with Ctrl-C.", file=sys.stderr)
        print(door.url, flush=True)
        door.serve_forever()


def _collateral(arguments: argparse.Namespace) -> None:
    from duckseal.attest import endpoint

    file = arguments.file
    if file.is_dir() or not file.parent.is_dir():
        raise DucksealError(f"Cannot write {file}. Name a file in a folder that exists.")
    trust = Trust(
        pccs=arguments.pccs,
        pccs_ca=arguments.pccs_ca,
        kds=arguments.kds,
        root_ca=arguments.root_ca,
        tcb_update=arguments.tcb_update,
    )
    verified = endpoint.fetch_collateral(arguments.address, trust)
    durable.write_file(file, verified.text + "\n")
    expires = datetime.datetime.fromtimestamp(verified.expires, datetime.UTC)
    print(f"Saved {file}. It expires on {expires:%Y-%m-%d at %H:%M} UTC, and shows nothing published after today.")
    print(f"It shows {verified.tcb}.")
    print(f"The server is not attested yet. Attest it with --collateral {shlex.quote(str(file))}")


def remote_sql(arguments: argparse.Namespace) -> int:
    from duckseal.client import analyst, remote_shell

    if (
        arguments.keys
        or arguments.dataset
        or arguments.data
        or arguments.allocator
        or arguments.digest
        or arguments.memory
    ):
        raise DucksealError("With --server, the server has the keys and the data. Give only --identity.")
    options = remote_shell.parse_arguments(arguments.for_duckdb)
    trust, role = trust_of(arguments), _role_of(arguments)
    with analyst.connect(arguments.server, arguments.identity, trust, role, autocommit=True) as connection:
        remote_shell.run(connection, options)
    return 0


def add_tcb_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--allow-tcb",
        action="append",
        default=[],
        metavar="STATUS",
        help="accept this besides UpToDate; it needs --allow-advisory",
    )
    parser.add_argument(
        "--allow-advisory",
        action="append",
        default=[],
        metavar="ID",
        help="accept this advisory and refuse all others; repeat it, or use commas",
    )


def _add_source_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--pccs", metavar="URL", help="fetch the collateral from this PCCS instead of Intel")
    parser.add_argument(
        "--pccs-ca", type=shared.local_path, metavar="FILE", help="the PCCS's own CA, or its own certificate"
    )
    parser.add_argument("--kds", metavar="URL", help="for SEV-SNP: fetch it from this mirror instead of AMD")
    parser.add_argument(
        "--tcb-update",
        choices=TCB_UPDATES,
        default=EARLY,
        help="which of Intel's collateral to fetch; standard is up to a year behind (default: early)",
    )
    parser.add_argument(
        "--root-ca", type=shared.local_path, metavar="FILE", help="for tests: trust this root instead of the maker's"
    )


def add_platform_options(group: argparse._ActionsContainer) -> None:
    add_tcb_options(group)
    group.add_argument(
        "--collateral", type=shared.local_path, metavar="FILE", help="from `duckseal collateral`, instead of a fetch"
    )
    _add_source_options(group)


def add_client_options(parser: argparse.ArgumentParser, *, for_owner: bool = False) -> None:
    group = parser.add_argument_group("attesting a server")
    if not for_owner:
        group.add_argument(
            "--identity",
            type=shared.local_path,
            default=Path(),
            metavar="DIR",
            help="the folder from the data owner (default: .)",
        )
        group.add_argument("--role", help="one of your roles (default: the first)")
        group.add_argument(
            "--agreement", type=shared.local_path, metavar="FILE", help="connect as a recipient of this agreement"
        )
    group.add_argument("--mrenclave", metavar="HEX", help="instead of the one in trust.toml")
    add_platform_options(group)
    group.add_argument("--allow-unattested", action="store_true", help="for trials: accept a server without a quote")


def add_commands(commands: shared.Commands) -> None:
    parser = shared.command(commands, "attest", _attest, "verify a server, and print connection strings for it")
    parser.add_argument("address", metavar="HOST:PORT")
    add_client_options(parser)
    parser = shared.command(commands, "proxy", _proxy, "let any PostgreSQL tool reach a server, through a local URL")
    parser.add_argument("address", metavar="HOST:PORT")
    parser.add_argument(
        "--listen", default="127.0.0.1:0", metavar="ADDRESS", help="a loopback HOST:PORT (default: any free port)"
    )
    add_client_options(parser)
    parser = shared.command(commands, "collateral", _collateral, "save the collateral for a server's platform")
    parser.add_argument("address", metavar="HOST:PORT")
    parser.add_argument("file", type=shared.local_path, metavar="FILE", help="where to save it, for --collateral")
    _add_source_options(parser)
