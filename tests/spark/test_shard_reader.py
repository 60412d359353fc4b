"""All of Spark's data source that needs no Spark: options, types, the check of a split, and the choice of replicas."""

import dataclasses
import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from duckseal.base.errors import DucksealError
from duckseal.client.spark.options import parse_options
from duckseal.client.spark.preparing import prepare
from duckseal.client.spark.shards import read_shard
from duckseal.client.spark.splitting import check_split
from tests.harness.owner_service import Service
from tests.harness.replicas import Replicas, revived_afterwards, running_queries
from tests.harness.tables import people
from tests.harness.waiting import wait_until
from tests.spark.typed_values import VALUES

pytestmark = pytest.mark.any_storage
IDS = "SELECT id FROM people"
# Far more than a socket's buffers hold, and more than any memory.
ENDLESS = "SELECT id, n FROM range(100000000000) t(n), people"
LEAST = {"replicas": "a:1", "identity": "ana", "query": IDS, "table": "people"}


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    with Replicas(tmp_path_factory.mktemp("replicas")) as replicas:
        for start in (0, 100, 200):
            replicas.store("people", people(100, start), column_keys={"pii": ["email"]}, append=start > 0)
        replicas.store("growing", people(10))
        replicas.start(2)
        yield replicas


def prepared(replicas, query=IDS, among=None, **options):
    given = replicas.options(among, **{"query": query, "table": "people", "wait_seconds": 0, **options})
    return pickle.loads(pickle.dumps(prepare(parse_options(given))))


def shard_of(read, shard, **options):
    return pa.Table.from_batches(read_shard(read, shard, **options), read.schema)


def ids(read):
    return sorted(id for shard in range(read.shards) for id in shard_of(read, shard).column(0).to_pylist())


def queries(replicas):
    """How many shards each has been asked for since its start. They share one folder of logs."""
    records = replicas.members[0].records()
    asked = [record["instance"] for record in records if record["event"] == "query" and "AS shard(" in record["sql"]]
    return [asked.count(replica.access("ana").server.instance) for replica in replicas.members]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"replica": "a:1"}, 'Did you mean "replicas"'),
        ({"table": " "}, "The option table is missing"),
        ({"replicas": "a:1, b"}, '"b" is not an address'),
        ({"shards": "0"}, "at least 1"),
        ({"revision": "1; SELECT 1"}, "Give a whole number"),
        ({"allow_unattested": "no"}, "Give true or false"),
        ({"allow_advisories": ""}, "not an advisory's id"),
        ({"allow_tcb": "Fine"}, "no TCB status"),
    ],
)
def test_a_wrong_option_is_named(change, message):
    with pytest.raises(DucksealError, match=message):
        parse_options(LEAST | change)


def test_nothing_unattested_is_trusted_unless_asked():
    assert not parse_options(LEAST).trust.allow_unattested
    assert not parse_options(LEAST | {"allow_unattested": "false"}).trust.allow_unattested
    assert parse_options(LEAST | {"allow_unattested": "True"}).trust.allow_unattested


def split(query):
    ((tree,),) = duckdb.execute("SELECT json_serialize_sql(?::VARCHAR)", [query]).fetchall()
    check_split(json.loads(tree)["statements"][0], "t")


@pytest.mark.parametrize(
    "query",
    [
        "FROM public.T",
        "SELECT k, sum(x), count(*), min(x), max(DISTINCT x) FROM t JOIN u USING (k) GROUP BY k",
        "SELECT DISTINCT k FROM t",
        "FROM t LIMIT 5",
        "FROM t USING SAMPLE 5%",
        "FROM t ORDER BY x LIMIT 5",
        "SELECT k, max(x) AS m, count(*) FROM t WHERE x > 1 GROUP BY k ORDER BY k, m",
        "FROM t LEFT JOIN u USING (k) ANTI JOIN v USING (k) ASOF JOIN w USING (k)",
        "FROM u RIGHT JOIN t USING (k)",
        "SELECT x - (SELECT avg(x) FROM u) FROM t WHERE k NOT IN (SELECT k FROM u LIMIT 3 OFFSET 1)",
        "FROM t JOIN (SELECT k, median(x) FROM u GROUP BY k HAVING sum(x) > 1) USING (k)",
        "SELECT k, sum(y) FROM (SELECT k, x * 2 AS y FROM t WHERE x > 1) GROUP BY k",
        "FROM t EXCEPT FROM u",
        "FROM u UNION FROM t",
        "WITH t AS (FROM t WHERE x > 1), unused AS (FROM t) FROM t",
    ],
)
def test_a_query_that_can_be_merged_passes(query):
    split(query)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT 't' AS t FROM u AS t", 'does not read "t"'),
        ("WITH t AS (FROM u) FROM t", 'does not read "t"'),
        ("FROM t a, t b", "2 times"),
        ("FROM t WHERE x > (SELECT avg(x) FROM t)", "2 times"),
        ("WITH c AS (FROM t) FROM c a, c b", "2 times"),
        ("WITH t AS (FROM u) FROM public.t a, public.t b, t", "2 times"),
        ("FROM u LEFT JOIN t USING (k)", "LEFT JOIN needs all of its right side"),
        ("WITH c AS (FROM t) FROM (c JOIN v USING (k)) RIGHT JOIN u USING (k)", "RIGHT JOIN needs all of its left"),
        ("FROM t FULL JOIN u USING (k)", "FULL JOIN"),
        ("FROM u SEMI JOIN t USING (k)", "SEMI JOIN"),
        ("FROM u ANTI JOIN t USING (k)", "ANTI JOIN"),
        ("FROM u ASOF JOIN t USING (k)", "ASOF JOIN"),
        ("FROM t POSITIONAL JOIN u", "POSITIONAL JOIN"),
        ("FROM u WHERE NOT EXISTS (FROM t WHERE t.k = u.k)", "subquery within an expression"),
        ("FROM u EXCEPT FROM t", "EXCEPT"),
        ("FROM t UNION ALL FROM u", "UNION ALL"),
        ("FROM t ORDER BY x LIMIT 5 OFFSET 5", "OFFSET"),
        ("SELECT k, sum(x) AS total FROM t GROUP BY k ORDER BY total DESC LIMIT 5", "LIMIT"),
        ("SELECT k, max(x), count(*) FROM t GROUP BY ALL ORDER BY 2 DESC LIMIT 5", "LIMIT"),
        ("SELECT k, sum(x) AS total FROM t GROUP BY k HAVING total > 1", "HAVING"),
        ("SELECT k FROM t GROUP BY k HAVING max(x) < 5", "HAVING"),
        ("SELECT AVG(x) FROM t", "Select sums and counts"),
        ("SELECT 1 + approx_count_distinct(x) FROM t", "approx_count_distinct"),
        ("FROM t QUALIFY sum(x) OVER (PARTITION BY k) > 5", "window function"),
        ("FROM t USING SAMPLE 5 ROWS", "Sample a percentage"),
        ("FROM u, t TABLESAMPLE 5 ROWS", "Sample a percentage"),
        ("WITH RECURSIVE c AS (SELECT 1 AS k UNION SELECT x FROM t JOIN c USING (k)) FROM c", "RECURSIVE"),
        ("FROM u JOIN t NEAREST 1 BY DISTANCE abs(t.x - u.x)", "NEAREST JOIN"),
        ("FROM u EXCEPT (FROM t EXCEPT FROM v)", "EXCEPT"),
        ("(SELECT k, count(*) FROM t GROUP BY k) INTERSECT FROM u", "within each shard"),
        ("SELECT median(x), count(*) FROM t", "median"),
        ("SELECT count(DISTINCT x) FROM t", "DISTINCT"),
        ("SELECT row_number() OVER () FROM t", "window function"),
        ("SELECT count(*) FROM (SELECT DISTINCT k FROM t)", "within each shard"),
        ("WITH c AS (SELECT k, sum(x) AS s FROM t GROUP BY k) FROM c WHERE s > 1", "within each shard"),
        ("FROM u JOIN (SELECT max(x) AS x FROM t) USING (x)", "within each shard"),
        ("SELECT sum(x) FROM (FROM t ORDER BY x LIMIT 5)", "within each shard"),
        ("SELECT count(*) FROM (FROM t UNION FROM u)", "within each shard"),
    ],
)
def test_a_query_that_would_merge_wrongly_is_refused(query, message):
    with pytest.raises(DucksealError, match=message):
        split(query)


@pytest.mark.parametrize("is_in_list", [False, True])
def test_each_type_arrives_exactly(replicas, is_in_list):
    expected = [
        (f"[{sql}, NULL]", pa.list_(kind), [value, None]) if is_in_list else (sql, kind, value)
        for sql, kind, value in VALUES
    ]
    columns = ", ".join(f"CASE WHEN id = 1 THEN {sql} END AS v{at}" for at, (sql, _, _) in enumerate(expected))
    found = shard_of(prepared(replicas, f"SELECT {columns} FROM people WHERE id < 3 ORDER BY id", shards=1), 0)
    found.validate(full=True)
    for column, (sql, kind, value) in zip(found.columns, expected, strict=True):
        assert (column.type, column.to_pylist()) == (kind, [None, value, None]), sql


def test_partial_sums_are_exact_decimals(replicas):
    read = prepared(replicas, "SELECT sum(9223372036854775000 + id), sum(id * 0.0000000001) AS b FROM people", shards=5)
    assert read.schema.types == [pa.decimal128(38, 0), pa.decimal128(38, 10)]
    parts = pa.concat_tables(shard_of(read, shard) for shard in range(5))
    sums = [sum(filter(None, column.to_pylist())) for column in parts.columns]
    assert sums == [9223372036854775000 * 300 + 44850, Decimal("0.000004485")]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("170141183460469231731687303715884105727::HUGEINT", "over 38 digits"),
        ("[340282366920938463463374607431768211455::UHUGEINT]", "over 38 digits"),
        ("1e20 / 1", "over 20 digits"),
        ("'infinity'::DATE", "an infinite value"),
        ("['-infinity'::TIMESTAMPTZ]", "an infinite value"),
        ("'2024-01-01 00:00:00.000000001'::TIMESTAMP_NS", "nanoseconds"),
        ("INTERVAL 1 MONTH", "the type INTERVAL, .* Cast it"),
        ("{a: TIME '12:00:00'}", "the type TIME, .* Cast it"),
    ],
)
def test_what_spark_cannot_hold_is_an_error(replicas, value, message):
    with pytest.raises(DucksealError, match=f'Column "it\'s" has .*{message}'):
        ids(prepared(replicas, f'SELECT {value} AS "it\'s" FROM people', shards=1))


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("SELECT email FROM people", {}, '"email" not found'),
        ("SELEC 1", {}, "has a mistake: syntax error"),
        (f"{IDS}; {IDS}", {}, "must be one SELECT"),
        ("SELECT id, id FROM people", {}, 'several columns named "id"'),
        ("SELECT avg(id) FROM people", {}, "cannot be split"),
        ("SELECT a.id FROM people a JOIN query_table('people') b ON a.id = b.id + 1", {}, "hide which tables"),
        (IDS, {"table": "it's"}, "it's"),
        (IDS, {"identity": "nowhere"}, "same path on each"),
        (IDS, {"revision": 999}, "not yet 999"),
    ],
)
def test_a_mistake_is_found_before_any_task(replicas, query, options, message):
    with pytest.raises(DucksealError, match=message):
        prepared(replicas, query, **options)


@pytest.mark.parametrize("option", [{"shards": 1}, {"check_split": False}])
def test_the_check_of_the_split_can_be_left_out(replicas, option):
    assert prepared(replicas, "SELECT avg(id) FROM people", **option).schema.types == [pa.decimal128(38, 18)]


def test_shards_are_dealt_out_and_cover_the_table_once(replicas):
    read = prepared(replicas, f"{IDS} -- all of them, é\n; -- and no more;")
    before = queries(replicas)
    assert (read.shards, ids(read)) == (2, list(range(300)))
    assert queries(replicas) == [count + 1 for count in before]
    assert ids(prepared(replicas, shards=5)) == list(range(300))


def test_a_read_keeps_the_lowest_revision_until_its_table_is_replaced(replicas):
    def growing(**options):
        return prepared(replicas, "SELECT id FROM growing", table="growing", **options)

    revision = replicas.store("growing", people(10, 10), append=True)
    replicas.members[1].unlock()
    earlier = growing()
    assert (earlier.revision, ids(earlier)) == (revision - 1, list(range(10)))
    assert ids(growing(revision=revision, shards=2)) == list(range(20))
    replicas.unlock()
    assert (ids(earlier), ids(growing())) == (list(range(10)), list(range(20)))

    patient = growing(wait_seconds=86_400)
    replicas.store("growing", people(1), overwrite=True, keep_old=True)
    replicas.members[0].unlock()
    assert (ids(patient), ids(growing())) == (list(range(20)), list(range(20)))
    replicas.unlock()
    with pytest.raises(DucksealError, match="Load the data frame again"):
        ids(patient)
    assert ids(growing()) == [0]


def test_a_task_passes_over_a_locked_replica_and_waits_for_the_last(replicas):
    first, second = replicas.members
    read, patient = prepared(replicas), prepared(replicas, wait_seconds=60)
    try:
        first.lock()
        assert ids(read) == list(range(300))
        second.lock()
        with pytest.raises(DucksealError, match=f"No replica can answer.\n  {first.address}: the server is locked"):
            ids(read)
        owner = threading.Timer(0.3, second.unlock)
        owner.start()
        assert shard_of(patient, 0).num_rows > 0
        owner.join()
    finally:
        replicas.unlock()


def test_a_task_attests_a_replica_that_has_the_owners_certificate(tmp_path):
    with Replicas(tmp_path) as replicas:
        replicas.store("people", people(10))
        replicas.start(1)
        (replica,) = replicas.members
        with Service(replica):
            wait_until(lambda: replica.access("ana").server.is_certified)
            assert ids(prepared(replicas)) == list(range(10))


def test_a_replica_that_fails_attestation_gets_nothing(replicas, capsys):
    other = replicas.another(mrenclave="cd" * 32)
    read = prepared(replicas, among=[other, replicas.members[0]], shards=2)
    assert (read.ready, ids(read)) == ((replicas.members[0].address,), list(range(300)))
    assert f"{other.address} is left out. The server's MRENCLAVE is cdcd" in capsys.readouterr().err
    # Had a task connected, it would have learnt that this one is locked.
    with pytest.raises(DucksealError, match="MRENCLAVE is cdcd"):
        ids(dataclasses.replace(read, ready=(other.address,), options=dataclasses.replace(read.options, replicas=())))


def test_a_task_that_loses_its_replica_after_some_rows_fails(replicas):
    first, _ = replicas.members
    read, batches = prepared(replicas), read_shard(prepared(replicas, ENDLESS), 0)
    next(batches)
    with revived_afterwards(first):
        first.kill()
        with pytest.raises(DucksealError, match=f"{first.address} was lost in the middle of shard 0"):
            for _ in zip(range(100), batches, strict=False):
                pass
        assert ids(read) == list(range(300))


def test_a_task_that_loses_its_replica_before_any_row_goes_to_the_next(replicas):
    first, second = replicas.members
    read = prepared(replicas, "SELECT max(hash(id, n)) AS m FROM range(50000000) t(n), people")
    with revived_afterwards(first), revived_afterwards(second), ThreadPoolExecutor() as pool:
        task = pool.submit(shard_of, read, 0)
        for replica in (first, second):
            try:
                wait_until(lambda at=replica: "max(hash(" in str(running_queries(at)))
            finally:
                replica.kill()
        with pytest.raises(DucksealError, match=f"No replica can answer.\n  {first.address}: .*\n  {second.address}: "):
            task.result()


def test_a_retry_starts_at_another_replica_and_a_reader_may_stop_early(replicas):
    first, second = queries(replicas)
    batches = read_shard(prepared(replicas, ENDLESS), 0, attempt=1)
    assert next(batches).nbytes < 16 << 20
    batches.close()
    assert queries(replicas) == [first, second + 1]


@pytest.mark.parametrize("rows_before", [0, 100_000, 3_000_000])
def test_the_querys_own_error_is_not_tried_elsewhere(replicas, rows_before):
    query = f"SELECT if(n < {rows_before}, n, error('mine')) AS n FROM range(4000000) t(n), (FROM people LIMIT 1)"
    with pytest.raises(DucksealError, match=r"^Invalid Input Error: mine\.$"):
        ids(prepared(replicas, query, shards=1))
