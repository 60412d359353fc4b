"""Finds the columns that repeat a masked column's values under another name."""

import itertools
from collections.abc import Mapping, Sequence

from duckseal.base.quoting import sql_name
from duckseal.dataset.catalog import Table
from duckseal.ingest.working_database import WorkingDatabase

# Of a column's distinct values, this many are looked for among the masked ones.
_SAMPLE = 1000
# Shorter values, such as small numbers, are in unrelated columns too.
_SHORTEST = 6


def _texts(table: str, column: str, kind: str) -> str:
    """A query for each single value of a column, at any depth."""
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP", "UNION")):
        values = f"SELECT atom ->> '$' AS cell FROM {sql_name(table)} AS t, json_tree(to_json(t.{sql_name(column)}))"
    else:
        values = f"SELECT {sql_name(column)}::VARCHAR AS cell FROM {sql_name(table)}"
    return f"SELECT lower(trim(cell)) AS cell FROM ({values}) WHERE trim(cell) <> ''"


def _within_rows(db: WorkingDatabase, name: str, types: Mapping[str, str], masked: Sequence[str]) -> set[str]:
    """Those that equal a masked column in nearly all rows, or that quote their own row's masked text even once."""
    others, found = [column for column in types if column not in masked], set[str]()
    for source in masked if others else ():
        hidden, tests = f"lower(trim({sql_name(source)}::VARCHAR))", []
        for column in others:
            shown = f"lower(trim({sql_name(column)}::VARCHAR))"
            is_text = types[source] == "VARCHAR" and "VARCHAR" in types[column]
            quotes = f"bool_or(length({hidden}) >= {_SHORTEST} AND contains({shown}, {hidden}))" if is_text else "false"
            tests.append(f"avg(({shown} = {hidden})::INTEGER) > 0.9 OR {quotes}")
        [results] = db.run(f"SELECT {', '.join(tests)} FROM {sql_name(name)}")
        found.update(itertools.compress(others, results))
    return found


def find(db: WorkingDatabase, tables: Mapping[str, Table], masked: Mapping[str, Sequence[str]]) -> dict[str, set[str]]:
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
    copies = {name: _within_rows(db, name, tables[name].schema.types, masked[name]) for name in masked}
    for (number,) in repeating:
        name, column = others[number]
        copies[name].add(column)
    return copies
