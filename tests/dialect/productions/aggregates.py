"""Aggregates. Those that see the order of their rows are given a total one."""

from tests.dialect.grammar import LAST_PLACES, OFTEN, RARE, SUMMED, SUMMED_FLOAT4, aggregate
from tests.dialect.sql_types import DOCUMENTS, ELEMENTS, EXACT, EXTREMA, INTEGERS, KEYS, ORDERED

# Floats hold these exactly. Otherwise rounding would decide whether equal values vary, and so whether a fit is null.
FAMILIES = {"dyadic": ("<.i4>", "<.i8>", "<.s>", "<.whole>", "<.i2> * 0.5::float8")}
FILTER = ("", "", "", " FILTER (WHERE <bool>)")
ORDER = "id | id DESC | <key>, id | <key> DESC, id | <key> NULLS FIRST, id DESC"
SPREADS = "stddev | stddev_samp | stddev_pop | variance | var_samp | var_pop"
FITS = """corr | covar_pop | covar_samp | regr_slope | regr_intercept | regr_r2 | regr_avgx | regr_avgy | regr_sxy
    regr_sxx | regr_syy"""
DIRECTION = ("", "", " DESC")


def summed(type_):
    return {"int2": "int8", "int4": "int8", "int8": "numeric"}.get(type_, type_)


PRODUCTIONS = [
    *aggregate("int8", "count(*)$IF", "count(<any>)$IF", "count(DISTINCT <T>)$IF", T=ORDERED, IF=FILTER),
    *aggregate("int8", "count(DISTINCT (<key>, <key>))", "regr_count(<number>, <number>)", weight=RARE),
    *aggregate(summed, "sum(<T>)$IF", T=(*EXACT, "numeric", "interval"), IF=FILTER, weight=OFTEN),
    *aggregate("int8", "sum(CASE WHEN <bool> THEN 1 ELSE 0 END)"),
    *aggregate("numeric", "avg(<T>)$IF", T=(*EXACT, "numeric"), IF=FILTER, weight=OFTEN),
    *aggregate("numeric", "$F(DISTINCT <T>)", T=("int8", "fixed"), F="sum | avg"),
    *aggregate("interval", "avg(<interval>)"),
    *aggregate("numeric", "$F(<T>)", T=EXACT, F=SPREADS, weight=0.7),
    *aggregate("numeric", "$F(<numeric>)$IF", F=SPREADS, IF=FILTER, weight=RARE),
    *aggregate("rough", "$F(<modest>::float8)$IF", F="sum | avg", IF=FILTER, tolerance=SUMMED),
    *aggregate("rough", "$F(<.f4>)", F="sum | avg", tolerance=SUMMED_FLOAT4, weight=0.5),
    *aggregate("rough", "$F(<modest>::float8)", F=SPREADS, tolerance=SUMMED, weight=0.7),
    *aggregate("rough", "$F(<dyadic>, <dyadic>)", F=FITS, tolerance=SUMMED, weight=0.5),
    *aggregate("rough", "sum(NULLIF(abs(<.f8x>), 1.7976931348623157e308))", tolerance=SUMMED, weight=RARE),
    *aggregate("T", "$F(<T>)$IF", T=(*EXTREMA, "int4[]", "text[]"), F="min | max", IF=FILTER, weight=OFTEN),
    *aggregate("numeric", "extract(epoch FROM $F(<timestamp> - <timestamp>))", F="min | max", weight=RARE),
    *aggregate("bool", "$F(<bool>)$IF", F="bool_and | bool_or | every", IF=FILTER),
    *aggregate("T", "$F(<T>)", T=INTEGERS, F="bit_and | bit_or | bit_xor", weight=RARE),
    *aggregate("text", "string_agg(<string>, <piece> ORDER BY $BY)", BY=ORDER),
    *aggregate("text", "string_agg(DISTINCT <text>, ',' ORDER BY <=1>$WAY)", WAY=DIRECTION),
    *aggregate("text", "string_agg(<any>::text, <text> ORDER BY id)$IF", IF=FILTER, weight=0.5),
    *aggregate("bytea", "string_agg(<bytea>, <bytea> ORDER BY id)", weight=RARE),
    *aggregate("T[]", "array_agg(DISTINCT <T>)", T=("int4", "text", "date"), weight=RARE),
    *aggregate("T[]", "array_agg(<T> ORDER BY $BY)$IF", T=ELEMENTS, BY=ORDER, IF=FILTER),
    *aggregate("T[]", "array_agg(DISTINCT <T> ORDER BY <=1>$WAY)", T=("int4", "text", "date"), WAY=DIRECTION),
    *aggregate("T", "${T}_agg(<any> ORDER BY $BY)$IF", T=DOCUMENTS, BY=ORDER, IF=FILTER),
    *aggregate("T", "${T}_object_agg(COALESCE(<text>, '') || id, <any> ORDER BY id)", T=DOCUMENTS, weight=0.5),
    *aggregate("T", "percentile_disc(<fraction>) WITHIN GROUP (ORDER BY <T>$WAY)", T=KEYS, WAY=DIRECTION),
    *aggregate(
        "rough",
        "percentile_cont(<fraction>) WITHIN GROUP (ORDER BY <T>$WAY)",
        T=("modest", "int4", "fixed"),
        WAY=DIRECTION,
        tolerance=SUMMED,
    ),
    *aggregate("interval", "percentile_cont(0.5) WITHIN GROUP (ORDER BY <time> - time '12:00')", weight=RARE),
    *aggregate("float8[]", "percentile_cont(ARRAY[0.25, 0.5]) WITHIN GROUP (ORDER BY <.i4>)", weight=RARE),
    *aggregate("int4[]", "percentile_disc(ARRAY[0.1, 0.5, 1]) WITHIN GROUP (ORDER BY <int4>)", weight=RARE),
    # Of values that are equally frequent, PostgreSQL takes the first in this order.
    *aggregate("T", "mode() WITHIN GROUP (ORDER BY <T>)", T=KEYS),
    *aggregate("int8", "$F(3) WITHIN GROUP (ORDER BY <int4>)", F="rank | dense_rank", weight=RARE / 2),
    *aggregate(
        "rough",
        "$F(3) WITHIN GROUP (ORDER BY <int4>$WAY)",
        F="cume_dist | percent_rank",
        WAY=DIRECTION,
        tolerance=LAST_PLACES,
        weight=RARE / 2,
    ),
]
