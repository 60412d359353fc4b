"""The allocator profiles in allocators/."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from duckseal.base import installed

NAMES = ("glibc", "jemalloc", "mimalloc")
DEFAULT = "mimalloc"


@dataclass(frozen=True)
class Allocator:
    name: str
    # What to preload. It ships with duckseal.
    library: Path
    settings: dict[str, str]

    @classmethod
    def named(cls, name: str) -> "Allocator":
        profile = tomllib.loads(installed.share(f"allocators/{name}.toml").read_text())
        return cls(name, installed.share(profile["library"]), profile["environment"])

    def environment(self, threads: int) -> dict[str, str]:
        return {name: template.format(arenas=(threads + 3) // 4) for name, template in self.settings.items()}
