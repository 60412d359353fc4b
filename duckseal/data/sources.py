"""From a file, folder or glob to the files in it."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from duckseal.errors import DucksealError
from duckseal.keys.ring import PARQUET_ENDINGS

_ENDINGS = {"parquet": PARQUET_ENDINGS, "csv": (".csv", ".tsv", ".tab"), "json": (".jsonl", ".ndjson", ".json")}


@dataclass(frozen=True)
class Source:
    # "parquet", "csv" or "json".
    kind: str
    # Each file, and its path below the folder that was named.
    files: dict[Path, PurePosixPath]
    # A table's name, if the user gives none.
    name: str
    is_single_file: bool


def _kind_by_name(path: Path) -> str | None:
    name = path.name.lower().removesuffix(".gz")
    return next((kind for kind, endings in _ENDINGS.items() if name.endswith(endings)), None)


def _kind_by_content(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise DucksealError(f"{path} is a spreadsheet or a zip archive. Save it as CSV, or unpack it, first.")
    if start[:4] in (b"PAR1", b"PARE"):
        return "parquet"
    return _kind_by_name(path) or ("json" if start.lstrip().startswith(b"{") else "csv")


def visible_files(folder: Path) -> list[Path]:
    """As Spark does, skips names that start with a dot or an underscore."""

    def is_hidden(part: str) -> bool:
        return part.startswith(".") or (part.startswith("_") and "=" not in part)

    paths = (path for path in sorted(folder.rglob("*")) if not any(map(is_hidden, path.relative_to(folder).parts)))
    return [path for path in paths if path.is_file()]


def parquet_files(folder: Path) -> list[Path]:
    return [path for path in visible_files(folder) if _kind_by_name(path) == "parquet"]


def find(text: str, ignoring: Path | None = None) -> Source:
    path = Path(text)
    if path.is_file():
        name = re.sub(r"(?i)(\.snappy|\.zstd)?\.\w+(\.encrypted|\.gz)?$", "", path.name)
        return Source(_kind_by_content(path), {path: PurePosixPath(path.name)}, name, is_single_file=True)
    if path.is_dir():
        root, found = path, [file for file in visible_files(path) if _kind_by_name(file)]
    else:
        root = next(folder for folder in path.parents if not re.search(r"[*?\[]", str(folder)))
        matches = sorted(map(Path, glob.glob(text, recursive=True)))  # noqa: PTH207 - the pattern may be absolute
        found = [file for file in matches if file.is_file() and not file.name.startswith("_")]
    if ignoring is not None and not root.resolve().is_relative_to(ignoring.resolve()):
        found = [file for file in found if not file.resolve().is_relative_to(ignoring.resolve())]
    if not found:
        raise DucksealError(f"There is no Parquet, CSV, TSV or JSON Lines file at {text}. Check the path.")
    kinds = {_kind_by_content(file): file for file in found}
    if len(kinds) > 1:
        examples = " and ".join(str(file) for file in kinds.values())
        raise DucksealError(f"{text} mixes formats, such as {examples}. Use a glob that picks one of them.")
    files = {file: PurePosixPath(file.relative_to(root)) for file in found}
    return Source(next(iter(kinds)), files, root.resolve().name, is_single_file=False)


def partition_folder(path: PurePosixPath) -> PurePosixPath:
    return PurePosixPath(*(part for part in path.parent.parts if re.fullmatch(r"[^=]+=[^=]*", part)))


def partition_values(path: PurePosixPath) -> dict[str, str | None]:
    pairs = [part.split("=") for part in partition_folder(path).parts]
    return {
        unquote(name): None if value in ("NULL", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        for name, value in pairs
    }


def partition_columns(paths: list[PurePosixPath]) -> dict[str, str]:
    """The Hive partition columns in the paths, with SQL types that lose nothing."""
    rows = [partition_values(path) for path in paths]
    for path, row in zip(paths, rows, strict=True):
        if list(row) != list(rows[0]):
            raise DucksealError(f"{paths[0]} and {path} are partitioned differently. Make a table of each layout.")
    patterns = {
        "BIGINT": r"0|-?[1-9]\d{0,17}",
        "DATE": r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])",
        "VARCHAR": r"(?s).*",
    }
    columns = {}
    for name in rows[0]:
        values = {value for row in rows if (value := row[name]) is not None}
        columns[name] = next(
            kind for kind, form in patterns.items() if all(re.fullmatch(form, value) for value in values)
        )
    return columns
