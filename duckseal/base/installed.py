"""Where the installed binaries and templates are."""

from importlib import metadata
from pathlib import Path

from duckseal.base.errors import DucksealError

SHELL_EXTENSION = "duckseal.duckdb_extension"
SERVER_EXTENSION = "duckseal_server.duckdb_extension"


def _file_of(distribution: str, name: str) -> Path:
    path = Path(str(metadata.distribution(distribution).locate_file(name)))
    if not path.exists():
        raise DucksealError(f"{path} is missing. Install duckseal again, or run `make` in its checkout.")
    return path


def share(name: str) -> Path:
    return _file_of("duckseal", f"duckseal/share/{name}")


def extension() -> Path:
    """The one for a shell and for Python."""
    return share(SHELL_EXTENSION)


def server_extension() -> Path:
    return share(SERVER_EXTENSION)


def duckdb_shell() -> Path:
    """The official binary itself, not the Python script that starts it."""
    return _file_of("duckdb-cli", "duckdb_cli/duckdb")


def tpchgen() -> Path:
    (script,) = (file for file in metadata.files("tpchgen-cli") or [] if file.name == "tpchgen-cli")
    return Path(script.locate()).resolve()


def version(distribution: str = "duckseal") -> str:
    return metadata.version(distribution)
