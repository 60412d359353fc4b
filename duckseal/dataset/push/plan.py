"""Which files a push sends, which it makes from others at the destination, and which it removes."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from duckseal.dataset import aside
from duckseal.dataset.change import hadoop_checksum
from duckseal.dataset.push.existing import Existing, obstacle_to, require_reachable
from duckseal.dataset.push.original import Original
from duckseal.storage.destinations.interface import ARRIVING, CATALOG, Destination, Span

# From a name at the destination to another name: there, or among the original's files.
Names = dict[PurePosixPath, PurePosixPath]
# An encrypted file ends with its footer's tag, which covers the wrapped keys and is new after each rotation.
_END = Span(4096, is_at_end=True)


@dataclass(frozen=True)
class PushPlan:
    """The fields are in the order of the steps."""

    duplicated: Names
    # Hadoop's checksums of files that are replaced. Spark would refuse the new files.
    outdated: set[PurePosixPath]
    sent: Names
    # For a name that both revisions list, with different files: the place aside where the new one waits. Readers look
    # aside once the name is free, each in the place for its own revision.
    waiting: Names
    has_new_catalog: bool
    removed: set[PurePosixPath]
    # Of killed pushes: the names whose folders may have been left empty.
    gone: set[PurePosixPath]
    finishes_a_push: bool
    # The original's old files that are not sent.
    withheld: set[PurePosixPath]

    @property
    def is_empty(self) -> bool:
        return not (self.duplicated or self.sent or self.has_new_catalog or self.removed or self.finishes_a_push)


def _alike(original: Original, destination: Destination, existing: Existing, names: Names, *, repair: bool) -> Names:
    """Those of these files at the destination that are the same as their originals.

    Their size and end tell, unless either has been written to since its catalog was. Then every byte is compared.
    """
    entries, files = existing.entries, original.files
    names = {name: of for name, of in names.items() if name in entries and entries[name].size == files[of].entry.size}
    swapped = entries[CATALOG].changed if existing.catalog and not repair else float("-inf")
    untouched = {
        name: of
        for name, of in names.items()
        if entries[name].changed < swapped and files[of].entry.changed < original.committed
        if of not in original.materials
    }
    alike = Names()
    for span, group in ((_END, untouched), (Span(), {name: names[name] for name in names.keys() - untouched.keys()})):
        wanted = original.digests(set(group.values()), span)
        found = destination.digests(list(group), span)
        alike |= {name: of for name, of in group.items() if found[name] == wanted[of]}
    return alike


def _reused_names(original: Original, existing: Existing) -> tuple[Names, Names]:
    """Only `adopt` gives a name to another file. Returns where the old and the new file are aside meanwhile."""
    if existing.catalog is None:
        return {}, {}
    listed = original.catalog.by_path()
    old = {
        name: aside.place_of(table, name)
        for table in existing.catalog.tables.values()
        for name, file in table.by_path().items()
        if name in listed and listed[name].identity != file.identity
    }
    tables = original.catalog.tables.values()
    return old, {name: aside.place_of(table, name) for table in tables for name in table.by_path() if name in old}


def _maybe_vacuumed(original: Original, existing: Existing, duplicated: Names) -> set[PurePosixPath]:
    """A vacuum makes no revision, so between equal ones the side without an old file is taken for the later.

    Otherwise a push with swapped arguments would bring back what the owner has erased.
    """
    if not existing.has_same_revision:
        return set()
    gone = original.kept.keys() - existing.entries.keys() - duplicated.keys()
    return gone | {material for material, owner in original.materials.items() if owner in gone}


def make(original: Original, destination: Destination, existing: Existing, *, repair: bool) -> PushPlan:
    entries = existing.entries
    old_places, waiting = _reused_names(original, existing)
    wanted = {waiting.get(name, name): name for name in original.files}
    require_reachable(destination, [*wanted, *waiting, *old_places.values()], entries)

    present = _alike(original, destination, existing, wanted, repair=repair)
    missing = {name: of for name, of in wanted.items() if name not in present}
    # A file that the original has set aside is often still in its table's folder at the destination.
    origins = {
        origin: name
        for name, of in missing.items()
        if name == of and (origin := aside.origin_of(name)) and origin in existing.own
        if not obstacle_to(origin, entries)
    }
    movable = _alike(original, destination, existing, origins, repair=repair)
    duplicated = {name: origin for origin, name in movable.items()}
    withheld = _maybe_vacuumed(original, existing, duplicated)
    sent = {name: of for name, of in missing.items() if name not in duplicated and name not in withheld}
    duplicated |= {
        place: name
        for name, place in old_places.items()
        if name in entries and place not in entries and place not in wanted
    }

    checksums = {hadoop_checksum(name) for name in original.files}
    unwanted = existing.own - original.files.keys() - checksums
    unwanted = {name for name in unwanted if not obstacle_to(name, entries)}
    in_passing = {*old_places.values(), *waiting.values()} - original.files.keys()
    announced = {path for each in existing.journals.values() for path in each.paths}
    return PushPlan(
        duplicated=duplicated,
        outdated={hadoop_checksum(name) for name in sent.values()} & entries.keys(),
        sent=sent,
        waiting=waiting,
        has_new_catalog=existing.stored != original.stored,
        removed=(unwanted & entries.keys()) | in_passing,
        gone=(unwanted & announced) - entries.keys(),
        finishes_a_push=bool(existing.journals) or any(name.is_relative_to(ARRIVING) for name in entries),
        withheld=withheld,
    )
