"""`fetch_libraries.py NAME` gets a library of duckdb-ext/libraries.toml, fits it for duckseal, and prints its folder.

Files are taken from the archive, since installing a package writes its folder's path into it, which would change
MRENCLAVE. No code is altered, only names. DUCKSEAL_CONDA_PACKAGES names a folder of archives to use without a download.
"""

import asyncio
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import rattler
from rattler import package_streaming

PINS = tomllib.loads((Path(__file__).resolve().parents[2] / "duckdb-ext/libraries.toml").read_text())
PREFIX = "duckseal_"
MALLOC_FAMILY = "malloc calloc realloc reallocarray free posix_memalign aligned_alloc memalign valloc pvalloc"


def download(file: str, folder: Path) -> Path:
    if given := os.environ.get("DUCKSEAL_CONDA_PACKAGES"):
        return Path(given, file)
    url = f"{rattler.Channel('conda-forge').base_url}linux-64/{file}"
    try:
        asyncio.run(package_streaming.download_to_path(rattler.Client(), url, folder / file))
    except Exception as error:  # rattler's errors have no base class of their own.
        sys.exit(f"{file} could not be downloaded: {error}. Get it yourself and set DUCKSEAL_CONDA_PACKAGES.")
    return folder / file


def patchelf(library: Path, *options: str) -> None:
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    subprocess.run([shutil.which("patchelf", path=search) or "patchelf", *options, library], check=True)


def rename_symbols(library: Path, names: dict[str, str]) -> None:
    with tempfile.NamedTemporaryFile("w") as listing:
        listing.write("".join(f"{old} {new}\n" for old, new in names.items()))
        listing.flush()
        patchelf(library, "--rename-dynamic-symbols", listing.name)


def exported_by(library: Path) -> list[str]:
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    return [name.partition("@")[0] for _, kind, name in map(str.split, listing.splitlines()) if kind != "A"]


def fit_openssl(package: Path, target: Path) -> None:
    """The libraries and all their symbols get names of our own. Then no other OpenSSL in a process, however it was
    loaded, can stand in for ours."""
    crypto, ssl = target / "lib/libduckseal_crypto.so", target / "lib/libduckseal_ssl.so"
    shutil.copy(package / "lib/libcrypto.so.3", crypto)
    shutil.copy(package / "lib/libssl.so.3", ssl)
    names = {name: PREFIX + name for name in sorted(exported_by(crypto) + exported_by(ssl))}
    patchelf(ssl, "--replace-needed", "libcrypto.so.3", crypto.name)
    for library in (crypto, ssl):
        patchelf(library, "--set-soname", library.name)
        rename_symbols(library, names)
    shutil.copytree(package / "include", target / "include")
    pragmas = "".join(f"#pragma redefine_extname {old} {new}\n" for old, new in names.items())
    (target / "include/renamed_openssl.h").write_text(pragmas)


def fit_jemalloc(package: Path, target: Path) -> None:
    """This build hides `aligned_alloc`, so glibc would serve blocks that jemalloc is then asked to free."""
    library = Path(shutil.copy(package / "lib/libjemalloc.so.2", target / "lib"))
    rename_symbols(library, {"__aligned_alloc": "aligned_alloc"})


def fit_mimalloc(package: Path, target: Path) -> None:
    """This build does not replace `malloc`. One that does has these same functions under their standard names."""
    library = Path(shutil.copy(package / "lib/libmimalloc.so.3", target / "lib"))
    names = {f"mi_{name}": name for name in MALLOC_FAMILY.split()}
    rename_symbols(library, names | {"mi_usable_size": "malloc_usable_size"})


def prepare(name: str, target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        folder = Path(scratch)
        archive = download(PINS[name]["file"], folder)
        if not archive.is_file() or hashlib.sha256(archive.read_bytes()).hexdigest() != PINS[name]["sha256"]:
            sys.exit(f"{archive} is missing, or is not the package that duckdb-ext/libraries.toml pins.")
        package, fitted = folder / "package", folder / "fitted"
        package_streaming.extract(archive, package)
        (fitted / "lib").mkdir(parents=True)
        {"openssl": fit_openssl, "jemalloc": fit_jemalloc, "mimalloc": fit_mimalloc}[name](package, fitted)
        (licence,) = (package / "info/licenses").iterdir()
        shutil.copy(licence, fitted / f"LICENSE.{name}")
        if not target.exists():
            fitted.rename(target)


def main(name: str) -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "duckseal"
    cache.mkdir(parents=True, exist_ok=True)
    recipe = hashlib.sha256(PINS[name]["sha256"].encode() + Path(__file__).read_bytes()).hexdigest()
    target = cache / f"{name}-{recipe[:16]}"
    if not target.exists():
        prepare(name, target)
    print(target)


if __name__ == "__main__":
    main(sys.argv[1])
