"""Measures datasets in a bucket, on MinIO at the loopback address: `python -m scripts.measure.buckets FOLDER NAME...`.

The names are warm, cold, files and memory. Data are generated in the folder unless they are there; memory needs 35 GB.
"""

import os
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import duckseal
from duckseal.base.sizes import format_size
from duckseal.bench.data import DataCopy, DataFolder
from duckseal.bench.engines import ShellEngine, Tables
from duckseal.bench.placement import plan_for
from duckseal.bench.sweep import Setup
from duckseal.bench.workloads import Tpch
from duckseal.dataset import catalog
from duckseal.dataset.push.run import PushOptions, push
from duckseal.deploy.plan import host
from duckseal.ingest.adopt import adopt
from duckseal.keys.key_file import add_keys
from duckseal.keys.ring import KeyRing
from duckseal.storage.gateway.process import CACHE
from duckseal.storage.locations import BucketUrl, Location
from scripts.loopback.commands import DUCKSEAL
from scripts.loopback.s3_server import BUCKET, Exchange, Minio, Proxy, minio
from scripts.measure.csv_import import cost

SCALE, WARM_ROUNDS, COLD_ROUNDS, DELAY, DAYS = 3, 7, 3, 0.03, 10_000
ROW_GROUP_SIZES = (491_520, 122_880)
QUERIES = Tpch().queries(SCALE)
Q6_COLUMNS = "('l_quantity', 'l_extendedprice', 'l_discount', 'l_shipdate')"
# The second is also where `duckseal sql` spills, given XDG_CACHE_HOME.
LAKE, SPILL, KEYS = BucketUrl("s3", BUCKET), Path("duckseal/spill"), Path("keys.toml")


def tpch(row_group_size: int) -> tuple[DataFolder, Path, BucketUrl]:
    """The same dataset in a folder and in the bucket."""
    store, copy = DataFolder(Path("data"), Tpch()), DataCopy(SCALE, "snappy", row_group_size, "gcm", 128)
    store.generate({copy})
    folder, uploaded = store.folder(copy), LAKE / f"tpch-{row_group_size}"
    if not catalog.is_dataset(folder):
        adopt(folder, KeyRing(store.key_file))
    push(folder, uploaded, KeyRing(store.key_file), PushOptions())
    return store, folder, uploaded


def shell(runtime: str, store: DataFolder, dataset: Location) -> closing[ShellEngine]:
    setup = Setup(sf=SCALE, runtime=runtime, allocator="mimalloc")
    plan = plan_for(setup, host.probe(), [dataset], SPILL.absolute())
    return closing(ShellEngine(setup, plan, Tables(dataset, [], store.key_file, is_dataset=True), store, 600))


@contextmanager
def through_proxy(server: Minio) -> Iterator[Proxy]:
    with Proxy(server.port, keeps_bodies=False) as proxy:
        os.environ.update(server.environment(proxy.server_port))
        yield proxy
    os.environ.update(server.environment())


def empty_cache() -> None:
    shutil.rmtree(SPILL / CACHE, ignore_errors=True)


def warm(_server: Minio) -> None:
    """The two take turns at each query."""
    store, folder, uploaded = tpch(ROW_GROUP_SIZES[0])
    for runtime in ("native", "direct"):
        with shell(runtime, store, folder) as on_disk, shell(runtime, store, uploaded) as in_bucket:
            ratios = {}
            for name, sql in QUERIES.items():
                runs = [[engine.execute(sql, 600) for engine in (on_disk, in_bucket)] for _ in range(WARM_ROUNDS + 1)]
                assert len(runs[0][0][1]) == len(runs[0][1][1])
                disk, bucket = (statistics.median(run[side][0] for run in runs[1:]) for side in (0, 1))
                ratios[name] = bucket / disk
        worst = max(ratios, key=ratios.__getitem__)
        print(
            f"warm, {runtime}: {statistics.geometric_mean(ratios.values()):.2f}x; worst {ratios[worst]:.2f}x, {worst}"
        )


def cold_pass(runtime: str, store: DataFolder, dataset: Location, *, each_query: bool) -> float:
    empty_cache()
    with shell(runtime, store, dataset) as engine:
        seconds = 0.0
        for sql in QUERIES.values():
            if each_query:
                empty_cache()
            seconds += engine.execute(sql, 600)[0]
    return seconds


def cold(server: Minio) -> None:
    for size in ROW_GROUP_SIZES:
        store, folder, uploaded = tpch(size)
        chunks = f"SELECT sum(total_compressed_size) FROM parquet_metadata(?) WHERE path_in_schema IN {Q6_COLUMNS}"
        ((needed,),) = duckseal.connect(store.key_file).execute(chunks, [f"{folder}/lineitem/*.parquet"]).fetchall()
        with through_proxy(server) as proxy:
            empty_cache()
            with shell("direct", store, uploaded) as engine:
                engine.execute(QUERIES["q06"], 600)
            fetched = sum(exchange.received for exchange in proxy.log)
            print(f"row groups of {size}: Q6 fetched {fetched / needed:.3f}x of {format_size(needed)}")
            for runtime, each_query in (("native", False), ("direct", False), ("direct", True)):
                times: dict[float, list[float]] = {0: [], DELAY: []}
                for proxy.delay in [*times] * COLD_ROUNDS:
                    times[proxy.delay].append(cold_pass(runtime, store, uploaded, each_query=each_query))
                none, delayed = map(statistics.median, times.values())
                emptied = "before each query" if each_query else "once"
                print(f"  {runtime}, cache emptied {emptied}: {delayed / none:.2f}x, {delayed:.1f} s to {none:.1f} s")


def day(number: int) -> pa.Table:
    return pa.table({"day": pa.array([number] * 100, pa.int32()).cast(pa.date32()), "n": range(100)})


def files(server: Minio) -> None:
    with through_proxy(server) as proxy:

        def requests(work: Callable[[], object]) -> list[Exchange]:
            proxy.log.clear()
            work()
            return list(proxy.log)

        def report(days: int) -> None:
            source, url = Path(f"days-{days}"), str(LAKE / f"days-{days}")
            source.mkdir(exist_ok=True)
            for number in range(days):
                pq.write_table(day(number), source / f"{number:05}.parquet")
            duckseal.encrypt(source, url, keys=KEYS, key="main", table="t", overwrite=True)

            def query(sql: str) -> list[Exchange]:
                empty_cache()
                return requests(lambda: cost([DUCKSEAL, "sql", "--keys", KEYS, "--dataset", url, "-c", sql]))

            opening = query("DESCRIBE t")
            opened = {each.key for each in query("FROM t WHERE day = '1970-01-06'") if each.key.endswith(".parquet")}
            appending = requests(
                lambda: duckseal.encrypt(day(days), url, keys=KEYS, key="main", table="t", append=True)
            )
            size = format_size(max(each.received for each in opening))
            print(f"{days} files, a catalog of {size}: {len(opening)} requests to open, {len(appending)} to append")
            print(f"  a one-day filter opened {len(opened)}")

        for days in (10, DAYS):
            report(days)


def memory(_server: Minio) -> None:
    rows = "SELECT range AS n, md5(range::VARCHAR) AS text, hash(range) AS h, range % 1000 AS g FROM range(230000000)"
    source = Path("large.parquet")
    if not source.exists():
        duckdb.execute(f"COPY ({rows}) TO '{source}' (FORMAT parquet, ROW_GROUP_SIZE 491520)")
    url = str(LAKE / "large")
    _, peak = cost([DUCKSEAL, "encrypt", source, url, "--keys", KEYS, "--key", "main", "--overwrite"])
    print(f"{source.stat().st_size / 1e9:.1f} GB of Parquet: a peak of {format_size(peak)}")
    cost([DUCKSEAL, "drop", url, "large", "--keys", KEYS])


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    os.environ["XDG_CACHE_HOME"] = str(Path.cwd())
    if not KEYS.exists():
        add_keys(KEYS, ["main"])
    with minio(Path("minio").absolute()) as server:
        os.environ.update(server.environment())
        for name in names:
            {"warm": warm, "cold": cold, "files": files, "memory": memory}[name](server)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
