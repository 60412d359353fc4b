"""Unpack the parts of DuckDB's source distribution that the build needs, and print where they are.

pip does the download, so its index settings apply. DUCKSEAL_DUCKDB_SDIST names a copy to use instead.
"""

import hashlib
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

VERSION = "2.0.1"
SHA256 = "5b3f493140e35b75298ee0fc606d98e3065e8601e64fe81b09326de7a6fd68e0"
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


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "duckseal"
    target = cache / f"duckdb-{SHA256[:16]}"
    if not target.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as name:
            folder = Path(name)
            archive = download(folder)
            if hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
                sys.exit(f"{archive} is not the source distribution of DuckDB {VERSION}: its hash differs.")
            with tarfile.open(archive) as tar:
                for member in tar:
                    wanted = member.name.removeprefix(PREFIX).startswith(WANTED)
                    if wanted and member.isfile() and (content := tar.extractfile(member)):
                        (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                        (folder / member.name).write_bytes(content.read())
            if not target.exists():
                (folder / PREFIX).rename(target)
    print(target)


if __name__ == "__main__":
    main()
