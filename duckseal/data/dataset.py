"""Changes to a dataset. Writing the catalog is the one moment at which a change happens."""

import dataclasses
import json
import re
import shutil
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from duckseal import durable
from duckseal.data import aside, catalog, history
from duckseal.data.catalog import Catalog, File, Table, is_dataset
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing

# Spark skips names that start with an underscore.
STAGING = "_duckseal_staging"
# The files that are on their way in or out. After a kill, those that the catalog does not list are removed.
JOURNAL = "in-motion.json"


def check_table_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w .'()+-]{0,127}", name):
        raise DucksealError(f'"{name}" cannot name a table and its folder. Choose a name with --table.')
    return name


def external_material(path: Path) -> Path:
    return path.with_name(f"_KEY_MATERIAL_FOR_{path.name}.json")


def hadoop_checksum(path: Path) -> Path:
    """Spark refuses a file that no longer matches it."""
    return path.with_name(f".{path.name}.crc")


class Change:
    def __init__(self, folder: Path, ring: KeyRing, current: Catalog) -> None:
        self.folder, self.ring, self.catalog = folder, ring, current
        self.staging = folder / STAGING
        self._loaded = dict(current.tables)
        self._committed = set(current.by_path())
        self._going_aside: dict[str, Table] = {}
        # What an earlier release stored must not keep the owner from changing other tables, or from mending it.
        self._known_faults = current.faults()

    def files_of(self, table: Table, *, footers_only: bool = False) -> dict[Path, File]:
        """By their paths, with their keys fetched from Vault."""
        for file in table.files:
            for material in [file.footer_key] if footers_only else file.materials:
                self.ring.fetch_material(material, required=footers_only)
        return {self.folder / path: file for path, file in table.by_path().items()}

    def keep_old(self, name: str) -> None:
        """Has `commit` move the folder of a table that is replaced or dropped aside. Fails early if it could not."""
        aside.check(self.folder, name, self._loaded[name])
        self._going_aside[name] = self._loaded[name]

    def _move_files(self, arriving: Mapping[Path, PurePosixPath]) -> None:
        # A folder that takes the place of another is put together out of sight, and arrives whole.
        successors = self.staging / "successors"
        exchanged = {table.folder for table in self._going_aside.values()}
        parents = set()
        for staged, path in arriving.items():
            root = successors if path.parts[0] in exchanged else self.folder
            durable.sync(staged)
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            staged.replace(root / path)
            parents |= {root / parent for parent in path.parents}
        for parent in parents:
            durable.sync(parent)
        for name, table in self._going_aside.items():
            # Writing the new files may have taken hours.
            aside.check(self.folder, name, table)
            aside.exchange(self.folder, table, successors / table.folder if name in self.catalog.tables else None)

    def commit(self, arriving: Mapping[Path, PurePosixPath] = {}, *, delete_unlisted: bool = True) -> str:
        """Moves staged files to their places, and stores `catalog` as the next revision. Returns its digest."""
        if faults := self.catalog.faults() - self._known_faults:
            raise DucksealError(
                f"The dataset was left as it was, since otherwise {min(faults)}. Check the source's layout."
            )
        leaving = self._committed - set(self.catalog.by_path()) if delete_unlisted else set()
        durable.write_file(self.staging / JOURNAL, json.dumps([str(path) for path in (*leaving, *arriving.values())]))
        self._move_files(arriving)
        self.catalog.revision += 1
        for name, table in self.catalog.tables.items():
            past = history.following(self._loaded.get(name), table, self.catalog.revision)
            self.catalog.tables[name] = dataclasses.replace(table, history=past)
        stored = self.catalog.sealed(self.ring)
        durable.write_file(self.folder / catalog.NAME, stored)
        return catalog.digest_of(stored)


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
        for file in (path, external_material(path)):
            file.unlink(missing_ok=True)
            hadoop_checksum(file).unlink(missing_ok=True)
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
        tables = catalog.load(folder, ring)[0].tables if is_dataset(folder) else {}
        listed = {path for table in tables.values() for path in table.by_path()}
        unlisted = in_motion - listed
        for name, table in tables.items():
            aside.bring_back(folder, name, table, unlisted, staging)
        aside.remove_empty_folders(folder)
        _delete_unlisted(folder, unlisted, listed)
    if staging.exists():
        shutil.rmtree(staging)


@contextmanager
def changing(folder: Path, ring: KeyRing, new_key: str | None, pinned: str | None = None) -> Iterator[Change]:
    """Locks the dataset. One that does not exist yet gets a catalog under the master key `new_key`."""
    if folder.exists() and not folder.is_dir():
        raise DucksealError(f"{folder} is a file, and a dataset is a folder. Choose another name.")
    is_new_folder = not folder.exists() and new_key is not None
    if is_new_folder:
        folder.mkdir(parents=True)
    try:
        with durable.locked(folder, f"Another duckseal command is changing {folder}. Try again when it ends."):
            if is_dataset(folder) or new_key is None or pinned is not None:
                current = catalog.load(folder, ring, pinned)[0]
            else:
                current = Catalog(ssl.RAND_bytes(16).hex(), 0, new_key, {})
            _tidy(folder, ring)
            (folder / STAGING).mkdir()
            try:
                yield Change(folder, ring, current)
            finally:
                _tidy(folder, ring)
    finally:
        if is_new_folder and not any(folder.iterdir()):
            folder.rmdir()


def drop(
    folder: Path, name: str, ring: KeyRing, pinned: str | None, *, keep_old: bool = False
) -> tuple[Table, int, str]:
    """Removes a table and its files. Returns it, and the catalog's new revision and digest."""
    with changing(folder, ring, None, pinned) as change:
        name, table = change.catalog.require(name)
        if keep_old:
            change.keep_old(name)
        del change.catalog.tables[name]
        digest = change.commit()
    return table, change.catalog.revision, digest
