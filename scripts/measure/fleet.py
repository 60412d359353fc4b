"""Times replicas of one core each behind HAProxy: `python -m scripts.measure.fleet RUNTIME DATA_FOLDER`.

It measures the throughput of one and of two, how soon a killed one answers again, and what an idle one costs the owner.
TPC-H SF1 is generated in the folder unless it is there.
"""

import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from duckseal.bench.data import DataCopy, DataFolder
from duckseal.bench.workloads import Tpch
from duckseal.deploy.run import usage
from scripts.loopback.commands import play
from scripts.loopback.replicas import LoopbackFleet, wait_until

USER = "analyst1"
SCALE, ROUNDS, KILLS, IDLE_SECONDS = 1, 7, 10, 30
MADE_UP_MRENCLAVE = "00" * 32


def deploy(runtime: str, data: Path) -> None:
    store, copy = DataFolder(data, Tpch()), DataCopy(SCALE, "snappy", 122_880, "gcm", 128)
    store.generate({copy})
    dataset, keys = str(store.folder(copy)), str(store.key_file)
    play("owner", "adopt", dataset, "--keys", keys, "--overwrite")
    play("owner", "owner", "init", "--dataset", dataset, "--keys", keys)
    play("operator", "init", "--kind", "server", "--data", dataset, "--owner", "owner/owner.crt")
    text = Path("duckseal.toml").read_text()
    for name, value in (("memory", '"4G"'), ("threads", "1"), ("max_roles", "1"), ("numa_node", "0")):
        text = text.replace(f'{name} = "auto"', f"{name} = {value}")
    Path("duckseal.toml").write_text(text)
    if runtime == "native":
        play("owner", "owner", "expect", "--mrenclave", MADE_UP_MRENCLAVE)
    else:
        play("operator", "build")
        play("owner", "owner", "expect", "--lock", "deployment/duckseal.lock")
    play("owner", "owner", "add-user", USER, "--role", "analyst")


def throughput(conninfos: list[str]) -> float:
    """Queries a second, while a client for each string runs TPC-H's 22 queries."""
    queries = list(Tpch().queries(SCALE).values())
    connections = [psycopg.connect(conninfo, autocommit=True) for conninfo in conninfos]

    def run(connection: psycopg.Connection[object]) -> None:
        with connection:
            for sql in queries:
                connection.execute(sql).fetchall()

    start = time.perf_counter()
    with ThreadPoolExecutor(len(connections)) as pool:
        list(pool.map(run, connections))
    return len(connections) * len(queries) / (time.perf_counter() - start)


def cpu_seconds(pid: int) -> float:
    used = usage.of_process(pid)
    assert used is not None
    return used.cpu_seconds


def measure_throughput(fleet: LoopbackFleet) -> None:
    """One replica is asked directly, with one client and with as many as two get, and its better figure counts."""
    first, second = (fleet.conninfo(USER, address) for address in fleet.replicas.values())
    cases = {
        "one replica, 1 client": [first],
        "one replica, 2 clients": [first, first],
        "two replicas, a client each": [first, second],
        "two behind HAProxy, 2 clients": [fleet.conninfo(USER)] * 2,
    }
    rounds = [[throughput(case) for case in cases.values()] for _ in range(ROUNDS + 1)][1:]
    medians = [statistics.median(figures) for figures in zip(*rounds, strict=True)]
    for label, median, figures in zip(cases, medians, zip(*rounds, strict=True), strict=True):
        print(f"{label}: {median:.2f} queries/s (from {min(figures):.2f} to {max(figures):.2f})")
    print(f"two behind HAProxy against one: {medians[-1] / max(medians[:2]):.2f}x")


def measure_service(fleet: LoopbackFleet) -> None:
    pid = fleet.processes["service"].pid
    before = cpu_seconds(pid)
    time.sleep(IDLE_SECONDS)
    print(f"the owner's service, idle: {(cpu_seconds(pid) - before) / IDLE_SECONDS:.2%} of a core")
    seconds = [fleet.kill("r1", USER) for _ in range(KILLS)]
    print(f"from a kill to an answer: median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s")


def main(runtime: str, data: Path) -> None:
    deploy(runtime, data)
    with LoopbackFleet(runtime, MADE_UP_MRENCLAVE, 2) as fleet:
        play("operator", "fleet", fleet.target)
        for name in fleet.replicas:
            fleet.start_replica(name)
        fleet.start_service()
        for address in fleet.replicas.values():
            wait_until(lambda: fleet.answers(USER, address), address)  # noqa: B023
        fleet.start_balancer()
        fleet.await_all(USER)
        cpus = {name: sorted(os.sched_getaffinity(fleet.server_pid(name))) for name in fleet.replicas}
        print(f"\nruntime {runtime}, CPUs {cpus}", flush=True)
        measure_throughput(fleet)
        measure_service(fleet)


if __name__ == "__main__":
    data_folder = Path(sys.argv[2]).absolute()
    with tempfile.TemporaryDirectory(prefix="duckseal-") as folder:
        os.chdir(folder)
        main(sys.argv[1], data_folder)
