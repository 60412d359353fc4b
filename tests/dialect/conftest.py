"""One pair of servers for the whole folder, and the fixtures for tests of single statements.

    @pytest.mark.parametrize("sql", ["SELECT 7 / 2", "SELECT price / 4 FROM edges ORDER BY id", "SELECT 1 / 0"])
    def test_quotients(agree, sql):
        agree(sql)

`table.py` has the columns of `edges`. Tests share the sessions, so one that changes a setting puts it back.
"""

import pytest

from tests.dialect import servers
from tests.dialect.cases import Parameter, Statement
from tests.dialect.grammar import EXACTLY
from tests.dialect.judge import Outcome, Refusal
from tests.harness.needs import require


def _statement(sql, zone, parameters, tolerance=EXACTLY):
    given = tuple(each if isinstance(each, Parameter) else Parameter(each) for each in parameters)
    return Statement(sql, zone, given, tolerance)


@pytest.fixture(scope="session")
def both(tmp_path_factory, private_home):
    require("postgresql")
    with servers.running(tmp_path_factory.mktemp("dialect")) as pair:
        yield pair


@pytest.fixture
def agree(both):
    def check(sql, zone="UTC", parameters=(), tolerance=EXACTLY):
        """Both give the same rows in the same order, with the same types and names, or both fail on the data.

        A parameter is a text without a type, or a `Parameter`. Returns our `Answer` or `Refusal`.
        """
        __tracebackhide__ = True
        statement = _statement(sql, zone, parameters, tolerance)
        verdict = both.compare(statement)
        # A function that we lack would otherwise pass wherever PostgreSQL fails.
        both_fail_on_data = verdict.outcome == Outcome.BOTH_FAIL and verdict.ours.is_about_data
        if verdict.outcome != Outcome.SAME and not both_fail_on_data:
            pytest.fail(f"{verdict.outcome.value} {verdict.aspect}: {statement}\n{verdict}")
        return verdict.ours

    return check


@pytest.fixture
def refuses(both):
    def check(sql, state, words="", zone="UTC", parameters=()):
        """We fail with this SQLSTATE and these words in the message, whatever PostgreSQL does."""
        __tracebackhide__ = True
        verdict = both.compare(_statement(sql, zone, parameters))
        ours = verdict.ours
        if not (isinstance(ours, Refusal) and ours.state == state and words in ours.message):
            pytest.fail(f"expected {state} with {words!r}: {sql}\n{verdict}")

    return check
