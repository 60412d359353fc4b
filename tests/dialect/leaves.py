"""The leaves of an expression: constants, parameters and columns."""

from collections import defaultdict

from tests.dialect import literals, precedence, table
from tests.dialect.cases import Node, Parameter
from tests.dialect.grammar import Template
from tests.dialect.sql_types import OIDS

TABLE = Node("table", Template((table.NAME,), (), precedence.ATOM, ()), kind="table")
COLUMNS = defaultdict(list)
for _column in table.COLUMNS:
    COLUMNS[_column.type] += [_column] * _column.weight


def _leaf(name, sql, type_, kind, **more):
    level = precedence.SIGN if sql.startswith("-") else precedence.CAST
    return Node(name, Template((sql,), (), level, ()), type=type_, kind=kind, **more)


def column(chosen, alias):
    sql = (f"{alias}." if alias else "") + chosen.name + (f"::{chosen.cast}" if chosen.cast else "")
    return _leaf(f"a column of {chosen.type}", sql, chosen.type, "column", alias=alias)


def constant(type_, text, may_lack_type, random):
    is_bare_number = text is not None and literals.type_of_number(text) == type_
    if may_lack_type and random.random() < (0.1 if is_bare_number else 0.9 if type_ == "text" else 0.5):
        return _leaf(
            "a constant without a type", "NULL" if text is None else literals.quoted(text, random), None, "constant"
        )
    return _leaf(f"a constant of {type_}", literals.typed(type_, text, random), type_, "constant")


def parameter(type_, text, may_lack_type, random):
    if may_lack_type and random.random() < 0.6:
        return _leaf("a parameter without a type", "$", None, "parameter", parameter=Parameter(text))
    name = f"a parameter of {type_}"
    if random.random() < 0.6:
        return _leaf(name, "$", type_, "parameter", parameter=Parameter(text, OIDS[type_]))
    return _leaf(name, f"$::{literals.type_name(type_, random)}", type_, "parameter", parameter=Parameter(text))
