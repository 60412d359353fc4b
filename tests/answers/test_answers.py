"""Every answer is stock DuckDB's, whoever wrote the table and however the query reaches it. See tests/answers.

Each seed makes one table. --seeds gives a longer run: a count, or a range such as 100-200 with both ends.
"""

import inspect

import pytest

from tests.answers.cases import Cases
from tests.answers.routes import ROUTES, serving
from tests.answers.writers import WRITERS
from tests.harness import options
from tests.harness.options import RUNTIME, seeds

SEEDS = seeds(len(WRITERS))
# A longer run also asks more of each table. Its first queries are the short run's.
QUERIES = 60 if options.SEEDS else 20
# So many tables share a dataset and a server.
TOGETHER = 3 * len(WRITERS)
GROUPS = [SEEDS[start : start + TOGETHER] for start in range(0, len(SEEDS), TOGETHER)]


@pytest.fixture(scope="module", params=GROUPS, ids=lambda group: f"{group[0]}to{group[-1]}")
def cases(request, tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("answers"), request.param, QUERIES)


@pytest.fixture(scope="module")
def native_server(cases):
    with serving(cases, "native") as server:
        yield server


@pytest.fixture(scope="module")
def gramine_server(cases):
    with serving(cases, RUNTIME) as server:
        yield server


def fail_on(reports):
    """Shows the first report of each seed."""
    if reports:
        first = {report.partition(",")[0]: report for report in reversed(reports)}
        pytest.fail("\n\n".join([f"{len(reports)} failures", *reversed(first.values())]), pytrace=False)


def test_every_table_is_stored(cases):
    fail_on(cases.refusals)


def fixtures_of(route):
    return list(inspect.signature(ROUTES[route]).parameters)


@pytest.mark.parametrize(
    "route",
    [
        pytest.param(name, marks=[pytest.mark.gramine, pytest.mark.any_runtime])
        if "gramine_server" in fixtures_of(name)
        else name
        for name in ROUTES
    ],
)
def test_every_answer_is_stock_duckdbs(cases, route, request):
    answers = list(ROUTES[route](*map(request.getfixturevalue, fixtures_of(route))))
    fail_on([report for each in answers for report in cases.mistakes(each, route)])
    assert any(each.by_query for each in answers) or len(SEEDS) == 1  # A route may pass over a table.
