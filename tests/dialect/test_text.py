"""Strings, char(n), bytea and arrays, where DuckDB's own answer is another."""

import pytest

from tests.dialect.cases import Statement
from tests.dialect.judge import Refusal

CONSTANTS = r"""
upper('straße'), upper('é' COLLATE "C"), initcap('élan o''neil'), reverse(E'e\u0301a'), trim(E'\u00a0a ')
substr('abcdef', -1, 4), substring('abcdef' FROM 0), overlay('abc' PLACING 'x' FROM 2 FOR 0), lpad('a', 5, '')
substr('abc', 1, -1)
split_part('a,b', ',', -1), string_to_array('', ','), string_to_array('ab', NULL, 'a'), length('é'), to_hex(-1)
format('%*s|%-*s|%2$s|%3$-4L', 3, 'a', -2, 'b'), format('%I %I %L', 'a', 'user', 'a\b'), format('%s', ARRAY[true])
format('%I', NULL)
parse_ident('a."B""c" . Dé'), length(repeat('é', 40)::name::text), 'abcdef'::varchar(3)
concat(true, ARRAY[1], 1e20::float8, NULL), true || 'a', concat(VARIADIC ARRAY[1, NULL]), ROW(1, 'a b', NULL)::text
'a'::char(3), 'a'::char(3) || 'b', concat('a'::char(3), 'b'), 'a'::char(3) = 'a ', 'a'::char(3) = 'a'::text
encode(repeat('a', 57)::bytea, 'base64'), decode('61 62', 'hex'), sha256('a'), 'a\000'::bytea::text
set_byte('abc', 1, 300), get_bit('abc'::bytea, 9), bit_count('abc'::bytea), convert_from('\xe9', 'LATIN1')
'a-0eebc999c0b4ef8bb6d6bb9bd380a11'::uuid
'{ a , b\ , \NULL, null, "c"}'::text[], '{a,bcd}'::char(2)[], '{a,bcd}'::varchar(2)[]
'[1]'::int[]
NULL::int[] || NULL::int[], NULL::int[] || NULL::int, ARRAY[1] || '{2}', ARRAY[1, NULL] @> ARRAY[NULL::int]
1 = ANY(NULL), NULL = ANY('{}'), 1 = ANY('{2,NULL}'), 1 = ALL('{}'), 1.0 = ANY('{1.00}'::numeric[])
"""
OF_COLUMNS = r"""
ints[-1], ints[0], ints[s], ints[-5:1], ints[1:-1], ints[0:NULL], array_length(ints, 1), floats::text, tags::text
i4 = ANY(ARRAY[1, 2, 5, 7, 8, 9, NULL]), i4 <> ALL(ARRAY[1, 2, 5, 7, 8, 9]), i4 = ANY(longs), i4 > ALL(ints)
price = ANY('{0.5,1,1.505}'), f4 = ANY(ARRAY[0.1, 0.5]), word = ANY(ARRAY['NULL', 'it''s']), word LIKE ANY('{a%,%c}')
word::char(5) IN ('a', 'abc'), word::char(5)::text = 'a', word::char(5) = ANY('{a,abc}')
"""


@pytest.mark.parametrize("values", CONSTANTS.strip().splitlines())
def test_constants(agree, values):
    agree(f"SELECT {values}")


@pytest.mark.parametrize("values", OF_COLUMNS.strip().splitlines())
def test_columns(agree, values):
    agree(f"SELECT {values} FROM edges ORDER BY id")


def test_a_parameter_of_any_is_an_array_of_the_columns_type(agree):
    sql = "SELECT i4 = ANY($1), born <> ALL($2), price = ANY($3) FROM edges ORDER BY id"
    agree(sql, parameters=["{1,2,NULL}", "{2024-02-29}", "{0.5,1.505}"])


def test_a_long_constant_list_is_not_searched_for_each_row(both):
    choices = ", ".join(map(str, range(0, 2000, 2)))
    plan = both.ours.ask(Statement(f"EXPLAIN SELECT id FROM edges WHERE i4 = ANY(ARRAY[{choices}])", "UTC"))
    assert "contains" not in str(plan.rows)


def test_refusals_say_what_to_write(refuses):
    refuses("SELECT ARRAY[[1, 2], [3, 4]]", "0A000", "only one dimension")
    refuses("SELECT format('{} and {}', 1, 2)", "0A000", "main.format")
    refuses("SELECT lpad('a', 1000000000)", "54000", "256 MiB")


def test_duckdbs_own_values_keep_their_subscripts_and_text(both):
    sql = "SELECT ([[1], [2]])[-1][1], ({'a': 1})['a'], k[1], {'a': [1.0::float8]}::text, main.format('{}', 1)"
    answer = both.ours.ask(Statement(f"{sql} FROM edges WHERE k = 'north' LIMIT 1", "UTC"))
    assert answer.rows == (("2", "1", "n", "{'a': [1.0]}", "1"),)


@pytest.fixture
def run(both):
    """Runs a statement on both servers, and drops the table `stored` afterwards."""

    def on_both(sql):
        for sessions in (both.theirs, both.ours):
            reply = sessions.ask(Statement(sql, "UTC"))
            assert not isinstance(reply, Refusal), reply

    yield on_both
    on_both("DROP TABLE IF EXISTS stored")


def test_a_column_of_text_gets_postgresqls_spelling(run, agree):
    run("CREATE TEMP TABLE stored (id int, a text, b text, c text, d text, e text, f text)")
    run("INSERT INTO stored SELECT id, f8x, f4, span::interval, bytes, tags, flags FROM edges")
    run("INSERT INTO stored VALUES (0, 1::float8, NULL, interval '1 month', NULL, ARRAY[1e20::float8], NULL)")
    run("UPDATE stored SET b = 2::float8, d = ARRAY[1, 2] WHERE id < 3")
    agree("SELECT * FROM stored ORDER BY id")


def test_a_column_keeps_to_its_declared_type(run, agree, refuses):
    run("CREATE TEMP TABLE stored (v varchar(3) UNIQUE, c char(2), t timestamp(0), n numeric, f float)")
    run("INSERT INTO stored VALUES ('abc', 'ab', '2024-01-01 10:00:01', 1.23456, 0.1234567891)")
    agree("SELECT * FROM stored")
    agree("SELECT contype::text FROM pg_constraint WHERE conrelid = 'stored'::regclass")
    refuses("INSERT INTO stored (v) VALUES ('abcd')", "22001", "too long")
    refuses("INSERT INTO stored (c) VALUES ('a')", "22000", "Cast it to that type")
    refuses("UPDATE stored SET t = '2024-01-01 10:00:01.5'", "22000", "Cast it to that type")
    refuses("ALTER TABLE stored ADD COLUMN w varchar(3)", "0A000", "without its length")
