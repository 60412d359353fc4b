"""Changes to a dataset's tables. Each is the command of the same name, and its keywords are that command's options.

`keys` is the key file, by default the one that DUCKSEAL_KEYS names. All changes also take `digest`, `dry_run`,
`keep_old` and `keep_days`. They return how many rows were `added`, `changed` and `removed`, their `notes`, and the
dataset's `revision` and `digest`.
"""

from collections.abc import Iterable, Mapping
from typing import TypedDict, Unpack

from duckseal.api.arguments import StrPath, names, required_ring
from duckseal.dataset import changing
from duckseal.dataset import history as histories
from duckseal.dataset import vacuum as vacuuming
from duckseal.dataset.options import DEFAULT_FILE_SIZE, Changed, ChangeOptions
from duckseal.storage import locations


class _Options(TypedDict, total=False):
    digest: str | None
    dry_run: bool
    keep_old: bool
    keep_days: float | None


def delete(
    dataset: StrPath,
    table: str,
    *,
    where: str,
    keys: StrPath | None = None,
    erase: bool = False,
    all_revisions: bool = False,
    allow_empty: bool = False,
    **options: Unpack[_Options],
) -> Changed:
    """Deletes the rows for which the SQL condition `where` is true. With `erase`, no kept revision has them either."""
    from duckseal.ingest.edit import delete as command

    place, ring = locations.parse(dataset), required_ring(keys)
    choices = {"erase": erase, "all_revisions": all_revisions, "allow_empty": allow_empty}
    return command.delete(place, table, where, ring, ChangeOptions(**options), **choices)


def alter(
    dataset: StrPath,
    table: str,
    *,
    keys: StrPath | None = None,
    rename: Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
    drop_columns: Iterable[str] = (),
    comments: Mapping[str, str] | None = None,
    table_comment: str | None = None,
    order_by: Iterable[str] | None = None,
    **options: Unpack[_Options],
) -> Changed:
    """`rename`, `types` and `comments` go by column.

    `order_by` declares the table's order, as in `["month(day)", "id"]`. An empty list removes it.
    """
    from duckseal.ingest.edit import alter as command

    order = None if order_by is None else names(order_by)
    asked = command.Alterations(rename or {}, types or {}, names(drop_columns), comments or {}, table_comment, order)
    return command.alter(locations.parse(dataset), table, asked, required_ring(keys), ChangeOptions(**options))


def compact(
    dataset: StrPath,
    table: str | None = None,
    *,
    keys: StrPath | None = None,
    order_by: Iterable[str] = (),
    file_size: int = DEFAULT_FILE_SIZE,
    **options: Unpack[_Options],
) -> Changed:
    """Puts small files together, up to `file_size` bytes, in one table or in all, and sorts by a declared order."""
    from duckseal.ingest.edit import compact as command

    place, ring = locations.parse(dataset), required_ring(keys)
    return command.compact(place, table, names(order_by), file_size, ring, ChangeOptions(**options))


def restore(
    dataset: StrPath, table: str, *, revision: int, keys: StrPath | None = None, **options: Unpack[_Options]
) -> Changed:
    """Makes the table what it was at a kept revision."""
    from duckseal.ingest.edit import restore as command

    return command.restore(locations.parse(dataset), table, revision, required_ring(keys), ChangeOptions(**options))


def drop(dataset: StrPath, table: str, *, keys: StrPath | None = None, **options: Unpack[_Options]) -> Changed:
    return changing.drop(locations.parse(dataset), table, required_ring(keys), ChangeOptions(**options))


def history(
    dataset: StrPath, table: str | None = None, *, keys: StrPath | None = None, digest: str | None = None
) -> list[histories.Revision]:
    """What each revision did, the latest first."""
    return histories.history(locations.parse(dataset), table, required_ring(keys), digest)


def vacuum(
    dataset: StrPath, *, keys: StrPath | None = None, digest: str | None = None, dry_run: bool = False
) -> vacuuming.Freed:
    """Deletes the files of earlier revisions. Returns how many `files` that were, and their `size`."""
    return vacuuming.vacuum(locations.parse(dataset), required_ring(keys), digest, dry_run=dry_run)
