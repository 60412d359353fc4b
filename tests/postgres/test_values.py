"""Values, parameters and functions, byte for byte as a real PostgreSQL has them."""

import itertools
import json

import psycopg
import pytest

from tests.harness.commands import ok, refused
from tests.harness.postgresql import outcome_of

VALUES = {
    "int2": ["-32768", "0"],
    "int8": ["9223372036854775807"],
    "bool": ["t", "off", "yes"],
    "float4": ["0.1", "1234567", "123456", "1e-5", "NaN", "-Infinity", "-0"],
    "float8": ["1", "0.0001", "0.00001", "1e15", "999999999999999", "1.7976931348623157e308", "NaN", "Infinity"],
    "numeric": ["0", "0.5", "-0.00012", "10000", "1E+3", "5e-3", "5.0050", "12345678901234567890.123456789"],
    "text": ["", "it's ünï", "NULL", "{a,b}"],
    "bytea": ["\\x00ff5c", "\\x", "a\\\\b\\001é"],
    "uuid": ["12345678-90ab-cdef-1234-567890abcdef"],
    "date": ["1999-12-31", "0044-03-15 BC", "12345-01-01", "infinity", "-infinity", "2024-02-29 +05:30"],
    "time": ["00:00:00", "24:00:00", "23:59:59.000001", "10:00:00+02"],
    "timetz": ["10:00:00.5+05:30"],
    "timestamp": ["1969-12-31 23:59:59.5", "0044-03-15 10:00:00 BC", "infinity", "2024-01-01T10:00:00+09"],
    "timestamptz": ["2024-06-01 12:00:00.25-07", "1800-01-01 00:00:00Z", "0044-03-15 10:00:00+00 BC", "2024-06-01"],
    "interval": [
        *("0 days", "1 mon", "14 mons 3 days 04:05:06.5", "-1 years -2 mons +3 days -04:05:06", "-1 days +00:00:01"),
        *("1 mon -1 days", "1000:00:00", "-00:00:00.000001", "P1Y2M3DT4H5M6.5S", "1 year 1 day"),
    ],
    "json": ['{"a": [1, "NaN"]}'],
    "json[]": ['{"{\\"a\\":1}","[2]"}', '{"[ 1.50 ]",NULL,"null"}'],
    "jsonb": ['{"b":1.50,"a":[1e2]}', "null"],
    "jsonb[]": ['{"{\\"a\\":1}",NULL}'],
    "int4[]": ["{}", "{1,NULL,3}", "{ 1 , 2 }"],
    "text[]": ['{a,"b c","","NULL",null,"q\\"\\\\","it\'s","[x]"}'],
    "numeric[]": ["{0.0005,12345.6789}"],
    "date[]": ['{2024-01-01,"0044-03-15 BC"}'],
    "bytea[]": ['{"\\\\x00ff"}'],
    "interval[]": ['{"1 mon 2 days"}'],
}


def ask(url, sql, values=(), types=None, binary_in=False, binary_out=False, zone="Asia/Kolkata"):
    with psycopg.connect(url, options=f"-c TimeZone={zone}") as connection:
        formats = [int(binary_in)] * len(values)
        result = connection.pgconn.exec_params(sql.encode(), values, types, formats, int(binary_out))
        return outcome_of(result), [result.ftype(column) for column in range(result.nfields)]


@pytest.mark.parametrize("kind", VALUES)
def test_a_value_is_the_same_in_every_form(pair, kind):
    def every_form(url):
        seen = []
        for text in VALUES[kind]:
            ((_, [[binary]]), types) = ask(pair.theirs, f"SELECT $1::{kind}", [text.encode()], binary_out=True)
            constant = "SELECT '" + text.replace("'", "''") + f"'::{kind}"
            for out in (False, True):
                seen.append((text, "constant", ask(url, constant, binary_out=out)))
                seen.append((text, "cast", ask(url, f"SELECT $1::{kind}", [text.encode()], binary_out=out)))
                seen.append((text, "typed", ask(url, "SELECT $1", [text.encode()], types, binary_out=out)))
                seen.append((text, "binary", ask(url, "SELECT $1", [binary], types, True, out)))
        return seen

    pair.both(every_form)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("sql", ['SELECT * FROM "Things" ORDER BY id', "SELECT * FROM sales ORDER BY id LIMIT 3000"])
def test_the_tables(pair, sql, binary):
    ((_, rows), _) = pair.both(lambda url: ask(url, sql, binary_out=binary))
    assert len(rows) >= 3


CONDITIONS = [
    ("amount = $1", "5.005"),
    ("amount = $1", "5.01"),
    ("tags = '{t1,all}' AND tags && '{all}' AND region <> '{a}' AND sold >= '2024-01-02 03:00:00+05:30'",),
    ("""day > '0044-03-15 BC' AND id IN (SELECT id FROM "Things" WHERE "order" = '\\x6162')""",),
    ("amount > '5.005' AND amount IN ('5.01', '5.015', '7') AND region <> '5.50' AND id > $1", "0"),
    ("amount = ANY('{5.005,0.01}') OR '5.015' = amount",),
    ("amount <= $1", "5.005"),
    ("amount = $1", "501e-2"),
    ("amount IN ($1, $2)", "5.005", "7"),
    ("amount BETWEEN $1 AND $2", "5.005", "5.025"),
    ("amount = $1::numeric", "5.0104"),
    ("amount = ANY($1)", "{5.005,7,0.01}"),
    ("id = $1", "5.5"),
    ("id = ANY($1)", "{1,2,NULL}"),
    ("id <> ALL($1) AND id < $2", "{1,2}", "10"),
    ("id * $1 = $2", "2", "8"),
    ("$1 + id < 10", "3"),
    ("amount * $1 < 1", "1.005"),
    ("abs(id - $1) < $2 AND region = ANY($3)", "100", "9", "{north,south}"),
    ("day = $1", "2024-02-29 +05:30"),
    ("sold = $1", "2024-01-02 03:00:00+05:30"),
    ("sold >= $1 AND id < 100", "2024-01-02 +05:30"),
    ("seen < $1", "2024-01-02"),
    ("sold + $1 < '2024-03-01'", "1 mon +03:00:00"),
    ("region LIKE $1", "%\\_1"),
    ("region LIKE '%' || $1 || '%'", "ort"),
    ("lower(region) = lower($1)", "NORTH"),
    ("tags @> $1", "{t1}"),
    ("region = coalesce($1, region) AND id < $2", None, "10"),
    ("id IN (SELECT id FROM sales ORDER BY id LIMIT $1 OFFSET $2)", "5", "1"),
]


@pytest.mark.parametrize("case", CONDITIONS, ids=str)
def test_an_untyped_parameter_takes_the_type_of_its_place(pair, case):
    sql, values = f"SELECT count(*), min(id) FROM sales WHERE {case[0]}", [v and v.encode() for v in case[1:]]

    def described_first(url):
        with psycopg.connect(url, options="-c TimeZone=Asia/Kolkata") as connection:
            connection.pgconn.prepare(b"s", sql.encode())
            described = connection.pgconn.describe_prepared(b"s")
            types = [described.param_type(number) for number in range(described.nparams)]
            return types, outcome_of(connection.pgconn.exec_prepared(b"s", values))

    pair.both(lambda url: ask(url, sql, values))
    pair.both(described_first)


def test_a_parameter_beyond_an_unsigned_columns_range_matches_nothing(pair):
    with psycopg.connect(pair.ours) as connection:
        connection.execute("CREATE TEMP TABLE t AS SELECT 7::UTINYINT AS n")
        counts = [connection.execute("SELECT count(*) FROM t WHERE n = %s", [n]).fetchone() for n in (7, -1, 300)]
        assert counts == [(1,), (0,), (0,)]


def test_a_number_sent_as_text_is_not_rounded_either(pair):
    assert ask(pair.ours, "SELECT count(*) FROM sales WHERE amount = $1", [b"5.005"], [1043])[0][1] == [[b"0"]]


MOMENTS = ["'2024-12-30 15:04:05.678901'::timestamp", "'0044-03-15 00:00:00 BC'::timestamp", "'2021-01-02'::date"]
MOMENT_TEMPLATES = [
    "YYYY-MM-DD HH24:MI:SS.US",
    'IYYY-"W"IW-ID IDDD WW W Q CC J DDD D',
    "Day, Dy DAY day FMDay Month Mon MON month FMMonth FMDDth DDTH RM rm",
    "HH12:MI am PM A.M. BC b.c. MS FF2 SSSS FMHH:FMMM YY YYY Y",
    'yyyy-mm-dd"T"hh24:mi:ss \\"x\\"',
]
NUMBERS = ["0", "0.5", "-0.004", "12", "-1234.565", "999.999", "1234567"]
NUMBER_TEMPLATES = [
    "999",
    "0999",
    "9,999.99",
    "FM9,999.00",
    "FM990.99",
    "S9999",
    "9999S",
    "9999MI",
    "9999PR",
    "$9G999D9",
]


def test_to_char(pair):
    calls = [*itertools.product(MOMENTS, MOMENT_TEMPLATES), *itertools.product(NUMBERS, NUMBER_TEMPLATES)]
    calls += [("'2024-06-01 20:00:00+00'::timestamptz", "YYYY-MM-DD HH24:MI OF TZH:TZM"), ("1.25::float8", "9.999")]
    pair.both(lambda url: [(call, ask(url, "SELECT to_char({}, '{}')".format(*call))) for call in calls])


EXPRESSIONS = [
    "to_date('31 Dec 1999', 'DD Mon YYYY')",
    "to_timestamp('2024-06-01 15:04:05', 'YYYY-MM-DD HH24:MI:SS')",
    "to_timestamp(86400)",
    "make_interval(days => 3, hours => 2)",
    "date_bin('15 minutes', TIMESTAMP '2024-01-01 10:44:00', TIMESTAMP '2024-01-01')",
    "width_bucket(5.35, 0, 10, 5), width_bucket(-1, 0, 10, 5), width_bucket(11, 0, 10, 5), width_bucket(NULL, 0, 1, 5)",
    "div(9, 4), div(-9.5, 2)",
    "initcap('hello wORLD-wide'), btrim('xaxx', 'x'), quote_literal('it''s'), quote_nullable(NULL::text)",
    "quote_ident('abc'), quote_ident('Abc'), quote_ident('order'), quote_ident('a\"b')",
    "array_upper(ARRAY[5, 6], 1), array_lower(ARRAY[5], 1), array_remove(ARRAY[1, 2], 1), cardinality(ARRAY[1, 2])",
    "1 = ANY('{1,2}'), 3 <> ALL('{1,2}'), 'a' = ANY('{}'), 'a_b' LIKE 'a\\_b', 'axb' LIKE 'a\\_b'",
    "pg_typeof(1), pg_typeof('a'::text), pg_typeof(ARRAY[1.5]), 'int4'::regtype",
    "'sales'::regclass, format_type(1700, 655366)",
    "'\"Things\"'::regclass::text, to_regclass('nowhere'), 'public'::regnamespace::oid, 23::regtype",
    "current_user, session_user, current_database(), current_schema(), current_schemas(false)",
    "has_table_privilege('sales', 'select'), has_table_privilege('ana', 'public.sales', 'insert')",
    "'nowhere'::regclass",
    *(
        f"TIMESTAMPTZ '2024-07-01 12:00:00Z' AT TIME ZONE {zone}, timezone({zone}, TIMESTAMP '2024-07-01')"
        for zone in (
            "'UTC+05:30'",
            "'-05'",
            "INTERVAL '-08:00'",
            "'PST'",
            "'cet'",
            "current_setting('timezone')",
            "'x'",
        )
    ),
    "TIMESTAMPTZ '2024-07-01 12:00 BST', DATE '0044-03-15 BC', INTERVAL '-1 day +02:00:00', INTERVAL '2' DAY",
    "16777217::float, CAST(1.23456789012 AS float), round((500 / 7::float8)::numeric, 6), 1::numeric(1000, 2)",
    "n FROM (VALUES (1), (NULL)) AS t(n) ORDER BY n DESC",
    "'abc' SIMILAR TO 'a%', 'abc' SIMILAR TO 'a.c', 'a_' NOT SIMILAR TO '(a|b)[_%]', 'a%' SIMILAR TO '_\\%'",
    "'a_b' ~~ 'a\\_b'::text, 'axb' !~~* 'A\\_b', 'a_b' LIKE CASE WHEN true THEN 'a\\_b' END",
    "percentile_cont(0.5) WITHIN GROUP (ORDER BY x DESC) FROM (VALUES (0.25), (0.5)) AS t(x)",
    "E'caf\\u00e9 \\u20ac\\U0001f600\\n\\\\u', format('%5s|%-3s|', 'x', 1), json_build_object('f', 1)::text LIKE '%1}'",
    "* FROM unnest(ARRAY[1, 2], ARRAY['a']) WITH ORDINALITY AS t(a, b, n), unnest(ARRAY[3], ARRAY[4]) ORDER BY n",
    "reltype > 0, pg_postmaster_start_time() < now() FROM pg_class WHERE relname = 'sales'",
    "format('%I.%I = %L, 100%% %s%s', 'a', 'B', 'it''s', format('%s', 1), NULL), parse_ident('Public.\"A.b\"')",
    "parts[i] FROM string_to_array('a,b', ',') parts, generate_series(1, array_upper(ARRAY[1, 2], 1)) AS i ORDER BY 1",
]


def test_functions(pair):
    pair.both(lambda url: [(sql, ask(url, f"SELECT {sql}")[0]) for sql in EXPRESSIONS])


def test_columns_are_named_after_their_functions(pair):
    def names(url):
        sql = (
            "SELECT count(*), max(id)::text, s.id::int8, CAST(day AS text), now(), 1 AS one FROM sales s GROUP BY 3, 4"
        )
        with psycopg.connect(url) as connection:
            return [column.name for column in connection.execute(f"{sql} LIMIT 1").description]

    pair.both(names)


@pytest.mark.parametrize("binary", [False, True])
def test_what_postgresql_has_no_type_for(pair, binary):
    sql = """SELECT '2024-12-31 23:59:59.999999999'::TIMESTAMP_NS, '1969-12-31 23:59:59.999999999'::TIMESTAMP_NS,
                    {'a': 'nan'::DOUBLE, 'b': ['-inf'::DOUBLE], 'c': 'NaN'}::STRUCT(a DOUBLE, b DOUBLE[], c TEXT),
                    MAP {'k': 1}, [[1], [2, 3]], [{'a': 1}, NULL], array_value(1, 2), [], ['x'::ENUM('x')]"""
    with psycopg.connect(pair.ours) as connection:
        late, early, *nested = connection.execute(sql, binary=binary).fetchone()
    assert (str(late), str(early)) == ("2024-12-31 23:59:59.999999", "1969-12-31 23:59:59.999999")
    assert nested[0] == {"a": "NaN", "b": ["-Infinity"], "c": "NaN"}
    assert nested[1:] == [{"k": 1}, [[1], [2, 3]], [{"a": 1}, None], [1, 2], [], ["x"]]


def test_the_command_line_prints_every_column_as_valid_json(pair):
    server = pair.server
    sql = "SELECT 1 a, 2 a, 3 a_1, 'nan'::DOUBLE n, ['inf'::DOUBLE] l, INTERVAL 1 MONTH i, '0044-03-15 BC'::date d"
    output = ok(
        "sql", "--server", server.address, "--identity", server.owner / "users/ana", *server.options, "-json", "-c", sql
    )
    assert json.loads(output, parse_constant=pytest.fail) == [
        {"a": 1, "a_2": 2, "a_1": 3, "n": "NaN", "l": ["Infinity"], "i": "1 mon", "d": "0044-03-15 BC"}
    ]


def test_the_command_line_says_that_it_cannot_copy(pair):
    options = ["--server", pair.server.address, "--identity", pair.server.owner / "users/ana", *pair.server.options]
    assert refused("sql", *options, "-c", "COPY sales TO STDOUT").endswith("use psql's \\copy.\n")


# The parameters' declared types, a query, and the arguments of each EXECUTE.
EXECUTED = [
    *(
        (
            "",
            f"SELECT count(*) FROM sales WHERE amount {operator} $1",
            ["'1.504'", "'1.5'", "'1e12'", "('1.496')", "1.504"],
        )
        for operator in ("=", ">=", "<")
    ),
    ("", "SELECT count(*) FROM sales WHERE amount BETWEEN $1 AND $2", ["'1.504', '1.526'", "least(1, 2), '1.526'"]),
    ("", "SELECT count(*) FROM sales WHERE amount IN ($1, $2)", ["'1.504', '2'", "NULL, $$1.504$$"]),
    ("", "SELECT count(*) FROM sales WHERE amount = ANY($1)", ["'{1.504,2}'", "'{100000000000}'", "'{}'"]),
    ("", "SELECT count(*) FROM sales WHERE amount = $1::numeric", ["'1.5004'", "1.5004", "2"]),
    ("(numeric)", "SELECT count(*) FROM sales WHERE amount = $1", ["'1.5004'", "1.5004", "1 + 1", "NULL"]),
    ("(numeric(6,2))", "SELECT count(*) FROM sales WHERE amount = $1", ["'1.504'", "1.504"]),
    ("(numeric)", "SELECT $1 / 2 = 1.5, $1 * 2", ["3", "'3'", "1 + 2", "'0.00001'"]),
    ("(numeric[])", "SELECT count(*) FROM sales WHERE amount = ANY($1)", ["'{1.5004,2}'", "ARRAY[1.5004, 2]"]),
    ("", "SELECT count(*) FROM sales WHERE id = $1", ["'2'", "'1.6'", "'x'"]),
    ("(int)", "SELECT $1 + 1", ["'7'", "1.6", "'1.6'"]),
    ("", "SELECT count(*) FROM sales WHERE region = $1", ["'north'", "'it''s'", "'1.50'", "'{a}'"]),
    ("", "SELECT count(*) FROM sales WHERE tags = $1", ["'{t1,all}'"]),
    ("", "SELECT count(*) FROM sales WHERE sold < $1", ["'2024-01-01 05:00:00.000001'", "'2024-01-01 05:30+09'"]),
    ("", "SELECT count(*) FROM sales WHERE sold::timestamp(0) >= $1", ["'2024-01-01 05:00:00.4'"]),
    ("", "SELECT count(*) FROM sales WHERE sold::timestamp(3) = $1", ["'2024-01-01 05:00:00.0004'", "'2024-01-02'"]),
    ("(timestamp(0))", "SELECT count(*) FROM sales WHERE sold = $1", ["'2024-01-01 05:00:00.4'"]),
    ("", "SELECT count(*) FROM sales WHERE seen < $1", ["'2024-01-01 12:00+09'"]),
    ("", 'SELECT count(*) FROM "Things" WHERE single = $1', ["'0.1'", "'1.5'"]),
    ("", 'SELECT count(*) FROM "Things" WHERE wide < $1', ["'1e100'", "'Infinity'"]),
    ("", 'SELECT count(*) FROM "Things" WHERE counts = $1 OR "order" = $2', ["'{}', '\\x6162'"]),
    ("", 'SELECT count(*) FROM "Things" WHERE flag = $1', ["'on'", "'no'"]),
    ("", "SELECT $1", ["'1.50'"]),
]


@pytest.mark.parametrize(("declared", "query", "runs"), EXECUTED)
def test_the_arguments_of_execute_are_read_as_parameters_are(pair, declared, query, runs):
    def execute(url):
        seen = []
        with psycopg.connect(url) as connection:
            raw = connection.pgconn
            assert raw.exec_(f"PREPARE p{declared} AS {query}".encode()).command_status == b"PREPARE"
            for arguments in runs:
                sql = f"EXECUTE p({arguments})".encode()
                seen.append((arguments, outcome_of(raw.exec_(sql))))
                raw.prepare(b"", sql)
                raw.describe_prepared(b"")
                seen.append((arguments, "described", outcome_of(raw.exec_prepared(b"", []))))
        return seen

    pair.both(execute)


@pytest.mark.parametrize(
    ("condition", "arguments"),
    [("id>? AND amount<?", "'1', '1.504'"), ("id > $low AND amount < $Top", "top := '1.504', low := '1'")],
)
def test_execute_reads_the_arguments_for_duckdbs_own_parameters_alike(pair, condition, arguments):
    with psycopg.connect(pair.ours) as connection:
        connection.execute(f"PREPARE p AS SELECT count(*) FROM sales WHERE {condition}")
        assert connection.execute(f"EXECUTE p({arguments})").fetchall() == [(149,)]


def test_execute_follows_a_column_to_its_new_type(pair):
    def execute(url):
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CREATE TEMP TABLE t (v numeric(6,2)); INSERT INTO t VALUES (1.5)")
            connection.execute("PREPARE p AS SELECT count(*) FROM t WHERE v < $1")
            before = connection.execute("EXECUTE p('1.504')").fetchall()
            connection.execute("EXPLAIN ANALYZE EXECUTE p('100000')")
            connection.execute("ALTER TABLE t ALTER v TYPE numeric(3,1)")
            return before, connection.execute("EXECUTE p('1.54')").fetchall()

    assert pair.both(execute) == ([(1,)], [(1,)])
