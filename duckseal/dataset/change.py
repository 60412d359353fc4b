"""A change to a dataset. Writing the catalog is the one moment at which it happens."""

import dataclasses
import functools
import secrets
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import TypeVar

from duckseal.base.errors import DucksealError
from duckseal.dataset import aside, catalog, key_placement, key_uses, local_copies, past
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.names import fold
from duckseal.dataset.options import DEFAULT_KEEP_DAYS
from duckseal.dataset.seen import SeenRevision
from duckseal.dataset.table import Event, File, Renaming, Table, Version
from duckseal.keys.key_file import random_key
from duckseal.keys.ring import KeyRing
from duckseal.storage import locations
from duckseal.storage.backends import Versioned, storage_at
from duckseal.storage.locations import Location

# Spark skips names that start with an underscore.
STAGING = "_duckseal_staging"
# Where each staged file has to go, below the dataset's folder.
Arriving = Mapping[Path, PurePosixPath]
_AnyPath = TypeVar("_AnyPath", Path, PurePosixPath)
_SECONDS_IN_A_DAY = 86_400
_MOST_EVENTS = 1000
_BARRIER = "unfinished-duckseal-change-"
BARRIER_TEXT = b"duckseal is changing this table. If that command was killed, run it again, or any other change.\n"


def external_material(path: _AnyPath) -> _AnyPath:
    return path.with_name(f"_KEY_MATERIAL_FOR_{path.name}.json")


def hadoop_checksum(path: _AnyPath) -> _AnyPath:
    """Spark refuses a file that no longer matches it."""
    return path.with_name(f".{path.name}.crc")


def with_companions(path: _AnyPath) -> list[_AnyPath]:
    """The file, and what other writers may have left beside it."""
    return [path, hadoop_checksum(path), external_material(path), hadoop_checksum(external_material(path))]


@dataclass(frozen=True)
class Motion:
    """The files of one commit. A journal names them all before any moves."""

    arriving: Arriving
    # Files of tables, and of the aside folder, that are no longer to be where they are.
    leaving: Set[PurePosixPath]
    # Files that are no Parquet. While a folder has both old and new rows, one makes Spark fail rather than count both.
    barriers: Set[PurePosixPath]

    @property
    def paths(self) -> frozenset[PurePosixPath]:
        return frozenset({*self.arriving.values(), *self.leaving, *self.barriers})


@dataclass(frozen=True)
class Settlement:
    """What becomes of a journal's files under a catalog, whether or not the journal's writer made that catalog."""

    # To their places aside.
    moved: dict[PurePosixPath, PurePosixPath]
    deleted: set[PurePosixPath]
    # They go last.
    barriers: set[PurePosixPath]

    @classmethod
    def of(cls, paths: Set[PurePosixPath], latest: Catalog) -> "Settlement":
        places = aside.places(latest.past)
        unlisted = set(paths) - latest.by_path().keys() - set(places.values())
        barriers = {path for path in unlisted if path.name.startswith(_BARRIER)}
        return cls(
            {path: places[path] for path in unlisted & places.keys()}, unlisted - places.keys() - barriers, barriers
        )


class Change(ABC):
    def __init__(self, folder: Location, ring: KeyRing, staging: Path, new_key: str | None, pinned: str | None) -> None:
        """A dataset that does not exist yet gets a catalog under the master key `new_key`."""
        self.folder, self.ring, self.staging = folder, ring, staging
        self.storage = storage_at(folder)
        seen = SeenRevision(folder)
        self._stored: Versioned | None = self.storage.read(catalog.NAME)
        self.has_vanished = self._stored is None and seen.is_known
        if self._stored is None and new_key is not None and pinned is None:
            if ring.path is not None:
                key_placement.require_outside(folder, ring.path)
            self.catalog, self._highest_seen = Catalog(ssl.RAND_bytes(16).hex(), 0, new_key, {}), 0
        else:
            found, digest = catalog.open_pinned(folder, catalog.require(folder, self._stored), ring, pinned)
            self.catalog = found
            self._highest_seen = seen.admit(found.id, found.revision, digest, is_pinned=pinned is not None)
            key_uses.remember(folder, found.key_ids(), ring, digest)
        # As it was stored. Commands change `catalog`.
        self.loaded = dataclasses.replace(self.catalog, tables=dict(self.catalog.tables))
        self._has_checked_past = False
        # By table, the new names of its columns.
        self.renamed: dict[str, dict[str, str]] = {}
        self._forgotten: set[str] = set()
        self._purged: set[str] = set()

    def fetch_keys(self, table: Table) -> None:
        """Has the KMS unwrap those of its files."""
        catalog.fetch_keys([table], self.ring)

    def check_past(self) -> None:
        """Afterwards, each file of `catalog.past` is in its place aside."""
        if self.catalog.past and not self._has_checked_past:
            self._settle_earlier_changes()
            self.catalog.past = aside.with_whole_past(self.folder, self.catalog).past
        self._has_checked_past = True

    def purge(self, name: str, *, forgets_past: bool = True) -> None:
        """Has `commit` tell servers and caches to give up what they have of the table, and keep nothing itself."""
        self._purged.add(name)
        if forgets_past:
            self._forgotten.add(fold(name))

    @property
    def digest(self) -> str | None:
        """Of the catalog that the change sets out from."""
        return catalog.digest_of(self._stored.content) if self._stored else None

    def left_behind(self) -> set[Location]:
        """Files that other commands have brought and not listed. They belong to no table."""
        return set()

    def rewriting(self, paths: Set[PurePosixPath]) -> AbstractContextManager[None]:
        """For a block that replaces these listed files in place, with `replace`, after any commit."""
        return nullcontext()

    def latest_files(self) -> Mapping[PurePosixPath, File]:
        """Within that block: what the catalog lists now. In a bucket, another writer may have followed this one."""
        return self._final_files

    @functools.cached_property
    def _final_files(self) -> Mapping[PurePosixPath, File]:
        return aside.all_files(self.catalog)

    def replace(self, staged: Path, name: PurePosixPath, stamp: object) -> None:
        """Fails if another writer has changed the file since the storage gave that stamp."""
        self.storage.receive(staged, name)

    @abstractmethod
    def _settle_earlier_changes(self) -> None:
        """Moves and deletes what the commands that led to the loaded catalog have left."""

    @abstractmethod
    def _write(self, stored: bytes, motion: Motion) -> None:
        """Brings the new files, swaps the catalog, and sees to it that the old files go."""

    def _refuse_new_faults(self) -> None:
        """What an earlier release stored must not keep the owner from changing other tables, or from mending it."""
        if (faults := self.catalog.faults()) and (faults := faults - self.loaded.faults()):
            raise DucksealError(
                f"The dataset was left as it was, since otherwise {min(faults)}. Check the source's layout."
            )

    def _next_past(self, now: float, keep_days: float, *, has_old_files: bool) -> list[Version]:
        revision, versions = self.catalog.revision, list(self.catalog.past)
        for name, before in self.loaded.tables.items():
            if left := past.left_by(before, self.catalog.tables.get(name)):
                until = now + keep_days * _SECONDS_IN_A_DAY
                versions.append(Version(name, left, revision, until))
        present = self.catalog.by_path().keys() if versions else set()

        def is_lost(version: Version) -> bool:
            is_missing = version.went == revision and bool(version.table.files) and not has_old_files
            return (
                is_missing or fold(version.name) in self._forgotten or not present.isdisjoint(version.table.by_path())
            )

        return past.unexpired(past.without(versions, is_lost), now)

    def _unlisted_aside(self, names: Set[str]) -> set[PurePosixPath]:
        """Of these tables. What a catalog of version 1 set aside is in no later one."""
        folders = [PurePosixPath(self.loaded.tables[name].folder) for name in names]
        found = (locations.below(path, self.folder) for path in (self.storage.files(aside.NAME) if folders else ()))
        theirs = {
            place
            for place in found
            if (origin := aside.origin_of(place)) and any(origin.is_relative_to(folder) for folder in folders)
        }
        kept = {file for place in aside.kept_files(self.catalog.past) for file in with_companions(place)}
        return theirs - kept

    def _motion(self, arriving: Arriving, *, has_old_files: bool) -> Motion:
        before = {
            path
            for name, table in self.loaded.tables.items()
            if self.catalog.tables.get(name) is not table
            for path in table.by_path()
        }
        removed = before - self.catalog.by_path().keys() if has_old_files and before else set()
        expired = aside.kept_files(self.loaded.past).keys() - aside.kept_files(self.catalog.past).keys()
        barrier = f"{_BARRIER}{secrets.token_hex(8)}.parquet"
        mixed = {*removed, *arriving.values()} if removed else set()
        barriers = {path.with_name(barrier) for path in mixed} if len(mixed) > 1 else set()
        return Motion(arriving, removed | expired | self._unlisted_aside(self._purged), barriers)

    def _losing_rows(self) -> set[str]:
        """The tables that are purged, or lose a file."""

        def identities(tables: Mapping[str, Table], name: str) -> set[str]:
            return {file.identity for file in tables[name].files} if name in tables else set()

        before, after = self.loaded.tables, self.catalog.tables
        return self._purged | {name for name in before if identities(before, name) - identities(after, name)}

    def commit(
        self,
        events: Sequence[Event],
        arriving: Arriving = MappingProxyType({}),
        keep_days: float = DEFAULT_KEEP_DAYS,
        *,
        has_old_files: bool = True,
    ) -> str:
        """Moves staged files to their places, and stores `catalog` as the next revision. Returns its digest.

        Without `has_old_files`, those that the tables lose are someone else's by now, and are neither kept nor deleted.
        """
        self._refuse_new_faults()
        self.check_past()
        following, now = self.catalog, int(time.time())
        if self._stored is None:  # A kill must not leave the new dataset looking like an intruder.
            SeenRevision(self.folder).forget()
        else:
            following.add_ancestor(following.revision, catalog.digest_of(self._stored.content))
        # After a rollback that the owner has accepted, no number is used twice.
        revision = following.revision = self._highest_seen = self._highest_seen + 1
        for name, table in following.tables.items():
            following.tables[name] = past.dated(self.loaded.tables.get(name), table, revision)
        following.past = self._next_past(now, keep_days, has_old_files=has_old_files)
        following.purged = following.purged | dict.fromkeys(self._purged, revision)
        following.salts = following.salts | {name: random_key().hex() for name in self._losing_rows()}
        renamings = (Renaming(revision, name, names) for name, names in self.renamed.items() if names)
        following.renamings = [*following.renamings, *renamings]
        new_events = [dataclasses.replace(event, revision=revision, time=now) for event in events]
        following.log = [*following.log, *new_events][-_MOST_EVENTS:]

        stored = following.sealed(self.ring, self._stored)
        self._write(stored, self._motion(arriving, has_old_files=has_old_files))
        digest = catalog.digest_of(stored)
        SeenRevision(self.folder).remember(following.id, revision, digest)
        key_uses.remember(self.folder, following.key_ids(), self.ring, digest)
        if self._purged:
            local_copies.purge(self.folder, following.id, revision)
        if ended := self._purged | (self.loaded.tables.keys() - following.tables.keys()):
            local_copies.remove_stores(following.id, ended, revision)
        return digest
