"""32 clients behind HAProxy, while replicas are killed, data are appended and the owner's service restarts."""

import itertools
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pyarrow as pa
import pytest

from tests.deploy.balancer import Balanced
from tests.harness.datasets import store
from tests.harness.options import FLEET_SECONDS
from tests.harness.owner_service import Service, connect, connect_once_ready, set_lease
from tests.harness.queries import one
from tests.harness.servers import deploy
from tests.harness.waiting import wait_until

pytestmark = [pytest.mark.any_storage, pytest.mark.any_runtime, pytest.mark.also_in("fleet")]
# `make test-fleet` runs it for five minutes.
CLIENTS, BATCH = 32, 100
TOTALS = "SELECT count(*), sum(n), sum(n * n) FROM numbers"
# It tells the runs of the replicas apart.
RUN = "SELECT pg_postmaster_start_time()"


class Load:
    """The table always holds the numbers from 0 up to a multiple of BATCH, so any answer can be checked."""

    def __init__(self, server, fleet):
        self.server, self.fleet = server, fleet
        self.is_over = threading.Event()
        # Those that every replica is known to have, and those that the owner has begun to store.
        self.rows_everywhere = self.rows_at_most = BATCH
        self.killed, self.kills_begun, self.kills_ended = set(), 0, 0

    def check(self, connection, least):
        least = max(least, self.rows_everywhere)
        count, *sums = connection.execute(TOTALS).fetchone()
        assert count % BATCH == 0
        assert least <= count <= self.rows_at_most
        assert sums == [count * (count - 1) // 2, count * (count - 1) * (2 * count - 1) // 6]
        return count

    def session(self, dice, tally):
        kills_before, run, count = self.kills_ended, None, 0
        try:
            with connect(self.server, "ana", self.fleet.address) as connection:
                run = one(connection, RUN)
                tally["sessions"] += 1
                for _ in range(dice.randrange(1, 60)):
                    with connection.transaction():
                        count = self.check(connection, count)
                        assert one(connection, "SELECT max(n) + 1 FROM numbers WHERE n >= %s", 0) == count
                    count = self.check(connection, count)
                    tally["answers"] += 3
        except psycopg.OperationalError:
            if run is None and self.kills_begun > kills_before:
                tally["lost while connecting"] += 1
            elif run in self.killed:
                tally["lost on a killed replica"] += 1
            else:
                raise

    def client(self, seed):
        dice, tally = random.Random(seed), Counter()
        try:
            while not self.is_over.is_set():
                self.session(dice, tally)
        finally:
            self.is_over.set()
        return tally

    def ask(self, replica, sql):
        with connect_once_ready(self.server, "hr", replica.address) as connection:
            return one(connection, sql)

    def append(self):
        first = self.rows_at_most
        self.rows_at_most += BATCH
        store(pa.table({"n": range(first, first + BATCH)}), table="numbers", append=True)

    def kill(self, replica):
        self.killed.add(self.ask(replica, RUN))
        self.kills_begun += 1
        starts = replica.starts
        replica.kill()
        replica.await_start(starts + 1)
        self.kills_ended += 1

    def settle(self):
        for replica in self.fleet.replicas:
            wait_until(lambda: self.ask(replica, "SELECT count(*) FROM numbers") == self.rows_at_most)  # noqa: B023
        self.rows_everywhere = self.rows_at_most
        self.fleet.await_routed(0, 1, 2)


@pytest.mark.needs("haproxy")
@pytest.mark.only_in("slow")
def test_no_answer_is_wrong_and_only_those_on_a_killed_replica_fail(tmp_path, runtime):
    server = deploy(tmp_path, runtime)
    store(pa.table({"n": range(BATCH)}), table="numbers")
    server.edit_policy('tables = ["people"]', 'tables = ["people", "numbers"]')
    set_lease(server, seconds=60, statements=20000)
    with (
        Balanced(server, 3) as fleet,
        Service(server, *fleet.addresses) as service,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        load, deadline, restarts = Load(server, fleet), time.monotonic() + FLEET_SECONDS, 0
        load.settle()
        clients = [pool.submit(load.client, seed) for seed in range(CLIENTS)]
        try:
            for turn in itertools.count():
                load.append()
                if is_restarted := turn % 2 == 0:
                    service.stop(signal.SIGKILL if turn % 4 == 0 else signal.SIGTERM)
                    assert "ALARM" not in service.log
                load.kill(fleet.replicas[turn % 3])
                load.append()
                if is_restarted:
                    service.start()
                    restarts += 1
                load.settle()
                if load.is_over.wait(1) or (turn > 0 and time.monotonic() > deadline):
                    break
        finally:
            load.is_over.set()
            tally = sum((client.result() for client in clients), Counter())
    print(f"{len(load.killed)} kills, {load.rows_at_most // BATCH - 1} appends, {restarts} restarts: {dict(tally)}")
    assert tally["answers"] > 0
    assert tally["lost on a killed replica"] > 0
