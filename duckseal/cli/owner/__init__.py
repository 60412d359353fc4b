"""`duckseal owner`: its commands and their options."""

import argparse
import importlib
from collections.abc import Callable, Mapping
from pathlib import Path

from duckseal.cli import arguments as shared
from duckseal.cli import client, json_output

_COMMANDS = (
    ("init", "setup", "create the owner's identity and a policy.toml"),
    ("expect", "setup", "set the measurement to expect, from your own build"),
    ("accept-platform", "platforms", "let a machine that is new to you get keys"),
    ("add-user", "users", "issue a client certificate"),
    ("remove-user", "users", "take a user out of the policy, and off each server"),
    ("add-admin", "staff", "let someone run these commands with a key of their own"),
    ("remove-admin", "staff", "shut an administrator out of each server"),
    ("add-auditor", "staff", "let someone read the audit log, and nothing else"),
    ("remove-auditor", "staff", "shut an auditor out of each server"),
    ("offer", "agreements", "write your columns into an agreement's file"),
    ("approve", "agreements", "show what an agreement reads of your data, and consent to it"),
    ("withdraw", "agreements", "end an agreement on each server"),
    ("check", "granting", "check the policy, and show what each role gets"),
    ("preview", "granting", "run SQL as a role or a recipient would, on your own copy of the dataset"),
    ("serve", "service", "keep servers attested, unlocked and up to date, under leases"),
    ("image", "image", "write a container image for the service, without any key"),
    ("unlock", "locking", "attest a server, then send it the keys, the catalog's digest and the policy"),
    ("lock", "locking", "have servers wipe their keys and data"),
    ("status", "status", "list the instances that were sent keys, their queries and their resident tables"),
    ("cancel", "instances", "cancel a running query"),
    ("forget", "instances", "stop warning about an instance"),
    ("backup", "backups", "write the owner's folder to one file"),
    ("restore", "backups", "bring the folder back from that file, without what was taken away since"),
    ("log", "audit_log", "fetch, decrypt and check the audit log, and find who read what"),
)


def _loaded_when_run(module: str, command: str) -> Callable[[argparse.Namespace], int | None]:
    """Each command is the function of its name. Their modules import too much to load for every other command."""

    def run(arguments: argparse.Namespace) -> int | None:
        function = getattr(importlib.import_module(f"{__name__}.{module}"), command.replace("-", "_"))
        status: int | None = function(arguments)
        return status

    return run


def _add_setup_options(init: argparse.ArgumentParser, expect: argparse.ArgumentParser) -> None:
    init.add_argument(
        "--dataset", type=shared.location, default=Path("data"), metavar="DIR", help="your copy of the dataset"
    )
    shared.add_keys(init, otherwise=Path("keys.toml"))
    source = expect.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--lock", type=shared.local_path, metavar="FILE", help="the operator's duckseal.lock, to build again here"
    )
    source.add_argument("--measurement", "--mrenclave", metavar="HEX", help="that of a build that you made yourself")
    expect.add_argument("--binaries", type=shared.local_path, metavar="DIR", help="as for `duckseal build`")
    expect.add_argument(
        "--keep-previous",
        action="store_true",
        help="for a rolling upgrade, or a fleet of several kinds: also accept those expected so far",
    )
    expect.add_argument(
        "--firmware",
        action="append",
        default=[],
        metavar="MRTD:RTMR0",
        help="for TDX: accept this firmware, which you have from a machine of your own (default: as before)",
    )
    expect.add_argument(
        "--least-tcb",
        action="append",
        default=[],
        metavar="VERSIONS",
        help="for SEV-SNP, once for each product: Milan:bootloader=N,tee=N,snp=N,microcode=N (default: as before)",
    )
    client.add_tcb_options(expect)
    expect.add_argument(
        "--platform",
        action="append",
        default=[],
        metavar="PPID",
        help="accept only these machines; or `any`, or the `first` at each address (default: as before, else first)",
    )


def _add_platform_options(accept: argparse.ArgumentParser) -> None:
    accept.add_argument("ppid", metavar="PPID", help="as the alarm or the refusal shows it")
    accept.add_argument("--at", metavar="HOST:PORT", help="the address, unless trust.toml lists the platforms")
    accept.add_argument("--replace", action="store_true", help="no longer accept the others at that address")


def _add_service_options(serve: argparse.ArgumentParser) -> None:
    serve.add_argument("addresses", nargs="+", metavar="HOST:PORT", help="each server's own; a name may lead to many")
    serve.add_argument("--on-alarm", metavar="COMMAND", help="run it for each alarm, with the message on its stdin")
    serve.add_argument("--unit", action="store_true", help="write a systemd unit for this command, and do not serve")
    client.add_client_options(serve, for_owner=True)


def _add_preview_options(preview: argparse.ArgumentParser) -> None:
    subject = preview.add_mutually_exclusive_group(required=True)
    subject.add_argument("--role")
    subject.add_argument("--agreement", type=shared.local_path, metavar="FILE")
    preview.add_argument(
        "--sample",
        action="append",
        default=[],
        metavar="PARTY.TABLE=FILE",
        help="made-up rows in place of another party's table; one for each",
    )
    preview.add_argument("-c", dest="scripts", action="append", default=[], metavar="SQL", help="default: a prompt")
    for form in ("csv", "json"):
        preview.add_argument(f"-{form}", f"--{form}", action="store_true", help=f"print {form.upper()}")
    preview.set_defaults(noheader=False)


def _add_people_options(parsers: Mapping[str, argparse.ArgumentParser]) -> None:
    for kind in ("user", "admin", "auditor"):
        add, remove = parsers[f"add-{kind}"], parsers[f"remove-{kind}"]
        for parser in (add, remove):
            parser.add_argument("name", metavar="NAME")
        add.add_argument(
            "--request",
            type=shared.local_path,
            metavar="FILE",
            help="from their `duckseal identity new`; without it, you make their key",
        )
        _add_servers_to_tell(remove)
    parsers["add-user"].add_argument(
        "--role", action="append", required=True, help="repeat it for several; the first is their default"
    )
    parsers["add-user"].add_argument("--expires", metavar="DAY", help="the last day, in UTC, or a time with its zone")


def _add_servers_to_tell(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "addresses", nargs="*", metavar="HOST:PORT", help="servers to tell, besides those that this folder knows"
    )
    client.add_client_options(parser, for_owner=True)


def _add_agreement_options(parsers: Mapping[str, argparse.ArgumentParser]) -> None:
    offer, approve, withdraw = parsers["offer"], parsers["approve"], parsers["withdraw"]
    offer.add_argument("file", type=shared.local_path, metavar="FILE", help="it is made unless it exists")
    offer.add_argument("--as", dest="party", required=True, metavar="PARTY", help="your name in the deployment")
    offer.add_argument(
        "--columns", type=shared.some_names, action="extend", required=True, metavar="TABLE.COLUMN,...", help="to offer"
    )
    offer.add_argument("--pin", action="store_true", help="commit to the rows that they have now")
    approve.add_argument("file", type=shared.local_path, metavar="FILE")
    approve.add_argument("--yes", metavar="ID", help="do not ask, if the file has this id")
    withdraw.add_argument("agreement", metavar="AGREEMENT", help="its file, its id, or its name for all of that name")
    _add_servers_to_tell(withdraw)


def _add_log_options(log: argparse.ArgumentParser) -> None:
    log.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="a server's HOST:PORT, a log file or an audit folder (default: the servers that this folder knows)",
    )
    log.add_argument("--column", metavar="TABLE.COLUMN", help="only the statements that read it; TABLE.* for any")
    log.add_argument("--user", metavar="NAME", help="only what this user, recipient or administrator did")
    log.add_argument("--since", metavar="DAY", help="only from this day in UTC, or from a time with its zone")
    log.add_argument("--json", action="store_true", help="one object a line")


def add_commands(commands: shared.Commands) -> None:
    owner = shared.group(commands, "owner", "unlock servers, and say who may read what")
    parsers = {
        name: shared.command(owner, name, _loaded_when_run(module, name), summary)
        for name, module, summary in _COMMANDS
    }
    parsers.pop("image").add_argument("file", type=shared.local_path, help="the OCI archive to write")
    for parser in parsers.values():
        parser.add_argument(
            "--folder",
            type=shared.local_path,
            default=Path("owner"),
            metavar="DIR",
            help="the owner's folder (default: owner)",
        )
    _add_setup_options(parsers["init"], parsers["expect"])
    _add_platform_options(parsers["accept-platform"])
    _add_service_options(parsers["serve"])
    _add_preview_options(parsers["preview"])
    _add_people_options(parsers)
    _add_agreement_options(parsers)
    _add_log_options(parsers["log"])
    for name in ("unlock", "lock"):
        parsers[name].add_argument(
            "address", nargs="?", metavar="HOST:PORT", help="under `owner serve`, all of its servers are meant"
        )
        client.add_client_options(parsers[name], for_owner=True)
    parsers["unlock"].add_argument(
        "--lease", metavar="TIME", help="after which the server locks itself, such as 12h or 30d (default: 7d)"
    )
    parsers["unlock"].add_argument(
        "--grant-again", action="store_true", help="for a restored policy: give back what was taken away since"
    )
    for name in ("backup", "restore"):
        parsers[name].add_argument("file", type=shared.local_path, metavar="FILE")
    parsers["status"].add_argument("--all", action="store_true", help="also list the leased instances that have ended")
    for name in ("check", "status"):
        json_output.add_option(parsers[name])
    parsers["cancel"].add_argument("query", metavar="INSTANCE/ID", help="as `duckseal owner status` shows it")
    parsers["forget"].add_argument("instance", metavar="INSTANCE")
