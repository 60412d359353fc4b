"""What the owner's SQL may not say, and how its ties are broken."""

import random
import re

import pytest

from duckseal.base.settings_models import TablePlace
from duckseal.base.toml_files import SettingError
from duckseal.dataset.schema import Schema
from duckseal.dataset.table import Table
from duckseal.owner.policy import roles
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.resolved import ResolvedParameter
from duckseal.owner.policy.sql.checker import Checker
from duckseal.owner.policy.sql.function_ties import COLLECTING
from duckseal.owner.policy.sql.memory import ColumnMemory
from tests.harness.views import deploy_with, engine_with_meaning, store_dataset, unlock

PEOPLE = {"id": "BIGINT", "email": "VARCHAR", "region": "VARCHAR", "age": "INTEGER", "pay": "DOUBLE"}
PEOPLE |= {"born": "DATE", "tags": "VARCHAR[]", "home": "STRUCT(street VARCHAR, city VARCHAR)"}
LOGINS = {"person": "BIGINT", "user": "VARCHAR", "mail": "VARCHAR"}


@pytest.fixture(scope="module")
def resolve():
    tables = {name: Table(name, Schema(types), {}, ()) for name, types in (("people", PEOPLE), ("logins", LOGINS))}
    checker = Checker(tables, ColumnMemory())

    def resolved(sql, *, is_view=False, **settings):
        declared = {name: {"type": kind} for name, kind in (("v", "VARCHAR"), ("n", "INTEGER")) if f"${name}" in sql}
        role = {"views": {"q": sql}} if is_view else {"queries": {"q": {"sql": sql, "parameters": declared}}}
        (definition,) = roles.read(role | settings, TablePlace("policy"), Mistakes(None)).definitions
        return checker.resolve(definition)

    return resolved


MANY = ", ".join(f"'{n}'" for n in range(25))
# With a parameter at {}, each gives its pseudonym. With a constant there, and the parameter elsewhere, it does not.
WAYS = [
    "SELECT pseudonym(x) AS p FROM (SELECT {} AS x, $n AS n FROM people)",
    "WITH a AS (SELECT {} AS x, $n AS n), b AS MATERIALIZED (FROM a) SELECT pseudonym(b.x) AS p FROM a, b",
    "SELECT pseudonym(x) AS p FROM people JOIN (SELECT {} AS x, $n AS n) ON age > n",
    "SELECT pseudonym(x) AS p FROM (SELECT $n AS n) POSITIONAL JOIN (SELECT {} AS x)",
    "SELECT pseudonym(x) AS p FROM people ASOF JOIN (SELECT {} AS x, $n AS n) ON age >= n",
    "SELECT pseudonym(x) AS p FROM people, LATERAL (SELECT email || {} AS x) WHERE age = $n",
    "SELECT pseudonym(x) AS p FROM (SELECT CASE WHEN id = 1 THEN {} ELSE email END AS x FROM people WHERE age = $n)",
    "SELECT pseudonym(x) AS p FROM (SELECT nullif({}, email) AS x FROM people LIMIT $n)",
    "SELECT list_transform(l, lambda x: pseudonym(x)) AS p FROM (SELECT [{}, email] AS l, $n FROM people)",
    "SELECT [pseudonym(t || x) FOR t IN tags] AS p FROM (SELECT {} AS x, tags, $n FROM people)",
    "SELECT x.pseudonym() AS p FROM (SELECT {} AS x, $n)",
    "SELECT pseudonym(COLUMNS('x')) FROM (SELECT {} AS x, $n AS n)",
    "SELECT pseudonym(s.x) AS p FROM (SELECT struct_pack(x := {}) AS s, $n)",
    "SELECT pseudonym(r) AS p FROM (SELECT {} AS x) r, (SELECT $n)",
    "SELECT pseudonym(max(x)) AS p FROM (SELECT {} AS x, age FROM people) GROUP BY ROLLUP (age) HAVING age > $n",
    "SELECT pseudonym(y) AS p FROM (SELECT lag(x) OVER (ORDER BY age + $n) AS y "
    "FROM (SELECT {} || email AS x, age FROM people))",
    "SELECT pseudonym(y) AS p FROM (SELECT unnest([{}, email]) AS y, $n FROM people)",
    "SELECT pseudonym(y) AS p FROM people, unnest([{}, email]) u(y) WHERE age = $n",
    "SELECT (SELECT pseudonym(x)) AS p FROM (SELECT {} || email AS x, $n FROM people)",
    "SELECT pseudonym((SELECT {})) AS p FROM people WHERE age = $n",
    "SELECT pseudonym(x) AS p FROM (SELECT email AS x, $n FROM people UNION ALL SELECT {} || mail, 1 FROM logins)",
    "WITH RECURSIVE r(a, b, c) AS (SELECT email, email, {} || email FROM people WHERE age = $n "
    "UNION SELECT b, c, c FROM r) SELECT pseudonym(a) AS p FROM r",
    'SELECT pseudonym("3") AS p FROM (PIVOT (SELECT region, {} AS x, $n AS n FROM people) '
    "ON region IN ('3', '4') USING first(x))",
    "SELECT pseudonym(email) AS p FROM people WHERE email = {} AND age = $n",
    "SELECT pseudonym(lower(email)) AS p, email LIKE {} AS hit FROM people WHERE age = $n",
    "SELECT pseudonym(email) AS p FROM people WHERE email IN (SELECT {} || mail FROM logins) AND age = $n",
    "SELECT pseudonym(email) AS p FROM people JOIN logins ON email = mail WHERE mail = {} OR age = $n",
    "SELECT pseudonym(email) AS p FROM people WHERE EXISTS (FROM logins WHERE email > {}) AND age = $n",
    "SELECT p FROM (SELECT pseudonym(email) AS p, email, $n FROM people) ORDER BY levenshtein(email, {}) LIMIT 1",
    "SELECT pseudonym(email) AS p FROM people WHERE list_contains([{}], email) AND age = $n",
    "SELECT pseudonym(email) AS p FROM people WHERE email ~ {} AND age = $n",
    "SELECT pseudonym(email) AS p FROM people WHERE email = ANY (ARRAY[{}]) AND age = $n",
    "SELECT pseudonym(email) AS p FROM people WHERE to_jsonb(email) @> to_jsonb({}::text) AND age = $n",
    "SELECT pseudonym(email) AS p FROM people WHERE (SELECT email) BETWEEN {} AND 'z' AND age = $n",
    "SELECT pseudonym(nullif((SELECT {} || ''), email)) AS p FROM people WHERE age = $n",
    "SELECT pseudonym(to_char(pay, {})) AS p FROM people WHERE age = $n",
    "SELECT pseudonym(regexp_replace(email, '.*', {})) AS p FROM people WHERE age = $n",
    "SELECT pseudonym(jsonb_build_object('k', {}::text) ->> 'k') AS p FROM people WHERE age = $n",
]


@pytest.mark.parametrize("sql", WAYS)
def test_a_parameter_is_followed_to_pseudonym(resolve, sql):
    with pytest.raises(SettingError, match=r"pseudonym\(\) of .* reverse pseudonyms"):
        resolve(sql.format("$v"))
    assert resolve(sql.format("'constant'")).parameters == [ResolvedParameter("n", "INTEGER")]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT $v AS x, pseudonym(x) AS p",
        "SELECT pseudonym(home.street) AS p FROM people WHERE home.STREET = $v",
        "SELECT pseudonym(home.street) AS p FROM people WHERE home::VARCHAR LIKE $v",
        "SELECT pseudonym(s.a) AS p FROM (SELECT {'a': email, 'b': email} AS s FROM people) WHERE s.b = $v",
        "SELECT pseudonym(x) AS p FROM (VALUES ('a'), ($v)) t(x)",
        "SELECT pseudonym(x) AS p FROM unnest([$v]) t(x)",
        "SELECT pseudonym(value) AS p FROM json_each($v::json)",
        "SELECT pseudonym(value) AS p FROM main.json_each($v)",
        "SELECT pseudonym(w) AS p FROM people, regexp_split_to_table(email, $v) w",
        "SELECT pseudonym(range) AS p FROM range($n)",
        "SELECT pseudonym(x) AS p FROM generate_series(1, $n) x",
        "SELECT pseudonym(x) AS p FROM generate_series(1, 999) x LIMIT 1 OFFSET $n",
        "SELECT pseudonym(x) AS p FROM (SELECT generate_series(pay::numeric, 9) AS x FROM people) ORDER BY x LIMIT $n",
        "SELECT pseudonym(avg(age)) AS p FROM (FROM people ORDER BY id LIMIT $n)",
        "SELECT pseudonym(percentile_disc($n / 100.0) WITHIN GROUP (ORDER BY email)) AS p FROM people",
        "SELECT pseudonym(range) AS p FROM range(1000) LIMIT 1 OFFSET $n",
        "SELECT pseudonym(id) AS p FROM people JOIN range($n, $n + 1) ON id = range",
        "SELECT pseudonym(count(*)) AS p FROM (FROM people LIMIT $n)",
        "SELECT pseudonym(x) AS p FROM (SELECT email AS x FROM people INTERSECT SELECT $v)",
        "SELECT pseudonym(x) AS p FROM (SELECT strftime(born, $v) AS x FROM people)",
        "SELECT pseudonym(x) AS p FROM (SELECT string_agg('', $v) AS x FROM people)",
        "WITH RECURSIVE r(i) AS (SELECT 0 UNION SELECT i + 1 FROM r WHERE i < $n) SELECT pseudonym(i) AS p FROM r",
        f'SELECT pseudonym("3") AS p FROM (PIVOT (SELECT region, $v AS x FROM people) '
        f"ON region IN ({MANY}) USING max(x))",
    ],
)
def test_a_caller_cannot_steer_pseudonym_in_other_ways(resolve, sql):
    with pytest.raises(SettingError, match="reverse pseudonyms"):
        resolve(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT age FROM people WHERE pseudonym(email) = $v",
        "SELECT pseudonym(home.street) AS p FROM people WHERE home.city = $v",
        "SELECT id FROM people WHERE list_contains(list_transform(tags, lambda t: pseudonym(t)), $v)",
        "SELECT pseudonym(email) AS p, count(*) AS n FROM people JOIN logins ON id = person WHERE region = $v "
        "AND email IS NOT NULL GROUP BY email HAVING count(DISTINCT email) >= $n ORDER BY n DESC LIMIT $n",
        "SELECT pseudonym(any_value(email)) AS p, sum(pay) FILTER (age > $n) AS s FROM people GROUP BY id",
        "SELECT CASE $n WHEN 1 THEN pseudonym(email) WHEN 2 THEN region END AS p FROM people",
        "SELECT age // 10 * 10 AS a, age::DOUBLE / 10 AS b, pay / 2 AS c, age / 2.0 AS d FROM people",
        "SELECT pay / age AS a, (born - born) * INTERVAL 1 DAY / 2 AS b FROM people GROUP BY people.pay / age, born",
        "SELECT sum(pay) OVER (ORDER BY pay / 2) AS a, age / 2.0 AS b, b + 1 AS c, fdiv(age, 2) AS d FROM people",
        "SELECT pseudonym(nullif(lower(upper(trim(email))), (SELECT ''))) AS p FROM people WHERE age / 10 = $n",
        "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY x) AS m FROM (SELECT id x FROM people UNION ALL SELECT 1)",
        "SELECT id, n FROM people, generate_series(1, age) n ORDER BY n, id LIMIT 5",
        "SELECT pseudonym(email) p, (SELECT sum(person) FROM logins WHERE mail = region) s FROM people WHERE id = $n",
        "SELECT age / 10 * 10 AS a, trunc(pay / 10) * 10 AS b, pay / 12 * 100 AS c FROM people",
        "SELECT user, l.user AS again, 'current_user' AS text FROM logins l",
        "SELECT id FROM people WHERE born < current_date AND now() > born",
    ],
)
def test_harmless_sql_checks(resolve, sql):
    assert resolve(sql).tables


@pytest.mark.parametrize(
    ("selected", "message"),
    [
        *((each, "no bands") for each in ("pay / 10 * 10", "5 * (extract(year FROM born) / 5)", "sum(id) / 9 * 9")),
        *((each, "unsigned integer") for each in ("hash(id) / 10", "list_transform([hash(id)], lambda x: x / 10)")),
        *((each, r"trunc\(a / b\)") for each in ("pay // 10", "age // 2.5", "divide(pay, 10)", "(age / 2.0) // 10")),
        *(
            (each, "does not tell of the analyst")
            for each in (
                *("current_user", "CURRENT_ROLE", "session_user", "user", "system.main.current_user()"),
                *("current_schema", "current_setting('TimeZone')", "getvariable('x')", "pg_has_role('hr', 'member')"),
            )
        ),
        *((each, "frozen_clock") for each in ("now()", "current_date - born", "age(born)", "localtimestamp")),
        *((each, "frozen_clock") for each in ("current_timestamp(0)", "'today'::date", "main.age(born)", "localtime")),
        ("stats(pay)", "rows that the SQL leaves out"),
        ("regexp_replace(email, '\bx', '')", "control character"),
        ("DISTINCT region FROM people ORDER BY pay --", "Use GROUP BY"),
        ("list(id) FROM (FROM people ORDER BY pay) --", "Put an ORDER BY in the call"),
        ("row_number() OVER (PARTITION BY age) FROM (FROM people ORDER BY pay) --", "Put an ORDER BY in its OVER"),
        ("id FROM (FROM people ORDER BY pay) LIMIT 3 --", "Put the ORDER BY beside it"),
    ],
)
def test_sql_that_would_mislead_is_refused(resolve, selected, message):
    with pytest.raises(SettingError, match=message):
        resolve(f"SELECT {selected} AS x FROM people", is_view=True)


def test_a_role_can_accept_the_time_of_a_load(resolve):
    assert resolve("SELECT current_date AS day", is_view=True, frozen_clock=True).columns == [("day", "DATE")]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT id FROM people ORDER BY region DESC", [1, 3, 5, 0, 2, 4]),
        ("SELECT id FROM people ORDER BY region DESC LIMIT 2 OFFSET 2; -- page", [5, 0]),
        ("SELECT id FROM people LIMIT 2", [0, 1]),
        ("SELECT id FROM (VALUES (1)) v, (SELECT id FROM people ORDER BY age LIMIT 1)", [0]),
        ("SELECT list(id) || list(-id) FROM people WHERE id < 3", [[0, 1, 2, 0, -1, -2]]),
        ("SELECT id FROM (FROM people ORDER BY region DESC) QUALIFY row_number() OVER () = 2", [3]),
        ("SELECT id FROM people QUALIFY row_number() OVER () = 3", [2]),
        ("(SELECT id FROM people ORDER BY region LIMIT 2) ORDER BY id DESC", [2, 0]),
        ("SELECT DISTINCT id FROM people WHERE now() > DATE '2000-01-01' ORDER BY id % 2", [0, 2, 4, 1, 3, 5]),
        ("SELECT id FROM people QUALIFY row_number() OVER (PARTITION BY region ORDER BY age) = 1 ORDER BY 1", [0, 1]),
        ("SELECT id FROM (SELECT *, row_number() OVER (ORDER BY age) AS n FROM people) WHERE n = 2", [1]),
        (
            "SELECT sum(id) OVER w FROM people WINDOW w AS (ORDER BY age ROWS 1 PRECEDING) ORDER BY 1",
            [0, 1, 3, 5, 7, 9],
        ),
        ("SELECT rank() OVER (ORDER BY region), id FROM people ORDER BY 1", [1, 1, 1, 4, 4, 4]),
        ("SELECT string_agg(id, '' ORDER BY region), mode() WITHIN GROUP (ORDER BY age) FROM people", ["024135"]),
        ("SELECT string_agg(id::text, '') FROM people", ["012345"]),
        ("SELECT json_agg(id ORDER BY region)::text FROM people", ["[0, 2, 4, 1, 3, 5]"]),
        ("SELECT json_object_agg(id, age)::text FROM people WHERE id < 2", ['{ "0" : 30, "1" : 30 }']),
        ("SELECT array_agg(id + 1) FILTER (id > 2) FROM people", [[4, 5, 6]]),
        (
            "FROM (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY pay) m, list(id) l FROM people) SELECT l, m",
            [[*range(6)]],
        ),
        ("SELECT id FROM people ORDER BY age / 7.0 LIMIT 2", [0, 1]),
        ("SELECT id FROM people ORDER BY ALL DESC LIMIT 2", [5, 4]),
        ("SELECT DISTINCT ON (region) id FROM people ORDER BY region", [0, 1]),
        ("SELECT id FROM (SELECT pay, * EXCLUDE (pay) FROM people ORDER BY region LIMIT 2) ORDER BY id", [0, 2]),
        (
            "WITH t AS (SELECT id FROM people ORDER BY age LIMIT 2), unused AS (FROM people LIMIT 1) "
            "SELECT sum(id) FROM t",
            [1],
        ),
        ("SELECT id, age FROM people UNION ALL SELECT id + 6, age FROM people ORDER BY age LIMIT 3", [0, 1, 2]),
        (
            "SELECT (SELECT id FROM people WHERE region = o.region ORDER BY age LIMIT 1) FROM people o ORDER BY 1",
            [0, 0, 0, 1, 1, 1],
        ),
    ],
)
def test_an_answer_does_not_depend_on_hidden_values_or_the_order_of_rows(resolve, sql, expected):
    sent, chance, engine = resolve(sql).sql, random.Random(1), engine_with_meaning()
    engine.execute(f"CREATE TABLE people ({', '.join(map(' '.join, PEOPLE.items()))})")
    for _ in range(4):
        rows = ", ".join(f"({n}, '{'ns'[n % 2]}', 30, {chance.random()})" for n in chance.sample(range(6), 6))
        engine.execute(f"DELETE FROM people; INSERT INTO people (id, region, age, pay) VALUES {rows}")
        assert [row[0] for row in engine.execute(sent).fetchall()] == expected


def test_each_aggregate_of_the_servers_own_gathers_values_or_ignores_their_order():
    listed = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'"
    own = {name for (name,) in engine_with_meaning().execute(f"{listed} AND function_name ^@ '_pg_'").fetchall()}
    of_numbers = r"_pg_(sum|avg|corr|(var|stddev|covar|regr)\w*)"
    assert {name for name in own if not re.fullmatch(of_numbers, name)} == own.intersection(COLLECTING) != set()


@pytest.mark.parametrize(
    ("sql", "names"),
    [
        (
            "SELECT region AS Area, count(*), max(age) + 1 FROM people GROUP BY 1",
            ["Area", "count_star()", "(max(age) + 1)"],
        ),
        ("FROM (SELECT sum(age), sum(pay), 1 Mixed FROM people)", ["sum(age)", "sum(pay)", "Mixed"]),
        ("SELECT ID, to_char(pay, '9') AS Pay, upper(region) FROM people", ["id", "Pay", "upper(region)"]),
        ("FROM (SELECT to_char(pay, '9') Pay, id::text FROM people) WHERE id > ''", ["Pay", "CAST(id AS text)"]),
    ],
)
def test_columns_are_named_as_they_are_written(resolve, sql, names):
    assert [name for name, _ in resolve(sql).columns] == names


@pytest.mark.parametrize(
    "wrong", ["nothing / 2", "email + 1", "nothing(age)", "pay // 2", "now()", "1 +* )", "to_jsonb(age) / 2", "$x"]
)
def test_a_mistake_is_found_on_its_line(resolve, wrong):
    sql = f"SELECT age / 2 AS a, -- é\n CASE age WHEN 1 THEN 2\n END AS b,\n {wrong} AS c,\n age / 2 AS d\nFROM people"
    with pytest.raises(SettingError) as refusal:
        resolve(sql, is_view=True)
    assert (refusal.value.offset, "_pg_" in str(refusal.value), "SQLSTATE" in str(refusal.value)) == (3, False, False)


def test_a_server_breaks_ties():
    store_dataset()
    sql = "SELECT -id AS n FROM customers ORDER BY region LIMIT"
    roles = f'[roles.a]\nviews.v = "{sql} 2"\nqueries.q = {{ sql = "{sql} $n", parameters.n.type = "INTEGER" }}'
    with deploy_with(roles).running() as server:
        unlock(server)
        role = server.connect("a")
        assert role.execute("FROM q(2)").fetchall() == role.execute("FROM v").fetchall() == [(-98,), (-96,)]


def test_a_plan_may_hold_a_nan(resolve):
    assert resolve("SELECT id FROM people WHERE pay < ({'a': 'nan'::DOUBLE, 'b': 1}).b").tables == ["people"]
