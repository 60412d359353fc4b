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
from duckseal.data import catalog, history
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
        # What an earlier release stored must not keep the owner from changing other tables, or from mending it.
        self._known_faults = current.faults()

    def files_of(self, table: Table, *, footers_only: bool = False) -> dict[Path, File]:
        """By their paths, with their keys fetched from Vault."""
        for file in table.files:
            for material in [file.footer_key] if footers_only else file.materials:
                self.ring.fetch_material(material, required=footers_only)
        return {self.folder / path: file for path, file in table.by_path().items()}

    def commit(self, arriving: Mapping[Path, PurePosixPath] = {}, *, delete_unlisted: bool = True) -> str:
        """Moves staged files to their places, and stores `catalog` as the next revision. Returns its digest."""
        if faults := self.catalog.faults() - self._known_faults:
            raise DucksealError(
                f"The dataset was left as it was, since otherwise {min(faults)}. Check the source's layout."
            )
        moves = list(arriving.items())
        leaving = self._committed - set(self.catalog.by_path()) if delete_unlisted else set()
        durable.write_file(
            self.staging / JOURNAL, json.dumps([str(path) for path in (*leaving, *(to for _, to in moves))])
        )
        for staged, path in moves:
            durable.sync(staged)
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            staged.replace(self.folder / path)
        for parent in {parent for _, path in moves for parent in path.parents}:
            durable.sync(self.folder / parent)
        self.catalog.revision += 1
        for name, table in self.catalog.tables.items():
            past = history.following(self._loaded.get(name), table, self.catalog.revision)
            self.catalog.tables[name] = dataclasses.replace(table, history=past)
        stored = self.catalog.sealed(self.ring)
        durable.write_file(self.folder / catalog.NAME, stored)
        return catalog.digest_of(stored)


def _tidy(folder: Path, ring: KeyRing) -> None:
    """Finishes or undoes whatever change came last, going by the catalog that is on disk."""
    journal = folder / STAGING / JOURNAL
    if journal.exists():
        listed = set(catalog.load(folder, ring)[0].by_path() if is_dataset(folder) else ())
        try:
            in_motion = {PurePosixPath(name) for name in json.loads(journal.read_text())}
        except (ValueError, TypeError):
            raise DucksealError(
                f"{journal} is damaged. Remove it; `duckseal inspect` then lists stray files."
            ) from None
        for relative in in_motion - listed:
            path = folder / relative
            # The journal lies on the host, so it is not trusted to point outside.
            if not path.parent.resolve().is_relative_to(folder.resolve()) or path.name == catalog.NAME:
                continue
            for file in (path, external_material(path)):
                file.unlink(missing_ok=True)
                hadoop_checksum(file).unlink(missing_ok=True)
            for parent in relative.parents[:-1]:
                with suppress(OSError):
                    (folder / parent).rmdir()
    if (folder / STAGING).exists():
        shutil.rmtree(folder / STAGING)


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


def drop(folder: Path, name: str, ring: KeyRing, pinned: str | None) -> tuple[Table, int, str]:
    """Removes a table and its files. Returns it, and the catalog's new revision and digest."""
    with changing(folder, ring, None, pinned) as change:
        table = change.catalog.tables.pop(change.catalog.require(name)[0])
        digest = change.commit()
    return table, change.catalog.revision, digest
