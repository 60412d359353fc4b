"""Deployment folders, rendered, signed and run by the real Gramine."""

import hashlib
import json
import os
import pty
import re
import select
import shlex
import shutil
import signal
import subprocess
import tomllib
from pathlib import Path

import pytest

from duckseal.base import installed
from duckseal.deploy.plan import diagnosis, doctor
from duckseal.deploy.plan.gramine import find as gramine_files
from duckseal.deploy.plan.host import Host, Node
from tests.harness.commands import DUCKSEAL, ok, refused, run
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.options import RUNTIME
from tests.harness.pyarrow_files import arrow_write
from tests.harness.tables import people
from tests.harness.waiting import wait_until

pytestmark = pytest.mark.gramine
QUERY = ["-csv", "-noheader", "-c", "SELECT count(email) FROM 't.parquet'"]


def gramine(folder, *arguments, runtime=RUNTIME):
    return subprocess.run(
        [f"gramine-{runtime}", "duckdb", *arguments], cwd=folder, capture_output=True, text=True, input="", check=False
    )


def mrenclave(*arguments, **options):
    return ok("build", *arguments, **options).partition("MRENCLAVE ")[2][:64]


@pytest.fixture
def built():
    arrow_write(people(), "lake/t.parquet")
    Path("duckseal.toml").write_text('data = "lake"\nmemory = "1G"\nthreads = 2\n')
    measurement = mrenclave()
    write_keys("deployment/keys.toml", KEYS)
    return measurement


@pytest.mark.only_in("slow")
def test_the_folder_of_make_manifest():
    ok("build", "shell", "--defaults", *(["--unsigned"] if RUNTIME == "direct" else []))
    arrow_write(people(), "shell/t.parquet")
    assert "is not in the key ring" in gramine("shell", *QUERY).stdout
    write_keys("shell/other.toml", KEYS)
    assert gramine("shell", "-cmd", "CALL duckseal_load_keys('other.toml')", *QUERY).stdout.endswith("\n454\n")
    write_keys("shell/keys.toml", KEYS)
    assert gramine("shell", *QUERY).stdout == "454\n"
    Path("shell/keys.toml").write_text("[keys]\nbroken")
    assert gramine("shell", "-c", "SELECT 1").returncode == 1


def test_a_moved_folder_runs_and_its_manifest_is_strict(built):
    Path("deployment").rename("moved")
    assert gramine("moved", *QUERY).stdout == "454\n"
    assert (
        ok(
            "run",
            "moved",
            "--runtime",
            "native",
            "--",
            *QUERY[:-1],
            f"SELECT count(email) FROM '{Path.cwd()}/lake/t.parquet'",
        )
        == "454\n"
    )
    text = Path("moved/duckdb.manifest.sgx").read_text()
    manifest = tomllib.loads(text)
    assert [word for word in text.split() if "insecure__" in word] == ["insecure__use_cmdline_argv"]
    assert (manifest["sgx"]["debug"], manifest["sgx"]["enclave_size"]) == (False, "1024M")
    trusted = {file["uri"] for file in manifest["sgx"]["trusted_files"]} | {manifest["loader"]["entrypoint"]["uri"]}
    assert trusted == {f"file:runtime/{path.name}" for path in Path("moved/runtime").iterdir()}
    assert Path("moved/runtime/duckdb").read_bytes() == installed.duckdb_shell().read_bytes()
    assert not any(b"PRIVATE KEY" in path.read_bytes() for path in Path("moved").iterdir() if path.is_file())
    Path("secret.txt").write_text("outside")
    assert "outside" not in gramine("moved", "-c", f"FROM read_text('{Path.cwd()}/secret.txt')").stdout


def test_what_changes_mrenclave_and_what_does_not(built):
    Path("owner").mkdir()
    shutil.copy("deployment/duckseal.lock", "owner")
    subprocess.run(["gramine-sgx-gen-private-key", "owner/key.pem"], check=True)
    assert mrenclave("check", "--lock", "duckseal.lock", "--signing-key", "key.pem", cwd="owner") == built
    arrow_write(people(), "lake/more.parquet")
    assert mrenclave() == built
    assert Path("deployment/keys.toml").exists()

    Path("own").mkdir()
    Path("own/duckseal.duckdb_extension").write_bytes(b"other" + installed.extension().read_bytes())
    others = {mrenclave("changed", "--binaries", "own")}
    assert "differ from the lock file's: duckseal.duckdb_extension" in refused(
        "build", "x", "--lock", "changed/duckseal.lock"
    )
    settings = Path("duckseal.toml").read_text()
    for change in ('allocator = "jemalloc"', "edmm = true"):
        Path("duckseal.toml").write_text(f"{settings}{change}\n")
        others.add(mrenclave("changed"))
    assert len(others - {built}) == 3

    lock = Path("deployment/duckseal.lock")
    lock.write_text(lock.read_text().replace("debug = false", "debug = true"))
    assert "Do not trust that deployment" in refused("build", "x", "--lock", lock)
    assert "part of the deployment" in refused("build", "owner", "--signing-key", "owner/key.pem")


def test_a_changed_trusted_file(built):
    with Path("deployment/runtime/init.sql").open("a") as script:
        script.write("SELECT 'injected';\n")
    output = refused("run", "--runtime", RUNTIME, "--", "-c", "SELECT 1")
    assert "injected" not in output
    assert "changed after the build: init.sql" in output
    assert "injected" not in gramine("deployment", "-c", "SELECT 1").stdout
    with next(Path("deployment/runtime").glob("lib*crypto.so*")).open("ab") as library:
        library.write(b"\0")
    assert "crypto.so" in refused("run", "--runtime", RUNTIME)
    assert gramine("deployment", "-c", "SELECT 1").returncode != 0


@pytest.mark.skipif(Path("/dev/sgx_enclave").exists(), reason="this machine has SGX")
def test_without_a_device(built):
    assert "The sgx runtime is not available" in refused("run", "--runtime", "sgx")
    done = gramine("deployment", runtime="sgx")
    assert "duckseal doctor" in diagnosis.diagnose(done.stderr, done.returncode)


def build_server(settings="", *, edmm=False):
    """For a described host that has SGX."""
    node = Node(0, [[0]], memory=16 << 30, epc=8 << 30)
    Path("host.json").write_text(doctor.as_json(Host([node], sgx=True, sgx_device="ok", edmm=edmm)))
    ok("owner", "init")
    Path("set").mkdir()
    Path("duckseal.toml").write_text(f'data = "set"\nowner = "owner/owner.crt"\nmemory = "2G"\n{settings}\n')
    return mrenclave("--host", "host.json")


@pytest.mark.parametrize("edmm", [False, True])
def test_the_signed_attributes_of_a_server(edmm):
    debug, exinfo = 0x2, 0x1
    measurement = build_server(edmm=edmm)
    view = ["gramine-sgx-sigstruct-view", "--verbose", "--output-format", "json", "deployment/duckdb.sig"]
    signed = json.loads(subprocess.check_output(view))
    assert (signed["mr_enclave"], signed["debug_enclave"]) == (measurement, False)
    assert (int(signed["attribute_flags"], 16) & debug, bool(int(signed["misc_select"], 16) & exinfo)) == (0, edmm)
    sgx = tomllib.loads(Path("deployment/duckdb.manifest.sgx").read_text())["sgx"]
    assert (sgx["edmm_enable"], sgx["preheat_enclave"], sgx["remote_attestation"]) == (edmm, not edmm, "dcap")


@pytest.mark.skipif(Path("/dev/sgx_enclave").exists(), reason="this machine has SGX")
@pytest.mark.parametrize("edmm", [False, True])
def test_gramine_sgx_accepts_a_servers_manifest_as_far_as_the_device(edmm):
    build_server(edmm=edmm)
    assert "Cannot open /dev/sgx_enclave" in gramine("deployment", runtime="sgx").stderr
    signed = Path("deployment/duckdb.manifest.sgx")
    signed.write_text(signed.read_text().replace('"2048M"', '"3072M"'))
    assert "power of two" in gramine("deployment", runtime="sgx").stderr


@pytest.mark.only_in("slow")
def test_binaries_are_those_that_the_lock_names_and_include_the_pal():
    """The operator's system has a library that the owner's has not, and another build of Gramine."""
    build_server()
    shutil.copytree("deployment/runtime", "theirs")
    pal = bytearray(gramine_files().sgx_pal.read_bytes())
    pal[pal.index(b"Gramine")] ^= 0x20
    Path("theirs/libpal.so").write_bytes(pal)
    Path("theirs/libz.so.1").write_bytes(b"a library")
    lock = Path("deployment/duckseal.lock")
    text = re.sub("(?m)^mrenclave = .*", "", lock.read_text())
    text = re.sub('(?m)^"libpal.so" = .*', f'"libpal.so" = "{hashlib.sha256(pal).hexdigest()}"', text)
    Path("unsigned.lock").write_text(f'{text}"libz.so.1" = "{hashlib.sha256(b"a library").hexdigest()}"\n')
    theirs = mrenclave("operator", "--lock", "unsigned.lock", "--binaries", "theirs")

    expect = ["owner", "expect", "--lock", "operator/duckseal.lock"]
    assert "lists libz.so.1" in refused(*expect)
    assert "differ from the lock file's: libpal.so" in refused(*expect, "--binaries", "operator/runtime")
    assert f"Expecting MRENCLAVE {theirs}" in ok(*expect, "--binaries", "theirs")


def test_build_creates_the_folders_that_the_unit_writes_to():
    ok("owner", "init")
    Path("duckseal.toml").write_text('data = "set"\nowner = "owner/owner.crt"\nspill = "fast disk/spill"\n')
    ok("build", "--unsigned")
    paths = shlex.split(Path("deployment/duckseal.service").read_text().partition("ReadWritePaths=")[2].split("\n")[0])
    assert [(Path(path).name, Path(path).is_dir()) for path in paths] == [("spill", True), ("audit", True)]


@pytest.mark.only_in("slow")
def test_the_audit_folder_is_not_measured_and_earlier_logs_stay():
    measurement = build_server()
    Path("deployment/audit/earlier.log").write_text("kept")
    settings = Path("duckseal.toml").read_text()
    Path("duckseal.toml").write_text(f'{settings}audit = "safe disk/logs"')
    audit = Path("safe disk/logs").absolute()
    output = ok("build", "--host", "host.json")
    assert f"MRENCLAVE {measurement}" in output
    assert f"Create the audit folder {audit} " in output
    assert "The earlier ones stay in deployment/audit" in output
    assert Path("deployment/audit/earlier.log").read_text() == "kept"
    assert Path("deployment/duckseal.service").read_text().partition("ReadWritePaths=")[2].count(f' "{audit}"\n') == 1
    assert f"Expecting MRENCLAVE {measurement}" in ok("owner", "expect", "--lock", "deployment/duckseal.lock")
    assert not audit.exists()
    audit.mkdir(parents=True)
    (audit / "later.log").touch()
    Path("duckseal.toml").write_text(settings)
    assert f"The earlier ones stay in {audit}" in ok("build", "--host", "host.json")
    for place, message in (("deployment/spill", "inside the spill folder"), ("off", "cannot be turned off")):
        Path("duckseal.toml").write_text(f'{settings}audit = "{place}"')
        assert message in refused("build", "--host", "host.json")
    Path("duckseal.toml").write_text(f'{settings}audit = "deployment/runtime/logs"')
    assert "which a build replaces" in refused("build", "--host", "host.json")


def test_a_folders_name_stays_text_in_the_manifest_and_the_record():
    name = """a "b" \\ {{ 1 + 1 }} ''' }] # é"""
    ok("init", "--data", name)
    ok("build", "--unsigned")
    folder = str(Path(name).absolute())
    manifest = tomllib.loads(Path("deployment/duckdb.manifest").read_text())
    assert (manifest["fs"]["start_dir"], manifest["fs"]["mounts"][1]) == (
        folder,
        {"path": folder, "uri": f"file:{folder}/"},
    )
    assert tomllib.loads(Path("deployment/duckseal.lock").read_text())["settings"]["data"] == [folder]


def test_exit_status_and_signals_are_forwarded(built):
    assert run("run", "--", "-c", ".exit 5").returncode == 5
    with subprocess.Popen(
        [DUCKSEAL, "run", "--", "-csv", "-noheader"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as launcher:
        launcher.stdin.write(b"SELECT 1;\n")
        assert launcher.stdout.readline() == b"1\n"
        assert "is running" in refused("build")
        launcher.send_signal(signal.SIGHUP)
        assert launcher.wait(30) == 128 + signal.SIGHUP


def test_a_long_expression_fits_the_stack():
    assert ok("sql", "--runtime", RUNTIME, "-csv", "-noheader", "-c", "SELECT " + "+".join(["1"] * 900)) == "900\n"


def test_the_prompt_edits_lines_and_keeps_keys_out_of_history():
    ours, theirs = pty.openpty()
    environment = os.environ | {"XDG_STATE_HOME": str(Path.cwd()), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    command = [DUCKSEAL, "sql", "--runtime", RUNTIME, "-csv"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as shell:
        screen = bytearray()

        def type_and_expect(typed, expected):
            def shown():
                screen.extend(os.read(ours, 4096) if select.select([ours], [], [], 0.1)[0] else b"")
                return f"{RUNTIME}>".encode() in screen.partition(expected)[2]

            screen.clear()
            os.write(ours, typed)
            wait_until(shown)

        try:
            type_and_expect(b"", b"Ctrl-D")
            type_and_expect(b"SELECT 111 *\r3\x7f2;\r", b"222")
            type_and_expect(b"\x1b[A\r", b"222")
            type_and_expect(b"PRAGMA add_parquet_key('k', 'sixteen byte key'); SELECT 20 * 20;\r", b"400")
            os.write(ours, b"\x04")
            assert shell.wait(30) == 0
        finally:
            shell.kill()
    history = Path("duckseal/history").read_text()
    assert "SELECT 111" in history
    assert "sixteen" not in history


def test_a_deployment_may_lie_within_its_spill_folder():
    measurement = build_server()
    Path("duckseal.toml").write_text(Path("duckseal.toml").read_text() + '\nspill = "."\n')
    assert f"MRENCLAVE {measurement}" in ok("build", "--host", "host.json")
