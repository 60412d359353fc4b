"""How statements are read: precedence, DuckDB's additions, limits, and the functions that are only the server's."""

import duckdb
import psycopg
import pytest

from tests.dialect.cases import Statement
from tests.dialect.judge import Answer


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT -2 ^ 2, 2 ^ 3 ^ 2, - 2::int8 * 3, 1 + 2 << 1, 'a' || 1 + 2, 7 - -2, 1<-1, 2 * 3 % 4, 1 # 3 & 2",
        "SELECT NOT 1 = 2 IS TRUE, 1 BETWEEN 0 AND 2 AND true, 1 = 1 IS DISTINCT FROM false, 'a' || 'b' LIKE 'ab'",
        "SELECT -2147483648, -9223372036854775808, 9223372036854775808, 1e3, 1.e-2, .5, 5., 1.0e40, -0.0",
        "SELECT 'a'\n'b', $$it's$$, $q$a$$b$q$, E'\\u00e9\\n', N'x' || '', /* a /* nested */ comment */ 1 -- 2",
        'SELECT 1 total, 2 AS from, 3 AS Mixed, 4 "Kept", (SELECT 5 AS inner_name), CASE WHEN true THEN 6 END',
        "SELECT double precision '1.5', numeric(4, 1) '1.25', timestamp with time zone '2024-01-01', dec '1.50'",
        "SELECT 1::float(24) / 3, 1::float / 3, '{1}'::int ARRAY, CAST('ab' AS national character varying(1))",
        "SELECT g / 2, count(*) FROM edges GROUP BY g / 2 HAVING g / 2 > 0 ORDER BY g / 2 LIMIT 5 / 2 OFFSET 1 / 2",
        "SELECT (SELECT g / 2), count(*) FROM edges WHERE g IS NOT NULL GROUP BY g ORDER BY g",
        "SELECT a.id FROM (edges a JOIN edges b ON a.id / 8 = b.id) WHERE b.id = 1 ORDER BY a.id USING >",
        "((SELECT 7 / 2) UNION (SELECT 9 / 2)) ORDER BY 1 FETCH FIRST (3 / 2) ROWS ONLY",
        "SELECT ((SELECT 7) / 2), ((SELECT 7 / 2)), (SELECT 3) BETWEEN (SELECT 1) AND 7 / 2",
        "SELECT count(*) OVER (ORDER BY id ROWS BETWEEN 3 / 2 PRECEDING AND 1 / 2 FOLLOWING) FROM edges ORDER BY id",
        "SELECT count(*) FROM (VALUES (1.5), (1.50), (2)) t(x) WHERE x <> 1.5 OR x = 1.500 GROUP BY x HAVING x > 1.5",
        "SELECT count(DISTINCT x), count(*) FROM (VALUES (1.5), (1.50), (3/2.0)) t(x) JOIN (SELECT 1.5) u(x) USING (x)",
    ],
)
def test_syntax(agree, sql):
    agree(sql)


@pytest.fixture
def ours(both):
    with both.deployment.connect("ana") as connection:
        yield connection


ADDITIONS = [
    "FROM (VALUES (7, 2)) t(a, b) SELECT a // b, 2 ** 3, a == 7",
    "SELECT total: 1 + 2, total * 2 AS twice",
    "SELECT * EXCLUDE (b) REPLACE (a + 1 AS a) FROM (VALUES (1, 2, 3)) t(a, b, c)",
    "SELECT * RENAME (a AS x), max(COLUMNS('a|b')) OVER () + 1 FROM (VALUES (1, 2)) t(a, b)",
    "SELECT * LIKE 'a%' FROM (VALUES (1, 2)) t(ab, b)",
    "SELECT coalesce(*COLUMNS(*)) FROM (VALUES (NULL, 2)) t(a, b)",
    "SELECT a, sum(b) AS s FROM (VALUES (1, 2), (1, 3), (2, 4)) t(a, b) GROUP BY ALL ORDER BY ALL",
    "FROM (VALUES (1), (2)) t(a) QUALIFY row_number() OVER (ORDER BY a DESC) = 1",
    "PIVOT (FROM (VALUES ('a', 1), ('b', 2), ('a', 3)) t(k, v)) ON k USING sum(v)",
    "FROM (VALUES ('a', 1), ('b', 2)) t(k, v) PIVOT (sum(v) FOR k IN ('a', 'b'))",
    "UNPIVOT (SELECT 1 AS a, 2 AS b) ON COLUMNS(*) INTO NAME k VALUE v",
    "SELECT list_transform([1, 2], lambda x, i: x * i + 1), [x + 1 FOR x IN [1, 2, 3] IF x > 1], 2 IN [1, 2]",
    "SELECT list_transform([1, 2], lambda x: list_filter([1, 2, 3], lambda y: y BETWEEN x + 1 AND abs(x * 2)))[2][1]",
    "SELECT {'a': 1 + 1, b: [3]}.a, ({'a': 1}).a, {'a': 5}['a'], MAP {'k': 2}['k'], struct_pack(n := 2 * 2).n",
    "SELECT s.* FROM (SELECT {'a': 1, 'b': 2} AS s)",
    "SELECT ('a').upper().concat('b'), 'hello'[2:3], [1, 2, 3, 4][1:4:2], TRY_CAST('x' AS INTEGER)",
    "SELECT TRY_CAST('1.5' AS int), TRY_CAST('[1]' AS int[]), TRY_CAST('x' AS date), TRY_CAST(2.5 AS int), 7.5 // 2",
    "SELECT extract(year FROM d) // 10, date_part('month', d) // 2 FROM (SELECT DATE '1982-05-01' AS d)",
    "SELECT y // 10 FROM (SELECT extract(year FROM DATE '1982-05-01') AS y)",
    "SELECT 1_000 + 1, TRY(1 // 0)",
    "SELECT DATE '2024-01-31' + INTERVAL 1 MONTH, DATE '2024-01-01' + INTERVAL (1 + 1) DAYS, INTERVAL '2' WEEKS",
    "SELECT 200::UTINYINT + 1, hash(1) % 9 >= 0, 1::HUGEINT << 70, TRY_CAST('[1]' AS INT[]), 'a'::ENUM('a', 'b') = 'a'",
    "SELECT count(*) FROM range(10) a(i) ASOF JOIN range(3) b(j) ON i >= j + 1",
    "SELECT count(*) FROM (FROM range(100) LIMIT 10%), (FROM range(100) USING SAMPLE 3)",
    "SELECT 1 AS a UNION ALL BY NAME SELECT 2 AS b ORDER BY a",
    "SELECT #1 + 1, FROM (SELECT 1)",
]


@pytest.mark.parametrize("sql", ADDITIONS)
def test_duckdbs_additions_keep_their_meaning(ours, sql):
    assert ours.execute(sql).fetchall() == duckdb.connect().sql(sql).fetchall()


def test_definitions_and_changes_have_postgresqls_meaning_too(both):
    for sql in [
        "CREATE TEMP TABLE t (a int DEFAULT 7 / 2 NOT NULL, b numeric, c int CHECK (c / 2 < 2))",
        "INSERT INTO t (b, c) VALUES (1 / 3.0, 3), (1.50, 1 / 2) RETURNING a / 2, b, c",
        "UPDATE t SET a = a / 2, b = b / 4 WHERE c / 2 = 1 RETURNING *",
        "CREATE TEMP VIEW v AS SELECT a / 2 AS half, b FROM t",
        "DELETE FROM t USING (SELECT 1 AS one) u WHERE a / 2 = one RETURNING b",
        "SELECT * FROM v",
        "PREPARE p(numeric, int) AS SELECT $1 / $2, $2 / 2",
        "EXECUTE p(1.504, 7 / 2)",
        "DEALLOCATE p",
        "DROP VIEW v",
        "DROP TABLE t",
    ]:
        theirs, ours = both.theirs.ask(Statement(sql)), both.ours.ask(Statement(sql))
        assert isinstance(theirs, Answer)
        assert ours == theirs, sql


def test_a_macro_is_bound_by_the_types_of_each_call(ours):
    ours.execute("CREATE TEMP MACRO half(x) AS x / 2")
    assert ours.execute("SELECT half(7), half(7.0)::text, half(7::float8)").fetchone() == (3, "3.5000000000000000", 3.5)


def test_a_volatile_argument_is_evaluated_once(ours):
    ours.execute("CREATE TEMP SEQUENCE s")
    assert ours.execute("SELECT nextval('s') BETWEEN 1 AND 1, nullif(nextval('s'), 3)").fetchone() == (True, 2)


@pytest.mark.parametrize(
    "expression",
    [
        "(" * 5000 + "1" + ")" * 5000,
        " + ".join(["1"] * 5000),
        "1" + "::int" * 5000,
        "CASE " * 40 + "1" + " WHEN 1 THEN 1 WHEN 2 THEN 2 END" * 40,
    ],
    ids=["brackets", "operators", "casts", "repeated operands"],
)
def test_nesting_has_a_limit(refuses, expression):
    refuses(f"SELECT {expression}", "54001", "nested too deeply")


def test_below_the_limit_it_is_answered(agree):
    agree(f"SELECT {' + '.join(['id'] * 300)}, {'nullif(' * 60 + 'id' + ', 0)' * 60} FROM edges ORDER BY id")
    agree(f"SELECT count(*) FROM edges WHERE {' OR '.join(f'id = {number}' for number in range(20, 3000))}")


@pytest.mark.parametrize(
    "call",
    [
        "_pg_hold('+', id, 1)",
        "_pg_hold(id)",
        "_pg_argument(1, 0)",
        "_pg_call(_pg_hold('+', id, 1), _pg_argument(3, 0))",
        "_pg_call(_pg_hold('+', id, 1), (SELECT _pg_argument(1, 0)))",
        "_pg_run('/(int8, int8)', 'a', 'b')",
        "_pg_run('/(int8, int8)', 1::int8)",
        "_pg_run('none')",
        "_pg_sort_key(id)",
    ],
)
def test_the_functions_of_typed_calls_are_only_the_servers(ours, call):
    with pytest.raises(psycopg.Error, match="only for the server's own use"):
        ours.execute(f"SELECT {call} FROM edges")


def test_an_argument_does_not_outlast_its_statement(ours):
    ours.execute("PREPARE left_over AS SELECT _pg_hold('+', id, 1) FROM edges")
    with pytest.raises(psycopg.Error, match="only for the server's own use"):
        ours.execute("SELECT _pg_argument(1, 0) FROM edges")


def test_an_error_does_not_show_the_translation(both):
    refusal = both.ours.ask(Statement("SELECT id + 1, missing / 2 FROM edges"))
    assert (refusal.state, "_pg_" in refusal.message) == ("42703", False)
