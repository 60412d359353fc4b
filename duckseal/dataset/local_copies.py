"""What duckseal keeps of a dataset elsewhere on this machine, so that an erasure reaches it.

An owner's service keeps recent catalogs, whose ranges have values. The gateway keeps pieces of files in buckets.
Shells and Python keep the stores of resident tables.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from duckseal.base import durable
from duckseal.base.binding import Binding
from duckseal.base.errors import warn
from duckseal.storage.gateway.cache import Cache
from duckseal.storage.gateway.process import CACHE, DEFAULT_CACHE_SIZE
from duckseal.storage.locations import Location

# Of a catalog's copy: its revision and its digest.
COPY_NAME = r"(\d+)-([0-9a-f]{64})"


def _links(dataset_id: str) -> Path:
    return durable.state_folder() / "catalog-copies" / hashlib.sha256(dataset_id.encode()).hexdigest()[:32]


def announce_catalogs(dataset_id: str, folder: Path) -> None:
    """Says that the folder has copies of that dataset's catalogs."""
    link = _links(dataset_id) / hashlib.sha256(os.fsencode(folder.absolute())).hexdigest()[:32]
    with suppress(OSError):  # The service then removes them itself, as it sees the erasure.
        link.parent.mkdir(0o700, parents=True, exist_ok=True)
        link.symlink_to(folder.absolute())


def store_folder() -> Path:
    return durable.own_spill_folder() / "stores"


def remove_stores(dataset_id: str, tables: Iterable[str], revision: int) -> None:
    """Those that shells and Python keep of these tables, from before that revision."""
    stores = {"folder": str(store_folder()), "id": dataset_id, "purges": dict.fromkeys(tables, revision)}
    Binding().call("remove_purged_stores", stores, "Cannot remove the stores of resident tables")


def purge(dataset: Location, dataset_id: str, revision: int) -> None:
    """Removes the catalogs and cached files that may be from before that revision."""
    try:
        for link in _links(dataset_id).glob("*"):
            for copy in link.glob("*"):
                if (name := re.fullmatch(COPY_NAME, copy.name)) and int(name[1]) < revision:
                    copy.unlink(missing_ok=True)
        if not isinstance(dataset, Path):
            Cache(durable.own_spill_folder() / CACHE, DEFAULT_CACHE_SIZE).empty()
    except OSError as error:
        warn(f"{error.filename} may have what was erased, and cannot be removed: {error.strerror}. Remove it yourself.")
