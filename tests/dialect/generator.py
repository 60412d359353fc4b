"""Makes the case of a seed from the productions."""

import functools
from collections import defaultdict
from dataclasses import dataclass, replace
from random import Random

from tests.dialect import leaves, literals, table
from tests.dialect.cases import Case, Node
from tests.dialect.grammar import Hole, Production, parse
from tests.dialect.productions import AREAS, FAMILIES, SHARES, TEXTS
from tests.dialect.sql_types import ALL

ZONES = ("UTC", "America/New_York", "Europe/Berlin", "Asia/Kolkata", "Australia/Lord_Howe", "America/Sao_Paulo")
DEPTHS = {1: 35, 2: 35, 3: 20, 4: 10}
# The aliases whose columns an expression may use. Those of the other scopes have none.
ALIASES = {"row": ("",), "windowed": ("",), "a": ("a",), "b": ("b",), "ab": ("a", "b")}
# In these scopes, such a production stands where a column would.
KIND_OF_LEAF = {"grouped": "aggregate", "windowed": "window"}
SCOPE_ABOVE = {kind: scope for scope, kind in KIND_OF_LEAF.items()}


@dataclass(frozen=True)
class Candidate:
    production: Production
    # The choices of T and U that give the wanted type.
    typings: list[dict[str, str]]
    type: str
    weight: float


@functools.cache
def _candidates(area):
    """By kind and type. A production's weight is shared among the types that it can give."""
    found = defaultdict(list)
    for name in [area] if area else AREAS:
        for production in AREAS[name].PRODUCTIONS:
            typings = defaultdict(list)
            for type_, typing in production.typings():
                typings[type_].append(typing)
            for type_, choices in typings.items():
                candidate = Candidate(production, choices, type_, production.weight / len(typings))
                found[production.kind, type_].append(candidate)
    return dict(found)


@functools.cache
def _roots(area):
    return [candidate for candidates in _candidates(area).values() for candidate in candidates]


class Generator:
    def __init__(self, random, area=None, column_share=0.6, parameter_share=0.0):
        self.random, self.area = random, area
        self.column_share, self.parameter_share = column_share, parameter_share

    def root(self, area, depth):
        candidate = self._choose(_roots(area))
        scope = SCOPE_ABOVE.get(candidate.production.kind)
        if scope and depth > 1 and not self.area and self.random.random() < 0.4:
            return self.fill(Hole(candidate.type, "!", scope), depth - 1)
        return self._apply(candidate, "row", depth)

    def fill(self, hole, depth):
        """`hole` has a scope, and `depth` is how many productions may still be nested."""
        for _ in range(20):
            node = self._expression(hole, depth)
            if hole.mark != "!" or node.has("column", "aggregate", "window"):
                break
        may_be_bracketed = node.kind != "table" and node.type != "set"
        share = 0.3 if node.children else 0.02
        return replace(node, hole=hole, has_spare_brackets=may_be_bracketed and self.random.random() < share)

    def _choose(self, candidates):
        return self.random.choices(candidates, [candidate.weight for candidate in candidates])[0]

    def _expression(self, hole, depth):
        if hole.name == "t":
            return leaves.TABLE
        if hole.name.startswith("."):
            return self._named_column(hole)
        if hole.name in TEXTS:
            return self._constant("text", self.random.choice(TEXTS[hole.name]), may_lack_type=True)
        if hole.name in FAMILIES:
            return self._member(hole, depth)
        own = _candidates(self.area).get(("scalar", hole.name))
        if hole.name not in ALL:  # It has no leaves.
            kind = KIND_OF_LEAF.get(hole.scope, "scalar")
            return self._apply(self._choose(_candidates(None)[kind, hole.name]), hole.scope, depth)
        if own and depth > 0 and self.random.random() < 0.7:
            return self._apply(self._choose(own), hole.scope, depth)
        return self._leaf(hole)

    def _apply(self, candidate, scope, depth):
        production = candidate.production
        name, template = production.spell(self.random.choice(candidate.typings), self.random)
        children = self._children(template, scope if production.kind == "scalar" else "row", depth - 1)
        return Node(name, template, children, candidate.type, production.kind, tolerance=production.tolerance)

    def _children(self, template, scope, depth):
        children = []
        for hole in template.holes:
            if hole.name.startswith("="):
                children.append(children[int(hole.name[1:]) - 1])
            else:
                children.append(self.fill(replace(hole, scope=hole.scope or scope), depth))
        return tuple(children)

    def _member(self, hole, depth):
        text = self.random.choice(FAMILIES[hole.name])
        template = parse(text)
        if template.texts == ("", ""):
            (inner,) = template.holes
            return self._expression(Hole(inner.name, hole.mark or inner.mark, hole.scope), depth)
        return Node(text, template, self._children(template, hole.scope, depth))

    def _named_column(self, hole):
        name, _, cast = hole.name[1:].partition("_as_")
        column = next(each for each in table.COLUMNS if each.name == name and cast in ("", each.type))
        if hole.scope in ALIASES:
            return leaves.column(column, self.random.choice(ALIASES[hole.scope]))
        return self._constant(column.type, self.random.choice(column.values), may_lack_type=False)

    def _leaf(self, hole):
        if hole.mark == "!" or self.random.random() < self.column_share * (0.5 if hole.mark == "?" else 1):
            if calls := _candidates(None).get((KIND_OF_LEAF.get(hole.scope), hole.name)):
                return self._apply(self._choose(calls), hole.scope, 1)
            if hole.scope in ALIASES:
                column = self.random.choice(leaves.COLUMNS[hole.name])
                return leaves.column(column, self.random.choice(ALIASES[hole.scope]))
        text = None if self.random.random() < 0.04 else literals.value(hole.name, self.random)
        return self._constant(hole.name, text, hole.mark == "?")

    def _constant(self, type_, text, may_lack_type):
        make = leaves.parameter if self.random.random() < self.parameter_share else leaves.constant
        return make(type_, text, may_lack_type, self.random)


def case_of(seed, area=None, depth=None):
    """With an area, other areas give only what the area's own templates ask for by name."""
    random = Random(seed)
    generator = Generator(random, area, random.choice([0, 0.6, 0.6, 0.8]), 0.6 if random.random() < 0.15 else 0)
    root = generator.root(
        area or random.choices(list(SHARES), list(SHARES.values()))[0],
        depth or random.choices(list(DEPTHS), list(DEPTHS.values()))[0],
    )
    # One row on which PostgreSQL fails hides all the others, so many cases take only a few.
    start = random.randrange(len(table.ROWS) - 7)
    is_whole = root.type == "query" or random.random() < 0.5
    rows = table.ROWS if is_whole else table.ROWS[start : start + 8]
    return Case(root, random.choice(ZONES), rows, has_alias=random.random() < 0.7, is_grouped=random.random() < 0.6)
