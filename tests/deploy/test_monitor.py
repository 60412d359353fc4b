"""/live, /ready and /metrics, which the launcher serves from what any process on the host can find out."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.harness.commands import ok, refused
from tests.harness.network import free_port
from tests.harness.replicas import Replica
from tests.harness.servers import RUNTIMES, deploy
from tests.harness.waiting import wait_until

pytestmark = [pytest.mark.any_storage, pytest.mark.any_runtime]
# For what does not depend on the runtime.
natively = pytest.mark.parametrize("server", ["native"], indirect=True)
# Each comes from the plan, the launcher, the host's kernel, or the answer that pg_isready gets. Before adding one,
# make sure that the host could see it without the enclave's help.
METRICS = {
    *("info", "memory_size_bytes", "max_connections", "restarts_total", "up", "ready"),
    *("audit_log_bytes", "audit_free_bytes", "spill_free_bytes", "spill_bytes"),
    *("cpu_seconds_total", "resident_memory_bytes", "threads", "connections", "read_bytes_total"),
}


@pytest.fixture(scope="module", params=RUNTIMES)
def server(request, tmp_path_factory):
    deployment = deploy(
        tmp_path_factory.mktemp("monitored"), request.param, "max_connections = 100"
    )  # It spills early.
    server = Replica(deployment, "only", deployment.address, f"127.0.0.1:{free_port()}")
    server.arguments = ["--monitor", server.monitor]
    with server.running():
        yield server


def figures(server):
    status, text = server.get("/metrics")
    assert status == 200
    lines = [line.removeprefix("duckseal_").split() for line in text.splitlines() if not line.startswith("#")]
    return {series: float(value) for series, value in lines}


def health(server):
    now = figures(server)
    return server.get("/live")[0], server.get("/ready")[0], now["up"], now["ready"]


def test_a_locked_server_is_alive_and_not_ready(server):
    server.unlock()
    assert health(server) == (200, 200, 1, 1)
    starts = server.starts
    server.lock()
    server.await_start(starts + 1)
    assert health(server) == (200, 503, 1, 0)
    assert "locked" in server.get("/ready")[1]
    assert server.get("/other") == (404, "Ask for /live, /ready or /metrics.\n")


@natively
def test_a_server_that_hangs_is_not_alive(server):
    os.kill(server.pid, signal.SIGSTOP)
    try:
        assert server.get("/live") == (503, "not answering\n")
    finally:
        os.kill(server.pid, signal.SIGCONT)


@natively
def test_the_monitor_outlasts_a_crash_and_counts_it(server):
    before = figures(server)["restarts_total"]
    server.kill()
    wait_until(lambda: (now := figures(server))["restarts_total"] > before and now["up"])
    assert (figures(server)["restarts_total"], health(server)) == (before + 1, (200, 503, 1, 0))


def test_the_metrics_are_the_hosts_own_view(server):
    server.unlock()
    wait_until(lambda: figures(server)["connections"] == 0)
    with server.connect("hr") as hr, server.connect("ana"):
        hr.execute("CREATE TEMP TABLE t AS SELECT sha256(range::VARCHAR) FROM range(4000000)")
        wait_until(lambda: figures(server)["connections"] == 2)
        now = figures(server)
    assert {series for series in now if "{" in series} == {f'info{{runtime="{server.runtime}"}}'}
    assert {series.partition("{")[0] for series in now} == METRICS
    assert [name for name, value in now.items() if value <= 0 and name != "restarts_total"] == []


def test_checks_leave_no_trace_in_the_logs(server):
    def logs():
        return server.log, figures(server)["audit_log_bytes"]

    server.unlock()
    before = logs()
    assert [server.get("/ready")[0] for _ in range(20)] == [200] * 20
    assert logs() == before


@pytest.mark.needs("promtool")
@natively
def test_promtool_takes_the_metrics(server):
    command = ["promtool", "check", "metrics"]
    done = subprocess.run(command, input=server.get("/metrics")[1], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_an_address_that_the_monitor_cannot_have():
    deploy(Path.cwd(), "native")
    command = ["run", "duckseal.toml", "--runtime", "native", "--monitor"]
    assert "an IP address and a port" in refused(*command, "9433")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Stop what uses that port" in refused(*command, f"127.0.0.1:{taken.getsockname()[1]}")


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.only_in("slow", runtime="direct")
def test_the_logs_go_to_the_audit_folder_of_the_settings_and_are_counted_there(tmp_path, runtime):
    deployment = deploy(tmp_path, runtime, 'audit = "safe/logs"')
    server = Replica(deployment, "only", deployment.address, f"127.0.0.1:{free_port()}")
    server.arguments = ["--monitor", server.monitor]
    with server.running():
        server.unlock()
        (log,) = (tmp_path / "safe/logs").glob("*.log")
        assert figures(server)["audit_log_bytes"] == log.stat().st_size > 0
    assert " unlock " in ok("owner", "log", log.parent, "--folder", deployment.owner)
    assert not (deployment.home / "audit").exists()
