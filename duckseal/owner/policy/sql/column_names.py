"""The columns of a view or query are named as it is written: an alias keeps its case, and DuckDB names the rest.

Analysts' programs go by these names. Its translation would have PostgreSQL's, which differ.
"""

from contextlib import suppress

import duckdb

from duckseal.base.toml_files import SettingError
from duckseal.owner.policy.sql import trees
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.statement import Statement


def _without_values(written: Statement) -> Statement:
    """It has the same names, and none of the functions that only PostgreSQL has."""
    binder = written.binder
    tree, blank = binder.parse(written.filled()), binder.parse("SELECT NULL")["statements"][0]["node"]
    (null,) = blank["select_list"]
    for query in trees.nodes(tree, "SELECT_NODE"):
        for selected in query["select_list"]:
            if selected["type"] != "COLUMN_REF" and not trees.spreads(selected):
                name = selected["alias"] or binder.text_of(selected)
                selected.clear()
                selected.update(null, alias=name)
        query.update({part: blank[part] for part in blank if part not in ("select_list", "from_table", "cte_map")})
    for star in trees.nodes(tree, "STAR"):
        star["replace_list"] = [each | {"value": null} for each in star["replace_list"]]
    for join in trees.nodes(tree, "JOIN"):
        join["condition"] = join["condition"] and null
    return written.rewritten(tree)


def of(statement: Statement) -> list[str]:
    """They are PostgreSQL's where DuckDB cannot read the SQL at all."""
    translated = [name for name, _ in statement.columns()]
    for prepared in (lambda written: written, _without_values):
        with suppress(BindError, SettingError, duckdb.Error):
            columns = prepared(Statement.as_written(statement.binder, statement.definition)).columns()
            if len(columns) == len(translated):
                return [name for name, _ in columns]
    return translated
