"""Dates, times, intervals and zones: the cases in which DuckDB's own meaning differs."""

import pytest

from tests.dialect.cases import Statement
from tests.dialect.grammar import listed

NEW_YORK = "America/New_York"

WRITTEN = {
    "date": """01/02/03 | 1/8/1999 | Jan 8 1999 | 8 January 99 | 1999-Jan-08 | 08-Jan-99 | 99-Jan-08 | 19990108 | 690108
        1999.008 | 1999 366 | J2451187 | January 8, 99 BC | 13/01/2024 | 2023-02-29 | 0000-01-01 | 4714-11-23 BC
        5874897-12-31 | 5874898-01-01 | 2024-01-01 junk | 2024-01-01 25:00 | 2024-01 | -infinity | epoch | 24-01-02
        2024-02-29T23:59:59.999999""",
    "time": """4:05 pm | 12:00 am | 13:00 pm | 0405 | 040506.5 | T04:05 | 04:05.5 | 24:00:00.1 | 23:59:60 | allballs
        10:20:30.9999995 | 2024-01-01 10:20 Europe/Berlin | 10:20 Europe/Berlin | 2024-01-01 | 10""",
    "timetz": "04:05:06 PST | 040506-08 | 04:05+0530 | 04:05:06.5z | 04:05+16",
    "timestamp": """20240229T102030 | 2024-02-29 1020 | Thu Feb 29 10:20:30 2024 PST | 2024-02-29 at 3:04 pm
        2024-02-29 24:00 | 2024-02-29 10:20:30.0000015 | 2024-02-29 10 | 10:20 2024-02-29 | 4714-11-24 BC
        2024-02-29T23:59:59.5 | 2024-02-30 00:00:00 | 2024-02-29 23:59:60 | 2024-02-29 10:60:00""",
    "timestamptz": """2024-03-10 02:30 | 2024-11-03 01:30 | 2024-07-01 12:00 IST | 2024-07-01 12:00 UTC+3
        2024-07-01 12:00 Etc/GMT-2 | 2024-07-01 12:00 japan | 2024-07-01 12:00 EST5EDT | 2024-07-01 12:00 Europe/Nowhere
        2024-07-01 12:00 PRT | 2024-07-01 12:00 -3:30 | 1800-01-01 | 0044-03-15 12:00+01 BC | epoch
        4714-11-24 00:00+05 BC""",
    "interval": """1.55 years | 1.55 months | -1.55 weeks | 1 day 2 | 1 2 days | 1 day 1 day | 1h30m | 1:2.5 | -1-2
        1-12 | 178956971 years
        - 1 day +02:00 ago | @ 3 mils | .5 us | 1.5 us | 1 quarter | 2147483648 days | day | P1.5Y1.5M1.5W1.5DT1.5H
        P-1DT-1.5S | P1-2-3T4:5:6 | PT | P | P1H | 1 day 25:61 | 2 ago | 1:30 hours""",
}


@pytest.mark.parametrize("type_", WRITTEN)
def test_text_is_read_as_postgresql_reads_it(agree, type_):
    for text in listed(WRITTEN[type_]):
        agree(f"SELECT '{text}'::{type_}, '{text}'::text::{type_}::text::{type_}::text", NEW_YORK)


EXPRESSIONS = listed("""
    interval '1 2' day to hour, interval '1:2' minute to second, interval '1.55' second(1), interval '1.9' year
    interval(0) '-1.5 s', '1 year 5 months'::interval year, '1'::text::interval day, span::text::interval hour
    ts::timestamp(0), tz::timestamptz(1), clock::time(0), timetz '10:00:00.5-03:30'::timetz(0)
    tz::time, 'infinity'::timestamp::time, span::time, clock::interval, clock - time '12:00', clock + span
    born - dx, born + s, born + clock, born - span, ts + span, tz + span, tz - span, tz - tzx, age(tz, born)
    date '4714-11-24 BC' - 1 | tsx - interval '5000 years' | date 'infinity' - born | span / 0 | span * 'NaN'
    span * 0.3, span / 7, -span, justify_hours(span * 40), justify_days(span * 40), justify_interval(span * -40)
    extract(year FROM dx), extract(isoyear FROM dx), extract(century FROM dx), extract(decade FROM tsx)
    extract(epoch FROM born), extract(epoch FROM tz) * 1000, extract(epoch FROM span), extract(ms FROM ts)
    extract(julian FROM ts), date_part('julian', tz), extract(julian FROM dx), extract(timezone_minute FROM tzx)
    extract(year FROM date 'infinity'), extract(month FROM date 'infinity'), date_part('epoch', timestamp '-infinity')
    extract(hour FROM timetz '10:20+05:30'), extract(timezone FROM timetz '10:20+05:30')
    date_part(CASE WHEN flag THEN 'timezone' ELSE 'second' END, tz), date_part('hour', born)
    date_trunc('month', born), date_trunc('century', dx), date_trunc('hour', tz), date_trunc('qtr', span)
    date_trunc('day', tz, zone), date_trunc('hour', tz, zone), date_bin('7 hours', tz, '2030-01-01')
    born AT TIME ZONE 'UTC+3', ts AT TIME ZONE '+05:30', ts AT TIME ZONE 'IST', tz AT TIME ZONE interval '-3:30'
    timetz '10:00+02' AT TIME ZONE 'PST', born + timetz '10:00+02', timetz '10:00+02' + span
    make_date(-44, 3, 15), make_time(23, 59, 60), make_timestamptz(2024, 1, 1, 0, 0, 0, '+05:30'), to_timestamp(f8)
    make_interval(1, secs => 1.5, "days" := s), make_interval() | make_date(0, 1, 1) | to_timestamp('NaN')
    (born, dx) OVERLAPS (ts, tz), (clock, span) OVERLAPS (time '12:00', clock), (ts, ts) OVERLAPS (ts, NULL::timestamp)
    born = ts, born < tz, ts >= tz, clock < span, born IN (ts, tz), greatest(born, ts), tz::date = born
    'today'::date = current_date, 'now'::timestamptz = now(), timestamp 'yesterday' = current_date - 1
    age(born) = age(current_date, born), current_timestamp(0) = now()::timestamptz(0), localtime(6) = localtime
    to_char(tsx, 'Y,YYY CC IYYY-IW-IDDD J RM b.c. FMDay TMMon TMMM DDth SSSS FF2 \\"Q" \\"Q" OF TZ'), to_char(ts, '')
    to_char(tz, 'TZ tz FMOF TZH:TZM'), to_char(-span, 'YYYY MM DD DDD HH24 HH MI SS MS AM'), to_char(clock, 'HH12 pm')
    to_date('70', 'YY'), to_date('519', 'YYY'), to_date('2024   JUN', 'YYYY/MON'), to_date('12', 'MM')
    to_timestamp('2000 -10', 'YYYY TZH'), to_timestamp('2000y6m1d', 'yyyy"y"MM"m"DD"d"'), to_date('2024 10', 'IYYY IW')
    to_timestamp('12.3', 'SS.MS'), to_timestamp('12.345', 'SS.FF2'), to_date('2024 viii', 'YYYY RM')
    to_date('2024131', 'YYYYMMDD') | to_date('2024 1', 'YYYY IW') | to_timestamp('24', 'HH24') | to_date('9 9', 'Y Y')
    to_timestamp('02.020.001230', 'SS.MS.US')
""")


@pytest.mark.parametrize("expressions", EXPRESSIONS)
def test_expressions(agree, expressions):
    agree(f"SELECT {expressions.replace('span', 'span::interval')} FROM edges ORDER BY id", NEW_YORK)


def test_parameters_learn_their_types(agree):
    calls = "date_trunc($1, tz), ts AT TIME ZONE $2, tz + $3, make_interval(days => $4), to_char(born, $5), born - $6"
    parameters = ("week", "PST", "1 mon", "3", "Dy", "1/2/03")
    agree(f"SELECT {calls} FROM edges ORDER BY id", NEW_YORK, parameters)


def test_a_prepared_statement_follows_the_sessions_zone(agree):
    agree("PREPARE tomorrow AS SELECT to_char(timestamptz '2024-03-09 12:00Z' + interval '1 day', 'HH24 TZ')")
    try:
        agree("EXECUTE tomorrow")
        agree(f"SET TIME ZONE '{NEW_YORK}'")
        assert agree("EXECUTE tomorrow").rows == (("07 EDT",),)
    finally:
        agree("SET TIME ZONE 'UTC'")
        agree("DEALLOCATE tomorrow")


def test_the_clock_has_postgresqls_types_and_names(agree):
    agree(
        "SELECT current_date, current_time, current_time(1), current_timestamp, current_timestamp(1), localtime,"
        " localtime(1), localtimestamp, localtimestamp(1), now(), transaction_timestamp() WHERE false"
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "timestamp '2024-01-31', '2024-06-01', '1 month'",
        "date '2018-11-02', date '2018-11-06', '1 day'",
        "timestamptz '2018-02-15 23:30', '2018-02-20', '1 day'",
        "timestamptz '2018-02-18 02:00', '2018-02-17 22:00', '-1 hour'",
        "timestamp '2024-01-01', '2024-01-05', '1 day -1 hour'",
        "timestamp '2024-01-01', '2024-01-05', '0 days'",
    ],
)
def test_each_step_of_a_series_starts_from_the_last(agree, arguments):
    agree(f"SELECT generate_series({arguments})", "America/Sao_Paulo")


@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "Pacific/Apia", "Europe/Dublin"])
def test_every_change_of_a_zones_offset(agree, zone):
    series = "SELECT generate_series(timestamptz '2011-03-01', '2012-01-05', '30 minutes') AS t"
    columns = "t + interval '1 day', date_trunc('day', t), to_char(t - interval '1 s', 'HH24:MI:SS OF')"
    agree(f"SELECT {columns} FROM ({series}) AS series ORDER BY t", zone)


def test_an_abbreviation_is_postgresqls_or_is_refused(both):
    series = "SELECT generate_series(timestamptz '1966-01-02', '2025-01-01', '73 days') AS t"
    query = f"SELECT to_char(t, 'TZ') FROM ({series}) AS series ORDER BY t"
    zones = ["Europe/London", "Asia/Kathmandu", "Australia/Adelaide", "US/Pacific", "America/Anchorage"]
    outcomes = [both.compare(Statement(query, zone)).outcome.value for zone in zones]
    assert outcomes == ["same"] * 4 + ["error"]


@pytest.mark.parametrize(
    ("sql", "state", "advice"),
    [
        ("SELECT born > 'today' FROM edges", "0A000", "current_date"),
        ("SELECT extract(year FROM d) FROM (VALUES (date 'infinity')) AS v(d)", "0A000", "date_part"),
        ("SELECT to_char(timestamptz '1900-01-01', 'TZ')", "0A000", "Write OF"),
        ("SELECT now() AT TIME ZONE 'MSK'", "22023", "Name a place"),
        ("SELECT make_interval(day => 1)", "42883", "days"),
    ],
)
def test_refusals_say_what_to_write(refuses, sql, state, advice):
    refuses(sql, state, advice, NEW_YORK)


def ours(both, sql):
    reply = both.ours.ask(Statement(sql, "UTC"))
    assert hasattr(reply, "rows"), reply
    return reply.rows


def test_nanoseconds_are_cut(both):
    last = "(SELECT '1969-12-31 23:59:59.999999999'::TIMESTAMP_NS AS t)"
    query = f"SELECT t::date, t::timestamp, t::time, extract(year FROM t), to_char(t, 'US'), epoch_ns(t) FROM {last}"
    assert ours(both, query) == (
        ("1969-12-31", "1969-12-31 23:59:59.999999", "23:59:59.999999", "1969", "999999", "-1"),
    )


def test_duckdbs_own_functions_go_on_working(both):
    calls = """strftime(d, '%y'), date_diff('day', d, d + 2), time_bucket(INTERVAL 1 MONTH, d),
        extract(yearweek FROM d), date_part(['year', 'day'], d).day, make_date(year(d), 1, 1),
        date_trunc('isoyear', d)::date, make_timestamp(0)"""
    assert ours(both, f"SELECT {calls} FROM (SELECT date '2024-02-29' AS d)") == (
        ("24", "2", "2024-02-01", "202409", "29", "2024-01-01", "2024-01-01", "1970-01-01 00:00:00"),
    )


@pytest.mark.parametrize(
    "condition",
    [
        "born >= DATE '1994-01-01' + INTERVAL '1' YEAR",
        "tz >= date_trunc('year', DATE '1994-06-01') + interval '1 year'",
    ],
)
def test_a_computed_bound_reaches_the_scan(both, condition):
    plan = "".join(row[-1] for row in ours(both, f"EXPLAIN SELECT id FROM edges WHERE {condition}"))
    assert "1995-01-01" in plan
    assert "_pg_" not in plan


@pytest.mark.parametrize("column", ["born", "ts", "tz", "span::interval"])
def test_a_year_is_compared_at_its_edges(agree, column):
    for test in ("= 2024", "<> 2024", "< 2000", "<= 1999", "> 2023", ">= 2021", "BETWEEN 1970 AND 2000", "> 0.5"):
        agree(f"SELECT id FROM edges WHERE extract(year FROM {column}) {test} ORDER BY id")


def test_a_year_becomes_a_range_that_skips_rows(both):
    with both.deployment.connect("ana") as connection:
        plan = connection.execute("EXPLAIN SELECT id FROM edges WHERE extract(year FROM born) = 2021").fetchall()
    assert "2022-01-01" in str(plan)


def test_the_text_of_an_interval_follows_the_sessions_style(both):
    with both.deployment.connect("ana") as connection:
        for style, text in (("postgres", "1 day 02:00:00"), ("iso_8601", "P1DT2H")):
            connection.execute(f"SET IntervalStyle = {style}")
            sql = "SELECT '1 day 2 hours'::interval::text, concat('1 day 2 hours'::interval)"
            assert connection.execute(sql, prepare=True).fetchone() == (text, text)
