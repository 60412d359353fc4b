"""Random tables and queries, whose answers through duckseal must be stock DuckDB's. test_answers.py runs them.

A seed makes a case: a table (tables.py) of some kinds of column (kinds.py), the writer that stores it (writers.py), and
queries (queries.py). Each route (routes.py) asks those of the stored table. To add a writer or a route, write one
decorated function. To add a kind of column or of query, add it to its list.
"""
