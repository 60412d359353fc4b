"""A DuckDB that has empty tables with the dataset's columns. It parses and binds the owner's SQL.

It has the server's own extension, so it translates and binds with the code that will evaluate that SQL.
"""

import functools
import json
import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import duckdb

from duckseal.base import installed
from duckseal.base.quoting import sql_name, sql_string
from duckseal.dataset.names import fold
from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import trees, typed_calls
from duckseal.owner.policy.sql.fields import Columns

# They drop what the result cannot depend on. Others would go by the tables' being empty, or by a parameter's value.
_OPTIMIZERS = ("cte_inlining", "unused_columns")
_SETTINGS: dict[str, Any] = {
    "allow_unsigned_extensions": True,
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,
}
# A plan has no trace of a macro but its body, so this text stands in that.
_PSEUDONYM_MARK = secrets.token_hex(16)


def plain_message(error: object) -> str:
    """Without what the server's own functions put before theirs."""
    return re.sub(r"^(Invalid Input Error: )?(SQLSTATE \w{5} )?", "", str(error))


class BindError(Exception):
    def __init__(self, answer: Json, sql: str) -> None:
        super().__init__(" ".join(plain_message(answer["error_message"]).split()))
        self.answer, self.sql = answer, sql
        self.position = int(answer["position"]) if "position" in answer else None


def pseudonym_argument(bound: Json) -> Json | None:
    """If that expression of a plan is a call of pseudonym()."""
    if trees.function_of(bound) != "replace" or not trees.is_text(bound["children"][1], _PSEUDONYM_MARK):
        return None
    if (text := bound["children"][0])["type"] == "VALUE_CONSTANT":  # DuckDB has worked it out.
        return dict(text)
    (row,) = text["children"]
    return dict(row["children"][0])


def _listed(columns: Columns) -> str:
    return ", ".join(f"{sql_name(column)} {kind}" for column, kind in columns.items())


class Binder:
    def __init__(self, *, has_postgres_meaning: bool = True, is_joint: bool = False) -> None:
        """The tables of a joint one are named PARTY.TABLE, and each party is a schema."""
        self.is_joint = is_joint
        self.engine = engine = duckdb.connect(config=_SETTINGS)
        if has_postgres_meaning:
            engine.execute(f"LOAD {sql_string(installed.server_extension())}")
            engine.execute("CALL duckseal_add_postgres_meaning()").fetchall()
        engine.execute("SET enable_external_access = false")
        engine.execute("SET TimeZone = 'UTC'; ATTACH ':memory:' AS duckseal; CREATE SCHEMA duckseal.public")
        engine.execute("USE duckseal.public; DETACH memory")  # The names that an evaluator has.
        engine.execute(f"CREATE MACRO pseudonym(value) AS replace(row(value)::VARCHAR, '{_PSEUDONYM_MARK}', '')")
        optimizers = {name for (name,) in engine.execute("FROM duckdb_optimizers()").fetchall()}
        self._disabled_optimizers = ",".join(optimizers - set(_OPTIMIZERS))
        engine.execute("SET disabled_optimizers = ?", [self._disabled_optimizers])
        self._shown: dict[str, list[tuple[str, str]]] = {}
        self._lists: dict[str, Columns] = {}

    @functools.cached_property
    def plain_engine(self) -> duckdb.DuckDBPyConnection:
        """It reads text as DuckDB does."""
        return duckdb.connect(config=_SETTINGS | {"enable_external_access": False}).execute("SET TimeZone = 'UTC'")

    @functools.cached_property
    def functions(self) -> list[tuple[str, str, str]]:
        """The name and the kind of each, and the definition of a macro."""
        query = "SELECT function_name, function_type, macro_definition FROM duckdb_functions()"
        return self.engine.execute(query).fetchall()

    def show(self, tables: Mapping[str, Columns]) -> None:
        """From now on those tables have these columns. One without any is not there."""
        for name, columns in tables.items():
            if self._shown.get(name) == list(columns.items()):
                continue
            self._shown.pop(name, None)
            schema, table = map(sql_name, name.split(".", 1) if self.is_joint else (trees.OWN_SCHEMA, name))
            self.engine.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}; DROP TABLE IF EXISTS duckseal.{schema}.{table}")
            if columns:
                self.engine.execute(f"CREATE TABLE duckseal.{schema}.{table} ({_listed(columns)})")
            self._shown[name] = list(columns.items())

    def show_lists(self, lists: Mapping[str, Columns]) -> None:
        """A query's table parameters, in place of the last one's. They are temporary tables, as in an evaluator."""
        while self._lists:
            self.engine.execute(f"DROP TABLE temp.main.{sql_name(self._lists.popitem()[0])}")
        for name, columns in lists.items():
            self.engine.execute(f"CREATE TEMP TABLE {sql_name(name)} ({_listed(columns)})")
            self._lists[name] = columns

    def lacks_all_columns(self, table: str) -> bool:
        return any(fold(name) == fold(table) and not columns for name, columns in self._shown.items())

    @contextmanager
    def without_functions(self, names: Collection[str]) -> Iterator[None]:
        """Meanwhile a call without arguments fails to bind, also one that is written as a keyword."""
        self.engine.execute("BEGIN")
        try:
            for name in names:
                self.engine.execute(f"CREATE MACRO {sql_name(name)}(never_given) AS NULL")
            yield
        finally:
            self.engine.execute("ROLLBACK")

    @contextmanager
    def optimizing(self) -> Iterator[None]:
        """Meanwhile its `engine` can run SQL in good time."""
        self.engine.execute("RESET disabled_optimizers")
        try:
            yield
        finally:
            self.engine.execute("SET disabled_optimizers = ?", [self._disabled_optimizers])

    def _ask(self, call: str, sql: str) -> Json:
        ((text,),) = self.engine.execute(f"SELECT {call}", [sql]).fetchall()
        answer = dict(json.loads(text.replace('"value":NAN', '"value":NaN')))  # Inside a text, quotes are escaped.
        if answer["error"]:
            raise BindError(answer, sql)
        return answer

    def translate(self, sql: str) -> str:
        """From PostgreSQL's SQL to DuckDB's with the same meaning. All else here takes the latter."""
        ((translated,),) = self.engine.execute("FROM duckseal_translate(?)", [sql]).fetchall()
        return str(translated)

    def postgres_type(self, kind: str) -> str:
        """As analysts see it."""
        ((name,),) = self.engine.execute("FROM duckseal_postgres_type(?)", [kind]).fetchall()
        return str(name)

    def parse(self, sql: str) -> Json:
        tree = self._ask("json_serialize_sql(?)", sql)
        typed_calls.simplify(tree)
        return tree

    @functools.cached_property
    def _typed_call(self) -> Json:
        tree = self._ask("json_serialize_sql(?)", f"SELECT {typed_calls.EXAMPLE}")
        return dict(tree["statements"][0]["node"]["select_list"][0])

    def expression(self, sql: str) -> Json:
        return dict(self.parse(f"SELECT {sql}")["statements"][0]["node"]["select_list"][0])

    def _unstack(self, query: Json) -> None:
        """Its last ORDER BY and LIMIT move to a query around it."""
        outer = self.parse("FROM (SELECT 1)")["statements"][0]["node"]
        is_pair = [each["type"] for each in query["modifiers"][-2:]] == ["ORDER_MODIFIER", "LIMIT_MODIFIER"]
        count = 2 if is_pair else 1
        outer["modifiers"], outer["cte_map"] = query["modifiers"][-count:], query["cte_map"]
        inner: Json = query | {"modifiers": query["modifiers"][:-count], "cte_map": {"map": []}}
        outer["from_table"]["subquery"]["node"] = inner
        query.clear()
        query.update(outer)

    def unparse(self, tree: Json) -> str:
        tree = json.loads(json.dumps(tree))
        # DuckDB would print those without their parentheses.
        while stacked := next(filter(trees.is_stacked, trees.nodes(tree, *trees.QUERIES)), None):
            self._unstack(stacked)
        typed_calls.spell_out(tree, self._typed_call)
        ((sql,),) = self.engine.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()
        return str(sql)

    def text_of(self, expression: Json) -> str:
        tree = self.parse("SELECT 1")
        tree["statements"][0]["node"]["select_list"] = [expression]
        return self.unparse(tree).removeprefix("SELECT ")

    def plan(self, sql: str, *, is_pruned: bool = False) -> Json:
        return dict(self._ask(f"json_serialize_plan(?, optimize := {is_pruned})", sql)["plans"][0])

    def columns(self, sql: str) -> list[list[str]]:
        described = self.engine.execute(f"DESCRIBE {sql}").fetchall()
        return [[name, "INTEGER" if kind == '"NULL"' else kind] for name, kind, *_ in described]
