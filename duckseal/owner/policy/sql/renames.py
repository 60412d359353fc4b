"""Tells the memory of columns what `duckseal alter` and `restore` have renamed."""

from collections.abc import Mapping

from duckseal.base.quoting import shown_name
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.names import fold
from duckseal.owner.policy.sql.memory import ColumnMemory, KnownField, SeenTable


def _count_as_later(seen: SeenTable, column: str) -> None:
    arrival = max((each.arrival for each in seen.values()), default=0) + 1
    seen |= {field: KnownField(arrival=arrival) for field in seen if field[0] == column}


def _types_of(column: str, histories: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """By what follows the column's name in the label of each of its fields."""
    name = shown_name(column)
    own = (label for label in histories if label == name or label.startswith(f"{name}."))
    return {label.removeprefix(name): list(histories[label]) for label in own}


def _note(memory: ColumnMemory, table: str, renamed: Mapping[str, str]) -> None:
    """A restore can exchange two names, so each rename goes by how things were before all of them."""
    first_names, histories = memory.first_names.setdefault(table, {}), memory.types.get(table, {})
    moves = [(new, first_names.get(old, old), _types_of(old, histories)) for old, new in renamed.items()]
    for new, first_name, types in moves:
        # SQL that was written for the column which had this name must not get another's values.
        if first_names.get(new, new) != first_name:
            _count_as_later(memory.tables.get(table, {}), new)
        first_names[new] = first_name
        # Its pseudonyms go by the types that it has had.
        histories |= {shown_name(new) + rest: history for rest, history in types.items()}


def follow(catalog: Catalog, memory: ColumnMemory) -> None:
    known = memory.last_renames.get(catalog.id, 0)
    for renaming in catalog.renamings:
        if renaming.revision > known:
            _note(memory, fold(renaming.table), {fold(old): fold(new) for old, new in renaming.names.items()})
            memory.last_renames[catalog.id] = renaming.revision
