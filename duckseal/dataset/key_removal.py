"""`duckseal keys remove`: takes keys out of a key file once no data that can be found need them."""

import shlex
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.base.text_tables import counted
from duckseal.dataset import key_advice, key_needs, key_uses, seen
from duckseal.keys import key_file
from duckseal.keys.key_file import KeyInfo
from duckseal.keys.ring import KeyRing
from duckseal.storage import locations
from duckseal.storage.destinations import ssh_address
from duckseal.storage.locations import Location

_OVERRIDE = "--allow-unchecked"


class _Unchecked(DucksealError):
    """Some data may need a key, and cannot be asked."""


class _NeedCheck:
    """It keeps writers out of the folders that it has checked, until `file_locks` ends."""

    def __init__(
        self,
        ring: KeyRing,
        key_ids: Collection[str],
        named: Sequence[Location],
        key_folder: Path,
        file_locks: ExitStack,
    ) -> None:
        self._ring, self._key_ids, self._key_folder, self._file_locks = ring, key_ids, key_folder, file_locks
        self._named = named
        self.checked: list[Location] = []

    def _keep_writers_out(self, location: Location) -> None:
        # The key file's folder is locked as that file is written, which would wait for this very process.
        if isinstance(location, Path) and location.is_dir() and not location.samefile(self._key_folder):
            busy = "Another duckseal command is changing it. Try again when that ends."
            self._file_locks.enter_context(durable.locked(location, busy, shared=True))

    def refuse_if_needed(self, location: Location, *, is_named: bool) -> None:
        location = key_needs.whole_of(location)
        if any(locations.resolved(location) == locations.resolved(other) for other in self.checked):
            return
        has_keys, blocking = False, None
        try:
            self._keep_writers_out(location)
            for need in key_needs.needs_of(location, self._ring):
                has_keys = True
                if need.key_id in self._key_ids:
                    blocking = need
                    break
        except (DucksealError, OSError) as error:
            raise _Unchecked(f"{location} cannot be checked. {str(error).rstrip('.')}.") from None
        if blocking is not None:
            advice = key_advice.for_need(blocking, self._named, self._ring)
            raise DucksealError(f'The key "{blocking.key_id}" is needed by {blocking.holder}. {advice}')
        if is_named and not has_keys:
            raise DucksealError(f"{location} has no dataset and no encrypted Parquet file. Check the path.")
        self.checked.append(location)


def _check_remembered(check: _NeedCheck, keys: Sequence[KeyInfo]) -> list[str]:
    """Checks where else this user has used the keys. Returns why some data could not be checked."""
    doubts = []
    for use in key_uses.recall():
        used = [key.id for key in keys if use.may_need(key.id, key.fingerprint)]
        if not used or use.is_over_ssh or any(use.is_at(location) for location in check.checked):
            continue
        location = locations.parse(use.location)
        was_used = f'The key "{used[0]}" was also used for {location}'
        forget = f"If it is deleted or has moved, run `duckseal forget {shlex.quote(use.location)}`."
        if not isinstance(
            location, Path
        ):  # Which bucket a URL means, and whose credentials go there, is the user's say.
            doubts.append(f"{' at '.join([was_used, *use.endpoints[:1]])}. Name it with --dataset. {forget}")
            continue
        try:
            check.refuse_if_needed(location, is_named=False)
        except _Unchecked as error:
            doubts.append(f"{was_used}. {error} {forget}")
    # The memory of revisions has only hashes of their places.
    if unplaced := seen.count_datasets_without({use.digest for use in key_uses.recall()}):
        doubts.append(
            f"This user has opened {counted(unplaced, 'other dataset')} whose place and keys are not on record, as "
            "from SQL or with an earlier release. Name each with --dataset, or run `duckseal forget` on "
            "one that is under other keys."
        )
    return doubts


def _refuse_if_needed_over_ssh(keys: Sequence[KeyInfo]) -> None:
    for use in key_uses.recall():
        used = [key.id for key in keys if use.may_need(key.id, key.fingerprint)]
        if used and use.is_over_ssh:
            raise DucksealError(
                f'The key "{used[0]}" is needed by what was pushed to {use.location}. {key_advice.for_ssh_copy(use)}'
            )


def _check_all(check: _NeedCheck, keys: Sequence[KeyInfo], named: Sequence[Location], *, allow_unchecked: bool) -> None:
    if not named and not allow_unchecked:
        raise DucksealError(
            "What a removed key encrypts is lost for good. Name each dataset or file that may need it with --dataset, "
            f"or pass {_OVERRIDE} if there is none."
        )
    for location in named:
        if ssh_address.mistaken_for_path(location):
            raise DucksealError(
                f"{location} is on an ssh host, which cannot be checked. Leave it out: what you have pushed there from "
                "this machine is remembered."
            )
        check.refuse_if_needed(location, is_named=True)
    doubts = _check_remembered(check, keys)
    _refuse_if_needed_over_ssh(keys)
    if doubts and not allow_unchecked:
        raise DucksealError("\n".join([*doubts, f"To lose whatever there needs the keys, pass {_OVERRIDE}."]))
    for doubt in doubts:
        warn(f"not checked: {doubt}")


def remove(
    path: Path, key_ids: Sequence[str], named: Sequence[Location], *, allow_unchecked: bool
) -> tuple[list[KeyInfo], list[Location]]:
    """Removes all of the keys or none. Returns them, and what was checked."""
    ring = KeyRing(path)
    keys = ring.require_local(key_ids)
    with ExitStack() as file_locks:
        check = _NeedCheck(ring, set(key_ids), named, path.resolve().parent, file_locks)
        try:
            _check_all(check, keys, named, allow_unchecked=allow_unchecked)
        except DucksealError as error:
            raise DucksealError(f"No key was removed. {error}") from None
        key_file.remove_keys(path, keys)
    return keys, check.checked
