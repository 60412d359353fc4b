"""Changes to a dataset on a disk. A lock keeps other writers out, and the next one tidies up after a kill."""

import json
import shutil
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.dataset import aside, catalog
from duckseal.dataset.catalog import Table, is_dataset
from duckseal.dataset.change import STAGING, Arriving, Change, with_companions
from duckseal.keys.ring import KeyRing

# The files that are on their way in or out. After a kill, those that the catalog does not list are removed.
JOURNAL = "in-motion.json"


class FolderChange(Change):
    def __init__(self, folder: Path, ring: KeyRing, new_key: str | None, pinned: str | None) -> None:
        super().__init__(folder, ring, folder / STAGING, new_key, pinned)
        self._place = folder
        self._files_going_aside: list[Table] = []

    def keep_old(self, name: str) -> None:
        """Fails early if the table's folder could not be moved."""
        aside.check(self._place, name, self._loaded[name])
        super().keep_old(name)

    def keep_old_files(self, name: str, leaving: Table) -> None:
        aside.check_files(self._place, name, leaving)
        self._files_going_aside.append(leaving)

    def _move_files(self, arriving: Arriving) -> None:
        # A folder that takes the place of another is put together out of sight, and arrives whole.
        successors = self.staging / "successors"
        exchanged = {table.folder for table in self._going_aside.values()}
        parents = set()
        for staged, path in arriving.items():
            root = successors if path.parts[0] in exchanged else self._place
            durable.sync(staged)
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            staged.replace(root / path)
            parents |= {root / parent for parent in path.parents}
        for parent in parents:
            durable.sync(parent)
        for name, table in self._going_aside.items():
            # Writing the new files may have taken hours.
            aside.check(self._place, name, table)
            aside.exchange(self._place, table, successors / table.folder if name in self.catalog.tables else None)

    def _write(self, stored: bytes, arriving: Arriving, leaving: Set[PurePosixPath]) -> None:
        durable.write_file(self.staging / JOURNAL, json.dumps([str(path) for path in (*leaving, *arriving.values())]))
        self._move_files(arriving)
        self.storage.swap(catalog.NAME, stored, self._stored)
        for table in self._files_going_aside:
            aside.move_files(self._place, table)


def _in_motion(journal: Path) -> set[PurePosixPath]:
    if not journal.exists():
        return set()
    try:
        return {PurePosixPath(name) for name in json.loads(journal.read_text())}
    except (ValueError, TypeError):
        raise DucksealError(f"{journal} is damaged. Remove it; `duckseal inspect` then lists stray files.") from None


def _delete_unlisted(folder: Path, unlisted: set[PurePosixPath], listed: set[PurePosixPath]) -> None:
    # The journal lies on the host, so it is not trusted to point outside, or to a listed file by another name.
    needed = {(folder / path).resolve() for path in listed} if unlisted else set()
    for relative in unlisted:
        path = folder / relative
        if relative.is_absolute() or ".." in relative.parts or path.name == catalog.NAME:
            continue
        parent = path.parent.resolve()
        if not parent.is_relative_to(folder.resolve()) or parent / path.name in needed:
            continue
        for file in with_companions(path):
            file.unlink(missing_ok=True)
        for emptied in relative.parents[:-1]:
            with suppress(OSError):
                (folder / emptied).rmdir()


def _tidy(folder: Path, ring: KeyRing) -> None:
    """Finishes or undoes whatever change came last, going by the catalog that is on disk."""
    staging = folder / STAGING
    if staging.is_symlink():
        staging.unlink()
    in_motion = _in_motion(staging / JOURNAL)
    if in_motion or (folder / aside.NAME).exists():
        tables = catalog.unseal(catalog.read_stored(folder), ring, folder).tables if is_dataset(folder) else {}
        listed = {path for table in tables.values() for path in table.by_path()}
        unlisted = in_motion - listed
        for name, table in tables.items():
            aside.bring_back(folder, name, table, unlisted, staging)
        aside.remove_empty_folders(folder)
        _delete_unlisted(folder, unlisted, listed)
    if staging.exists():
        shutil.rmtree(staging)


@contextmanager
def changing(folder: Path, ring: KeyRing, new_key: str | None, pinned: str | None) -> Iterator[FolderChange]:
    if folder.exists() and not folder.is_dir():
        raise DucksealError(f"{folder} is a file, and a dataset is a folder. Choose another name.")
    is_new_folder = not folder.exists() and new_key is not None
    if is_new_folder:
        folder.mkdir(parents=True)
    try:
        with durable.locked(folder, f"Another duckseal command is changing {folder}. Try again when it ends."):
            change = FolderChange(folder, ring, new_key, pinned)
            _tidy(folder, ring)
            change.staging.mkdir()
            try:
                yield change
            finally:
                _tidy(folder, ring)
    finally:
        if is_new_folder and not any(folder.iterdir()):
            folder.rmdir()
