"""What a run says that it has not tested, and which tests it takes. Each test runs pytest on a few made-up tests."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.paths import ROOT

SAMPLE = """
import signal, subprocess
import pytest
from tests.harness import needs, options

@pytest.fixture
def bucket():
    needs.require("minio")

@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT])
def test_a_command_is_ended(number):
    assert subprocess.run(["/bin/sh", "-c", f"ulimit -c 0; kill -{number} $$"]).returncode == -number

@pytest.mark.needs("vault")
@pytest.mark.parametrize("seed", options.seeds(3))
def test_with_vault(seed): assert False

def test_with_a_bucket(bucket): assert False

@pytest.mark.gramine
def test_under_gramine(): pass

@pytest.mark.only_in("memory")
@pytest.mark.parametrize("case", range(2))
def test_slow(case): pass

@pytest.mark.also_in("memory")
def test_quick(): pass
"""


def report(*arguments, programs=("gramine-direct", "gramine-manifest"), **options):
    """What pytest prints, on one line, on a machine that has only these programs. It never starts them."""
    Path("test_sample.py").write_text(SAMPLE)
    for name in programs:
        Path(name).touch(0o700)
    settings = ["-c", ROOT / "pyproject.toml", "--rootdir", ".", "-o", f"pythonpath={ROOT}"]
    environment = os.environ | {"PATH": str(Path.cwd()), "PYTEST_ADDOPTS": ""}
    command = [sys.executable, "-m", "pytest", *settings, "-o", "testpaths=.", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return " ".join(done.stdout.split())


def ignore_signals():
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_run_under_nohup_passes_and_ends_with_what_it_has_not_tested(workers):
    by_file = ["--dist", "loadfile", "--no-loadscope-reorder"]
    _, ending = report("-n", workers, *by_file, preexec_fn=ignore_signals).split("not tested here")
    assert "Nothing ran on SGX. 1 test ran under gramine-direct" in ending
    assert "3 tests skipped: vault is not on PATH. Install conda-forge's package vault" in ending
    assert "1 test skipped: minio is not on PATH. Install conda-forge's package minio-server" in ending
    assert "make test-memory 2 tests:" in ending
    assert "make test-tsan" in ending
    assert "5 passed, 4 skipped" in ending


def test_only_a_test_that_ran_on_sgx_counts():
    assert "Nothing ran on SGX, or under Gramine" in report("--runtime", "sgx", programs=())
    assert "Nothing ran on SGX" not in report("--runtime", "sgx")


def test_a_suite_has_its_slow_tests_and_its_quick_ones():
    output = report("--suite", "memory")
    assert "3 passed, 8 deselected" in output
    assert "left out" not in output
