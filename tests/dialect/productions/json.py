"""json and jsonb."""

from tests.dialect.grammar import OFTEN, RARE, gives, listed, query
from tests.dialect.sql_types import DOCUMENTS

FAMILIES = {
    "document": listed("<json> | <jsonb> | <jsonb>"),
    "step": listed("<field> | <field> | <field> | <small>"),
    "object": listed("<.obj_as_jsonb> | <.obj_as_jsonb> | jsonb_build_object('a', <any>, 'b', <any>)"),
    "list": listed("<.items_as_jsonb> | <.items_as_jsonb> | jsonb_build_array(<any>, <any>)"),
    "container": listed("<object> | <object> | <list>"),
    "path": listed("""'{a}' | '{a,b}' | '{a,b,2,c}' | '{0}' | '{a,0}' | '{c,-1}' | '{1,a}' | '{}' | '{z}' | '{a,a,a}'
        ARRAY['a', 'b'] | ARRAY['b']"""),
    "keypath": listed("'{a}' | '{b}' | '{z}' | '{z,y}' | '{a,0}' | ARRAY['c']"),
    "fragment": listed("""'{"a": 1}' | '{}' | '[]' | '[1]' | '[3, 1]'::jsonb | '1' | '"a"' | '{"a": {"b": [1]}}'
        '[{"a": 1}]' | '{"a": null}'::jsonb"""),
}
TEXTS = {
    "field": ("", *listed("a | a | a | a | b | b | c | z | ü | 0 | a.b | $.a")),
}
JSON_PATHS = "$.a | $.a.b[0] | $[*] | $.* | $[*] ? (@ > 1) | $.a ? (@ == 1)"

PRODUCTIONS = [
    *gives("T", "<T> -> <step>", T=DOCUMENTS, weight=OFTEN * 2),
    *gives("text", "<document> ->> <step>", weight=OFTEN * 2),
    *gives("text", "<document> -> <step> ->> <step>", "<document> #>> <path>", weight=2),
    *gives("T", "<T> #> <path>", T=DOCUMENTS, weight=2),
    *gives("T", "${T}_extract_path(<T>, <field>, <field>)", T=DOCUMENTS, weight=RARE * 2),
    *gives("text", "${T}_extract_path_text(<T>, <field>)", "${T}_typeof(<T>)", T=DOCUMENTS),
    *gives("jsonb", "<jsonb>[$STEP]", STEP="'a' | 'b' | 0 | -1", weight=RARE),
    *gives("bool", "<jsonb> @> <fragment>", "<jsonb> ? <field>", weight=OFTEN),
    *gives("bool", "<jsonb> $OP <jsonb>", OP="@> | <@ | = | <>"),
    *gives("bool", "<jsonb> $OP $KEYS", OP="?| | ?&", KEYS="ARRAY['a', 'b'] | '{a,z}' | <text[]>"),
    *gives("bool", "<jsonb> -> <field> $OP <fragment>", OP="= | = | < | >="),
    *gives("bool", "jsonb_exists(<jsonb>, <field>)", "jsonb_contains(<jsonb>, <fragment>)", weight=RARE / 2),
    *gives("bool", "jsonb_exists_$F(<jsonb>, <text[]>)", F="any | all", weight=RARE / 2),
    *gives("jsonb", "<jsonb> #- <path>", "jsonb_set(<jsonb>, <path>, <jsonb>, <bool>)", weight=RARE / 2),
    *gives("jsonb", "jsonb_insert(<container>, <path>, <jsonb>, <bool>)", weight=RARE / 2),
    *gives("T", "${T}_object(ARRAY['a', <text>])", T=DOCUMENTS, weight=RARE / 2),
    *gives("json", "array_to_json(<array>, <bool>)", "row_to_json(ROW(<any>, <any>), <bool>)", weight=RARE / 2),
    *gives("T", "to_jsonb(<number>)::$T", T=("int2", "int8", "float4", "float8"), weight=RARE / 2),
    *gives("jsonb", "<jsonb> || <jsonb?>", "<container> - <field>", weight=2),
    *gives("jsonb", "<list> - <small>", "<container> - <text[]>", "<object> #- <keypath>", weight=RARE * 2),
    *gives("jsonb", "jsonb_set(<object>, <keypath>, <jsonb?>$CREATE)", CREATE=("", "", ", false")),
    *gives("jsonb", "jsonb_insert(<list>, '{$N}', <jsonb>)", N="0 | 1 | -1 | 9", weight=RARE / 2),
    *gives("T", "${T}_strip_nulls(<T>)", T=DOCUMENTS, weight=RARE * 2),
    *gives("text", "jsonb_pretty(<jsonb>)", weight=RARE * 2),
    *gives("int4", "jsonb_array_length(<list>)", "json_array_length(<.items_as_json>)"),
    *gives("int4", "${T}_array_length(<T>)", T=DOCUMENTS, weight=RARE / 2),
    *gives("T", "to_$T(<any>)", "${T}_build_object('b', <any>, 'a', <any>)", T=DOCUMENTS, weight=2),
    *gives("T", "${T}_build_array(<any>, <any>)", T=DOCUMENTS),
    *gives("T", "${T}_build_object(COALESCE(<text>, 'k'), <any>)", "${T}_build_array()", T=DOCUMENTS, weight=RARE),
    *gives("T", "${T}_object(ARRAY['a', 'b'], ARRAY[<text>, <text>])", T=DOCUMENTS, weight=RARE / 2),
    *gives("json", "array_to_json(<array>)", "row_to_json(ROW(<any>, <any>))", weight=RARE * 2),
    *gives("numeric", "(jsonb_build_object('a', <number>) ->> 'a')::numeric", "to_jsonb(<numeric>)::numeric"),
    *gives("int4", "(jsonb_build_object('a', <T>) -> 'a')::int", T=("int4", "numeric"), weight=RARE),
    *gives("bool", "(to_jsonb(<bool>))::boolean", weight=RARE),
    *gives("bool", "jsonb_path_exists(<jsonb>, '$P')", P=JSON_PATHS, weight=RARE / 4),
    *gives("jsonb", "jsonb_path_query_$F(<jsonb>, '$P')", F="first | array", P=JSON_PATHS, weight=RARE / 4),
    *gives("set", "jsonb_array_elements_text(<list>)", "json_array_elements_text(<.items_as_json>)"),
    *gives("set", "jsonb_object_keys(<object>)", "json_object_keys(<.obj_as_json>)", weight=RARE * 2),
    *query(
        "SELECT a.id, e.* FROM <t> a, ${T}_$F(a.obj::$T) WITH ORDINALITY e ORDER BY 1, 4",
        T=DOCUMENTS,
        F="each | each_text",
        weight=RARE,
    ),
    *query(
        "SELECT a.id, e.key, e.value FROM <t> a CROSS JOIN LATERAL jsonb_each(<object@a>) e ORDER BY 1, 2",
        "SELECT a.id, e ->> <step@a> AS v FROM <t> a, jsonb_array_elements(<list@a>) e ORDER BY 1, 2",
        "SELECT a.id, e.* FROM <t> a, json_array_elements(a.items::json) WITH ORDINALITY e(v, n) ORDER BY 1, 3",
        "SELECT $F(r) FROM (SELECT id, <any> AS x, <any> AS y FROM <t> a) r ORDER BY r.id",
        "SELECT json_agg(r ORDER BY r.id) FROM (SELECT id, <any> AS x FROM <t> a WHERE id < 4) r",
        F="row_to_json | to_json | to_jsonb",
        weight=RARE * 2,
    ),
    *query("SELECT id, r.* FROM <t> e, jsonb_to_record(obj::jsonb) r(a text, b jsonb) ORDER BY id", weight=RARE / 2),
]
