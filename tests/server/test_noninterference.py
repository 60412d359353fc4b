"""Two datasets that differ only outside a role's views look the same to it, whatever it asks."""

import random
import shutil
from pathlib import Path

import duckdb
import pytest

from duckseal.dataset.seen import SeenRevision
from tests.harness.dataset_storage import copy_dataset, located, on_disk
from tests.harness.datasets import store
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.noninterference import ABOUT_THE_CATALOG, answer
from tests.harness.options import seeds
from tests.harness.views import deploy_with, unlock

SEEDS = seeds(2)
ROLES = """
[roles.north.views]
customers = "SELECT id, name, score, pseudonym(email) AS email FROM customers WHERE region = 'north'"
totals = "SELECT name, count(*) AS n, sum(amount) AS score FROM orders JOIN customers ON customer = id \
WHERE region = 'north' GROUP BY name"
nobody = "SELECT id, name FROM customers WHERE region = 'east'"

[roles.north.queries.spent]
sql = "SELECT customer, sum(amount) AS score FROM orders, customers \
WHERE customer = id AND region = 'north' AND amount > $least GROUP BY 1"
parameters = { least = { type = "INTEGER", min = 0, max = 100 } }
"""
COLUMNS = {
    "customers": ["id", "name", "score", "email"],
    "totals": ["name", "n", "score"],
    "nobody": ["id", "name"],
    "spent(50)": ["customer", "score"],
}
QUERIES = [
    "FROM {table} LIMIT 30 OFFSET {number}",
    "SELECT md5(string_agg({column}::VARCHAR)) FROM {table}",
    "SELECT stats({column})::VARCHAR FROM {table} LIMIT 1",
    "SELECT min({column}), max({column}), approx_count_distinct({column}), count(*) FROM {table}",
    "SELECT count(*) FROM {table} WHERE {column}::VARCHAR::INTEGER > {number}",
    "SELECT count(*) FROM {table} WHERE CASE WHEN {column}::VARCHAR LIKE '%hidden%' THEN error({column}::VARCHAR) END",
    "SELECT count(*) FROM {table} WHERE {column}::VARCHAR < '{number}'",
    "SELECT count(*) FROM customers WHERE id BETWEEN {number} AND {number} * 50",
    "SELECT {column}, count(*) FROM {table} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5",
    "SELECT count(*) FROM {table} a JOIN {table} b USING ({column}) WHERE hash(a) % 50 = 0",
    "SELECT count(*) FROM customers JOIN totals USING (name) WHERE customers.score > {number}",
    "SELECT {column}, region FROM {table}",
    "SELECT salary FROM {table}",
    "FROM {table} USING SAMPLE 5 ROWS (reservoir, {number})",
    "SELECT column_name, min, max, approx_unique, count FROM (SUMMARIZE FROM {table})",
]


def write_dataset(seed, world):
    """The north's rows depend on the seed alone. Their order, their files and all else depend on the world too."""
    chance, sql = random.Random(f"{seed} {world}"), duckdb.connect().sql
    north = (300, 260_000)[seed % 2]
    hidden = chance.randrange(north * 2) * world

    def rows(count, region, first, step):
        return f"""
            SELECT {first} + range * {step} AS id, '{region}' AS region, '{region} ' || hash(id, {seed}) % 5000 AS name,
              (hash(id, {seed}, 1) % 1000)::INTEGER * {step - 1} AS score, id || '@{region}.test' AS email,
              'hidden ' || hash(id, {world}) AS salary
            FROM range({count})"""

    customers = f"{rows(north, 'north', 0, 2)} UNION ALL {rows(hidden, 'hidden', -10_001, 4)}"
    orders = f"SELECT id AS customer, (hash(id, range) % 100)::INTEGER AS amount FROM ({customers}), range(2)"
    for table, query, keys in (
        ("customers", customers, {"pii": "email", "finance": "salary"}),
        ("orders", orders, {}),
    ):
        shuffled = sql(f"FROM ({query}) r ORDER BY hash(r, {world})").to_arrow_table()
        cut = chance.randrange(1, len(shuffled))
        store(shuffled[:cut], table=table, column_keys=keys, overwrite=True)
        store(shuffled[cut:], table=table, append=True)


def restore(copy):
    with on_disk("set", copy):
        shutil.rmtree("set")
        shutil.copytree(copy, "set")


def questions(seed):
    chance = random.Random(seed)
    for template in QUERIES * 3:
        table = chance.choice(list(COLUMNS))
        query = template.format(table=table, column=chance.choice(COLUMNS[table]), number=chance.randrange(1000))
        yield from (query, f"EXPLAIN {query}", f"EXPLAIN (ANALYZE, FORMAT json) {query}")
    yield from ABOUT_THE_CATALOG


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.only_in("slow", seed=1)
def test_rows_and_columns_outside_the_views_change_no_answer(seed):
    write_keys("keys.toml", KEYS)
    store(duckdb.sql("SELECT 1 AS n"), table="first")  # Both worlds are copies of one dataset, and so have its id.
    copy_dataset("set", "start")
    # With two threads, DuckDB numbers its own views in the order in which they happen to be reached.
    server, worlds = deploy_with(ROLES, settings='spill_limit = "1G"\nthreads = 1'), []
    for world in (0, 1):
        restore("start")
        SeenRevision(located("set")).forget()
        Path("owner/state.json").unlink(missing_ok=True)
        write_dataset(seed, world)
        with server.running():
            unlock(server)
            with server.connect("north") as north:
                worlds.append({query: answer(north, query) for query in questions(seed)})
    for query, first in worlds[0].items():
        assert worlds[1][query] == first, query
    errors = sum(isinstance(each, tuple) for each in worlds[0].values())
    assert 10 < errors < len(worlds[0]) / 3
