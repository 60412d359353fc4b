"""From the SRC of `duckseal encrypt` to its files, all of one format."""

import fnmatch
import hashlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.dataset import formats, listing
from duckseal.dataset.formats import Format
from duckseal.dataset.listing import Listing
from duckseal.ingest.sources import limits
from duckseal.storage import locations
from duckseal.storage.backends import BucketStorage, storage_at
from duckseal.storage.gateway import shared as gateway
from duckseal.storage.locations import Location

STANDARD_INPUT = "-"
_READS = "duckseal reads Parquet, CSV, JSON, Excel, Arrow and DuckDB files."
# DuckDB reads these in a bucket by ranges. Text is streamed, and the rest is copied into memory.
_THROUGH_GATEWAY = ("parquet", "duckdb")
SKIP_ADVICE = "To store the rest without it, give --skip with its name."
# The endings of backups, and of what is still being written or downloaded.
_LEFTOVER = re.compile(
    r"(?i)(~|\.~\d+~|#|\.(bak\d*|bck|bkp|backup|old|orig|save|swp|te?mp|(file)?part|partial|(cr|op)?download|incomplete"
    r"|inprogress|_copying_))(\.(gz|bz2|zst|lz4|xz))?$"
)


@dataclass(frozen=True)
class Input:
    # As the user knows it. `path` differs for what had to be copied into memory.
    name: str
    path: Location
    format: Format
    # With its partition folders.
    relative: PurePosixPath

    @property
    def origin(self) -> Location:
        return locations.parse(self.name) if locations.is_url(self.name) else self.path

    @property
    def on_this_machine(self) -> Path:
        """For the kinds whose readers need a file."""
        assert isinstance(self.path, Path)
        return self.path

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return formats.opened(self.path, self.format.compression, self.name)

    def fingerprint(self) -> str:
        """Of its content and its partition. See `SourceMemory._state` for the two halves of a Parquet file's."""
        folders = [part for part in self.relative.parts if "=" in part]
        start = hashlib.sha256(repr((folders, storage_at(self.path).size())).encode())
        with storage_at(self.path).open() as file:
            whole = hashlib.file_digest(file, start.copy).hexdigest()[:32]
            if self.format.kind != "parquet":
                return whole
            file.seek(0)
            start.update(file.read(MIB))
            file.seek(max(storage_at(self.path).size() - MIB, 0))
            start.update(file.read())
        return f"{start.hexdigest()[:32]}/{whole}"


@dataclass(frozen=True)
class Source:
    files: list[Input]
    # A table's name, if the user gives none.
    name: str
    notes: list[str] = field(default_factory=list)
    # For files of a dataset's table, the fingerprints of what that table was given.
    earlier_sources: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return self.files[0].format.kind


def _in_memory(name: str, stream: IO[bytes], cleanup: ExitStack) -> Path:
    """Every source is read twice, and plaintext must not reach a disk."""
    copy = cleanup.enter_context(os.fdopen(os.memfd_create("duckseal-source"), "wb"))
    room = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    while block := stream.read(MIB):
        if copy.tell() + len(block) > room:
            raise DucksealError(f"{name} is past the limit of half this machine's memory. Save it as a file first.")
        copy.write(block)
    copy.flush()
    return Path(f"/proc/self/fd/{copy.fileno()}")


def _check_unpacked_size(files: Sequence[tuple[str, Location, Format]]) -> None:
    """Text is streamed, and the rest is unpacked into memory. It is measured first, so that a refusal takes none."""
    size = 0
    for name, path, found in files:
        if found.compression and found.is_table and found.kind not in ("csv", "json"):
            with formats.opened(path, found.compression, name) as stream:
                while size <= limits.UNPACKED and (block := stream.read(MIB)):
                    size += len(block)
            if size > limits.UNPACKED:
                raise DucksealError(
                    f"With {name}, the source unpacks to more than the limit of 1 GiB. Unpack it first."
                )


def _input(name: str, path: Location, found: Format, relative: PurePosixPath, cleanup: ExitStack) -> Input:
    if not found.is_table:
        raise DucksealError(f"{name} is {found.kind}, not a table. {_READS} Unpack it, or export it as one of those.")
    is_read_in_place = found.compression is None and (found.kind in _THROUGH_GATEWAY or isinstance(path, Path))
    if not is_read_in_place and found.kind not in ("csv", "json"):
        with formats.opened(path, found.compression, name) as stream:
            return Input(name, _in_memory(name, stream, cleanup), Format(found.kind), relative)
    return Input(name, path, found, relative)


def _first_line(path: Location, found: Format) -> bytes:
    with formats.opened(path, found.compression, str(path)) as file:
        return bytes(file.read(4096).partition(b"\n")[0])


def _refuse_to_leave_out(path: Location, reason: str) -> DucksealError:
    return DucksealError(f"{path} may have rows of this table, but {reason}. {SKIP_ADVICE}")


def _skip(found: Listing, patterns: Sequence[str]) -> None:
    """A pattern is for a name, or for a path below the folder."""

    def is_skipped(path: Location) -> bool:
        inner = locations.below(path, found.root)
        names = (str(path), *inner.parts, *map(str, (inner, *inner.parents[:-1])))
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns for name in names)

    if patterns:
        found.files = [path for path in found.files if not is_skipped(path)]
        found.left_out = {path: reason for path, reason in found.left_out.items() if not is_skipped(path)}


def _refuse_leftovers(paths: Iterable[Location], source: str) -> None:
    """Their rows are there twice, or only in part. A glob that asks for such an ending means them."""
    for path in paths:
        if _LEFTOVER.search(path.name) and ("*" not in source or not _LEFTOVER.search(source)):
            raise DucksealError(
                f"{path} is named like a backup or an unfinished file. {SKIP_ADVICE} If its rows belong to the table, "
                "rename it."
            )


def _leave_out_other_text(found: Listing, kinds: dict[Location, Format], unnamed: Sequence[Location]) -> None:
    """Beside CSV files, text with another ending needs their header to count."""
    headers = {_first_line(path, kinds[path]) for path in found.files if path not in unnamed}
    for path in (path for path in unnamed if path not in found.left_out):
        if (line := _first_line(path, kinds[path])) in headers:
            continue
        if any(0 < line.count(mark) == header.count(mark) for header in headers for mark in b",;\t|"):
            raise _refuse_to_leave_out(path, "it has neither a table's ending nor the header of the others")
        found.leave_out({path: "it has neither a table's ending nor the header of the others"})


def _keep_tables(found: Listing, kinds: dict[Location, Format], *, is_glob: bool) -> None:
    """Leaves out only what has no rows. Any text would pass for CSV, so that needs more than its content to count."""
    endings = {Path(path.name).suffix.lower() for path in found.files if formats.is_named_as_table(path)}
    for path, reason in found.left_out.items():
        is_lost = path.name.startswith("_") or not (path.name.startswith(".") or storage_at(path).exists())
        if is_lost and Path(path.name).suffix.lower() in endings:
            raise _refuse_to_leave_out(path, reason)
    for path, each in kinds.items():
        if each.kind == "parquet" and storage_at(path).size() == 0:
            raise DucksealError(f"{path} has no bytes, so its writer did not finish. {SKIP_ADVICE}")
        if not each.is_table and (each.may_hold_rows or formats.is_named_as_table(path)):
            raise _refuse_to_leave_out(path, f"it is {each.kind}, which duckseal does not read")
    found.leave_out({path: f"it is {each.kind}" for path, each in kinds.items() if not each.is_table})
    unnamed = [p for p in found.files if kinds[p].kind in ("csv", "json") and not formats.is_named_as_table(p)]
    if not is_glob:
        prose = r"(?i)(readme|license|notice|changelog)(\..*)?|.*\.(md|rst|log|py|sh|sql|ya?ml|toml|ini|crc|md5|sha256)"
        found.leave_out({path: "it is not a table" for path in unnamed if re.fullmatch(prose, path.name)})
        found.leave_out({path: "it is empty" for path in unnamed if storage_at(path).size() == 0})
    if wanted := {kinds[path].kind for path in set(found.files) - set(unnamed)}:
        others = (path for path in unnamed if kinds[path].kind not in wanted and path not in found.left_out)
        found.leave_out(dict.fromkeys(others, "it is text without a table's ending"))
    if wanted == {"csv"} and unnamed and not is_glob:
        _leave_out_other_text(found, kinds, unnamed)


def _of_stream(name: str, stream: IO[bytes], cleanup: ExitStack) -> Source:
    path = _in_memory(name, stream, cleanup)
    found = formats.identify(path, name)
    _check_unpacked_size([(name, path, found)])
    return Source([_input(name, path, found, PurePosixPath(Path(name).name), cleanup)], "")


def _of_files(kinds: dict[Location, Format], folder: Location, cleanup: ExitStack) -> list[Input]:
    """`folder` holds them all."""
    if any(found.kind == "parquet" for found in kinds.values()):
        gateway.reach(folder)
    _check_unpacked_size([(str(path), path, found) for path, found in kinds.items()])
    root = listing.table_root(folder)
    return [_input(str(path), path, found, locations.below(path, root), cleanup) for path, found in kinds.items()]


def find(text: str, destination: Location, cleanup: ExitStack, skip: Sequence[str] = ()) -> Source:
    path = locations.parse(text)
    if text == STANDARD_INPUT and not storage_at(path).exists():
        return _of_stream("standard input", sys.stdin.buffer, cleanup)
    if storage_at(path).is_file():
        name = re.sub(r"(?i)(\.snappy|\.zstd)?\.\w+(\.encrypted|\.gz|\.bz2|\.zst|\.lz4|\.xz)?$", "", path.name)
        path = path if isinstance(path, Path) else BucketStorage(path).pinned()  # Every source is read twice.
        return Source(_of_files({path: formats.identify(path, text)}, path.parent, cleanup), name)
    if isinstance(path, Path) and path.exists() and not path.is_dir():  # A pipe.
        return _of_stream(text, cleanup.enter_context(path.open("rb")), cleanup)

    found = listing.of_folder(path, destination) if storage_at(path).is_folder() else listing.of_glob(text, destination)
    _skip(found, skip)
    listing.refuse_table_formats(found.files)
    # Those that were tables are refused before they are read, since they may be cut short.
    _refuse_leftovers((p for p in found.files if formats.is_named_as_table(Path(_LEFTOVER.sub("", p.name)))), text)
    kinds = {file: formats.identify(file, str(file)) for file in found.files}
    _keep_tables(found, kinds, is_glob=not storage_at(path).is_folder())
    _refuse_leftovers(found.files, text)
    if len(blank := [file for file in found.files if formats.is_blank(file, kinds[file])]) < len(found.files):
        found.leave_out(dict.fromkeys(blank, "it is empty"))
    if not found.files:
        raise DucksealError(" ".join([f"There is no table at {text}. Check the path.", _READS, *found.notes()]))
    if len(examples := {kinds[file].kind: str(file) for file in found.files}) > 1:
        raise DucksealError(
            f"{text} mixes formats, such as {' and '.join(examples.values())}. Use a glob that picks one of them, "
            "or leave the others out with --skip."
        )
    files = _of_files({file: kinds[file] for file in found.files}, found.root, cleanup)
    return Source(files, locations.resolved(listing.table_root(found.root)).name, found.notes())
