-- pg_catalog's account of the role's tables, the connection's temporary ones, and its own.
--
-- All comes from the first two views, so its tables agree. The database has only the role's tables and columns, and
-- DuckDB shows a connection no temporary objects but its own.
--
-- The role's tables and columns are those of the transaction's revision. DuckDB's own list may have later tables, and
-- gives a view the columns that the last query found, at whichever revision.

CREATE VIEW _pg_relations WITH (defer_binding) AS
WITH found AS (
  SELECT table_oid AS id, database_name, schema_name, table_name AS name, internal, column_count, NULL AS definition,
         false AS is_sequence
  FROM system.main.duckdb_tables()
  UNION ALL
  SELECT view_oid, database_name, schema_name, view_name, internal, column_count, sql, false
  FROM system.main.duckdb_views()
  UNION ALL
  SELECT sequence_oid, database_name, schema_name, sequence_name, false, 0, NULL, true
  FROM system.main.duckdb_sequences()
), placed AS (
  SELECT found.* REPLACE (if(internal OR database_name = 'temp', column_count, granted.width) AS column_count),
         CASE WHEN database_name = 'temp' THEN 'pg_temp_1' ELSE ltrim(schema_name, '_') END AS nspname
  FROM found LEFT JOIN _pg_role_tables() AS granted ON granted.table_name = found.name
  WHERE database_name IN ('duckseal', 'temp') AND NOT (schema_name = '_pg_catalog' AND starts_with(name, '_'))
    AND (internal OR database_name = 'temp' OR granted.width IS NOT NULL)
)
SELECT id,
       -- Clients know the numbers of PostgreSQL's first tables, and take all below 16384 for the system's.
       CASE WHEN NOT internal THEN 20000 + id
            ELSE coalesce(MAP {'pg_type': 1247, 'pg_attribute': 1249, 'pg_proc': 1255, 'pg_class': 1259,
                               'pg_database': 1262, 'pg_constraint': 2606, 'pg_namespace': 2615}[name],
                          12000 + row_number() OVER (PARTITION BY internal ORDER BY nspname, name))
       END AS oid,
       nspname,
       CASE nspname WHEN 'pg_catalog' THEN 11 WHEN 'public' THEN 2200 WHEN 'pg_temp_1' THEN 16386 ELSE 13000
       END AS namespace_id,
       name AS relname,
       nspname = 'pg_temp_1' AS is_temporary,
       if(is_temporary, 16384, 10) AS owner_id,
       -- A role's tables are DuckDB's views of their files, which is not for clients to know.
       CASE nspname WHEN 'public' THEN false
                    WHEN 'pg_temp_1' THEN definition IS NOT NULL
                    WHEN 'information_schema' THEN NOT starts_with(name, 'sql_')
                    ELSE regexp_matches(name, '^pg_(stat_|statio_|stats|available_|timezone_|publication_tables)')
                         OR name[4:] IN ('backend_memory_contexts', 'config', 'cursors', 'file_settings', 'group',
                                         'hba_file_rules', 'ident_file_mappings', 'indexes', 'locks', 'matviews',
                                         'policies', 'prepared_statements', 'prepared_xacts', 'roles', 'rules',
                                         'replication_origin_status', 'replication_slots', 'seclabels', 'sequences',
                                         'settings', 'shadow', 'shmem_allocations', 'tables', 'user', 'user_mappings',
                                         'views')
       END AS is_view,
       CASE WHEN is_sequence THEN 'S' WHEN is_view THEN 'v' ELSE 'r' END AS kind,
       if(is_temporary, ' ' || _pg_as_written(regexp_replace(definition, '(?s)^CREATE .*? AS ', '')), NULL)
         AS definition,
       column_count
FROM placed;

CREATE VIEW _pg_columns WITH (defer_binding) AS
WITH found AS (
  SELECT table_oid, column_name, column_index, is_nullable, _pg_as_written(column_default) AS column_default, data_type
  FROM system.main.duckdb_columns() WHERE internal OR database_name = 'temp'
  UNION ALL
  SELECT view_oid, column_name, column_index, true, NULL, data_type
  FROM _pg_role_columns() JOIN system.main.duckdb_views() ON view_name = table_name
  WHERE database_name = 'duckseal' AND NOT internal
)
SELECT relation.*, column_name, column_index, NOT is_nullable AS is_required,
       regexp_replace(regexp_replace(found.column_default, '^nextval\(''"([a-z_][a-z0-9_]*)"''', 'nextval(''\1'''),
                      '^(nextval\(''.*'')\)$', '\1::regclass)') AS column_default,
       _pg_type_for(data_type)::BIGINT AS type_id, _pg_modifier_for(data_type)::INTEGER AS modifier,
       known.name AS type_name, known.size, known.element, known.element != 0 AS is_array, known.has_collation
FROM found
JOIN _pg_relations AS relation ON relation.id = table_oid
JOIN _pg_types() AS known ON known.id = _pg_type_for(data_type)::BIGINT;

CREATE VIEW pg_namespace WITH (defer_binding) AS
SELECT id::pg_oid AS oid, name AS nspname, 10::pg_oid AS nspowner, NULL::text[] AS nspacl
FROM _pg_objects('regnamespace');

CREATE VIEW pg_class WITH (defer_binding) AS
SELECT oid::pg_oid AS oid, relname, namespace_id::pg_oid AS relnamespace, to_regtype('record')::pg_oid AS reltype,
       0::pg_oid AS reloftype, owner_id::pg_oid AS relowner, if(kind = 'r', 2, 0)::pg_oid AS relam,
       0::pg_oid AS relfilenode, 0::pg_oid AS reltablespace, 0 AS relpages, (-1)::float4 AS reltuples,
       0 AS relallvisible, 0::pg_oid AS reltoastrelid, false AS relhasindex, false AS relisshared,
       if(is_temporary, 't', 'p')::pg_char AS relpersistence, kind::pg_char AS relkind,
       coalesce(column_count, 0)::int2 AS relnatts, 0::int2 AS relchecks, false AS relhasrules,
       false AS relhastriggers, false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity,
       true AS relispopulated, if(kind = 'r', 'd', 'n')::pg_char AS relreplident, false AS relispartition,
       0::pg_oid AS relrewrite, 0::int8 AS relfrozenxid, 0::int8 AS relminmxid, NULL::text[] AS relacl,
       NULL::text[] AS reloptions, NULL::text AS relpartbound
FROM _pg_relations;

CREATE MACRO _pg_alignment(size) AS CASE size WHEN 1 THEN 'c' WHEN 2 THEN 's' WHEN 8 THEN 'd' ELSE 'i' END::pg_char;
CREATE MACRO _pg_storage(size, type_name) AS
  CASE WHEN size > 0 THEN 'p' WHEN type_name = 'numeric' THEN 'm' ELSE 'x' END::pg_char;

CREATE VIEW pg_attribute WITH (defer_binding) AS
SELECT oid::pg_oid AS attrelid, column_name AS attname, type_id::pg_oid AS atttypid, size AS attlen,
       column_index::int2 AS attnum, -1 AS attcacheoff, modifier AS atttypmod, is_array::int2 AS attndims,
       size BETWEEN 1 AND 8 AS attbyval, _pg_alignment(size) AS attalign, _pg_storage(size, type_name) AS attstorage,
       ''::pg_char AS attcompression, is_required AS attnotnull, column_default IS NOT NULL AS atthasdef,
       false AS atthasmissing, ''::pg_char AS attidentity, ''::pg_char AS attgenerated, false AS attisdropped,
       true AS attislocal, 0::int2 AS attinhcount, (-1)::int2 AS attstattarget,
       if(has_collation, 100, 0)::pg_oid AS attcollation, NULL::text[] AS attacl, NULL::text[] AS attoptions,
       NULL::text[] AS attfdwoptions, NULL::text[] AS attmissingval
FROM _pg_columns;

CREATE VIEW pg_attrdef WITH (defer_binding) AS
SELECT 0::pg_oid AS oid, oid::pg_oid AS adrelid, column_index::int2 AS adnum, column_default AS adbin
FROM _pg_columns WHERE column_default IS NOT NULL;

CREATE VIEW pg_type WITH (defer_binding) AS
SELECT id::pg_oid AS oid, name AS typname, 11::pg_oid AS typnamespace, 10::pg_oid AS typowner, size AS typlen,
       size BETWEEN 1 AND 8 AS typbyval, if(category = 'P', 'p', 'b')::pg_char AS typtype,
       category::pg_char AS typcategory,
       name IN ('bool', 'text', 'oid', 'float8', 'timestamptz', 'interval') AS typispreferred, true AS typisdefined,
       ','::pg_char AS typdelim, 0::pg_oid AS typrelid, 0::regproc AS typsubscript, element::pg_oid AS typelem,
       array_id::pg_oid AS typarray, first_function::regproc AS typinput, (first_function + 1)::regproc AS typoutput,
       (first_function + 2)::regproc AS typreceive, (first_function + 3)::regproc AS typsend, 0::regproc AS typmodin,
       0::regproc AS typmodout, 0::regproc AS typanalyze, _pg_alignment(size) AS typalign,
       _pg_storage(size, name) AS typstorage, false AS typnotnull, 0::pg_oid AS typbasetype, -1 AS typtypmod,
       0 AS typndims, if(has_collation, 100, 0)::pg_oid AS typcollation, NULL::text AS typdefaultbin,
       NULL::text AS typdefault, NULL::text[] AS typacl
FROM _pg_types();

CREATE VIEW pg_tables WITH (defer_binding) AS
SELECT nspname AS schemaname, relname AS tablename, pg_get_userbyid(owner_id) AS tableowner, NULL::text AS tablespace,
       false AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity
FROM _pg_relations WHERE kind = 'r';

CREATE VIEW pg_views WITH (defer_binding) AS
SELECT nspname AS schemaname, relname AS viewname, pg_get_userbyid(owner_id) AS viewowner, definition
FROM _pg_relations WHERE is_view;

CREATE MACRO pg_get_viewdef(view_id, pretty := false) AS
  (SELECT map(list(_pg_view.oid), list(_pg_view.definition)) FROM _pg_relations AS _pg_view)[view_id::regclass::BIGINT];
