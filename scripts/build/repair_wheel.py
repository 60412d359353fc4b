"""`make wheel`: gives a wheel its manylinux tag, and refuses it unless its binaries are those of this build.

Usage: python -m scripts.build.repair_wheel WHEEL FOLDER
"""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from duckseal.base import installed

SHARE = "duckseal/share/"


def changed_binaries(wheel: Path) -> list[str]:
    """auditwheel copies in a library that not every system has, and patches its users. That changes MRENCLAVE."""
    built = {SHARE + path.name: path.read_bytes() for path in installed.share("").iterdir() if path.is_file()}
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        grafted = [name for name in names if name.startswith("duckseal.libs/") and not name.endswith("/")]
        return grafted + [name for name in sorted(built) if name not in names or archive.read(name) != built[name]]


def main(plain: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as staging:
        command = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", staging, str(plain)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        (wheel,) = Path(staging).iterdir()
        if changed := changed_binaries(wheel):
            sys.exit(
                f"The wheel would differ from this build in {', '.join(changed)}, and give another MRENCLAVE. "
                "Run `make clean && make wheel`, without SYSTEM_OPENSSL."
            )
        folder.mkdir(parents=True, exist_ok=True)
        print(f"Wrote {shutil.move(wheel, folder / wheel.name)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
