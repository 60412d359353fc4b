"""Random SQL gives the same as it is written and as the owner's side rewrites it, or is refused.

Each statement's answer is determined, or follows from an order that DuckDB keeps on one thread.
"""

import random

import pytest

from duckseal.base.settings_models import TablePlace
from duckseal.base.toml_files import SettingError
from duckseal.dataset.schema import Schema
from duckseal.dataset.table import Table
from duckseal.owner.policy import roles
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.sql.checker import Checker
from duckseal.owner.policy.sql.memory import ColumnMemory
from tests.harness.options import seeds
from tests.harness.views import engine_with_meaning

# `day` has ties, and `rate`, which has nulls, follows from it. `oid` and `ts` have none, and differ in their order.
TABLES = {
    "orders": """SELECT n * 7 % 30 AS oid, n * 11 % 30 AS ts, n % 4 AS day, nullif(n % 4 * 3 % 4, 0) AS rate,
        n % 5 AS cust, CASE WHEN n % 3 = 0 THEN n % 4 END AS sparse FROM range(30) t(n)""",
    "people": "SELECT n AS id, 'zoo ' || n || ' ant mole' AS note FROM range(5) t(n)",
}


def frame(rng, units):
    bounds = ["UNBOUNDED PRECEDING", "2 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "UNBOUNDED FOLLOWING"]
    start = rng.randrange(5)
    return f"{rng.choice(units)} BETWEEN {bounds[start]} AND {rng.choice(bounds[max(start, 1) :])}"


def window(rng):
    any_frame = rng.choice(["", frame(rng, ["ROWS", "RANGE", "GROUPS"])])
    by_peers = frame(rng, ["RANGE", "GROUPS"]) + rng.choice(["", "", " EXCLUDE GROUP", " EXCLUDE TIES"])
    ranks = ["rank()", "dense_rank()", "cume_dist()", "percent_rank()"]
    of_days = ["first_value(day)", "last_value(rate)", "nth_value(day, 9)", "first_value(rate IGNORE NULLS)"]
    of_days += ["sum(ts)", "count(*)", "list(day)", "first_value(ts ORDER BY ts DESC)"]
    of_days += [] if "EXCLUDE" in by_peers else ["row_number(ORDER BY ts)", "lag(oid ORDER BY ts)"]
    of_rows = ["row_number()", "ntile(4)", "lag(oid)", "lead(oid, 2)", "first_value(oid)", "list(oid)", "sum(oid)"]
    calls, order, chosen = rng.choice(
        [
            (ranks, "day", any_frame),
            (of_days, "day", by_peers),
            (of_days, "day", ""),
            (["first_value(sparse IGNORE NULLS)"], "day", rng.choice(["", by_peers])),
            (["count(*)", "sum(ts)"], "day", "ROWS UNBOUNDED PRECEDING EXCLUDE GROUP"),
            (of_rows + ranks, "ts", any_frame),
        ]
    )
    over = f"{rng.choice(['', 'PARTITION BY cust'])} ORDER BY {order} {rng.choice(['', 'DESC'])} {chosen}"
    selected = ", ".join(f"{rng.choice(calls)} OVER w AS w{n}" for n in range(2))
    return f"SELECT oid, {selected} FROM orders WINDOW w AS ({over})"


def ordered_rows(rng):
    """They have a key `k`, a value `v`, and a column `n` by which they are in order."""
    words = "string_split(note, ' ')"
    rows = rng.choice(
        [
            "SELECT cust AS k, oid AS v, -ts AS n FROM orders ORDER BY ts DESC",
            "SELECT cust AS k, oid AS v, ts AS n FROM orders ORDER BY n LIMIT 12",
            "SELECT cust AS k, oid AS v, row_number() OVER (ORDER BY ts) AS n FROM orders",
            f"SELECT id AS k, unnest({words}) AS v, id * 9 + generate_subscripts({words}, 1) AS n FROM people",
            f"SELECT id AS k, unnest({words}) AS v, id * 9 + unnest([1, 2, 3, 4]) AS n FROM people ORDER BY id",
            f"SELECT id AS k, v, id * 9 + i AS n FROM people, unnest({words}) WITH ORDINALITY t(v, i) ORDER BY n",
            "SELECT 1 AS k, max(oid) AS v, 1 AS n FROM orders UNION ALL SELECT 1, min(oid), 2 FROM orders",
            "FROM (VALUES (1, 'z', 1), (1, 'a', 2), (2, 'm', 3)) t(k, v, n)",
        ]
    )
    for _ in range(rng.randrange(3)):
        around = ["FROM ({}) WHERE k < 4", "SELECT k, v, n FROM ({}) JOIN people ON id = k", "WITH c AS ({}) FROM c"]
        around += [
            "SELECT k, v, n FROM people RIGHT JOIN ({}) ON id = k",
            "FROM ({}) WHERE k IN (SELECT id FROM people)",
        ]
        rows = rng.choice(around).format(rows)
    return rows


def use_of_order(rng):
    own = rng.choice(["", "ORDER BY n", "ORDER BY n DESC"])
    by_key = own or rng.choice(["", "ORDER BY k"])
    use = rng.choice(
        [
            f"SELECT v FROM r {own} LIMIT 3 OFFSET {rng.randrange(3)}",
            f"SELECT DISTINCT ON (k) k, v FROM r {by_key}",
            f"SELECT list(v {own}) AS l FROM r",
            f"SELECT k, string_agg(v, ' ' {by_key}) AS s, first(v {own}) AS f FROM r GROUP BY k",
            f"SELECT v, row_number() OVER ({own}) AS i FROM r",
            f"SELECT id, (SELECT v FROM r {own} LIMIT 1) AS v FROM people",
            f"SELECT id, (SELECT list(v {own}) FROM r WHERE k = id) AS l FROM people",
        ]
    )
    return f"WITH r AS ({ordered_rows(rng)}) {use}", bool(own)


@pytest.fixture(scope="module")
def compare():
    engine, tables = engine_with_meaning(), {}
    for name, sql in TABLES.items():
        engine.execute(f"CREATE TABLE {name} AS {sql}")
        types = {column: kind for column, kind, *_ in engine.execute(f"DESCRIBE {name}").fetchall()}
        tables[name] = Table(name, Schema(types), {}, ())
    checker = Checker(tables, ColumnMemory())

    def compared(sql):
        (definition,) = roles.read({"views": {"v": sql}}, TablePlace("policy"), Mistakes(None)).definitions
        sent = checker.resolve(definition).sql
        ((translated,),) = engine.execute("FROM duckseal_translate(?)", [sql]).fetchall()
        written, rewritten = (sorted(map(repr, engine.execute(each).fetchall())) for each in (translated, sent))
        assert rewritten == written, f"{sql}\n{sent}"

    return compared


@pytest.mark.parametrize("seed", seeds(1))
def test_a_window_keeps_its_answer(compare, seed):
    rng = random.Random(seed)
    for _ in range(100):
        compare(window(rng))


@pytest.mark.parametrize("seed", seeds(1))
def test_an_order_is_kept_or_has_to_be_stated(compare, seed):
    rng = random.Random(seed)
    for _ in range(80):
        sql, is_stated = use_of_order(rng)
        try:
            compare(sql)
        except SettingError as refusal:
            assert not is_stated and "need not last" in str(refusal), sql


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT (SELECT w FROM unnest(string_split(note, ' ')) t(w) {} LIMIT 1) AS w FROM people",
        "SELECT string_agg(w, ' ' {}) AS s FROM people, unnest(string_split(note, ' ')) t(w) GROUP BY id",
        "SELECT (SELECT list(w {}) FROM unnest(string_split(note, ' ')) t(w)) AS l FROM people",
    ],
)
def test_the_order_of_a_values_elements_has_to_be_stated(compare, sql):
    for order in ("", "ORDER BY id"):
        with pytest.raises(SettingError, match="WITH ORDINALITY"):
            compare(sql.format(order))
    compare(sql.format("ORDER BY n").replace("t(w)", "WITH ORDINALITY t(w, n)"))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT oid, dense_rank() OVER w AS r FROM orders WINDOW w AS (ORDER BY day ROWS UNBOUNDED PRECEDING)",
        "SELECT oid, first_value(day) OVER (ORDER BY day GROUPS BETWEEN 1 PRECEDING AND 1 PRECEDING) AS d FROM orders",
        "SELECT count(DISTINCT f) AS n FROM (SELECT first_value(oid) OVER (ORDER BY day "
        "RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS f FROM orders)",
        "SELECT ARRAY(SELECT oid FROM orders ORDER BY ts DESC LIMIT 5) AS a, ARRAY(SELECT 2 UNION ALL SELECT 1) AS b "
        "FROM people",
        "SELECT ARRAY(SELECT oid FROM (FROM orders ORDER BY ts)) AS a",
        "SELECT ARRAY(SELECT oid FROM orders UNION SELECT id FROM people ORDER BY 1 DESC) AS a",
        "SELECT ARRAY(SELECT unnest(string_split(note, ' '))) AS a, ARRAY(SELECT generate_series(id, 0, -1)) AS b, "
        "ARRAY(SELECT jsonb_array_elements(jsonb_build_array(9, id))) AS c FROM people",
        "SELECT ARRAY(SELECT regexp_split_to_table(note, ' ') FROM people WHERE id = 1) AS a",
        "SELECT ARRAY(SELECT w FROM people, unnest(string_split(note, ' ')) t(w) WHERE id = 1) AS a",
        # Each time that DuckDB prints VALUES, it adds a query before those that follow.
        "SELECT * FROM (VALUES (1)) v(x), (SELECT oid FROM orders ORDER BY ts LIMIT 2), "
        "(SELECT string_agg(w, '') AS s FROM (VALUES ('z'), ('a')) t(w)), (SELECT id FROM people ORDER BY -id LIMIT 1)",
    ],
)
def test_these_keep_their_answers(compare, sql):
    compare(sql)
