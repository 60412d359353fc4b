"""COPY ... TO with duckseal_write_keys, read back by pyarrow."""

import re
import subprocess
from pathlib import Path

import duckdb
import pytest

from tests.harness.commands import DUCKSEAL, sql
from tests.harness.master_keys import KEYS
from tests.harness.mounts import in_private_mounts, on_small_disk
from tests.harness.pyarrow_files import LocalKms, arrow_open, arrow_read
from tests.harness.queries import one
from tests.harness.tables import people, rows_of

MARKER = "MARKER-marker-MARKER"


@pytest.fixture(autouse=True)
def table(con):
    con.register("people", people(5000))


@pytest.mark.parametrize(
    "options", ["", "COMPRESSION zstd", "COMPRESSION uncompressed, ROW_GROUP_SIZE 2048", "PARQUET_VERSION v2"]
)
def test_pyarrow_reads_what_copy_writes(con, options):
    con.execute("SET duckseal_write_keys = 'footer; pii: email; finance: SALARY'")
    con.execute(f"COPY people TO 't.parquet' (FORMAT parquet{options and ', '}{options})")
    data = Path("t.parquet").read_bytes()
    assert data[:4] == data[-4:] == b"PARE"
    assert not any(word in data for word in (b"example.test", b"north", b"region"))
    assert rows_of(arrow_read("t.parquet")) == rows_of(people(5000)) == con.execute("FROM 't.parquet'").fetchall()
    without_pii = arrow_open("t.parquet", LocalKms({name: KEYS[name] for name in ("footer", "finance")}))
    assert without_pii.read(["id", "salary"], use_threads=False).num_rows == 5000
    with pytest.raises(KeyError, match="pii"):
        without_pii.read(["email"], use_threads=False)


def test_nested_quoted_and_empty(con):
    con.execute("""SET duckseal_write_keys = 'footer; pii: "a, b; c", s.x; finance: l'""")
    con.execute("""CREATE TABLE t AS SELECT 1 AS "a, b; c", {x: 2, y: 3} AS s, [4, NULL] AS l""")
    con.execute("COPY t TO 'full.parquet'; COPY (FROM t LIMIT 0) TO 'empty.parquet'")
    assert rows_of(arrow_read("full.parquet")) == [(1, {"x": 2, "y": 3}, [4, None])]
    assert arrow_read("empty.parquet").num_rows == 0
    con.execute("CALL duckseal_remove_key('pii')").fetchall()
    assert con.execute("SELECT s.y, l FROM 'full.parquet'").fetchall() == [(3, [4, None])]
    with pytest.raises(duckdb.IOException, match=r'column "s.x" is locked'):
        con.execute("SELECT s.x FROM 'full.parquet'").fetchall()


def test_partitioned_output_has_fresh_keys_in_each_file(con):
    con.execute(
        "SET duckseal_write_keys = 'footer; pii: email'; COPY people TO 'out' (FORMAT parquet, PARTITION_BY region)"
    )
    files = [path for path in Path("out").rglob("*") if path.is_file()]
    assert sum(arrow_read(path).num_rows for path in files) == 5000
    assert len({path.read_bytes().rpartition(b'"wrappedDEK":"')[2][:40] for path in files}) == len(files) == 3


def test_any_name_is_encrypted_and_other_formats_are_not_touched(con):
    con.execute("SET duckseal_allow_plain_writes = true")
    con.execute(
        "SET duckseal_write_keys = 'footer'; COPY people TO 't.bin' (FORMAT parquet); COPY people TO 't.csv.gz'"
    )
    assert arrow_read("t.bin").num_rows == one(con, "SELECT count(*) FROM 't.csv.gz'") == 5000
    con.execute("RESET duckseal_write_keys; COPY people TO 'plain.parquet'")
    assert Path("plain.parquet").read_bytes().endswith(b"PAR1")


@pytest.mark.parametrize(
    ("setting", "statement", "message"),
    [
        ("footer; pii: emial", "COPY people TO 'out/t.parquet'", '"emial", which does not exist'),
        ("footer; pii: email; finance: email", "COPY people TO 'out/t.parquet'", "two keys"),
        (
            "footer; pii: region",
            "COPY people TO 'out/t' (FORMAT parquet, PARTITION_BY region)",
            "would reveal its values",
        ),
        ("footer", "COPY (SELECT if(i < 300000, i, error('boom')) FROM range(400000) t(i)) TO 'out/t.parquet'", "boom"),
        ("nobody", "SELECT 1", 'key "nobody" is not in the key ring'),
        ("pii: email", "SELECT 1", "takes key ids"),
    ],
)
def test_a_failed_write_leaves_nothing(con, setting, statement, message):
    Path("out").mkdir()
    with pytest.raises(duckdb.Error, match=message):
        con.execute(f"SET duckseal_write_keys = '{setting}'; {statement}")
    assert list(Path("out").iterdir()) == []


def test_a_full_disk_keeps_the_old_file():
    copy = "SET duckseal_write_keys = 'footer'; COPY (SELECT md5(i::VARCHAR) FROM range({}) t(i)) TO 'disk/t.parquet';"
    Path("q.sql").write_text(f"{copy.format(10)}\n{copy.format(200_000)}\nSELECT count(*) FROM 'disk/t.parquet';\n")
    output = on_small_disk("1M", "duckseal sql --keys keys.toml -csv < q.sql; ls -A disk")
    assert "No space left" in output
    assert output.endswith("\n10\nt.parquet\n")


def test_the_formats_limits_are_clear_errors(con):
    con.execute("SET duckseal_write_keys = 'footer'; SET threads = 1")
    with pytest.raises(duckdb.IOException, match=r"32768 row groups.*32,767"):
        con.execute("COPY (SELECT true FROM range(32768 * 2048)) TO 't.parquet' (ROW_GROUP_SIZE 2048)")
    with pytest.raises(duckdb.IOException, match="more than 32,767 pages"):
        con.execute("COPY (FROM range(100000)) TO 't.parquet' (DATA_PAGE_SIZE_LIMIT 1)")
    assert not Path("t.parquet").exists()


@pytest.mark.needs("strace")
def test_no_plaintext_is_written_on_the_way(keys, runtime):
    """strace sees every byte that goes to the host, in files that are deleted later too."""
    if runtime == "sgx":
        pytest.skip("strace cannot follow an enclave")
    Path("copy.sql").write_text(
        "SET duckseal_write_keys = 'footer';"
        f"COPY (SELECT upper('{MARKER}') || i FROM range(20000) t(i)) TO 't.parquet' (COMPRESSION uncompressed);"
    )
    command = [DUCKSEAL, "sql", "--keys", keys, "--runtime", runtime, "-f", "copy.sql"]
    trace = [
        "strace",
        "-f",
        "-o",
        "trace",
        "-s",
        "100000",
        "-e",
        "trace=write,pwrite64,writev,pwritev",
        "--seccomp-bpf",
    ]
    subprocess.run([*trace, *command], check=True)
    written = Path("trace").read_text()
    assert "PARE" in written
    assert MARKER.upper() not in written
    assert sql("SELECT count(*) AS n FROM 't.parquet'", "--keys", keys) == [{"n": 20000}]


@pytest.mark.needs("strace")
def test_a_copy_is_on_the_disk_before_it_returns(keys):
    statements = "SET duckseal_write_keys = 'footer'; COPY (SELECT 1) TO 'out/t.parquet'"
    Path("out").mkdir()
    trace = ["strace", "-f", "-y", "-e", "trace=fsync,fdatasync,rename", "-o", "trace"]
    subprocess.run([*trace, DUCKSEAL, "sql", "--keys", keys, "-c", statements], capture_output=True, check=True)
    calls = re.findall(r"(sync|rename)\(.*out(/?)", Path("trace").read_text())
    assert calls == [("sync", "/"), ("rename", "/"), ("sync", "/"), ("sync", "")]


@pytest.mark.needs("strace")
def test_a_killed_copy_leaves_nothing_that_breaks_a_glob(keys):
    Path("out").mkdir()
    copy = [
        DUCKSEAL,
        "sql",
        "--keys",
        keys,
        "-c",
        "SET duckseal_write_keys = 'footer'; COPY (SELECT 1) TO 'out/t.parquet'",
    ]
    kill = ["strace", "-f", "-o", "trace", "-e", "trace=fsync,fdatasync", "-e", "inject=fsync,fdatasync:signal=KILL"]
    assert subprocess.run([*kill, *copy], check=False).returncode != 0
    assert list(Path("out").iterdir()) == []


def test_python_writes_and_spills_from_a_read_only_folder():
    Path("script.py").write_text(f"""
import duckseal
con = duckseal.connect("{Path.cwd()}/keys.toml", config={{"memory_limit": "100MB"}})
con.execute("CREATE TEMP TABLE t AS SELECT md5(range::VARCHAR) FROM range(3000000)")
con.execute("SET duckseal_write_keys = 'footer'; COPY (FROM t LIMIT 9) TO '{Path.cwd()}/t.parquet'")
print(con.execute("SELECT bytes_spilled > 0 FROM duckseal_info()").fetchone())""")
    assert in_private_mounts("mkdir ro && mount -t tmpfs -o ro none ro && cd ro && python ../script.py") == "(True,)\n"
    assert arrow_read("t.parquet").num_rows == 9
