"""Default spill limits follow the real disk, which Gramine does not show."""

import ctypes
import re
import subprocess
import time
from pathlib import Path

import psycopg
import pytest

from duckseal.base import installed
from duckseal.base.sizes import MIB
from duckseal.deploy.build import binaries
from duckseal.deploy.run import free_space
from tests.harness.commands import ok
from tests.harness.mounts import in_private_mounts
from tests.harness.needs import require
from tests.harness.options import RUNTIME
from tests.harness.servers import deploy
from tests.harness.views import ROLES, deploy_with, store_dataset, unlock
from tests.harness.waiting import wait_until

LIMIT = "SELECT current_setting('max_temp_directory_size')"
# DuckDB works out its limit when it first spills.
SPILL = "SET threads = 1; SET memory_limit = '8MB'; CREATE TABLE t AS SELECT range FROM range(1500000);"


def mebibytes(text):
    number, unit = re.fullmatch(r"([\d.]+) (\w+)", text.strip()).groups()
    return float(number) * 1024 ** (["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"].index(unit) - 2)


def test_each_role_gets_a_share_of_the_real_disk_and_again_after_a_lock(tmp_path, runtime):
    require("user namespaces")
    server = deploy(tmp_path, runtime, 'spill = "disk"\nmax_roles = 2')
    Path("disk").mkdir(exist_ok=True)
    with server.running(prefix=["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=40m none disk && exec "$@"', ""]):
        disk = Path(f"/proc/{server.process.pid}/root{tmp_path}/disk")

        def limits():
            server.unlock()
            return [mebibytes(server.connect(user).execute(LIMIT).fetchone()[0]) for user in ("ana", "hr")]

        assert limits() == pytest.approx([18, 18], abs=0.2)

        (disk / "duckseal-left.scratch").write_bytes(bytes(5 * MIB))  # The fresh start removes it.
        (disk / "other").write_bytes(bytes(10 * MIB))
        if runtime != "native":
            wait_until(lambda: int((disk / free_space.NOTE).read_text().split()[1]) <= 30 * MIB)
        server.lock()
        server.await_line("listening on")
        assert limits() == pytest.approx([13.5, 13.5], abs=0.2)


@pytest.mark.gramine
def test_a_shell_follows_the_real_disk_and_without_the_launcher_has_no_made_up_limit():
    Path("data").mkdir()
    Path("duckseal.toml").write_text('data = "data"\nspill = "disk"\nmemory = "2G"\nthreads = 1\n')
    ok("build")
    Path("q.sql").write_text(f".mode list\n.headers off\n{SPILL} RESET max_temp_directory_size; {LIMIT};")
    launched = f"duckseal run deployment --runtime {RUNTIME} < q.sql | tail -1"
    plain = f"(cd deployment && gramine-{RUNTIME} duckdb < ../q.sql | tail -1)"
    output = in_private_mounts(f"mkdir -p disk; mount -t tmpfs -o size=100M none disk; {launched}; ls -A disk; {plain}")
    with_launcher, without = map(mebibytes, re.findall(r"(?m)^[\d.]+ \w+$", output))
    assert with_launcher == pytest.approx(90, abs=0.2)
    assert without > 1 << 40
    assert free_space.NOTE not in output


@pytest.mark.gramine
def test_a_server_without_the_launcher_has_no_made_up_limit(tmp_path):
    server = deploy(tmp_path, RUNTIME)
    (server.home / "spill" / free_space.NOTE).write_bytes(free_space.note_text(time.time() - 3600, MIB))
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([f"gramine-{RUNTIME}", "duckdb"], cwd=server.home, text=True, **streams) as server.process:
        try:
            server.log = ""
            server.await_line("listening on")
            assert "free space is not known" in server.log
            server.unlock()
            assert mebibytes(server.connect("ana").execute(LIMIT).fetchone()[0]) > 1 << 40
        finally:
            server.process.kill()


def test_an_approved_query_spills_no_more_than_its_role_may():
    store_dataset()
    large = "SELECT count(DISTINCT repeat(md5(range::VARCHAR), 100)) AS n FROM range(200000)"
    query = f'[roles.partner.queries]\nlarge.sql = "{large}"\n'
    with deploy_with(ROLES + query, settings='spill_limit = "16M"').running() as server:
        unlock(server)
        with pytest.raises(psycopg.Error, match="has failed"):
            server.connect("partner").execute("FROM large()")
        (failure,) = (record for record in server.records() if record["event"] == "call_failed")
        assert "/16.0 MiB used" in failure["error"]


def test_only_a_recent_and_well_formed_note_is_believed():
    library = ctypes.CDLL(str(installed.share(binaries.THREAD_CPU)))

    def free_bytes(note):
        Path(free_space.NOTE).write_bytes(note)
        answer = (ctypes.c_ulong * 32)()
        return answer[1] * answer[4] if library.statvfs(b".", answer) == 0 else None  # f_frsize and f_bavail.

    now = time.time()
    good = free_space.note_text(now, 12345)
    assert free_bytes(good) == 12345
    assert free_bytes(free_space.note_text(now, 1 << 70)) == 10**18 - 1
    stale = [free_space.note_text(then, 12345) for then in (0, now - 3600, now + 3600, 10**18 - 1)]
    for note in (b"", good[:-1], good + b"0", good * 9999, good.replace(b"012345", b"-12345"), bytes(38), *stale):
        assert free_bytes(note) is None


def test_the_last_launcher_of_a_folder_removes_the_note():
    with free_space.noted(Path()):
        with free_space.noted(Path()):
            pass
        assert Path(free_space.NOTE).exists()
    assert list(Path().iterdir()) == []


def test_a_link_in_the_notes_place_is_not_followed():
    Path("precious").write_text("kept")
    Path(free_space.NOTE).symlink_to("precious")
    with free_space.noted(Path()):
        assert Path("precious").read_text() == "kept"
