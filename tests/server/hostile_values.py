"""Statements that put deep and huge values into every function and cast that a connection lists."""

import re

DEPTH = 200_000


def nested(opening, middle, closing):
    return f"repeat('{opening}', {DEPTH}) || '{middle}' || repeat('{closing}', {DEPTH})"


# Each is kept in a variable, which DuckDB folds to a constant. So it reaches a function's bind step too.
TEXTS = {
    "arrays": nested("[", "1", "]"),
    "objects": nested('{"a":', "1", "}"),
    "structure": nested("[", '"INT"', "]"),
    "geojson": nested('{"type":"GeometryCollection","geometries":[', "", "]}"),
    "members": f"'$' || repeat('.a', {DEPTH})",
    "elements": f"'$' || repeat('[0]', {DEPTH})",
    "pointer": f"repeat('/a', {DEPTH})",
    "groups": nested("(", "a", ")"),
    "query": "'SELECT ' || " + nested("(", "1", ")"),
    "list_type": f"'INT' || repeat('[]', {DEPTH})",
    "struct_type": nested("STRUCT(a ", "INT", ")"),
    "wildcards": f"repeat('*a%a', {DEPTH})",
    "letters": f"repeat('a', {5 * DEPTH})",
}
NESTED = {
    "deep_list": "[" * 60 + "1" + "]" * 60,
    "deep_struct": "{a: " * 60 + "1" + "}" * 60,
    "long_list": "range(20000)",
    "deep_variant": "(repeat('[', 60) || repeat(']', 60))::JSON::VARIANT",
}
SET_UP = [f"SET VARIABLE {name} = {sql}" for name, sql in (TEXTS | NESTED).items()]

EXTREMES = {
    "TINYINT": ["127", "-128"],
    "SMALLINT": ["32767", "-32768"],
    "INTEGER": ["2147483647", "-2147483648"],
    "BIGINT": ["9223372036854775807", "-9223372036854775808", "4294967296"],
    "UINTEGER": ["4294967295"],
    "UBIGINT": ["18446744073709551615"],
    "HUGEINT": ["170141183460469231731687303715884105727"],
    "DOUBLE": ["1e308", "'nan'"],
    "DATE": ["'infinity'", "'5877641-06-25'"],
    "TIMESTAMP": ["'infinity'", "'294246-01-01'"],
    "TIMESTAMP WITH TIME ZONE": ["'infinity'", "'294246-01-01'"],
    "INTERVAL": ["'1 microsecond'", "'170000000 years'"],
}
ORDINARY = {
    r"VARCHAR|JSON|BLOB|BIT": "'1'",
    r"DATE|TIMESTAMP.*": "'2020-01-01'",
    r"TIME.*": "'12:00:00'",
    r"INTERVAL": "'1 day'",
    r"UUID": "'12345678-90ab-cdef-1234-567890abcdef'",
    r"GEOMETRY": "'POINT (1 1)'",
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL|BOOLEAN|BIGNUM|VARIANT": "1",
}
CAST_TARGETS = [
    *("VARCHAR", "JSON", "VARIANT", "BLOB", "BIT", "BIGNUM", "GEOMETRY", "TYPE", "UUID", "INTERVAL", "TIMESTAMPTZ"),
    *("DOUBLE", "DECIMAL(38, 10)", "VARCHAR[]", "JSON[]", "VARIANT[]", "INT[][]", "INT[1]", "STRUCT(a JSON)"),
    *("STRUCT(a VARIANT)", "MAP(VARCHAR, VARCHAR)", "MAP(VARCHAR, VARIANT)", "UNION(a JSON, b INT)"),
]
NESTED_EXPRESSIONS = [
    *(("(", "1", ")"), ("[", "1", "]"), ("{a:", "1", "}"), ("abs(", "1", ")"), ("NOT ", "true", ""), ("- ", "1", "")),
    *(("", "1", "+1"), ("", "1", "::INT"), ("", "[1]", "[1:1]"), ("", "1", ".abs()"), ("", "true", " AND true")),
    *(("(SELECT ", "1", ")"), ("CASE 1 WHEN 1 THEN ", "1", " END"), ("", "'a'", " COLLATE de"), ("/*", "*", "*/")),
]
NESTED_QUERIES = [
    *(("FROM (", "SELECT 1", ")"), ("(", "SELECT 1", ")"), ("", "SELECT 1", " UNION SELECT 1")),
    *(("", "SELECT 1", " EXCEPT SELECT 1"), ("WITH t AS (", "SELECT 1", ") FROM t"), ("DESCRIBE ", "SELECT 1", "")),
    *(("", "SELECT 1 FROM (SELECT 1)", ",(SELECT 1)"), ("", "FROM people", " NATURAL JOIN (SELECT 1)")),
]
NESTED_TYPES = [("", "[]"), ("", "[1]"), ("STRUCT(a ", ")"), ("MAP(INT, ", ")"), ("UNION(a ", ")")]


def variables(names, suffix=""):
    return [f"getvariable('{name}'){suffix}" for name in names]


DOCUMENTS = variables(["arrays", "objects"], "::JSON")


def ordinary(kind):
    if kind.endswith("]"):
        return f"[{ordinary(kind[: kind.rindex('[')])}]"
    if kind.startswith("MAP"):
        return "MAP {1: 1}"
    if kind.startswith("STRUCT"):
        return "{a: 1}"
    if kind == "LAMBDA":
        return "lambda x: x"
    return next((f"{value}::{kind}" for pattern, value in ORDINARY.items() if re.fullmatch(pattern, kind)), "1")


def hostile(kind):
    if kind.endswith("]"):
        return [f"[{value}]" for value in hostile(kind[: kind.rindex("[")])]
    if kind == "VARCHAR":
        return variables(TEXTS)
    if kind == "JSON":
        return DOCUMENTS
    if kind == "BLOB":
        return [f"unhex(repeat('010700000001000000', {DEPTH}))", "encode(getvariable('arrays'))"]
    if kind == "VARIANT":
        return [*variables(["deep_variant"]), *(f"{document}::VARIANT" for document in DOCUMENTS)]
    if kind in ("ANY", "T", "K", "V"):
        return [*variables([*NESTED, "struct_type", "members"]), DOCUMENTS[0], "9223372036854775807"]
    return [f"({value})::{kind}" for value in EXTREMES.get(kind, [])]


def calls(name, kinds):
    """Each hostile value in each place, and then in all the places that take it."""
    call = f'"{name}"' + "({})"
    for place, kind in enumerate(kinds):
        for value in hostile(kind):
            alone = [value if other == place else ordinary(each) for other, each in enumerate(kinds)]
            everywhere = [value if each == kind else ordinary(each) for each in kinds]
            yield call.format(", ".join(alone))
            yield call.format(", ".join(everywhere))


def casts():
    sources = [*variables([*TEXTS, *NESTED]), *DOCUMENTS]
    sources += [wrapper.format(DOCUMENTS[0]) for wrapper in ("[{}]", "{{a: {}}}", "MAP {{'a': {}}}")]
    return [f"TRY_CAST({source} AS {target})" for source in sources for target in CAST_TARGETS]


def deep_syntax():
    """A message holds 1 MiB, which is room for this many levels."""
    for depth in (900, 5000, 40_000):
        for opening, middle, closing in NESTED_EXPRESSIONS:
            yield f"SELECT ({opening * depth}{middle}{closing * depth}) IS NULL"
        for opening, middle, closing in NESTED_QUERIES:
            yield f"{opening * depth}{middle}{closing * depth}"
        for opening, closing in NESTED_TYPES:
            yield f"SELECT typeof(NULL::{opening * depth}INT{closing * depth})"
        # Each step is shallow, and the type or the plan that they build is not.
        for wrap in ("[x]", "{a: x}", "x::VARIANT", "x + 1"):
            steps = ",".join(f"t{n + 1} AS(SELECT {wrap} x FROM t{n})" for n in range(min(depth, 20_000)))
            yield f"WITH t0 AS (SELECT 1 x), {steps} SELECT x IS NULL FROM t{min(depth, 20_000)}"
        aliases = ",".join(f"[a{n}] a{n + 1}" for n in range(depth))
        yield f"SELECT a{depth} IS NULL FROM (SELECT 1 a0, {aliases})"
        # And here the value grows as the query runs.
        for kind, wrap in (("VARIANT", "[x]::VARIANT"), ("JSON", "json_array(x)")):
            grown = f"list_reduce(list_resize([1::{kind}], {depth}), lambda x, y: {wrap})"
            yield from (f"SELECT {use.format(grown)}" for use in ("{}", "hash({})", "{}::VARCHAR", "{}::JSON"))


def statements(connection):
    overloads = connection.execute(
        "SELECT DISTINCT function_name, function_type, "
        "array_to_string(list_concat(parameter_types, if(varargs IS NULL, [], [varargs, varargs])), '|') "
        "FROM duckdb_functions() WHERE function_type != 'pragma' AND internal AND function_type NOT LIKE '%macro' "
        # There is one for each language, all with the same code.
        "AND function_name !~ '^(icu_)?collate_[b-z]' ORDER BY ALL"
    ).fetchall()
    found = [*deep_syntax(), *(f"SELECT {cast} IS NULL" for cast in casts())]
    for name, kind, kinds in overloads:
        kinds = (kinds or "").split("|")
        if kind == "table":  # The types of their named parameters follow the others.
            found += [f"SELECT 1 FROM {call} LIMIT 1" for count in (1, 2, 3) for call in calls(name, kinds[:count])]
        else:
            window = " OVER ()" if kind == "window" else ""
            found += [f"SELECT hash({call}{window})" for call in calls(name, kinds)]
    return list(dict.fromkeys(found))
