"""min_group: the server drops each row that is about too few units."""

import collections
import random

import pyarrow as pa
import pytest

from duckseal.base.errors import DucksealError
from tests.harness.commands import ok
from tests.harness.datasets import store
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.options import seeds
from tests.harness.owner_service import is_cut_off
from tests.harness.views import deploy_with, owner_with, store_dataset, unlock

# Each SQL has the groups first. Beside it: which of a group's rows each of its aggregates draws on.
CASES = {
    "plain": ("SELECT g, count(*) AS n FROM t GROUP BY g", [lambda row: True]),
    "names": ("SELECT g FROM t GROUP BY ALL HAVING true", [lambda row: True]),
    "sparse": ("SELECT g, count(x) AS n FROM t GROUP BY 1", [lambda row: row["x"] is not None]),
    "total": ("SELECT g, round(avg(x), 1) AS n, sum(x) / 2 AS m FROM t GROUP BY 1", [lambda row: row["x"]]),
    "part": (
        "SELECT g, count(*) AS n, count(*) FILTER (WHERE x > 2) AS m FROM t GROUP BY 1 ORDER BY 2 DESC",
        [lambda row: (row["x"] or 0) > 2],
    ),
    "cased": (
        "SELECT g, sum(CASE WHEN x = 1 THEN person + 1 ELSE 0 END) AS n FROM t GROUP BY 1",
        [lambda row: row["x"] == 1],
    ),
    "method": ("SELECT g, count(*) AS n, (x).sum() AS m FROM t GROUP BY 1", [lambda row: row["x"]]),
    "lasting": ("SELECT g, avg(x * INTERVAL 1 DAY) AS n FROM t GROUP BY 1", [lambda row: row["x"]]),
    "spread": ("SELECT g, round(stddev(x), 3) AS n FROM t GROUP BY 1", [lambda row: row["x"]]),
    "tiny": ("SELECT g, sum(x::NUMERIC / 1e12) AS n FROM t GROUP BY 1", [lambda row: row["x"]]),
    "tested": ("SELECT g, count_if(x > 2) AS n FROM t GROUP BY 1", [lambda row: (row["x"] or 0) > 2]),
    "hashed": ("SELECT g, count(md5(x::TEXT)::UUID) AS n FROM t GROUP BY 1", [lambda row: row["x"] is not None]),
    "hidden": ("SELECT g FROM t GROUP BY 1 HAVING sum(x) >= 0", [lambda row: row["x"]]),
    "nested": (
        "WITH c AS (SELECT g, person FROM t, range(30)) SELECT g, count(*) AS n FROM (FROM c) GROUP BY 1",
        [lambda row: True],
    ),
}


def definitions(kind, least):
    return "".join(
        f'[roles.r.{kind}.{name}]\nsql = "{sql}"\nmin_group = {least}\nunit = "person"\n'
        for name, (sql, _) in CASES.items()
    )


@pytest.mark.parametrize("seed", seeds(1))
def test_a_row_is_shown_if_each_of_its_figures_is_about_enough_units(seed):
    chance = random.Random(seed)
    rows = [
        {"g": g, "person": chance.choice([None, *range(1 + g % 20)]), "x": chance.choice([None, 0, 1, 1, 3, 4])}
        for g in range(60)
        for _ in range(chance.randrange(1, 50))
    ]
    write_keys("keys.toml", KEYS)
    store(pa.Table.from_pylist(rows), column_keys={"pii": "person"})
    unlimited = "".join(f'{name} = "{sql}"\n' for name, (sql, _) in CASES.items())
    roles = f"[roles.all.views]\n{unlimited}{definitions('views', 5)}{definitions('queries', 5)}"
    with deploy_with(roles).running() as server:
        unlock(server)
        limited, whole = server.connect("r"), server.connect("all")
        for name, (_, (counts,)) in CASES.items():
            people = collections.defaultdict(set)
            for row in filter(counts, rows):
                people[row["g"]].add(row["person"])
            every = whole.execute(f"FROM {name} ORDER BY g").fetchall()
            expected = [row for row in every if len(people[row[0]] - {None}) >= 5]
            assert 0 < len(expected) < len(every)
            for source in (name, f"{name}()"):
                assert limited.execute(f"FROM {source} ORDER BY g").fetchall() == expected, source
        ordered = [n for _, n, _ in limited.execute("FROM part()")]
        assert ordered == sorted(ordered, reverse=True)

        server.edit_policy("min_group = 5", "min_group = 500")
        unlock(server)
        assert is_cut_off(limited)
        assert server.connect("r").execute("FROM plain").fetchall() == []
    assert "5 or more different values of t.person" in ok("owner", "check")


@pytest.mark.parametrize(
    ("sql", "unit", "problem"),
    [
        ("SELECT id, region FROM customers", "id", "needs an aggregate or a GROUP BY"),
        ("SELECT region, max(salary) FROM customers GROUP BY 1", "id", r"max\(\) could show"),
        ("SELECT string_agg(email, ',') FROM customers", "id", r"string_agg\(\) could show"),
        ("SELECT json_group_array(email) FROM customers", "id", "could show"),
        ("SELECT geomean(id) FROM customers", "id", "could show"),
        ("SELECT region FROM customers GROUP BY 1 HAVING min(email) < 'm'", "id", r"min\(\) could show"),
        ("SELECT region, id.sum() FROM customers GROUP BY 1", "id", r"Write sum\(x\)"),
        ("SELECT c.email.count() FROM customers c", "id", r"Write count\(x\)"),
        ("SELECT main.sum() FROM (SELECT id, id AS main FROM customers)", "id", r"Write sum\(x\)"),
        ("SELECT main.corr(id) FROM (SELECT id, id AS main FROM customers)", "id", r"Write corr\(x\)"),
        ("SELECT count(*) FILTER (WHERE random() < 0.5) FROM customers", "id", "by chance"),
        ("SELECT sum(id * round(random())) FROM customers", "id", "by chance"),
        ("SELECT count(nullif(left(gen_random_uuid()::TEXT, 1), 'a')) FROM customers", "id", "by chance"),
        ("SELECT region, count(*) FROM customers GROUP BY ROLLUP (region)", "id", "ROLLUP"),
        ("SELECT region, sum(count(*)) OVER () FROM customers GROUP BY 1", "id", "window"),
        ("SELECT region, count(*) FROM customers GROUP BY 1 LIMIT 1", "id", "LIMIT"),
        ("SELECT count(*), (SELECT min(email) FROM customers) FROM customers", "id", "subquery"),
        ("SELECT count(*) FROM customers UNION SELECT id FROM customers", "id", "UNION"),
        ("SELECT sum(COLUMNS('id|customer')) FROM customers, orders", "id", "name its column"),
        ("SELECT count(*) FROM customers", "random()", "It takes one column"),
        ("SELECT count(*) FROM customers", "id FROM orders", "It takes one column"),
        ("SELECT count(*) FROM customers", "nobody", "nobody"),
        ("SELECT count(*) FROM customers, range(100)", "range", "unchanged"),
        ("SELECT count(*) FROM (SELECT row_number() OVER () AS id FROM orders)", "id", "unchanged"),
        ("SELECT count(*) FROM (SELECT customer + amount AS id FROM orders)", "id", "unchanged"),
    ],
)
def test_sql_that_would_get_round_it_is_refused(sql, unit, problem):
    store_dataset()
    with pytest.raises(DucksealError, match=problem):
        owner_with(f'[roles.r.queries.q]\nsql = "{sql}"\nmin_group = 20\nunit = "{unit}"').prepare()


def test_the_unit_is_shown_by_the_name_that_its_table_has():
    store_dataset()
    sql = "SELECT count(*) FROM (SELECT amount AS customer FROM orders)"
    prepared = owner_with(f'[roles.r.views.v]\nsql = "{sql}"\nmin_group = 2\nunit = "customer"').prepare()
    assert prepared.resolved.roles["r"].views["v"].unit == "orders.amount"
