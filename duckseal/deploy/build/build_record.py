"""duckseal.lock: all that went into a deployment's measurement, so that someone else can build it again."""

import dataclasses
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from duckseal.base import installed
from duckseal.base.errors import DucksealError
from duckseal.base.quoting import toml_lines
from duckseal.base.sizes import GIB, MIB
from duckseal.base.toml_files import AUTO, TomlTable
from duckseal.deploy.build import binaries
from duckseal.deploy.build.startup import ALLOCATION_GUARD
from duckseal.deploy.plan import settings
from duckseal.deploy.plan.planner import Plan, enclave_size_for
from duckseal.storage import locations

NAME = "duckseal.lock"
# It rises whenever the same record would give another manifest, or would name other files.
VERSION = 4
FIGURES = ("enclave_size", "memory_limit", "threads", "async_threads", "max_threads")
SHA256 = "[0-9a-f]{64}"
BUILD_AGAIN = "`duckseal build` does not write that; ask the operator to build again."
REBUILD_FROM_SETTINGS = (
    "This duckseal cannot run or check what an earlier release built. The operator runs `duckseal build` again, from "
    "duckseal.toml and into the same folder, which keeps its audit logs. The owner then needs the new lock file."
)
# Far beyond any real deployment. Signing takes time in proportion to the last two.
LARGEST_FILE = MIB
LARGEST_ENCLAVE = 2048 * GIB
MOST_THREADS = 20_000


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class BuildRecord:
    plan: Plan
    binaries: dict[str, str]
    gramine: str
    # None if the deployment is not signed.
    mrenclave: str | None
    duckseal: str = dataclasses.field(default_factory=installed.version)

    def text(self) -> str:
        chosen = self.plan.settings
        values = {"kind": chosen.kind, **dataclasses.asdict(chosen), "memory": f"{(chosen.memory or 0) // MIB}M"}
        values |= values.pop("server") or {}
        values["data"] = chosen.data
        values |= {name: f"{values[name] // MIB}M" for name in ("spill_limit", "cache_size") if values.get(name)}
        figures = {name: getattr(self.plan, name) for name in (*FIGURES, "preheat", "cpus")}
        return (
            "# Written by `duckseal build`. To check it, run: duckseal build FOLDER --lock duckseal.lock\n"
            + toml_lines(
                {
                    "version": VERSION,
                    "duckseal": self.duckseal,
                    "gramine": self.gramine,
                    "mrenclave": self.mrenclave,
                }
            )
            + f"\n[settings]\n{toml_lines(values)}\n[plan]\n{toml_lines(figures)}"
            + f"\n[binaries]\n{toml_lines(dict(self.binaries))}"
        )

    @classmethod
    def load(cls, path: Path) -> "BuildRecord":
        """The file comes from the operator, who is the owner's adversary. Every field is checked for its form and its
        range before anything is printed, opened or built from it."""
        if not path.exists():
            raise DucksealError(f"{path} does not exist. Build a deployment with `duckseal build`.")
        if not path.is_file() or path.stat().st_size > LARGEST_FILE:
            raise DucksealError(f"{path} is not a lock file, which is a file of at most 1 MiB. Name a {NAME}.")
        top = TomlTable.load(path, ("duckseal", "gramine", "mrenclave", "settings", "plan", "binaries"), VERSION)
        if top.version < VERSION:
            raise DucksealError(f"{path} has version {top.version}. {REBUILD_FROM_SETTINGS}")
        plan = _plan(top, _settings(top.table("settings", settings.NAMES)))
        duckseal, gramine = (_matching(top, name, r"[\w.+~-]{1,64}", "a version") for name in ("duckseal", "gramine"))
        mrenclave = _matching(top, "mrenclave", SHA256, "64 hex digits") if "mrenclave" in top.values else None
        return cls(plan, _binaries(top.table("binaries", None), plan), gramine, mrenclave, duckseal)


def _matching(table: TomlTable, name: str, pattern: str, what: str) -> str:
    if not re.fullmatch(pattern, table.text(name), re.ASCII):
        table.refuse(name, f"It takes {what}. {BUILD_AGAIN}")
    return table.text(name)


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or locations.is_url(path)


def _settings(table: TomlTable) -> settings.Settings:
    """Unlike duckseal.toml, a lock file leaves nothing to be worked out, and refers to no file of its reader's."""
    for name in ("kind", "memory", "threads", "allocator", "numa_node", "edmm"):
        if table.values.get(name, AUTO) == AUTO:
            table.refuse(name, BUILD_AGAIN)
    if table.values["kind"] == "server" and table.count("max_roles") is None:
        table.refuse("max_roles", BUILD_AGAIN)
    for name in ("data", "spill"):
        if not all(_is_absolute(path) and path.isprintable() and len(path) < 4096 for path in table.texts(name)):
            table.refuse(name, f"It takes absolute paths without control characters. {BUILD_AGAIN}")
    if "owner" in table.values and not table.text("owner").startswith("-----BEGIN"):
        table.refuse("owner", f"It takes the certificate itself. {BUILD_AGAIN}")
    table.count("threads", highest=MOST_THREADS)
    if (table.size("memory") or 0) > LARGEST_ENCLAVE:
        table.refuse("memory", "It can be at most 2T.")
    return settings.parse(table, Path("/"))


def _plan(top: TomlTable, chosen: settings.Settings) -> Plan:
    table = top.table("plan", (*FIGURES, "preheat", "cpus"))

    def figure(name: str, lowest: int, highest: int) -> int:
        count = table.count(name, lowest, highest)
        return table.refuse(name, BUILD_AGAIN) if count is None else count

    memory, server = chosen.memory or 0, chosen.server
    roles, connections = (server.max_roles or 1, server.max_connections) if server else (1, 0)
    threads, async_threads = figure("threads", 1, MOST_THREADS), figure("async_threads", 0, MOST_THREADS)
    cpus = table.values.get("cpus", [])
    if not isinstance(cpus, list) or not all(type(cpu) is int and 0 <= cpu < MOST_THREADS for cpu in cpus):
        table.refuse("cpus", "It takes a list of CPUs' numbers.")
    if table.flag("preheat") and chosen.edmm:
        table.refuse("preheat", f"Gramine refuses that with EDMM. {BUILD_AGAIN}")
    return Plan(
        chosen,
        enclave_size=figure("enclave_size", enclave_size_for(memory), enclave_size_for(memory)),
        memory_limit=figure("memory_limit", MIB, memory // roles),
        threads=threads,
        async_threads=async_threads,
        max_threads=figure("max_threads", roles * (threads + async_threads) + connections, MOST_THREADS),
        preheat=bool(table.flag("preheat")),
        cpus=cpus,
    )


def _binaries(table: TomlTable, plan: Plan) -> dict[str, str]:
    """The loader only warns of a preloaded library that is missing, so a record must not get to leave one out."""
    required = {*binaries.programs(plan), binaries.LIBOS}
    for name in required - set(table.values):
        table.refuse(name, BUILD_AGAIN)
    if ALLOCATION_GUARD in set(table.values) - required:
        table.refuse(ALLOCATION_GUARD, f"That does not go with this kind of deployment. {BUILD_AGAIN}")
    for name in set(table.values) - required:
        if not re.fullmatch(r"(lib|ld-linux)[\w+.-]{0,100}\.so(\.[0-9]+)*", name, re.ASCII):
            table.refuse(name, f"That is not the name of a library. {BUILD_AGAIN}")
    return {name: _matching(table, name, SHA256, "a SHA-256 in hex") for name in table.values}
