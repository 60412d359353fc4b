"""Roles share a server's threads and memory, and cost little while they are idle."""

import contextlib
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import psycopg
import pytest

from duckseal.deploy.run import usage
from tests.harness import views
from tests.harness.datasets import store
from tests.harness.servers import deploy
from tests.harness.stores import is_on_parquet, settled
from tests.harness.waiting import wait_until

NAMES = [f"study{number}" for number in range(6)]
ROLES = "".join(f'[roles.{name}]\ntables = ["orders"]\nviews.north = "{views.NORTH}"\n' for name in NAMES)
# It has many tasks, and outlasts every test.
ENDLESS = "SELECT sum(hash(a.id, b.n)) FROM many a, range(1000000) b(n)"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("sharing")):
        views.store_dataset()
        deployment = views.deploy_with(ROLES, settings="max_connections = 10")
        deployment.choose_resident()
    with deployment.running():
        views.unlock(deployment)
        yield deployment


def ticks_by_thread(server):
    stats = {task.name: (task / "stat").read_text() for task in Path(f"/proc/{server.pid}/task").iterdir()}
    return {thread: int(stat.rpartition(")")[2].split()[11]) for thread, stat in stats.items()}


def shares_of_threads(server):
    """Of the CPU time that the server gets next, for each thread that gets any. The largest first."""
    before = ticks_by_thread(server)
    wait_until(lambda: sum(ticks_by_thread(server).values()) > sum(before.values()) + os.sysconf("SC_CLK_TCK"))
    used = [ticks - before.get(thread, 0) for thread, ticks in ticks_by_thread(server).items()]
    return sorted((each / sum(used) for each in used if each > sum(used) / 50), reverse=True)


@contextlib.contextmanager
def busy(server, user):
    with server.connect(user) as connection, ThreadPoolExecutor(1) as pool:
        connection.execute("CREATE TEMP TABLE many AS SELECT range AS id FROM range(1000000)")
        running = pool.submit(connection.execute, ENDLESS)
        time.sleep(0.2)
        try:
            yield
        finally:
            connection.cancel()
            assert isinstance(running.exception(), psycopg.errors.QueryCanceled)


def test_busy_roles_divide_the_threads(server):
    with busy(server, "study0"):
        assert len(shares_of_threads(server)) == 2
        with busy(server, "study1"):
            assert len(shares_of_threads(server)) == 2  # The worker has left, as each has its connection's.
        assert len(shares_of_threads(server)) == 2


@pytest.mark.only_in("memory")
def test_a_role_gains_no_cpu_time_by_more_connections(server):
    """It needs the machine to itself, since a connection waits only so long for its turn."""
    with busy(server, "study0"), busy(server, "study1"), busy(server, "study1"), busy(server, "study1"):
        lone, *taking_turns = shares_of_threads(server)
        assert (len(taking_turns), lone > 1.5 * max(taking_turns)) == (3, True)


def test_a_lone_role_has_the_memory_until_another_needs_it(server):
    """Of about 870 MiB, 250 are held back. A list cannot be spilled."""
    large = "SELECT len(list(range)) FROM range(20000000)"
    with server.connect("study0") as first, server.connect("study1") as second:
        assert first.execute(large).fetchall() == [(20_000_000,)]
        first.execute("CREATE TEMP TABLE kept AS SELECT hash(range) AS a FROM range(4000000)")
        assert second.execute(large).fetchall() == [(20_000_000,)]
        with busy(server, "study2"), pytest.raises(psycopg.errors.OutOfMemory):
            second.execute("SELECT len(list(range)) FROM range(60000000)")
        assert first.execute("SELECT count(a) FROM kept").fetchall() == [(4_000_000,)]


def test_even_the_only_role_leaves_a_quarter_of_the_memory_for_the_heaps_holes(tmp_path):
    most = {}
    for roles in (1, 3):
        (tmp_path / str(roles)).mkdir()
        with contextlib.chdir(tmp_path / str(roles)):
            views.store_dataset()
            server = views.deploy_with('[roles.only]\ntables = ["*"]', settings=f"max_roles = {roles}")
        with server.running():
            views.unlock(server)
            with server.connect("only") as only, pytest.raises(psycopg.errors.OutOfMemory) as refusal:
                only.execute("SELECT len(list(range)) FROM range(300000000)")
        most[roles] = float(re.search(r"/([\d.]+) MiB used", str(refusal.value))[1])
    assert 0.6 < most[3] / most[1] <= 0.75


def test_more_roles_than_max_roles_follow_changes_whether_or_not_they_are_in_use(server, monkeypatch):
    monkeypatch.chdir(server.folder)
    threads = len(ticks_by_thread(server))
    counts = "SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM north)"
    with server.connect(NAMES[0]) as staying:
        for name in NAMES:
            with server.connect(name) as connection:
                assert connection.execute(counts).fetchall() == [(95, 50)]
        store(views.orders().slice(0, 5), table="orders", append=True)
        store(views.customers(range(100, 104)), table="customers", append=True)
        views.unlock(server)
        assert len(settled(server)) == len(NAMES)
        assert staying.execute(counts).fetchall() == [(100, 52)]
    with contextlib.ExitStack() as stack:
        for connection in [stack.enter_context(server.connect(name)) for name in NAMES]:
            assert (connection.execute(counts).fetchall(), is_on_parquet(connection, "orders")) == ([(100, 52)], False)
        assert len(ticks_by_thread(server)) == threads


def test_roles_that_are_absent_do_not_keep_every_connection(server):
    with contextlib.ExitStack() as stack:
        own = [stack.enter_context(server.connect(NAMES[0])) for _ in range(7)]
        own.append(stack.enter_context(server.connect(NAMES[1])))
        assert [connection.execute("SELECT 1").fetchone() for connection in own] == [(1,)] * 8


@pytest.mark.only_in("slow")
def test_idle_threads_keep_no_memory(tmp_path):
    """Workers free what a connection's thread has allocated."""
    query = "SELECT count(*) FROM (SELECT DISTINCT repeat(md5(n::VARCHAR), 3) || r FROM t, range(4) q(r))"
    with deploy(tmp_path, "native").running() as server:
        store(duckdb.sql("SELECT range AS n FROM range(250000)"))
        server.unlock()
        connections, sizes = [server.connect("hr") for _ in range(30)], []
        for connection in connections:
            assert connection.execute(query).fetchall() == [(1_000_000,)]
            sizes.append(usage.of_process(server.pid).resident_memory)
        assert sizes[-1] - sizes[5] < 150 << 20
