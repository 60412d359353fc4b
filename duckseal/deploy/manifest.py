"""Lays out a deployment folder, and has Gramine's tools render and sign its manifest."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from duckseal import installed
from duckseal.deploy import gramine, startup
from duckseal.deploy.plan import Plan
from duckseal.errors import DucksealError
from duckseal.quoting import sql_string, toml_value
from duckseal.sizes import MIB

RUNTIME = "runtime"
INSIDE = Path("/.duckseal")
EXTENSION = "duckseal.duckdb_extension"
ALLOCATOR = "liballocator.so"
THREAD_CPU = "libthread_cpu.so"


@dataclass(frozen=True)
class Session:
    """What `duckseal sql` adds to a shell that lives for one run."""

    start_dir: Path
    keys: Path | None = None
    sql: list[str] = field(default_factory=list)
    # For benchmarks: a program to run in DuckDB's place, and Gramine's counts of enclave exits.
    program: Path | None = None
    sgx_counters: bool = False


def _needed_libraries(binaries: list[Path]) -> dict[str, Path]:
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=False).stdout
    if missing := re.search(r"(\S+) => not found", listing):
        raise DucksealError(f"The library {missing[1]} is missing. Install it, or run `make` again.")
    return {Path(path).name: Path(path) for path in re.findall(r"(?m)^\t(?:\S+ => )?(/.*) \(0x", listing)}


def binaries_for(plan: Plan) -> dict[str, Path]:
    """Each file that runs in the enclave, by its name in the runtime folder."""
    found = gramine.find()
    files = {"duckdb": installed.duckdb_shell(), EXTENSION: installed.extension(), ALLOCATOR: plan.allocator.library()}
    files[THREAD_CPU] = installed.share(THREAD_CPU)
    if not plan.settings.server:
        files["start"] = installed.share("start")
    for name, path in _needed_libraries(list(files.values())).items():
        files[name] = found.glibc / name if (found.glibc / name).exists() else path
    if files["libc.so.6"].parent != found.glibc:
        raise DucksealError(f"This Gramine was built without its glibc. {gramine.HOW_TO_GET}")
    return dict(sorted({**files, "libsysdb.so": found.libos}.items()))


def _startup_file(plan: Plan, session: Session | None) -> tuple[str, str]:
    if plan.settings.server:
        return "server.json", startup.server_config(plan, Path("/.spill"), Path("/.audit"))
    sql = startup.resource_sql(plan, Path("/.spill")) + startup.extension_sql(plan, INSIDE / EXTENSION)
    if session is None:
        keys = sql_string("/.deployment/keys.toml")
        sql += [
            f"SET VARIABLE duckseal = (SELECT count(*) > 0 FROM glob({keys}));",
            "SET VARIABLE duckseal = (SELECT count(*) FROM query(if(getvariable('duckseal'), "
            f"{sql_string(f'FROM duckseal_load_keys({keys})')}, 'SELECT 1'))); RESET VARIABLE duckseal;",
        ]
    else:
        sql += ([startup.load_keys_sql(Path("/.keys"))] if session.keys else []) + session.sql
    return "init.sql", "\n".join(sql) + "\n"


def _mounts(plan: Plan, session: Session | None) -> dict[str, str]:
    """From the path inside to the path on the host."""
    folders = [*plan.settings.data, *([session.start_dir] if session and session.start_dir != Path("/") else [])]
    for folder in folders:
        if folder == Path("/") or folder.is_relative_to("/proc") or folder.is_relative_to(INSIDE):
            raise DucksealError(f"{folder} cannot be a data folder. Name the folder that holds the files.")
    # Gramine cannot mount on top of a mount, and an outer folder shows the inner ones anyway.
    outermost = sorted({folder for folder in folders if not any(other in folder.parents for other in folders)})
    mounts = {str(folder): f"{folder}/" for folder in outermost}
    mounts["/.spill"] = f"{plan.settings.spill or 'spill'}/"
    if plan.settings.server:
        mounts["/.audit"] = "audit/"
    elif session is None:
        mounts["/.deployment"] = "."
    elif session.keys:
        mounts["/.keys"] = "keys"
    return mounts


def render(plan: Plan, folder: Path, binaries: dict[str, Path], session: Session | None = None) -> None:
    """Fills `folder`, which has no runtime folder yet. For a session the binaries are links, not copies."""
    runtime = folder / RUNTIME
    runtime.mkdir()
    for name, source in binaries.items():
        (runtime / name).symlink_to(source.resolve()) if session else shutil.copy(source, runtime / name)
    name, text = _startup_file(plan, session)
    (runtime / name).write_text(text)
    if session and session.keys:
        (folder / "keys").symlink_to(session.keys)
    (folder / "spill").mkdir(exist_ok=True)
    if plan.settings.server:
        (folder / "audit").mkdir(exist_ok=True)

    environment = plan.environment() | {"LD_PRELOAD": f"{INSIDE / ALLOCATOR}:{INSIDE / THREAD_CPU}"}
    mounts = _mounts(plan, session)
    values = {
        "argv": ["duckdb", *startup.server_arguments(plan, INSIDE / EXTENSION, INSIDE / "server.json")],
        "start_dir": session.start_dir if session else next(iter(plan.settings.data), "/"),
        "trusted_files": [f"file:{RUNTIME}/{file}" for file in sorted({*binaries, name} - {"libsysdb.so"})],
        "allowed_files": [f"file:{'keys.toml' if path == '.' else path}" for path in mounts.values()],
        "debug": plan.settings.debug,
        "edmm": bool(plan.settings.edmm),
        "enclave_size": f"{plan.enclave_size // MIB}M",
        "max_threads": plan.max_threads,
        "preheat": plan.preheat,
        "sgx_counters": bool(session and session.sgx_counters),
    }
    definitions = {key: toml_value(value) for key, value in values.items()} | {
        "kind": plan.settings.kind,
        "environment": "\n".join(f"loader.env.{key} = {toml_value(value)}" for key, value in environment.items()),
        "mounts": "\n".join(
            f"  {{ path = {toml_value(inside)}, uri = {toml_value('file:' + path)} }},"
            for inside, path in mounts.items()
        ),
    }
    template = installed.share("manifests/duckdb.manifest.template")
    options = [f"-D{key}={value}" for key, value in definitions.items()]
    gramine.run_tool("gramine-manifest", "--check", *options, template, "duckdb.manifest", folder=folder)


def default_signing_key() -> Path:
    """Gramine's own default, made on first use. The signer proves nothing to an owner, who checks MRENCLAVE."""
    key = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "gramine" / "enclave-key.pem"
    if not key.exists():
        key.parent.mkdir(parents=True, exist_ok=True)
        gramine.run_tool("gramine-sgx-gen-private-key", key)
    return key


def sign(folder: Path, key: Path) -> str:
    """Returns MRENCLAVE."""
    files = ["--manifest", "duckdb.manifest", "--output", "duckdb.manifest.sgx"]
    gramine.run_tool("gramine-sgx-sign", "--quiet", *files, "--key", key.absolute(), folder=folder)
    signature = gramine.run_tool("gramine-sgx-sigstruct-view", "--output-format", "json", folder / "duckdb.sig")
    return str(json.loads(signature)["mr_enclave"])
