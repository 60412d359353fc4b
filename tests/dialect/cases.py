"""A generated expression or query as a tree, and the statement that asks for its value."""

from dataclasses import dataclass

from tests.dialect import table
from tests.dialect.grammar import EXACTLY, Hole, Template, Tolerance
from tests.dialect.precedence import NAME


@dataclass(frozen=True)
class Parameter:
    # None is a null.
    text: str | None
    # With 0 the server chooses the type.
    oid: int = 0


@dataclass(frozen=True)
class Statement:
    sql: str
    zone: str = "UTC"
    parameters: tuple[Parameter, ...] = ()
    tolerance: Tolerance = EXACTLY

    def __str__(self):
        values = "".join(f", ${n} = {p.text!r} (OID {p.oid})" for n, p in enumerate(self.parameters, 1))
        return f"{self.sql}  -- {self.zone}{values}"


@dataclass(frozen=True, eq=False)
class Node:
    # Of its production, or of its kind of leaf.
    name: str
    template: Template
    children: tuple["Node", ...] = ()
    # None for a constant without a type, and for a member of a family.
    type: str | None = None
    # A production's kind, or "constant", "column", "parameter" or "table".
    kind: str = "scalar"
    # The hole that it fills, with the scope that held there.
    hole: Hole | None = None
    has_spare_brackets: bool = False
    tolerance: Tolerance = EXACTLY
    # Of a column's table.
    alias: str = ""
    parameter: Parameter | None = None

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def has(self, *kinds):
        return any(node.kind in kinds for node in self.walk())


def _condition(rows, column="id"):
    return f"{column} = {rows[0]}" if len(rows) == 1 else f"{column} BETWEEN {rows[0]} AND {rows[-1]}"


def _written(node, rows, parameters):
    """Appends the nodes of new parameters to the list."""
    if node.kind == "table":
        return table.NAME if rows == table.ROWS else f"(SELECT * FROM {table.NAME} WHERE {_condition(rows)})"
    if node.parameter:
        if node not in parameters:
            parameters.append(node)
        return node.template.texts[0].replace("$", f"${parameters.index(node) + 1}")
    sql = node.template.texts[0]
    for child, place, after in zip(node.children, node.template.places, node.template.texts[1:], strict=True):
        inner = _written(child, rows, parameters)
        level = NAME if child.kind == "column" and "::" not in inner else child.template.level
        sql += f"({inner})" if child.has_spare_brackets or place.needs_brackets(level, inner) else inner
        sql += after
    return sql


@dataclass(frozen=True)
class Case:
    root: Node
    zone: str
    rows: range = table.ROWS
    # Without an alias, the server has to name the column.
    has_alias: bool = True
    # An aggregate is then asked for each `g`.
    is_grouped: bool = False

    def statement(self):
        parameters = []
        sql = _written(self.root, self.rows, parameters)
        if self.root.type != "query":
            sql = self._select(f"{sql} AS v" if self.has_alias else sql)
        tolerance = max((node.tolerance for node in self.root.walk()), key=lambda each: each.relative)
        return Statement(sql, self.zone, tuple(node.parameter for node in parameters), tolerance)

    def _select(self, item):
        if not self.root.has("column", "aggregate", "window"):
            return f"SELECT {item}"
        aliases = sorted({node.alias for node in self.root.walk()} - {""})
        ids = [f"{alias}.id" for alias in aliases] or ["id"]
        source = ", ".join(f"{table.NAME} {alias}" for alias in aliases) or table.NAME
        if self.rows != table.ROWS:
            source += " WHERE " + " AND ".join(_condition(self.rows, each) for each in ids)
        if self.root.has("aggregate") and self.is_grouped:
            return f"SELECT g, {item} FROM {source} GROUP BY g ORDER BY g"
        if self.root.has("aggregate"):
            return f"SELECT {item} FROM {source}"
        order = [*ids, str(len(ids) + 1)] if self.root.type == "set" else ids
        return f"SELECT {', '.join(ids)}, {item} FROM {source} ORDER BY {', '.join(order)}"
