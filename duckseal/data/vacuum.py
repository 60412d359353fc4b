"""`duckseal vacuum`: deletes what `--keep-old` has left. The catalog stays as it is."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from duckseal import durable
from duckseal.data import aside, dataset
from duckseal.data.catalog import Catalog
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing


@dataclass(frozen=True)
class Freed:
    files: int = 0
    size: int = 0


def _refuse_listed_files(folder: Path, current: Catalog) -> None:
    """Those that a killed command left there are back in their place, but a link may still lead there."""
    kept = (folder / aside.NAME).resolve()
    for name, table in current.tables.items():
        for path in table.by_path():
            if aside.locate(folder, table, path).resolve().is_relative_to(kept):
                raise DucksealError(
                    f'Nothing was deleted, since table "{name}" still reads {folder / path} from '
                    f"{folder / aside.NAME}. Put the file itself in its place."
                )


def vacuum(folder: Path, ring: KeyRing, pinned: str | None) -> Freed:
    kept = folder / aside.NAME
    with dataset.changing(folder, ring, None, pinned) as change:
        if kept.is_symlink():
            raise DucksealError(f"{kept} is a symbolic link, which duckseal does not follow. Remove it yourself.")
        if not kept.exists():
            return Freed()
        _refuse_listed_files(folder, change.catalog)
        # Neither the walk nor the removal follows links.
        sizes = [Path(parent, name).lstat().st_size for parent, _, names in os.walk(kept) for name in names]
        shutil.rmtree(kept)
        durable.sync(folder)
    return Freed(len(sizes), sum(sizes))
