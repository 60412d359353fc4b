"""Values of two types meet: in IN (SELECT ...), where DuckDB casts in a way of its own, and beside nanoseconds."""

import itertools

import pytest

from tests.dialect.cases import Parameter, Statement
from tests.dialect.grammar import listed

ZONE = "America/New_York"
MOMENTS = """(VALUES ('2024-03-10 06:59:59.9999996', '2024-03-10', '2024-03-10 06:59:59.999999'),
    ('2024-03-10 00:00:00.0000004', '2024-03-11', '2024-03-10'),
    ('1969-12-31 23:59:59.9999999', '1970-01-01', '2020-01-01')) v(fine, day, coarse)"""
MEETINGS = listed("""
    SELECT {a} FROM moments UNION ALL SELECT {b} FROM moments ORDER BY 1
    SELECT coalesce({a}, {b}), CASE WHEN d > '2000-01-01' THEN {b} ELSE {a} END FROM moments ORDER BY d
    SELECT {a} < {b}, {a} = {b}, {b} >= {a}, {a} BETWEEN {b} AND {b}, {a} IN ({b}, {b}) FROM moments ORDER BY d
    SELECT {a} IN (SELECT {b} FROM moments), {b} IN (SELECT {a} FROM moments) FROM moments ORDER BY d
    SELECT {a} > {b}, {a} <= {b}, {a} >= {b}, {a} <> {b}, {a} IS DISTINCT FROM {b}, {b} = {a} FROM moments ORDER BY d
    """)


@pytest.mark.parametrize(
    "test",
    listed("""
        tz IN (SELECT ts FROM edges WHERE ts IS NOT NULL)
        born::timestamptz = ANY (SELECT born FROM edges b WHERE b.id <= a.id)
        (born::timestamptz, g) IN (SELECT born, g FROM edges)
        tz NOT IN (SELECT tz FROM edges WHERE id < 9 AND tz IS NOT NULL)
        f8 IN (SELECT price / 2 FROM edges)
        f4 IN (SELECT price FROM edges)
        f8x IN (SELECT -f8x FROM edges WHERE f8x IS NOT NULL)
        k IN (SELECT k::char(8) FROM edges)
        """),
)
def test_a_subquerys_column_is_cast_as_any_other(agree, test):
    agree(f"SELECT id, {test} FROM edges a ORDER BY id", zone=ZONE)


def test_nanoseconds_meet_other_moments_as_the_microseconds_that_clients_see(agree, both):
    others = f"day::date AS d, coarse::timestamp AS ts, coarse::timestamptz AS tz FROM {MOMENTS}"
    for side, columns in (
        (both.ours, "fine::timestamp_ns AS ns, (fine || 'Z')::timestamptz_ns AS nsz"),
        (both.theirs, "left(fine, 26)::timestamp AS ns, (left(fine, 26) || 'Z')::timestamptz AS nsz"),
    ):
        side.ask(Statement(f"CREATE TEMP TABLE moments AS SELECT {columns}, {others}", ZONE))
    beside = ("nsz", "d", "ts", "tz", "date '2024-03-10'", "timestamp '9999-01-01'", "timestamptz '2024-03-10 03:00'")
    for a, b, sql in itertools.product(("ns", "nsz"), beside, MEETINGS):
        agree(sql.format(a=a, b=b), zone=ZONE)
    agree("SELECT count(*) FROM moments x JOIN moments y ON x.ns = y.d", ZONE)
    agree("SELECT count(*) FROM (SELECT ns AS t FROM moments) x JOIN (SELECT d AS t FROM moments) y USING (t)", ZONE)
    agree("SELECT coalesce(ns, '9999-12-31'), least(nsz, '9999-12-31') FROM moments ORDER BY d", ZONE)
    for side in (both.ours, both.theirs):
        side.ask(Statement("CREATE TEMP TABLE stored (day date, zoned_day date, hour time)", ZONE))
        side.ask(Statement("INSERT INTO stored SELECT ns, nsz, ns FROM moments", ZONE))
    agree("SELECT * FROM stored ORDER BY day, hour", ZONE)
    for column, shown in itertools.product(("ns", "nsz"), ("2024-03-10 06:59:59.999999", "2024-03-10", "9999-01-01")):
        for value, parameters in ((f"'{shown}'", ()), (f"timestamp '{shown}'", ()), ("$1", (shown,))):
            tests = [f"{column} {symbol} {value}, {value} {symbol} {column}" for symbol in ("=", "<", "<=", ">", ">=")]
            agree(f"SELECT {', '.join(tests)}, {column} IN ({value}) FROM moments ORDER BY d", ZONE, parameters)


def test_nanoseconds_count_among_themselves(both):
    tests = "a = b, a < b, a = '2024-01-01 00:00:00.000000001', b <= '2024-01-01 00:00:00.000000001'"
    moments = "'2024-01-01 00:00:00.000000001'::timestamp_ns AS a, '2024-01-01 00:00:00.000000002'::timestamp_ns AS b"
    assert both.ours.ask(Statement(f"SELECT {tests} FROM (SELECT {moments})", ZONE)).rows == (("f", "t", "t", "f"),)


@pytest.mark.parametrize("test", ["::int = 3", "::int8 < 3", "::int2 IN (3, 5)", "::int BETWEEN 1 AND 3"])
def test_a_comparison_keeps_the_cast_of_a_numeric(agree, test):
    agree(f"SELECT id, (price / 1){test} FROM edges WHERE n::numeric{test} OR id > 9 ORDER BY id")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT tags || (note || NULL), tags || btrim(NULL::text, 'a'), tags || NULL FROM edges ORDER BY id",
        "SELECT timestamptz '2024-01-31 23:30Z' UNION ALL SELECT 'epoch' ORDER BY 1",
        "SELECT sqrt(abs(price)) ^ 2, sqrt(abs(rate)) ^ 2, (price / 7) ^ 2 FROM edges ORDER BY id",
    ],
)
def test_a_value_keeps_its_type_and_its_last_digit(agree, sql):
    agree(sql)


def test_a_parameter_may_be_a_char(agree):
    agree("SELECT * FROM (VALUES ($1), (char(4) 'a')) v WHERE $1 = 'b'::char(3)", parameters=[Parameter("b ", 1042)])


def test_it_is_open_whether_a_trailing_space_counts_beside_a_char(refuses):
    refuses("SELECT 'a '::varchar = 'a'::char(3)", "0A000", "rtrim")
