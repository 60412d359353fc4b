"""`duckseal owner`, `duckseal attest` and `duckseal sql --server`."""

import argparse
import datetime
import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from duckseal.cli import arguments as shared
from duckseal.errors import DucksealError, warn
from duckseal.tables import counted, format_table

if TYPE_CHECKING:
    from duckseal.server.endpoint import Attested
    from duckseal.server.owner import Owner
    from duckseal.server.quotes import Trust

# Those that take a value.
CLIENT_OPTIONS = {"--identity", "--mrenclave", "--allow-tcb", "--collateral", "--pccs", "--root-ca"}


def _trust(arguments: argparse.Namespace) -> "Trust":
    from duckseal.server.identities import check_mrenclave
    from duckseal.server.quotes import Trust

    others = {name: getattr(arguments, name) for name in ("collateral", "pccs", "root_ca", "allow_unattested")}
    return Trust(arguments.mrenclave and check_mrenclave(arguments.mrenclave), tuple(arguments.allow_tcb), **others)


def _owner(arguments: argparse.Namespace) -> "Owner":
    from duckseal.server.owner import Owner

    return Owner(arguments.folder)


def _verdict(server: "Attested") -> str:
    state = f"attested, TCB status {server.tcb_status}" if server.tcb_status else "NOT ATTESTED"
    return f"instance {server.instance[:16]} ({state})"


@contextmanager
def _then_warn(owner: "Owner", *, after_lock: bool) -> Iterator[list[str]]:
    """Whether or not the operation works, says which instances may still be serving. The list gets their names."""
    names: list[str] = []
    try:
        yield names
    finally:
        what = "a lock" if after_lock else "the current policy and dataset"
        for name, instance in owner.unconfirmed(after_lock=after_lock).items():
            names.append(name)
            print(
                f"\n!!! WARNING: instance {name[:16]} at {instance['address']}, unlocked since {instance['since']}, "
                f"HAS NOT CONFIRMED {what}.\n!!! If it was stopped, its keys are gone. But the host may have kept it "
                "alive, still answering the users it knew.\n!!! Once you accept that, run: "
                f"duckseal owner forget {name[:16]}",
                file=sys.stderr,
            )


def _init(arguments: argparse.Namespace) -> None:
    from duckseal.server import owner

    owner.init(arguments.folder, arguments.dataset, arguments.keys)
    print(f"Wrote {arguments.folder}. Keep it private, but for owner.crt, which the operator needs.")
    print(
        f"Next: edit {arguments.folder / 'policy.toml'}, and run `duckseal owner expect` on the operator's lock file."
    )


def _expect(arguments: argparse.Namespace) -> None:
    from duckseal.deploy import summary
    from duckseal.server.identities import check_mrenclave
    from duckseal.server.quotes import Trust

    owner, mrenclave = _owner(arguments), arguments.mrenclave
    if arguments.lock:
        built = owner.measure(arguments.lock, arguments.binaries)
        print(f"{summary.describe(built.plan)}\n")
        mrenclave = built.mrenclave
    owner.expect(Trust(check_mrenclave(mrenclave), tuple(arguments.allow_tcb)))
    print(f"Expecting MRENCLAVE {mrenclave}. Send users who already have their folder its new trust.toml.")


def _add_user(arguments: argparse.Namespace) -> None:
    owner = _owner(arguments)
    folder = owner.add_user(arguments.name, arguments.role)
    if not (owner.folder / "trust.toml").exists():
        warn("no MRENCLAVE is expected yet. Run `duckseal owner expect` before you hand the folder over.")
    print(f"Give the folder {folder} to {arguments.name}, privately. They can connect after your next unlock.")


def _unlock(arguments: argparse.Namespace) -> None:
    owner = _owner(arguments)
    with _then_warn(owner, after_lock=False):
        server, dataset, policy = owner.unlock(arguments.address, _trust(arguments))
        print(f"Unlocked {_verdict(server)} with dataset revision {dataset} and policy revision {policy}.", flush=True)


def _lock(arguments: argparse.Namespace) -> int:
    owner = _owner(arguments)
    with _then_warn(owner, after_lock=True) as unconfirmed:
        print(
            f"Locked {_verdict(owner.lock(arguments.address, _trust(arguments)))}. It has wiped its keys.", flush=True
        )
    return int(bool(unconfirmed))


def _status(arguments: argparse.Namespace) -> None:
    owner = _owner(arguments)
    rows = [("instance", "address", "first unlocked", "state")]
    for name, instance in owner.state()["instances"].items():
        confirmed = instance["confirmed"]
        state = f"has dataset {confirmed['dataset']}, policy {confirmed['policy']}" if confirmed else "may have keys"
        rows.append(
            (
                name[:16],
                instance["address"],
                instance["since"],
                state if instance["has_keys"] else "locked or forgotten",
            )
        )
    with _then_warn(owner, after_lock=False):
        print(format_table(rows), flush=True)


def _forget(arguments: argparse.Namespace) -> None:
    _owner(arguments).forget(arguments.instance)


def _log(arguments: argparse.Namespace) -> None:
    from duckseal.server import audit

    owner, path = _owner(arguments), arguments.path
    files = sorted(path.glob("*.log"), key=lambda file: file.stat().st_mtime) if path.is_dir() else [path]
    gaps, seen = 0, set()
    for record in (record for file in files for record in audit.read(file, owner.audit_key)):
        gaps += record["event"] == "gap"
        seen.add(record["instance"])
        if arguments.json:
            print(json.dumps(record))
            continue
        time = datetime.datetime.fromtimestamp(record.pop("host_time"), datetime.UTC) if "host_time" in record else "-"
        start = f"{record.pop('instance')[:8]} {record.pop('number')} {time} {record.pop('event')}"
        print(start, *(f"{name}={json.dumps(value)}" for name, value in record.items()))  # SQL stays one inert line.
    unlocked = {name for name, instance in owner.state()["instances"].items() if instance["confirmed"]}
    if path.is_dir() and (missing := sorted(unlocked - seen)):
        warn(f"there is no log here of these instances that you unlocked: {', '.join(name[:16] for name in missing)}")
    if gaps:
        raise DucksealError(f"The log has {counted(gaps, 'gap')}: the host removed, changed or reordered records.")


def _attest(arguments: argparse.Namespace) -> None:
    from duckseal.server import analyst

    access = analyst.attest(arguments.address, arguments.identity, _trust(arguments))
    print(f"Reached {_verdict(access.server)}. Its certificate is saved as {access.pinned}.")
    print("These strings reach that instance only. After the server restarts, attest again.\n")
    print(f"psql:     psql {shlex.quote(access.conninfo())}")
    print(f"psycopg:  {access.conninfo()}")
    print(f"JDBC:     {access.jdbc_url()}")


def remote_sql(arguments: argparse.Namespace) -> int:
    from duckseal.server import analyst, shell

    if arguments.keys or arguments.dataset or arguments.data or arguments.allocator or arguments.digest:
        raise DucksealError("With --server, the server has the keys and the data. Give only --identity.")
    options = shell.parse_arguments(arguments.for_duckdb)
    with analyst.attest(arguments.server, arguments.identity, _trust(arguments)).connect(autocommit=True) as connection:
        shell.run(connection, options)
    return 0


def _add_tcb(parser: argparse._ActionsContainer) -> None:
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
    _add_tcb(group)
    group.add_argument("--collateral", type=Path, metavar="FILE", help="instead of fetching it from Intel")
    group.add_argument("--pccs", metavar="URL", help="fetch the collateral from this cache")
    group.add_argument("--root-ca", type=Path, metavar="FILE", help="for tests: trust this root instead of Intel's")
    group.add_argument("--allow-unattested", action="store_true", help="for trials: accept a server without SGX")


def add_commands(commands: shared.Commands) -> None:
    owner = shared.group(commands, "owner", "release keys to a server, and say who may read what")
    parsers = {
        name: shared.command(owner, name, run, summary)
        for name, run, summary in (
            ("init", _init, "create the owner's identity and a policy.toml"),
            ("expect", _expect, "set the MRENCLAVE to expect, from your own build"),
            ("add-user", _add_user, "issue a client certificate"),
            ("unlock", _unlock, "attest a server, then send it the keys, the catalog's digest and the policy"),
            ("lock", _lock, "have a server wipe its keys and data"),
            ("status", _status, "list the instances that were sent keys"),
            ("forget", _forget, "stop warning about an instance"),
            ("log", _log, "decrypt and check the audit log"),
        )
    }
    for parser in parsers.values():
        parser.add_argument(
            "--folder", type=Path, default=Path("owner"), metavar="DIR", help="the owner's folder (default: owner)"
        )
    parsers["init"].add_argument(
        "--dataset", type=Path, default=Path("data"), metavar="DIR", help="your copy of the dataset"
    )
    parsers["init"].add_argument("--keys", type=Path, default=Path("keys.toml"), metavar="FILE")
    source = parsers["expect"].add_mutually_exclusive_group(required=True)
    source.add_argument("--lock", type=Path, metavar="FILE", help="the operator's duckseal.lock, to build again here")
    source.add_argument("--mrenclave", metavar="HEX", help="the result of a build that you made yourself")
    parsers["expect"].add_argument("--binaries", type=Path, metavar="DIR", help="as for `duckseal build`")
    _add_tcb(parsers["expect"])
    parsers["add-user"].add_argument("name", metavar="NAME")
    parsers["add-user"].add_argument("--role", required=True)
    for name in ("unlock", "lock"):
        parsers[name].add_argument("address", metavar="HOST:PORT")
        add_client_options(parsers[name], for_owner=True)
    parsers["forget"].add_argument("instance", metavar="INSTANCE")
    parsers["log"].add_argument("path", type=Path, metavar="PATH", help="a log file, or the deployment's audit folder")
    parsers["log"].add_argument("--json", action="store_true", help="one object a line")

    parser = shared.command(commands, "attest", _attest, "verify a server, and print connection strings for it")
    parser.add_argument("address", metavar="HOST:PORT")
    add_client_options(parser)
