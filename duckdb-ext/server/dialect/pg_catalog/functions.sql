-- PostgreSQL's functions of values that tools generate, and that DuckDB lacks.

-- Dates and times

CREATE MACRO clock_timestamp() AS make_timestamptz(_pg_clock()::BIGINT);
CREATE MACRO statement_timestamp() AS make_timestamptz(_pg_query_start()::BIGINT);
