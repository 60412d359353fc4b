"""pytest's options for duckseal, as constants that test modules import.

pyproject.toml loads this as a plugin, so the constants have their values before any conftest.py or test is imported.
"""

import os
from pathlib import Path

import pytest

from duckseal.deploy.plan import virtual_machines
from tests.harness.paths import ROOT
from tests.harness.suites import SUITES

# For programs that start the harness's servers without pytest.
RUNTIME, IN_BUCKET, SANITIZER, IN_VM = "direct", False, None, False


def seed_range(text):
    first, is_range, last = text.partition("-")
    return range(int(first), int(last) + 1) if is_range else range(int(first))


def _path(text):
    """Absolute, since each test has a working folder of its own."""
    return Path(text).resolve()


def pytest_addoption(parser):
    add = parser.getgroup("duckseal").addoption
    add("--suite", choices=SUITES, help="the tests of `make test-SUITE`, with those that are too slow for `make test`")
    add(
        "--runtime",
        choices=["direct", "sgx", *virtual_machines.RUNTIMES],
        default="direct",
        help="what runs the tests that are marked gramine; a virtual machine takes only those of a server",
    )
    add("--seeds", type=seed_range, help="for random tests: a count, or a range such as 100-200 with both ends")
    add("--in-bucket", action="store_true", help="keep the datasets in MinIO; for tests that are marked any_storage")
    add("--sanitizer", choices=["address", "thread"], help="servers load the extension in build/SANITIZER")
    add("--fleet-seconds", type=int, default=12, help="how long a fleet is under load")
    add("--spark-scale", type=float, default=0.1, help="TPC-H's scale factor in Spark's tests")
    add("--clients", type=_path, help="the folder that tests/postgres/clients/install.sh has filled")
    add("--jdbc-jar", type=_path, default="/usr/share/java/postgresql.jar", help="PostgreSQL's JDBC driver")
    add(
        "--public-files",
        type=_path,
        default=os.environ.get("DUCKSEAL_FIXTURES") or str(ROOT.parent / "shared" / "fixtures"),
        help="the folder with other projects' test files, which are not ours to copy",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    global IN_VM, RUNTIME, SEEDS, IN_BUCKET, SANITIZER, FLEET_SECONDS, SPARK_SCALE, CLIENTS, JDBC_JAR, PUBLIC
    given = early_config.known_args_namespace
    RUNTIME, SEEDS, IN_BUCKET, SANITIZER = given.runtime, given.seeds, given.in_bucket, given.sanitizer
    IN_VM = RUNTIME in virtual_machines.RUNTIMES
    FLEET_SECONDS, SPARK_SCALE = given.fleet_seconds, given.spark_scale
    CLIENTS, JDBC_JAR, PUBLIC = given.clients, given.jdbc_jar, given.public_files


def seeds(usual_count):
    return range(usual_count) if SEEDS is None else SEEDS
