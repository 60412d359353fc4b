"""How to free a copy of a dataset from a key. Rotating the copy itself would make it diverge for good."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.dataset import catalog, key_uses
from duckseal.dataset.key_needs import KeyNeed
from duckseal.dataset.key_uses import KeyUse
from duckseal.dataset.seen import SeenRevision
from duckseal.keys.ring import KeyRing
from duckseal.storage import locations
from duckseal.storage.locations import Location


def _revisions_of(dataset_id: str, named: Sequence[Location], ring: KeyRing) -> dict[Location, int]:
    """By place. A bucket that the user has not named gets no request."""
    remembered = [locations.parse(use.location) for use in key_uses.recall() if use.digest and not use.is_over_ssh]
    revisions = {}
    for place in (*named, *remembered):
        if place in named or isinstance(place, Path):
            with suppress(DucksealError, OSError):
                found = catalog.unseal(catalog.read_stored(place), ring, place)
                revisions[place] = found.revision if found.id == dataset_id else 0
        else:
            revisions[place] = SeenRevision(place).highest(dataset_id)
    return revisions


def for_need(need: KeyNeed, named: Sequence[Location], ring: KeyRing) -> str:
    if need.listed_in is None:
        return need.advice
    folder, found = need.listed_in
    revisions = _revisions_of(found.id, named, ring)
    others = [place for place in revisions if locations.resolved(place) != locations.resolved(folder)]
    latest = max(others, key=revisions.__getitem__, default=None)
    if latest is None or revisions[latest] < max(found.revision, 1):
        return need.advice
    if revisions[latest] == found.revision:
        return (
            f"{latest} has the same revision. Run `duckseal keys rotate` only on the one that you push from, and then "
            "push again."
        )
    command = shlex.join(["duckseal", "push", str(latest), str(folder)])
    return f"That is an earlier revision of {latest}, so do not rotate it, but push again: `{command}`."


def for_ssh_copy(use: KeyUse) -> str:
    options = [word for config in use.endpoints for word in ("--ssh-config", config)]
    return (
        "Once the dataset no longer needs the key, push again: "
        f"`{shlex.join(['duckseal', 'push', 'DATASET', use.location, *options])}`. If that copy is deleted or has "
        f"moved, run `duckseal forget {shlex.quote(use.location)}`."
    )
