"""`duckseal owner`."""

import argparse
import datetime
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from duckseal.cli import arguments as shared
from duckseal.cli import client
from duckseal.errors import DucksealError, warn
from duckseal.sizes import format_size
from duckseal.tables import counted, format_table

if TYPE_CHECKING:
    from duckseal.owner.folder import Owner


def _owner(arguments: argparse.Namespace) -> "Owner":
    from duckseal.owner.folder import Owner

    return Owner(arguments.folder)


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
    from duckseal.owner.folder import Owner

    Owner.create(arguments.folder, arguments.dataset, arguments.keys)
    print(f"Wrote {arguments.folder}. Keep it private, but for owner.crt, which the operator needs.")
    print(
        f"Next: edit {arguments.folder / 'policy.toml'}, and run `duckseal owner expect` on the operator's lock file."
    )


def _expect(arguments: argparse.Namespace) -> None:
    from duckseal.deploy import summary

    owner, mrenclave = _owner(arguments), arguments.mrenclave
    if arguments.lock:
        built = owner.measure(arguments.lock, arguments.binaries)
        print(f"{summary.describe(built.plan)}\n")
        mrenclave = built.mrenclave
    owner.expect(client.trust_to_save(arguments, mrenclave))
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
        server, dataset, policy = owner.unlock(arguments.address, client.trust_of(arguments))
        print(
            f"Unlocked {server} with dataset revision {dataset} and policy revision {policy}.",
            flush=True,
        )
        if owner.state()["instances"][server.instance]["loads_tables"]:
            print("Resident tables load in the background. `duckseal owner status` shows how far they are.", flush=True)


def _lock(arguments: argparse.Namespace) -> int:
    owner = _owner(arguments)
    with _then_warn(owner, after_lock=True) as unconfirmed:
        server = owner.lock(arguments.address, client.trust_of(arguments))
        print(f"Locked {server}. It has wiped its keys.", flush=True)
    return int(bool(unconfirmed))


def _resident_tables(owner: "Owner", instance: str) -> str:
    try:
        tables = owner.resident_tables(instance)
    except DucksealError as error:
        return f"  Unknown. {error}"
    rows = [("role", "table", "state")]
    for each in tables:
        if each.bytes is not None:
            read = counted(each.files_read or 0, "file")
            state = f"resident, {format_size(each.bytes)}; the latest load read {read}"
        elif each.problem is not None:
            state = f"stays on Parquet until the next unlock: {' '.join(each.problem.split())}"
        else:
            state = f"on Parquet, {each.done:.0%} loaded" if each.done else "on Parquet, waiting to load"
        rows.append((each.role, each.table, state))
    return format_table(rows, indent="  ")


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
        for name, instance in owner.state()["instances"].items():
            if instance["has_keys"] and instance.get("loads_tables"):
                print(f"\nResident tables of {name[:16]}:\n{_resident_tables(owner, name)}", flush=True)


def _forget(arguments: argparse.Namespace) -> None:
    _owner(arguments).forget(arguments.instance)


def _log(arguments: argparse.Namespace) -> None:
    from duckseal.owner import audit

    owner, path = _owner(arguments), arguments.path
    files = sorted(path.glob("*.log"), key=lambda file: file.stat().st_mtime) if path.is_dir() else [path]
    gaps, opened, seen = 0, 0, set()
    for record in (record for file in files for record in audit.with_outcomes(audit.read(file, owner.audit_key))):
        gaps += record["event"] == "gap"
        opened += record["event"] not in ("gap", "unfinished")
        seen.add(record["instance"])
        if record["event"] == "unfinished":
            warn(
                f"the log of {record['instance'][:16]} ends in half a record. A crash or a full disk does that, and "
                "the statement then never ran; but so would a host that cut the log short."
            )
        if arguments.json:
            print(json.dumps(record))
            continue
        time = datetime.datetime.fromtimestamp(record.pop("host_time"), datetime.UTC) if "host_time" in record else "-"
        start = f"{record.pop('instance')[:8]} {record.pop('number')} {time} {record.pop('event')}"
        print(start, *(f"{name}={json.dumps(value)}" for name, value in record.items()))  # SQL stays one inert line.
    unlocked = {name for name, instance in owner.state()["instances"].items() if instance["confirmed"]}
    if path.is_dir() and (missing := sorted(unlocked - seen)):
        warn(f"there is no log here of these instances that you unlocked: {', '.join(name[:16] for name in missing)}")
    if gaps and not opened:
        raise DucksealError(
            f"No record opens with the key in {owner.folder}. Check that --folder is the right owner's."
        )
    if gaps:
        raise DucksealError(f"The log has {counted(gaps, 'gap')}: the host removed, changed or reordered records.")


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
            ("status", _status, "list the instances that were sent keys, and their resident tables"),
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
    client.add_tcb_options(parsers["expect"])
    parsers["add-user"].add_argument("name", metavar="NAME")
    parsers["add-user"].add_argument("--role", required=True)
    for name in ("unlock", "lock"):
        parsers[name].add_argument("address", metavar="HOST:PORT")
        client.add_client_options(parsers[name], for_owner=True)
    parsers["forget"].add_argument("instance", metavar="INSTANCE")
    parsers["log"].add_argument("path", type=Path, metavar="PATH", help="a log file, or the deployment's audit folder")
    parsers["log"].add_argument("--json", action="store_true", help="one object a line")
