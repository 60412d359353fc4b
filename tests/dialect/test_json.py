"""json and jsonb: the cases that the generator seldom meets, and what only DuckDB has."""

import pytest

from tests.dialect.cases import Statement
from tests.dialect.grammar import listed

EXPRESSIONS = listed(r"""
    '{"bb": 1e2, "a": 1, "a": -0.0, "é": 12345678901234567890.1234567890123456789012345, "c": 1E-3}'::jsonb
    ' { "a" :1e400 , "a":2 } '::json | '"\ud83d\ude00 \u00e9 \/ \u001f \b"'::jsonb | '"\u0000"'::json
    '"\u0000"'::jsonb | '"\ud83d"'::jsonb | '{"a": "\u0000", "b": 1}'::json -> 'b' | '1e1000000'::jsonb
    '[1,]'::json | '{"a": 1,}'::jsonb | 'NaN'::json | '01'::jsonb | '1.'::json | '-'::json | ''::jsonb | 'nul'::json
    '"\x"'::json | E'"a\nb"'::json | '[1] 2'::json | '{1: 2}'::jsonb | 'TRUE'::jsonb | '"\u12"'::json | '-true'::json
    '{"a": {"b": 1}, "a": 2}'::json #> '{a,b}' | '{"\u0061": 1}'::json -> 'a' | ' [ 1 ] '::json #> '{}'
    '{"a": {"b": 1}}'::json -> '$.a.b' | '{"a": {"b": 1}}'::jsonb ->> '/a/b' | '{"0": 1}'::jsonb -> 0
    '7'::jsonb -> 0 | '7'::jsonb -> -1 | '7'::json -> 0 | '7'::jsonb #> '{0}' | '"a\"b"'::jsonb #>> '{}'
    '[1, 2]'::jsonb #> '{" +1"}' | '[1, 2]'::json #> '{"1 "}' | '[1, 2]'::jsonb #> '{NULL}' | '[1]'::json -> -2147483648
    ('{"0": [5]}'::jsonb)[0]['-1'] | ('7'::jsonb)[0] | jsonb_extract_path('{"a": [4]}', VARIADIC ARRAY['a', '0'])
    '[1, [2]]'::jsonb @> '1.0' | '[[1]]'::jsonb @> '[1]' | '{"a": [1]}'::jsonb @> '{"a": 1}' | '1'::jsonb @> '[1]'
    '"a"'::jsonb ? 'a' | '[1, "b"]'::jsonb ? '1' | '{"a": "b"}'::jsonb ? 'b' | '{"a": 1}'::jsonb ?& ARRAY['a', NULL]
    '{"a": 1}'::jsonb || '[1]' | '1'::jsonb || '{"a": 1}' | '{"b": 1, "a": 1}'::jsonb || '{"b": null, "": 0}'
    '{"a": 1}'::json || 'x' | '["a", 1, "a"]'::jsonb - 'a' | '1'::jsonb - 'a' | '{}'::jsonb - 0 | '[1, 2]'::jsonb - -1
    '[1]'::jsonb #- '{a}' | '[]'::jsonb #- '{a}' | '{"a": 1}'::jsonb #- '{a,NULL}' | '{"a": 1}'::jsonb #- '{b,NULL}'
    jsonb_set('[1]', '{-5}', '0') | jsonb_set('[1]', '{5}', '0', false) | jsonb_set('[]', '{0,0}', '0')
    jsonb_set('1', '{a}', '0') | jsonb_insert('[1, 2]', '{-1}', '0', true) | jsonb_insert('{"a": 1}', '{a}', '0')
    jsonb_pretty('{"a": [], "b": {}, "c": [{"d": [1]}]}') | json_strip_nulls('{"a": null, "a": [null, 1e2, "\u00e9"]}')
    '2.5'::jsonb::int | 'null'::jsonb::int | '"1"'::jsonb::numeric | '1'::jsonb::bool | '1e10'::jsonb::int4
    json_typeof(' -1 ') | json_array_length('{}') | jsonb_array_length('1') | '{"a":1.0}'::jsonb = '{"a": 1}'
    to_json(1e20::float8) | to_jsonb(1e20::float8) | to_json('NaN'::numeric) | to_json('-Infinity'::float4)
    to_json(timestamptz '1800-01-01 00:00Z') | to_json(timestamp '0044-03-15 10:00:00.5 BC')
    to_json(timestamptz '0044-03-15 10:00Z BC') | to_json(timetz '10:00:00+02') | to_json(timestamp 'infinity')
    to_json(ARRAY[ROW(1, 'a'::text), NULL]) | to_json(ARRAY[ARRAY[1, 2], ARRAY[3, 4]]) | row_to_json(ROW(NULL::int))
    array_to_json(ARRAY[ARRAY[1, 2], ARRAY[3, 4]], true) | row_to_json(ROW(1, ROW(2, 3)), true) | row_to_json(ROW())
    json_build_object() | json_build_object(1.50, NULL, true, 'x', date '2024-01-01', (SELECT ARRAY[7.0 / 2]))
    json_build_object(NULL, 1) | json_build_object('a') | jsonb_build_object(ARRAY[1], 1) | json_build_array(NULL)
    to_json('a'::char(3)) | to_json('\x00ff'::bytea) | to_json(interval '1 mon 02:00')
    json_object('{a,1,b,NULL}') | jsonb_object('{b,a}', '{1,2}') | json_object('{a}') | json_object('{}')
    ARRAY['{"b":1,"a":2}'::jsonb, NULL] | '{"[1,2]",3}'::jsonb[] | '2'::jsonb IN ('2.0', '3')
    """)

VALUES = """(VALUES ('[]'::jsonb), ('null'), ('"b"'), ('"a"'), ('10'), ('9'), ('-1'), ('true'), ('false'), ('[[]]'),
    ('[null]'), ('[0, 0]'), ('{}'), ('{"b": 1}'), ('{"aa": 1}'), ('{"aa": 1, "c": 1}'), ('{"b": 1, "d": 1}')) t(v)"""
PAIRS = "(VALUES (1, 'a', 1.0::numeric), (2, 'b', 2), (3, 'a', 1.0), (4, 'c', NULL)) t(id, k, n)"
QUERIES = [
    f"SELECT v FROM {VALUES} ORDER BY v",
    f"SELECT jsonb_agg(v ORDER BY v DESC) FROM {VALUES}",
    "SELECT count(*) FROM (VALUES ('[1]'::jsonb), ('[1.0]')) t(v) GROUP BY v",
    "SELECT count(*) FROM (VALUES ('1'::jsonb)) a(v) JOIN (VALUES ('1.00'::jsonb)) b(v) USING (v)",
    f"SELECT json_agg(DISTINCT n), jsonb_agg(DISTINCT k ORDER BY k DESC), json_object_agg(DISTINCT k, n) FROM {PAIRS}",
    f"SELECT json_object_agg(k, id ORDER BY id DESC), jsonb_object_agg(k, id ORDER BY id) FROM {PAIRS}",
    f"SELECT json_agg(6 / (id - 1) ORDER BY id) FILTER (WHERE id > 1), json_agg(k) FILTER (WHERE false) FROM {PAIRS}",
    f"SELECT json_agg(n) OVER w, jsonb_object_agg(k, n) OVER w FROM {PAIRS} WINDOW w AS (ORDER BY id) ORDER BY id",
    f"SELECT json_agg(t.* ORDER BY id), json_agg(ARRAY[id] ORDER BY id), json_agg('x'::text) FROM {PAIRS}",
    f"SELECT json_agg(DISTINCT id / 3 ORDER BY id / 3 DESC) FILTER (WHERE id > 1), jsonb_agg(DISTINCT t) FROM {PAIRS}",
    "SELECT jsonb_array_length(jsonb_agg(DISTINCT v)) FROM (VALUES ('1.0'::jsonb), ('2'), ('1.00'), (NULL)) t(v)",
    f"SELECT json_object_agg(n, k) FROM {PAIRS}",
    f"SELECT json_agg(t ORDER BY a), jsonb_agg(t.* ORDER BY a) FROM (VALUES (1), (9)) s(a) LEFT JOIN {PAIRS} ON id = a",
    f"SELECT to_json(t) FROM {PAIRS} RIGHT JOIN (VALUES (1), (9)) s(a) ON id = a ORDER BY a",
    f"SELECT json_build_object('all', (SELECT json_agg(t ORDER BY id) FROM {PAIRS} WHERE id < a)) FROM (SELECT 3) s(a)",
    """SELECT row_to_json(t) FROM (SELECT 1 AS "a, ""b"" (", 7.0 / 2 AS jsonb, '[1,2]'::jsonb AS j) t""",
    'SELECT jsonb_array_elements(\'[1, null]\'), json_object_keys(\'{"b": 1, "a": 2, "b": 3}\')',
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression(agree, expression):
    agree(f"SELECT {expression} AS v", zone="Europe/Berlin")


@pytest.mark.parametrize("sql", QUERIES)
def test_a_query(agree, sql):
    agree(sql)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("{'n': 7.0 / 2, 'j': '[1.50]'::jsonb}", '{"n":3.5000000000000000,"j":[1.50]}'),
        ("{'t': ('a', array_value(NULL, 7 / 2.0)), 'e': NULL}", '{"t":["a",[null,3.5000000000000000]],"e":null}'),
        ("len(list({'n': i / 3.0})::json ->> -1) FROM range(5000) t(i)", "27"),
        ("MAP {'k': 1 / 3.0}", '{"k":0.33333333333333333333}'),
        ("[['NaN'::numeric, 1.10]]", r'{"[\"NaN\",1.10]"}'),
        ("to_json(MAP {1: {'d': [1 / 3.0]}})", '{"1":{"d":[0.33333333333333333333]}}'),
        ("{'n': [1 / 3.0]}::jsonb", '{"n": [0.33333333333333333333]}'),
        ("json_array(7.0 / 2, ['2'::jsonb], 'a')", '[3.5,[2],"a"]'),
        ("json_object('a', 'b')", '{"a":"b"}'),
        ("json_object('a', 7.0 / 2)", '{"a":3.5}'),
        ("json_group_array(7.0 / 2)", "[3.5]"),
        ("""json_extract('{"a": {"b": 1}}'::jsonb, '$.a.b')""", "1"),
        ("""json_array_length('{"a": [1]}', '$.a')""", "1"),
        ("""'{"a": {"b": 1}}' -> 'a' ->> 'b'""", "1"),
        ("""json('{"a": NaN, "b": 2}') ->> 'a'""", "NaN"),
        ("""'{"b": 1, "a": 2}'::json = '{"a": 2, "b": 1.0}'::jsonb""", "t"),
        ("""'{"a": 2}'::json @> '{}' AND '{"a": 2}'::json ? 'a'""", "t"),
        (r"""json_agg(v ORDER BY v) FROM (VALUES ('10'::json), ('"\u0000"'), ('9')) t(v)""", r'[9, 10, "\u0000"]'),
        ("""'[{"a": 1}, 2]'::json::json[]""", r'{"{\"a\":1}",2}'),
        ("""('{"a":[1,2]}'::json)['a']""", "[1,2]"),
        ("""'{"a":1}'::json || '{"b":2}'::json""", '{"a": 1, "b": 2}'),
        ("""fullkey FROM json_each('{"a": {"b": 1}}', '$.a')""", "$.a.b"),
        ("""key FROM json_each('{"a": 1}'::text)""", "a"),
    ],
)
def test_what_only_duckdb_has(both, expression, expected):
    answer = both.ours.ask(Statement(f"SELECT {expression}", "UTC"))
    assert getattr(answer, "rows", answer) == ((expected,),)


@pytest.mark.parametrize(
    ("expression", "state", "words"),
    [
        ("(repeat('[', 1001) || repeat(']', 1001))::jsonb", "54001", "1,000 levels"),
        ("repeat('[', 1000000)::json", "54001", "1,000 levels"),
        ("jsonb_path_query_first('{}', '$.a')", "0A000", "no jsonpath"),
    ],
)
def test_a_refusal(refuses, expression, state, words):
    refuses(f"SELECT {expression}", state, words)


def test_the_deepest_value_can_be_used(agree):
    deepest = "(repeat('[', 1000) || repeat(']', 1000))::jsonb"
    agree(f"SELECT v @> v AS a, v = v -> 0 AS b, md5(jsonb_pretty(v)) AS c FROM (SELECT {deepest}) t(v)")


def test_the_standards_constructors_as_django_writes_them(both):
    sql = """SELECT JSON_OBJECT(('a'::text) VALUE 1.50, ('b') VALUE NULL RETURNING JSONB),
        JSON_ARRAY(1, NULL NULL ON NULL RETURNING JSONB), JSON_ARRAY(RETURNING JSONB)"""
    assert both.ours.ask(Statement(sql)).rows == (('{"a": 1.50, "b": null}', "[1, null]", "[]"),)
