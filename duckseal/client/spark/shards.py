"""A task's work: one shard's answer as Arrow batches, from the first replica that gives it."""

import time
from collections.abc import Generator
from contextlib import closing

import pyarrow as pa
from adbc_driver_postgresql import StatementOptions, dbapi

from duckseal.base.errors import DucksealError, warn
from duckseal.base.sizes import MIB
from duckseal.client.spark.columns import decode_batch, encoding_query
from duckseal.client.spark.preparing import Read, shard_settings
from duckseal.client.spark.replicas import Superseded, Unavailable, attested_url, failure, none_available

Batches = Generator[pa.RecordBatch, None, None]

_BATCH_BYTES = 4 * MIB
_PAUSE_SECONDS = 1


def _replicas_in_turn(read: Read, shard: int, attempt: int) -> list[str]:
    first = (shard + attempt) % len(read.ready)
    others = [address for address in read.options.replicas if address not in read.ready]
    return [*read.ready[first:], *read.ready[:first], *others]


def _stream(address: str, read: Read, shard: int) -> Batches:
    with attested_url(address, read.options) as url:
        try:
            with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
                for setting in shard_settings(read.options.table, shard, read.shards, read.revision):
                    cursor.execute(setting)
                cursor.adbc_statement.set_options(**{StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(_BATCH_BYTES)})
                cursor.execute(encoding_query(read.options.query, read.columns))
                for batch in cursor.fetch_record_batch():
                    if batch.num_rows:
                        yield decode_batch(batch, read.columns)
        except (dbapi.Error, OSError) as error:
            raise failure(str(error), getattr(error, "sqlstate", None)) from None


def read_shard(read: Read, shard: int, attempt: int = 0) -> Batches:
    """`attempt` counts Spark's retries of the task, each of which starts at another replica."""
    deadline = time.monotonic() + read.options.wait_seconds
    reasons: dict[str, Unavailable] = {}
    while True:
        for address in _replicas_in_turn(read, shard, attempt):
            has_yielded = False
            try:
                with closing(_stream(address, read, shard)) as batches:
                    for batch in batches:
                        has_yielded = True
                        yield batch
                return
            except Unavailable as reason:
                # Another replica would send the same rows in another order. Only Spark can discard those it has.
                if has_yielded:
                    raise DucksealError(
                        f"{address} was lost in the middle of shard {shard}: {reason} "
                        "Spark runs the task again, as far as spark.task.maxFailures allows."
                    ) from None
                if address not in reasons:
                    warn(f"shard {shard} passes over {address}. {reason}")
                reasons[address] = reason
        if time.monotonic() >= deadline or all(isinstance(reason, Superseded) for reason in reasons.values()):
            raise none_available(reasons)
        time.sleep(_PAUSE_SECONDS)
