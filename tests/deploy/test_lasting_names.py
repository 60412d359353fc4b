"""Gramine drops the sync of a folder, so the host has to see a file synced once it has its final name."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.harness.commands import DUCKSEAL


@pytest.mark.needs("strace")
def test_new_replaced_and_partitioned_files_are_synced_under_their_final_names(keys, runtime):
    if runtime == "sgx":
        pytest.skip("strace cannot follow an enclave")
    Path("out").mkdir()
    Path("out/replaced.parquet").touch()
    statements = (
        "SET duckseal_write_keys = 'footer'; COPY (SELECT 1) TO 'out/new.parquet'; "
        "COPY (SELECT 1) TO 'out/replaced.parquet'; "
        "COPY (SELECT 1 AS a, 2 AS b) TO 'out/parts' (FORMAT parquet, PARTITION_BY a)"
    )
    trace = ["strace", "-f", "-y", "--seccomp-bpf", "-e", "trace=fsync,rename", "-o", "trace"]
    command = [DUCKSEAL, "sql", "--runtime", runtime, "--keys", keys, "-c", statements]
    subprocess.run([*trace, *command], capture_output=True, check=True)
    # With -y, a descriptor is shown by the name that it has at that moment.
    synced = set(re.findall(r"fsync\(\d+<(.*?)>", Path("trace").read_text()))
    written = {str(path) for path in Path("out").resolve().rglob("*.parquet")}
    assert len(written) == 3
    assert written <= synced
