"""Where `--keep-old` puts a replaced table's folder, for servers that still have an earlier revision.

A reader looks for a file in its table's folder, and then here. The catalog alone says where that is, so no journal is
trusted to say which folder a killed command has moved.
"""

import os
import shutil
import tempfile
from collections.abc import Set
from contextlib import suppress
from pathlib import Path, PurePosixPath

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.dataset import listing
from duckseal.dataset.catalog import Table
from duckseal.storage.backends import storage_at
from duckseal.storage.locations import Location

# Spark skips names that start with an underscore.
NAME = "_duckseal_aside"


def _root_for(table: Table) -> PurePosixPath:
    return PurePosixPath(NAME, str(table.history.created))


def _first_link(dataset: Path, path: PurePosixPath) -> Path | None:
    steps = (dataset / step for step in (*reversed(path.parents[:-1]), path))
    return next((step for step in steps if step.is_symlink()), None)


def place_of(table: Table, path: PurePosixPath) -> PurePosixPath:
    """Where one of the table's files goes, below the dataset's folder."""
    return _root_for(table) / path


def origin_of(name: PurePosixPath) -> PurePosixPath | None:
    """Where a file was before it went aside. None if that is no name of a file that is aside."""
    is_aside = len(name.parts) > 2 and name.parts[0] == NAME and name.parts[1].isdecimal()
    return PurePosixPath(*name.parts[2:]) if is_aside else None


def locate(dataset: Location, table: Table, path: PurePosixPath) -> Location:
    """Where one of the table's files is now. A missing one is reported at its proper place."""
    storage, kept = storage_at(dataset), place_of(table, path)
    return dataset / (kept if not storage.exists(path) and storage.exists(kept) else path)


def _obstacle(dataset: Path, table: Table) -> str | None:
    """Why the table's folder cannot be moved as a whole, and what to do about it."""
    place, kept = dataset / table.folder, _root_for(table) / table.folder
    if table.folder == ".":
        return "its folder is the dataset's own. Store it in a new dataset"
    for path in (*table.by_path(), kept):
        if link := _first_link(dataset, path):
            return f"{link} is a symbolic link. Put what it points to in its place"
    if place.is_mount():
        return f"{place} is a mount point. Move its files to the dataset's file system"
    if (dataset / kept).exists():
        return f"{dataset / kept} already exists. Run `duckseal vacuum` once no server reads it"
    if place.is_dir():
        found = listing.of_folder(place)
        # They would leave with the folder, and a vacuum would delete them.
        if strays := {*found.files, *found.left_out} - {dataset / path for path in table.by_path()}:
            return f"{min(strays)} is in its folder but not in the catalog. Move that away"
    return None


def check(dataset: Path, name: str, table: Table) -> None:
    if obstacle := _obstacle(dataset, table):
        raise DucksealError(f'The old files of table "{name}" cannot be kept: {obstacle}, or leave out --keep-old.')


def check_files(dataset: Path, name: str, leaving: Table) -> None:
    for path in leaving.by_path():
        if link := _first_link(dataset, path) or _first_link(dataset, place_of(leaving, path)):
            raise DucksealError(
                f'The old files of table "{name}" cannot be kept: {link} is a symbolic link. Put what it points to in '
                "its place, or leave out --keep-old."
            )


def move_files(dataset: Path, leaving: Table) -> None:
    """For files that the catalog no longer lists, of a table whose other files stay."""
    for path in leaving.by_path():
        if (dataset / path).exists():
            (dataset / place_of(leaving, path)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(dataset / path, dataset / place_of(leaving, path))


def _rename(source: Path, target: Path) -> None:
    source.rename(target)
    durable.sync(target.parent)
    durable.sync(source.parent)


def exchange(dataset: Path, table: Table, successor: Path | None) -> None:
    """Moves the table's folder aside, and then another folder into its place."""
    place, root = dataset / table.folder, dataset / _root_for(table)
    if place.exists():
        if successor is not None:
            successor.chmod(place.stat().st_mode)
        root.mkdir(parents=True, exist_ok=True)
        durable.sync(root.parent)
        durable.sync(dataset)
        _rename(place, root / table.folder)
    if successor is not None:
        _rename(successor, place)


def bring_back(dataset: Path, name: str, table: Table, uncommitted: Set[PurePosixPath], staging: Path) -> None:
    """Undoes an exchange that no catalog followed. A successor with only `uncommitted` files goes to `staging`."""
    relative = _root_for(table) / table.folder
    place, kept = dataset / table.folder, dataset / relative
    if _first_link(dataset, relative) or not kept.is_dir():
        return
    if all(locate(dataset, table, path) == dataset / path for path in table.by_path()):
        return
    if os.path.lexists(place):
        inside = (PurePosixPath(path.relative_to(dataset)) for path in place.rglob("*") if not path.is_dir())
        if place.is_symlink() or not place.is_dir() or not all(path in uncommitted for path in inside):
            raise DucksealError(
                f'The catalog lists files of table "{name}" that are in {kept}, and {place} holds others. If the '
                f"catalog is out of date, put the latest one in its place. Otherwise move {place} away."
            )
        staging.mkdir(exist_ok=True)
        _rename(place, Path(tempfile.mkdtemp(dir=staging)))
    _rename(kept, place)


def remove_empty_folders(dataset: Path) -> None:
    top = dataset / NAME
    if top.is_dir() and not top.is_symlink():
        for folder in (*top.iterdir(), top):
            with suppress(OSError):
                folder.rmdir()


def reminders(dataset: Location) -> list[str]:
    """For an owner who may think that old rows, or an old key's power over them, are gone."""
    if not storage_at(dataset).exists(NAME):
        return []
    return [
        f"Old files remain in {dataset / NAME}, under their old keys. Once every server has this revision, delete "
        f"them with `duckseal vacuum {dataset} --keys FILE`."
    ]
