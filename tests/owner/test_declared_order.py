"""The owner's SQL gives the same however a hidden column ranks the rows, or is refused."""

import pytest

from duckseal.base.settings_models import TablePlace
from duckseal.base.toml_files import SettingError
from duckseal.dataset.order import OrderTerm
from duckseal.dataset.schema import Schema
from duckseal.dataset.table import Table
from duckseal.owner.policy import roles
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.sql.checker import Checker
from duckseal.owner.policy.sql.memory import ColumnMemory
from tests.harness.views import engine_with_meaning

TYPES = {"id": "INTEGER", "dept": "INTEGER", "name": "VARCHAR", "salary": "INTEGER"}
SAME_IN_ANY_ORDER = [
    "SELECT id, dept FROM t WHERE salary >= 0",
    "SELECT dept, count(*) AS n, sum(id) AS s, avg(id) AS a, min(name) AS m, stddev(id) AS d FROM t GROUP BY 1",
    "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY id) AS p, mode() WITHIN GROUP (ORDER BY name) AS m FROM t",
    "SELECT list(name) AS l, string_agg(name, ',') AS s, json_agg(id) AS j, jsonb_object_agg(dept, id) AS o FROM t",
    "SELECT list(DISTINCT id) AS l, array_agg(name ORDER BY dept) AS a FROM t",
    "SELECT first(name ORDER BY dept) AS f, arg_max(name, dept ORDER BY name) AS m FROM t",
    "SELECT ARRAY(SELECT name FROM t) AS a, ARRAY(SELECT name FROM t ORDER BY dept) AS b",
    "SELECT id, ARRAY(SELECT name FROM t u WHERE u.dept = t.dept) AS a FROM t",
    "SELECT id, ARRAY(SELECT upper(w) FROM unnest(string_to_array(name, '1')) u(w)) AS a FROM t",
    "SELECT id FROM t WHERE id > ALL (SELECT dept FROM t) AND name <> (SELECT name FROM t WHERE id = 3)",
    "SELECT id, row_number() OVER () AS n, rank() OVER (ORDER BY dept) AS r, sum(id) OVER (ORDER BY dept) AS s FROM t",
    "SELECT id, lag(id) OVER (ORDER BY dept) AS l, list(id ORDER BY id) OVER () AS a FROM t",
    "SELECT id, list(id) OVER (ORDER BY dept ROWS UNBOUNDED PRECEDING) AS l FROM t",
    "SELECT DISTINCT ON (dept) name FROM t",
    "SELECT id FROM t LIMIT 3",
    "PIVOT (SELECT dept, name FROM t) ON dept IN (0, 1) USING min(name)",
    "SELECT id, (SELECT first(x) FROM (VALUES (1)) v(x)) AS x FROM t",
]
BY_PLACE = [
    "SELECT dept, any_value(name) AS x FROM t GROUP BY 1",
    "SELECT dept FROM t GROUP BY 1 HAVING last(id) > 5",
    "SELECT * EXCLUDE (id, name, salary) FROM t GROUP BY ALL HAVING last(id) > 5",
    "SELECT (SELECT first(t.id)) AS x FROM t",
    "SELECT arg_min(name, dept) AS x FROM t",
    "SELECT mode(name) AS x FROM t",
    "SELECT approx_top_k(name, 3) AS x FROM t",
    "SELECT json_group_array(id) AS x FROM t",
    "SELECT json_group_object(name, id) AS x FROM t",
    "SELECT ARRAY(SELECT id FROM t UNION ALL SELECT 99) AS x",
    "SELECT id, list(id) OVER () AS x FROM t",
    "SELECT id, string_agg(name, ',') OVER (ORDER BY dept) AS x FROM t",
    "SELECT id, lead(id) OVER (PARTITION BY dept) AS x FROM t",
    "SELECT id, nth_value(id, 2) OVER () AS x FROM t",
    "SELECT id, count(*) OVER (ROWS UNBOUNDED PRECEDING) AS x FROM t",
    "WITH a AS (SELECT id FROM t) SELECT id FROM t WHERE id = (SELECT first(id) FROM a)",
    "PIVOT (SELECT dept, name FROM t) ON dept IN (0, 1) USING first(name)",
    "SELECT id, n FROM t POSITIONAL JOIN range(12) r(n)",
    "SELECT name FROM (VALUES (1)) v(n) ASOF JOIN t ON n >= dept",
    "SELECT id FROM t USING SAMPLE reservoir(3 ROWS) REPEATABLE (1)",
]


def checker_with(order):
    return Checker({"t": Table("t", Schema(TYPES), {}, (), order=order)}, ColumnMemory())


@pytest.fixture(scope="module")
def ordered():
    return checker_with((OrderTerm("salary", ""),))


@pytest.fixture(scope="module")
def unordered():
    return checker_with(())


@pytest.fixture(scope="module")
def engine():
    return engine_with_meaning()


def as_sent(checker, sql):
    (definition,) = roles.read({"views": {"v": sql}}, TablePlace("policy"), Mistakes(None)).definitions
    return checker.resolve(definition).sql


def distinct_answers(engine, sql):
    answers = set()
    for seed in range(8):
        rows = f"SELECT n AS id, n % 2 AS dept, 'n' || n AS name, (hash(n, {seed}) % 1000)::INT AS salary"
        engine.execute(f"CREATE OR REPLACE TABLE t AS {rows} FROM (SELECT range::INT AS n FROM range(12)) ORDER BY 4")
        answers.add(str(sorted(map(repr, engine.execute(sql).fetchall()))))
    return len(answers)


@pytest.mark.parametrize("sql", SAME_IN_ANY_ORDER)
def test_what_is_granted_does_not_show_the_ranking(ordered, engine, sql):
    assert distinct_answers(engine, as_sent(ordered, sql)) == 1


@pytest.mark.parametrize("sql", BY_PLACE)
def test_what_would_show_the_ranking_of_a_declared_order_is_refused(ordered, unordered, engine, sql):
    assert distinct_answers(engine, as_sent(unordered, sql)) > 1
    with pytest.raises(SettingError, match='"t" is stored by salary'):
        as_sent(ordered, sql)
