"""Single values from a DuckDB or PostgreSQL connection."""


def one(connection, query, *parameters):
    return connection.execute(query, parameters).fetchone()[0]


def info(connection, column):
    return one(connection, f"SELECT {column} FROM duckseal_info()")
