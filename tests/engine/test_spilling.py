"""Queries larger than memory put only ciphertext on the host, and notice when it changes."""

import subprocess
from pathlib import Path

import duckdb
import pytest

from tests.harness.commands import DUCKSEAL, run
from tests.harness.mounts import on_small_disk
from tests.harness.queries import info, one
from tests.harness.waiting import wait_until

MARKER = "MARKER-0123456789-MARKER"
TIGHT = "SET memory_limit = '64MB'; SET threads = 2;"
FILL = f"CREATE TABLE t AS SELECT range AS id, '{MARKER}' || md5(range::VARCHAR) AS text FROM range(2500000);"
CHECK = "SELECT count(*) FROM t WHERE text LIKE '%' || md5(id::VARCHAR)"


def scratch_files(folder="spill"):
    return [path for path in Path(folder).rglob("*") if path.is_file()]


@pytest.fixture
def spilled(con):
    con.execute(f"SET temp_directory = 'spill'; {TIGHT} {FILL}")
    return con


class Shell:
    """A shell that has spilled a table, and waits."""

    def __init__(self, runtime):
        command = [DUCKSEAL, "sql", "--runtime", runtime, "-csv", "-noheader"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=0)
        assert self.ask(f"SET temp_directory = 'spill'; {TIGHT} {FILL} SELECT 'ready'") == "ready"

    def ask(self, text):
        self.process.stdin.write(f"{text};\n")
        return self.process.stdout.readline().strip()


def test_markers_never_reach_the_host_and_instances_share_a_folder(runtime):
    first = Shell(runtime)
    first.process.stdin.write("SELECT count(DISTINCT text) FROM t;\n")
    (file,) = scratch_files()
    content = file.read_bytes()
    assert len(content) > 50 << 20
    assert MARKER.encode() not in content
    assert first.process.stdout.readline() == "2500000\n"

    second = Shell(runtime)
    assert first.ask(CHECK) == second.ask(CHECK) == "2500000"
    for shell in (first, second):
        shell.process.communicate()
    assert scratch_files() == []


def test_stock_duckdb_would_show_the_markers():
    stock = duckdb.connect()
    stock.execute(f"SET temp_directory = 'spill'; {TIGHT} {FILL}")
    assert any(MARKER.encode() in path.read_bytes() for path in scratch_files())


def test_leftovers_of_a_killed_instance_are_removed(runtime):
    killed = Shell(runtime)
    killed.process.kill()
    killed.process.stdout.read()
    killed.process.communicate()
    (leftover,) = scratch_files()
    assert run("sql", "--runtime", runtime, "-c", f"SET temp_directory = 'spill'; {TIGHT} {FILL}").returncode == 0
    wait_until(lambda: not leftover.exists())


def test_exchanged_blocks_are_an_error(spilled):
    (file,) = scratch_files()
    content, half = file.read_bytes(), file.stat().st_size // 2 // (1 << 18) * (1 << 18)
    with file.open("r+b") as host:
        host.write(content[half : 2 * half] + content[:half])
    with pytest.raises(duckdb.IOException, match="altered, exchanged or replayed"):
        spilled.execute(CHECK).fetchall()
    assert one(spilled, "SELECT 42") == 42


def test_replayed_blocks_are_an_error(spilled):
    """The same data are spilled again to the same places, so only the version of each block differs."""
    (file,) = scratch_files()
    earlier = file.read_bytes()
    for _ in range(2):
        assert one(spilled, CHECK) == 2500000
    with file.open("r+b") as host:
        host.write(earlier)
    with pytest.raises(duckdb.IOException, match="altered, exchanged or replayed"):
        spilled.execute(CHECK).fetchall()


def test_joins_sorts_and_large_values_spill_correctly(con):
    con.execute("SET temp_directory = 'spill'; SET memory_limit = '150MB'; SET threads = 2")
    big = "SELECT range AS k, md5(range::VARCHAR) AS v FROM range(3000000)"
    assert one(con, f"SELECT count(*) FROM ({big}) a JOIN ({big}) b USING (v) WHERE a.k = b.k") == 3000000
    assert one(con, f"SELECT k FROM ({big}) ORDER BY v OFFSET 2999999") == one(
        con, f"SELECT arg_max(k, v) FROM ({big})"
    )
    con.execute("CREATE TABLE wide (v VARCHAR)")
    for number in range(80):
        con.execute(f"INSERT INTO wide SELECT repeat(md5('{number}'), 100000)")
    assert one(con, "SELECT count(*) FROM duckdb_temporary_files() WHERE path LIKE '%.block'") > 0
    assert info(con, "bytes_spilled") > 100 << 20
    con.execute("SET memory_limit = '2GB'")
    assert one(con, "SELECT count(DISTINCT md5(v)) FROM wide") == 80


def test_a_full_disk_fails_only_the_query(runtime):
    big = "SELECT count(DISTINCT md5(range::VARCHAR)) FROM range({});"
    Path("q.sql").write_text(
        "SET temp_directory = 'disk'; SET max_temp_directory_size = '9GB'; "
        f"{TIGHT}\n{big.format(5000000)}\n{big.format(1000)}\n"
    )
    output = on_small_disk("8M", f"duckseal sql --runtime {runtime} -csv -noheader < q.sql; ls disk")
    assert "cannot write" in output
    assert output.endswith("\n1000\n")
