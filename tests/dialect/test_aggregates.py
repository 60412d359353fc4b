"""Aggregates and window functions."""

from decimal import Decimal

import duckdb
import pytest

from tests.dialect.grammar import SUMMED, listed

AGGREGATES = listed(r"""
    SELECT sum(i2), sum(i4x), sum(i8x), sum(price), sum(n::numeric), sum(span::interval), sum(clock) FROM edges
    SELECT avg(i4), avg(i4 + 1), avg(i8x), avg(price), avg(nx), avg(n::numeric), avg(span::interval) FROM edges
    SELECT sum(i4) / 2, sum(i8) / 2, avg(i4) / 2, sum(f4 * 0 :: real), avg(f4 * 0 :: real) FROM edges
    SELECT sum(i4), avg(price), avg(f8), stddev(i4), corr(g, s), regr_count(g, s), every(flag) FROM edges WHERE false
    SELECT g, stddev(price), var_pop(i8x), variance(nx), stddev_pop(n::numeric) FROM edges GROUP BY g ORDER BY g
    SELECT stddev(x), var_pop(x), avg(x) FROM (VALUES (1.50), (1.50)) t(x)
    SELECT sum(x), avg(x), variance(x) FROM (VALUES (1.5), ('Infinity'::numeric)) t(x)
    SELECT corr(g, 1), regr_slope(g, 1), regr_r2(1, g), covar_pop(1, 'NaN'), stddev(f8x) FROM edges WHERE id = 1
    SELECT sum(0.1::real), avg(0.1::real) FROM generate_series(1, 10)
    SELECT sum(1e308::float8) FROM edges
    SELECT sum(3e38::real) FROM edges
    SELECT sum(interval '100000000 years') FROM edges
    SELECT avg(DISTINCT x), stddev(DISTINCT x), count(DISTINCT x) FROM (SELECT n::numeric FROM edges) t(x)
    SELECT array_agg(DISTINCT k), string_agg(DISTINCT k, ','), string_agg(k, NULL ORDER BY id) FROM edges
    SELECT string_agg(bytes, '\x00' ORDER BY id), string_agg(k, word ORDER BY id DESC) FROM edges
    SELECT sum(9 / s) FILTER (WHERE s <> 0), array_agg(DISTINCT 9 / s ORDER BY 9 / s) FILTER (WHERE s <> 0) FROM edges
    SELECT (SELECT sum(a.s)), (SELECT avg(a.price)), avg((SELECT max(b.s) FROM edges b WHERE b.g = a.g)) FROM edges a
    SELECT g, avg(price), stddev(i4), grouping(g) FROM edges GROUP BY ROLLUP (g) ORDER BY 1, 4
    SELECT percentile_cont(ARRAY[0.1, NULL, 1]) WITHIN GROUP (ORDER BY price DESC) FROM edges
    SELECT g, percentile_disc(g / 4.0) WITHIN GROUP (ORDER BY word) FROM edges GROUP BY g ORDER BY g
    SELECT percentile_disc(2) WITHIN GROUP (ORDER BY s) FROM edges
    SELECT trim_scale(mode() WITHIN GROUP (ORDER BY n::numeric)), mode() WITHIN GROUP (ORDER BY g DESC) FROM edges
    SELECT rank(2) WITHIN GROUP (ORDER BY s DESC), dense_rank(2) WITHIN GROUP (ORDER BY s NULLS FIRST) FROM edges
    SELECT percent_rank(NULL::int) WITHIN GROUP (ORDER BY s), cume_dist(2) WITHIN GROUP (ORDER BY s) FROM edges
    SELECT g, sum(sum(s)) OVER (), avg(avg(s)) OVER (ORDER BY g) FROM edges GROUP BY g ORDER BY g
    """)
AGGREGATES += (
    "SELECT x % 3, avg(x * 1.5), stddev(x), md5(string_agg(x::text, '' ORDER BY x)) FROM generate_series(1, "
    "9000) x GROUP BY 1 ORDER BY 1",
    "SELECT md5(string_agg(s, '' ORDER BY x)) FROM (SELECT x, string_agg(x::text, ',') OVER (ORDER BY x ROWS "
    "70 PRECEDING) s FROM generate_series(1, 3000) x) t",
)
WINDOWS = listed("""
    lag(i4, 1, 0.5) OVER (ORDER BY id), lead(price, 1, 0) OVER (ORDER BY id), lag(i2, 1, 100000) OVER (ORDER BY id)
    ntile(3) OVER (ORDER BY id), avg(price) OVER (PARTITION BY g ORDER BY id ROWS 2 PRECEDING EXCLUDE CURRENT ROW)
    nth_value(id, 0) OVER (ORDER BY id)
    count(*) OVER (ORDER BY i4 / 3.0 RANGE BETWEEN 0.5 PRECEDING AND 1 / 3.0 FOLLOWING)
    count(*) OVER (ORDER BY f4 RANGE 0.4 PRECEDING), count(*) OVER (ORDER BY i8x RANGE 1 PRECEDING)
    count(*) OVER (ORDER BY tz RANGE '1 day' PRECEDING), count(*) OVER (ORDER BY price RANGE '1.5' PRECEDING)
    """)


@pytest.fixture
def ours(both):
    with both.deployment.connect("ana") as connection:
        yield connection


@pytest.mark.parametrize("sql", AGGREGATES)
def test_aggregates(agree, sql):
    agree(sql)


@pytest.mark.parametrize("columns", WINDOWS)
def test_windows(agree, columns):
    agree(f"SELECT id, {columns} FROM edges ORDER BY id", zone="America/New_York")


def test_parts_of_a_frame_are_merged(agree):
    agree(
        "SELECT stddev(x::float8) OVER w, corr(x, x % 7) OVER w, variance(x) OVER w, sum(x / 3.0) OVER w "
        "FROM generate_series(1, 300) x WINDOW w AS (ORDER BY x ROWS 100 PRECEDING) ORDER BY x",
        tolerance=SUMMED,
    )


def test_refusals(refuses):
    refuses("SELECT array_agg(ints) FROM edges", "0A000", "jsonb_agg")
    refuses("SELECT variance(1e2000)", "54000", "1,000 digits")
    refuses("SELECT count(*) OVER (ORDER BY 1e30 + id / 3.0 RANGE 1 PRECEDING) FROM edges", "0A000", "Round the key")


def test_a_long_sum_of_reals_is_the_true_one(ours):
    assert ours.execute("SELECT sum(0.1::real) FROM range(1000000)").fetchall() == [(100000,)]


def test_a_volatile_argument_or_filter_is_evaluated_once(ours):
    half = "CASE WHEN random() < 0.5 THEN 4 END"
    sql = f"SELECT avg({half}), avg(x) FILTER (WHERE random() < 0.5) FROM (SELECT 4 AS x FROM range(5000))"
    assert ours.execute(sql).fetchall() == [(4, 4)]
    kept = ours.execute("SELECT array_agg(x + 1) FILTER (WHERE random() < 0.5) FROM range(500) t(x)").fetchone()[0]
    assert None not in kept


def test_columns_are_summed_by_duckdb_alone(ours):
    plan = str(ours.execute("EXPLAIN (FORMAT json) SELECT g, sum(i4), avg(price) FROM edges GROUP BY g").fetchall())
    assert "sum" in plan
    assert "_pg_sum" not in plan and "_pg_avg" not in plan and "avg(" not in plan


@pytest.mark.parametrize(
    "sql",
    listed("""
        SELECT avg(x) FROM (VALUES (TIMESTAMP '2024-01-01'), (TIMESTAMP '2024-01-04')) t(x)
        SELECT sum(x), sum(x::UBIGINT), avg(x::UTINYINT), sum(x > 1), stddev_pop(x::UHUGEINT) FROM range(2) t(x)
        SELECT sum(COLUMNS(*)), avg(COLUMNS(*)) FROM (VALUES (1, 2), (3, 4)) t(a, b)
        SELECT string_agg(x), string_agg(DISTINCT x, '-' ORDER BY x DESC) FROM (VALUES (9), (10)) t(x)
        SELECT quantile_disc(x, [0, 1]) FILTER (WHERE x > 1), mode(x//2), sum(DISTINCT 2) OVER () FROM range(3) t(x)
        SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY x) FROM unnest(['2024-01-01', '2024-01-04']::DATE[]) t(x)
        SELECT lag(x, 1, 0 IGNORE NULLS) OVER (ORDER BY i) FROM (VALUES (1, 1), (2, NULL), (3, 3)) t(i, x) ORDER BY i
        """),
)
def test_duckdbs_additions_keep_their_meaning(ours, sql):
    assert ours.execute(sql).fetchall() == duckdb.connect().sql(sql).fetchall()


def test_duckdbs_aggregates_take_a_quotient(ours):
    quotients = "(SELECT 'a' AS k, x / 4.0 AS q FROM (VALUES (1), (2), (6)) t(x))"
    sql = f"SELECT median(q), quantile_cont(q, 0.25), arg_max(k, q), arg_min(q, q), product(q) FROM {quotients}"
    assert ours.execute(sql).fetchall() == [(0.5, 0.375, "a", Decimal("0.25"), 0.1875)]
    assert ours.execute(f"PIVOT {quotients} ON k USING sum(q), avg(q)").fetchall() == [(2.25, 0.75)]
