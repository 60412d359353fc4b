"""`duckseal sql`."""

import argparse
import itertools
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.base.quoting import dot_argument
from duckseal.cli import arguments as shared
from duckseal.cli import client
from duckseal.dataset import catalog, history, resident, seen
from duckseal.dataset.names import ByName
from duckseal.deploy.build import startup
from duckseal.deploy.build.manifest import REPORT_INSIDE, SEEN_INSIDE, ShellRun
from duckseal.deploy.plan import allocators, host, runtimes
from duckseal.deploy.plan.planner import make_plan
from duckseal.deploy.plan.settings import Settings
from duckseal.deploy.run import interactive, launch
from duckseal.engine import open_dataset_sql
from duckseal.keys.ring import KeyRing
from duckseal.storage import locations
from duckseal.storage.locations import Location

# DuckDB's options whose next argument is a value, even if it starts with two dashes, as a SQL comment does.
_DUCKDB_TAKES_VALUE = {"-c", "-s", "-cmd", "-f", "-init", "-newline", "-nullvalue", "-separator", "-storage-version"}
_OWN_OPTIONS = {
    "--keys",
    "--runtime",
    "--allocator",
    "--numa-node",
    "--data",
    "--dataset",
    "--digest",
    "--revision",
    "--server",
    "--memory",
    "--cache-size",
    "--resident",
}


def split_arguments(argv: list[str]) -> tuple[list[str], list[str]]:
    """Separates our arguments from DuckDB's, which argparse would take apart."""
    if argv[0] == "run" and "--" in argv:
        return argv[: argv.index("--")], argv[argv.index("--") + 1 :]
    if argv[0] != "sql":
        return argv, []
    own, others = argv[:1], list[str]()
    rest = iter(argv[1:])
    for argument in rest:
        if argument == "--":
            others += rest
        elif argument in _DUCKDB_TAKES_VALUE:
            others += [argument, *itertools.islice(rest, 1)]
        elif argument in _OWN_OPTIONS or argument in client.CLIENT_OPTIONS:
            own += [argument, *itertools.islice(rest, 1)]
        elif argument.startswith("--") or argument == "-h":
            own.append(argument)
        else:
            others.append(argument)
    return own, others


def _after_ours(arguments: list[str]) -> list[str]:
    """DuckDB runs an init file before the extension is loaded, so the user's becomes a command."""
    if "-init" not in arguments[:-1]:
        return arguments
    at = arguments.index("-init")
    return ["-no-init", "-cmd", f".read {dot_argument(arguments[at + 1])}", *arguments[:at], *arguments[at + 2 :]]


def _refuse_same_names(catalogs: dict[Location, catalog.Catalog]) -> None:
    owners = ByName[Location]()
    for dataset, found in catalogs.items():
        for table in found.tables:
            if table in owners:
                raise DucksealError(
                    f'{owners[table]} and {dataset} both have a table "{table}". Give one with --data instead, and '
                    "open it with PRAGMA duckseal_open_dataset('DIR', prefix = 'other_')."
                )
            owners[table] = dataset


def _sql(arguments: argparse.Namespace) -> int:
    if arguments.server and arguments.resident:
        raise DucksealError("A server's resident tables are named in its owner's policy. Leave out --resident.")
    if arguments.revision is not None and (arguments.server or len(arguments.dataset) != 1):
        raise DucksealError("--revision names one of a dataset's. Give --dataset too, once, and no --server.")
    if arguments.server:
        return client.remote_sql(arguments)
    if arguments.role is not None or arguments.agreement is not None:
        raise DucksealError("--role and --agreement say how to connect to a server. Give --server too.")
    if arguments.digest is not None and len(arguments.dataset) != 1:
        raise DucksealError("--digest pins a dataset's catalog. Give --dataset too, once.")
    facts = host.probe(with_gramine=arguments.runtime != "native")
    runtime = runtimes.choose(arguments.runtime, facts)
    folders = [locations.absolute(folder) for folder in arguments.data]
    ring = KeyRing(arguments.keys)
    ring.fetch_for_folders(folders)
    datasets = dict.fromkeys(map(locations.absolute, arguments.dataset))
    catalogs = {
        dataset: history.load_with_keys(dataset, ring, arguments.digest, arguments.revision) for dataset in datasets
    }
    _refuse_same_names(catalogs)
    to_load = resident.choose(arguments.resident, catalogs.values())
    settings = Settings(
        data=[*folders, *datasets],
        memory=arguments.memory,
        allocator=arguments.allocator,
        numa_node=arguments.numa_node,
        cache_size=arguments.cache_size,
    )
    plan = make_plan(settings, facts, runtime=runtime, force=arguments.force, one_run=True)
    with ring.as_file() as keys, resident.showing_progress(to_load) as report:
        memory = seen.folder()
        statements = [startup.quietly(seen.remembering_call(memory if runtime == "native" else SEEN_INSIDE))]
        statements += [
            open_dataset_sql(
                dataset,
                arguments.digest,
                resident=[table for table in found.tables if table in to_load],
                report=report if runtime == "native" else REPORT_INSIDE,
                revision=arguments.revision,
            )
            for dataset, found in catalogs.items()
        ]
        shell_run = ShellRun(Path.cwd(), keys, statements, report=report, seen=memory if memory.is_dir() else None)
        with launch.shell(runtime, plan, shell_run) as started:
            return interactive.run(started, _after_ours(arguments.for_duckdb))


def add_commands(commands: shared.Commands) -> None:
    parser = shared.command(commands, "sql", _sql, "run DuckDB's shell with the extension and keys loaded")
    parser.epilog = "All other arguments go to DuckDB: -c SQL, -json, -csv, a database file, and so on."
    shared.add_keys(parser, required=False)
    shared.add_runtime(parser, "native")
    parser.add_argument("--allocator", choices=allocators.NAMES, help=f"default: {allocators.DEFAULT}")
    parser.add_argument(
        "--memory", type=shared.size, metavar="SIZE", help="for all of DuckDB, such as 8G (default on SGX: at most 4G)"
    )
    parser.add_argument("--force", action="store_true", help="accept a size that does not fit")
    parser.add_argument("--numa-node", type=shared.numa_node, default="auto", metavar="N|auto|off")
    parser.add_argument(
        "--data",
        type=shared.location,
        action="append",
        default=[],
        metavar="DIR",
        help="a folder to show under Gramine, or one in a bucket",
    )
    parser.add_argument(
        "--dataset",
        type=shared.location,
        action="append",
        default=[],
        metavar="DIR",
        help="show this dataset's tables by name",
    )
    parser.add_argument(
        "--cache-size", type=shared.size, metavar="SIZE", help="on disk, for datasets in buckets (default: 10G)"
    )
    parser.add_argument(
        "--resident",
        action="append",
        default=[],
        metavar="TABLE",
        help="first load this table of a dataset, or '*', into encrypted storage that is faster to query",
    )
    shared.add_digest(parser)
    parser.add_argument(
        "--revision", type=int, metavar="N", help="show the dataset's tables as a kept revision had them"
    )
    parser.add_argument("--server", metavar="HOST:PORT", help="attest a server and send the SQL there instead")
    client.add_client_options(parser)
