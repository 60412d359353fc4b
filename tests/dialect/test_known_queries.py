"""The queries in dialect/queries.json of the public files, each of which once got another answer than PostgreSQL's."""

import json

import pytest

from tests.dialect.judge import Refusal
from tests.harness.options import PUBLIC

FILE = PUBLIC / "dialect" / "queries.json"
QUERIES = json.loads(FILE.read_text(encoding="utf-8"))["queries"] if FILE.exists() else [None]


@pytest.mark.needs("public files")
@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query and query["topic"])
def test_it_gets_the_recorded_answer(agree, query):
    assert query, f"{FILE} is missing"
    ours = agree(query["sql"], zone=query["timezone"])
    if isinstance(ours, Refusal):
        assert query["postgresql"].startswith(f"ERROR {ours.state}:")
    else:
        lines = ("|".join("NULL" if value is None else value for value in row) for row in ours.rows)
        assert "\n".join(lines) == query["postgresql"]
