"""The host adds no code to a measured server, whatever the operator writes in the settings or the lock file."""

import os
import re
import subprocess
import tomllib
from contextlib import chdir
from pathlib import Path

import pytest

from duckseal.base import installed
from duckseal.base.errors import DucksealError
from duckseal.deploy.build.build_record import BuildRecord
from tests.harness.commands import ok, refused
from tests.harness.dataset_storage import at
from tests.harness.options import IN_BUCKET, RUNTIME
from tests.harness.servers import deploy

CODE_FOLDERS = ["/etc", "/usr/lib/ssl", "//.duckseal/glibc-hwcaps"]


def build_server():
    data = at("set")
    ok("owner", "init")
    Path("duckseal.toml").write_text(f'data = "{data}"\nowner = "owner/owner.crt"\nmemory = "2G"\nthreads = 2\n')
    ok("build")


@pytest.mark.gramine
@pytest.mark.skipif(RUNTIME == "sgx", reason="this server is attested")
def test_a_measured_server_without_sgx_says_so_and_runs_nothing_from_the_host(tmp_path):
    deployment = deploy(tmp_path, "direct", is_measured=True)
    assert "insecure__" not in Path("deployment/duckdb.manifest.sgx").read_text()
    assert '"run"' in Path("deployment/duckseal.service").read_text()
    assert "takes none from the host" in refused("run", "--", "-c", "SELECT 1")
    Path("deployment/runtime/.duckdbrc").write_text("SELECT 'ran' || 'init';\n")
    with deployment.running(stdin="SELECT 'ran' || 'stdin';\n"):
        assert "not attested" in refused("owner", "unlock", deployment.address)
        deployment.unlock()
        assert deployment.stop() == 0
    assert "NOT ATTESTED" in deployment.log
    assert "ranstdin" not in deployment.log
    assert "raninit" not in deployment.log
    ok("owner", "init", "--folder", "stranger")
    assert "another owner" in refused("owner", "expect", "--folder", "stranger", "--lock", "deployment/duckseal.lock")


@pytest.mark.gramine
def test_no_path_of_the_operators_is_in_a_servers_manifest():
    build_server()
    settings, manifest = Path("duckseal.toml").read_text(), Path("deployment/duckdb.manifest").read_text()
    mounts = [mount["path"] for mount in tomllib.loads(manifest)["fs"]["mounts"]]
    assert mounts == ["/.duckseal", *([] if IN_BUCKET else ["/.data"]), "/.spill", "/.audit"]
    for folder in CODE_FOLDERS:
        changed = settings.replace(f'"{at("set")}"', f'"{at(folder)}"')
        Path("duckseal.toml").write_text(changed + 'spill = "elsewhere"\n')
        ok("build", "--unsigned")
        assert Path("deployment/duckdb.manifest").read_text() == manifest


@pytest.mark.gramine
@pytest.mark.needs("strace")
def test_a_server_opens_nothing_of_the_hosts_but_data_spill_and_audit(tmp_path):
    server = deploy(tmp_path, "direct", "max_connections = 100")  # So little memory that it spills.
    trace = ["strace", "-D", "-f", "-e", "trace=%file", "-o", tmp_path / "trace"]
    trace += ["--decode-pids=comm"] if IN_BUCKET else []
    with server.running(prefix=trace):
        for _ in range(2):
            server.unlock()
            with server.connect("hr") as hr:
                hr.execute("SET TIME ZONE 'Asia/Tokyo'; SELECT now(), max(email COLLATE de) FROM people")
                hr.execute("CREATE TEMP TABLE t AS SELECT sha256(range::VARCHAR) FROM range(6000000)")
            server.lock()
    # For a bucket, the gateway runs beside the server, and the launcher removes its ticket afterwards.
    calls = re.sub(r"(?m)^\d+<(duckseal|python[^>]*)> .*\n", "", Path("trace").read_text())
    # The launcher and Gramine's start script come before the last exec.
    inside = calls.rpartition("execve(")[2].partition("\n")[2]
    paths = {path.replace("//", "/") for path in re.findall(r'\((?:AT_FDCWD, )?"([^"]*)"', inside)}
    for part in ("mounts/spill/duckseal-", "mounts/audit/", "runtime/libstdc++"):
        assert any(path.startswith(part) for path in paths), part
    assert any(path.startswith("mounts/data/people") for path in paths) != IN_BUCKET
    # Gramine's own, before the program starts. On SGX they are read outside the enclave, and checked inside.
    gramines = r"duckdb\.manifest|/dev/urandom|/proc/(self/(maps|exe)|cpuinfo|meminfo|stat)|/sys/.*|.*/libpal\.so"
    ours = r"(runtime|mounts/data|mounts/spill|mounts/audit)(/.*)?"
    # The launcher goes on measuring the spill folder, by its absolute path.
    ours += rf"|{re.escape(str(server.home))}/spill(/\.duckseal-free-space|/duckseal-\w+\.scratch)?"
    assert {path for path in paths if not re.fullmatch(f"{gramines}|{ours}", path) or ".." in path} == set()
    assert not [path for path in paths if path.endswith(".cnf")]


def test_openssl_loads_no_configuration(keys):
    """With this one, OpenSSL has no cipher at all."""
    Path("openssl.cnf").write_text(
        "openssl_conf = start\n[start]\nproviders = list\n[list]\nnull = null\n[null]\nactivate = 1\n"
    )
    environment = os.environ | {"OPENSSL_CONF": str(Path("openssl.cnf").absolute())}
    assert subprocess.run(["openssl", "rand", "1"], env=environment, capture_output=True, check=False).returncode != 0
    statements = "SET duckseal_write_keys = 'footer'; COPY (SELECT 7 AS n) TO 't.parquet'; FROM 't.parquet'"
    command = [installed.duckdb_shell(), "-unsigned", "-csv", "-cmd", f"LOAD '{installed.extension()}'"]
    command += ["-c", f"CALL duckseal_load_keys('{keys}'); {statements}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.stdout.endswith("n\n7\n"), done.stderr


@pytest.fixture(scope="module")
def lock_text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lock")
    with chdir(folder):
        build_server()
    return (folder / "deployment/duckseal.lock").read_text()


@pytest.mark.gramine
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("duckseal", r'"0.1\u001b[2J"'),
        ("version", "1"),
        ("gramine", "1.9"),
        ("mrenclave", '"ab"'),
        ("kind", '"auto"'),
        ("data", r'["/srv/a\nb"]'),
        ("data", '["~/.ssh"]'),
        ("memory", '"auto"'),
        ("memory", '"4096T"'),
        ("allocator", '"../../evil"'),
        ("owner", '"/etc/passwd"'),
        ("listen", '"127.0.0.1:1\\", \\"x"'),
        ("query_seconds", "4294967296"),
        ("enclave_size", "1099511627776"),
        ("memory_limit", "-1"),
        ("memory_limit", '"1; LOAD x"'),
        ("async_threads", "true"),
        ("max_threads", "1000000000"),
        ("preheat", '"true\\nloader.env.LD_AUDIT = 1"'),
        ("cpus", '["0; reboot"]'),
        ("duckdb", '"not a hash"'),
    ],
)
def test_each_field_of_a_lock_file_is_checked(lock_text, name, value):
    changed, count = re.subn(f"(?m)^{name} = .*", lambda _: f"{name} = {value}", lock_text)
    assert count == 1
    Path("duckseal.lock").write_text(changed)
    with pytest.raises(DucksealError, match=name) as error:
        BuildRecord.load(Path("duckseal.lock"))
    assert "\x1b" not in str(error.value)


@pytest.mark.gramine
def test_a_lock_file_can_neither_leave_out_nor_add_code(lock_text):
    some_hash = f'"{"0" * 64}"'
    for text, named in (
        (re.sub(r'(?m)^"liballocation_guard.so".*', "", lock_text), "liballocation_guard.so"),
        (f'{lock_text}"ld.so.preload" = {some_hash}\n', "ld.so.preload"),
        (f'{lock_text}"../libc.so.6" = {some_hash}\n', "libc.so.6"),
        (f'{lock_text}"libextra.so" = {some_hash}\n', "libextra.so"),
    ):
        Path("duckseal.lock").write_text(text)
        assert named in refused("build", "check", "--lock", "duckseal.lock")
