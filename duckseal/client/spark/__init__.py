"""One query on many replicas, with Spark as the engine. Only `data_source` imports pyspark."""
