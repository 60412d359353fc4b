"""The data source as Spark sees it."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from duckseal.base.errors import DucksealError
from duckseal.client.spark.options import parse_options
from duckseal.client.spark.preparing import Read, prepare
from duckseal.client.spark.shards import read_shard


class ShardReader(DataSourceReader):
    def __init__(self, read: Read) -> None:
        self._read = read

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(shard) for shard in range(self._read.shards)]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        return read_shard(self._read, partition.value, attempt=task.attemptNumber() if task else 0)


class DucksealSource(DataSource):
    """Spark makes one for each `load()` and keeps it pickled, so a data frame has one revision for all its life."""

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self._read = prepare(parse_options(options))

    @classmethod
    def name(cls) -> str:
        return "duckseal"

    def schema(self) -> StructType:
        return from_arrow_schema(self._read.schema)

    def reader(self, schema: StructType) -> ShardReader:
        if schema != self.schema():
            raise DucksealError("The schema comes from the server. Leave out .schema(), and cast in the query.")
        return ShardReader(self._read)
