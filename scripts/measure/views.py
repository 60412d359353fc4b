"""Measures views and approved queries: `python -m scripts.measure.views FOLDER RUNTIME NAME...`.

The names are queries, large and calls. Data are generated in the folder unless they are there.
"""

import os
import re
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb
import psycopg

import duckseal
from duckseal.base.sizes import GIB, format_size
from duckseal.bench.data import DataCopy, DataFolder
from duckseal.bench.engines import Tables
from duckseal.bench.served import ServerEngine
from duckseal.bench.sweep import Setup
from duckseal.bench.workloads import Tpch
from duckseal.dataset import catalog
from duckseal.deploy.plan import host
from duckseal.ingest.adopt import adopt
from duckseal.keys.key_file import add_keys
from duckseal.keys.ring import KeyRing
from duckseal.owner import unlocking
from duckseal.owner.unlocking import require_no_problem

SCALE, ROUNDS, LARGE_ROWS = 1, 5, 100_000_000
LARGE_VIEW = "SELECT pseudonym(customer) AS customer, id, day, amount FROM sales WHERE id % 11 > 0"


@contextmanager
def server(runtime: str, dataset: Path, keys: Path, **options: Any) -> Iterator[ServerEngine]:
    setup = Setup(sf=SCALE, runtime=runtime, allocator="mimalloc", kind="server", **options)
    tables = Tables(dataset.absolute(), [], keys.absolute(), is_dataset=True)
    Path("spill").mkdir(exist_ok=True)
    with closing(ServerEngine(setup, host.probe(), tables, Path("spill").absolute(), 600)) as engine:
        yield engine


def grant(engine: ServerEngine, added: str) -> psycopg.Connection[Any]:
    """Returns a connection once the role has that in place of its tables."""
    engine.connections[0].close()
    policy = engine.owner.folder / "policy.toml"
    text = policy.read_text().replace("hide_beneath_views = true", "hide_beneath_views = false")
    policy.write_text(text.replace('tables = ["*"]', added))
    require_no_problem(engine.owner.await_views(unlocking.unlock(engine.owner, engine.address, engine.trust).server))
    return engine.cleanup.enter_context(engine.access.connect(autocommit=True))


def seconds_of(connection: psycopg.Connection[Any], sql: str) -> float:
    start = time.perf_counter()
    connection.execute(sql.encode(), prepare=False)
    return time.perf_counter() - start


def tpch() -> tuple[Path, Path]:
    store, copy = DataFolder(Path("data"), Tpch()), DataCopy(SCALE, "snappy", 491_520, "gcm", 128)
    store.generate({copy})
    if not catalog.is_dataset(store.folder(copy)):
        adopt(store.folder(copy), KeyRing(store.key_file))
    return store.folder(copy), store.key_file


def queries(runtime: str) -> None:
    """Two servers take turns: one has TPC-H's tables resident, and the other a view of all of each."""
    dataset, keys = tpch()
    views = "\n".join(f'views.{name} = "FROM {name}"' for name in catalog.load(dataset, KeyRing(keys))[0].tables)
    with server(runtime, dataset, keys, resident=True) as resident, server(runtime, dataset, keys) as other:
        connections, ratios = (resident.connections[0], grant(other, views)), {}
        for name, sql in Tpch().queries(SCALE).items():
            runs = [[seconds_of(connection, sql) for connection in connections] for _ in range(ROUNDS + 1)][1:]
            ratios[name] = statistics.median(run[1] for run in runs) / statistics.median(run[0] for run in runs)
    worst = max(ratios, key=ratios.__getitem__)
    print(f"views against resident: {statistics.geometric_mean(ratios.values()):.2f}x; {worst} {ratios[worst]:.2f}x")


def large(runtime: str) -> None:
    dataset, keys = Path("large"), Path("large.toml")
    if not catalog.is_dataset(dataset):
        add_keys(keys, ["main"])
        columns = "range AS id, hash(id) % 5000000 AS customer, DATE '2020-01-01' + (id // 50000)::INTEGER AS day"
        rows = f"SELECT {columns}, hash(id, 1) % 10000 AS amount FROM range({LARGE_ROWS * 11 // 10})"
        duckseal.encrypt(duckdb.sql(rows), dataset, keys=keys, key="main", table="sales")
    with server(runtime, dataset, keys, enclave_size=2 * GIB) as engine:
        start = time.perf_counter()
        connection = grant(engine, f'views.masked = "{LARGE_VIEW}"')
        seconds = time.perf_counter() - start
        ((count, limit),) = connection.execute("SELECT count(*), current_setting('memory_limit') FROM masked")
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{engine.pids[0]}/status").read_text())[0]
        size = engine.owner.health(engine.address, engine.trust).views[0].bytes
    print(f"{count:,} rows in {seconds:.0f} s, a store of {format_size(size)}")
    print(f"  the role has {limit}, and the whole process's peak was {format_size(int(peak) * 1024)}")


def calls(runtime: str) -> None:
    sql = Tpch().queries(SCALE)["q06"]
    with server(runtime, *tpch()) as engine:
        added = f'tables = ["lineitem"]\nqueries.q6.sql = """{sql}"""\nqueries.one.sql = "SELECT 1 AS n"'
        connection = grant(engine, added)
        for name, text in (("Q6", sql), ("Q6 as a call", "FROM q6()"), ("SELECT 1 as a call", "FROM one()")):
            print(f"{name}: {statistics.median(seconds_of(connection, text) for _ in range(21)) * 1000:.0f} ms")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    for wanted in sys.argv[3:]:
        {"queries": queries, "large": large, "calls": calls}[wanted](sys.argv[2])
