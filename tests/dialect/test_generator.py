"""The generated cases mean what their trees say, and have one right answer. Only PostgreSQL is asked."""

from dataclasses import replace

import pytest

from tests.dialect import judge, table
from tests.dialect.generator import case_of
from tests.dialect.judge import Answer, Outcome
from tests.dialect.productions import AREAS
from tests.dialect.sql_types import NAMES, OIDS, STRINGS

# The rows in another order. It takes the place of the table in a statement that begins with it.
SHUFFLED = f"WITH {table.NAME} AS MATERIALIZED (SELECT * FROM {table.NAME} ORDER BY md5(id::text)) "


def with_every_bracket(node):
    children = {child: with_every_bracket(child) for child in node.children}
    for child, new in children.items():
        children[child] = replace(new, has_spare_brackets=child.kind != "table" and child.type != "set")
    return replace(node, children=tuple(children[child] for child in node.children))


def test_a_seed_is_always_the_same_case():
    assert [case_of(seed).statement() for seed in range(50)] == [case_of(seed).statement() for seed in range(50)]


@pytest.mark.parametrize("area", AREAS)
def test_neither_brackets_nor_the_order_of_rows_change_an_answer(both, area):
    answered = 0
    for seed in range(100):
        case = case_of(seed, area)
        statement = case.statement()
        answer = both.theirs.ask(statement)
        if not isinstance(answer, Answer):
            continue
        answered += 1
        if case.root.type in OIDS:
            assert NAMES[answer.oids[-1]] in (STRINGS if case.root.type in STRINGS else [case.root.type]), statement
        other = replace(case, root=with_every_bracket(case.root)).statement()
        if not other.sql.startswith("WITH"):
            other = replace(other, sql=SHUFFLED + other.sql)
        verdict = judge.compare(answer, both.theirs.ask(other), statement.tolerance)
        assert verdict.outcome == Outcome.SAME, f"{statement}\n{other}\n{verdict}"
    assert answered > 75
