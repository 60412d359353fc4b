"""The audit log: who can read it, what it shows, and what happens when its disk is full."""

import json
import os
import re
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from duckseal.base.errors import DucksealError
from tests.harness.commands import ok, refused, run
from tests.harness.needs import require
from tests.harness.options import IN_BUCKET
from tests.harness.servers import deploy


def test_the_audit_log_is_the_owners_alone_and_shows_gaps(fresh):
    fresh.unlock()
    with fresh.connect("ana") as ana:
        ana.execute("SELECT 'needle', %s FROM people", ["thimble"])
        for sql in ("FROM nowhere", "ATTACH 'x'"):
            with pytest.raises(psycopg.Error):
                ana.execute(sql)
    fresh.stop()
    log = fresh.audit_log()
    assert not any(
        word in log.read_bytes() or word.decode() in fresh.log for word in (b"needle", b"nowhere", b"analyst")
    )
    records = fresh.records()
    assert [record["event"] for record in records] == ["unlock", "query", "query", "refused", "lock"]
    assert (records[1]["user"], records[1]["$1"], records[2]["sql"]) == ("ana", "thimble", "FROM nowhere")

    ok("owner", "init", "--folder", "stranger")
    assert "the right owner's" in refused("owner", "log", log, "--folder", "stranger")

    data = log.read_bytes()
    second = data.index(b"\n") + 1
    second += 4 + int.from_bytes(data[second : second + 4])
    third = second + 4 + int.from_bytes(data[second : second + 4])
    for changed, message in (
        (data[:second] + data[third:], "record 2 follows"),
        (data[:second] + (1 << 20).to_bytes(4) + data[second + 4 :], "cut short"),
        (data[: third - 1] + bytes([data[third - 1] ^ 1]) + data[third:], "altered"),
    ):
        log.write_bytes(changed)
        assert message in refused("owner", "log", log)


def test_half_a_record_at_the_end_is_not_called_a_gap(fresh):
    fresh.unlock()
    fresh.stop()
    log = fresh.audit_log()
    log.write_bytes(log.read_bytes()[:-20])
    done = run("owner", "log", log, "--json")
    assert (done.returncode, "A crash or a full disk" in done.stderr) == (0, True)
    assert [json.loads(line)["event"] for line in done.stdout.splitlines()] == ["unlock", "unfinished"]


def test_nothing_runs_without_its_audit_record(fresh):
    Path("audit").rmdir()
    assert "audit record could not be written" in refused(*fresh.as_owner("unlock"))
    with pytest.raises(DucksealError, match="the server is locked"):
        fresh.connect("ana")


@pytest.mark.needs("strace")
@pytest.mark.unsanitized
@pytest.mark.not_in_vm("it traces the server's own system calls")
def test_a_record_is_on_the_disk_before_its_statement_runs(tmp_path, runtime):
    traced = "trace=pwrite64,pread64,fsync,fdatasync" + (",sendto,sendmsg" if IN_BUCKET else "")
    trace = ["strace", "-D", "-f", "-y", "-s", "200", "-e", traced, "-o", tmp_path / "trace"]
    with deploy(tmp_path, runtime).running(prefix=trace) as server:
        server.unlock()
        server.connect("ana").execute("SELECT max(region || id) FROM people")
    # In a bucket, a file is read by a request to the gateway.
    text = re.sub(r"send\w+\(.*gateway://.*\.parquet.*", "pread64(0<gateway.parquet>", Path("trace").read_text())
    calls = re.findall(r"(\w+)\(\d+<[^>]*\.(log|parquet)>", text)
    writes = [number for number, call in enumerate(calls) if call == ("pwrite64", "log")]
    query = writes[1]
    assert calls[query + 1] in (("fsync", "log"), ("fdatasync", "log"))
    assert calls[query + 2] == ("pread64", "parquet")


@contextmanager
def on_a_disk_of(size, tmp_path, runtime, settings=""):
    """Yields a server whose audit log and spill files share a small disk, and that disk as this process reaches it."""
    require("user namespaces")
    server = deploy(tmp_path, runtime, f'spill = "disk/spill"\n{settings}')
    Path("disk").mkdir(exist_ok=True)
    script = (
        f'mount -t tmpfs -o size={size} none disk && mkdir -p disk/audit disk/spill "$0" && '
        'mount --bind disk/audit "$0" && exec "$@"'
    )
    with server.running(prefix=["unshare", "-rm", "sh", "-c", script, server.home / "audit"]):
        yield server, Path(f"/proc/{server.process.pid}/root{tmp_path}/disk")


def fill(path):
    with suppress(OSError), path.open("ab", 0) as filler:
        while True:
            filler.write(bytes(1 << 16))
    assert os.statvfs(path).f_bavail == 0


def events_in(folder):
    return [json.loads(line)["event"] for line in ok("owner", "log", folder, "--json").splitlines()]


@pytest.mark.only_in("slow", runtime="direct")
def test_a_full_disk_stops_queries_but_not_a_removal_or_a_lock(tmp_path, runtime):
    with on_a_disk_of("1m", tmp_path, runtime) as (server, disk):
        server.unlock()
        ana, other, answered = server.connect("ana"), server.connect("other"), 0
        fill(disk / "filler")
        for size in (100_000, 3000, 1):
            with pytest.raises(psycopg.errors.IoError, match="audit record could not be written"):
                while True:
                    ana.execute(f"SELECT len('{'x' * size}')")
                    answered += 1
        assert events_in(disk / "audit") == ["unlock"] + ["query"] * answered

        server.remove_user("ana")
        fill(disk / "filler")
        ok(*server.as_owner("unlock"))
        with pytest.raises(psycopg.errors.AdminShutdown):
            ana.execute("SELECT 1")
        ok(*server.as_owner("lock"))
        with pytest.raises(psycopg.errors.AdminShutdown):
            other.execute("SELECT 1")

        (disk / "filler").unlink()
        server.unlock()
        server.connect("other").execute("SELECT 1")
        assert events_in(disk / "audit")[1 + answered :] == ["restrict", "unlock", "lock", "unlock", "query"]


@pytest.mark.only_in("slow", runtime="direct")
@pytest.mark.not_in_vm("it looks for scratch files")
def test_temporary_tables_cannot_take_the_logs_room_even_after_a_kill(tmp_path, runtime):
    # Under the default limit, a user's account would refuse the tables before they reach the disk.
    with on_a_disk_of("64m", tmp_path, runtime, 'spill_limit = "1G"') as (server, disk):
        server.unlock()
        connections = [server.connect(user) for user in ("ana", "hr")]
        for connection in connections:
            connection.execute("CREATE TEMP TABLE t (text VARCHAR)")
            with pytest.raises(psycopg.OperationalError) as error:
                while True:
                    connection.execute("INSERT INTO t SELECT sha256(uuid()::VARCHAR) FROM range(200000)")
            assert "audit" not in str(error.value)
        fill(next((disk / "spill").glob("*.scratch")))
        with server.connect("other") as other:
            assert other.execute(f"SELECT len('{'x' * 500_000}')").fetchall() == [(500_000,)]

        os.kill(server.pid, signal.SIGKILL)
        fill(next((disk / "spill").glob("*.scratch")))
        server.await_line("listening on")
        launchers = (".duckseal-free-space", *(("cache", "*.gateway") if IN_BUCKET else ()))
        assert [path for path in (disk / "spill").iterdir() if not any(map(path.match, launchers))] == []
        server.unlock()
        assert server.connect("ana").execute("SELECT count(*) FROM people").fetchall() == [(500,)]
