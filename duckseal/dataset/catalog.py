"""A dataset's catalog, and what must hold of it. docs/reference/formats.md describes the stored form."""

import base64
import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from duckseal.base.errors import DucksealError, suggest
from duckseal.dataset import key_uses
from duckseal.dataset.names import covers, fold
from duckseal.dataset.seen import SeenRevision
from duckseal.dataset.table import Event, File, Json, Renaming, Table, Version
from duckseal.keys.bundles import Bundle
from duckseal.keys.ring import KeyRing, master_id
from duckseal.storage.backends import Versioned, storage_at
from duckseal.storage.locations import Location

NAME = "_duckseal_catalog"
# In bytes. A catalog that has lost more than the first shrinks.
_MOST_PADDING, _MOST_FIRST_PADDING = 1 << 20, 1 << 10
_MOST_ANCESTORS = 1000


@dataclass
class Catalog:
    id: str
    revision: int
    # The id of the master key that the catalog itself is under.
    key: str
    tables: dict[str, Table]
    # Each key id that was rotated away, and the one that has its place now.
    retired: dict[str, str] = field(default_factory=dict)
    # The short digest of each of the latest revisions that led to this one. They tell a copy that is behind from one
    # that has diverged.
    ancestors: dict[int, str] = field(default_factory=dict)
    # The earlier tables that are kept, oldest first. A vacuum may have deleted their files since; see past.py.
    past: list[Version] = field(default_factory=list)
    # By table, the latest revision that erased rows of it or gave it new data keys.
    purged: dict[str, int] = field(default_factory=dict)
    # The latest changes, oldest first.
    log: list[Event] = field(default_factory=list)
    # By the id of a master key in a KMS.
    bundles: dict[str, Bundle] = field(default_factory=dict)
    # Oldest first.
    renamings: list[Renaming] = field(default_factory=list)
    # By table: random, and new whenever it loses files or is purged. The keys of its stores take it.
    salts: dict[str, str] = field(default_factory=dict)

    def find(self, name: str) -> tuple[str, Table | None]:
        """SQL ignores letter case, so the name that a table already has wins."""
        return next(((known, table) for known, table in self.tables.items() if fold(known) == fold(name)), (name, None))

    def require(self, name: str) -> tuple[str, Table]:
        known, table = self.find(name)
        if table is None and any(fold(version.name) == fold(name) for version in self.past):
            raise DucksealError(
                f'Table "{name}" has been dropped. `duckseal restore` brings it back, and `duckseal vacuum` deletes it.'
            )
        if table is None:
            raise DucksealError(f'The dataset has no table "{name}". {suggest(name, self.tables)}')
        return known, table

    def by_path(self) -> dict[PurePosixPath, File]:
        return {path: file for table in self.tables.values() for path, file in table.by_path().items()}

    def keys_of_files(self) -> set[str]:
        files = (file for table in self.tables.values() for file in table.files)
        return {master_id(material) for file in files for material in file.materials}

    def key_ids(self) -> set[str]:
        """Also of the columns that are absent for now."""
        of_columns = {key for table in self.tables.values() for key in table.column_keys.values()}
        return {self.key} | self.keys_of_files() | of_columns

    def retire(self, old: str, new: str) -> None:
        """Records a rotation. One back to a retired key puts that in use again."""
        successors = {key: new if successor == old else successor for key, successor in self.retired.items()}
        self.retired = {key: successor for key, successor in (successors | {old: new}).items() if key != new}

    def add_ancestor(self, revision: int, digest: str) -> None:
        self.ancestors = dict(sorted((self.ancestors | {revision: short_digest(digest)}).items())[-_MOST_ANCESTORS:])

    def faults(self) -> set[str]:
        found = {f'table "{name}" {fault}' for name, table in self.tables.items() for fault in table.faults()}
        if len(set(map(fold, self.tables))) < len(self.tables):
            found.add("two tables have one name")
        if len({table.folder for table in self.tables.values()}) < len(self.tables):
            found.add("two tables have one folder")
        return found

    def sealed(self, ring: KeyRing, replaces: Versioned | None = None) -> bytes:
        """It is padded to be larger than the one that it `replaces`, since sync tools skip a file of the same size."""
        tables = {name: table.to_json() for name, table in self.tables.items()}
        ring.prepare_for_writing([self.key])
        document = {"id": self.id, "revision": self.revision, "key": self.key, "tables": tables}
        document |= {"past": [version.to_json() for version in self.past], "purged": self.purged}
        document |= {"log": [vars(event) for event in self.log], "renamings": [vars(each) for each in self.renamings]}
        document |= {"salts": self.salts} if self.salts else {}
        document |= {"retired": self.retired} if self.retired else {}
        document |= {"ancestors": self.ancestors} if self.ancestors else {}
        now_and_past = (*self.tables.values(), *(version.table for version in self.past))
        materials = (each for table in now_and_past for file in table.files for each in file.materials)
        self.bundles = ring.next_bundles(materials, self.bundles)
        document |= {"bundles": self.bundles} if self.bundles else {}

        def seal(padding: int) -> bytes:
            padded = document | {"padding": " " * padding}
            return base64.b64decode(ring.binding.call("seal_catalog", padded, "Cannot write the catalog"))

        if replaces is None:  # The copy may be of a dataset that was deleted, and is now made again.
            return seal(secrets.randbelow(_MOST_FIRST_PADDING) if tables else 0)
        stored = seal(0)
        lacking = len(replaces.content) + 1 - len(stored)
        return seal(lacking) if 0 < lacking <= _MOST_PADDING else stored


def keys_of_leaves(found: Json) -> dict[str, str]:
    """By dotted path, those that have a key of their own. `found` is from `KeyRing.describe`."""
    return {".".join(leaf["path"]): leaf["key"]["id"] for leaf in found.get("columns", []) if leaf.get("key")}


def keys_beyond_footer(found: Json) -> dict[str, str]:
    """Those of them that the footer's master key does not open. pyarrow and Spark name that one for plain columns."""
    footer = found.get("footer_key", {}).get("id")
    return {column: key for column, key in keys_of_leaves(found).items() if not key or key != footer}


def misplaced_columns(column_keys: dict[str, str], found: Json) -> list[str]:
    """Those of a table's keyed columns that a file has under another key. `found` is from `KeyRing.describe`."""
    return [
        column
        for column, key in column_keys.items()
        if any(covers(column, leaf["path"]) and (leaf["key"] or {}).get("id") != key for leaf in found["columns"])
    ]


def digest_of(stored: bytes) -> str:
    return hashlib.sha256(stored).hexdigest()


def short_digest(digest: str) -> str:
    """Enough to tell catalogs apart that no attacker has made."""
    return digest[:16]


def key_of(stored: bytes, ring: KeyRing, path: Location) -> str:
    """The id of the master key that a catalog is under. It can be read without that key."""
    return str(ring.binding.call("catalog_key", stored, f"Cannot open the catalog {path}")["id"])


def is_dataset(folder: Location) -> bool:
    return storage_at(folder).is_file(NAME)


def require(folder: Location, stored: Versioned | None) -> bytes:
    if stored is None:
        raise DucksealError(
            f"{folder} is not a dataset: it has no {NAME}. Check the path, or see `duckseal adopt --help`."
        )
    return stored.content


def read_stored(folder: Location, *, is_patient: bool = True) -> bytes:
    return require(folder, storage_at(folder, is_patient=is_patient).read(NAME))


def unseal(stored: bytes, ring: KeyRing, path: Location) -> Catalog:
    document = ring.unseal(stored, f"Cannot open the catalog {path}")
    return Catalog(
        document["id"],
        document["revision"],
        document["key"],
        {name: Table.from_json(table) for name, table in document["tables"].items()},
        document.get("retired", {}),
        {int(revision): digest for revision, digest in document.get("ancestors", {}).items()},
        [Version.from_json(version) for version in document["past"]],
        document["purged"],
        [Event(**event) for event in document["log"]],
        document.get("bundles", {}),
        [Renaming(**each) for each in document["renamings"]],
        document.get("salts", {}),
    )


def load(folder: Location, ring: KeyRing, pinned: str | None = None) -> tuple[Catalog, str]:
    """Returns a dataset's catalog and its digest. Without a pin, it refuses one that was rolled back."""
    seen = SeenRevision(folder)
    found, digest = open_pinned(folder, read_stored(folder), ring, pinned)
    seen.admit(found.id, found.revision, digest, is_pinned=pinned is not None)
    key_uses.remember(folder, found.key_ids(), ring, digest)
    return found, digest


def open_pinned(folder: Location, stored: bytes, ring: KeyRing, pinned: str | None) -> tuple[Catalog, str]:
    digest = digest_of(stored)
    if pinned is not None and pinned.lower() != digest:
        raise DucksealError(
            f"The catalog of {folder} has the digest {digest}, not the pinned {pinned}. The folder was rolled "
            "back or replaced, or the pin is out of date; ask the owner for the current digest."
        )
    return unseal(stored, ring, folder / NAME), digest


def fetch_keys(tables: Iterable[Table], ring: KeyRing, *, required: bool = False) -> None:
    for file in (file for table in tables for file in table.files):
        for material in file.materials:
            ring.fetch_material(material, required=required)


def load_with_keys(folder: Location, ring: KeyRing, pinned: str | None = None, *, required: bool = False) -> Catalog:
    """Also has a KMS unwrap the keys of all its files."""
    catalog, _ = load(folder, ring, pinned)
    fetch_keys(catalog.tables.values(), ring, required=required)
    return catalog
