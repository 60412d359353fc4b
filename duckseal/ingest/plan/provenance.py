"""Checks the Parquet files that `encrypt` or `decrypt` was given by their paths, as a dataset's reader would."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from duckseal.base.errors import DucksealError
from duckseal.dataset import catalog
from duckseal.ingest.plan import placement
from duckseal.keys.ring import KeyRing
from duckseal.storage import locations
from duckseal.storage.backends import storage_at
from duckseal.storage.locations import Location

_WAY_OUT = "To take the files as they are, copy them out of the dataset."


def refuse_plain_among_encrypted(paths: Sequence[Location], ring: KeyRing) -> None:
    """Anyone who can write to a folder could have put it there."""
    examples = {ring.describe(path)["protection"] == "plain": path for path in paths} if len(paths) > 1 else {}
    if len(examples) > 1:
        raise DucksealError(
            f"{examples[True]} is not encrypted, and {examples[False]} is. If both are yours, store each kind by "
            "itself, with --skip and --append."
        )


def require_as_cataloged(paths: Sequence[Location], ring: KeyRing, *, is_one_file: bool) -> tuple[str, ...]:
    """Files in a table's folder must be the listed ones, and a folder or glob must not lack any. Returns the
    fingerprints of what the tables that are given whole were made from."""
    sources: list[str] = []
    for outer, first in placement.datasets_around(paths[0]):
        try:
            found = catalog.load(outer, ring)[0]
        except DucksealError as error:
            raise DucksealError(f"{paths[0]} is inside a dataset. {error} {_WAY_OUT}") from None
        spell = locations.absolute if first == locations.absolute(paths[0]) else locations.resolved
        given = {locations.below(spell(path), outer): path for path in paths if outer in spell(path).parents}
        for table in found.tables.values():
            listed, folder = table.by_path(), PurePosixPath(table.folder)
            inside = {name: path for name, path in given.items() if folder in name.parents}
            for name, path in inside.items():
                prefix = bytes.fromhex(listed[name].aad_prefix) if name in listed else b""
                identity = ring.describe(path, required=True, aad_prefix=prefix).get("entry", {}).get("identity")
                if name not in listed or identity != listed[name].identity:
                    raise DucksealError(f"{path} is not a file that the catalog of {outer} lists. {_WAY_OUT}")
            for name in listed.keys() - inside.keys() if inside and not is_one_file else ():
                if not storage_at(outer).exists(name):
                    raise DucksealError(f"{outer / name} is in its dataset's catalog, but missing. {_WAY_OUT}")
            if inside.keys() == listed.keys():
                sources += table.sources
        break
    return tuple(sources)
