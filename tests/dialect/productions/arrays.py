"""Arrays of one dimension."""

from tests.dialect.grammar import OFTEN, RARE, gives, listed
from tests.dialect.sql_types import ARRAYS, ELEMENTS, EXACT

FAMILIES = {"array": (*listed("<int4[]> | <int4[]> | <text[]> | <text[]>"), *(f"<{each}>" for each in ARRAYS))}
T = ("int4", "text", *ELEMENTS)

PRODUCTIONS = [
    *gives("T[]", "ARRAY[<T>, <T?>]", "ARRAY[<T>, <T>, <T>]", "ARRAY[<T>]", T=T, weight=2),
    *gives("T[]", "ARRAY[]::$T[]", T=T, weight=RARE),
    *gives("numeric[]", "ARRAY[<T>, <numeric>]", T=EXACT),
    *gives("T", "<T[]>[<small>]", T=T, weight=OFTEN * 2),
    *gives("T[]", "<T[]>[<small>:<small>]", T=T, weight=2),
    *gives("T[]", "<T[]>[:<small>]", "<T[]>[<small>:]", T=T, weight=RARE * 2),
    *gives("T[]", "<T[]> || <T[]?>", "<T[]> || <T>", "<T> || <T[]>", "array_cat(<T[]>, <T[]?>)", T=T),
    *gives("T[]", "array_append(<T[]>, <T?>)", "array_prepend(<T?>, <T[]>)", "array_remove(<T[]>, <T?>)", T=T),
    *gives("T[]", "array_remove(<T[]>, NULL)", "array_replace(<T[]>, <T>, <T?>)", T=T, weight=RARE * 2),
    *gives("T[]", "array_fill(<T>, ARRAY[3])", "trim_array(<T[]> || <T>, 1)", T=T, weight=RARE / 2),
    *gives("numeric[]", "<int4[]> || <numeric>", weight=RARE),
    *gives("int4", "cardinality(<array>)", "array_length(<array>, 1)", weight=OFTEN),
    *gives("int4", "$F(<array>, $N)", F="array_lower | array_upper | array_length", N="1 | 1 | 2", weight=RARE * 2),
    *gives("int4", "array_ndims(<array>)", "array_position(<T[]>, <T>, 2)", T=T, weight=RARE),
    *gives("text", "array_dims(<array>)", weight=RARE / 2),
    *gives("int4", "array_position(<T[]>, <T?>)", T=T, weight=2),
    *gives("int4[]", "array_positions(<T[]>, <T?>)", T=T, weight=RARE * 2),
    *gives("bool", "<T[]> $OP <T[]?>", T=T, OP="@> | <@ | &&", weight=2),
    *gives("bool", "<T[]> $OP <T[]?>", T=T, OP="= | <> | < | >="),
    *gives("text", "array_to_string(<array>, <piece>)", weight=OFTEN),
    *gives("text", "array_to_string(<array>, <piece>, <part>)"),
    *gives("text[]", "string_to_array(<string>, <part>)", weight=OFTEN),
    *gives("text[]", "string_to_array(<string>, <part>, <piece>)", "string_to_array(<string>, NULL)", weight=RARE),
    *gives("set", "unnest(<T[]>)", T=("int4", "int8", "text", "bool", "date"), weight=OFTEN),
    *gives("set", "generate_subscripts(<array>, 1)", "string_to_table(<string>, <part>)", weight=RARE * 2),
]
