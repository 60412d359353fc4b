"""The slower targets of the Makefile, and the plugin that keeps their tests out of `make test`.

`only_in("memory")` marks a test that only `make test-memory` runs, and `also_in("memory")` one that both run.
`only_in("slow", runtime="direct")` marks only those of a test's cases that have this parameter.
"""

from collections import Counter

import pytest

from duckseal.deploy.plan import virtual_machines

# What `make test-NAME` adds to `make test`.
SUITES = {
    "buckets": "datasets and servers in MinIO, and writers that are killed at each request",
    "clients": "psql 18, node-postgres, pgx, dbplyr, psqlODBC, pg_dump, pgAdmin, Superset and others",
    "fleet": "replicas under load for minutes",
    "memory": "greedy analysts, with each allocator in each runtime",
    "packaging": "the wheel, an install from git, the images, and the charts against Kubernetes' API server",
    "slow": "more kills, slips, sweeps and pushes, and more of the servers' tests under Gramine",
    "spark": "Spark reads files, and splits queries among replicas",
    "values": "deep and huge values in every function and cast",
    "vm": "boots of changed images, and the tests of a server in an emulated virtual machine",
}
# These take the tests of whole folders, with other options or another build.
OTHER_TARGETS = {
    "test-answers": "many more random tables and queries",
    "test-dialect": "100,000 random expressions and queries against PostgreSQL",
    "test-stories": "many more random sequences of commands",
    "test-asan": "the server under AddressSanitizer",
    "test-tsan": "the server under ThreadSanitizer",
    "fuzz": "libFuzzer on each parser",
}
_AREAS_OF_SERVERS = {"cleanroom", "owner", "postgres", "server", "stories"}
# How many tests of each suite this run has deselected.
LEFT_OUT = pytest.StashKey[Counter]()


def pytest_configure(config):
    config.addinivalue_line("markers", "only_in(suite): `make test-SUITE` runs it, and `make test` does not")
    config.addinivalue_line("markers", "also_in(suite): `make test-SUITE` runs it, as `make test` does")
    config.addinivalue_line("markers", "any_runtime: its cases that are marked gramine run in a virtual machine too")
    config.addinivalue_line("markers", "not_in_vm(reason): it looks at what a virtual machine does not have or show")
    config.stash[LEFT_OUT] = Counter()


def _suites(item, marker):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    marks = [mark for mark in item.iter_markers(marker) if mark.kwargs.items() <= parameters.items()]
    names = {name for mark in marks for name in mark.args}
    if unknown := names - SUITES.keys():
        raise pytest.UsageError(f"{item.nodeid}: there is no suite {unknown.pop()!r}. Add it to {__file__}.")
    return names


def _is_for_vm(item, runtime):
    """The cases of a server in that runtime, whatever their suite. Other areas also run shells in it."""
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    takes_runtime = any(isinstance(value, str) and value == runtime for value in values)
    is_marked = item.get_closest_marker("any_runtime") and item.get_closest_marker("gramine")
    is_of_server = is_marked or (takes_runtime and item.path.parent.name in _AREAS_OF_SERVERS)
    return is_of_server and not item.get_closest_marker("not_in_vm") and _suites(item, "only_in") <= {"slow"}


@pytest.hookimpl(trylast=True)  # After -k and -m, so that only the tests that were asked for count as left out.
def pytest_collection_modifyitems(config, items):
    wanted, runtime, kept, dropped = config.getoption("suite"), config.getoption("runtime"), [], []
    for item in items:
        only, also = _suites(item, "only_in"), _suites(item, "also_in")
        is_kept = wanted in only | also if wanted else not only
        if runtime in virtual_machines.RUNTIMES and not wanted:
            is_kept = _is_for_vm(item, runtime)
        (kept if is_kept else dropped).append(item)
        if not wanted:
            config.stash[LEFT_OUT].update(only)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def pytest_sessionfinish(session):
    """Under xdist only the workers collect, and each of them collects everything."""
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["left_out"] = dict(session.config.stash[LEFT_OUT])


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    node.config.stash[LEFT_OUT] |= Counter(getattr(node, "workeroutput", {}).get("left_out"))
