"""Whole queries. Each orders its rows totally, but for rows that are written alike."""

from tests.dialect.grammar import OFTEN, RARE, gives, listed, query
from tests.dialect.productions.conditions import COMPARISONS
from tests.dialect.sql_types import ALL, INTEGERS, KEYS, MOMENTS, NUMBERS, ORDERED, STAMPS

FAMILIES = {
    "key": (*listed("<.g> | <.k> | <.flag> | <int4> | <text> | <date>"), *(f"<{each}>" for each in KEYS)),
    "sortable": (*listed("<.s> | <.k> | <number> | <text> | <moment>"), *(f"<{each}>" for each in ORDERED)),
    "measure": listed("<int8!> | <int8!> | <numeric!> | <numeric!> | <numeric!> | <any!> | <rough>"),
}
WAY = ("", "", " DESC", " NULLS FIRST", " DESC NULLS LAST")
JOINS = "JOIN | JOIN | LEFT JOIN | RIGHT JOIN | FULL JOIN"
SET_OPERATIONS = "UNION | UNION ALL | INTERSECT | INTERSECT ALL | EXCEPT | EXCEPT ALL"
LIMITS = """LIMIT 5 | LIMIT 0 | LIMIT 3 OFFSET 2 | OFFSET 35 | LIMIT ALL | LIMIT NULL | FETCH FIRST 4 ROWS ONLY
    OFFSET 1 ROW FETCH NEXT ROW ONLY | LIMIT 7 / 2 | LIMIT 2.5"""
SETS = "ROLLUP (x, y) | CUBE (x, y) | GROUPING SETS ((x), (y), ()) | x, ROLLUP (y) | GROUPING SETS ((x, y), (x))"

_SELECTIONS = [
    *query("SELECT id, <any>, <any> AS v FROM <t> a WHERE <bool!> ORDER BY id", weight=2),
    *query("SELECT id FROM <t> a WHERE <bool!> ORDER BY id", weight=OFTEN * 2),
    *query("SELECT count(*) FROM <t> a WHERE <bool!> $OP <bool!>", OP="AND | OR | AND NOT"),
    *query("SELECT id FROM <t> a WHERE <T!> $OP <T?@none> ORDER BY id", T=ORDERED, OP=COMPARISONS),
    *query("SELECT id FROM <t> a WHERE <T!> $OP <T@none> ORDER BY id", T=("number", "moment"), OP=COMPARISONS),
    *query("SELECT id FROM <t> a ORDER BY <T!>$WAY, id", T=ORDERED, WAY=WAY, weight=2),
    *query("SELECT id, <sortable> AS v FROM <t> a ORDER BY v$WAY, id $LIMIT", WAY=WAY, LIMIT=LIMITS),
    *query("SELECT <key> AS v FROM <t> a ORDER BY 1 FETCH FIRST 3 ROWS WITH TIES", weight=RARE),
    *query("SELECT DISTINCT <key> AS x, <key> AS y FROM <t> a ORDER BY 1$WAY, 2", WAY=WAY),
    *query("SELECT count(*) FROM (SELECT DISTINCT <sortable> FROM <t> a) d"),
    *query("SELECT DISTINCT ON (x) <key> AS x, id, <any> AS v FROM <t> a ORDER BY x, <T!>$WAY, id", T=ORDERED, WAY=WAY),
    *query('SELECT ID, <any> AS Mixed, <any> AS "Quoted Name" FROM <t> A ORDER BY Id', weight=RARE * 2),
]
_GROUPS = [
    *query("SELECT <key> AS x, count(*), <measure@grouped> FROM <t> a GROUP BY 1 ORDER BY 1$WAY", WAY=WAY, weight=2),
    *query("SELECT <T!>, <measure@grouped> AS v FROM <t> a GROUP BY <=1> ORDER BY <=1>", T=KEYS, weight=2),
    *query("SELECT g, k, <measure@grouped> AS v FROM <t> a WHERE <bool> GROUP BY g, k ORDER BY g, k", weight=2),
    *query("SELECT g, count(*) FROM <t> a GROUP BY g HAVING <bool!@grouped> ORDER BY g", weight=2),
    *query("SELECT k FROM <t> a GROUP BY k ORDER BY <T!@grouped>$WAY, k", T=("int8", "numeric"), WAY=WAY, weight=0.5),
    *query("SELECT min(id), count(*) FROM <t> a GROUP BY <T!> ORDER BY 1", T=ORDERED, weight=2),
    *query("SELECT <measure@grouped> AS v, count(*) FROM <t> a WHERE $IF", IF="false | id < 0 | id = 7 | <bool>"),
    # PostgreSQL 15 sorts wrongly if it can see that x and y are the same expression, so they are materialized.
    *query(
        "WITH d AS MATERIALIZED (SELECT <key> AS x, <key> AS y, <T> AS z FROM <t> a) "
        "SELECT x, y, GROUPING(x, y), count(*), $F(z) FROM d GROUP BY $SETS ORDER BY 3, 1, 2",
        "SELECT x, y, GROUPING(x, y), $F(z) FROM (SELECT g AS x, k AS y, <T> AS z FROM <t> a) d "
        "GROUP BY $SETS ORDER BY 3, 1, 2",
        T=("int4", "numeric"),
        F="sum | avg",
        SETS=SETS,
        weight=0.4,
    ),
]
_WINDOWS = [
    *query("SELECT id, <measure@windowed>, <any@windowed> AS v FROM <t> a WHERE <bool> ORDER BY id"),
    *query(
        "SELECT g, 100 * sum(<T>) / NULLIF(sum(sum(<=1>)) OVER (), 0) AS v FROM <t> a GROUP BY g ORDER BY g",
        "SELECT k, rank() OVER (ORDER BY avg(<T>) DESC) FROM <t> a GROUP BY k ORDER BY k",
        "SELECT id, sum(<T>) OVER w, count(*) OVER (w ROWS 1 PRECEDING) FROM <t> a "
        "WINDOW w AS (PARTITION BY g ORDER BY id) ORDER BY id",
        T=("int4", "int8", "numeric"),
        weight=0.7,
    ),
    *query(
        "SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY <key> ORDER BY <sortable> DESC, id) AS n "
        "FROM <t> a) d WHERE n <= 2 ORDER BY id"
    ),
]
_JOINS = [
    *query("SELECT a.id, b.id FROM <t> a $F <t> b ON <T!@a> = <T!@b> ORDER BY 1, 2", T=ORDERED, F=JOINS),
    *query(
        "SELECT a.id, b.id FROM <t> a $F <t> b ON <T!@a> = <T!@b> ORDER BY 1, 2",
        T=("number", "moment", "string"),
        F=JOINS,
    ),
    *query(
        "SELECT a.id, b.id, <any@ab> AS v FROM <t> a $F <t> b ON a.g = b.s AND <bool@ab> ORDER BY 1, 2",
        "SELECT a.g, count(b.id), sum(<numeric@b>) FROM <t> a $F <t> b ON a.id = b.i4 GROUP BY 1 ORDER BY 1",
        F="JOIN | LEFT JOIN",
    ),
    *query(
        "SELECT count(*) FROM <t> a, <t> b WHERE <T!@a> $OP <T!@b>",
        T=("number", "moment", *ORDERED),
        OP=COMPARISONS,
        weight=0.5,
    ),
    *query(
        "SELECT x, l.id, r.id FROM (SELECT id, <T> AS x FROM <t> a) l $F (SELECT id, <U> AS x FROM <t> a) r "
        "USING (x) ORDER BY 2, 3",
        T=INTEGERS,
        U=INTEGERS,
        F=JOINS,
        weight=0.5,
    ),
    *query(
        "SELECT * FROM (SELECT id, <any> AS x FROM <t> a) l NATURAL JOIN (SELECT g AS id FROM <t> a) r ORDER BY 1",
        weight=RARE,
    ),
]
_SUBQUERIES = [
    *query(
        "SELECT a.id, (SELECT $F(<T!@b>) FROM <t> b WHERE b.g = a.g) FROM <t> a ORDER BY 1",
        "SELECT a.id FROM <t> a WHERE <number@a> > (SELECT $F(<T!@b>) FROM <t> b) ORDER BY 1",
        T=("int4", "int8", "fixed"),
        F="sum | avg | max | count",
        weight=0.7,
    ),
    *query(
        "SELECT a.id, (SELECT <any@ab> FROM <t> b WHERE b.id = a.id + 1) AS v FROM <t> a ORDER BY 1",
        "SELECT a.id, ARRAY(SELECT <printable@b> FROM <t> b WHERE b.s = a.g ORDER BY b.id) FROM <t> a ORDER BY 1",
        "SELECT a.id, l.* FROM <t> a, LATERAL (SELECT <any@a> AS x, <any@a> AS y) l ORDER BY 1",
        "SELECT a.id, l.v FROM <t> a LEFT JOIN LATERAL (SELECT <any@ab> AS v FROM <t> b WHERE b.g = a.s "
        "ORDER BY b.id DESC LIMIT 1) l ON true ORDER BY 1",
    ),
    *query(
        "SELECT a.id FROM <t> a WHERE <T@a> $OP (SELECT <T@b> FROM <t> b WHERE <bool@b>) ORDER BY 1",
        "SELECT a.id, <T@a> $OP (SELECT <T@b> FROM <t> b WHERE b.g = a.g) AS v FROM <t> a ORDER BY 1",
        T=("number", "number", "moment", *ORDERED),
        OP="IN | IN | NOT IN | NOT IN | = ANY | > ALL | <= ANY",
        weight=0.7,
    ),
    *query(
        "SELECT a.id, (a.g, a.flag) $OP (SELECT b.s, <bool@b> FROM <t> b) AS v FROM <t> a ORDER BY 1",
        OP="IN | NOT IN",
        weight=RARE,
    ),
    *query(
        "SELECT a.id FROM <t> a WHERE $OP (SELECT 1 FROM <t> b WHERE b.s = a.g AND <bool@ab>) ORDER BY 1",
        OP="EXISTS | NOT EXISTS",
    ),
]
_COMBINATIONS = [
    *query("SELECT * FROM (VALUES (1, <T@none>), (2, <T?@none>), (3, NULL)) v(n, x) ORDER BY n", T=ALL, weight=2),
    *query("VALUES (1, <T@none>), (2, <T@none>) ORDER BY 1", T=("number", "moment", "text")),
    *query("SELECT $F(x) FROM (VALUES (<T@none>), (<U@none>)) v(x)", T=NUMBERS[:4], U=NUMBERS[:4], F="sum | avg"),
    *query(
        "SELECT <T> AS v FROM <t> a $OP SELECT <T> FROM <t> a WHERE <bool> ORDER BY 1",
        T=tuple(each for each in KEYS if each != "fixed"),
        OP=SET_OPERATIONS,
    ),
    # Which of 1.0 and 1.00 comes first, or stays, is not defined.
    *query(
        "SELECT trim_scale(v) FROM (SELECT <fixed> AS v FROM <t> a $OP SELECT <fixed> FROM <t> a) u ORDER BY 1",
        OP=SET_OPERATIONS,
        weight=RARE,
    ),
    *query(
        "SELECT <T> AS v FROM <t> a $OP SELECT <T> FROM <t> a ORDER BY 1",
        T=("integer", "moment"),
        OP=SET_OPERATIONS,
        weight=0.5,
    ),
    *query("SELECT id, <number> AS v FROM <t> a UNION ALL SELECT -id, <number> FROM <t> a ORDER BY 1", weight=2),
    *query("SELECT 1 AS n, <T@none> AS v UNION ALL SELECT 2, <T?@none> ORDER BY 1", T=ALL),
    *query(
        "SELECT count(*) FROM (SELECT <T> FROM <t> a $OP SELECT <T> FROM <t> a) u",
        T=("number", *ORDERED),
        OP=SET_OPERATIONS,
        weight=0.5,
    ),
    *query("SELECT g FROM <t> a UNION SELECT s FROM <t> a INTERSECT SELECT <int4> FROM <t> a ORDER BY 1", weight=RARE),
    *query(
        "WITH c AS $HOW(SELECT id, <T> AS x FROM <t> a) SELECT id, x, x / 3 AS y, x::text AS z FROM c ORDER BY id",
        "WITH c(n, x) AS $HOW(SELECT g, <T> FROM <t> a), d AS (SELECT n, count(DISTINCT x) AS m FROM c GROUP BY n) "
        "SELECT n, m / 2 AS half FROM d ORDER BY n",
        T=NUMBERS,
        HOW=("", "", "MATERIALIZED ", "NOT MATERIALIZED "),
        weight=0.5,
    ),
    *query(
        "WITH RECURSIVE r(n, x) AS (SELECT 1, <T@none>::$T $OP SELECT n + 1, (x $STEP)::$T FROM r WHERE n < 5) "
        "SELECT * FROM r ORDER BY n",
        T=("int4", "int8", "numeric", "float8"),
        OP="UNION | UNION ALL",
        STEP="+ n | * 1.5 | / 2 | - <number@none>",
        weight=0.5,
    ),
    *query(
        "WITH RECURSIVE r(n, x) AS (SELECT 1, <T@none> UNION ALL SELECT n + 1, x + <interval@none> FROM r "
        "WHERE n < 4) SELECT * FROM r ORDER BY n",
        "WITH RECURSIVE r AS (SELECT id, ARRAY[id] AS path, <text@a> AS x FROM <t> a WHERE id < 3 UNION ALL "
        "SELECT b.id, path || b.id, x || <text@b> FROM r JOIN <t> b ON b.id / 3 = r.id) SELECT * FROM r ORDER BY path",
        T=STAMPS,
        weight=0.5,
    ),
]
_SERIES = [
    *gives("set", "generate_series(<small>, <natural>)", "generate_series(<small>, <small>, $N)", N="2 | -1 | 3"),
    *gives("set", "generate_series(<.i8> % 3, 4)", "generate_series(0.0, <natural>, 0.7)", weight=0.5),
    *gives(
        "set",
        "generate_series(<.$C>, <=1> + interval $SPAN)",
        C="born | ts | tz",
        SPAN="'3 days', '1 day' | '4 months', interval '1 month' | '3 hours', '45 minutes' | '-2 weeks', '-1 week'",
    ),
    *query("SELECT * FROM <set@none>", "SELECT x FROM <set@none> AS x", "SELECT count(*) FROM (SELECT <set@none>) d"),
    *query(
        "SELECT a.id, e.* FROM <t> a, <set@a> WITH ORDINALITY e(v, n) ORDER BY 1, 3",
        "SELECT a.id, e.v FROM <t> a LEFT JOIN LATERAL <set@a> e(v) ON true ORDER BY 1, 2",
        "SELECT v, count(*) FROM (SELECT <set> AS v FROM <t> a) d GROUP BY v ORDER BY v",
        "SELECT id, generate_series(1, <small>) * 2 AS v FROM <t> a ORDER BY 1, 2",
    ),
    *query(
        "SELECT id, <set> AS x, <set> AS y FROM <t> a ORDER BY 1, 2, 3",
        "SELECT a.id, e.* FROM <t> a, unnest(<array@a>, <array@a>) WITH ORDINALITY e(x, y, n) ORDER BY 1, 4",
        weight=RARE * 2,
    ),
    *query(
        "SELECT d::date, count(a.id) FROM generate_series($T '2024-01-01', '2024-12-01', interval '1 month') d "
        "LEFT JOIN <t> a ON date_trunc('month', <moment@a>) = d GROUP BY 1 ORDER BY 1",
        T=MOMENTS,
        weight=0.5,
    ),
    *query(
        "SELECT * FROM ROWS FROM (<set@none>, <set@none>) WITH ORDINALITY e(x, y)",
        "SELECT a.id, e, e.v FROM <t> a, <set@a> e(v) ORDER BY 1, 3",
        weight=RARE,
    ),
]
_NAMES = [
    *query(
        'SELECT id, <key> AS "S" FROM <t> a ORDER BY s, id',
        "SELECT * FROM (SELECT id, <any> AS x, <any> AS x FROM <t> a) d ORDER BY 1",
        "SELECT * FROM (SELECT <any> AS x, id FROM <t> a) l JOIN (SELECT s, id FROM <t> a) r USING (id) ORDER BY id",
        "SELECT id, (SELECT max(x) AS s FROM (VALUES (1), (3)) v(x) WHERE x <= s) FROM <t> a ORDER BY 1",
        "SELECT id, l.* FROM <t> a, LATERAL (SELECT <int4@a> AS s, s AS y) l ORDER BY 1",
        "SELECT id, (g, s) < ANY (SELECT <int4@b>, b.g FROM <t> b WHERE b.id < 9) AS v FROM <t> a ORDER BY 1",
        "SELECT id, <number> AS v FROM <t> a UNION ALL SELECT 0, '12' ORDER BY 1",
        weight=RARE,
    ),
]
# DuckDB casts in several places of its own when two types meet.
_MEETINGS = [
    production
    for types in (MOMENTS, NUMBERS, ("text", "bpchar"))
    for production in query(
        "SELECT id, <T@a> $OP (SELECT <U@b> FROM <t> b WHERE b.id < 9) AS v FROM <t> a ORDER BY 1",
        "SELECT id, CAST(<U@a> AS $T) $OP (SELECT <=1> FROM <t> a) AS v FROM <t> a ORDER BY 1",
        T=types,
        U=types,
        OP="IN | NOT IN | = ANY | >= ALL",
        weight=RARE,
    )
]
PRODUCTIONS = [
    *(*_SELECTIONS, *_GROUPS, *_WINDOWS, *_JOINS, *_SUBQUERIES),
    *(*_COMBINATIONS, *_SERIES, *_NAMES, *_MEETINGS),
]
