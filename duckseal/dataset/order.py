"""The order that an owner declares for a table's rows: ascending, with nulls last.

It has no column with a key of its own, since a role that lacks the key would read that column's rank from the places
of the rows.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from duckseal.base.errors import DucksealError
from duckseal.base.quoting import sql_name
from duckseal.dataset.names import ByName, fold, overlap
from duckseal.dataset.schema import is_number

UNITS = ("year", "quarter", "month", "week", "day", "hour")
_DATES = r"DATE|TIMESTAMP(_S|_MS|_NS|TZ_NS| WITH TIME ZONE)?"
_OTHER_COLUMN = "Order by another column, or take the key away with `duckseal rekey --drop-column-key`."
_OTHER_SORTABLE = r"BOOLEAN|VARCHAR|BLOB|UUID|INTERVAL|TIME(_NS| WITH TIME ZONE)?"


@dataclass(frozen=True)
class OrderTerm:
    column: str
    # One of UNITS, to which a date or timestamp is cut in UTC.
    unit: str | None = None

    def __str__(self) -> str:
        return f"{self.unit}({self.column})" if self.unit else self.column

    def to_json(self) -> dict[str, str]:
        return {"column": self.column} | ({"unit": self.unit} if self.unit else {})

    def sql(self, relation: str) -> str:
        """For a session in UTC."""
        value = f"{relation}.{sql_name(self.column)}"
        return f"date_trunc('{self.unit}', {value})" if self.unit else value

    def fits(self, kind: str | None) -> bool:
        """Whether it can be declared for a column of this type. None is for one that is missing."""
        if kind is None or self.unit not in (None, *UNITS):
            return False
        if re.fullmatch(_DATES, kind):
            return True
        return self.unit is None and (is_number(kind) or re.fullmatch(_OTHER_SORTABLE, kind) is not None)

    def is_keyed(self, keys: Iterable[str]) -> bool:
        return any(overlap(keyed, self.column) for keyed in keys)


Order = tuple[OrderTerm, ...]


def spelled(order: Order) -> str:
    return ", ".join(map(str, order))


def _terms(text: str, columns: ByName[str]) -> Iterator[OrderTerm]:
    """A column's own name wins over any other reading."""
    if text in columns:
        yield OrderTerm(columns.spelling(text))
    elif (call := re.fullmatch(r"(\w+)\s*\(\s*(.*?)\s*\)", text)) and (call[2] in columns or "," not in text):
        if fold(call[1]) not in UNITS:
            raise DucksealError(f'--order-by has no unit "{call[1]}". Choose one of {", ".join(UNITS)}.')
        yield OrderTerm(columns.require(call[2], "--order-by"), fold(call[1]))
    elif "," in text:
        yield from (term for part in text.split(",") for term in _terms(part.strip(), columns))
    elif (direction := re.fullmatch(r"(?i)(.*?)\s+(asc|desc)", text)) and direction[1] in columns:
        raise DucksealError(f"An order is always ascending. Leave out {direction[2]} in --order-by.")
    else:
        columns.require(text, "--order-by")


def parse(texts: Sequence[str], types: Mapping[str, str]) -> Order:
    """Each text is a column, or a unit and a column as in `month(day)`."""
    columns = ByName(types.items())
    order = tuple(dict.fromkeys(term for text in texts for term in _terms(text, columns)))
    for term in (term for term in order if term.unit and not term.fits(types[term.column])):
        raise DucksealError(
            f'Column "{term.column}" is {types[term.column]}, and only a date or timestamp has a {term.unit}. Order '
            "by the column itself."
        )
    return order


def refuse_keyed(order: Order, keys: Iterable[str], advice: str = _OTHER_COLUMN) -> None:
    for term in (term for term in order if term.is_keyed(keys)):
        raise DucksealError(
            f'Column "{term.column}" cannot both have a key of its own and order the table: the places of the rows '
            f"would show its rank to those who lack that key. {advice}"
        )


def _without(order: Order, lost: Sequence[OrderTerm], why: str, notes: list[str]) -> Order:
    staying = tuple(term for term in order if term not in lost)
    if lost:
        outcome = f"The table's order is now {spelled(staying)}" if staying else "The table no longer has an order"
        notes.append(f'{outcome}, since column "{lost[0].column}" {why}. `duckseal alter --order-by` declares another.')
    return staying


def without_keyed(order: Order, keys: Iterable[str], notes: list[str]) -> Order:
    return _without(order, [term for term in order if term.is_keyed(keys)], "has a key of its own", notes)


def fitted(order: Order, types: Mapping[str, str], notes: list[str]) -> Order:
    """What is left of it once the table has these columns, in their spelling."""
    columns = ByName(types.items())
    order = tuple(OrderTerm(columns.spelling(term.column), term.unit) for term in order)
    lost = [term for term in order if not term.fits(columns.get(term.column))]
    return _without(order, lost, "is gone or has another type", notes)


def renamed(order: Order, names: Mapping[str, str]) -> Order:
    return tuple(OrderTerm(names.get(term.column, term.column), term.unit) for term in order)
