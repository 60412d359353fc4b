"""The running Python, duckseal and its dependencies, at places that do not depend on where they are installed.

Packages are taken by the lists of their installer, so a stray file in the environment or the checkout stays out.
No bytecode is taken: it holds this machine's paths and times.
"""

import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import duckseal
from duckseal.base.errors import DucksealError

PYTHON = "/usr/bin/python3"
PACKAGES = "/opt/duckseal"
KMS_EXTRAS = ("aws", "azure", "google")
# Other packages, this machine's own start-up code, and large parts that nothing here imports.
_NOT_STANDARD = ("site-packages", "dist-packages", "sitecustomize.py", "usercustomize.py", "config-*")
_UNUSED = ("test", "idlelib", "tkinter", "turtledemo", "lib2to3", "ensurepip", "_tkinter.*", "_test*")
# The installer's own notes. They have paths, and direct_url.json may have a password.
_INSTALLERS_NOTES = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json")


def interpreter() -> dict[str, Path]:
    """Python finds its standard library from the place of its program."""
    library = Path(sysconfig.get_path("stdlib"))
    # Every name of the image's library folder leads to this one.
    inside = f"/usr/lib/{library.name}"
    files = {PYTHON: Path(sys.base_prefix, "bin", f"python{sysconfig.get_python_version()}")}
    for part in sorted(library.iterdir()):
        if any(map(part.match, _NOT_STANDARD + _UNUSED)):
            continue
        for path in [part, *sorted(part.rglob("*"))]:
            if path.suffix in (".py", ".so") and not any(map(path.match, _UNUSED)):
                files[f"{inside}/{path.relative_to(library)}"] = path
    return files


def _required(name: str, extras: Iterable[str]) -> list[metadata.Distribution]:
    """The package, and all that it needs. Raises PackageNotFoundError."""
    found: dict[str, metadata.Distribution] = {}
    waiting, seen = [(name, extra) for extra in ("", *extras)], set()
    while waiting:
        name, extra = waiting.pop()
        if (key := (canonicalize_name(name), extra)) in seen:
            continue
        seen.add(key)
        package = found[key[0]] = metadata.distribution(name)
        for needed in map(Requirement, package.requires or []):
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                waiting += [(needed.name, each) for each in ("", *needed.extras)]
    return [found[name] for name in sorted(found)]


def installed_extras() -> list[str]:
    """Those of the clouds' KMSs that this installation has."""

    def is_installed(extra: str) -> bool:
        try:
            return bool(_required("duckseal", [extra]))
        except metadata.PackageNotFoundError:
            return False

    return list(filter(is_installed, KMS_EXTRAS))


def _listed_files(package: metadata.Distribution) -> Iterator[tuple[str, Path]]:
    if package.read_text("RECORD") is None:
        raise DucksealError(f"The package {package.name} has no list of its files. Install it with pip, in a venv.")
    for file in package.files or []:
        is_note = file.parts[0].endswith(".dist-info") and file.name in _INSTALLERS_NOTES
        # What lies outside site-packages are scripts, whose first line names this machine's Python.
        if not is_note and file.parts[0] != ".." and file.suffix != ".pyc":
            yield str(file), Path(str(file.locate()))


def _own_files(package: metadata.Distribution) -> Iterator[tuple[str, Path | bytes]]:
    """The same from a wheel as from a checkout, whose modules are in no list, and whose metadata have an old README."""
    source = Path(duckseal.__file__).parent
    for path in sorted(source.rglob("*.py")):
        yield f"duckseal/{path.relative_to(source)}", path
    for name, path in _listed_files(package):
        if name.startswith("duckseal/share/"):
            yield name, path
    fields = f"Metadata-Version: 2.1\nName: duckseal\nVersion: {package.version}\n"
    yield f"duckseal-{package.version}.dist-info/METADATA", fields.encode()


def packages(extras: Iterable[str] = ()) -> dict[str, Path | bytes]:
    try:
        required = _required("duckseal", extras)
    except metadata.PackageNotFoundError as error:
        raise DucksealError(f"The package {error.name} is missing. Install duckseal again.") from None
    listed = (_own_files(each) if each.name == "duckseal" else _listed_files(each) for each in required)
    return {f"{PACKAGES}/{name}": path for files in listed for name, path in files}
