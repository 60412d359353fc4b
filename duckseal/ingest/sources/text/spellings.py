"""Finds codes that would merge as numbers, such as the diagnoses 345.1 and 345.10."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from duckseal.base.errors import DucksealError
from duckseal.base.quoting import sql_name
from duckseal.dataset.schema import Spellings
from duckseal.ingest.sources.parts import Spelled
from duckseal.ingest.working_database import WorkingDatabase

_SCHEMA = pa.schema([("number", pa.int32()), ("text", pa.string())])
# Programs often write a zero in another way than their other numbers.
_TWO_SPELLINGS = """
    SELECT number, min(text), max(text)
    FROM (
        SELECT *, if(contains(text, '.'), rtrim(rtrim(text, '0'), '.'), text) AS shortest
        FROM {} WHERE NOT contains(text, 'e')
    )
    WHERE shortest NOT IN ('', '-', '0', '-0')
    GROUP BY number, shortest HAVING min(text) <> max(text) ORDER BY ALL LIMIT 1
"""
# The stored values do not tell which of the table's spellings each had, so any other one counts. But not 5.0
# after 5: pandas writes whole numbers so on any day on which one is missing.
_STORED_OTHERWISE = """
    SELECT min(text)
    FROM (
        SELECT text, length(split_part(text, '.', 2)) AS written, length(rtrim(split_part(text, '.', 2), '0')) AS needed
        FROM {} WHERE NOT regexp_matches(text, '[enN]') AND trim(text, '-0.') <> '' AND contains(text, '.')
    )
    WHERE EXISTS (FROM unnest(?::INTEGER[][]) AS stored(pair) WHERE pair[1] = needed AND pair[2] NOT IN (0, written))
        AND text::DOUBLE IN (SELECT {}::VARCHAR::DOUBLE FROM {})
"""


def _relation(cells: Iterable[tuple[int, Any]], db: WorkingDatabase) -> str:
    batches = (
        pa.record_batch([pa.repeat(pa.scalar(number, pa.int32()), len(texts)), texts], schema=_SCHEMA)
        for number, texts in ((number, texts.unique()) for number, texts in cells)
    )
    return db.register(pa.RecordBatchReader.from_batches(_SCHEMA, batches))


def respelled(column: str, new: Sequence[Spelled], stored: Spellings, table: str, db: WorkingDatabase) -> str | None:
    """A new number that the table, or another new row, may have with more or fewer zeros at its end."""

    def relation() -> str:
        return _relation(((0, cells) for each in new for cells in each.cells()), db)

    for _, _, long in db.run(_TWO_SPELLINGS.format(relation())):
        return str(long)
    query = _STORED_OTHERWISE.format(relation(), sql_name(column), table)
    found: str | None = db.run(query, list(map(list, stored)))[0][0]
    return found


def refuse_two_spellings(names: Sequence[str], cells: Iterable[tuple[int, Any]], db: WorkingDatabase) -> None:
    """`cells` are numbers as text with a decimal point, each array with the place of its column in `names`."""
    for number, short, long in db.run(_TWO_SPELLINGS.format(_relation(cells, db))):
        name = names[number]
        raise DucksealError(
            f'Column "{name}" has both {short} and {long}, which differ as codes and are equal as numbers. '
            f"Give --text {name} for codes, or --type {name}=DOUBLE for numbers."
        )
