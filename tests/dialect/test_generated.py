"""Generated expressions and queries get PostgreSQL's answer or an error, and seldom an error.

Each seed is one case. `python -m tests.dialect.run --seeds N-N` repeats one.
"""

import pytest

from tests.dialect import survey, table
from tests.harness.options import seeds


def test_both_have_the_same_table(agree):
    assert len(agree(f"SELECT * FROM {table.NAME} ORDER BY id").rows) == len(table.ROWS)


def test_no_case_gets_another_answer(both):
    found = survey.of_seeds(both, seeds(3000), most_shrunk=50)
    print(found.counts())
    if faults := found.faults():
        pytest.fail("\n".join([*faults, found.examples()]), pytrace=False)
