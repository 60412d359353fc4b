"""Holds what an agreement says of this party's tables against one revision of its dataset."""

from collections.abc import Collection

from duckseal.base.errors import DucksealError, suggest
from duckseal.base.quoting import shown_name
from duckseal.dataset import past
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.names import fold, is_within
from duckseal.dataset.table import Table
from duckseal.owner.policy import agreed_sql
from duckseal.owner.policy.agreement_file import Agreement
from duckseal.owner.policy.approvals import Consent
from duckseal.owner.policy.resolved import ResolvedApproval

_NEW_AGREEMENT = "Run `duckseal owner offer` again, and have all parties approve the new file."
_KEEPING_ROWS = {"append", "comment", "order"}


def keys_of(table: Table, columns: Collection[str]) -> set[str]:
    return {key for path, key in table.column_keys.items() if any(is_within(path, column) for column in columns)}


def _require_columns(name: str, table: Table, declared: dict[str, str]) -> None:
    types = table.schema.types
    for column, kind in declared.items():
        label = f"{shown_name(name)}.{shown_name(column)}"
        if column not in types:
            raise DucksealError(f"It reads {label}, which your dataset lacks. {suggest(column, types)}")
        if types[column] != kind:
            raise DucksealError(f"It has {label} as {kind}, and yours is {types[column]}. {_NEW_AGREEMENT}")


def _has_only_grown(name: str, table: Table, revision: int, catalog: Catalog) -> bool:
    """An append that brings a new column moves `since` too. The server checks the rows themselves."""
    if table.since <= revision:
        return True
    later = {event.action for event in catalog.log if event.revision > revision and fold(event.table) == fold(name)}
    return bool(catalog.log) and catalog.log[0].revision <= revision and later <= _KEEPING_ROWS


def _require_pinned(name: str, table: Table, revision: int, catalog: Catalog) -> None:
    if revision > catalog.revision:
        raise DucksealError(f"It pins revision {revision}, and your dataset has {catalog.revision}. Use a later copy.")
    if not _has_only_grown(name, table, revision, catalog):
        raise DucksealError(
            f"It pins revision {revision}, and {shown_name(name)} has since been changed by more than appends. "
            f"{_NEW_AGREEMENT}"
        )


def resolve(agreement: Agreement, party: str, catalog: Catalog) -> ResolvedApproval:
    """Raises unless the dataset has what the agreement declares."""
    sql, own, keys = agreed_sql.of(agreement), agreement.parties[party], set[str]()
    for name in own.tables:
        if (table := catalog.tables.get(name)) is None:
            raise DucksealError(
                f"It reads {shown_name(name)}, which your dataset lacks. {suggest(name, catalog.tables)}"
            )
        _require_columns(name, table, agreed_sql.declared_columns(agreement, party, name))
        if own.revision:
            _require_pinned(name, table, own.revision, catalog)
        keys |= keys_of(table, own.tables[name])
    return ResolvedApproval(agreement, sql, sorted(own.tables), sorted(keys))


def renamed_since(revision: int, agreement: Agreement, party: str, catalog: Catalog) -> list[tuple[str, str]]:
    """Each offered column that had another name at that revision, and that name. Both are for a message."""
    renamed = []
    for table, columns in agreement.parties[party].tables.items():
        for new, old in past.names_back(past.renamings_after(catalog, table, revision)).items():
            if fold(new) != fold(old) and fold(new) in map(fold, columns):
                renamed.append((f"{shown_name(table)}.{shown_name(new)}", shown_name(old)))
    return renamed


def require_as_consented(approval: ResolvedApproval, party: str, consent: Consent, catalog: Catalog) -> None:
    """A column that has since got a key, or another's name, is not the one that the owner was shown."""
    if catalog.revision < consent.revision:  # As on a host that lags. It may have other columns and rows.
        raise DucksealError(
            f"You approved it for revision {consent.revision}, and this is {catalog.revision}. If the dataset has been "
            "replaced, approve it again."
        )
    again = "To go on with that, approve it again."
    allowed = {*consent.keys, *(catalog.retired[key] for key in consent.keys if key in catalog.retired)}
    if later := [key for key in approval.keys if key not in allowed]:
        raise DucksealError(f"Its columns now need keys that you did not approve: {', '.join(later)}. {again}")
    for label, old in renamed_since(consent.revision, approval.agreement, party, catalog):
        raise DucksealError(f"{label} is now the column that was {old}. {again}")
