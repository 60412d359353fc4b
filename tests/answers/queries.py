"""Random queries, above all those that DuckDB answers or shortens by statistics. Each has exactly one right answer."""

import itertools
import re
from dataclasses import dataclass

from tests.answers.kinds import ORDINARY, Kind
from tests.answers.tables import Column

_COMPARISONS = ["=", "=", "<", "<=", ">", ">", ">=", "<>", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
_ID = Column("id", ORDINARY["count"], ["0", "1", "20", "150", "299", "2048"])


@dataclass(frozen=True)
class Term:
    """A column, or a part of a nested one."""

    sql: str
    kind: Kind
    values: list[str]

    @property
    def is_float(self):
        return self.kind.type in ("REAL", "DOUBLE")

    @property
    def is_number(self):
        return self.is_float or re.fullmatch(r"\w*INT|U?INTEGER|DECIMAL[(\d,)]+", self.kind.type) is not None

    def constant(self, rng):
        if self.is_float and rng.random() < 0.3:
            return f"CAST('{rng.choice(['nan', 'nan', '0', '-0.0', 'infinity', '10', '-10'])}' AS {self.kind.type})"
        value = rng.choice(self.values) if rng.random() < 0.7 else self.kind.literal(rng)
        return f"CAST({value} AS {self.kind.stored_type})"


def _whole(column):
    return Term(column.name, column.kind, column.values)


def _term(rng, table):
    term = _whole(rng.choice([_ID, *table.columns, *table.columns]))
    while term.kind.parts and rng.random() < 0.8:
        path, kind = rng.choice(list(term.kind.parts.items()))
        # DuckDB cannot compare a field with a null constant in files whose columns differ.
        values = [f"coalesce({path.format(f'({value})')}, {kind.literal(rng)})" for value in term.values]
        term = Term(path.format(term.sql), kind, values)
    return term


def _test(rng, term):
    x, a, b = term.sql, term.constant(rng), term.constant(rng)
    comparison = rng.choice(_COMPARISONS)
    negation = rng.choice(["", "", "NOT "])
    tests = [
        *[f"{x} {comparison} {a}"] * 4,
        f"{x} {negation}BETWEEN {a} AND {b}",
        f"{x} {negation}IN ({a}, {b})",
        f"{x} IS {negation}NULL",
        f"{negation}({x} {comparison} {a} OR {x} IS NULL)",
        f"coalesce({x}, {a}) {comparison} {b}",
    ]
    if term.is_float:
        tests += [f"{negation}isnan({x})", f"{rng.choice(['-', 'abs', 'floor'])}({x}) > {a}"]
    if term.kind.type.startswith(("DATE", "TIMESTAMP")):
        tests += [f"year({x}) {comparison} year({a})", f"CAST({x} AS DATE) = CAST({a} AS DATE)"]
    if term.is_number:
        type = rng.choice(["DOUBLE", "REAL", "INTEGER", "DECIMAL(9,1)", "VARCHAR"])
        tests += [f"TRY_CAST({x} AS {type}) {comparison} TRY_CAST({a} AS {type})"] * 2
    if term.kind.type.endswith("[]"):
        tests += [f"list_contains({x}, ({a})[1])", f"len({x}) {comparison} 1"]
    if term.kind.stored_type == "VARCHAR":
        tests += [f"{x} {negation}LIKE left({a}, {rng.choice([1, 2, 33, 70])}) || '%'", f"strlen({x}) > 2"]
    return rng.choice(tests)


def condition(rng, table):
    tests = [f"({_test(rng, _term(rng, table))})" for _ in range(rng.choice([1, 1, 1, 2]))]
    return rng.choice([" AND ", " OR "]).join(tests)


def view_condition(rng, table):
    """The check of an owner's SQL cannot read a plan in which DuckDB has put a NaN into a constant."""
    conditions = (condition(rng, table) for _ in itertools.count())
    return next(each for each in conditions if "'nan'" not in each)


def _rows(rng, table):
    if table.partition and rng.random() < 0.4:  # This often leaves one file, which DuckDB treats in its own way.
        return f"{table.name} WHERE {table.partition.name} = {rng.choice(table.partition.values)}"
    return table.name + (f" WHERE {condition(rng, table)}" if rng.random() < 0.4 else "")


def _aggregate(rng, term):
    choices = [f"min({term.sql})", f"max({term.sql})"] * 3 + ["count(*)", f"count({term.sql})"]
    return rng.choice([*choices, f"count(DISTINCT {term.sql})"])


def lone_aggregate(rng, table):
    return f"SELECT {_aggregate(rng, _term(rng, table))} FROM {_rows(rng, table)}"


def several_aggregates(rng, table):
    return f"SELECT {', '.join(_aggregate(rng, _term(rng, table)) for _ in range(3))} FROM {_rows(rng, table)}"


def filtered(rng, table):
    what = rng.choice(["count(*)", "count(*), sum(id)", "min(id), max(id)"])
    return f"SELECT {what} FROM {table.name} WHERE {condition(rng, table)}"


def top_n(rng, table):
    x = _term(rng, table).sql
    order = f"{x} {rng.choice(['ASC', 'DESC'])} NULLS {rng.choice(['FIRST', 'LAST'])}"
    what, order = rng.choice([(x, order), (f"id, {x}", f"{order}, id")])
    limit = f"LIMIT {rng.choice([1, 1, 3, 20])} OFFSET {rng.choice([0, 0, 0, 2, 100])}"
    return f"SELECT {what} FROM {_rows(rng, table)} ORDER BY {order} {limit}"


def grouped(rng, table):
    x, aggregate = _term(rng, table).sql, _aggregate(rng, _term(rng, table))
    return f"SELECT {x}, {aggregate} FROM {_rows(rng, table)} GROUP BY 1 ORDER BY 1 NULLS LAST LIMIT 50"


def distinct(rng, table):
    return f"SELECT DISTINCT {_term(rng, table).sql} FROM {_rows(rng, table)} ORDER BY 1 NULLS LAST LIMIT 50"


def joined(rng, table):
    """DuckDB makes a filter for one side out of the other side's values."""
    term = _term(rng, table)
    other = rng.choice(
        [
            f"SELECT DISTINCT {term.sql} FROM {table.name} WHERE {condition(rng, table)}",
            f"SELECT {rng.choice(['min', 'max'])}({term.sql}) FROM {table.name}",
            f"VALUES ({term.constant(rng)}), ({term.constant(rng)})",
        ]
    )
    join = rng.choice(["JOIN", "JOIN", "SEMI JOIN", "ANTI JOIN"])
    comparison = rng.choice(["=", "=", "=", ">=", "IS NOT DISTINCT FROM"])
    return f"SELECT count(*), sum(id) FROM {table.name} {join} ({other}) other(x) ON {term.sql} {comparison} x"


def computed(rng, table):
    """The optimizer puts a constant in the place of a test that statistics decide, also outside a filter."""
    return f"SELECT CAST({_test(rng, _term(rng, table))} AS INTEGER), count(*) FROM {table.name} GROUP BY 1 ORDER BY 1"


def ranked(rng, table):
    x, group = _term(rng, table).sql, _term(rng, table).sql
    rank = f"row_number() OVER (PARTITION BY {group} ORDER BY {x} {rng.choice(['ASC', 'DESC'])} NULLS LAST, id)"
    first = f"QUALIFY {rank} <= {rng.choice([1, 2])}"
    return f"SELECT {', '.join(table.names)} FROM {_rows(rng, table)} {first} ORDER BY id LIMIT 50"


def paged(rng, table):
    """DuckDB finds the rows by some columns, and then fetches the others by their numbers in the files."""
    term = _term(rng, table)
    where = rng.choice([condition(rng, table), _test(rng, term), _test(rng, term)])
    order = f"{term.sql} {rng.choice(['ASC', 'DESC'])} NULLS LAST, id LIMIT 3 OFFSET {rng.choice([0, 0, 2, 290])}"
    return f"SELECT {', '.join(table.names)} FROM {table.name} WHERE {where} ORDER BY {order}"


# With how often each is chosen.
SHAPES = {
    lone_aggregate: 3,
    several_aggregates: 1,
    filtered: 5,
    top_n: 3,
    grouped: 1,
    distinct: 1,
    joined: 3,
    computed: 1,
    ranked: 1,
    paged: 3,
}


def _as_text(query):
    """So that every client gives the same, down to the sign of a zero. A server's CAST would spell as PostgreSQL."""
    return f"SELECT TRY_CAST(COLUMNS(*) AS VARCHAR) FROM ({query})"


def _all_of(table, name):
    digest = f"md5(string_agg(id || ':' || TRY_CAST({name} AS VARCHAR), ',' ORDER BY id))"
    return f"SELECT typeof(min({name})), count({name}), {digest} FROM {table.name}"


def random_queries(rng, table, count):
    """The first ones check each column's type, values and bounds."""
    queries = [
        f"SELECT count(*) FROM {table.name}",
        *(_all_of(table, name) for name in table.names),
        *(f"SELECT min({column.name}), max({column.name}) FROM {table.name}" for column in table.columns),
        *(rng.choices(list(SHAPES), list(SHAPES.values()))[0](rng, table) for _ in range(count)),
    ]
    return list(map(_as_text, queries))
