"""duckseal.lock: all that went into a deployment's measurement, so that someone else can build it again."""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path

from duckseal import installed
from duckseal.deploy import settings
from duckseal.deploy.plan import Plan
from duckseal.errors import DucksealError
from duckseal.quoting import toml_lines
from duckseal.sizes import MIB
from duckseal.toml_files import Table

NAME = "duckseal.lock"
FIGURES = ("enclave_size", "memory_limit", "threads", "async_threads", "max_threads")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Lock:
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
        figures = {name: getattr(self.plan, name) for name in (*FIGURES, "preheat", "cpus")}
        return (
            "# Written by `duckseal build`. To check it, run: duckseal build FOLDER --lock duckseal.lock\n"
            + toml_lines(
                {"version": 1, "duckseal": self.duckseal, "gramine": self.gramine, "mrenclave": self.mrenclave}
            )
            + f"\n[settings]\n{toml_lines(values)}\n[plan]\n{toml_lines(figures)}"
            + f"\n[binaries]\n{toml_lines(dict(self.binaries))}"
        )

    @classmethod
    def load(cls, path: Path) -> "Lock":
        """The file comes from the operator, so it is checked as closely as settings are."""
        if not path.exists():
            raise DucksealError(f"{path} does not exist. Build a deployment with `duckseal build`.")
        top = Table.load(path, ("duckseal", "gramine", "mrenclave", "settings", "plan", "binaries"))
        figures = top.table("plan", (*FIGURES, "preheat", "cpus"))
        counts = {name: figures.count(name, 0) for name in FIGURES}
        cpus = figures.values.get("cpus", [])
        if not isinstance(cpus, list) or any(type(cpu) is not int for cpu in cpus):
            figures.refuse("cpus", "It takes a list of numbers.")
        plan = Plan(
            settings.parse(top.table("settings", settings.NAMES), path.parent),
            preheat=bool(figures.flag("preheat")),
            cpus=cpus,
            memory_node=None,
            reasons={},
            warnings=[],
            **{name: figures.refuse(name, "Build again.") if n is None else n for name, n in counts.items()},
        )
        hashes = top.table("binaries", None)
        binaries = {name: hashes.text(name) for name in hashes.values}
        return cls(plan, binaries, top.text("gramine"), top.text("mrenclave", "") or None, top.text("duckseal"))
