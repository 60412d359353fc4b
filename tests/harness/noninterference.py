"""Asks a server all that a user can, in a form that can be compared between two versions of the data."""

import json
import re

import psycopg

ABOUT_THE_CATALOG = [
    *(f"FROM duckdb_{kind}() ORDER BY ALL" for kind in ("tables", "databases", "schemas", "settings")),
    # DuckDB numbers its own views on first use, and not always in the same order.
    *(f"FROM duckdb_{kind}() WHERE database_name <> 'system' ORDER BY ALL" for kind in ("views", "columns")),
    "SELECT * EXCLUDE (view_oid) FROM duckdb_views() WHERE database_name = 'system' ORDER BY ALL",
    "SELECT * EXCLUDE (table_oid) FROM duckdb_columns() WHERE database_name = 'system' ORDER BY ALL",
    "FROM duckdb_functions() WHERE database_name = 'duckseal' ORDER BY ALL",
    *(
        f"FROM pg_catalog.{name} ORDER BY ALL"
        for name in ("pg_class", "pg_attribute", "pg_stats", "pg_stat_user_tables")
    ),
    *(f"FROM information_schema.{name} ORDER BY ALL" for name in ("tables", "columns", "views")),
    "SELECT pg_total_relation_size('customers'), duckseal_revision()",
    "FROM orders",
    "FROM order",
    "SET duckseal_revision = 2; FROM customers LIMIT 1",
    "RESET duckseal_revision; SET duckseal_shard = 'customers 1/3'; SELECT min(id), count(*) FROM customers",
]


def without_measurements(profile):
    """Time and memory are not promised."""
    if isinstance(profile, dict):
        measured = "time|timing|latency|optimizer|planner|parser|memory|bytes|_size"
        return {name: without_measurements(value) for name, value in profile.items() if not re.search(measured, name)}
    return list(map(without_measurements, profile)) if isinstance(profile, list) else profile


def answer(connection, query):
    try:
        cursor = connection.execute(query.encode())
        while cursor.nextset():
            pass
        rows = cursor.fetchall()
    except psycopg.Error as error:
        return error.sqlstate, str(error)
    return without_measurements(json.loads(rows[0][-1])) if "ANALYZE" in query else repr((cursor.description, rows))
