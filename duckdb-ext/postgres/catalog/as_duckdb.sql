-- For a policy without compatibility = "postgresql": these stay DuckDB's, with its names for types.

DROP VIEW _information_schema.columns;
CREATE VIEW _information_schema.columns WITH (defer_binding) AS
FROM system.information_schema.columns
WHERE (table_catalog, table_schema) IN (('duckseal', 'public'), ('temp', 'main'));

-- The catalog's own tables are left out, and a role's are called tables.
DROP VIEW _information_schema.tables;
CREATE VIEW _information_schema.tables WITH (defer_binding) AS
SELECT * REPLACE (if(table_catalog = 'duckseal', 'BASE TABLE', table_type) AS table_type)
FROM system.information_schema.tables
WHERE (table_catalog, table_schema) IN (('duckseal', 'public'), ('temp', 'main'));

DROP TABLE _information_schema.check_constraints;
CREATE VIEW _information_schema.check_constraints WITH (defer_binding) AS
FROM system.information_schema.check_constraints;
DROP TABLE _information_schema.constraint_column_usage;
CREATE VIEW _information_schema.constraint_column_usage WITH (defer_binding) AS
FROM system.information_schema.constraint_column_usage;
DROP TABLE _information_schema.constraint_table_usage;
CREATE VIEW _information_schema.constraint_table_usage WITH (defer_binding) AS
FROM system.information_schema.constraint_table_usage;
DROP TABLE _information_schema.key_column_usage;
CREATE VIEW _information_schema.key_column_usage WITH (defer_binding) AS
FROM system.information_schema.key_column_usage;
DROP TABLE _information_schema.referential_constraints;
CREATE VIEW _information_schema.referential_constraints WITH (defer_binding) AS
FROM system.information_schema.referential_constraints;
DROP TABLE _information_schema.table_constraints;
CREATE VIEW _information_schema.table_constraints WITH (defer_binding) AS
FROM system.information_schema.table_constraints;
