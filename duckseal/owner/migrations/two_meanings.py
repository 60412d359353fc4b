"""Runs a view or query with DuckDB's meaning and with PostgreSQL's, on the same copy of its tables' first rows."""

import re
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

import duckdb

from duckseal import engine
from duckseal.base.errors import DucksealError
from duckseal.base.quoting import sql_name
from duckseal.dataset import catalog as catalogs
from duckseal.keys.ring import KeyRing
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.sql.binder import Binder, plain_message
from duckseal.owner.policy.sql.fields import Columns
from duckseal.storage.gateway import shared as gateway

# Of each table, for one view. They stay in memory.
MOST_VALUES = 1_000_000
# For the whole policy, since a service that restarts has leases to renew. After that only types are compared.
MOST_SECONDS = 60.0
# It stands for a server's, which gives equal pseudonyms for the same values as this gives equal texts.
_PSEUDONYM = r"""CREATE OR REPLACE MACRO pseudonym(value) AS md5(CASE
    WHEN regexp_full_match(typeof(value), 'FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)|pg_numeric')
      THEN regexp_replace(TRY_CAST(value AS VARCHAR), '(\.\d*[1-9])0+$|\.0+$', '\1')
    WHEN regexp_full_match(typeof(value), 'TIMESTAMP(_.?S)?')
      THEN regexp_replace(TRY_CAST(value AS VARCHAR), ' 00:00:00$', '')
    ELSE TRY_CAST(value AS VARCHAR) END)"""


@dataclass(frozen=True)
class RunResult:
    # As analysts see them.
    types: tuple[str, ...]
    # A digest of each column's values, and then one of the rows. None if it failed or was given up.
    digests: tuple[object, ...] | None = None
    error: str | None = None

    @property
    def is_known(self) -> bool:
        return self.digests is not None or self.error is not None


def _digests_of(sql: str, width: int, *, is_ordered: bool) -> str:
    names = [f"c{number}" for number in range(width)]
    texts = ", ".join(f"TRY_CAST(#{number + 1} AS VARCHAR) AS {name}" for number, name in enumerate(names))
    rows = f"SELECT {texts}, {'row_number() OVER ()' if is_ordered else '0'} AS place FROM ({sql}\n)"
    parts = [*names, f"row(place, {', '.join(names)})"]
    return f"SELECT {', '.join(f'sum(hash({part}))' for part in parts)} FROM ({rows})"


class TwoMeanings:
    def __init__(self, policy: Policy) -> None:
        self.earlier, self.now = Binder(has_postgres_meaning=False), Binder()
        for binder in (self.earlier, self.now):
            binder.engine.execute(_PSEUDONYM)
        self._policy, self._deadline = policy, time.monotonic() + MOST_SECONDS
        self._dataset: duckdb.DuckDBPyConnection | None = None

    def _opened(self) -> duckdb.DuckDBPyConnection:
        if self._dataset is None:
            ring = KeyRing(self._policy.keys)
            catalogs.load_with_keys(self._policy.dataset, ring, None)
            gateway.reach(self._policy.dataset)
            opened = engine.open_with(ring, config={"temp_directory": "", "arrow_lossless_conversion": True})
            self._dataset = opened.execute(engine.open_dataset_sql(self._policy.dataset, None))
        return self._dataset

    def show(self, tables: Mapping[str, Columns]) -> None:
        """They have no rows yet."""
        for binder in (self.earlier, self.now):
            binder.show({name: {} for name in tables})
            binder.show(tables)

    def _copy(self, table: str, columns: Columns) -> bool:
        names = ", ".join(map(sql_name, columns))
        values = ", ".join(f"{sql_name(name)}::{kind}" for name, kind in columns.items())
        most = MOST_VALUES // len(columns)
        rows = self._opened().sql(f"SELECT {values} FROM {sql_name(table)} LIMIT {most}").to_arrow_table()
        for binder in (self.earlier, self.now):
            binder.engine.register("duckseal rows", rows)
            binder.engine.execute(f'INSERT INTO {sql_name(table)} ({names}) FROM "duckseal rows"')
            binder.engine.unregister("duckseal rows")
        return bool(rows.num_rows < most)

    def fill(self, tables: Mapping[str, Columns], reads: Collection[tuple[str, str]]) -> bool:
        """Whether they now have all their rows. The owner's copy of the dataset need not have any file."""
        wanted = {
            table: {name: kind for name, kind in columns.items() if (table, name) in reads}
            or dict([*columns.items()][:1])
            for table, columns in tables.items()
        }
        if time.monotonic() < self._deadline:
            with suppress(DucksealError, OSError, duckdb.Error):
                are_whole = [self._copy(table, columns) for table, columns in wanted.items()]
                return all(are_whole)
        self.show(tables)
        return False

    def outcome(self, binder: Binder, sql: str, *, is_ordered: bool) -> RunResult:
        """It raises if the SQL does not bind."""
        # Without the places of a numeric, which show in its values.
        types = tuple(re.sub(r"\(.*\)", "", self.now.postgres_type(kind)) for _, kind in binder.columns(sql))
        alarm = threading.Timer(max(self._deadline - time.monotonic(), 1), binder.engine.interrupt)
        with binder.optimizing():
            alarm.start()
            try:
                return RunResult(
                    types, binder.engine.execute(_digests_of(sql, len(types), is_ordered=is_ordered)).fetchone()
                )
            except (duckdb.InterruptException, duckdb.OutOfMemoryException):
                return RunResult(types)
            except duckdb.Error as error:
                return RunResult(types, error=plain_message(error).partition("\n")[0])
            finally:
                alarm.cancel()
