"""Resident tables in the shell and in Python."""

import os
import pty
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import duckseal
from duckseal.base.errors import DucksealError
from duckseal.dataset import local_copies
from tests.harness.commands import DUCKSEAL, refused, run, sql
from tests.harness.dataset_storage import at, on_disk, tampering
from tests.harness.datasets import store
from tests.harness.master_keys import only
from tests.harness.mounts import on_small_disk
from tests.harness.queries import info, one
from tests.harness.stores import blocks
from tests.harness.tables import people, random_table
from tests.harness.waiting import wait_until

pytestmark = [pytest.mark.any_storage, pytest.mark.usefixtures("keys")]
# It does not compress, so its store is about 48 MB.
LARGE = "SELECT range AS id, hash(range) AS a, hash(range, 1) AS b FROM range(3000000)"


def connect(resident=("*",), keys="keys.toml", **config):
    return duckseal.connect(keys, dataset=at("set"), resident=resident, config={"temp_directory": "spill", **config})


def store_files():
    return blocks("spill/stores")


def reopen(con):
    return con.execute(f"PRAGMA duckseal_open_dataset('{at('set')}', '', false, resident = ['*'])").fetchall()


def hide_parquet():
    with tampering("set"):
        for path in Path("set").rglob("*.parquet"):
            path.rename(f"{path}.hidden")


def contents(con):
    return con.execute("DESCRIBE t").fetchall(), con.execute("SELECT t::VARCHAR FROM t ORDER BY ALL").fetchall()


@pytest.mark.parametrize("seed", range(4))
def test_the_same_types_and_rows_without_the_parquet_files(seed):
    store(random_table(random.Random(seed)), partition_by=["word"] * (seed % 2), column_keys={"pii": ["blob"]})
    expected = contents(connect([]))
    con = connect(["T"])
    hide_parquet()
    assert contents(con) == contents(con.cursor()) == expected
    assert con.execute("SELECT name FROM (SHOW ALL TABLES)").fetchall() == [("t",)]


def test_the_shell_loads_only_what_is_named_and_only_once(runtime):
    store(people(), table="a b")
    store(people(), table="other")
    options = ["--keys", "keys.toml", "--dataset", at("set"), "--runtime", runtime, "--resident", "A b"]
    before = set(blocks(local_copies.store_folder()))
    assert sql('SELECT count(email) AS n FROM "a b"', *options) == [{"n": 454}]
    (loaded,) = set(blocks(local_copies.store_folder())) - before
    for table, is_on_parquet in (('"a b"', False), ("other", True)):
        assert ("PARQUET" in run("sql", *options, "-c", f"EXPLAIN FROM {table}").stdout.upper()) == is_on_parquet
    assert set(blocks(local_copies.store_folder())) - before == {loaded}
    assert 'Did you mean "other"' in refused("sql", *options, "--resident", "othr")
    with pytest.raises(DucksealError, match="Give its dataset too"):
        duckseal.connect("keys.toml", resident=["*"])


def test_the_bar_is_done_before_the_shell_prints(runtime):
    store(people())
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "120", "rows", "40"], stdin=theirs, check=True)
    command = [DUCKSEAL, "sql", "--keys", "keys.toml", "--dataset", at("set"), "--resident", "*", "--runtime", runtime]
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    subprocess.run([*command, "-csv", "-c", "SELECT count(*) AS counted FROM t"], check=True, **streams)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while more := os.read(ours, 4096):
            shown += more
    bar, _, answer = shown.decode().partition("counted")
    assert ("Loading resident tables: 100%" in bar, answer.split()) == (True, ["500"])


def test_a_table_larger_than_the_memory_comes_from_the_host_as_ciphertext():
    store(duckdb.sql(f"SELECT *, 'marker-' || id % 7 AS telltale FROM ({LARGE})"))
    query = "SELECT sum(a), sum(b), max(telltale) FROM t"
    expected = connect([]).execute(query).fetchall()
    con = connect()
    con.execute("SET threads = 1; SET memory_limit = '20MB'")
    (file,) = store_files()
    assert file.stat().st_size > 40e6
    # Four given bytes occur in one of a hundred such files by chance.
    assert not any(marker in file.read_bytes() for marker in (b"marker-", b"telltale"))
    assert b"DUCK" not in file.read_bytes()[:4096]
    for passes in (1, 2):
        assert con.execute(query).fetchall() == expected
        assert info(con, "resident_bytes_read") > passes * 25e6


def test_an_append_reads_only_the_new_files():
    store(people(), partition_by=["region"])
    con = connect()
    for added in (people(10, 500), people(5, 600).drop_columns("email").append_column("new", [list("abcde")])):
        with on_disk("set"):
            earlier = list(Path("set").rglob("*.parquet"))
        store(added, append=True)
        expected = contents(connect([]))
        with tampering("set"):
            stored = {path: path.read_bytes() for path in earlier}
            for path, content in stored.items():  # Footers stay, since they give the types.
                path.write_bytes(content[:4] + bytes(100) + content[104:])
        assert (reopen(con), contents(con)) == ([], expected)
        with tampering("set"):
            for path, content in stored.items():
                path.write_bytes(content)


def test_cursors_follow_an_append_without_a_failed_query():
    store(pa.table({"n": [0]}))
    con, is_over = connect(), threading.Event()

    def count_on_and_on(cursor):
        while not is_over.is_set():
            one(cursor, "SELECT count(*) FROM t")

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(count_on_and_on, con.cursor()) for _ in range(2)]
        try:
            for n in range(1, 6):
                store(pa.table({"n": [n]}), append=True)
                con.execute(f"PRAGMA duckseal_open_dataset('{at('set')}')")
                assert one(con.cursor(), "SELECT count(*) FROM t") == n + 1
        finally:
            is_over.set()
    assert [reader.exception() for reader in readers] == [None, None]


def test_a_wider_type_or_other_rows_load_it_anew():
    store(pa.table({"n": pa.array([1], pa.int8())}))
    con = connect()
    store(pa.table({"n": [2**40]}), append=True)
    assert (reopen(con), contents(con)) == ([], contents(connect([])))
    store(pa.table({"n": [7]}), overwrite=True)
    assert (reopen(con), con.execute("FROM t").fetchall(), len(store_files())) == ([], [(7,)], 1)


def test_a_table_with_a_locked_column_stays_on_parquet(capsys):
    store(people(), column_keys={"pii": ["email"]})
    con = connect(keys=only("footer"))
    assert 'table "t" stays on Parquet' in capsys.readouterr().err
    assert (one(con, "SELECT count(id) FROM t"), store_files()) == (500, [])
    ((table, reason),) = reopen(con)
    assert (table, '"pii"' in reason) == ("t", True)


def test_a_full_disk_leaves_the_table_on_parquet(runtime):
    store(duckdb.sql(LARGE))
    store(people(), table="z")
    query = "SELECT (SELECT count(a) FROM t) + (SELECT count(*) FROM z)"
    options = f"--keys keys.toml --dataset {at('set')} --resident '*' --runtime {runtime}"
    command = f"duckseal sql {options} -csv -c '{query}'"
    output = on_small_disk("12m", f"XDG_CACHE_HOME=$PWD/disk {command}; echo status $?")
    assert 'table "t" stays on Parquet' in output
    assert ("disk" in output, 'table "z"' in output, output.split()[-3:]) == (True, False, ["3000500", "status", "0"])


def test_ctrl_c_leaves_nothing():
    store(duckdb.sql(f"{LARGE}, range(4) r(n)".replace("hash(range) AS a", "range % 9 AS a")))
    arguments = f"'keys.toml', dataset='{at('set')}', resident='*', config={{'temp_directory': 'spill'}}"
    program = f"import duckseal; con = duckseal.connect({arguments}); print('loaded')"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_until(lambda: store_files() or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert (output, b"KeyboardInterrupt" in errors, store_files()) == (b"", True, [])
