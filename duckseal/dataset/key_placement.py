"""Keeps a key file out of a dataset's folder, from where a sync tool would take it to the host."""

from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.dataset import catalog
from duckseal.storage.locations import Location

_WHY = "from where a sync tool would take it to the host"


def _folders_around(key_file: Path) -> list[Path]:
    """Of a link to the file too, since a tool may follow that."""
    return [*key_file.resolve().parents, *(key_file.parent.resolve() / key_file.name).parents]


def require_outside_datasets(key_file: Path) -> None:
    for folder in _folders_around(key_file):
        if catalog.is_dataset(folder):
            raise DucksealError(
                f"No key was added: {key_file} is inside the dataset {folder}, {_WHY}. Keep the key file outside it."
            )


def require_outside(new_dataset: Location, key_file: Path) -> None:
    if isinstance(new_dataset, Path) and new_dataset.resolve() in _folders_around(key_file):
        raise DucksealError(
            f"No dataset was made: the key file {key_file} is inside {new_dataset}, {_WHY}. Move the key file out, or "
            "choose another folder."
        )
