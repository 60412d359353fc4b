"""Refuses a division that keeps the fraction where its writer is likely to count on losing it, as for bands of ages."""

import json
import re
import secrets
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import fields, trees, typed_calls, widening
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.fields import Columns
from duckseal.owner.policy.sql.statement import Statement

_MARK = secrets.token_hex(16)
_ADVICE = "Write trunc(a::numeric / b) to drop it, or a::numeric / b to keep it."


@dataclass(frozen=True)
class Division:
    call: Json
    # The types of its operands. A quoted constant and NULL have none.
    kinds: frozenset[str]

    @property
    def is_of_integers(self) -> bool:
        """Of those that PostgreSQL has as integers."""
        return bool(self.kinds) and all(re.fullmatch("U?(TINYINT|SMALLINT|INTEGER)|BIGINT", k) for k in self.kinds)


def calls_in(tree: Json) -> list[Json]:
    return trees.calls(tree, "/", "//", "divide")


def _form(call: Json) -> str:
    """A call that repeats one of GROUP BY has to stay equal to that, with or without its table's name."""
    form = trees.without_places([call["function_name"], call["arguments"]])
    for column in trees.nodes(form, "COLUMN_REF"):
        column["column_names"] = column["column_names"][-1:]
    return json.dumps(form).lower()


def _marked_plan(statement: Statement, marks: list[str], other: str) -> Json:
    """Each operand has the mark of its call, since a plan has no trace of what was written."""
    tree = statement.tree_to_change()
    for call, mark in zip(calls_in(tree), marks, strict=True):
        marked = statement.binder.expression(f"CASE WHEN '{mark}' <> {other} THEN operand END")
        for argument in call["arguments"]:
            if argument["expression"].get("literal", {}).get("kind") != "STRING":
                argument["expression"] = trees.substituted(marked, argument["expression"])
    return statement.rewritten(tree).plan()


def found_in(statement: Statement) -> list[Division]:
    """In the order of `calls_in`."""
    if not (written := calls_in(statement.tree)):
        return []
    forms = list(map(_form, written))
    marks = [f"{_MARK} {forms.index(form)}" for form in forms]
    try:  # The binder works out constants, and leaves no trace of them, unless they are volatile.
        plan = _marked_plan(statement, marks, "current_query()")
    except BindError:  # Some clauses allow nothing volatile.
        plan = _marked_plan(statement, marks, "''")
    kinds = defaultdict[str, set[str]](set)
    for case in trees.nodes(plan, "CASE_EXPR"):
        test = case["case_checks"][0]["when_expr"]
        if not trees.nodes(test, "CASE_EXPR"):  # Otherwise it is the owner's own, with a division in it.
            for constant in trees.nodes(test, "VALUE_CONSTANT"):
                kinds[str(constant["value"].get("value"))].add(trees.type_of(case))
    return [Division(call, frozenset(kinds[m] - {"VARCHAR", "NULL"})) for call, m in zip(written, marks, strict=True)]


def _is_multiplied_back(statement: Statement, call: Json) -> bool:
    """As in age / 10 * 10. A cast of the dividend shows that the fraction is meant to stay."""
    if call["arguments"][0]["expression"].get("function_name", "").startswith("::"):
        return False
    operands = [[each["expression"] for each in product["arguments"]] for product in trees.calls(statement.tree, "*")]
    divisor = trees.without_places(call["arguments"][-1]["expression"])
    return any(
        any(each is call for each in factors) and divisor in map(trees.without_places, factors) for factors in operands
    )


def _require_clear(statement: Statement, division: Division) -> None:
    others = sorted(kind for kind in division.kinds if not fields.is_integer(kind))
    fractional = [kind for kind in others if not re.fullmatch(r"DECIMAL\(\d+,0\)", kind)]
    if {"divide": others, "//": fractional}.get(division.call["function_name"]):
        kind = (fractional or others)[0].replace(typed_calls.NUMERIC, "NUMERIC")
        problem = f"// drops the fraction only between integers, and here it has a {kind}."
        raise statement.fault(f"{problem} Write trunc(a / b) to drop it, or a / b to keep it.", division.call)
    if division.call["function_name"] == "/" and not others and division.kinds & {"UBIGINT", "UHUGEINT"}:
        problem = "/ would keep the fraction, since so large an unsigned integer is a numeric in PostgreSQL."
        raise statement.fault(f"{problem} {_ADVICE}", division.call)
    keeps_fraction = division.call["function_name"] == "/" and division.kinds and not division.is_of_integers
    if keeps_fraction and _is_multiplied_back(statement, division.call):
        problem = "a / b * b makes no bands unless both are integers, which a result of extract() is not."
        raise statement.fault(f"{problem} Write trunc(a / b) * b.", division.call)


def require_clear(statement: Statement, tables: Mapping[str, Columns], histories: widening.Histories) -> None:
    """`tables` are those that the binder shows. An append that widens an integer must not bring the fraction back."""
    divisions = found_in(statement)
    for division in divisions:
        _require_clear(statement, division)
    for stage in widening.stages(tables, histories, lambda old, _: fields.is_integer(old)):
        statement.binder.show(stage)
        before: list[Division] = []
        with suppress(BindError):  # It was then written for the later types.
            before = found_in(statement)
        statement.binder.show(tables)
        for earlier, now in zip(before, divisions, strict=False):
            if now.call["function_name"] == "/" and earlier.is_of_integers and not now.is_of_integers:
                problem = "/ dropped the fraction before a column beneath it was widened, and would keep it now."
                raise statement.fault(f"{problem} {_ADVICE}", now.call)
