"""The pinned OpenSSL and allocators."""

import ctypes.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from duckseal.base import installed
from duckseal.deploy.plan.allocators import Allocator
from scripts.build import fetch_libraries
from tests.harness.commands import sql
from tests.harness.paths import ROOT

CRYPTO = installed.share("") / "libduckseal_crypto.so"
PINNED_VERSION = fetch_libraries.PINS["openssl"]["file"].split("-")[1]
FOR_VAES = {"vaes", "vpclmulqdq", "avx512f", "avx512dq", "avx512bw", "avx512vl"}


def python(program, **environment):
    return subprocess.check_output([sys.executable, "-c", program], env=os.environ | environment, text=True).strip()


@pytest.mark.needs("pinned openssl")
def test_a_cpu_with_vaes_gets_it(runtime):
    flags = set(re.search(r"(?m)^flags.*", Path("/proc/cpuinfo").read_text())[0].split())
    (row,) = sql("FROM duckseal_info()", "--runtime", runtime)
    assert (row["cipher_version"], row["cipher_code_path"]) == (
        PINNED_VERSION,
        "VAES" if flags >= FOR_VAES else "AES-NI",
    )


@pytest.mark.needs("pinned openssl")
@pytest.mark.parametrize("mask", ["~0:~0", "~0:~0x20000000000"])
def test_the_code_path_is_the_one_that_openssl_itself_chooses(mask):
    """A build whose assembler lacks VAES has a function of this name that always says no."""
    symbols = {name: int(at, 16) for at, name in re.findall(r"(\w+) \w (\w+)", subprocess.getoutput(f"nm '{CRYPTO}'"))}
    distance = symbols["ossl_vaes_vpclmulqdq_capable"] - symbols["OpenSSL_version"]
    program = f"""
import ctypes, duckseal
print(duckseal.connect().execute("SELECT cipher_code_path FROM duckseal_info()").fetchone()[0])
known = ctypes.cast(ctypes.CDLL({str(CRYPTO)!r}).duckseal_OpenSSL_version, ctypes.c_void_p).value
print("VAES" if ctypes.CFUNCTYPE(ctypes.c_int64)(known + {distance})() else "AES-NI")"""
    ours, openssls = python(program, OPENSSL_ia32cap=mask).split()
    assert ours == openssls


@pytest.mark.needs("pinned openssl")
def test_the_systems_openssl_cannot_stand_in_for_ours():
    query = "SELECT cipher_version FROM duckseal_info()"
    program = f"import ssl, duckseal; print(duckseal.connect().execute({query!r}).fetchone()[0])"
    assert python(program, LD_PRELOAD=ctypes.util.find_library("ssl")) == PINNED_VERSION


@pytest.mark.needs("pinned openssl")
def test_the_command_line_loads_no_openssl_configuration(keys):
    Path("openssl.cnf").write_text("openssl_conf = a\n[a]\nproviders = b\n[b]\nnull = null\n[null]\nactivate = 1\n")
    program = f"""
import hashlib, os, pathlib
from duckseal.keys.ring import KeyRing
os.environ["OPENSSL_CONF"] = "openssl.cnf"
print(*sorted(KeyRing(pathlib.Path({str(keys)!r})).available_ids()))"""
    assert python(program) == "finance footer pii"


@pytest.mark.parametrize("name", ["jemalloc", "mimalloc"])
def test_an_allocator_serves_every_function_whose_blocks_it_will_be_asked_to_free(name):
    needed = {
        "malloc",
        "calloc",
        "realloc",
        "free",
        "posix_memalign",
        "aligned_alloc",
        "memalign",
        "malloc_usable_size",
    }
    assert needed <= set(fetch_libraries.exported_by(Allocator.named(name).library))
    assert "Copyright" in installed.share(f"LICENSE.{name}").read_text()


def test_a_package_with_another_hash_is_refused(tmp_path):
    (tmp_path / fetch_libraries.PINS["openssl"]["file"]).write_text("something else")
    environment = os.environ | {"DUCKSEAL_CONDA_PACKAGES": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, ROOT / "scripts/build/fetch_libraries.py", "openssl"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, "is not the package" in done.stderr, list(tmp_path.glob("duckseal/*"))) == (1, True, [])
