"""The allocator profiles in allocators/.

They ship with duckseal, and every `duckseal sql` reads one, so they do without a model and the time of its import.
"""

from dataclasses import dataclass
from pathlib import Path

from duckseal.base import installed, toml_files
from duckseal.base.sizes import MIB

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
        profile = toml_files.parse(installed.share(f"allocators/{name}.toml").read_text())
        return cls(name, installed.share(profile["library"]), profile["environment"])

    def environment(self, threads: int, memory_limit: int) -> dict[str, str]:
        values = {"arenas": (threads + 3) // 4, "large_block_mib": max(memory_limit // MIB // 20, 32)}
        return {name: template.format(**values) for name, template in self.settings.items()}
