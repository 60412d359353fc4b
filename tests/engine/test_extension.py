"""The cipher provider, allocators, key files and the launcher."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import duckseal
from duckseal.base import installed
from duckseal.deploy.plan import allocators
from tests.harness.commands import DUCKSEAL, ok, refused, run, sql
from tests.harness.master_keys import KEYS
from tests.harness.mounts import in_private_mounts
from tests.harness.pyarrow_files import arrow_write
from tests.harness.queries import info, one
from tests.harness.tables import people
from tests.harness.waiting import wait_until

HEX = KEYS["footer"].hex()


@pytest.mark.parametrize("key", ["0123456789abcdef", "0123456789abcdef01234567", "0123456789abcdef" * 2])
def test_duckdbs_own_parquet_encryption_agrees_with_mbedtls(con, key):
    add_key = f"PRAGMA add_parquet_key('k', '{key}')"
    query = "SELECT sum(range) FROM read_parquet('own.parquet', encryption_config = {footer_key: 'k'})"
    con.execute(f"{add_key}; COPY (FROM range(100000)) TO 'own.parquet' (ENCRYPTION_CONFIG {{footer_key: 'k'}})")
    stock = duckdb.connect(config={"autoinstall_known_extensions": False}).execute(add_key)
    assert one(con, query) == one(stock, query) == sum(range(100000))
    assert info(con, "bytes_decrypted") > 100000
    con.execute("PRAGMA add_parquet_key('k', 'fedcba9876543210')")
    with pytest.raises(duckdb.InvalidInputException, match="AES tag differs"):
        con.execute(query)


@pytest.mark.parametrize("cipher", ["GCM", "CTR"])
def test_encrypted_databases_agree_with_mbedtls(con, cipher):
    attach = f"ATTACH 'db' (ENCRYPTION_KEY 'secret', ENCRYPTION_CIPHER '{cipher}'{{}})"
    con.execute(
        f"{attach.format('')}; CREATE TABLE db.t AS SELECT md5(range::VARCHAR) AS x FROM range(50000); DETACH db"
    )
    stock = duckdb.connect(config={"autoinstall_known_extensions": False})
    for reader in (stock, con):
        reader.execute(attach.format(", READ_ONLY"))
        assert one(reader, "SELECT count(DISTINCT x) FROM db.t") == 50000
        reader.execute("DETACH db")
    assert info(con, "bytes_decrypted") > 50000 * 16


def test_hash_functions(con):
    for name in ("md5", "sha1", "sha256"):
        assert one(con, f"SELECT {name}('duck')") == hashlib.new(name, b"duck").hexdigest()


def test_info_tells_whether_aes_instructions_are_used(keys):
    arrow_write(people(), "t.parquet")
    query = "CREATE TABLE t AS FROM 't.parquet'; FROM duckseal_info()"
    (row,) = sql(query, "--keys", keys)
    assert (row["cipher_provider"], row["cipher_version"][0]) == ("OpenSSL", "3")
    assert row["aes_instructions"] == (" aes " in Path("/proc/cpuinfo").read_text())
    assert min(int(row["bytes_decrypted"]), int(row["file_reads"])) > 0
    (masked,) = sql(query, "--keys", keys, env=os.environ | {"OPENSSL_ia32cap": "~0x200000200000000"})
    assert masked["aes_instructions"] is False


def test_another_duckdb_version_refuses_the_extension():
    """The stamp is changed instead of DuckDB, whose check is the same either way."""
    Path("duckseal.duckdb_extension").write_bytes(
        b"v2.0.0".join(installed.extension().read_bytes().rsplit(b"v2.0.1", 1))
    )
    with pytest.raises(duckdb.InvalidInputException, match=r"built specifically for DuckDB version 'v2.0.0'"):
        duckdb.connect(config={"allow_unsigned_extensions": True}).execute("LOAD './duckseal.duckdb_extension'")


@pytest.mark.parametrize("allocator", allocators.NAMES)
@pytest.mark.only_in("slow", runtime="direct")
def test_a_large_hash_table_lands_in_the_chosen_allocator(allocator, runtime):
    """A streamed join keeps its hash table while duckseal_info(), on the probe side, asks the allocator."""
    query = """
        SET disabled_optimizers = 'join_order,build_side_probe_side,join_filter_pushdown';
        SELECT allocator, allocator_bytes_held AS held, allocator_bytes_served AS served
        FROM duckseal_info() JOIN (SELECT range AS k, hash(range) AS v FROM range({}))
        ON k = file_reads AND v != bytes_read + 1"""
    small, large = (
        sql(query.format(rows), "--allocator", allocator, "--runtime", runtime)[0] for rows in (10, 6_000_000)
    )
    assert large["allocator"] == allocator
    assert int(large["held"]) - int(small["held"]) > 6_000_000 * 24
    assert int(large["served"]) > 6_000_000 * 24


def test_a_large_block_gives_its_address_space_back():
    """In an arena, small blocks would take its place, and the next large one would need as much again."""
    sizes = ".shell awk '/VmPeak|VmSize/ { print $2 }' /proc/$PPID/status"
    output = ok("sql", "--memory", "2G", "-c", "SELECT len(range(30000000))", "-c", sizes)
    peak, present = (int(kib) for kib in output.split()[-2:])
    assert peak - present > 200 << 10


def test_an_allocator_that_is_not_loaded_is_an_error(con):
    with pytest.raises(duckdb.InvalidInputException, match='runs on glibc, not "mimalloc"'):
        con.execute("SET duckseal_allocator = 'mimalloc'")


def test_memory_from_before_the_switch_goes_back_to_its_allocator():
    script = """
import duckseal
con = duckseal.connect()
con.execute("CREATE TABLE t AS SELECT md5(range::VARCHAR) AS x FROM range(500000); SET duckseal_allocator = 'glibc'")
con.execute("CREATE TABLE u AS FROM t ORDER BY x; DROP TABLE t")
print(duckseal.connect().execute("SET duckseal_allocator = 'glibc'; SELECT 1").fetchall(),
      con.sql("SELECT count(*) FROM u").fetchall())
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        == "[(1,)] [(500000,)]\n"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'[keys]\nk = "{HEX}"', "line 2: the key does not name its encoding"),
        (f'[keys]\nk = "hex:{HEX}0"', "line 2: the key is not valid hex"),
        (f'[keys]\nk = "hex:{HEX}00"', "line 2: the key has 136 bits"),
        (f'[keys]\nk = "base64:{HEX[:21]}=A="', "line 2: the key is not valid base64"),
        (f"[keys]\nk = hex:{HEX}", "line 2: unexpected text"),
        (f'[keys]\nk = "hex:{HEX}', "line 2: a closing quote is missing"),
        (f'k = "hex:{HEX}"', "line 1: keys belong under"),
        (f'[keys]\nk = "hex:{HEX}"\nk = "hex:{HEX}"', "line 3: this id appears twice"),
        (f'version = 2\n[keys]\nk = "hex:{HEX}"', "upgrade duckseal"),
        (f'[keys]\nk =\u00a0"hex:{HEX}"', "non-breaking space"),
        (f'```toml\n[keys]\nk = "hex:{HEX}"\n```', "Markdown fence"),
        ("", "no [keys] table"),
    ],
)
def test_a_malformed_key_file_never_shows_a_key(con, text, message):
    Path("bad.toml").write_text(text)
    with pytest.raises(duckdb.InvalidInputException) as in_sql:
        con.execute("CALL duckseal_load_keys('bad.toml')").fetchall()
    for output in (refused("sql", "--keys", "bad.toml", "-c", "SELECT 1"), str(in_sql.value)):
        assert message in output
        assert HEX[:16] not in output


def test_a_key_file_as_windows_saves_it():
    Path("k.toml").write_bytes(f"\ufeff# keys\r\n[ keys ]\r\n  'a.b' = 'hex:{HEX.upper()}' # ours\r\n".encode())
    assert duckseal.connect(keys="k.toml").execute("SELECT id, bits FROM duckseal_keys()").fetchall() == [("a.b", 128)]


def test_clear_errors_from_the_launcher(keys):
    assert "does not exist" in refused("sql", "--keys", "nowhere.toml")
    assert "No files found" in refused("sql", "--keys", keys, "-c", "FROM 'nowhere.parquet'")
    assert "does not exist" in refused("sql", "--data", "nowhere")
    assert "no NUMA node 99" in refused("sql", "--numa-node", "99")
    if not Path("/dev/sgx_enclave").exists():
        assert "The sgx runtime is not available" in refused("sql", "--runtime", "sgx")
    without_gramine = os.environ | {"PATH": str(Path("empty").absolute())}
    assert "Gramine is not on PATH" in refused("sql", "--runtime", "direct", env=without_gramine)
    assert sql("SELECT 1 AS n", "--runtime", "auto", env=without_gramine) == [{"n": 1}]


def test_duckdbs_own_arguments_pass_through(keys, runtime):
    folder = Path("""it's a "data" {{ folder }} $x""")
    arrow_write(people(), folder / "t.parquet")
    Path("elsewhere").mkdir()
    Path("elsewhere/init.sql").write_text(
        "CREATE VIEW v AS FROM '" + str(folder.absolute()).replace("'", "''") + "/t.parquet';"
    )
    options = [
        "--keys",
        keys,
        "--runtime",
        runtime,
        "--data",
        folder.absolute(),
        "-csv",
        "-noheader",
        "-init",
        "init.sql",
    ]
    assert ok("sql", *options, "-c", "-- a comment\nSELECT count(email) FROM v", cwd="elsewhere") == "454\n"
    assert run("sql", "--runtime", runtime, "-c", ".exit 7").returncode == 7


def test_keys_are_in_no_command_line_environment_or_file(keys, runtime):
    command = [DUCKSEAL, "sql", "--keys", keys, "--runtime", runtime, "-csv", "-noheader"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=0) as shell:
        shell.stdin.write("SELECT count(*) FROM duckseal_keys();\n")
        assert shell.stdout.readline() == "3\n"
        (child,) = Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text().split()
        seen = [Path(f"/proc/{child}/{name}").read_bytes() for name in ("cmdline", "environ")]
        seen += [path.read_bytes() for path in Path(f"/proc/{child}/cwd").glob("*.manifest*")]
        assert not any(HEX.encode() in text for text in seen)
        shell.kill()
        wait_until(lambda: not Path(f"/proc/{child}/fd/0").exists())  # Nor do they outlive the launcher.


@pytest.mark.needs("memory binding")
def test_a_numa_node_binds_cpus_memory_and_threads():
    output = ok(
        "sql",
        "--numa-node",
        "0",
        "-list",
        "-noheader",
        "-c",
        "SELECT current_setting('threads')",
        "-c",
        ".shell numactl --show",
    )
    shown = dict(line.split(":") for line in output.splitlines()[1:])
    assert (shown["policy"].strip(), shown["membind"].strip()) == ("bind", "0")
    assert int(output.split()[0]) == len(shown["physcpubind"].split())


@pytest.mark.needs("two cpus")
def test_a_shell_without_the_launcher_warns_across_nodes():
    """A private mount namespace shows the shell two nodes, with one of its CPUs in each."""
    cpus = sorted(os.sched_getaffinity(0))
    for node, cpu in enumerate(cpus[:2]):
        Path(f"nodes/node{node}").mkdir(parents=True)
        Path(f"nodes/node{node}/cpumap").write_text(f"{1 << cpu:08x}\n")
    two_nodes = "mount --bind nodes /sys/devices/system/node &&"
    load = f"""{installed.duckdb_shell()} -unsigned -c "LOAD '{installed.extension()}'" """
    assert "span 2 NUMA nodes" in in_private_mounts(f"{two_nodes} {load}")
    assert in_private_mounts(f"{two_nodes} taskset -c {cpus[0]} {load}") == ""
