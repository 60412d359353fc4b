"""Making and changing temporary tables, statement by statement against a real PostgreSQL."""

import psycopg
import pytest

from tests.harness.postgresql import play


def test_each_way_to_make_one(pair):
    play(
        pair,
        """
        SELECT id, region INTO TEMP a FROM sales WHERE id < 4
        WITH few AS (SELECT id FROM a) SELECT id INTO LOCAL TEMPORARY TABLE "B" FROM few UNION SELECT 9 ORDER BY 1
        SELECT 1 AS n INTO pg_temp.c
        CREATE LOCAL TEMPORARY TABLE d (N int) WITH (fillfactor = 70) ON COMMIT PRESERVE ROWS
        CREATE GLOBAL TEMP TABLE E (x) ON COMMIT PRESERVE ROWS AS SELECT id FROM sales WITH DATA
        CREATE TEMP TABLE IF NOT EXISTS e AS SELECT 1
        CREATE TEMP TABLE IF NOT EXISTS f AS SELECT id FROM sales WHERE false
        CREATE TABLE pg_temp.g AS SELECT id FROM sales WITH NO DATA
        CREATE TEMP TABLE h (LIKE a)
        CREATE TEMP TABLE i (n int, twice int GENERATED ALWAYS AS (n * 2) STORED); INSERT INTO i VALUES (4); TABLE i
        CREATE LOCAL TEMP VIEW v AS SELECT n FROM c
        SELECT id INTO TEMP a FROM sales
        SELECT id INTO kept FROM sales
        SELECT * FROM a, "B", v ORDER BY 1, 3
        SELECT (SELECT count(x) FROM e), (SELECT count(*) FROM g), (SELECT count(region) FROM h)
        SELECT table_name, column_name FROM information_schema.columns WHERE table_name IN ('d', 'e') ORDER BY 1
        ANALYZE
        ANALYZE a
        BEGIN; ANALYSE VERBOSE a (id), pg_temp."B", public.sales; INSERT INTO d VALUES (1); ANALYZE (VERBOSE) d
        COMMIT; TABLE d
        ANALYZE nowhere
        ANALYZE a (nothing)
        TRUNCATE ONLY a, "B" CONTINUE IDENTITY
        SELECT count(*) FROM (SELECT id FROM a UNION ALL SELECT id FROM "B") AS rest
        DROP TABLE a, nowhere
        DROP TABLE IF EXISTS a, nowhere, "B"
        TABLE "B"
        """,
    )


def test_an_index_needs_no_name(pair):
    with psycopg.connect(pair.ours, autocommit=True) as connection:
        connection.execute("CREATE TEMP TABLE t (n int); CREATE UNIQUE INDEX ON t (n)")
        with pytest.raises(psycopg.errors.UniqueViolation):
            connection.execute("INSERT INTO t VALUES (1), (1)")
        connection.execute("DROP INDEX t_n_idx")


def test_on_commit_drop(pair):
    play(
        pair,
        """
        CREATE TEMP TABLE t (n int) ON COMMIT DROP
        TABLE t
        CREATE TEMP TABLE t ON COMMIT DROP AS SELECT 1 AS n; TABLE t
        TABLE t
        BEGIN; CREATE TEMP TABLE t (id serial, n int) ON COMMIT DROP; INSERT INTO t (n) VALUES (5)
        CREATE TEMP VIEW v AS SELECT n FROM t; CREATE TEMP VIEW w AS SELECT n FROM v
        DECLARE c CURSOR WITH HOLD FOR SELECT * FROM t
        COMMIT AND CHAIN
        FETCH c
        SELECT count(*) FROM pg_class WHERE relpersistence = 't'
        CREATE TEMP TABLE t (n int) ON COMMIT DROP; ALTER TABLE t RENAME TO u; CREATE TEMP TABLE t (kept int)
        COMMIT
        TABLE u
        CREATE TEMP TABLE IF NOT EXISTS t (n int) ON COMMIT DROP
        BEGIN; DROP TABLE t; CREATE TEMP TABLE t (n int) ON COMMIT DROP; ROLLBACK
        INSERT INTO t VALUES (1)
        TABLE t
        BEGIN; SAVEPOINT s; CREATE TEMP TABLE u (n int) ON COMMIT DROP; ROLLBACK TO s; CREATE TEMP TABLE u (n int)
        COMMIT
        TABLE u
        BEGIN; CREATE TEMP TABLE x (n int PRIMARY KEY) ON COMMIT DROP; SAVEPOINT s; SELECT * FROM nowhere
        ROLLBACK TO s; CREATE TEMP TABLE y (n int REFERENCES x (n)) ON COMMIT DROP; CREATE INDEX i ON y (n); COMMIT
        TABLE x
        """,
    )


def test_on_commit_delete_rows(pair):
    play(
        pair,
        """
        CREATE TEMP TABLE t (n int PRIMARY KEY) ON COMMIT DELETE ROWS
        INSERT INTO t VALUES (1)
        TABLE t
        BEGIN; INSERT INTO t VALUES (1), (2); SELECT count(*) FROM t
        COMMIT
        INSERT INTO t VALUES (1); TABLE t
        CREATE TEMP TABLE u ON COMMIT DELETE ROWS AS SELECT id FROM sales
        TABLE u
        BEGIN; DROP TABLE t, u; ROLLBACK
        ALTER TABLE u ADD COLUMN s text
        PREPARE p AS INSERT INTO u VALUES (1, 'a'); EXECUTE p
        SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM u)
        DROP TABLE t; CREATE TEMP TABLE t (n int); INSERT INTO t VALUES (1)
        TABLE t
        """,
    )


def test_with_parameters_and_copy(pair):
    def use(url):
        with psycopg.connect(url) as connection, connection.cursor() as cursor:
            tags = []
            for limit in (3, 4):
                sql = "CREATE TEMP TABLE t ON COMMIT DROP AS SELECT id FROM sales WHERE id < %s"
                tags.append(cursor.execute(sql, [limit], prepare=True).statusmessage)
                sql = "UPDATE t SET id = t.id + %s FROM sales s WHERE s.id <= t.id AND s.region <> %s"
                tags.append(cursor.execute(sql, [10, "north"], prepare=True).statusmessage)
                connection.commit()
            cursor.execute("CREATE TEMP TABLE t (id serial, s text) ON COMMIT DELETE ROWS")
            with cursor.copy("COPY t (s) FROM STDIN") as copy:
                copy.write("a\nb\n")
            rows = cursor.execute("TABLE t").fetchall()
            connection.commit()
            return tags, rows, cursor.execute("TABLE t").fetchall()

    assert pair.both(use) == (["SELECT 2", "UPDATE 2", "SELECT 3", "UPDATE 3"], [(1, "a"), (2, "b")], [])


def test_serial_and_identity_columns(pair):
    play(
        pair,
        """
        CREATE TEMP TABLE t (id serial PRIMARY KEY, big bigserial, n int)
        INSERT INTO t (n) SELECT id FROM sales ORDER BY id DESC
        SELECT min(id + n), max(big + n), currval('t_id_seq') FROM t
        BEGIN; INSERT INTO t (n) VALUES (0); ROLLBACK
        INSERT INTO t VALUES (DEFAULT, 7, 1) RETURNING id, big AS "Count"
        SELECT nextval('t_id_seq'::regclass), currval('t_id_seq')
        SELECT setval('t_big_seq', 5, false); SELECT nextval('t_big_seq')
        CREATE TEMP TABLE IF NOT EXISTS t (id serial)
        DROP TABLE t; CREATE TEMP TABLE t (id serial, n int); INSERT INTO t (n) VALUES (1) RETURNING id AS "Count"
        CREATE TEMP TABLE u (a int GENERATED ALWAYS AS IDENTITY, \
                             "B" int8 GENERATED BY DEFAULT AS IDENTITY (START WITH 10 INCREMENT BY 5 CACHE 1) UNIQUE)
        INSERT INTO u DEFAULT VALUES; INSERT INTO u ("B") VALUES (1), (DEFAULT); SELECT * FROM u ORDER BY a
        DISCARD TEMP
        SELECT count(*) FROM pg_sequences
        """,
    )


def test_the_counts_of_writes(pair):
    play(
        pair,
        """
        CREATE TEMP TABLE t (n int, s text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (2, 'c'), (3, 'd')
        UPDATE t SET s = 'x' FROM (VALUES (1), (1), (2)) AS v (k) WHERE k = n
        WITH v AS (SELECT id % 3 AS k FROM sales) UPDATE t AS mine SET n = n + 1 FROM v WHERE k = mine.n
        UPDATE t SET s = region FROM sales WHERE id = n AND n = 2 RETURNING n, s
        DELETE FROM t USING (VALUES (2), (2)) AS v (k) WHERE k = n
        PREPARE add (int) AS INSERT INTO t VALUES ($1, 'new'); EXECUTE add (7)
        PREPARE change AS UPDATE t SET n = 8 WHERE n = 7 RETURNING s; EXECUTE change
        WITH gone AS (DELETE FROM t WHERE n = 8 RETURNING n) SELECT count(*) FROM gone
        SELECT * FROM t ORDER BY 1, 2
        CREATE TEMP VIEW v AS SELECT n FROM sales JOIN t ON id = n; CREATE TEMP VIEW other AS SELECT 1 AS t, 2 AS v
        ALTER TABLE t ADD COLUMN more int
        DROP TABLE t CASCADE
        SELECT relname FROM pg_class WHERE relpersistence = 't'
        """,
    )


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("WITH new AS (INSERT INTO t (n) VALUES (1) RETURNING n) SELECT count(*) FROM t", "two statements"),
        ("UPDATE t SET n = 1 FROM sales WHERE n > 0 RETURNING n", "WHERE EXISTS"),
        ("UPDATE t SET n = 1 FROM sales s WHERE s.id = n RETURNING *", "Name the changed table's columns"),
        ("DELETE FROM t USING sales s WHERE s.id = n RETURNING n, *", "Name the changed table's columns"),
        ("SELECT nextval('t_id_seq'), currval('t_id_seq') FROM sales", "in a subquery"),
        ("INSERT INTO t OVERRIDING USER VALUE VALUES (1, 1)", "Leave the identity column out"),
        ("TRUNCATE t RESTART IDENTITY", "setval"),
        ("ALTER TABLE t ADD COLUMN more int", 'the view "v"'),
        ("ALTER TABLE t RENAME TO u", 'the view "v"'),
        ("CREATE TEMP TABLE sales (n int)", 'the view "w"'),
        ("CREATE TEMP TABLE u (LIKE t INCLUDING DEFAULTS)", "ALTER TABLE"),
        ("SELECT 1 INTO u", "INTO TEMP"),
        ("DROP TABLE t, sales", "read-only|not a table|View"),
        ("TRUNCATE t, sales", "read-only"),
        ("CREATE TEMP TABLE u (n int GENERATED ALWAYS AS IDENTITY (START (SELECT 1)))", "takes only START"),
        ("EXPLAIN ANALYZE CREATE TEMP TABLE u (n int) ON COMMIT DELETE ROWS", "PRESERVE ROWS"),
    ],
)
def test_what_would_differ_is_refused_and_changes_nothing(pair, sql, advice):
    with psycopg.connect(pair.ours, autocommit=True) as connection:
        connection.execute("CREATE TEMP TABLE t (id serial, n int); INSERT INTO t (n) VALUES (5)")
        connection.execute("CREATE TEMP VIEW v AS SELECT * FROM t; CREATE TEMP VIEW w AS SELECT id FROM sales")
        with pytest.raises(psycopg.Error, match=advice):
            connection.execute(sql)
        assert connection.execute("TABLE v").fetchall() == [(1, 5)]


def test_duckdbs_forms_still_work(pair):
    with psycopg.connect(pair.ours, autocommit=True) as connection:
        for n in (1, 2):
            connection.execute("CREATE OR REPLACE TEMP TABLE t (id serial, n int)")
            connection.execute(f"INSERT INTO t (n) VALUES ({n}); CREATE OR REPLACE TEMP VIEW v AS FROM t")
            assert connection.execute("FROM v").fetchall() == [(1, n)]
        unpivot = "WITH one AS (SELECT 1 AS a) UNPIVOT one ON a INTO NAME k VALUE x"
        assert connection.execute(unpivot).fetchall() == [("a", 1)]
        pivot = "CREATE TEMP TABLE p ON COMMIT DROP AS PIVOT (SELECT region FROM sales) ON region"
        assert connection.execute(pivot).statusmessage == "SELECT 1"
