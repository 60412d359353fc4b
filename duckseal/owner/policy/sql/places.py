"""Finds the place of an error in translated SQL. For one within a typed call, DuckDB tells none, or a wrong one."""

import json
from contextlib import suppress

from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import trees, typed_calls
from duckseal.owner.policy.sql.binder import Binder, BindError


def _span(node: Json) -> list[int]:
    return [node["query_location"], node["query_location_length"]]


def _fails_alike(binder: Binder, error: BindError, call: Json) -> bool:
    """With NULL in place of that call."""
    sql, (start, length) = bytearray(error.sql.encode()), _span(call)
    sql[start : start + length] = b"NULL"
    try:
        binder.plan(sql.decode())
    except BindError as other:
        return str(other) == str(error)
    return False


def of_error(binder: Binder, error: BindError) -> int | None:
    """It counts the bytes of the SQL that failed to bind."""
    with suppress(BindError):
        tree = binder.parse(error.sql)
        if "location" in error.answer and json.loads(error.answer["location"]) in map(_span, trees.placed(tree)):
            return error.position
        # Each comes after those inside it. The first whose absence matters is the one that fails, or a part of it.
        for call in sorted(typed_calls.found_in(tree), key=lambda each: sum(_span(each))):
            if not _fails_alike(binder, error, call):
                return int(call["query_location"])
    return error.position
