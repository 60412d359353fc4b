"""What a catalog remembers of each table's past, so that a server can read it as of an earlier revision."""

from duckseal.dataset.catalog import History, Table
from duckseal.dataset.schema import Schema


def _is_replaced(before: Table, after: Table) -> bool:
    """A rotation replaces nothing, since an identity leaves the key metadata out."""
    identities = {path: file.identity for path, file in after.by_path().items()}
    return any(identities.get(path) != file.identity for path, file in before.by_path().items())


def _as_stored(schema: Schema) -> tuple[object, ...]:
    """The catalog keeps the order of the columns, but not that of the partition folders."""
    return list(schema.types.items()), set(schema.partitions), schema.union_by_name


def following(before: Table | None, after: Table, revision: int) -> History:
    """The history of `after`, which takes the place of `before` in that revision."""
    if before is None or _is_replaced(before, after):
        return History(created=revision, since=revision)
    if _as_stored(before.schema) != _as_stored(after.schema):
        return History(before.history.created, since=revision)
    earlier = {file.path for file in before.files}
    added = {file.path: revision for file in after.files if file.path not in earlier}
    return History(before.history.created, before.history.since, before.history.appended | added)
