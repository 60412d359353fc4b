"""Looks at values to tell a plan whether a type can hold them."""

from collections.abc import Callable, Sequence

import duckdb

from duckseal.base.quoting import sql_name, sql_string
from duckseal.dataset.schema import Spellings, mix_text_with_values
from duckseal.ingest.sources.parts import Part, Spelled
from duckseal.ingest.working_database import WorkingDatabase

# Text has many spellings for a value of these, and none is rounded on the way.
_PARSED_EXACTLY = ("BOOLEAN", "UUID", "JSON", "TIME", "TIME_NS", "TIMESTAMP_NS", "TIMESTAMPTZ_NS", "INTERVAL")


class ValueJudge:
    def __init__(self, db: WorkingDatabase, open_table: Callable[[], str]) -> None:
        """`open_table` gives the relation of the table that is appended to."""
        self._db, self._open_table = db, open_table

    def common_type(self, first: str, second: str) -> str | None:
        return None if mix_text_with_values([first, second]) else self._db.common_type(first, second)

    def _misfit(self, relation: str, value: str, old: str, new: str, *, only_parses: bool = False) -> str | None:
        converted = f"TRY_CAST({value} AS {new})"
        differs = f"{converted} IS NULL" if only_parses else f"TRY_CAST({converted} AS {old}) IS DISTINCT FROM {value}"
        try:
            self._db.run(f"SELECT TRY_CAST(TRY_CAST(NULL::{old} AS {new}) AS {old})")
        except duckdb.BinderException:  # Such as structs without a field in common.
            differs = "true"
        found = self._db.run(f"SELECT {value}::VARCHAR FROM {relation} WHERE {value} IS NOT NULL AND {differs} LIMIT 1")
        return f'"{found[0][0][:80]}"' if found else None

    def misfit(self, part: Part, column: str, kind: str) -> str | None:
        old = part.types()[column]
        relation = "(SELECT 1)" if column in part.constants else part.own_relation()
        only_parses = part.is_text and old == "VARCHAR" and kind in _PARSED_EXACTLY
        return self._misfit(relation, part.expression(column), old, kind, only_parses=only_parses)

    def stored_misfit(self, column: str, kind: str) -> str | None:
        table = self._open_table()
        old = self._db.types_of(f"(SELECT {sql_name(column)} AS c FROM {table})")["c"]
        return self._misfit(table, sql_name(column), old, kind)

    def respelled(self, column: str, new: Sequence[Spelled], stored: Spellings) -> str | None:
        from duckseal.ingest.sources.text import spellings

        return spellings.respelled(column, new, stored, self._open_table(), self._db)

    def has_stored_dates_or_int96(self, column: str) -> bool:
        leaves = f"parquet_schema({sql_string(f'duckseal://trial/{self._open_table()}/')})"
        is_such = "type = 'INT96' OR (lower(name) = lower(?) AND duckdb_type = 'DATE')"
        return bool(self._db.run(f"SELECT 1 FROM {leaves} WHERE {is_such} LIMIT 1", column))
