"""Sweep files. A setting that is given as a list is crossed with the others."""

import dataclasses
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duckseal.base import installed
from duckseal.base.errors import DucksealError, suggest
from duckseal.base.toml_files import TomlTable
from duckseal.deploy.plan import allocators, runtimes
from duckseal.storage import locations
from duckseal.storage.locations import Location

WORKLOADS = ("tpch", "operators", "probe", "sql")
ENCRYPTIONS = ("none", "duckdb-mbedtls", "duckdb-openssl", "gcm", "ctr", "pyarrow")
CODECS = ("snappy", "zstd", "lz4", "gzip", "none")


@dataclass(frozen=True)
class Setup:
    """Every dimension of a sweep. None leaves the choice to the plan."""

    sf: float = 1
    codec: str = "snappy"
    row_group_size: int = 491_520
    encryption: str = "gcm"
    key_bits: int = 128
    runtime: str = "native"
    # "stock" is DuckDB as its makers ship it, without the extension.
    allocator: str | None = None
    numa: str = "node"
    threads: int | None = None
    async_threads: int | None = None
    memory_limit: int | None = None
    enclave_size: int | None = None
    edmm: bool = False
    store_bypass_disabled: bool = False
    resident: bool = False
    kind: str = "shell"
    streams: int = 1
    count: bool = False
    sgx_counters: bool = False

    @property
    def uses_store(self) -> bool:
        """A store is loaded from a dataset, and only authenticated files can be in one."""
        return self.resident and self.encryption == "gcm"

    @property
    def is_stock(self) -> bool:
        return self.allocator == "stock"


@dataclass(frozen=True)
class Configuration:
    name: str
    setup: Setup
    # The configuration that its ratios are taken against.
    versus: str
    # Others to compare it with.
    also_versus: tuple[str, ...] = ()


@dataclass(frozen=True)
class OwnData:
    queries: Path
    dataset: Location
    keys: Path

    @classmethod
    def of(cls, top: TomlTable, beside: Path) -> "OwnData":
        dataset = locations.in_setting(top, "dataset", top.text("dataset"), beside)
        return cls(beside / top.text("queries"), dataset, beside / top.text("keys"))


@dataclass(frozen=True)
class Sweep:
    name: str
    title: str
    workload: str
    configurations: list[Configuration]
    repeats: int
    # How many times the whole sweep runs, each time in new processes.
    processes: int
    timeout: int
    cold: bool
    only: list[str]
    # For the "sql" workload.
    own: OwnData | None


def _scale(table: TomlTable, name: str) -> float:
    value = table.values[name]
    if type(value) not in (int, float) or not 0 < value < 1e6:
        table.refuse(name, "It takes a number above 0, without quotes.")
    return float(value)


def _key_bits(table: TomlTable, name: str) -> int | None:
    if table.values[name] not in (128, 192, 256):
        table.refuse(name, "It takes 128, 192 or 256.")
    return table.count(name)


def _one_of(*choices: str) -> Callable[[TomlTable, str], str]:
    return lambda table, name: table.choice(name, choices, "")


DIMENSIONS: dict[str, Callable[[TomlTable, str], Any]] = {
    "sf": _scale,
    "codec": _one_of(*CODECS),
    "row_group_size": lambda table, name: table.count(name, 1024),
    "encryption": _one_of(*ENCRYPTIONS),
    "key_bits": _key_bits,
    "runtime": _one_of(*runtimes.NAMES, "auto"),
    "allocator": _one_of(*allocators.NAMES, "stock"),
    "numa": _one_of("node", "unpinned", "remote"),
    "threads": TomlTable.count,
    "async_threads": lambda table, name: table.count(name, 0),
    "memory_limit": TomlTable.size,
    "enclave_size": TomlTable.size,
    "edmm": TomlTable.flag,
    "store_bypass_disabled": TomlTable.flag,
    "resident": TomlTable.flag,
    "kind": _one_of("shell", "server"),
    "streams": TomlTable.count,
    "count": TomlTable.flag,
    "sgx_counters": TomlTable.flag,
}
_PATHS = ("queries", "dataset", "keys")
_TOP = ("title", "workload", "repeats", "processes", "timeout", "cold", "only", "defaults", "configuration", *_PATHS)


def _settle(setup: Setup, workload: str, where: str) -> Setup:
    """Fills in the allocator, and refuses what contradicts itself."""
    needs_stock = setup.encryption in ("duckdb-mbedtls", "pyarrow")
    may_be_stock = (needs_stock or setup.encryption == "none") and setup.runtime == "native" and setup.kind == "shell"
    allocator = setup.allocator or ("stock" if may_be_stock and workload != "probe" else allocators.DEFAULT)
    problems = {
        'allocator "stock" is native DuckDB without the extension, which cannot read this': (
            allocator == "stock" and not may_be_stock
        ),
        'encryption "pyarrow" runs natively, in one stream, on allocator "stock"': (
            setup.encryption == "pyarrow" and (allocator != "stock" or setup.streams > 1)
        ),
        'a server reads only encryption "gcm"': setup.kind == "server" and setup.encryption != "gcm",
        'the "sql" workload reads its dataset as it is: use encryption "gcm", or "none" for a decrypted copy': (
            workload == "sql" and setup.encryption not in ("gcm", "none")
        ),
        "the probe has no server": workload == "probe" and setup.kind == "server",
    }
    if problem := next((problem for problem, applies in problems.items() if applies), None):
        raise DucksealError(f"{where}: {problem}.")
    return dataclasses.replace(setup, allocator=allocator)


def _expand(entry: TomlTable, defaults: dict[str, Any], workload: str) -> list[tuple[str, Setup]]:
    given = {name: value for name, value in {**defaults, **entry.values}.items() if name in DIMENSIONS}
    choices = {name: value if isinstance(value, list) else [value] for name, value in given.items()}
    if empty := [name for name, values in choices.items() if not values]:
        raise DucksealError(f"{entry.where}: {empty[0]} is an empty list. Give it a value, or remove it.")
    expanded = []
    for values in itertools.product(*choices.values()):
        one = TomlTable(dict(zip(choices, values, strict=True)), entry.where, None)
        parsed = {name: DIMENSIONS[name](one, name) for name in one.values}
        varying = [f"{name}={str(one.values[name]).lower()}" for name in choices if len(choices[name]) > 1]
        setup = Setup(**{name: value for name, value in parsed.items() if value is not None})
        expanded.append((" ".join([entry.text("name"), *varying]), _settle(setup, workload, entry.where)))
    return expanded


def _closest(setup: Setup, candidates: list[tuple[str, Setup]]) -> str | None:
    """The candidate at the same scale that has most else in common."""
    same_scale = [
        candidate for candidate in candidates if (candidate[1].sf, candidate[1].streams) == (setup.sf, setup.streams)
    ]
    scored = [(sum(getattr(setup, d) == getattr(other, d) for d in DIMENSIONS), name) for name, other in same_scale]
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def locate(path: Path) -> Path:
    """The shipped sweeps can be named as in the checkout from anywhere."""
    shipped = installed.share("tpch") / path.name
    is_short = path.parent in (Path(), Path("tpch"))
    return shipped if not path.exists() and is_short and shipped.is_file() else path


def load(path: Path, sf: float | None = None) -> Sweep:
    top = TomlTable.load(locate(path), _TOP)
    workload = top.choice("workload", WORKLOADS, "tpch")
    defaults = top.table("defaults", DIMENSIONS).values
    listed = top.values.get("configuration")
    if not isinstance(listed, list) or not listed:
        raise DucksealError(f"{top.where} has no [[configuration]]. docs/benchmarks.md shows an example.")
    override = {} if sf is None else {"sf": sf}
    entries = [
        TomlTable(
            values | override if isinstance(values, dict) else values, f"{top.where}, configuration {number}", known
        )
        for known in [("name", "versus", *DIMENSIONS)]
        for number, values in enumerate(listed, 1)
    ]
    expanded = {entry.text("name"): _expand(entry, defaults, workload) for entry in entries}
    configurations = []
    for entry in entries:
        bases = entry.texts("versus") or [entries[0].text("name")]
        for unknown in (base for base in bases if base not in expanded):
            entry.refuse("versus", suggest(unknown, expanded))
        for name, setup in expanded[entry.text("name")]:
            versus, *others = (_closest(setup, expanded[base]) or name for base in bases)
            configurations.append(Configuration(name, setup, versus, tuple(base for base in others if base != name)))
    names = [configuration.name for configuration in configurations]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise DucksealError(f'{top.where}: two configurations are named "{repeated[0]}". Rename one.')
    return Sweep(
        name=path.stem + ("" if sf is None else f"-sf{sf:g}"),
        title=top.text("title", path.stem),
        workload=workload,
        configurations=configurations,
        repeats=top.count("repeats") or 3,
        processes=top.count("processes") or 1,
        timeout=top.count("timeout") or 1800,
        cold=bool(top.flag("cold")),
        only=top.texts("only"),
        own=OwnData.of(top, path.parent.absolute()) if workload == "sql" else None,
    )
