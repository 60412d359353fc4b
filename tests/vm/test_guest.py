"""What a guest has in place of the host's folders, and its link to the launcher."""

import json
import os
import signal
import socket
from pathlib import Path

import psycopg
import pytest

from duckseal.attest.endpoint import split_address
from duckseal.deploy.build.vm import boot_disk
from duckseal.deploy.run import usage
from duckseal.owner.folder import Owner
from tests.harness.commands import refused
from tests.harness.servers import deploy
from tests.harness.sparse_files import written_bytes
from tests.harness.views import health
from tests.harness.waiting import wait_until
from tests.vm.machines import bare_qemu

pytestmark = [pytest.mark.needs("qemu", "debian packages", "pinned openssl"), pytest.mark.only_in("vm")]
MARKER = b"spilled-marker-"
SPILLS = f"SELECT repeat('{MARKER.decode()}', 30) || range FROM range(1500000) ORDER BY hash(range)"


def files_read(server):
    """By the load of `people`, once that is resident."""
    with server.connect("hr") as connection:
        assert connection.execute("SELECT count(*) > 0 FROM people WHERE email LIKE '%@%'").fetchall() == [(True,)]
    owner = Owner(server.owner)
    instance = server.access("hr").server.instance
    return wait_until(lambda: [each.files_read for each in owner.status(instance).resident if each.bytes])


def test_the_scratch_disk_gets_only_ciphertext_and_its_stores_outlast_the_machine(tmp_path):
    server = deploy(tmp_path, "vm")
    server.choose_resident()
    with server.running():
        server.unlock()
        (disk,) = server.home.glob("spill/*.disk")
        assert files_read(server) == [1]
        assert usage.of_process(usage.child_of(server.pid)).scratch_bytes == pytest.approx(
            disk.stat().st_blocks * 512, 0.3
        )
        with server.connect("hr") as connection:
            (email,) = connection.execute("SELECT max(email) FROM people").fetchone()
            cursor = connection.cursor("sorted", withhold=True)
            cursor.execute(SPILLS)
            cursor.fetchone()
            wait_until(lambda: disk.stat().st_blocks * 512 > 100 << 20, 120)
            written = written_bytes(disk)
            assert (len(written) > 100 << 20, MARKER in written, email.encode() in written) == (True, False, False)
        wait_until(lambda: disk.stat().st_blocks * 512 < 50 << 20)

        os.kill(server.pid, signal.SIGKILL)
        server.await_line("listening on")
        server.unlock()
        assert files_read(server) == [0]

    with disk.open("r+b") as file:  # Two files in one chunk.
        table = b"stores a.blocks 1 0:4 \nstores b.blocks 1 0:4 \n"
        file.write(b"duckseal scratch 1\n" + len(table).to_bytes(8, "little") + table)
    with server.running():
        server.unlock()
        assert files_read(server) == [1]


def test_no_query_runs_until_the_gateway_has_its_record(tmp_path):
    with deploy(tmp_path, "vm").running() as server:
        server.unlock()
        log = server.audit_log()
        with server.connect("ana") as connection:
            log.rename("aside")
            with pytest.raises(psycopg.Error, match="nothing was run, because the audit record could not be written"):
                connection.execute("SELECT 'unrecorded'")
            Path("aside").rename(log)
            long_text = "\x01" * 400_000  # As JSON, its record takes several requests.
            assert connection.execute(f"SELECT length('{long_text}')").fetchall() == [(400_000,)]
        server.lock()
        assert [each["sql"][:14] for each in server.records() if "sql" in each] == ["SELECT length("]


def test_a_machine_that_runs_elsewhere_serves_one_launcher_at_a_time_and_writes_no_other_disk(tmp_path):
    server = deploy(tmp_path, "vm")
    server.runtime, server.run_options = "auto", ["--attach", server.address]
    Path("other").write_bytes(before := boot_disk.make(b"someone's files").content + bytes(40 << 20))
    other = ["-drive", f"file={tmp_path}/other,format=raw,if=none,id=other", "-device", "virtio-blk-pci,drive=other"]
    host, port = split_address(server.address)
    with bare_qemu(server, lambda command: [command[0], *other, *command[1:]]):
        with server.running():
            server.unlock()
            first = server.access("ana").server.instance
            assert "Another `duckseal run` is attached" in refused("run", "--attach", server.address)
            for line in (b"1-2", b"stop", json.dumps({"version": 1}).encode(), b"x" * 9000):
                with socket.create_connection((host, port + 1)) as stranger, stranger.makefile("rb") as lines:
                    assert lines.readline() == b"duckseal guest 1\n"
                    stranger.sendall(line + b"\n")
            assert health(server).state == "ready"
            server.process.kill()
            server.stop()
        with server.running():
            assert health(server).state == "locked"
            server.unlock()
            assert server.access("ana").server.instance != first
    assert Path("other").read_bytes() == before
