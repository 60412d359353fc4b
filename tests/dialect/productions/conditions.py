"""Comparisons, logic and conditional expressions."""

from tests.dialect.grammar import OFTEN, RARE, gives, listed
from tests.dialect.sql_types import ALL, ELEMENTS, EXACT, EXTREMA, MOMENTS, NUMBERS, ORDERED, SCALARS, common

COMPARISONS = listed("= | = | <> | != | < | <= | > | >=")
DISTINCTIONS = "IS DISTINCT FROM | IS NOT DISTINCT FROM"
# The types that people compare most come more often.
T = (*ORDERED, *listed("int4 | int4 | numeric | numeric | text | text | date | timestamptz"))
BRANCHES = ("CASE WHEN <bool> THEN <T> ELSE <U> END", "COALESCE(<T>, <U>)")

PRODUCTIONS = [
    *gives("bool", "<T> $OP <T?>", T=T, OP=COMPARISONS, weight=OFTEN),
    *gives("bool", "<number> $OP <number>", "<moment> $OP <moment>", "<string> $OP <string>", OP=COMPARISONS),
    *gives("bool", "<T> $OP <T?>", "<number> $OP <number>", T=T, OP=DISTINCTIONS),
    *gives("bool", "<bool> $OP <bool>", OP="AND | OR", weight=OFTEN),
    *gives("bool", "NOT <bool>", "<bool> OR <bool> AND NOT <bool>", weight=2),
    *gives("bool", "<any> $OP", OP="IS NULL | IS NOT NULL", weight=2),
    *gives("bool", "<any> $OP", OP="ISNULL | NOTNULL", weight=RARE / 2),
    *gives("bool", "<bool> IS $OP", OP="TRUE | NOT TRUE | FALSE | NOT FALSE | UNKNOWN | NOT UNKNOWN"),
    *gives("bool", "<T> $OP <T?> AND <T?>", T=T, OP="BETWEEN | NOT BETWEEN", weight=2),
    *gives("bool", "<number> BETWEEN <number> AND <number>", "<moment> BETWEEN <moment> AND <moment>"),
    *gives("bool", "<T> BETWEEN SYMMETRIC <T> AND <T>", T=SCALARS, weight=RARE),
    *gives("bool", "<T> $OP (<T?>, <T?>, <T?>)", T=(*SCALARS, "int4", "text"), OP="IN | NOT IN", weight=2),
    *gives("bool", "<number> $OP (<number>, <number>)", "<T> $OP (<T>, NULL)", T=SCALARS, OP="IN | NOT IN"),
    *gives("bool", "<T> = ANY(<T[]?>)", "<T> <> ALL(<T[]?>)", T=ELEMENTS, weight=2),
    *gives("bool", "<T> $OP $F(<T[]>)", T=ELEMENTS, OP=COMPARISONS, F="ANY | ALL | SOME", weight=0.5),
    *gives("bool", "<number> = ANY(<T[]>)", T=("int4", "int8", "numeric", "float8"), weight=0.5),
    *gives("bool", "(<T>, <U>) $OP (<T>, <U>)", T=SCALARS, U=("int4", "text", "bool"), OP=COMPARISONS, weight=0.5),
    *gives("bool", "(<small>, <bool>) $OP (<small>, <bool>)", OP=(*COMPARISONS, *listed(DISTINCTIONS)), weight=0.5),
    *gives("bool", "(<small>, <bool>) $OP ((1, true), (2, NULL), (<small>, false))", OP="IN | NOT IN", weight=0.5),
    *gives("bool", "ROW(<printable>, <printable>) $OP", OP="IS NULL | IS NOT NULL", weight=RARE * 2),
    *gives("int4", "$F(<any>, <any>, <any>)", F="num_nulls | num_nonnulls", weight=RARE),
    *gives("T", "CASE WHEN <bool> THEN <T> ELSE <T?> END", "COALESCE(<T>, <T?>)", T=ALL, weight=OFTEN * 2),
    *gives("T", "CASE WHEN <bool> THEN <T?> WHEN <bool> THEN <T> END", "COALESCE(<T?>, <T>, <T>)", T=ALL, weight=2),
    *gives("T", "CASE <U> WHEN <U?> THEN <T> WHEN <U> THEN <T?> ELSE <T> END", T=SCALARS, U=SCALARS, weight=2),
    *gives(common, *BRANCHES, T=NUMBERS, U=NUMBERS, weight=OFTEN),
    *gives(common, *BRANCHES, T=MOMENTS, U=MOMENTS),
    *gives("T", "CASE WHEN <bool> THEN <T?> WHEN <bool> THEN <T> ELSE <T?> END", T=SCALARS, weight=0.5),
    *gives("bool", "<T> $OP (SELECT <U@none>)", T=EXACT, U=EXACT, OP="IN | NOT IN | > ALL | <= ANY", weight=0.5),
    *gives("T", "COALESCE(<T>, 0)", T=NUMBERS[1:], weight=2),
    *gives(common, "CASE WHEN <U> <> 0 THEN <T> / <=1> END", T=EXACT, U=EXACT),
    *gives("T", "NULLIF(<T>, <T?>)", T=[each for each in ORDERED if each != "varchar"], weight=OFTEN),
    *gives("numeric", "NULLIF(<numeric>, <integer>)", "NULLIF(<integer>, <numeric>)", weight=RARE * 2),
    *gives("T", "$F(<T>, <T>)", "$F(<T>, NULL, <T>)", T=EXTREMA, F="GREATEST | LEAST", weight=2),
    *gives(common, "$F(<T>, <U>)", T=MOMENTS, U=MOMENTS, F="GREATEST | LEAST", weight=0.5),
    *gives("numeric", "round($F(<T>, <numeric>), 3)", T=EXACT, F="GREATEST | LEAST"),
    *gives("float8", "$F(<number>, <float8>) + 0", F="GREATEST | LEAST", weight=0.5),
]
