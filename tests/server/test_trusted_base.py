"""A server's extension has nothing of the shell's, and the shell's nothing of a server's."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from duckseal.base import installed
from duckseal.base.quoting import sql_string
from scripts.measure import trusted_base
from tests.harness.commands import ok
from tests.harness.dataset_storage import at
from tests.harness.paths import ROOT

SHELL, SERVER = installed.extension(), installed.server_extension()
NAMES = "SELECT function_name FROM duckdb_functions() UNION SELECT name FROM duckdb_settings()"


def stock_duckdb(extension, sql):
    load = [] if extension is None else ["-cmd", f"LOAD {sql_string(extension)}"]
    command = [installed.duckdb_shell(), "-unsigned", "-no-init", "-bail", "-csv", "-noheader", *load, "-c", sql]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def names_added_by(extension):
    def names(loaded):
        return set(stock_duckdb(loaded, NAMES).stdout.splitlines())

    return names(extension) - names(None)


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_servers_extension_adds_only_what_starts_a_server_and_binds_an_owners_sql():
    for_owners = {"duckseal_add_postgres_meaning", "duckseal_translate", "duckseal_postgres_type"}
    assert names_added_by(SERVER) == {"duckseal_serve", "duckseal_allocator", *for_owners}


def test_the_shells_extension_cannot_start_a_server():
    added = names_added_by(SHELL)
    assert {"duckseal_load_keys", "duckseal_open_dataset", "duckseal_write_keys", "duckseal_allocator"} < added
    assert "duckseal_serve" not in added


@pytest.mark.parametrize(
    "statement",
    [
        "COPY (SELECT 1) TO 'out.parquet'",
        "COPY (SELECT 1) TO 'out.csv'",
        "COPY (SELECT 1 AS a, 2 AS b) TO 'out' (FORMAT parquet, PARTITION_BY a)",
        "ATTACH 'out.db'",
        "EXPORT DATABASE 'out'",
    ],
)
def test_a_database_that_has_loaded_a_servers_extension_writes_no_file(statement):
    assert "This server writes no file" in stock_duckdb(SERVER, statement).stderr
    assert list(Path().glob("*out*")) == []
    assert stock_duckdb(SHELL, statement).returncode == 0
    assert list(Path().glob("out*")) != []


@pytest.mark.parametrize(
    ("has", "lacks", "symbols"),
    [
        (
            SHELL,
            SERVER,
            [
                "parquet::Encrypt(",
                "PagePipeline::",
                "WriteKeys::Parse",
                "EncryptingHandle",
                "SeenRevisions",
                "ParseKeyFile",
            ],
        ),
        (SERVER, SHELL, ["duckseal::server::", "duckseal::postgres::", "duckseal::custody::", "SSL_new", " U listen"]),
    ],
    ids=["shell", "server"],
)
def test_only_one_extension_has_the_code(has, lacks, symbols):
    with_them, without = (output_of("nm", "--demangle", extension) for extension in (has, lacks))
    assert [symbol for symbol in symbols if symbol not in with_them] == []
    assert [symbol for symbol in symbols if symbol in without] == []


@pytest.mark.gramine
def test_a_deployment_holds_and_measures_only_its_own_extension():
    def measured(folder):
        trusted = tomllib.loads(Path(folder, "duckdb.manifest").read_text())["sgx"]["trusted_files"]
        names = {Path(file["uri"]).name for file in trusted}
        assert names | {"libsysdb.so"} == {path.name for path in Path(folder, "runtime").iterdir()}
        return {"libssl" if "ssl" in name else name for name in names if re.search("extension|ssl", name)}

    ok("build", "shell", "--defaults", "--unsigned")
    assert measured("shell") == {SHELL.name}
    ok("owner", "init")
    Path("duckseal.toml").write_text(f'data = "{at("set")}"\nowner = "owner/owner.crt"\nmemory = "2G"\nthreads = 2\n')
    ok("build", "server", "--unsigned")
    assert measured("server") == {SERVER.name, "libssl"}
    assert Path("server/runtime", SERVER.name).read_bytes() == SERVER.read_bytes()


@pytest.mark.gramine
def test_the_trusted_base_that_is_counted_is_a_servers():
    sources = trusted_base.sources_of({path.name for path in trusted_base.measured_files().values()})
    counted = {str(path.relative_to(ROOT)) for path in sources}
    of_server = {str(path.relative_to(ROOT)) for path in (ROOT / "duckdb-ext/server").rglob("*.[ch]pp")}
    assert of_server | {"allocators/allocation_guard.cpp", "duckdb-ext/core/parquet/plain_view.cpp"} < counted
    assert [name for name in counted if re.search("/shell/|/binding/|encryptor", name)] == []
