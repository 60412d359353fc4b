"""Six of TPC-H's queries, each split into what a shard runs and how Spark merges the shards' answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from duckseal.base import installed

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True)
class Split:
    # What each task runs, on its shard of lineitem.
    partial: str
    # What Spark runs on all their rows, which are {parts}.
    merge: str

    def load(self, spark: "SparkSession", options: Mapping[str, object]) -> "DataFrame":
        """`options` are the data source's, apart from the query and the table."""
        parts = spark.read.format("duckseal").options(**options).load(query=self.partial, table="lineitem")
        return spark.sql(self.merge, parts=parts)


# Quotients are doubles, since Spark's own quotient of two wide decimals would keep only six places. Each is scaled
# first, so that it is rounded only once.
SPLITS = {
    "q01": Split(
        """SELECT l_returnflag, l_linestatus, sum(l_quantity) AS quantity, sum(l_extendedprice) AS price,
                  sum(l_extendedprice * (1 - l_discount)) AS discounted,
                  sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS charge,
                  sum(l_discount) AS discount, count(*) AS lines
           FROM lineitem WHERE l_shipdate <= DATE '1998-09-02' GROUP BY l_returnflag, l_linestatus""",
        """SELECT l_returnflag, l_linestatus, sum(quantity) AS sum_qty, sum(price) AS sum_base_price,
                  sum(discounted) AS sum_disc_price, sum(charge) AS sum_charge,
                  double(100 * sum(quantity)) / (100 * sum(lines)) AS avg_qty,
                  double(100 * sum(price)) / (100 * sum(lines)) AS avg_price,
                  double(100 * sum(discount)) / (100 * sum(lines)) AS avg_disc, sum(lines) AS count_order
           FROM {parts} GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus""",
    ),
    # An order's lines may lie in two shards, so the ten largest are known only after the merge.
    "q03": Split(
        """SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS part, o_orderdate, o_shippriority
           FROM customer, orders, lineitem
           WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
             AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
           GROUP BY l_orderkey, o_orderdate, o_shippriority""",
        """SELECT l_orderkey, sum(part) AS revenue, o_orderdate, o_shippriority FROM {parts}
           GROUP BY l_orderkey, o_orderdate, o_shippriority ORDER BY revenue DESC, o_orderdate LIMIT 10""",
    ),
    "q05": Split(
        """SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS part
           FROM customer, orders, lineitem, supplier, nation, region
           WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
             AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
             AND r_name = 'ASIA' AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
           GROUP BY n_name""",
        "SELECT n_name, sum(part) AS revenue FROM {parts} GROUP BY n_name ORDER BY revenue DESC",
    ),
    "q06": Split(
        """SELECT sum(l_extendedprice * l_discount) AS part FROM lineitem
           WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
             AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
        "SELECT sum(part) AS revenue FROM {parts}",
    ),
    "q12": Split(
        """SELECT l_shipmode,
                  sum(CASE WHEN o_orderpriority IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) AS high,
                  sum(CASE WHEN o_orderpriority NOT IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) AS low
           FROM orders, lineitem
           WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
             AND l_shipdate < l_commitdate AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1995-01-01'
           GROUP BY l_shipmode""",
        """SELECT l_shipmode, sum(high) AS high_line_count, sum(low) AS low_line_count
           FROM {parts} GROUP BY l_shipmode ORDER BY l_shipmode""",
    ),
    "q14": Split(
        """SELECT sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice * (1 - l_discount) ELSE 0 END) AS promoted,
                  sum(l_extendedprice * (1 - l_discount)) AS total
           FROM lineitem, part
           WHERE l_partkey = p_partkey AND l_shipdate >= DATE '1995-09-01' AND l_shipdate < DATE '1995-10-01'""",
        "SELECT double(100 * sum(promoted)) / double(sum(total)) AS promo_revenue FROM {parts}",
    ),
}


def whole_query(name: str) -> str:
    """As TPC-H has it, for one server."""
    return (installed.share("tpch/queries") / f"{name}.sql").read_text()
