"""Window functions. Those that tell peers apart are given a total order."""

import itertools

from tests.dialect.grammar import OFTEN, RARE, SUMMED, listed, window
from tests.dialect.productions.aggregates import summed
from tests.dialect.sql_types import ALL, ELEMENTS, EXACT, EXTREMA, NUMBERS, common


def _windows(orders, frames=("",)):
    partitions = ("", "", "PARTITION BY g", "PARTITION BY k, flag", "PARTITION BY <sortable>")
    return tuple(" ".join(filter(None, parts)) for parts in itertools.product(partitions, orders, frames))


TOTAL = listed("""ORDER BY id | ORDER BY id DESC | ORDER BY <sortable>, id | ORDER BY <sortable> DESC, id
    ORDER BY <sortable> NULLS FIRST, id""")
WITH_PEERS = listed("ORDER BY <sortable> | ORDER BY <sortable> DESC | ORDER BY s DESC NULLS LAST, flag")
ROWS = listed("""ROWS BETWEEN 2 PRECEDING AND CURRENT ROW | ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING
    ROWS UNBOUNDED PRECEDING | ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING | ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING
    ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING | ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW""")
PEERS = listed("""RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING | GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW
    RANGE UNBOUNDED PRECEDING EXCLUDE TIES | GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE GROUP""")
DISTANCES = listed("""ORDER BY i4 RANGE BETWEEN 5 PRECEDING AND 5 FOLLOWING | ORDER BY price DESC RANGE 1.5 PRECEDING
    ORDER BY born RANGE BETWEEN interval '1 month' PRECEDING AND CURRENT ROW | ORDER BY f8 RANGE 0.5 PRECEDING
    ORDER BY tz RANGE BETWEEN '1 day' PRECEDING AND '1 hour' FOLLOWING
    ORDER BY ts RANGE interval '7 days' PRECEDING""")

IN_ORDER = _windows(TOTAL)
RANKED = _windows(WITH_PEERS)
FRAMED = _windows(TOTAL, ("", "", "", *ROWS))
ANY = (*FRAMED, *_windows(("",)) * 20, *RANKED * 3, *_windows(WITH_PEERS, PEERS), *_windows(DISTANCES) * 2)

PRODUCTIONS = [
    *window("int8", "row_number() OVER ($W)", W=IN_ORDER),
    *window("int8", "$F() OVER ($W)", F="rank | dense_rank", W=RANKED),
    *window("float8", "$F() OVER ($W)", F="percent_rank | cume_dist", W=RANKED, weight=0.5),
    *window("int4", "ntile($N) OVER ($W)", N="1 | 3 | 4 | 100", W=IN_ORDER, weight=0.5),
    *window("T", "$F(<T>) OVER ($W)", T=ALL, F="lag | lead", W=IN_ORDER, weight=2),
    *window(
        "T", "$F(<T>, <small>) OVER ($W)", "$F(<T>, 2, <T?>) OVER ($W)", T=ALL, F="lag | lead", W=IN_ORDER, weight=0.7
    ),
    *window(common, "$F(<T>, 1, <U>) OVER ($W)", T=NUMBERS, U=NUMBERS, F="lag | lead", W=IN_ORDER, weight=0.7),
    *window("T", "$F(<T>) OVER ($W)", T=ALL, F="first_value | last_value", W=FRAMED),
    *window("T", "nth_value(<T>, $N) OVER ($W)", T=ALL, N="1 | 2 | 3", W=FRAMED, weight=0.5),
    *window("int8", "count(*) OVER ($W)", "count(<any>) FILTER (WHERE <bool>) OVER ($W)", W=ANY, weight=0.7),
    *window(summed, "sum(<T>) OVER ($W)", T=(*EXACT, "numeric", "interval"), W=ANY, weight=OFTEN),
    *window("numeric", "avg(<T>) OVER ($W)", T=EXACT, W=ANY, weight=2),
    *window("numeric", "$F(<T>) OVER ($W)", T=EXACT, F="stddev | var_pop", W=ANY, weight=RARE),
    *window("rough", "$F(<modest>::float8) OVER ($W)", F="sum | avg", W=ANY, tolerance=SUMMED, weight=0.7),
    *window("T", "$F(<T>) OVER ($W)", T=EXTREMA, F="min | max", W=ANY),
    *window("bool", "$F(<bool>) OVER ($W)", F="bool_and | bool_or", W=ANY, weight=RARE),
    *window("text", "string_agg(<text>, ',') OVER ($W)", W=FRAMED, weight=RARE),
    *window("T[]", "array_agg(<T>) OVER ($W)", T=ELEMENTS, W=FRAMED, weight=RARE),
    *window("jsonb", "jsonb_agg(<any>) OVER ($W)", W=FRAMED, weight=RARE / 2),
]
