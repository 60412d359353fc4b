"""Unpack the parts of DuckDB's source distribution that the build needs, check them, and print where they are.

pip does the download, so its index settings apply. DUCKSEAL_DUCKDB_SDIST names a copy to use instead.
"""

import hashlib
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ASSUMPTIONS = (Path(__file__).resolve().parents[2] / "duckdb-ext/engine/assumptions.hpp").read_text()
(VERSION,) = re.findall(r'kDuckDbVersion = "v(.+)"', ASSUMPTIONS)
(SHA256,) = re.findall(r'kDuckDbSourceHash = "(.+)"', ASSUMPTIONS)
# The files of DuckDB that were read for each assumption, and how their SHA-256 began then.
REVIEWED: dict[str, str] = dict(re.findall(r"RESTS ON[\s/]+(\S+)[\s/]+(\S+)", ASSUMPTIONS))
PREFIX = f"duckdb-{VERSION}/external/duckdb/"
WANTED = ("LICENSE", "src/include/", "src/common/encryption_", "tools/cpp/", "third_party/", "extension/tpch/dbgen/")


def download(folder: Path) -> Path:
    if given := os.environ.get("DUCKSEAL_DUCKDB_SDIST"):
        return Path(given)
    requirements = folder / "requirements.txt"
    requirements.write_text(f"duckdb=={VERSION} --hash=sha256:{SHA256}\n")
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "duckdb"]
    if subprocess.run([*pip, "-r", requirements, "-d", folder], stdout=sys.stderr, check=False).returncode:
        sys.exit(f"pip could not download duckdb-{VERSION}.tar.gz. Get it yourself and set DUCKSEAL_DUCKDB_SDIST.")
    return folder / f"duckdb-{VERSION}.tar.gz"


def unpack(target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as name:
        folder = Path(name)
        archive = download(folder)
        if hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
            sys.exit(f"{archive} is not the source distribution of DuckDB {VERSION}: its hash differs.")
        with tarfile.open(archive) as tar:
            for member in tar:
                wanted = member.name.removeprefix(PREFIX).startswith((*WANTED, *REVIEWED))
                if wanted and member.isfile() and (content := tar.extractfile(member)):
                    (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / member.name).write_bytes(content.read())
        if not target.exists():
            (folder / PREFIX).rename(target)


def changed_since_review(source: Path) -> list[str]:
    """Each file that an assumption rests on and that has changed, with the hash to record once it has been read."""
    changed = []
    for name, reviewed in REVIEWED.items():
        path = source / name
        found = hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.exists() else "(gone)"
        if found != reviewed:
            changed.append(f"{name} {found}")
    return changed


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "duckseal"
    cache.mkdir(parents=True, exist_ok=True)
    target = cache / f"duckdb-{hashlib.sha256(repr((SHA256, WANTED, *REVIEWED)).encode()).hexdigest()[:16]}"
    if not target.exists():
        unpack(target)
    if changed := changed_since_review(target):
        listing = "".join(f"\n  {line}" for line in changed)
        sys.exit(f"These files of DuckDB have changed. Check what engine/assumptions.hpp says of each:{listing}")
    print(target)


if __name__ == "__main__":
    main()
