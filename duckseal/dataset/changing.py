"""How commands get to change a dataset, wherever it is."""

import re
from contextlib import AbstractContextManager
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.dataset import bucket_change, folder_change
from duckseal.dataset.catalog import Table
from duckseal.dataset.change import Change
from duckseal.dataset.names import TABLE_NAME
from duckseal.keys.ring import KeyRing
from duckseal.storage.locations import Location


def check_table_name(name: str) -> str:
    if not re.fullmatch(TABLE_NAME, name):
        raise DucksealError(f'"{name}" cannot name a table and its folder. Choose a name with --table.')
    return name


def changing(
    folder: Location, ring: KeyRing, new_key: str | None, pinned: str | None = None
) -> AbstractContextManager[Change]:
    """A dataset that does not exist yet gets a catalog under the master key `new_key`."""
    if isinstance(folder, Path):
        return folder_change.changing(folder, ring, new_key, pinned)
    return bucket_change.changing(folder, ring, new_key, pinned)


def drop(
    folder: Location, name: str, ring: KeyRing, pinned: str | None, *, keep_old: bool = False
) -> tuple[Table, int, str]:
    """Removes a table and its files. Returns it, and the catalog's new revision and digest."""
    with changing(folder, ring, None, pinned) as change:
        name, table = change.catalog.require(name)
        if keep_old:
            change.keep_old(name)
        del change.catalog.tables[name]
        digest = change.commit()
    return table, change.catalog.revision, digest
