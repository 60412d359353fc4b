"""The allocator profiles in allocators/."""

import functools
import os
import re
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

from duckseal import installed
from duckseal.errors import DucksealError

NAMES = ("glibc", "jemalloc", "mimalloc")
DEFAULT = "jemalloc"


@functools.cache
def _system_libraries() -> dict[str, Path]:
    ldconfig = shutil.which("ldconfig", path=f"/sbin:/usr/sbin:{os.environ.get('PATH', '')}")
    listing = subprocess.run([ldconfig, "-p"], capture_output=True, text=True, check=False).stdout if ldconfig else ""
    return {name: Path(path) for name, path in reversed(re.findall(r"(\S+) \(libc6,x86-64.*\) => (.+)", listing))}


@dataclass(frozen=True)
class Allocator:
    name: str
    libraries: list[str]
    package: str
    settings: dict[str, str]

    @classmethod
    def named(cls, name: str) -> "Allocator":
        profile = tomllib.loads(installed.share(f"allocators/{name}.toml").read_text())
        return cls(name, profile["libraries"], profile["package"], profile["environment"])

    def find_library(self) -> Path | None:
        """Looks among our own files, and then where the dynamic loader would."""
        folders = [installed.share("")]
        folders += [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
        candidates = [folder / name for folder in folders for name in self.libraries]
        candidates += [_system_libraries()[name] for name in self.libraries if name in _system_libraries()]
        return next((path for path in candidates if path.is_file()), None)

    def is_available(self) -> bool:
        return self.find_library() is not None

    def library(self) -> Path:
        """What to preload."""
        if (library := self.find_library()) is None:
            raise DucksealError(
                f"The allocator {self.name} is not installed. Run `sudo apt-get install {self.package}`, "
                "or choose another with --allocator."
            )
        return library

    def environment(self, threads: int) -> dict[str, str]:
        return {name: template.format(arenas=(threads + 3) // 4) for name, template in self.settings.items()}
