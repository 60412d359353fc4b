"""Judges a generated case, and finds the smallest part of it that fails in the same way."""

from dataclasses import replace
from random import Random

from tests.dialect.generator import Generator
from tests.dialect.judge import Outcome


def _parts(case):
    """Each subexpression as a case of its own, the smallest first."""
    nodes = dict.fromkeys(node for child in case.root.children for node in child.walk() if node.kind != "table")
    return [replace(case, root=node) for node in sorted(nodes, key=lambda node: len(list(node.walk())))]


def verdict_of(case, compare):
    """PostgreSQL leaves open which parts of an expression are evaluated, so an error in one may stay unseen.

    That explains an answer of ours only if we fail as well when we are asked for just that part.
    """
    verdict = compare(case.statement())
    if verdict.aspect == "no error":
        for part in _parts(case):
            alone = compare(part.statement())
            if alone.outcome == Outcome.BOTH_FAIL and alone.theirs.state == verdict.theirs.state:
                return replace(verdict, outcome=Outcome.UNEVALUATED, aspect="")
    return verdict


def _with_plainer_children(case):
    """With a leaf in the place of one child."""
    generator = Generator(Random(0), column_share=0.9)
    for child in dict.fromkeys(case.root.children):
        if child.children:
            plain = replace(generator.fill(child.hole, 0), has_spare_brackets=False)
            if len(list(plain.walk())) < len(list(child.walk())):
                children = tuple(plain if each is child else each for each in case.root.children)
                yield replace(case, root=replace(case.root, children=children))


def _with_fewer_rows(case):
    if len(case.rows) > 1 and case.root.has("column", "table", "aggregate", "window"):
        half = len(case.rows) // 2
        yield from (replace(case, rows=rows) for rows in (case.rows[:half], case.rows[half:]))


def shrink(case, verdict, compare):
    """Returns a case with the same outcome, and its verdict."""
    if verdict.aspect != "names":
        case = replace(case, has_alias=True)
    for smaller_than in (_parts, _with_plainer_children, _with_fewer_rows):
        is_shrinking = True
        while is_shrinking:
            is_shrinking = False
            for smaller in smaller_than(case):
                found = verdict_of(smaller, compare)
                if found.outcome == verdict.outcome:
                    case, verdict, is_shrinking = smaller, found, True
                    break
    return case, verdict_of(case, compare)
