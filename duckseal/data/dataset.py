"""Changes to a dataset. Writing the catalog is the one moment at which a change happens."""

import base64
import json
import re
import shutil
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from duckseal import durable
from duckseal.errors import DucksealError
from duckseal.keys.ring import CATALOG_NAME, KeyRing, digest_of

# Spark skips names that start with an underscore.
STAGING = "_duckseal_staging"
# The files that are on their way in or out. After a kill, those that the catalog does not list are removed.
JOURNAL = "in-motion.json"

Json = dict[str, Any]


def is_dataset(path: Path) -> bool:
    return (path / CATALOG_NAME).is_file()


def check_table_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w .'()+-]{0,127}", name):
        raise DucksealError(f'"{name}" cannot name a table and its folder. Choose a name with --table.')
    return name


def paths_of(table: Json) -> list[PurePosixPath]:
    """Below the dataset's folder."""
    return [PurePosixPath(table["folder"], file["path"]) for file in table["files"]]


def external_material(path: Path) -> Path:
    return path.with_name(f"_KEY_MATERIAL_FOR_{path.name}.json")


def hadoop_checksum(path: Path) -> Path:
    """Spark refuses a file that no longer matches it."""
    return path.with_name(f".{path.name}.crc")


class Change:
    def __init__(self, folder: Path, ring: KeyRing, catalog: Json) -> None:
        self.folder, self.ring, self.catalog = folder, ring, catalog
        self.staging = folder / STAGING
        self._committed = self._listed()

    def _listed(self) -> set[PurePosixPath]:
        return {path for table in self.catalog["tables"].values() for path in paths_of(table)}

    def find_table(self, name: str) -> tuple[str, Json | None]:
        """SQL ignores letter case, so the name that a table already has wins."""
        tables = self.catalog["tables"].items()
        return next(((known, table) for known, table in tables if known.lower() == name.lower()), (name, None))

    def commit(self, arriving: Iterable[tuple[Path, PurePosixPath]] = (), *, delete_unlisted: bool = True) -> str:
        """Moves staged files to their places, and stores `catalog` as the next revision. Returns its digest."""
        moves = list(arriving)
        leaving = self._committed - self._listed() if delete_unlisted else set()
        durable.write_file(
            self.staging / JOURNAL, json.dumps([str(path) for path in (*leaving, *(to for _, to in moves))])
        )
        for staged, path in moves:
            durable.sync(staged)
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            staged.replace(self.folder / path)
        for parent in {parent for _, path in moves for parent in path.parents}:
            durable.sync(self.folder / parent)
        self.catalog["revision"] += 1
        self.ring.prepare_for_writing([self.catalog["key"]])
        stored = base64.b64decode(self.ring.session.call("seal_catalog", self.catalog, "Cannot write the catalog"))
        durable.write_file(self.folder / CATALOG_NAME, stored)
        return digest_of(stored)


def _tidy(folder: Path, ring: KeyRing) -> None:
    """Finishes or undoes whatever change came last, going by the catalog that is on disk."""
    journal = folder / STAGING / JOURNAL
    if journal.exists():
        tables = ring.open_catalog(folder)[0]["tables"] if is_dataset(folder) else {}
        listed = {path for table in tables.values() for path in paths_of(table)}
        try:
            in_motion = {PurePosixPath(name) for name in json.loads(journal.read_text())}
        except (ValueError, TypeError):
            raise DucksealError(
                f"{journal} is damaged. Remove it; `duckseal inspect` then lists stray files."
            ) from None
        for relative in in_motion - listed:
            path = folder / relative
            # The journal lies on the host, so it is not trusted to point outside.
            if not path.parent.resolve().is_relative_to(folder.resolve()) or path.name == CATALOG_NAME:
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
                catalog = ring.open_catalog(folder, pinned)[0]
            else:
                catalog = {"id": ssl.RAND_bytes(16).hex(), "revision": 0, "key": new_key, "tables": {}}
            _tidy(folder, ring)
            (folder / STAGING).mkdir()
            try:
                yield Change(folder, ring, catalog)
            finally:
                _tidy(folder, ring)
    finally:
        if is_new_folder and not any(folder.iterdir()):
            folder.rmdir()
