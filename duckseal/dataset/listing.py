"""From a folder or a glob to the files in it, and to what is left out and why."""

import glob
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.dataset import formats, partitions
from duckseal.storage import failures, locations, patterns
from duckseal.storage.backends import BucketStorage, storage_at
from duckseal.storage.locations import BucketUrl, Location

# What writers and file managers leave beside data, and nobody needs to hear of.
_MARKERS = (
    r"_SUCCESS|_(common_)?metadata|_(committed|started)_.*|_KEY_MATERIAL_FOR_.*|_duckseal_.*|\..*\.crc|\.DS_Store"
    r"|\._.*|__MACOSX|Thumbs\.db|~\$.*"
)
_MOST_NAMED = 20


def _is_link(path: Location) -> bool:
    return isinstance(path, Path) and path.is_symlink()


def _in_order(left_out: tuple[Location, str]) -> tuple[str, ...]:
    return left_out[0].parts


@dataclass
class Listing:
    # Partition folders are those between it and a file.
    root: Location
    files: list[Location] = field(default_factory=list)
    # The reason for each.
    left_out: dict[Location, str] = field(default_factory=dict)

    def leave_out(self, reasons: Mapping[Location, str]) -> None:
        self.files = [path for path in self.files if path not in reasons]
        self.left_out |= reasons

    def once_each(self) -> "Listing":
        """A file's own name wins over links to it."""
        first = {locations.resolved(path): path for path in sorted(self.files, key=_is_link)[::-1]}
        self.leave_out(dict.fromkeys(set(self.files) - set(first.values()), "it is a link to a file that is there too"))
        return self

    def keep_parquet(self) -> "Listing":
        self.leave_out({path: "it is not Parquet" for path in self.files if not formats.is_parquet(path)})
        return self

    def notes(self) -> list[str]:
        notes = [f"{path} was left out: {reason}." for path, reason in sorted(self.left_out.items(), key=_in_order)]
        if len(notes) > _MOST_NAMED:
            rest = ", ".join(str(path) for path, _ in sorted(self.left_out.items(), key=_in_order)[_MOST_NAMED:])
            notes[_MOST_NAMED:] = [f"So were these: {rest}."]
        return notes


def _is_hidden(name: str) -> bool:
    """As in Spark. And what Windows and Excel hide."""
    return name.startswith((".", "~$")) or name == "Thumbs.db" or (name.startswith("_") and "=" not in name)


def _leave_out_hidden(listing: Listing, path: Location) -> None:
    if not re.fullmatch(_MARKERS, path.name):
        listing.left_out[path] = "its name starts with a dot or an underscore"


def _marks_folder(path: BucketUrl) -> bool:
    """Hadoop's marker, or a console's, whose final slash obstore drops."""
    return storage_at(path).size() == 0 and (path.name.endswith("_$folder$") or "." not in path.name)


def _in_bucket(root: BucketUrl, pattern: BucketUrl, ignoring: Location | None) -> Listing:
    """The objects that match, or else all in the folders that do."""
    listing, objects = Listing(root), BucketStorage(root).files()
    if ignoring is not None and not locations.is_inside(root, ignoring):
        objects = [path for path in objects if not locations.is_inside(path, ignoring)]
    objects = [path for path in objects if not _marks_folder(path)]
    matches = objects if pattern == root else [path for path in objects if patterns.matches(pattern, path)]
    for path in matches or [path for path in objects if patterns.matches(pattern / "**", path)]:
        inner = locations.below(path, root)
        if hidden := [step for step in (inner, *inner.parents[:-1]) if _is_hidden(step.name)]:
            _leave_out_hidden(listing, root / hidden[-1])
        else:
            listing.files.append(path)
    return listing


def of_folder(folder: Location, ignoring: Location | None = None) -> Listing:
    """Follows links, but enters no folder twice. Linked folders come last, so that a folder's own name wins."""
    if isinstance(folder, BucketUrl):
        return _in_bucket(folder, folder, ignoring)
    listing, seen = Listing(folder), {ignoring.resolve()} - {folder.resolve()} if isinstance(ignoring, Path) else set()
    waiting = deque([folder])
    while waiting:
        current = waiting.popleft()
        if current.resolve() in seen or (current != folder and folder.resolve().is_relative_to(current.resolve())):
            if current.is_symlink():
                listing.left_out[current] = "it is a link to a folder that is already there"
            continue
        seen.add(current.resolve())
        for path in current.iterdir():
            if _is_hidden(path.name):
                _leave_out_hidden(listing, path)
            elif path.is_dir() and path.is_symlink():
                waiting.append(path)
            elif path.is_dir():
                waiting.appendleft(path)
            elif path.is_file():
                listing.files.append(path)
            else:
                listing.left_out[path] = "it is a broken link, or not a regular file"
    listing.files.sort(key=lambda path: path.parts)
    return listing.once_each()


def of_glob(pattern: str, ignoring: Location | None = None) -> Listing:
    if isinstance(place := locations.parse(pattern), BucketUrl):
        return _in_bucket(patterns.before_wildcards(place), place, ignoring)
    root = next((folder for folder in place.parents if not patterns.has_wildcard(str(folder))), Path())
    matches = sorted(set(map(Path, glob.glob(pattern, recursive=True))))  # noqa: PTH207 - the pattern may be absolute
    if isinstance(ignoring, Path) and not root.resolve().is_relative_to(ignoring.resolve()):
        matches = [path for path in matches if not path.resolve().is_relative_to(ignoring.resolve())]
    listing, folders = Listing(root), []
    for path in matches:
        inner = path.relative_to(root)
        if hidden := [
            step for step in (inner, *inner.parents[:-1]) if step.name.startswith("_") and _is_hidden(step.name)
        ]:
            _leave_out_hidden(listing, root / hidden[-1])
        elif path.is_dir():
            folders.append(path)
        else:
            listing.files.append(path)
    if listing.files:
        entered = {parent for path in listing.files for parent in path.parents}
        listing.left_out |= {path: "it is a folder" for path in folders if path not in entered}
        return listing.once_each()
    for inside in (of_folder(folder, ignoring) for folder in folders):
        listing.files += inside.files
        listing.left_out |= inside.left_out
    listing.files = sorted(set(listing.files), key=lambda path: path.parts)
    return listing.once_each()


def parquet_at(given: str | Location, ignoring: Location | None = None) -> Listing:
    """A file, or the Parquet files of a folder or a glob."""
    text, path = str(given), locations.parse(given)
    if storage_at(path).is_file():
        return Listing(path.parent, [path])
    found = (of_folder(path, ignoring) if storage_at(path).is_folder() else of_glob(text, ignoring)).keep_parquet()
    if not found.files:
        raise DucksealError(f"There is no Parquet file in {text}. Check the path.")
    return found


def table_root(folder: Location) -> Location:
    """The folder above the partition folders that `folder` ends in."""
    while partitions.is_folder(folder.name):
        folder = folder.parent
    return folder


def _has_iceberg_metadata(folder: Location) -> bool:
    files = folder.glob("*") if isinstance(folder, Path) else storage_at(folder).files()
    return any(file.name.endswith(".metadata.json") for file in files)


def _table_format(folder: Location) -> str | None:
    if isinstance(folder, BucketUrl) and partitions.is_folder(folder.name):  # There may be thousands to ask about.
        return None
    with failures.ignoring(failures.Cause.DENIED):  # The folders above a source may be closed to its reader.
        if storage_at(folder / "_delta_log").is_folder():
            return "Delta"
        if storage_at(folder / ".hoodie").is_folder():
            return "Hudi"
        if _has_iceberg_metadata(folder / "metadata"):
            return "Iceberg"
    return None


def refuse_table_formats(files: list[Location]) -> None:
    """Their folders keep the files of deleted rows and of earlier versions, which only their logs tell apart."""
    for folder in sorted({parent for path in files for parent in locations.from_root(path).parents}, key=str):
        if name := _table_format(folder):
            raise DucksealError(
                f"{folder} is a table in {name} format, whose files also hold deleted rows and earlier versions. "
                f"Read it with a {name} client, and export it as Parquet or hand it to duckseal.encrypt() in Python."
            )
