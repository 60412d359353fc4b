"""Three replicas behind a Spark master and two workers. It needs Java and a large download: `make test-spark`."""

import datetime
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from duckseal.bench.workloads import Tpch
from scripts.demos.tpch_splits import SPLITS, whole_query
from tests.harness.options import JDBC_JAR, SPARK_SCALE
from tests.harness.replicas import Replicas, health, revived_afterwards
from tests.harness.servers import RUNTIMES
from tests.harness.tables import people
from tests.harness.waiting import wait_until
from tests.spark.typed_values import VALUES

pytestmark = pytest.mark.only_in("spark")

QUERIES = ["q01", "q03", "q05", "q06", "q12", "q14"]
# A double cannot tell these apart, nor hold their sum.
LEDGER = pa.table(
    {
        "id": pa.array(range(1000), pa.int64()),
        "kind": [id % 2 for id in range(1000)],
        "units": pa.array([2**53 + id for id in range(1000)], pa.int64()),
        "amount": pa.array([10**17 + Decimal(id).scaleb(-10) for id in range(1000)], pa.decimal128(28, 10)),
    }
)


@pytest.fixture(scope="module")
def spark_cluster():
    """The module, which needs pyspark."""
    from scripts.loopback import spark_cluster

    return spark_cluster


@pytest.fixture(scope="module")
def spark_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="module")
def spark(spark_cluster, spark_folder):
    with spark_cluster.cluster(spark_folder, jars=[JDBC_JAR]) as session:
        yield session


@pytest.fixture(scope="module")
def tpch(tmp_path_factory):
    """The plaintext files of each table."""
    return {
        table: [Tpch().generate(table, part + 1, SPARK_SCALE, tmp_path_factory.mktemp(table)) for part in range(parts)]
        for table, parts in Tpch().parts(SPARK_SCALE).items()
    }


@pytest.fixture(scope="module", params=RUNTIMES)
def replicas(request, tpch, tmp_path_factory):
    with Replicas(tmp_path_factory.mktemp("replicas"), request.param) as replicas:
        for table, files in tpch.items():
            for file in files:
                # Enough row groups for every shard to have some.
                source = replicas.folder / "source.parquet"
                pq.write_table(pq.read_table(file), source, row_group_size=int(200_000 * SPARK_SCALE))
                replicas.store(table, source, append=file != files[0])
        replicas.store("people", people(100), column_keys={"pii": ["email"]})
        replicas.store("ledger", LEDGER)
        replicas.start(3)
        yield replicas


def on_one_server(replicas, query):
    with replicas.members[-1].connect("ana") as connection:
        return connection.execute(query).fetchall()


def load(spark, replicas, query, table, **options):
    return spark.read.format("duckseal").options(**replicas.options(**options)).load(query=query, table=table)


def rows(frame):
    return [tuple(row) for row in frame.collect()]


def with_quotients_as_doubles(name, answer):
    """As the split of that query has them."""
    quotients = {"q01": (6, 7, 8), "q14": (0,)}.get(name, ())
    return [
        tuple(pytest.approx(float(cell), rel=1e-15, abs=0) if at in quotients else cell for at, cell in enumerate(row))
        for row in answer
    ]


def logged(spark_folder, text):
    """How often each worker's tasks have written it."""
    workers = [path for path in sorted(spark_folder.glob("worker*")) if path.is_dir()]
    return [sum(log.read_text().count(text) for log in worker.rglob("stderr")) for worker in workers]


def decrypted_by(replicas, action):
    """The action's result, and the bytes that each replica decrypts for it."""
    before = [health(replica).bytes_decrypted for replica in replicas.members]
    result = action()
    return result, [health(each).bytes_decrypted - was for each, was in zip(replicas.members, before, strict=True)]


def stored_bytes(replicas, table):
    return sum(path.stat().st_size for path in (replicas.dataset / table).rglob("*.parquet"))


@pytest.mark.parametrize("name", QUERIES)
def test_tpch_equals_one_servers_answer_and_decrypts_little(spark, spark_folder, replicas, name):
    expected, alone = decrypted_by(replicas, lambda: on_one_server(replicas, whole_query(name)))
    tasks = logged(spark_folder, "Finished task")
    found, each = decrypted_by(replicas, lambda: rows(SPLITS[name].load(spark, replicas.options())))
    assert found == with_quotients_as_doubles(name, expected)
    assert expected[0][0] is not None
    assert [now > was for now, was in zip(logged(spark_folder, "Finished task"), tasks, strict=True)] == [True, True]

    lineitem = stored_bytes(replicas, "lineitem")
    print(
        f"\n{name}: {sum(each) / lineitem:.3f} of lineitem's {lineitem} bytes, {sum(each) / sum(alone):.3f}x one server"
    )
    assert min(each) > sum(each) / 4
    assert sum(each) <= 1.1 * lineitem
    # These join no table, which each shard would read again.
    if name in ("q01", "q06"):
        assert sum(each) <= 1.1 * sum(alone)


@pytest.mark.parametrize("shards", [3, 8])
def test_a_scan_of_every_column_decrypts_the_table_once(spark, replicas, shards):
    query = "SELECT count(*) AS n, sum(hash(l)) AS digest FROM lineitem l"
    found, each = decrypted_by(
        replicas,
        lambda: rows(load(spark, replicas, query, "lineitem", shards=shards).selectExpr("sum(n)", "sum(digest)")),
    )
    assert found == on_one_server(replicas, query)
    ratio = sum(each) / stored_bytes(replicas, "lineitem")
    print(f"\nevery column, {shards} shards: {ratio:.3f} of lineitem's bytes")
    assert 0.9 <= ratio <= 1.1


@pytest.mark.parametrize("name", QUERIES)
def test_tpch_equals_it_when_a_replica_is_killed_in_mid_job(spark, spark_folder, replicas, name):
    victim = replicas.members[QUERIES.index(name) % 3]
    expected = on_one_server(replicas, whole_query(name))
    # Three shards are the victim's, and it dies once it has begun on the first.
    frame = SPLITS[name].load(spark, replicas.options(shards=9))
    idle, failures = health(victim).bytes_decrypted, sum(logged(spark_folder, f"passes over {victim.address}"))
    with revived_afterwards(victim), ThreadPoolExecutor() as pool:
        job = pool.submit(rows, frame)
        wait_until(lambda: health(victim).bytes_decrypted > idle or job.done())
        victim.kill()
        assert job.result() == with_quotients_as_doubles(name, expected)
    assert sum(logged(spark_folder, f"passes over {victim.address}")) > failures


def test_spark_discards_the_rows_of_a_task_that_loses_its_replica(spark, spark_folder, replicas):
    from pyspark import TaskContext

    victim, count = replicas.members[0], 100 * 40_000
    pid = victim.pid

    def kill_after_the_first_batch(batches):
        for number, batch in enumerate(batches):
            yield batch
            if number == TaskContext.get().attemptNumber() == 0:
                os.kill(pid, signal.SIGKILL)

    # Far more than the buffers on the way hold.
    query = "SELECT id * 40000 + n AS n, repeat('x', 50) AS filler FROM people, range(40000) t(n)"
    frame = load(spark, replicas, query, "people", shards=1)
    with revived_afterwards(victim):
        totals = frame.mapInArrow(kill_after_the_first_batch, frame.schema).selectExpr("count(*)", "sum(n)")
        assert rows(totals) == [(count, sum(range(count)))]
    assert sum(logged(spark_folder, f"{victim.address} was lost in the middle of shard 0")) > 0


def test_a_data_frame_keeps_its_revision(spark, replicas):
    replicas.store("growing", people(10))
    replicas.unlock()
    earlier = load(spark, replicas, "SELECT id FROM growing", "growing")
    replicas.store("growing", people(10, 10), append=True)
    replicas.unlock()
    assert rows(spark.sql("SELECT count(*), max(id) FROM {frame}", frame=earlier)) == [(10, 9)]
    assert load(spark, replicas, "SELECT id FROM growing", "growing").count() == 20


def test_each_type_reaches_spark_in_any_time_zone(spark, replicas):
    columns = ", ".join(f"CASE WHEN id = 1 THEN {sql} END AS v{at}" for at, (sql, _, _) in enumerate(VALUES))
    spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
    try:
        frame = load(spark, replicas, f"SELECT id, {columns} FROM people WHERE id < 2", "people", shards=1)
        found = frame.orderBy("id").drop("id").toArrow()
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    for column, (sql, kind, value) in zip(found.columns, VALUES, strict=True):
        assert column.cast(kind).to_pylist() == [None, value], sql
        assert isinstance(value, datetime.datetime) or column.type == kind, sql


def test_spark_sees_only_what_the_role_may(spark, replicas):
    from pyspark.errors import PySparkException

    assert load(spark, replicas, "FROM people", "people").columns == ["id", "region", "salary"]
    with pytest.raises(PySparkException, match='"email" not found'):
        load(spark, replicas, "SELECT email FROM people", "people")


def ledger_totals():
    kinds = [LEDGER[kind::2] for kind in (0, 1)]
    return [(at, sum(kind["units"].to_pylist()), pc.sum(kind["amount"]).as_py(), 500) for at, kind in enumerate(kinds)]


def test_partial_sums_stay_exact(spark, replicas):
    query = "SELECT kind, sum(units) AS units, sum(amount) AS amount, count(*) AS n FROM ledger GROUP BY kind"
    parts = load(spark, replicas, query, "ledger")
    merge = "SELECT kind, sum(units), sum(amount), sum(n) FROM {parts} GROUP BY kind ORDER BY kind"
    assert rows(spark.sql(merge, parts=parts)) == ledger_totals()


def jdbc_options(replica):
    return {
        "url": replica.access("ana").jdbc_url(),
        "driver": "org.postgresql.Driver",
        "partitionColumn": "id",
        "lowerBound": "0",
        "upperBound": "1000",
        "numPartitions": "4",
    }


@pytest.mark.needs("jdbc")
def test_sparks_jdbc_source_reads_partitions_at_one_revision(spark, replicas):
    pin = f"SET duckseal_revision = {replicas.store('journal', LEDGER)}"
    replicas.store("journal", LEDGER, append=True)
    replicas.unlock()
    reader = spark.read.format("jdbc").options(**jdbc_options(replicas.members[0]))
    frame = reader.load(dbtable="journal", sessionInitStatement=pin)
    assert frame.rdd.glom().map(len).collect() == [250] * 4
    assert frame.orderBy("id").toArrow().to_pylist() == LEDGER.to_pylist()


@pytest.mark.needs("jdbc")
def test_sparks_jdbc_catalog_pushes_down_exact_partial_sums(spark, replicas):
    from pyspark.errors import ArithmeticException

    replica, catalog = replicas.members[0], replicas.runtime
    spark.conf.set(
        f"spark.sql.catalog.{catalog}", "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog"
    )
    for name, value in jdbc_options(replica).items():
        spark.conf.set(f"spark.sql.catalog.{catalog}.{name}", value)
    query = f"SELECT kind, sum(units), sum({{}}), count(*) FROM {catalog}.public.ledger GROUP BY kind ORDER BY kind"
    assert rows(spark.sql(query.format("CAST(amount AS DECIMAL(38, 10))"))) == ledger_totals()
    sums = [each for each in replica.records() if each["event"] == "query" and 'SUM(CAST("amount"' in each["sql"]]
    assert [each["rows"] for each in sums if "WHERE 1=0" not in each["sql"]] == [2] * 4
    # Spark casts each partial sum to the type of what is summed.
    with pytest.raises(ArithmeticException, match=r"cannot be represented as Decimal\(28, 10\)"):
        rows(spark.sql(query.format("amount")))
