"""From a folder or a glob to the files in it, and to what is left out and why."""

import glob
import re
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from duckseal.data import formats, partitions
from duckseal.errors import DucksealError

# What writers and file managers leave beside data, and nobody needs to hear of.
_MARKERS = (
    r"_SUCCESS|_(common_)?metadata|_(committed|started)_.*|_KEY_MATERIAL_FOR_.*|_duckseal_.*|\..*\.crc|\.DS_Store"
)
_MOST_NAMED = 20


@dataclass
class Listing:
    # Partition folders are those between it and a file.
    root: Path
    files: list[Path] = field(default_factory=list)
    # The reason for each.
    left_out: dict[Path, str] = field(default_factory=dict)

    def leave_out(self, reasons: dict[Path, str]) -> None:
        self.files = [path for path in self.files if path not in reasons]
        self.left_out |= reasons

    def once_each(self) -> "Listing":
        """A file's own name wins over links to it."""
        first = {path.resolve(): path for path in sorted(self.files, key=Path.is_symlink)[::-1]}
        self.leave_out(dict.fromkeys(set(self.files) - set(first.values()), "it is a link to a file that is there too"))
        return self

    def keep_parquet(self) -> "Listing":
        self.leave_out({path: "it is not Parquet" for path in self.files if not formats.is_parquet(path)})
        return self

    def notes(self) -> list[str]:
        notes = [f"{path} was left out: {reason}." for path, reason in sorted(self.left_out.items())]
        if len(notes) > _MOST_NAMED:
            rest = ", ".join(str(path) for path in sorted(self.left_out)[_MOST_NAMED:])
            notes[_MOST_NAMED:] = [f"So were these: {rest}."]
        return notes


def _is_hidden(name: str) -> bool:
    """As in Spark."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _leave_out_hidden(listing: Listing, path: Path) -> None:
    if not re.fullmatch(_MARKERS, path.name):
        listing.left_out[path] = "its name starts with a dot or an underscore"


def of_folder(folder: Path, ignoring: Path | None = None) -> Listing:
    """Follows links, but enters no folder twice. Linked folders come last, so that a folder's own name wins."""
    listing, seen = Listing(folder), {ignoring.resolve()} - {folder.resolve()} if ignoring else set()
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
    listing.files.sort()
    return listing.once_each()


def of_glob(pattern: str, ignoring: Path | None = None) -> Listing:
    root = next((folder for folder in Path(pattern).parents if not re.search(r"[*?\[]", str(folder))), Path())
    matches = sorted(set(map(Path, glob.glob(pattern, recursive=True))))  # noqa: PTH207 - the pattern may be absolute
    if ignoring is not None and not root.resolve().is_relative_to(ignoring.resolve()):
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
    listing.files = sorted(set(listing.files))
    return listing.once_each()


def parquet_at(text: str, ignoring: Path | None = None) -> Listing:
    """A file, or the Parquet files of a folder or a glob."""
    path = Path(text)
    if path.is_file():
        return Listing(path.parent, [path])
    found = (of_folder(path, ignoring) if path.is_dir() else of_glob(text, ignoring)).keep_parquet()
    if not found.files:
        raise DucksealError(f"There is no Parquet file in {text}. Check the path.")
    return found


def table_root(folder: Path) -> Path:
    """The folder above the partition folders that `folder` ends in."""
    while partitions.is_folder(folder.name):
        folder = folder.parent
    return folder


def _table_format(folder: Path) -> str | None:
    if (folder / "_delta_log").is_dir():
        return "Delta"
    if (folder / ".hoodie").is_dir():
        return "Hudi"
    return "Iceberg" if any(folder.glob("metadata/*.metadata.json")) else None


def refuse_table_formats(files: list[Path]) -> None:
    """Their folders keep the files of deleted rows and of earlier versions, which only their logs tell apart."""
    for folder in sorted({parent for path in files for parent in path.absolute().parents}):
        if name := _table_format(folder):
            raise DucksealError(
                f"{folder} is a table in {name} format, whose files also hold deleted rows and earlier versions. "
                f"Read it with a {name} client, and export it as Parquet or hand it to duckseal.encrypt() in Python."
            )
