"""duckseal.lock: all that went into a deployment's measurement, so that someone else can build it again."""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from duckseal.attest.measurement import Measurement
from duckseal.base import installed
from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.base.toml_files import TomlFile
from duckseal.deploy.build import binaries
from duckseal.deploy.build.startup import ALLOCATION_GUARD
from duckseal.deploy.plan import settings
from duckseal.deploy.plan.planner import Plan

NAME = "duckseal.lock"
# It rises whenever the same record would give another manifest, or would name other files.
VERSION = 6
REBUILD_FROM_SETTINGS = (
    "This duckseal cannot run or check what an earlier release built. The operator runs `duckseal build` again, from "
    "duckseal.toml and into the same folder, which keeps its audit logs. The owner then needs the new lock file."
)
# A real one has about 3 KiB.
LARGEST_FILE = 256 * 1024


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class BuildRecord:
    plan: Plan
    binaries: dict[str, str]
    # None for a virtual machine.
    gramine: str | None
    # None if an enclave is not signed.
    measurement: Measurement | None
    # The hashes of the files that a virtual machine boots from.
    image: dict[str, str] = dataclasses.field(default_factory=dict)
    duckseal: str = dataclasses.field(default_factory=installed.version)

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return (self.measurement,) if self.measurement else ()

    def text(self) -> str:
        import tomlkit

        figures = ("enclave_size", "memory_limit", "threads", "async_threads", "max_threads", "preheat", "cpus")
        values = {
            "version": VERSION,
            "duckseal": self.duckseal,
            "gramine": self.gramine,
            **{each.name.lower(): str(each) for each in self.measurements},
            "settings": _as_written(self.plan.settings),
            "plan": {name: getattr(self.plan, name) for name in figures},
            "binaries": self.binaries,
            "image": self.image or None,
        }
        values = {name: value for name, value in values.items() if value is not None}
        header = "# Written by `duckseal build`. To check it, run: duckseal build FOLDER --lock duckseal.lock\n"
        return header + tomlkit.dumps(values)

    @classmethod
    def load(cls, path: Path) -> "BuildRecord":
        """Only its first mistake is named, and without a line: nobody mends this file by hand, and tomlkit, which finds
        the lines, takes seconds for a hostile one."""
        from duckseal.base.settings_models import TablePlace, check
        from duckseal.deploy.build.record_file import RecordFile

        model, mistakes = check(RecordFile, _read(path), TablePlace(str(path)), context=Path("/"))
        if model is None:
            raise mistakes[0]
        plan = Plan(settings.from_model(model.settings), **dict(model.plan))
        _check_names(path, model.binaries, plan)
        written = model.mrenclave or model.measurement
        measurement = Measurement.parse(written) if written else None
        return cls(plan, model.binaries, model.gramine, measurement, model.image, model.duckseal)


def _as_written(chosen: settings.Settings) -> dict[str, Any]:
    """As duckseal.toml would have them."""
    values = {"kind": chosen.kind, **vars(chosen), **(vars(chosen.server) if chosen.server else {})}
    values = {
        name: value for name, value in values.items() if value is not None and name not in ("server", "owners", "data")
    }
    values |= {
        name: f"{values[name] // MIB}M"
        for name in ("memory", "spill_limit", "store_limit", "cache_size")
        if name in values
    }
    values |= {name: str(values[name]) for name in ("spill", "audit") if name in values}
    if len(parties := chosen.parties) > 1:
        return values | {"parties": {party.name: {"owner": party.owner, "data": str(party.data)} for party in parties}}
    return values | {"data": list(map(str, chosen.data))} | ({"owner": parties[0].owner} if parties else {})


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise DucksealError(f"{path} does not exist. Build a deployment with `duckseal build`.")
    if not path.is_file() or path.stat().st_size > LARGEST_FILE:
        raise DucksealError(f"{path} is not a lock file, which is a file of at most 256 KiB. Name a {NAME}.")
    file = TomlFile.read(path, newest=VERSION)
    if "binaries" not in file.values:
        raise DucksealError(f"{path} is not a lock file, which lists [binaries]. Name a {NAME}.")
    if file.version < VERSION:
        raise DucksealError(f"{path} has version {file.version}. {REBUILD_FROM_SETTINGS}")
    return file.values


def _check_names(path: Path, hashes: dict[str, str], plan: Plan) -> None:
    """The loader only warns of a preloaded library that is missing, so a record must not get to leave one out."""
    from duckseal.base.settings_models import TablePlace
    from duckseal.deploy.build.record_file import BUILD_AGAIN, is_library

    def refuse(name: str, problem: str) -> NoReturn:
        raise TablePlace(str(path)).table("binaries").refusal(name, hashes.get(name), problem)

    required = {*binaries.programs(plan), *([] if plan.settings.vm else [binaries.LIBOS])}
    for name in sorted(required - hashes.keys()):
        refuse(name, BUILD_AGAIN)
    for name in sorted(hashes.keys() - required):
        if name == ALLOCATION_GUARD or plan.settings.vm:
            refuse(name, f"That does not go with this kind of deployment. {BUILD_AGAIN}")
        if not is_library(name):
            refuse(name, f"That is not the name of a library. {BUILD_AGAIN}")
