"""What the driver settles once, so that all tasks of a read agree: the revision, the shards and the columns."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg
import pyarrow as pa

from duckseal.base.errors import DucksealError, warn
from duckseal.base.quoting import sql_string
from duckseal.client.spark.columns import Column, schema_of
from duckseal.client.spark.options import Options
from duckseal.client.spark.replicas import Unavailable, attested_url, failure, none_available
from duckseal.client.spark.splitting import Node, check_split

_ASKED_AT_ONCE = 16


@dataclass(frozen=True)
class Read:
    """Spark sends this to each task. It holds paths, and no keys."""

    options: Options
    revision: int
    shards: int
    columns: tuple[Column, ...]
    # The replicas that had the revision. The shards are dealt out among these.
    ready: tuple[str, ...]

    @property
    def schema(self) -> pa.Schema:
        return schema_of(self.columns)


def shard_settings(table: str, shard: int, shards: int, revision: int) -> list[str]:
    return [f"SET duckseal_revision = {revision}", f"SET duckseal_shard = {sql_string(f'{table} {shard}/{shards}')}"]


@contextmanager
def _connection(address: str, options: Options) -> Iterator[psycopg.Connection[Any]]:
    with attested_url(address, options) as url:
        try:
            with psycopg.connect(url, autocommit=True) as connection:
                yield connection
        except psycopg.Error as error:
            raise failure(str(error), error.sqlstate) from None


def _value(connection: psycopg.Connection[Any], sql: str) -> Any:
    return connection.execute(sql).fetchall()[0][0]


def _revision(address: str, options: Options) -> int | Unavailable:
    try:
        with _connection(address, options) as connection:
            revision = int(_value(connection, "SELECT duckseal_revision()"))
    except Unavailable as reason:
        return reason
    if options.revision is not None and revision < options.revision:
        return Unavailable(f"It has revision {revision}, and not yet {options.revision}.")
    return revision


def _statement(connection: psycopg.Connection[Any], query: str) -> Node:
    parsed = json.loads(_value(connection, f"SELECT CAST(json_serialize_sql({sql_string(query)}) AS VARCHAR)"))
    if parsed["error"] and parsed["error_type"] == "parser":
        raise DucksealError(f"The query has a mistake: {parsed['error_message']}.")
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise DucksealError("The query must be one SELECT. A PIVOT must list its values with IN.")
    return dict(parsed["statements"][0])


def _columns(address: str, options: Options, revision: int, shards: int) -> tuple[Column, ...]:
    with _connection(address, options) as connection:
        for setting in shard_settings(options.table, 0, shards, revision):
            connection.execute(setting)
        statement = _statement(connection, options.query)
        described = connection.execute(f"DESCRIBE (\n{options.query}\n)").fetchall()
    if options.check_split and options.shards != 1:
        check_split(statement, options.table)
    names = [re.sub(r" \(duplicate \d+\)$", "", name).lower() for name, *_ in described]
    for name in names:
        if names.count(name) > 1:
            raise DucksealError(f'The query has several columns named "{name}". Give each its own name, with AS.')
    return tuple(Column.described(name, type_name) for name, type_name, *_ in described)


def prepare(options: Options) -> Read:
    with ThreadPoolExecutor(_ASKED_AT_ONCE) as pool:
        answers = dict(
            zip(options.replicas, pool.map(lambda at: _revision(at, options), options.replicas), strict=True)
        )
    revisions = {address: answer for address, answer in answers.items() if isinstance(answer, int)}
    reasons = {address: answer for address, answer in answers.items() if isinstance(answer, Unavailable)}
    for address in revisions:
        # A replica can read an earlier revision than its own, so all of them can read the lowest.
        revision = options.revision or min(revisions.values())
        # Each further shard reads the query's other tables once more.
        shards = options.shards or len(revisions)
        try:
            columns = _columns(address, options, revision, shards)
        except Unavailable as reason:
            reasons[address] = reason
            continue
        for left_out, why in reasons.items():
            warn(f"{left_out} is left out. {why}")
        return Read(options, revision, shards, columns, tuple(at for at in revisions if at not in reasons))
    raise none_available(reasons)
