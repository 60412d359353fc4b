"""Whether one catalog came of another, so that it can take that one's place and no change is lost."""

from duckseal.dataset.catalog import Catalog, Table, short_digest


def _grew_from(table: Table, earlier: Table, revision: int) -> bool:
    if table.history.created > revision:  # It was replaced since, which leaves nothing to compare.
        return True
    identities = {file.path: file.identity for file in table.files}
    return all(identities.get(file.path) == file.identity for file in earlier.files)


def descends(latest: Catalog, earlier: Catalog, its_digest: str) -> bool:
    if earlier.revision >= latest.revision:
        return False
    if earlier.revision == 0:  # The empty catalog that a killed first command leaves in a bucket.
        return True
    if latest.ancestors and earlier.revision >= min(latest.ancestors):
        return latest.ancestors.get(earlier.revision) == short_digest(its_digest)
    # The record does not reach that far back. A table's own history still shows files that it never had.
    shared = ((table, earlier.find(name)[1]) for name, table in latest.tables.items())
    return all(before is None or _grew_from(table, before, earlier.revision) for table, before in shared)
