"""Times PostgreSQL's clients against some servers in turn: `python -m scripts.measure.clients TABLE URL...`.

Each server needs the table, and a URL that needs no password.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import adbc_driver_postgresql.dbapi as adbc
import psycopg

from duckseal.base.quoting import sql_name


def report(label: str, tasks: list[Callable[[], object]], repeats: int) -> None:
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(repeats + 1):
        for task, seconds in zip(tasks, times, strict=True):
            start = time.perf_counter()
            task()
            seconds.append(time.perf_counter() - start)
    print(f"{label}, median ms:", *(f"{statistics.median(seconds[1:]) * 1000:.3f}" for seconds in times))


def connect(url: str) -> None:
    psycopg.connect(url).close()


def copy(url: str, table: str) -> int:
    with adbc.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {sql_name(table)}")
        return sum(batch.num_rows for batch in cursor.fetch_record_batch())


def main(table: str, urls: list[str]) -> None:
    report("connecting", [partial(connect, url) for url in urls], 200)
    connections = [psycopg.connect(url, autocommit=True, prepare_threshold=None) for url in urls]
    report("SELECT 1", [partial(connection.execute, "SELECT 1") for connection in connections], 2000)
    report("binary COPY to ADBC", [partial(copy, url, table) for url in urls], 3)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
