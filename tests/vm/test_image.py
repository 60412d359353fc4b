"""A virtual machine's deployment, as far as that needs no boot."""

import io
import json
import shutil
import subprocess
from pathlib import Path

import pytest
import zstandard

from duckseal.attest.trust import Trust, load_trust
from duckseal.base.errors import DucksealError
from duckseal.deploy.build import builder
from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.build.vm import debian, image
from duckseal.deploy.plan import host, settings
from duckseal.deploy.plan.planner import make_plan
from duckseal.owner.folder import Owner
from scripts.loopback.quoting_stand_in import FIRMWARE
from scripts.loopback.snp_stand_in import TCB
from tests.harness.commands import ok, refused

pytestmark = pytest.mark.needs("debian packages", "pinned openssl")


def build(folder, name, text):
    (folder / f"{name}.toml").write_text(f'owner = "owner/owner.crt"\nmemory = "2G"\n{text}\n')
    plan = make_plan(settings.load(folder / f"{name}.toml"), host.probe(with_gramine=False))
    return builder.build(plan, folder / name, None)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with an owner, and the deployments "tdx" and "snp"."""
    folder = tmp_path_factory.mktemp("built")
    Owner.create(folder / "owner", folder / "data", folder / "keys.toml", [])
    for hardware in ("tdx", "snp"):
        build(folder, hardware, f'vm = "{hardware}"\ndata = "data"\nthreads = 2')
    return folder


def record_of(folder):
    return BuildRecord.load(folder / "duckseal.lock")


def files_in(initrd):
    archive, files = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(initrd.read_bytes())).read(), {}
    start = 0
    while start < len(archive):
        size, name_size = (int(archive[start + place : start + place + 8], 16) for place in (54, 94))
        content = start + 110 + name_size + -(110 + name_size) % 4
        files[archive[start + 110 : start + 109 + name_size].decode()] = archive[content : content + size]
        start = content + size + -size % 4
    return {name: content for name, content in files.items() if content}


def test_an_image_has_no_shell_no_python_and_nothing_of_the_operators(built):
    files = files_in(built / "snp" / image.INITRD)
    assert {name for name in files if not name.endswith(".ko") and ".so" not in name} == {
        "etc/guest.json",
        "etc/server.json",
        "lib/duckdb",
        "lib/duckseal_server.duckdb_extension",
        "lib/init",
    }
    assert not [name for name, content in files.items() if str(built).encode() in content]
    assert json.loads(files["etc/server.json"])["parties"][0]["dataset"] == "gateway://data"
    for hardware in ("tdx", "snp"):
        assert sum((built / hardware / name).stat().st_size for name in record_of(built / hardware).image) < 64_000_000


def test_the_owner_builds_the_same_image_and_must_pin_its_platform(built):
    shutil.copytree(built / "owner", "owner")
    tdx, snp = (record_of(built / hardware).measurement for hardware in ("tdx", "snp"))
    assert "needs --firmware" in refused("owner", "expect", "--measurement", tdx)
    assert "needs --least-tcb" in refused("owner", "expect", "--measurement", snp)
    assert not Path("owner/trust.toml").exists()
    lock = built / "tdx/duckseal.lock"
    assert f"Expecting measurement {tdx}" in ok("owner", "expect", "--lock", lock, "--firmware", FIRMWARE.upper())
    ok("owner", "expect", "--measurement", snp, "--keep-previous", "--least-tcb", TCB)
    ok("owner", "expect", "--mrenclave", "ab" * 32, "--keep-previous")
    saved = load_trust(Path("owner"), Trust())
    assert (saved.measurements[1:], saved.tdx_firmware, saved.least_tcbs) == ((snp, tdx), (FIRMWARE,), (TCB,))


@pytest.mark.only_in("vm")
@pytest.mark.parametrize("hardware", ["tdx", "snp"])
def test_what_changes_a_machines_measurement_and_what_does_not(built, hardware):
    usual, first = f'vm = "{hardware}"\nthreads = 2\n', record_of(built / hardware)
    elsewhere = 'data = "s3://lake/x"\nspill = "s"\naudit = "a"\nlisten = "0.0.0.0:1"'
    same = build(built, "same", usual + elsewhere)
    assert (same.measurement, same.image) == (first.measurement, first.image)
    others = ["query_seconds = 5", 'allocator = "glibc"', *(['cpu_type = "EPYC-Genoa"'] if hardware == "snp" else [])]
    measurements = {build(built, "other", f'{usual}data = "data"\n{line}').measurement for line in others}
    assert len(measurements - {first.measurement}) == len(others)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('measurement = "snp:', 'measurement = "tdx:', "measurement"),
        ("\nmeasurement = ", "\n# ", "measurement"),
        ('cpu_type = "EPYC-v4"', "", "cpu_type"),
        ('cpu_type = "EPYC-v4"', 'cpu_type = "host,-aes"', "cpu_type"),
        ("\ninit = ", "\n# ", "init"),
        ("[binaries]", f'[binaries]\n"libc.so.6" = "{"0" * 64}"', "libc.so.6"),
        ("[image]", f'[image]\n"../x" = "{"0" * 64}"', "image"),
        ("debug = false", "debug = true", "debug"),
    ],
)
def test_a_machines_lock_file_can_neither_leave_out_nor_add_anything(built, old, new, message):
    text = (built / "snp/duckseal.lock").read_text()
    assert old in text
    Path("duckseal.lock").write_text(text.replace(old, new))
    with pytest.raises(DucksealError, match=message):
        record_of(Path())


def test_a_lock_file_that_claims_another_measurement_is_refused(built):
    Path("duckseal.lock").write_text((built / "snp/duckseal.lock").read_text().replace("= 3600", "= 3601"))
    with pytest.raises(DucksealError, match="but the lock file claims snp:"):
        Owner(built / "owner").measure(Path("duckseal.lock"), None)


def test_only_the_pinned_package_is_used(tmp_path, monkeypatch):
    shutil.copy(debian.archive_of(debian.STUB), tmp_path / debian.KERNEL.name)
    monkeypatch.setenv(debian.PACKAGES_VARIABLE, str(tmp_path))
    with pytest.raises(DucksealError, match="is not the pinned package"):
        debian.files_of(debian.KERNEL)


def test_a_program_that_the_guest_could_not_load_is_refused():
    with pytest.raises(DucksealError, match="needs a library that the image lacks: libtinfo"):
        image.require_loadable({"init": Path("/bin/bash")})


@pytest.mark.needs("qemu")
def test_a_run_refuses_what_does_not_go_with_the_image(built):
    shutil.copytree(built / "tdx", "deployment", ignore=shutil.ignore_patterns("runtime"))
    assert "Leave out --runtime" in refused("run", "--runtime", "direct")
    assert "takes no --runtime" in refused("run", "--runtime", "vm", "--attach", "127.0.0.1:1")
    assert "is for a virtual machine" in refused("run", built / "tdx.toml")
    assert "never signed" in refused("build", "--settings", built / "tdx.toml", "--unsigned")
    assert "not a container's" in refused("build", "--settings", built / "tdx.toml", "--oci", "image.tar")
    with Path("deployment", image.DISK).open("ab") as disk:
        disk.write(b"\0")
    assert "changed after the build: disk.raw" in refused("run")


@pytest.mark.needs("fdisk")
def test_another_program_reads_the_disks_table(built):
    done = subprocess.run(["sfdisk", "--json", built / "tdx" / image.DISK], capture_output=True, text=True, check=True)
    (partition,) = json.loads(done.stdout)["partitiontable"]["partitions"]
    assert (done.stderr, partition["type"]) == ("", "C12A7328-F81F-11D2-BA4B-00A0C93EC93B")
