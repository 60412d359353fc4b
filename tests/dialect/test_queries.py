"""Functions that give rows, the names and types of a query's columns, and its clauses."""

import duckdb
import pytest

from tests.dialect.grammar import listed

ROWS = listed("""
    SELECT * FROM generate_series(1, 3) g
    SELECT g, g.g FROM generate_series(1, 3000000000, 1000000000) g
    SELECT g, n FROM generate_series(1, 3) g(n)
    SELECT * FROM generate_series(1, 3, 0)
    SELECT generate_series(1, 3, 0)
    SELECT * FROM generate_series(1.0, 3, 0.55)
    SELECT * FROM generate_series(5, 1, -2) WITH ORDINALITY t
    SELECT * FROM generate_series(2147483646, 2147483647)
    SELECT * FROM generate_series(1, (SELECT max(g) FROM edges))
    SELECT id, array_agg(x) FROM edges, generate_series(1, s) x GROUP BY id ORDER BY 1
    SELECT id, x FROM edges LEFT JOIN LATERAL generate_series(1, s) x ON true ORDER BY 1, 2
    SELECT * FROM generate_series('2024-01-31'::timestamp, '2024-05-01', '1 month') d
    SELECT * FROM jsonb_array_elements('[1, {"a": 2}]') e WHERE e->>'a' = '2'
    SELECT e, e.value, value, e->>'a' FROM jsonb_array_elements('[1, {"a": 2}]') e ORDER BY e
    SELECT e->>'a' AS e, count(*) FROM jsonb_array_elements('[{"a": 2, "b": 1}, {"a": 2}]') e GROUP BY e ORDER BY e
    SELECT id, json_object_agg(key, value) FROM edges, jsonb_each(obj::jsonb) e GROUP BY id ORDER BY id
    SELECT * FROM json_each_text('{"a": 1, "b": null}') WITH ORDINALITY t(k)
    SELECT (jsonb_each('{"a": 1, "b": [1]}')).*
    SELECT * FROM unnest(ARRAY[1, 2], ARRAY['a'])
    SELECT * FROM unnest(ARRAY[1, 2], ARRAY['a'], ARRAY[true], ARRAY[1.5]) WITH ORDINALITY t(a, b)
    SELECT unnest(ARRAY[[1, 2], [3, 4]]), generate_subscripts(ARRAY[[1, 2, 3], [4, 5, 6]], 2, true)
    SELECT t, x FROM unnest(ARRAY[1, 2]) t(x)
    SELECT * FROM ROWS FROM (generate_series(1, 3), unnest(ARRAY['a']), jsonb_each('{"a": 1}')) WITH ORDINALITY
    SELECT * FROM string_to_array('a,b', ',') AS parts
    SELECT * FROM CAST('1' AS int) c
    SELECT * FROM json_to_record('{"a": 1.50, "d": "2024-01-02"}') x(a numeric, d date)
    SELECT * FROM jsonb_to_recordset('[1]') AS t(a int)
    SELECT id, i, ints[i] FROM edges, generate_subscripts(ints, 1) i ORDER BY 1, 2
    SELECT generate_subscripts(ARRAY[4, 5, 6], 1, true), generate_subscripts(ARRAY[4], 2)
    SELECT generate_series(1, 2), generate_series(1, 3) * 2, unnest(ARRAY['a'])
    SELECT g, generate_series(1, count(*)) FROM edges GROUP BY g ORDER BY 1, 2
    """)
ROWS += (
    'SELECT * FROM jsonb_to_recordset(\'[{"a": 1, "b": "x", "c": [1]}, {"a": null, "c": "s"}]\') AS t(a int, b '
    "text, c jsonb)",
)
# A list's elements stay in their order, however DuckDB joins them to their row.
ROWS += listed("""
    SELECT id, jsonb_agg(e) FROM edges, jsonb_array_elements(items::jsonb) e WHERE e <> '1' GROUP BY id ORDER BY id
    SELECT id, array_agg(e) FROM edges LEFT JOIN LATERAL unnest(ints) e ON true GROUP BY id ORDER BY id
    SELECT id, array_agg(e) FROM edges, generate_series(s, g) e GROUP BY id ORDER BY id
    SELECT id, array_agg(i) FROM edges, unnest(ints || ints) WITH ORDINALITY e(v, i) GROUP BY id ORDER BY id
    SELECT id, e FROM edges, unnest(string_to_array(k || ' x', ' ')) e
    SELECT id, e.* FROM edges, unnest(ints) WITH ORDINALITY e
    """)
NAMES = listed("""
    VALUES (1, 'a'), (2, 'b') ORDER BY column1 DESC
    SELECT * FROM (VALUES (1, 'a')) v(x)
    WITH v AS (SELECT 1) VALUES (2) UNION ALL VALUES (3)
    SELECT * FROM (SELECT 1, 2, 3) t
    SELECT * FROM (SELECT a.id, b.id, a.g + 1, b.g + 1 FROM edges a JOIN edges b ON a.id = b.id) t ORDER BY 1
    WITH T(X) AS (SELECT 1) SELECT * FROM T
    SELECT (SELECT * FROM (SELECT 1 AS q) z)
    SELECT id, -g AS "G" FROM edges ORDER BY g, id
    SELECT id, g, -g AS "G" FROM edges ORDER BY g, id
    SELECT g % 2 AS "G", count(*) FROM edges GROUP BY "G" ORDER BY "G"
    SELECT DISTINCT ON (g) g % 2 AS "G", id FROM edges ORDER BY g, id
    SELECT id, (SELECT s::int8) FROM edges ORDER BY 1
    SELECT id, (SELECT x AS s FROM (VALUES (1), (2)) v(x) WHERE x = s) FROM edges ORDER BY 1
    SELECT count, (SELECT count(*) FROM edges WHERE g = count) FROM (SELECT 2 AS count) c
    SELECT (SELECT g + 1 AS z FROM edges GROUP BY z ORDER BY z LIMIT 1)
    SELECT id, l.* FROM edges, LATERAL (SELECT s + 1 AS s, s * 2 AS d) l ORDER BY 1
    """)
TYPES = listed("""
    SELECT NULL::json UNION ALL SELECT '{"a":  1}'
    SELECT f4 = ANY (SELECT 0.1), 16777217 IN (SELECT 16777216::real), f4 IN (SELECT f4) FROM edges ORDER BY id
    SELECT born FROM edges UNION SELECT '2024-1-5' ORDER BY 1
    SELECT '2' AS a UNION ALL SELECT 1.50 UNION ALL SELECT NULL ORDER BY 1
    SELECT '2' AS a UNION ALL SELECT '10' UNION ALL SELECT '2' UNION ALL SELECT 'x' ORDER BY 1
    (SELECT '2' AS a) UNION (SELECT 1) ORDER BY 1
    SELECT '{"a":1}' UNION SELECT '[]'::jsonb ORDER BY 1
    WITH RECURSIVE r(n, x) AS (SELECT 1, 1.0 UNION ALL SELECT n + 1, x * 1.05 FROM r WHERE n < 5) SELECT * FROM r
    WITH RECURSIVE r(n, x) AS (VALUES (1, 1.0) UNION ALL SELECT n + 1, x / 3 FROM r WHERE n < 5) SELECT * FROM r
    SELECT x, y FROM (SELECT 1 AS x, 2 AS y) a LEFT JOIN (SELECT 1::int8 AS x) b USING (x)
    """)
TYPES += (
    "WITH RECURSIVE r AS ((SELECT 1 AS n, 1::numeric AS x) UNION ALL (SELECT n + 1, x * 12345.5 FROM r WHERE n "
    "< 15)) SELECT * FROM r",
)
CLAUSES = listed("""
    SELECT * FROM (SELECT k, id, s FROM edges) a FULL JOIN (SELECT g, id, s FROM edges) AS b USING (id) ORDER BY id
    SELECT -g AS g FROM edges ORDER BY g FETCH FIRST 3 ROWS WITH TIES
    SELECT id FROM edges ORDER BY id LIMIT 2 FOR SHARE OF edges SKIP LOCKED
    SELECT id, (g, s) < ANY (SELECT s, g FROM edges WHERE id < 9) FROM edges ORDER BY 1
    SELECT id, (g, s) NOT IN (SELECT s, g FROM edges WHERE id < 9) FROM edges ORDER BY 1
    SELECT id, (g, s) = (SELECT s, g FROM edges WHERE id = 9) FROM edges ORDER BY 1
    SELECT id, word ~ ANY (SELECT 'a') FROM edges ORDER BY 1
    SELECT count(a.*), count(a) FROM edges b LEFT JOIN (SELECT 1 AS x) a ON x = b.id
    SELECT count(*) FROM edges b LEFT JOIN (SELECT 1 AS x) a ON x = b.id WHERE a IS NULL
    SELECT g, count(*) FROM (SELECT g, s FROM edges) e WHERE e IS NOT NULL GROUP BY g ORDER BY g
    """)
CLAUSES += (
    "SELECT * FROM (SELECT k, id FROM edges) a JOIN (SELECT g, id FROM edges) b USING (id) JOIN (SELECT 1 AS "
    "id, 2 AS g) c USING (g) ORDER BY 2",
    "SELECT * FROM (SELECT k, id FROM edges) a JOIN (SELECT g, id FROM edges) b USING (id) JOIN (SELECT 1 AS "
    "id) c ON true ORDER BY 1",
    "SELECT * FROM (SELECT id FROM edges) a JOIN (SELECT id FROM edges) b USING (id) LEFT JOIN "
    "generate_series(1, 3) c(id) USING (id) ORDER BY 1",
)


@pytest.fixture
def ours(both):
    with both.deployment.connect("ana") as connection:
        yield connection


@pytest.mark.parametrize("sql", [*ROWS, *NAMES, *TYPES, *CLAUSES])
def test_queries(agree, sql):
    agree(sql)


@pytest.mark.parametrize(
    ("sql", "state", "words"),
    [
        ('SELECT "a" FROM (SELECT 1 AS "A", 2 AS "a") t', "0A000", "only in case"),
        ('SELECT "K" FROM (SELECT *, upper(k) AS "K" FROM edges) t', "0A000", "only in case"),
        ("SELECT g FROM edges GROUP BY DISTINCT ROLLUP (g), g", "0A000", "GROUPING SETS"),
        ("SELECT DISTINCT g FROM edges ORDER BY g FETCH FIRST ROW WITH TIES", "0A000", "rank()"),
        ("SELECT generate_series(0, 1e9, 0.5) LIMIT 1", "54000", "10,000,000"),
    ],
)
def test_refusals(refuses, sql, state, words):
    refuses(sql, state, words)


@pytest.mark.parametrize("other", ["2::int2", "1.50", "'a'", "$1", "NULL"])
def test_a_parameter_in_a_union_takes_the_other_type(agree, ours, other):
    sql = f"SELECT 1 AS n, $1 AS v UNION ALL SELECT 2, {other} ORDER BY 1"
    answer = agree(sql, parameters=["007"])
    ours.pgconn.prepare(b"", sql.encode())
    assert ours.pgconn.describe_prepared(b"").ftype(1) == answer.oids[1]
    assert ours.pgconn.exec_prepared(b"", [b"007"]).get_value(0, 1).decode() == answer.rows[0][1]


def test_a_series_in_from_is_not_built_whole(ours):
    assert ours.execute("SELECT * FROM generate_series(1, 1e15::int8) LIMIT 2").fetchall() == [(1,), (2,)]


@pytest.mark.parametrize(
    "sql",
    listed("""
        SELECT unnest(generate_series(1, 2)), unnest(range(2)), list_sum(generate_series(1, 3))
        FROM unnest(generate_series(1, 2)) t(x), generate_series(1), repeat('a', 1) ORDER BY ALL
        SELECT t.unnest.a FROM unnest([{'a': 1}]) t
        SELECT unnest([[1], [2, 3]]), unnest([[1], [2]], recursive := true)
        FROM t: generate_series(1, 2) SELECT t.generate_series
        FROM VALUES (1), (2) t(a)
        SELECT * FROM (SELECT 1 AS a, 2 AS b) l SEMI JOIN (SELECT 2 AS b) r USING (b)
        SELECT 'Total' AS a UNION ALL SELECT 1 ORDER BY 1
        SELECT 1 AS "Total" ORDER BY total
        SELECT '1' AS a UNION ALL BY NAME SELECT '2' AS b ORDER BY a
        """),
)
def test_duckdbs_additions_keep_their_meaning(ours, sql):
    assert ours.execute(sql).fetchall() == duckdb.connect().sql(sql).fetchall()
