"""`make wheel`, and pip's install from a git URL."""

import hashlib
import os
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from duckseal.base import installed
from scripts.build.repair_wheel import SHARE, changed_binaries
from tests.harness.commands import ok
from tests.harness.paths import ROOT
from tests.harness.trials import trying
from tests.packaging.installs import install, run

slow = pytest.mark.only_in("packaging")


def hashes(share):
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in share.iterdir() if path.is_file()}


def check_installation(programs):
    """It has this build's binaries, and serves a trial with no other program on PATH."""
    (share,) = programs.parent.glob(f"lib/*/site-packages/{SHARE}")
    assert hashes(share) == hashes(installed.share(""))
    Path("people.csv").write_text("id,email\n1,ana@example.com\n2,bo@example.com\n")
    Path("path").mkdir()
    Path("path/numactl").symlink_to("/usr/bin/numactl")
    environment = os.environ | {"PATH": str(Path("path").absolute())}
    with trying("people.csv", "--mask", "email", program=programs / "duckseal", env=environment) as trial:
        assert trial.rows("analyst", "SELECT max(email) FROM people") == [("bo@example.com",)]
        assert str(programs.parent) in Path(f"/proc/{trial.process.pid}/cmdline").read_text()


def test_a_wheel_with_a_patched_missing_or_grafted_binary_is_noticed():
    with zipfile.ZipFile("a.whl", "w") as wheel:
        for path in installed.share("").iterdir():
            if path.is_file() and path.name != "probe":
                wheel.writestr(SHARE + path.name, path.read_bytes() + b"\0" * (path.name == "start"))
        wheel.writestr("duckseal.libs/libssl.so.3", b"")
    assert changed_binaries(Path("a.whl")) == ["duckseal.libs/libssl.so.3", f"{SHARE}probe", f"{SHARE}start"]


@slow
@pytest.mark.needs("pinned openssl")
def test_the_wheel_runs_a_trial_without_a_compiler(wheel, from_wheel):
    assert re.fullmatch(r"duckseal-[\d.]+-py3-none-manylinux_2_\d+_x86_64\.whl", wheel.name)
    check_installation(from_wheel)


@slow
@pytest.mark.gramine
@pytest.mark.needs("pinned openssl")
def test_the_wheel_gives_the_mrenclave_of_the_checkout(fresh, from_wheel):
    ok("build", "ours")
    assert "It matches the lock file." in run(from_wheel, "build", "theirs", "--lock", "ours/duckseal.lock")


@slow
@pytest.mark.needs("pinned openssl")
def test_pip_installs_from_a_git_url(tmp_path):
    """pip builds the last commit, in a folder of its own. That takes as long as the first `make`."""
    binaries = ["duckdb-ext", "allocators", "scripts/build"]
    if subprocess.run(["git", "diff", "--quiet", "HEAD", "--", *binaries], cwd=ROOT, check=False).returncode != 0:
        pytest.skip("The binaries' sources differ from the last commit, or this is no git checkout. Commit them.")
    check_installation(install(tmp_path / "venv", f"git+{ROOT.as_uri()}"))
