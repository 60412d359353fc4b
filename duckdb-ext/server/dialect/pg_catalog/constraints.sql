-- The constraints, indexes and sequences of temporary tables. The owner's tables have none.

CREATE MACRO _pg_name_list(names) AS array_to_string(list_transform(names, lambda name: quote_ident(name)), ', ');

CREATE VIEW _pg_constraints WITH (defer_binding) AS
SELECT (1 << 30) + row_number() OVER (ORDER BY found.table_oid, constraint_index) AS id,
       20000 + found.table_oid AS table_id, found.table_name, constraint_type, lower(constraint_type[1]) AS letter,
       -- DuckDB forgets a name that was given, so this is the one that PostgreSQL would make up.
       concat_ws('_', found.table_name, if(letter = 'p', NULL, array_to_string(constraint_column_names, '_')),
                 CASE letter WHEN 'p' THEN 'pkey' WHEN 'u' THEN 'key' WHEN 'f' THEN 'fkey' ELSE 'check' END) AS name,
       constraint_column_names AS column_names,
       list_transform(constraint_column_indexes, lambda place: place + 1)::int2[] AS column_numbers,
       20000 + target.table_oid AS target_id, target.table_name AS target_name, referenced_column_names,
       _pg_as_written(found.expression) AS condition,
       CASE letter
         WHEN 'c' THEN 'CHECK (' || condition || ')'
         ELSE constraint_type || ' (' || _pg_name_list(column_names) || ')' || coalesce(
           ' REFERENCES ' || quote_ident(target_name) || '(' || _pg_name_list(referenced_column_names) || ')', '')
       END AS definition
FROM system.main.duckdb_constraints() AS found
LEFT JOIN system.main.duckdb_tables() AS target
  ON target.database_name = 'temp' AND lower(target.table_name) = lower(referenced_table)
WHERE found.database_name = 'temp' AND constraint_type != 'NOT NULL'
  AND NOT contains(coalesce(expression, ''), '''SQLSTATE 22');  -- Those stand for the length of a type.

CREATE VIEW pg_constraint WITH (defer_binding) AS
SELECT id::pg_oid AS oid, name AS conname, 16386::pg_oid AS connamespace, letter::pg_char AS contype,
       false AS condeferrable, false AS condeferred, true AS convalidated, table_id::pg_oid AS conrelid,
       0::pg_oid AS contypid, 0::pg_oid AS conindid, 0::pg_oid AS conparentid,
       coalesce(target_id, 0)::pg_oid AS confrelid, if(letter = 'f', 'a', ' ')::pg_char AS confupdtype,
       if(letter = 'f', 'a', ' ')::pg_char AS confdeltype, if(letter = 'f', 's', ' ')::pg_char AS confmatchtype,
       true AS conislocal, 0::int2 AS coninhcount, letter != 'c' AS connoinherit, column_numbers AS conkey,
       target_numbers AS confkey, NULL::pg_oid[] AS conpfeqop, NULL::pg_oid[] AS conppeqop, NULL::pg_oid[] AS conffeqop,
       NULL::int2[] AS confdelsetcols, NULL::pg_oid[] AS conexclop, condition AS conbin
FROM _pg_constraints LEFT JOIN (
  SELECT key.id, list(column_index::int2 ORDER BY list_position(referenced_column_names, column_name)) AS target_numbers
  FROM _pg_constraints AS key
  JOIN (SELECT table_oid, column_name, column_index FROM system.main.duckdb_columns()) ON 20000 + table_oid = target_id
  WHERE list_contains(referenced_column_names, column_name) GROUP BY key.id) USING (id);

CREATE MACRO pg_get_constraintdef(constraint_id) AS
  (SELECT map(list(_pg_key.id), list(_pg_key.definition)) FROM _pg_constraints AS _pg_key)[constraint_id::BIGINT],
  (constraint_id, pretty) AS pg_get_constraintdef(constraint_id);

CREATE VIEW pg_indexes WITH (defer_binding) AS
SELECT 'pg_temp_1' AS schemaname, table_name AS tablename, name AS indexname, NULL::text AS tablespace,
       'CREATE ' || if(is_unique, 'UNIQUE ', '') || 'INDEX ' || quote_ident(name) || ' ON pg_temp.'
       || quote_ident(table_name) || ' USING btree (' || keys || ')' AS indexdef
FROM (SELECT table_name, name, true AS is_unique, _pg_name_list(column_names) AS keys
      FROM _pg_constraints WHERE letter IN ('p', 'u')
      UNION ALL
      SELECT table_name, index_name, is_unique, _pg_as_written(array_to_string(expressions::VARCHAR[], ', '))
      FROM system.main.duckdb_indexes() WHERE database_name = 'temp');

CREATE VIEW pg_sequence WITH (defer_binding) AS
SELECT (20000 + sequence_oid)::pg_oid AS seqrelid, 20::pg_oid AS seqtypid, start_value AS seqstart,
       increment_by AS seqincrement, max_value AS seqmax, min_value AS seqmin, 1::int8 AS seqcache, cycle AS seqcycle
FROM system.main.duckdb_sequences() WHERE database_name = 'temp';

CREATE VIEW pg_sequences WITH (defer_binding) AS
SELECT 'pg_temp_1' AS schemaname, sequence_name AS sequencename, _pg_user() AS sequenceowner, 20::regtype AS data_type,
       start_value, min_value, max_value, increment_by, cycle, 1::int8 AS cache_size, last_value
FROM system.main.duckdb_sequences() WHERE database_name = 'temp';

CREATE MACRO pg_get_serial_sequence(relation, attribute) AS
  (SELECT map(list(_pg_column.oid || ' ' || _pg_column.column_name),
              list('pg_temp_1.' || regexp_extract(_pg_column.column_default, '''(.*)''', 1)))
   FROM _pg_columns AS _pg_column WHERE starts_with(_pg_column.column_default, 'nextval(')
  )[relation::regclass::BIGINT || ' ' || attribute];

CREATE VIEW _information_schema.sequences WITH (defer_binding) AS
SELECT 'duckseal' AS sequence_catalog, 'pg_temp_1' AS sequence_schema, sequence_name, 'bigint' AS data_type,
       64 AS numeric_precision, 2 AS numeric_precision_radix, 0 AS numeric_scale, start_value::text AS start_value,
       min_value::text AS minimum_value, max_value::text AS maximum_value, increment_by::text AS increment,
       if(cycle, 'YES', 'NO') AS cycle_option
FROM system.main.duckdb_sequences() WHERE database_name = 'temp';

CREATE VIEW _information_schema.table_constraints WITH (defer_binding) AS
SELECT 'duckseal' AS constraint_catalog, 'pg_temp_1' AS constraint_schema, name AS constraint_name,
       'duckseal' AS table_catalog, 'pg_temp_1' AS table_schema, table_name, constraint_type, 'NO' AS is_deferrable,
       'NO' AS initially_deferred, 'YES' AS enforced, if(letter = 'u', 'YES', NULL) AS nulls_distinct
FROM _pg_catalog._pg_constraints;

CREATE VIEW _information_schema.check_constraints WITH (defer_binding) AS
SELECT 'duckseal' AS constraint_catalog, 'pg_temp_1' AS constraint_schema, name AS constraint_name,
       '(' || condition || ')' AS check_clause
FROM _pg_catalog._pg_constraints WHERE letter = 'c';

CREATE VIEW _information_schema.key_column_usage WITH (defer_binding) AS
SELECT 'duckseal' AS constraint_catalog, 'pg_temp_1' AS constraint_schema, name AS constraint_name,
       'duckseal' AS table_catalog, 'pg_temp_1' AS table_schema, table_name, column_name,
       place::int4 AS ordinal_position, if(letter = 'f', place, NULL)::int4 AS position_in_unique_constraint
FROM _pg_catalog._pg_constraints, unnest(column_names) WITH ORDINALITY AS keys(column_name, place) WHERE letter != 'c';

CREATE VIEW _information_schema.constraint_table_usage WITH (defer_binding) AS
SELECT 'duckseal' AS table_catalog, 'pg_temp_1' AS table_schema, coalesce(target_name, table_name) AS table_name,
       'duckseal' AS constraint_catalog, 'pg_temp_1' AS constraint_schema, name AS constraint_name
FROM _pg_catalog._pg_constraints WHERE letter != 'c';

CREATE VIEW _information_schema.constraint_column_usage WITH (defer_binding) AS
SELECT 'duckseal' AS table_catalog, 'pg_temp_1' AS table_schema, coalesce(target_name, table_name) AS table_name,
       column_name, 'duckseal' AS constraint_catalog, 'pg_temp_1' AS constraint_schema, name AS constraint_name
FROM _pg_catalog._pg_constraints,
     unnest(list_distinct(if(letter = 'f', referenced_column_names, column_names))) AS keys(column_name);

CREATE VIEW _information_schema.referential_constraints WITH (defer_binding) AS
SELECT 'duckseal' AS constraint_catalog, 'pg_temp_1' AS constraint_schema, own.name AS constraint_name,
       'duckseal' AS unique_constraint_catalog, 'pg_temp_1' AS unique_constraint_schema,
       target.name AS unique_constraint_name, 'NONE' AS match_option, 'NO ACTION' AS update_rule,
       'NO ACTION' AS delete_rule
FROM _pg_catalog._pg_constraints AS own
JOIN _pg_catalog._pg_constraints AS target ON target.table_id = own.target_id AND target.letter IN ('p', 'u')
  AND list_sort(target.column_names) = list_sort(own.referenced_column_names);
