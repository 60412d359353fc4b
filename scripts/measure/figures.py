"""Repeats the figures in docs/performance.md that are not sweeps: `python -m scripts.measure.figures FOLDER NAME...`.

FOLDER is a benchmark folder, such as duckseal-bench. TPC-H SF1 is generated there if need be.
"""

import os
import random
import statistics
import struct
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from pyarrow.parquet import encryption

import duckseal
from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.base.sizes import GIB, MIB, format_size
from duckseal.base.text_tables import counted
from duckseal.bench import answers, observe, roles, twins
from duckseal.bench.data import DataCopy, DataFolder
from duckseal.bench.engines import Failure, ShellEngine, Tables
from duckseal.bench.placement import plan_for
from duckseal.bench.served import ServerEngine
from duckseal.bench.sweep import Setup
from duckseal.bench.workloads import Tpch
from duckseal.deploy.plan import allocators, host, runtimes

# The other measurements take turns in the same way.
interleaved = twins.interleaved


def print_ratio(label: str, seconds: dict[str, float]) -> None:
    (base, a), (other, b) = seconds.items()
    print(f"{label}: {base} {a:.3f} s, {other} {b:.3f} s, ratio {b / a:.2f}")


class Measurements:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.data_folder, self.scratch, self.host = DataFolder(folder / "data", Tpch()), scratch, host.probe()
        self.runtime = runtimes.choose("auto", self.host)
        self.data_folder.generate({DataCopy.for_setup(Setup()), DataCopy.for_setup(Setup(encryption="none"))})
        self.tables = Tables(
            self.data_folder.folder(DataCopy.for_setup(Setup())), list(Tpch().parts(1)), self.data_folder.key_file
        )

    def decryption(self) -> None:
        """The time that encryption adds to a one-thread scan of uncompressed pages."""
        values = duckdb.table_function("range", [64 * MIB]).select("hash(range)::DOUBLE AS v").to_arrow_table()
        layout = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        twins.write(values, self.scratch, "big", self.data_folder.secret(128), **layout)
        con = duckseal.connect(self.data_folder.key_file, config={"threads": 1, "async_threads": 0})
        query = "SELECT sum(v) FROM read_parquet(?)"

        def scan(kind: str) -> object:
            return con.execute(query, [f"{self.scratch}/{kind}/big"]).fetchall()

        size = (self.scratch / "plain/big").stat().st_size
        seconds = interleaved({kind: partial(scan, kind) for kind in ("plain", "sealed")}, 61)
        print(f"decryption: {size / (seconds['sealed'] - seconds['plain']) / 1e9:.1f} GB/s")

    def small_files(self) -> None:
        twins.write_small_files(self.data_folder, self.scratch, twins.SMALL_FILES)
        for label, is_first in (("first query", True), ("again", False)):
            seconds = twins.scan_small_files(self.data_folder, self.scratch, is_first=is_first)
            print_ratio(f"{twins.SMALL_FILES:,} small files, {label}", seconds)

    def busy_roles(self) -> None:
        """At SF3, or at the scale factor in DUCKSEAL_MEASURE_SF."""
        sf = float(os.environ.get("DUCKSEAL_MEASURE_SF") or 3)
        for number, role in enumerate(roles.busy(self.data_folder, self.scratch, self.runtime, sf, rounds=3), 1):
            print(
                f"busy role {number} of 2, {self.runtime}, SF{sf:g}: {role.slowdown:.2f}x of alone as a geometric "
                f"mean; a pass takes {role.seconds_alone:.2f} s alone and {role.seconds_together:.2f} s together"
            )

    def idle_roles(self) -> None:
        for count in (1, roles.MANY):
            memory = roles.idle(self.data_folder, self.scratch, self.runtime, 1, count)
            print(
                f"{counted(count, 'idle role')}, {memory.runtime}: {format_size(memory.unlocked)} after the unlock, "
                f"{format_size(memory.settled)} when settled; after a query by each {format_size(memory.used)}, "
                f"{format_size(memory.used_and_settled)} when settled"
            )

    def encrypt(self) -> None:
        """Both sides sync their output. DUCKSEAL_MEASURE_TABLE names a larger folder of plain Parquet."""
        plain = self.data_folder.folder(DataCopy.for_setup(Setup(encryption="none"))) / "lineitem"
        source = Path(os.environ.get("DUCKSEAL_MEASURE_TABLE") or plain)
        size = sum(path.stat().st_size for path in source.rglob("*.parquet"))
        command = [sys.executable, "-m", "duckseal", "encrypt", str(source), str(self.scratch / "set")]
        command += ["--keys", str(self.data_folder.key_file), "--key", "k128"]
        start = time.perf_counter()
        peak = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)[2].ru_maxrss * 1024
        ours = size / (time.perf_counter() - start)
        first = next(source.rglob("*.parquet"))
        start = time.perf_counter()
        pq.write_table(
            pq.read_table(first),
            self.scratch / "arrow",
            encryption_properties=encryption.create_encryption_properties(self.data_folder.secret(128)),
        )
        durable.sync(self.scratch / "arrow")
        theirs = first.stat().st_size / (time.perf_counter() - start)
        print(
            f"encrypt {format_size(size)}: {ours / 1e6:.0f} MB/s in {format_size(peak)}; "
            f"pyarrow, one file: {theirs / 1e6:.0f} MB/s; {ours / theirs:.1f}x"
        )

    def _shell(self, setup: Setup) -> ShellEngine:
        plan = plan_for(setup, self.host, [self.data_folder.root], self.scratch)
        return ShellEngine(
            setup, plan, self.tables if not setup.is_stock else Tables(self.scratch, [], None), self.data_folder, 600
        )

    def spill(self) -> None:
        sql = (
            "SELECT count(*), max(n) FROM (SELECT hash(range), hash(range, 1), "
            "count(*) AS n FROM range(30000000) GROUP BY ALL);"
        )
        stock = self._shell(Setup(encryption="none", allocator="stock", memory_limit=300 * MIB))
        for runtime in dict.fromkeys(["native", self.runtime]):
            ours = self._shell(Setup(runtime=runtime, allocator=allocators.DEFAULT, memory_limit=300 * MIB))
            seconds = interleaved(
                {"stock": partial(stock.execute, sql, 600), runtime: partial(ours.execute, sql, 600)}, 3
            )
            print_ratio(f"spilling {format_size(ours.counters()['bytes_spilled'] / 4)}", seconds)
            ours.close()
        stock.close()

    def budget(self) -> None:
        """Five passes of TPC-H in a 1 GiB enclave, whose size the address space limit stands in for."""
        for allocator in allocators.NAMES:
            setup = Setup(runtime="direct", allocator=allocator, enclave_size=GIB, threads=2)
            engine, passes, threads = self._shell(setup), [], 0
            for _ in range(5):
                results = {name: engine.execute(sql, 600) for name, sql in Tpch().queries(1).items()}
                assert not any(
                    answers.difference(Tpch().reference(name, 1) or [], rows) for name, (_, rows) in results.items()
                )
                passes.append(sum(seconds for seconds, _ in results.values()))
                threads = max(threads, observe.status_of(engine.pids[0])["threads"])
            peak = observe.status_of(engine.pids[0])["peak_address_space"]
            errors = []
            for sql in (
                "SELECT len(list(md5(range::VARCHAR))) FROM range(100000000);",
                "SELECT len(range(1000000000));",
            ):
                try:
                    engine.execute(sql, 600)
                except Failure as failure:
                    errors.append(str(failure).partition(":")[0])
            alive = engine.execute("SELECT count(*) FROM nation;", 60)[1] == [["25"]]
            planned = plan_for(setup, self.host, [], self.scratch).max_threads
            print(
                f"budget, {allocator}: {format_size(peak)}, {threads} of {planned} threads, "
                f"passes {[round(s, 2) for s in passes]}, {errors}, alive: {alive}"
            )
            engine.close()

    def _server(self, streams: int) -> ServerEngine:
        setup = Setup(
            runtime=self.runtime, allocator=allocators.DEFAULT, kind="server", streams=streams, enclave_size=4 * GIB
        )
        return ServerEngine(setup, self.host, self.tables, self.scratch, 20)

    def server(self) -> None:
        engine = self._server(1)
        times = [engine.execute("SELECT 1", 60)[0] for _ in range(3000)]
        before, start = observe.status_of(engine.pids[0])["peak_memory"], time.perf_counter()
        rows = sum(
            1
            for _ in engine.connections[0]
            .cursor()
            .stream("SELECT range, md5(range::VARCHAR) FROM range(10000000)", size=10_000)
        )
        grown = observe.status_of(engine.pids[0])["peak_memory"] - before
        print(
            f"server, {self.runtime}: SELECT 1 in {statistics.median(times) * 1000:.2f} ms; {rows:,} rows in "
            f"{time.perf_counter() - start:.1f} s, peak memory grew by {format_size(grown)}"
        )
        engine.close()

    def lock(self) -> None:
        """The owner's command from start to exit, while two queries that ignore interrupts keep the CPUs busy."""
        stuck = b"SELECT repeat('a', 3000000 + n_nationkey) LIKE '%' || repeat('a_', 700000) || 'b' FROM nation"
        for action in ("lock", "unlock"):
            engine = self._server(2)
            engine.owner.expect(engine.trust)
            for connection in engine.connections:
                connection.pgconn.send_query(stuck)
            time.sleep(1)
            policy = engine.owner.folder / "policy.toml"
            policy.write_text(policy.read_text().partition("[users.benchmark]")[0])
            command = [sys.executable, "-m", "duckseal", "owner", action, engine.address]
            command += ["--folder", str(engine.owner.folder), *(["--allow-unattested"] * (self.runtime != "sgx"))]
            start = time.perf_counter()
            subprocess.run(command, capture_output=True, check=True)
            what = "a lock" if action == "lock" else "a removal"
            print(f"lock, {self.runtime}: {what} in {time.perf_counter() - start:.1f} s")
            for connection in engine.connections:
                connection.close()
            engine.close()

    def stress(self) -> None:
        """56 clients that check their answers and 8 that misbehave, for five minutes."""
        engine, counts, deadline = self._server(64), Counter[str](), time.monotonic() + 300
        for connection in engine.connections[56:]:
            connection.close()
        queries = {name: sql for name, sql in Tpch().queries(1).items() if name in ("q02", "q06", "q11", "q16", "q22")}

        def behave(stream: int) -> None:
            while time.monotonic() < deadline:
                name = random.choice(list(queries))
                try:
                    wrong = answers.difference(
                        Tpch().reference(name, 1) or [], engine.execute(queries[name], 600, stream)[1]
                    )
                    counts["wrong" if wrong else "right"] += 1
                except Failure as failure:
                    counts[str(failure)[:40]] += 1
                    time.sleep(1)

        def misbehave() -> None:
            endless = b"SELECT md5(range::VARCHAR) FROM range(10000000000)\0"
            access = engine.access
            while time.monotonic() < deadline:
                kind = random.choice(["stall", "vanish", "garbage"])
                with (
                    suppress(DucksealError),
                    access.server.session(access.identity / "user.crt", access.identity / "user.key", {}) as tls,
                ):
                    tls.sendall(
                        random.randbytes(64)
                        if kind == "garbage"
                        else b"Q" + struct.pack("!I", len(endless) + 4) + endless
                    )
                    tls.recv(1000)
                    time.sleep(25 if kind == "stall" else 0.5)
                    counts[kind] += 1
                time.sleep(0.2)

        clients = [threading.Thread(target=behave, args=[n]) for n in range(56)] + [
            threading.Thread(target=misbehave) for _ in range(8)
        ]
        for client in clients:
            client.start()
        peaks = []
        for _ in range(5):
            time.sleep(60)
            peaks.append(format_size(observe.status_of(engine.pids[0])["peak_memory"]))
        for client in clients:
            client.join()
        print(f"stress, {self.runtime}: {dict(counts)}; peak memory after each minute: {peaks}")
        engine.close()


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(exist_ok=True)
    for name in names:
        with durable.staging_folder(folder) as scratch:
            getattr(Measurements(folder, scratch), name)()
        sys.stdout.flush()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
