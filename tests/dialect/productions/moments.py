"""Dates, times and intervals."""

from tests.dialect.grammar import OFTEN, RARE, gives, listed
from tests.dialect.sql_types import MOMENTS, STAMPS

FAMILIES = {
    "moment": listed("<date> | <timestamp> | <timestamptz>"),
    "place": listed("<zone> | <zone> | <zone> | <zone> | <.zone>"),
    "factor": listed("<small> | <small> | 0.5 | 1.5 | 0.1 | <.f8> | <.price> | <.i8>"),
    "year": listed("2024 | 2023 | 1999 | 1900 | 1 | -44 | 2020 + <.s>"),
}
TEXTS = {
    "zone": listed("""UTC | UTC | America/New_York | America/New_York | Europe/Berlin | Europe/Berlin | Asia/Kolkata
        Australia/Lord_Howe | America/Sao_Paulo | Asia/Kathmandu | europe/london | EST | PST | CET | UTC+3 | +05:30
        Etc/GMT-2 | US/Pacific"""),
    "unit": listed("""year | quarter | month | month | week | day | day | hour | minute | second | milliseconds | decade
        century | millennium | microseconds | MONTH | days"""),
}
OF_DATES = listed("year | month | day | quarter | week | dow | isodow | doy | isoyear | epoch | decade | century")
OF_TIMES = listed("hour | minute | second | milliseconds | microseconds | epoch")
OF_INTERVALS = (*listed("year | month | day | quarter | decade"), *OF_TIMES)
OF_STAMPS = (*OF_DATES, *OF_TIMES, "millennium")


def _shifted(type_):
    return "timestamp" if type_ == "date" else type_


def _truncated(type_):
    return "timestamptz" if type_ == "date" else type_


def _fields(hole, fields, weight=1):
    return [
        *gives("numeric", f"extract($F FROM {hole})", F=fields, weight=weight),
        *gives("float8", f"date_part('$F', {hole})", F=fields, weight=weight / 2),
    ]


PRODUCTIONS = [
    *gives("date", "<date> $OP <T>", T=("int2", "int4"), OP="+ | -", weight=2),
    *gives("date", "<small> + <date>"),
    *gives("int4", "<date> - <date>", "<date> - <date?>"),
    *gives(_shifted, "<T> $OP <interval>", T=MOMENTS, OP="+ | -", weight=OFTEN * 2),
    *gives(_shifted, "<interval> + <T>", "<T> + <small> * interval '1 $UNIT'", T=MOMENTS, UNIT="day | month | hour"),
    *gives("T", "<T> + <interval?>", T=STAMPS),
    *gives("timestamp", "<date> + <time>"),
    *gives("time", "<time> $OP <interval>", OP="+ | -"),
    *gives("interval", "<time> - <time>", "<date> - <T>", "<T> - <T?>", T=STAMPS),
    *gives("interval", "<T> - <moment>", "age(<moment>, <moment>)", T=STAMPS, weight=OFTEN),
    *gives("interval", "<interval> $OP <interval>", OP="+ | -"),
    *gives("interval", "- <interval>", "<interval> * <factor>", "<factor> * <interval>"),
    *gives("interval", "<interval> / NULLIF(<factor>, 0)", "<interval> / <positive>"),
    *gives("interval", "$F(<interval>)", F="justify_days | justify_hours | justify_interval"),
    *gives(
        "interval",
        "interval '$N' $UNIT",
        N="1 | 3 | -2 | 90 | 1.5",
        UNIT="year | month | day | hour | minute | second",
        weight=RARE * 2,
    ),
    *gives(
        "interval",
        "interval $SPAN",
        SPAN="'1-2' year to month | '1 2:03:04' day to minute | '2:03' minute to second",
        weight=RARE / 2,
    ),
    *gives("interval", "(<small> || ' $UNIT')::interval", UNIT="days | months | hours", weight=RARE * 2),
    *_fields("<date>", OF_DATES, 2),
    *_fields("<timestamp>", OF_STAMPS, 2),
    *_fields("<timestamptz>", (*OF_STAMPS, "timezone", "timezone_hour", "timezone_minute"), 2),
    *_fields("<time>", OF_TIMES, 0.5),
    *_fields("<interval>", OF_INTERVALS),
    *gives("numeric", "extract(julian FROM <date>)", "extract('YEAR' FROM <moment>)", weight=RARE),
    *gives(_truncated, "date_trunc(<unit>, <T>)", T=MOMENTS, weight=OFTEN * 3),
    *gives("date", "date_trunc(<unit>, <moment>)::date", "date(<moment>)"),
    *gives("date", "(date_trunc('month', <moment>) + interval '1 month - 1 day')::date", weight=RARE * 2),
    *gives("timestamptz", "date_trunc(<unit>, <timestamptz>, <place>)", weight=RARE * 2),
    *gives("interval", "date_trunc('$F', <interval>)", F="year | month | day | hour | minute | second", weight=RARE),
    *gives("T", "date_bin('$STEP', <T>, $T '2001-01-01')", T=STAMPS, STEP="15 minutes | 1 hour | 7 days", weight=0.5),
    *gives("timestamp", "<T> AT TIME ZONE <place>", T=("timestamptz", "timestamptz", "date"), weight=OFTEN),
    *gives("timestamptz", "<timestamp> AT TIME ZONE <place>", weight=OFTEN),
    *gives("timestamp", "timezone(<place>, <timestamptz>)", "<timestamp> AT TIME ZONE 'UTC' AT TIME ZONE <place>"),
    *gives("timestamptz", "timezone(<place>, <timestamp>)", weight=RARE * 2),
    *gives("timestamp", "<timestamptz> AT TIME ZONE interval '$N'", N="-08:00 | 05:30", weight=RARE),
    *gives("date", "make_date(<year>, <positive>, $DAY)", DAY="1 | 15 | 28 | 29"),
    *gives("time", "make_time(<natural>, <natural>, $SECOND)", SECOND="0 | 30.5 | 59.999999", weight=RARE),
    *gives("timestamp", "make_timestamp(<year>, <positive>, 10, <natural>, 30, 15.25)", weight=RARE * 2),
    *gives(
        "timestamptz",
        "make_timestamptz(2024, 3, $DAY, <natural>, 30, 0$IN)",
        DAY="10 | 31",
        IN=("", ", <place>"),
        weight=RARE,
    ),
    *gives(
        "interval",
        "make_interval($UNIT => <small>)",
        UNIT="years | months | weeks | days | hours | mins | secs",
        weight=0.5,
    ),
    *gives("interval", "make_interval(<small>, <small>, 0, <small>, <small>, 0, 1.5)", weight=RARE),
    *gives("timestamptz", "to_timestamp(<number>)", "to_timestamp(1710054000 + <int4>)"),
    *gives("bool", "isfinite(<T>)", T=(*MOMENTS, "interval"), weight=RARE),
    *gives("bool", "(<T>, <T>) OVERLAPS (<T>, <T>)", T=(*MOMENTS, "time")),
    *gives("bool", "(<T>, <interval>) OVERLAPS (<T>, <interval>)", T=MOMENTS, weight=RARE * 2),
    *gives("bool", "(<T>, <T>) OVERLAPS (<T>, <interval>)", T=(*STAMPS, "time"), weight=RARE),
    *gives("timestamp", "<time> + <date>", weight=RARE),
    *gives("time", "<interval> + <time>", weight=RARE),
    *gives("interval", "<interval> - <time>", "<time> * <small>", weight=RARE),
    *gives("bool", "<time> < <interval>", weight=RARE),
    *_fields("<interval>", listed("century | millennium"), RARE),
    *_fields("<moment>", listed("julian | millennium | isodow"), RARE),
    *gives("float8", "date_part(<unit>, <moment>)", weight=RARE * 2),
    *gives("interval", "date_trunc('$F', <interval>)", F="quarter | decade | milliseconds", weight=RARE),
    *gives("T", "date_bin(<positive> * interval '50 minutes', <T>, <T>)", T=STAMPS, weight=RARE),
    *gives("timestamptz", "<timestamp> AT TIME ZONE interval '$N'", N="-08:00 | 05:30", weight=RARE),
]
