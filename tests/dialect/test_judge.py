"""The judge notices a planted difference of each kind. PostgreSQL plays both sides, and is misled on one."""

import os
import signal
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.dialect import judge, leaves, survey, table
from tests.dialect.cases import Case, Node, Statement
from tests.dialect.grammar import EXACTLY, LAST_PLACES, parse
from tests.dialect.judge import Outcome
from tests.dialect.shrinking import verdict_of

INTERNAL_ERROR = "DO $$ BEGIN RAISE internal_error; END $$"


def misled(both, change):
    """In the place of the servers. Our side runs the statement as `change` rewrites it."""

    def compare(statement):
        changed = replace(statement, sql=change(statement.sql))
        return judge.compare(both.theirs.ask(statement), both.theirs.ask(changed), statement.tolerance)

    return SimpleNamespace(compare=compare)


def judged(both, theirs, ours, tolerance=EXACTLY):
    verdict = misled(both, lambda _: ours).compare(Statement(theirs, tolerance=tolerance))
    return f"{verdict.outcome.value} {verdict.aspect}".strip()


@pytest.mark.parametrize(
    ("theirs", "ours", "expected"),
    [
        ("SELECT 1 + 1", "SELECT 2", "same"),
        ("SELECT 'a'::varchar(3) AS v", "SELECT 'a'::text AS v", "same"),
        ("SELECT 1", "SELECT 2", "silent values"),
        ("SELECT 1.5", "SELECT 1.50", "silent values"),
        ("SELECT ''", "SELECT NULL", "silent values"),
        ("SELECT 'a'::char(2) AS v", "SELECT 'a' AS v", "silent values"),
        ("SELECT 0.3::float8 AS v", "SELECT 0.1::float8 + 0.2 AS v", "silent values"),
        ("VALUES (1), (2)", "VALUES (2), (1)", "silent values"),
        ("SELECT 1", "SELECT 1, 1", "silent values"),
        ("VALUES (1), (1)", "VALUES (1)", "silent rows"),
        ("SELECT 1 WHERE false", "SELECT 1", "silent rows"),
        ("SELECT 1 AS v", "SELECT 1::int8 AS v", "silent types"),
        ("SELECT 1 WHERE false", "SELECT 1.0 WHERE false", "silent types"),
        ("SELECT 1 AS v", 'SELECT 1 AS "V"', "silent names"),
        ("SELECT 1 / 0", "SELECT NULL", "silent no error"),
        ("SELECT 'NaN'::numeric::int", "SELECT 0", "silent no error"),
        ("SELECT 1 / 0", "SELECT 'a'::int", "both fail"),
        ("SELECT 1", "SELECT missing()", "error"),
        ("SELECT 1", INTERNAL_ERROR, "internal"),
        ("SELECT 1 / 0", INTERNAL_ERROR, "internal"),
        ("SELECT 1 + true", "SELECT 2", "invalid"),
    ],
)
def test_it_names_the_difference(both, theirs, ours, expected):
    assert judged(both, theirs, ours) == expected


@pytest.mark.parametrize(
    ("theirs", "ours", "expected"),
    [
        ("0.3::float8", "0.1::float8 + 0.2", "same"),
        ("0.3::float8", "0.3000001::float8", "silent values"),
        ("0.3", "0.30000000000000004", "silent values"),
        ("1e15::float8", "1000000000000000", "silent values"),
        ("1e308::float8", "'Infinity'::float8", "silent values"),
        ("'NaN'::float8", "NULL::float8", "silent values"),
    ],
)
def test_a_tolerance_covers_only_the_last_places_of_floats(both, theirs, ours, expected):
    assert judged(both, f"SELECT {theirs} AS v", f"SELECT {ours} AS v", LAST_PLACES) == expected


def test_a_lost_connection_is_a_failure_and_the_next_case_is_judged(both):
    statement = Statement(f"SELECT count(*) FROM {table.NAME}")
    assert both.compare(statement).outcome == Outcome.SAME
    os.kill(both.deployment.pid, signal.SIGKILL)
    assert [both.compare(statement).outcome for _ in range(2)] == [Outcome.INTERNAL, Outcome.SAME]


def test_only_an_error_that_we_raise_too_may_stay_unevaluated(both):
    def node(text, *children):
        return Node(text, parse(text), children, "int4")

    failing = node("<int4> / 0", leaves.column(table.STORED["g"], ""))
    case = Case(node("<int4> * 0", failing), "UTC")
    skipping = misled(both, lambda sql: sql.replace("g / 0 * 0", "0"))
    assert verdict_of(case, skipping.compare).outcome == Outcome.UNEVALUATED
    hiding = misled(both, lambda sql: sql.replace("g / 0", "NULL::int"))
    assert verdict_of(case, hiding.compare).outcome == Outcome.SILENT


def test_a_wrong_function_is_found_and_shrunk_to_one_row(both):
    found = survey.of_seeds(misled(both, lambda sql: sql.replace("upper(", "lower(")), range(300), "text", 3)
    assert found.faults() == [f"{found.outcomes[Outcome.SILENT]} silent"]
    ((outcome, production), failures), *others = found.failures.items()
    assert (outcome, production, others) == (Outcome.SILENT, "upper(<string>)", [])
    assert {len(verdict.theirs.rows) for _, _, verdict in failures} == {1}
    assert "upper(" in found.examples()


def test_errors_fail_a_run_from_one_case_in_twenty():
    def faults(errors):
        found = survey.Survey()
        found.outcomes.update({Outcome.SAME: 1000 - errors, Outcome.ERROR: errors})
        return found.faults()

    assert faults(49) == []
    assert faults(50) == ["5.0% error, which must be under 5.0%"]
