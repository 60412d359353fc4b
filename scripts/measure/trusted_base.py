"""Prints the size of what a server runs: `python -m scripts.measure.trusted_base`, after `make`. It needs Gramine.

The lines are those of our files that the build compiled for a server, with the headers and the SQL that they include.
A file counts whole, with its comments, even if the linker dropped part of it.
"""

import re
import subprocess
from collections import Counter
from pathlib import Path

from duckseal.base.sizes import GIB
from duckseal.deploy.build import binaries
from duckseal.deploy.plan import host
from duckseal.deploy.plan.planner import make_plan
from duckseal.deploy.plan.settings import SOLE_OWNER, ServerSettings, Settings

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/release"
# The build gathers pg_catalog's SQL files into one, in the last.
OURS = [ROOT / "duckdb-ext", ROOT / "allocators", BUILD / "generated"]


def measured_files() -> dict[str, Path]:
    """Those of a server with the default settings, by their names in its deployment."""
    settings = Settings(data=[ROOT], memory=2 * GIB, threads=1, server=ServerSettings({SOLE_OWNER: ""}))
    return binaries.find(make_plan(settings, host.probe(), runtime="direct", force=True))


def ninja(*arguments: str) -> str:
    return subprocess.run(["ninja", "-C", BUILD, "-t", *arguments], capture_output=True, text=True, check=True).stdout


def sources_of(names: set[str]) -> set[Path]:
    """Our files that went into the binaries with these names. Names that this build does not make are passed over."""
    targets = names & set(re.findall(r"(?m)^(\S+): ", ninja("targets", "all")))
    objects = re.findall(r" -o (\S+\.o) ", ninja("commands", *targets))
    paths = {(BUILD / name).resolve() for name in re.findall(r"(?m)^    (.+)$", ninja("deps", *objects))}
    return {path for path in paths if any(map(path.is_relative_to, OURS))}


def folder_of(source: Path) -> str:
    if source.is_relative_to(BUILD):
        return "pg_catalog's SQL"
    return "/".join(source.relative_to(ROOT).parent.parts[:3])


def main() -> None:
    files = measured_files()
    sources = sources_of({path.name for path in files.values()})
    lines = Counter[str]()
    for source in sources:
        lines[folder_of(source)] += source.read_bytes().count(b"\n")
    for folder, count in sorted(lines.items()):
        print(f"{count:>12,}  {folder}")
    print(f"{lines.total():>12,}  lines of our source, in {len(sources)} files\n")
    sizes = {name: path.stat().st_size for name, path in files.items()}
    for name, size in sizes.items():
        print(f"{size:>12,}  {name}")
    print(f"{sum(sizes.values()):>12,}  bytes, in {len(sizes)} measured binaries")


if __name__ == "__main__":
    main()
