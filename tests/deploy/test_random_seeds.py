"""DuckDB's random seeds, which a preloaded library fetches in batches under Gramine."""

import ctypes
import errno
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from duckseal.base import installed
from duckseal.deploy.build import binaries
from tests.harness.commands import DUCKSEAL

SYS_GETPID, SYS_GETRANDOM = 39, 318


@pytest.fixture
def syscall():
    function = ctypes.CDLL(str(installed.share(binaries.THREAD_CPU)), use_errno=True).syscall
    function.restype = ctypes.c_long
    return function


def test_no_seed_is_handed_out_twice(syscall):
    def seed(_):
        out = ctypes.c_uint64()
        assert syscall(SYS_GETRANDOM, ctypes.byref(out), ctypes.c_size_t(8), 0) == 8
        return out.value

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(seed, range(1000))) - {0}) == 1000


def test_other_calls_reach_the_kernel(syscall):
    assert syscall(SYS_GETPID) == os.getpid()
    out = ctypes.create_string_buffer(32)
    assert syscall(SYS_GETRANDOM, out, ctypes.c_size_t(32), 0) == 32
    assert syscall(SYS_GETRANDOM, out, ctypes.c_size_t(8), 1 << 20) == -1  # There is no such flag.
    assert ctypes.get_errno() == errno.EINVAL


@pytest.mark.needs("strace")
def test_seeds_share_host_calls(runtime):
    if runtime != "direct":
        pytest.skip("only gramine-direct asks the host for random bytes on DuckDB's behalf")
    filters = "SELECT count(*) FROM range(9) t(i) WHERE i % 2 = 0 OR i % 3 = 0;" * 320
    trace = ["strace", "-f", "-y", "--seccomp-bpf", "-s", "0", "-e", "trace=read", "-o", "trace"]
    subprocess.run([*trace, DUCKSEAL, "sql", "--runtime", runtime, "-c", filters], capture_output=True, check=True)
    sizes = re.findall(r'read\(\d+</dev/urandom>, ""\.\.\., (\d+)\)', Path("trace").read_text())
    assert sizes.count("256") >= 10
    assert sizes.count("8") < 100
