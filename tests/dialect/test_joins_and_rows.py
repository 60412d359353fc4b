"""The columns that `*` has after a join, whole rows and records, samples, and which query a name belongs to."""

import psycopg
import pytest

from tests.dialect.grammar import listed

X, Y, Z = "(SELECT 1 a, 2 b) x", "(SELECT 3 c, 2 b) y", "(SELECT 4 d, 3 c) z"
STARS = listed(f"""
    SELECT * FROM {X} JOIN {Y} USING (b) JOIN {Z} USING (c) JOIN (SELECT 5 e, 4 d, 9 b) w USING (d) ORDER BY 1
    SELECT * FROM {X} FULL JOIN {Y} USING (b) FULL JOIN {Z} USING (c) CROSS JOIN (SELECT 1 q) v, (SELECT 2 r) u
    SELECT * FROM (SELECT 0 q) o JOIN {X} ON true RIGHT JOIN (SELECT 3 c, 5 b) y USING (b)
    SELECT * FROM (({X} JOIN {Y} USING (b)) JOIN {Z} USING (c))
    SELECT * FROM {X} JOIN unnest(ARRAY[2]) WITH ORDINALITY u(b, n) USING (b)
    SELECT EXISTS (SELECT * FROM {X} NATURAL JOIN {Y})
    """)
RECORDS = listed("""
    SELECT t, t::text, (t.*)::text AS t, concat(t) FROM (SELECT 1 a, 'x y' b, NULL::int c, 1.50 d, ARRAY[true] e) t
    SELECT b, md5(b::text) FROM (SELECT 1 x) a LEFT JOIN (SELECT 2 y) b ON false
    SELECT json_agg(b) FROM (SELECT 1) o, ((SELECT 1 x) a LEFT JOIN (SELECT 2 y) b ON false)
    SELECT json_agg(a) FROM ((SELECT 1 x) a CROSS JOIN (SELECT 1) o) RIGHT JOIN (SELECT 2 y) b ON false
    SELECT to_json(s), s.* FROM edges e LEFT JOIN LATERAL (SELECT e.id WHERE e.g > 1) s ON true ORDER BY e.id
    SELECT a, b FROM (VALUES (1), (2)) a(k) FULL JOIN (VALUES (2), (3)) b(k) USING (k) ORDER BY k
    SELECT count(b) FROM (SELECT 1 k) a LEFT JOIN (VALUES (1), (NULL)) b(k) ON (b.k > 0 AND a.k = b.k)
    SELECT count(edges) FROM edges RIGHT JOIN generate_series(1, 3) nr ON id = nr
    SELECT count(*) FROM (SELECT 1) a LEFT JOIN (SELECT NULL::int m) s ON true WHERE s IS NULL
    SELECT m, count(m) FROM (SELECT 1) a LEFT JOIN (SELECT NULL::int m) m ON true GROUP BY m
    SELECT r FROM (SELECT '[{"a": 1}]'::json j) t LEFT JOIN json_to_recordset(t.j) r(a int, b text) ON true
    SELECT g FROM (SELECT g FROM edges) g GROUP BY g ORDER BY g
    SELECT ROW(id, word, price, born, ints, tags, bytes, f8, flag, tz, doc::jsonb, ROW(note, 1)) FROM edges ORDER BY id
    SELECT array_agg((a.id, b.word, c) ORDER BY a.id, b.id, c) FROM edges a, edges b, generate_series(1, 3) c
    SELECT ARRAY[ROW(1, 'a'), NULL], ROW(NULL)
    SELECT json_each('{"a": 1, "b": "x y"}')
    """)
LACKING = "(VALUES (1), (2), (3)) a(k) LEFT JOIN (VALUES (1, 'x'), (2, NULL)) b(k, v) ON a.k = b.k"
MISSING_ROWS = listed(f"""
    SELECT b IS DISTINCT FROM NULL, b IS NOT DISTINCT FROM NULL, num_nonnulls(b), b = b FROM {LACKING} ORDER BY a.k
    SELECT to_jsonb(array_agg(b ORDER BY a.k)), count(CASE WHEN a.k > 1 THEN b END) FROM {LACKING}
    SELECT to_jsonb(ARRAY[b]), to_jsonb(lead(b) OVER w) FROM {LACKING} WINDOW w AS (ORDER BY a.k) ORDER BY a.k
    SELECT to_jsonb(x) FROM (SELECT a.k, b FROM {LACKING}) x ORDER BY k
    SELECT to_jsonb(b), count(*) FROM {LACKING} GROUP BY b ORDER BY 1
    SELECT a.k, b FROM {LACKING} ORDER BY b DESC
    SELECT a.k FROM {LACKING} ORDER BY b NULLS FIRST
    SELECT k, x.b IS NULL, to_jsonb(x.b) FROM (SELECT a.k, b FROM {LACKING}) x ORDER BY k
    SELECT b.* IS NULL, b.* IS NOT NULL, (b)::text AS b FROM {LACKING} ORDER BY a.k
    SELECT id, (SELECT jsonb_agg(t) FROM (SELECT g) t), (SELECT to_jsonb(s.*) FROM (SELECT g) s) FROM edges ORDER BY id
    SELECT count(b) FROM (VALUES (1), (NULL)) b(k) RIGHT JOIN (VALUES (1), (2)) a(k) ON b.k = a.k
    SELECT upper(word), count(*) FROM edges LEFT JOIN (SELECT 1 AS one) word ON one = id GROUP BY upper(word) ORDER BY 1
    SELECT upper(e.word) FROM edges e LEFT JOIN (SELECT 1 AS one) word ON one = id GROUP BY upper(word) ORDER BY 1
    SELECT DISTINCT word FROM edges LEFT JOIN (SELECT 1 AS one) word ON one = id WHERE word > '' ORDER BY word
    SELECT word AS b FROM edges LEFT JOIN (SELECT 1 AS one) b ON one = id GROUP BY word ORDER BY b
    SELECT g, count(g + 1) FROM edges e LEFT JOIN (SELECT 1 AS one) g ON one = id GROUP BY g HAVING g > 0 ORDER BY g
    SELECT x, grouping(x) FROM edges LEFT JOIN (SELECT 1 AS x) x ON x = id GROUP BY ROLLUP (x) ORDER BY x, 2
    SELECT x, count(*) FROM edges LEFT JOIN generate_series(1, 3) x ON x = id GROUP BY (x, g) ORDER BY x, g
    """)
SCOPES = listed("""
    SELECT (SELECT count(*) FILTER (WHERE g IN (SELECT 1)) FROM edges) FROM (VALUES (1), (2)) o(x)
    SELECT (SELECT sum(s) FILTER (WHERE i.g IN (SELECT x)) FROM edges i) FROM (VALUES (1), (2)) o(x) ORDER BY x
    SELECT id, (SELECT count(*) FROM (SELECT 1 AS g WHERE g > 1) z) FROM edges ORDER BY id
    SELECT id, (SELECT 1 AS g WHERE g > 1 UNION SELECT 2 AS g WHERE g > 9) FROM edges ORDER BY id
    SELECT id FROM edges WHERE id IN (SELECT g AS x FROM edges UNION SELECT s FROM edges ORDER BY x LIMIT 5) ORDER BY 1
    SELECT (SELECT max(x + y) FROM (SELECT g + 1 AS x, s AS y FROM edges UNION ALL SELECT 1, 2) t)
    SELECT (SELECT sum((SELECT o.x + i.id)) FROM edges i) FROM (VALUES (1), (2)) o(x) ORDER BY 1
    SELECT (WITH c AS (SELECT g + 1 AS x, count(*) FROM edges GROUP BY x) SELECT max(x + count) FROM c)
    SELECT (WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r WHERE n < 4) SELECT sum(n) FROM r)
    """)
USING = listed("""
    SELECT yr / 10 FROM (VALUES (2024)) t(yr) JOIN (SELECT extract(year FROM date '2024-05-01') yr) o USING (yr)
    SELECT k / 2 AS k, sum(k / 4) FROM (VALUES (2), (3)) a(k) JOIN (SELECT 3::float8 k) b USING (k) GROUP BY k
    SELECT g, a.g, count(*) FROM edges a JOIN edges b USING (g) GROUP BY g, a.g ORDER BY g
    SELECT g, count(*) FROM edges a LEFT JOIN edges b USING (g) GROUP BY a.g ORDER BY 1
    SELECT g, k, grouping(g) FROM edges a FULL JOIN edges b USING (g, k) GROUP BY ROLLUP (g, k) ORDER BY g, k, 3
    SELECT DISTINCT ON (g) a.id FROM edges a JOIN edges b USING (g) ORDER BY g, a.id
    SELECT g FROM edges a JOIN edges b USING (g) UNION SELECT s FROM edges a JOIN edges b USING (s) ORDER BY g
    """)
NAMES = listed("""
    SELECT (SELECT p FROM (SELECT 1 AS x) a, (SELECT o.x AS p) b) FROM (VALUES (5)) o(x)
    SELECT (SELECT count(*) FROM edges a JOIN (SELECT g, s + 1 AS t FROM edges WHERE id < 9 ORDER BY g, t) b USING (g))
    SELECT at, by, lambda FROM (SELECT 1 AS at, 2 AS by, 4 AS lambda) t WHERE at = 1 ORDER BY at, lambda DESC
    SELECT id FROM edges WINDOW w AS (ORDER BY id DESC) ORDER BY rank() OVER w
    SELECT md5(ROW(t.*, 5)::text) FROM (SELECT 1 a, 'x y' b) t
    SELECT public.edges.* FROM public.edges ORDER BY id
    SELECT * FROM repeat('ab', 2)
    SELECT upper(x), 'abc'::"char"::text, -(2147483648) FROM (SELECT 'é' COLLATE "C" AS x) t
    """)
SAMPLES = listed("""
    SELECT count(*) FROM edges AS e TABLESAMPLE BERNOULLI (100) REPEATABLE (1)
    SELECT count(*) FROM edges TABLESAMPLE SYSTEM (0)
    """)


@pytest.mark.parametrize("sql", [*STARS, *RECORDS, *MISSING_ROWS, *SCOPES, *USING, *NAMES, *SAMPLES])
def test_queries(agree, sql):
    agree(sql)


@pytest.mark.parametrize(
    ("sql", "state", "words"),
    [
        (f"SELECT * FROM {X} NATURAL JOIN {Y}", "0A000", "USING"),
        (f"SELECT * FROM {Z}, {X} JOIN {Y} USING (b)", "0A000", "Name the columns"),
        (f"SELECT * FROM {X} JOIN {Y} USING (b) JOIN {Z} USING (c), (SELECT 9 c) w", "0A000", "another column"),
        ("SELECT (SELECT p FROM (SELECT 1 x) a, (SELECT x p) b) FROM (SELECT 5 x) o", "0A000", "Write its table"),
        ("SELECT (SELECT max((SELECT o.x))) FROM (VALUES (1), (2)) o(x)", "0A000", "outer query"),
        ("SELECT (SELECT count(*) FILTER (WHERE e.g IN (SELECT 1))) FROM edges e", "0A000", "outer query"),
        ("SELECT (SELECT bool_or(g = ANY (SELECT 1))) FROM edges", "0A000", "outer query"),
        ("SELECT (SELECT sum(o.id) FILTER (WHERE g IN (SELECT 1)) FROM edges) FROM edges o", "42000", "not found"),
        ("SELECT (SELECT sum(id + (SELECT g)) FROM (SELECT 7 AS g) i) FROM edges", "0A000", "outer query"),
        ("SELECT (SELECT max((SELECT d.k + g FROM (SELECT 1 k) d)) FROM (SELECT 2) d) FROM edges", "0A000", "outer"),
        ("SELECT to_json(t.*) FROM (SELECT 1 t, 2 v) t", "0A000", "another alias"),
        ("SELECT (SELECT g::text FROM (SELECT 1) g) FROM edges", "42000", "table.column"),
        ("SELECT id FROM edges WHERE EXISTS (SELECT FROM (SELECT 1) g WHERE g IS NULL)", "42000", "table.column"),
        (f"SELECT b::text FROM {LACKING} GROUP BY b", "0A000", "only nulls"),
        ("SELECT to_json(s) FROM edges LEFT JOIN LATERAL (SELECT NULL::int m) s ON true", "0A000", "only nulls"),
        ("SELECT a FROM (SELECT NULL::int k) a FULL JOIN (SELECT 1 k) b ON a.k = b.k", "0A000", "only nulls"),
        ("SELECT b FROM (SELECT 1 k) a LEFT JOIN (SELECT NULL::int k) b ON a.k = b.k OR true", "0A000", "only nulls"),
        ("SELECT DISTINCT ON (g) g, unnest(ints) FROM edges", "0A000", "subquery"),
        ("SELECT unnest(regexp_matches('a1', '(a)(1)')), generate_series(1, 2)", "0A000", "Move one"),
        ("SELECT 1::money", "42704", "to_char"),
        ("CREATE TEMP TYPE jsonb AS TINYINT", "42501", "not allowed"),
        ("SELECT ntile(g) OVER (ORDER BY id) FROM edges", "0A000", "constant"),
        ("SELECT id FROM edges TABLESAMPLE SYSTEM (5 + 5)", "0A000", "random()"),
        (f"SELECT {'ROW(' * 10}1{')' * 10}", "54001", "to_json"),
    ],
)
def test_refusals(refuses, sql, state, words):
    refuses(sql, state, words)


def test_a_sample_is_a_share_of_the_rows(both):
    with both.deployment.connect("ana") as connection:
        connection.execute("CREATE TEMP TABLE many AS SELECT * FROM generate_series(1, 3000)")
        (count,) = connection.execute("SELECT count(*) FROM many TABLESAMPLE SYSTEM (50) REPEATABLE (7)").fetchone()
    assert 1200 < count < 1800


def test_a_record_in_binary_keeps_the_types_of_its_fields(both):
    with both.deployment.connect("ana") as connection, psycopg.Cursor(connection) as cursor:
        cursor.execute("SELECT ROW(1, 'a', NULL::date, ARRAY[2.5::float8], ROW(true)), ARRAY[(1, 2)]", binary=True)
        assert cursor.fetchall() == [((1, "a", None, [2.5], (True,)), [(1, 2)])]
