"""A Spark master and its workers on loopback, and six of TPC-H's queries split for them. For tests and the demo."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyspark
from pyspark.sql import DataFrame, SparkSession

import duckseal.spark
from duckseal import installed
from duckseal.bench.served import free_port
from duckseal.processes import die_with_parent

LOOPBACK = "127.0.0.1"


@contextmanager
def _daemon(folder: Path, name: str, main_class: str, *arguments: str) -> Iterator[None]:
    """Its web page cannot be turned off. SPARK_LOCAL_IP keeps that on loopback."""
    launcher = Path(pyspark.__file__).with_name("bin") / "spark-class"
    command = [str(launcher), f"org.apache.spark.deploy.{main_class}", "--host", LOOPBACK, "--webui-port", "0"]
    settings = {"SPARK_DAEMON_MEMORY": "512m", "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false"}
    with (folder / f"{name}.log").open("w") as log:
        process = subprocess.Popen(
            [*command, *arguments],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            preexec_fn=die_with_parent,
        )
    with process:
        try:
            yield
        finally:
            process.terminate()


def _end_driver() -> None:
    """pyspark keeps its JVM after a session, and a later session would inherit that one's class path."""
    context = pyspark.SparkContext
    if (gateway := context._gateway) is not None:
        gateway.shutdown()
        gateway.proc.communicate()
        context._gateway = context._jvm = None


def _await_line(log: Path, text: str, count: int) -> None:
    deadline = time.monotonic() + 180
    while log.read_text().count(text) < count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"Spark did not start. See {log} and the logs beside it.")
        time.sleep(0.2)


@contextmanager
def cluster(folder: Path, workers: int = 2, jars: Sequence[Path] = ()) -> Iterator[SparkSession]:
    """A session, with the data source registered, on workers of one core each. Their logs and files go to `folder`."""
    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        SPARK_LOCAL_IP=LOOPBACK,
        SPARK_LOCAL_DIRS=str(folder),
        PYSPARK_PYTHON=sys.executable,
    )
    port = free_port()
    master, class_path = f"spark://{LOOPBACK}:{port}", os.pathsep.join(map(str, jars))
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.driver.extraClassPath": class_path,
        "spark.executor.extraClassPath": class_path,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": str(workers),
        "spark.sql.shuffle.partitions": str(workers),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    with ExitStack() as stack:
        stack.enter_context(_daemon(folder, "master", "master.Master", "--port", str(port)))
        _await_line(folder / "master.log", "New state: ALIVE", 1)
        for name in (f"worker{number}" for number in range(workers)):
            resources = ["--cores", "1", "--memory", "1g", "--work-dir", str(folder / name)]
            stack.enter_context(_daemon(folder, name, "worker.Worker", *resources, master))
        _await_line(folder / "master.log", "Registering worker", workers)
        _end_driver()
        stack.callback(_end_driver)
        spark = stack.enter_context(SparkSession.builder.master(master).config(map=settings).getOrCreate())
        duckseal.spark.register(spark)
        yield spark


@dataclass(frozen=True)
class Split:
    # What each task runs, on its shard of lineitem.
    partial: str
    # What Spark runs on all their rows, which are {parts}.
    merge: str

    def load(self, spark: SparkSession, options: Mapping[str, object]) -> DataFrame:
        """`options` are the data source's, apart from the query and the table."""
        parts = spark.read.format("duckseal").options(**options).load(query=self.partial, table="lineitem")
        return spark.sql(self.merge, parts=parts)


# Quotients are doubles, as in DuckDB: Spark's own quotient of two wide decimals would keep only six places. Each is
# scaled first, so that it is rounded only once, as DuckDB's is.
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
