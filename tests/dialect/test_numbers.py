"""Numbers, comparisons and conditions: the cases that the generator meets too seldom."""

import math
import random

import pytest

from tests.dialect.cases import Statement
from tests.dialect.grammar import listed

VALUES = listed("""
    7 / 2, -7 / 2, -7 % 2, 127.58 / 4, round(127.58 / 4, 2), 1 / 3.0, 1e20 / 3, div(-7.5, 2), mod(7, 2.5)
    -2 ^ 2, 2 ^ 3 ^ 2, |/ 16, ||/ 27, @ -5, 5 # 3, ~5, 1 << 31, 1 << 33, 1::int2 << 15, -8 >> 1
    round(2.5), round(2.5::float8), round(5, 1), round(1.5, 3), round(1250, -2), trunc(-1.99, 1), ceil(-0.5), sign(0.00)
    round('NaN'::numeric / 2, 2), round(1e40 / 3, 2), round(1.5, NULL), 1234567890123.45 * 1234567.5
    sqrt(2.0), sqrt(1e-30), exp(1.0), exp(-7000.0), ln(22026.47), ln(1.0000001), log(1000.0), log(2, 8)
    100 ^ 0.5, 0.5 ^ 17, 2.0 ^ -3, (-2.0) ^ 3, 0.0 ^ 0, 1.0000001 ^ 3e9, 'NaN'::numeric ^ 0, '-inf'::numeric ^ 3
    sind(30), cosd(60), tand(45), tand(90), cotd(180), asind(0.5), acosd(-0.5), atan2d(1, 1), cot(0), sinh(1000)
    sind(-360), sind(-180), cotd(-360), cotd('-0'), tand(-360), cosd(-270)
    gcd(-12, 18), lcm(4, 6), gcd(1.50, 0), lcm(1.5, 2.25), factorial(25), scale(1.50), min_scale(1.50), trim_scale(1.50)
    width_bucket(5.35, 0.024, 10.06, 5), width_bucket(1::float8, 10, 0, 5), width_bucket(2.5, ARRAY[1, 2, 3])
    1e23::float8, 3e10::float4, 2e23::float8::text, 1e15::float8::text, (-0.5)::numeric(2,2)::text, true::text
    2.5::float8::int, 2.5::int, 1.005::float8::numeric(10,2), 1234::numeric(3,-1), 27670116110564329473::float8
    ' +12 '::int, '+inf'::float4, '.5'::float8, '1e-320'::float8, 'of'::bool, '1.005'::numeric(10,2)
    greatest(1.0, 1.00), least(1.00, 1.0), greatest(1, '2'), greatest(interval '24 hours', interval '1 day')
    nullif('1.50', 2.5), nullif(1, 2.5), nullif(1, 2::float4), nullif(1::int2, 2), num_nulls(1, NULL, 'a')
    to_char(0.1, '9.9'), to_char(0, 'FM9.9'), to_char(0.1, '.99'), to_char(-12, '999PR'), to_char(12, 'FM0999S')
    to_char(1234.5, 'L9G999D99'), to_char(112, '999th'), to_char(1994, 'FMrn'), to_char(12.45, '99V9')
    to_char(9.996, '9.99EEEE'), to_char('NaN'::numeric, '999.99'), to_char(1234.5678::float4, '9999.999" kg"')
    to_number('12,454.8-', '99G999D9S'), to_number('<5>', '9PR'), to_number('1234', '99V99'), to_number('1', '')
    """)
OF_COLUMNS = listed("""
    round(price / g, 2), trunc(price / g, 1), round(price / 0.07), round(i8x / 3.0, 3), price % 0.7, -rate, abs(nx)
    f4 IN (0.1, 1.5), f4 IN (0.1), f4 IN (0.1, price), i8x IN (f8, 9007199254740992), greatest(f4x, 0::float4)
    price IN (SELECT 1.500), n::numeric IN (SELECT g FROM edges), rate > ALL (SELECT 1.5), i4 IN (SELECT 5.0)
    price IN (SELECT b.rate FROM edges b WHERE b.g = edges.g), (n::numeric, 1) IN (SELECT 1.000, 1)
    i4 > ALL (SELECT rate / 1 FROM edges WHERE rate < 9), price <= ANY (SELECT g FROM edges), f4 > ALL (SELECT 0.1)
    price >= ALL (SELECT b.n::numeric FROM edges b WHERE b.g = edges.g), price < ALL (SELECT 1 WHERE false)
    CASE WHEN flag THEN '2024-01-01' WHEN other THEN born END, CASE g WHEN 1 THEN '1.5' WHEN 2 THEN price ELSE '3' END
    """)
FAILURES = listed("""
    1 / 0 | 1.5 % 0 | 1::float8 / 0 | sqrt(-1) | sqrt(-1.0) | ln(0) | log(1, 2.0) | exp(710) | exp(-746) | exp(6000.0)
    0 ^ -1 | (-8.0) ^ 0.5 | 10.0 ^ 200000 | asin(2) | sin('inf') | factorial(32178) | gcd(-2147483648, 0)
    -(-32768)::int2 | 32768::int2 | 1e-300::float8::float4 | 99.99::float8::numeric(3,1) | 'NaN'::float8::int
    '1e2'::int | '1.0'::int | '0x1F'::int8 | '1_000'::float8 | '1_000'::numeric(9,2) | '1e400'::float8 | '1e-46'::float4
    width_bucket(1, 1, 1, 1) | to_number('abc', '999') | to_number('123', '99.')
    """)


@pytest.mark.parametrize("values", VALUES)
def test_constants(agree, values):
    assert agree(f"SELECT {values}").rows


@pytest.mark.parametrize("values", OF_COLUMNS)
def test_columns(agree, values):
    assert agree(f"SELECT {values} FROM edges ORDER BY id").rows


@pytest.mark.parametrize("value", FAILURES)
def test_both_fail_alike(both, value):
    verdict = both.compare(Statement(f"SELECT {value}", "UTC"))
    assert verdict.ours.state == verdict.theirs.state


def test_a_whole_row_is_null_if_all_its_columns_are(agree):
    joined = "edges a LEFT JOIN (SELECT id, flag FROM edges WHERE g = 1) b USING (id)"
    rows = agree(f"SELECT b IS NULL, b IS NOT NULL FROM {joined} ORDER BY id").rows
    assert {("t", "f"), ("f", "t")} <= set(rows)


def test_prices_stay_decimals(both):
    types = "typeof(price * 1.5), typeof(round(price / g, 2)), typeof(round(price, 1)), typeof(price % 2)"
    answer = both.ours.ask(Statement(f"SELECT {types} FROM edges LIMIT 1", "UTC"))
    assert [name.partition("(")[0] for name in answer.rows[0]] == ["DECIMAL"] * 4


def test_a_float_is_stored_as_it_is_cast(agree, both):
    for sessions in (both.ours, both.theirs):
        sessions.ask(Statement("CREATE TEMP TABLE cents (amount numeric(10,2))", "UTC"))
        sessions.ask(Statement("INSERT INTO cents SELECT 1.005::float8", "UTC"))
    assert agree("SELECT amount FROM cents").rows == (("1.01",),)


def _large_number(source):
    """Runs of 0 and 9 make long carries, and wrong guesses in long division."""
    alphabet = source.choice(["0123456789", "09", "9999999990", "0000000001"])
    return int("".join(source.choices(alphabet, k=source.choice([9, 18, 19, 20, 37, 38, 39, 60, 200])))) + 1


def test_large_numbers_have_pythons_answers(agree):
    source = random.Random(1)
    pairs = [(_large_number(source), _large_number(source)) for _ in range(500)]
    listing = ", ".join(f"({index}, '{a}', '{b}')" for index, (a, b) in enumerate(pairs))
    numbers = f"SELECT i, a::numeric AS a, b::numeric AS b FROM (VALUES {listing}) AS t(i, a, b)"
    exact = "a + b, a - b, a * b, div(a, b), a % b, gcd(a, b)"
    answer = agree(f"SELECT {exact}, a / b, sqrt(a), ln(a), (a / b) ^ 3 FROM ({numbers}) AS t ORDER BY i")
    expected = [(a + b, a - b, a * b, a // b, a % b, math.gcd(a, b)) for a, b in pairs]
    assert [tuple(map(int, row[:6])) for row in answer.rows] == expected


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT ARRAY[1.5] UNION SELECT '{1.25}' ORDER BY 1",
        "SELECT * FROM (VALUES (ARRAY[1.5]), ('{1.25}')) t",
        "SELECT CASE WHEN flag THEN ARRAY[price] ELSE '{1.255}' END FROM edges ORDER BY id",
    ],
)
def test_a_quoted_array_keeps_its_places(agree, sql):
    agree(sql)


def test_bits_are_cut_to_their_length(agree):
    of_hash = ", ".join(f"('x' || md5(word))::bit({bits})::{kind}" for bits, kind in ((28, "int"), (64, "bigint")))
    agree(f"SELECT i4::bit(4)::text, i8x::bit(70)::text, i4::bit(8)::int, {of_hash} FROM edges ORDER BY id")


def test_an_address_is_not_taken_for_text(refuses):
    refuses("SELECT '10.0.0.2'::inet < '9.0.0.1'::inet", "0A000", "inet")
