-- Where DuckDB's answer is usable, but not what clients expect.

CREATE MACRO version() AS
  'PostgreSQL ' || _pg_setting('server_version', 'false') || ' on x86_64-pc-linux-gnu, with DuckDB '
  || system.main.version() || ', 64-bit';
CREATE MACRO pg_typeof(value) AS _pg_type_for(typeof(value))::BIGINT::regtype;
