"""`duckseal.spark.register`. The data source itself is in client/spark."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from duckseal.base.errors import DucksealError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = ["register"]


def register(spark: "SparkSession") -> None:
    """Makes `spark.read.format("duckseal")` work in this session."""
    for module in ("pyspark", "adbc_driver_postgresql"):
        if find_spec(module) is None:
            raise DucksealError(f"{module} is missing. Install duckseal[spark], here and on each of Spark's workers.")
    from duckseal.client.spark.data_source import DucksealSource

    spark.dataSource.register(DucksealSource)
