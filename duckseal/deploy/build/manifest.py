"""Lays out a deployment folder, and has Gramine's tools render and sign its manifest."""

import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from duckseal.base import installed
from duckseal.base.errors import DucksealError
from duckseal.base.quoting import sql_string
from duckseal.base.sizes import MIB
from duckseal.deploy.build import startup
from duckseal.deploy.build.binaries import LIBOS, SGX_PAL, preloaded
from duckseal.deploy.plan import gramine
from duckseal.deploy.plan.planner import Plan
from duckseal.deploy.plan.settings import Party

RUNTIME = "runtime"
INSIDE = Path("/.duckseal")
# A server's manifest reaches the operator's folders through the links in here, so none of their paths is in it.
LINKS = "mounts"
SERVER_FOLDERS = startup.ServerPlaces("/.spill", "/.audit")
REPORT_INSIDE = Path("/.report")
SEEN_INSIDE = Path("/.seen")


@dataclass(frozen=True)
class ShellRun:
    """What `duckseal sql` adds to a shell that lives for one run."""

    start_dir: Path
    keys: Path | None = None
    sql: list[str] = field(default_factory=list)
    # For benchmarks: a program to run in DuckDB's place, and Gramine's counts of enclave exits.
    program: Path | None = None
    sgx_counters: bool = False
    # Where the extension reports the loading of resident tables.
    report: Path | None = None
    # Where it remembers the revisions of datasets.
    seen: Path | None = None


def _startup_file(plan: Plan, shell_run: ShellRun | None) -> tuple[str, str]:
    if plan.settings.server:
        return "server.json", startup.server_config(plan, SERVER_FOLDERS, "gramine")
    sql = startup.resource_sql(plan, Path("/.spill")) + startup.extension_sql(plan, INSIDE / installed.SHELL_EXTENSION)
    sql += startup.gateway_sql(plan, Path("/.spill"))
    if shell_run is None:
        keys = sql_string("/.deployment/keys.toml")
        sql += [
            f"SET VARIABLE duckseal = (SELECT count(*) > 0 FROM glob({keys}));",
            "SET VARIABLE duckseal = (SELECT count(*) FROM query(if(getvariable('duckseal'), "
            f"{sql_string(f'FROM duckseal_load_keys({keys})')}, 'SELECT 1'))); RESET VARIABLE duckseal;",
        ]
    else:
        sql += ([startup.load_keys_sql(Path("/.keys"))] if shell_run.keys else []) + shell_run.sql
    return "init.sql", "\n".join(sql) + "\n"


def parties_on_disk(plan: Plan) -> list[Party]:
    return [party for party in plan.settings.parties if isinstance(party.data, Path)]


def _mounts(plan: Plan, shell_run: ShellRun | None) -> dict[str, str]:
    """From the path inside to the path on the host."""
    if plan.settings.server:
        # Gramine does not check these files. At a path of the operator's choice, they could be libraries.
        inside = SERVER_FOLDERS
        return {
            **{startup.mount_of(party): f"{LINKS}/{party.data_name}/" for party in parties_on_disk(plan)},
            inside.spill: f"{LINKS}/spill/",
            inside.audit: f"{LINKS}/audit/",
        }
    folders = [
        *plan.settings.folders,
        *([shell_run.start_dir] if shell_run and shell_run.start_dir != Path("/") else []),
    ]
    for folder in folders:
        if folder == Path("/") or folder.is_relative_to("/proc") or folder.is_relative_to(INSIDE):
            raise DucksealError(f"{folder} cannot be a data folder. Name the folder that holds the files.")
    # Gramine cannot mount on top of a mount, and an outer folder shows the inner ones anyway.
    outermost = sorted({folder for folder in folders if not any(other in folder.parents for other in folders)})
    mounts = {str(folder): f"{folder}/" for folder in outermost}
    mounts["/.spill"] = f"{plan.settings.spill or 'spill'}/"
    if shell_run is None:
        mounts["/.deployment"] = "."
    elif shell_run.keys:
        mounts["/.keys"] = "keys"
    if shell_run and shell_run.report:
        mounts[str(REPORT_INSIDE)] = "report"
    if shell_run and shell_run.seen:
        mounts[str(SEEN_INSIDE)] = f"{shell_run.seen}/"
    return mounts


def render(
    plan: Plan, folder: Path, binaries: dict[str, Path], shell_run: ShellRun | None = None, *, is_checked: bool = True
) -> None:
    """Fills `folder`, which has no runtime folder yet. For a `shell_run` the binaries are links, not copies.

    Without `is_checked`, neither Gramine's tool nor Gramine hashes them, which is most of the time that a start takes.
    """
    import tomlkit

    runtime = folder / RUNTIME
    runtime.mkdir()
    binaries = {name: source for name, source in binaries.items() if name != SGX_PAL}
    for name, source in binaries.items():
        if shell_run:
            (runtime / name).symlink_to(source.resolve())
        else:
            shutil.copy(source, runtime / name)
    name, text = _startup_file(plan, shell_run)
    (runtime / name).write_text(text)
    if shell_run and shell_run.keys:
        (folder / "keys").symlink_to(shell_run.keys)
    if shell_run and shell_run.report:
        (folder / "report").symlink_to(shell_run.report)
    (folder / "spill").mkdir(exist_ok=True)

    environment = plan.environment() | {"LD_PRELOAD": ":".join(str(INSIDE / name) for name in preloaded(plan))}
    start_dir = shell_run.start_dir if shell_run else next(iter(plan.settings.folders), Path("/"))
    if plan.settings.server:
        (folder / LINKS).mkdir()
        for party in parties_on_disk(plan):
            (folder / LINKS / party.data_name).symlink_to(str(party.data))
        (folder / LINKS / "spill").symlink_to(plan.settings.spill or "../spill")
        (folder / LINKS / "audit").symlink_to(plan.settings.server.audit or "../audit")
        if plan.settings.server.audit is None:
            (folder / "audit").mkdir(exist_ok=True)
        environment |= startup.server_environment()
        start_dir = Path("/")
    mounts = _mounts(plan, shell_run)
    programs = [f"file:{RUNTIME}/{file}" for file in sorted({*binaries, name} - {LIBOS})]
    allowed = [f"file:{'keys.toml' if path == '.' else path}" for path in mounts.values()]
    server_arguments = startup.server_arguments(plan, INSIDE / installed.SERVER_EXTENSION, INSIDE / "server.json")
    values: dict[str, Any] = {
        "argv": ["duckdb", *server_arguments],
        "start_dir": str(start_dir),
        "trusted_files": programs if is_checked else [],
        "allowed_files": allowed if is_checked else allowed + programs,
        "has_gateway": bool(plan.settings.buckets),
        "debug": plan.settings.debug,
        "edmm": bool(plan.settings.edmm),
        "enclave_size": f"{plan.enclave_size // MIB}M",
        "max_threads": plan.max_threads,
        "preheat": plan.preheat,
        "sgx_counters": bool(shell_run and shell_run.sgx_counters),
    }
    mount_list = tomlkit.array()
    mount_list.extend(
        {"path": inside, "uri": f"file:{path}"} for inside, path in ({str(INSIDE): RUNTIME} | mounts).items()
    )
    definitions = {key: tomlkit.item(value).as_string() for key, value in values.items()} | {
        "kind": plan.settings.kind,
        "environment": "".join(f"loader.env.{tomlkit.dumps({key: value})}" for key, value in environment.items()),
        "mounts": mount_list.as_string(),
    }
    template = installed.share("manifests/duckdb.manifest.template")
    options = [f"-D{key}={value}" for key, value in definitions.items()]

    def run_tool() -> str:
        return gramine.run_tool("gramine-manifest", "--check", *options, template, folder=folder)

    text = run_tool() if is_checked else gramine.remembered(run_tool, [template, binaries[LIBOS]], options)
    (folder / "duckdb.manifest").write_text(text)


def default_signing_key() -> Path:
    """Gramine's own default, made on first use. The signer proves nothing to an owner, who checks MRENCLAVE."""
    key = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "gramine" / "enclave-key.pem"
    if not key.exists():
        key.parent.mkdir(parents=True, exist_ok=True)
        gramine.run_tool("gramine-sgx-gen-private-key", key)
    return key


def sign(folder: Path, key: Path, pal: Path | None = None) -> str:
    """Returns MRENCLAVE."""
    files = ["--manifest", "duckdb.manifest", "--output", "duckdb.manifest.sgx"]
    files += ["--libpal", str(pal.absolute())] if pal else []
    date = ["--date", "1970-01-01"]  # Nothing checks it, and today's would give an image another digest tomorrow.
    gramine.run_tool("gramine-sgx-sign", "--quiet", *files, *date, "--key", key.absolute(), folder=folder)
    signature = gramine.run_tool("gramine-sgx-sigstruct-view", "--output-format", "json", folder / "duckdb.sig")
    return str(json.loads(signature)["mr_enclave"])
