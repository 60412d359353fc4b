"""Runs clang-tidy over our C++. A file is checked again only if it, a header in it or the settings have changed."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def _with_headers(source: Path) -> list[Path]:
    found, pending = {source}, [source]
    while pending:
        names = re.findall(r'#include "([^"]+)"', pending.pop().read_text())
        ours = {path for name in names for root in (ROOT, ROOT / "duckdb-ext") if (path := root / name).is_file()}
        pending += ours - found
        found |= ours
    return sorted(found)


def main(build: Path) -> int:
    commands = {
        Path(entry["file"]): entry["command"] for entry in json.loads((build / "compile_commands.json").read_text())
    }
    sources = sorted(path for folder in ("duckdb-ext", "allocators") for path in (ROOT / folder).rglob("*.cpp"))
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    context = version + (ROOT / ".clang-tidy").read_bytes()
    passed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "duckseal" / "tidy"
    passed.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> bool:
        content = b"".join(path.read_bytes() for path in _with_headers(source))
        stamp = passed / hashlib.sha256(context + content).hexdigest()
        if stamp.exists():
            return True
        # The fuzz targets are in another build, and take the flags of the code that they call.
        words = shlex.split(commands.get(source) or commands[ROOT / "duckdb-ext/core/parquet/thrift.cpp"])
        flags = [word for word in words[1 : words.index("-o")] if word != "-fno-devirtualize-speculatively"]
        done = subprocess.run(
            ["clang-tidy", "--quiet", source, "--", *flags], capture_output=True, text=True, check=False
        )
        if done.returncode == 0:
            stamp.touch()
        else:
            print(done.stdout or done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(check, sources)).count(False)
    print(f"clang-tidy: {len(sources)} files, {failures} with findings")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
