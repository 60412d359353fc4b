"""From seeds to a dataset, and from a route's answers to a verdict."""

import re
from dataclasses import dataclass
from pathlib import Path
from random import Random

import duckdb

import duckseal
from tests.answers.queries import random_queries, view_condition
from tests.answers.tables import Table, random_table
from tests.answers.writers import WRITERS, Writer, store
from tests.harness.master_keys import KEYS, write_keys

# Tables are stored in UTC and read in another zone, since no stored value may depend on its reader's.
SET_ZONE = "SET TimeZone = 'Asia/Kolkata'"


@dataclass(frozen=True)
class Case:
    seed: int
    writer: Writer
    table: Table
    queries: list[str]
    # Chooses the rows of the table's view.
    view_condition: str

    def queries_without(self, columns):
        return [query for query in self.queries if not set(re.findall(r"\w+", query)) & set(columns)]


@dataclass(frozen=True)
class Answers:
    case: Case
    # Each query's rows, or the text of its error.
    by_query: dict[str, list[tuple] | str]
    # The rows that the route should have shown as the table.
    where: str = "true"


def _how_to_repeat(seed, route):
    return f".venv/bin/pytest tests/answers --seeds {seed}-{seed} -k '{route}'"


class Cases:
    """A dataset with a table for each seed, and a DuckDB without the extension that has them all in memory."""

    def __init__(self, folder: Path, seeds, query_count):
        self.folder, self.dataset, self.keys = folder, folder / "set", write_keys(folder / "keys.toml", KEYS)
        self._stock = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        # Without the optimizer, no statistics have a part in the right answers.
        self._stock.execute("SET TimeZone = 'UTC'; PRAGMA disable_optimizer")
        self._right = {}
        self._cases = []
        # A report for each table that could not be stored.
        self.refusals = []
        for seed in seeds:
            self._add(seed, query_count)
        self._stock.execute(SET_ZONE)

    def __iter__(self):
        return iter(self._cases)

    def _add(self, seed, query_count):
        rng, writer = Random(seed), WRITERS[seed % len(WRITERS)]
        table = random_table(rng, self._stock, f"t{seed}", writer)
        try:
            store(rng, self._stock, table, writer, self.dataset, self.keys)
        except duckseal.DucksealError as error:
            self.refusals.append(
                f"Seed {seed}, written as {writer.name}, in table {table}\n"
                f"error: {error}\nagain: {_how_to_repeat(seed, 'stored')}"
            )
            return
        shown = view_condition(rng, table)
        self._cases.append(Case(seed, writer, table, random_queries(rng, table, query_count), shown))

    def _right_answer(self, table, where, query):
        """None if DuckDB cannot run the query as it is written."""
        if (where, query) not in self._right:
            shown = f"WITH {table.name} AS (FROM main.{table.name} WHERE {where}) {query}"
            try:
                self._right[where, query] = self._stock.execute(shown).fetchall()
            except duckdb.NotImplementedException:
                self._right[where, query] = None
        return self._right[where, query]

    def _optimized_answer(self, table, where, query):
        """DuckDB has faults of its own: after a checkpoint, min() of only infinite dates is the last finite one."""
        with self._stock.cursor() as cursor:
            cursor.execute(f"{SET_ZONE}; PRAGMA enable_optimizer")
            cursor.execute("DETACH DATABASE IF EXISTS other; ATTACH ':memory:' AS other; USE other")
            cursor.execute(f"CREATE TABLE {table.name} AS FROM memory.{table.name} WHERE {where}; CHECKPOINT")
            return cursor.execute(query).fetchall()

    def mistakes(self, answers, route):
        """A report for each wrong answer."""
        case = answers.case
        for query, found in answers.by_query.items():
            right = self._right_answer(case.table, answers.where, query)
            if right not in (None, found) and found != self._optimized_answer(case.table, answers.where, query):
                yield (
                    f"Seed {case.seed}, written as {case.writer.name}, through {route}, in table {case.table}\n"
                    f"rows:  {answers.where:.300}\nquery: {query:.2000}\nfound: {found!s:.600}\nright: {right!s:.600}\n"
                    f"again: {_how_to_repeat(case.seed, route)}"
                )
