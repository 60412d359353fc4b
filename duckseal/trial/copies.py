"""Finds the columns that repeat a masked column's values under another name."""

from collections.abc import Mapping, Sequence

from duckseal.base.quoting import sql_name
from duckseal.dataset.catalog import Table
from duckseal.ingest.working_database import WorkingDatabase

# Of a column's distinct values, this many are looked for among the masked ones.
_SAMPLE = 1000
# Shorter values, such as small numbers, are in unrelated columns too.
_SHORTEST = 5


def _texts(table: str, column: str, kind: str) -> str:
    """A query for each single value of a column, at any depth."""
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP", "UNION")):
        values = f"SELECT atom ->> '$' AS cell FROM {sql_name(table)} AS t, json_tree(to_json(t.{sql_name(column)}))"
    else:
        values = f"SELECT {sql_name(column)}::VARCHAR AS cell FROM {sql_name(table)}"
    return f"SELECT lower(trim(cell)) AS cell FROM ({values}) WHERE trim(cell) <> ''"


def _is_equal_to(db: WorkingDatabase, table: str, column: str, masked: str) -> bool:
    """In most rows that have both. This finds a copy of short values too."""
    one, other = (f"{sql_name(name)}::VARCHAR" for name in (column, masked))
    return bool(db.run(f"SELECT avg(({one} = {other})::INTEGER) > 0.9 FROM {sql_name(table)}")[0][0])


def find(db: WorkingDatabase, tables: Mapping[str, Table], masked: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """`db` has the tables under their names. `masked` has the masked columns of those that get a view."""
    hidden = [_texts(name, column, tables[name].schema.types[column]) for name in masked for column in masked[name]]
    others = [(name, column) for name in masked for column in tables[name].schema.types if column not in masked[name]]
    db.run('CREATE TEMP TABLE "#samples" (number INTEGER, cell VARCHAR)')
    for number, (name, column) in enumerate(others):
        texts = f"FROM ({_texts(name, column, tables[name].schema.types[column])}) LIMIT {100 * _SAMPLE}"
        sample = f"SELECT DISTINCT {number}, cell FROM ({texts}) WHERE length(cell) >= {_SHORTEST} LIMIT {_SAMPLE}"
        db.run(f'INSERT INTO "#samples" {sample}')
    found = f'SELECT cell FROM ({" UNION ALL ".join(hidden)}) WHERE cell IN (SELECT cell FROM "#samples")'
    repeating = db.run(f'SELECT number FROM "#samples" GROUP BY ALL HAVING avg((cell IN ({found}))::INTEGER) >= 0.5')
    copies: dict[str, list[str]] = {name: [] for name in masked}
    for number, (name, column) in enumerate(others):
        if (number,) in repeating or any(_is_equal_to(db, name, column, each) for each in masked[name]):
            copies[name].append(column)
    return copies
