-- The standard's views, from the same source as pg_catalog's. empty.sql has those without rows.

CREATE VIEW _information_schema.information_schema_catalog_name WITH (defer_binding) AS
SELECT 'duckseal' AS catalog_name;

CREATE VIEW _information_schema.schemata WITH (defer_binding) AS
SELECT 'duckseal' AS catalog_name, nspname AS schema_name, 'owner' AS schema_owner,
       NULL::text AS default_character_set_catalog, NULL::text AS default_character_set_schema,
       NULL::text AS default_character_set_name, NULL::text AS sql_path
FROM _pg_catalog.pg_namespace WHERE nspname != 'pg_temp_1';

CREATE VIEW _information_schema.tables WITH (defer_binding) AS
SELECT 'duckseal' AS table_catalog, nspname AS table_schema, relname AS table_name,
       CASE WHEN is_temporary THEN 'LOCAL TEMPORARY' WHEN is_view THEN 'VIEW' ELSE 'BASE TABLE' END AS table_type,
       NULL::text AS self_referencing_column_name, NULL::text AS reference_generation,
       NULL::text AS user_defined_type_catalog, NULL::text AS user_defined_type_schema,
       NULL::text AS user_defined_type_name, if(is_temporary AND NOT is_view, 'YES', 'NO') AS is_insertable_into,
       'NO' AS is_typed, NULL::text AS commit_action
FROM _pg_catalog._pg_relations WHERE kind != 'S';

CREATE VIEW _information_schema.views WITH (defer_binding) AS
SELECT 'duckseal' AS table_catalog, nspname AS table_schema, relname AS table_name, definition AS view_definition,
       'NONE' AS check_option, 'NO' AS is_updatable, 'NO' AS is_insertable_into, 'NO' AS is_trigger_updatable,
       'NO' AS is_trigger_deletable, 'NO' AS is_trigger_insertable_into
FROM _pg_catalog._pg_relations WHERE is_view;

CREATE MACRO _information_schema._pg_numeric_precision(type_id, modifier) AS
  CASE type_id WHEN 21 THEN 16 WHEN 23 THEN 32 WHEN 20 THEN 64 WHEN 700 THEN 24 WHEN 701 THEN 53
               WHEN 1700 THEN (nullif(modifier, -1) - 4) >> 16 END;
CREATE MACRO _information_schema._pg_numeric_scale(type_id, modifier) AS
  CASE WHEN type_id IN (20, 21, 23) THEN 0 WHEN type_id = 1700 THEN (nullif(modifier, -1) - 4) & 65535 END;
CREATE MACRO _information_schema._pg_datetime_precision(type_id, modifier) AS
  CASE WHEN type_id = 1082 THEN 0 WHEN type_id IN (1083, 1114, 1184, 1186, 1266) THEN 6 END;
CREATE MACRO _information_schema._pg_char_max_length(type_id, modifier) AS
  CASE WHEN type_id IN (1042, 1043) THEN nullif(modifier, -1) - 4 END;
CREATE MACRO _information_schema._pg_numeric_precision_radix(type_id, modifier) AS
  CASE WHEN type_id IN (20, 21, 23, 700, 701) THEN 2 WHEN type_id = 1700 THEN 10 END;
CREATE MACRO _information_schema._pg_char_octet_length(type_id, modifier) AS
  CASE WHEN type_id IN (25, 1042, 1043) THEN if(modifier = -1, 1073741824, 4 * (modifier - 4)) END;
-- There are no domains, so a column's own type is its true one.
CREATE MACRO _information_schema._pg_truetypid(attribute, kind) AS attribute.atttypid;
CREATE MACRO _information_schema._pg_truetypmod(attribute, kind) AS attribute.atttypmod;
CREATE MACRO _information_schema._pg_expandarray(list) AS
  unnest(list_transform(list, lambda element, position: {'x': element, 'n': position::INTEGER}));

CREATE VIEW _information_schema.columns WITH (defer_binding) AS
SELECT 'duckseal' AS table_catalog, nspname AS table_schema, relname AS table_name, column_name,
       column_index::int4 AS ordinal_position, column_default, if(is_required, 'NO', 'YES') AS is_nullable,
       if(is_array, 'ARRAY', format_type(type_id, -1)) AS data_type, NULL::int4 AS character_maximum_length,
       if(type_name = 'text', 1073741824, NULL) AS character_octet_length,
       _information_schema._pg_numeric_precision(type_id, modifier) AS numeric_precision,
       CASE WHEN type_name = 'numeric' THEN 10 WHEN numeric_precision IS NOT NULL THEN 2 END AS numeric_precision_radix,
       _information_schema._pg_numeric_scale(type_id, modifier) AS numeric_scale,
       _information_schema._pg_datetime_precision(type_id, modifier) AS datetime_precision,
       NULL::text AS interval_type, NULL::int4 AS interval_precision, NULL::text AS character_set_catalog,
       NULL::text AS character_set_schema, NULL::text AS character_set_name, NULL::text AS collation_catalog,
       NULL::text AS collation_schema, NULL::text AS collation_name, NULL::text AS domain_catalog,
       NULL::text AS domain_schema, NULL::text AS domain_name, 'duckseal' AS udt_catalog, 'pg_catalog' AS udt_schema,
       type_name AS udt_name, NULL::text AS scope_catalog, NULL::text AS scope_schema, NULL::text AS scope_name,
       NULL::int4 AS maximum_cardinality, column_index::text AS dtd_identifier, 'NO' AS is_self_referencing,
       'NO' AS is_identity, NULL::text AS identity_generation, NULL::text AS identity_start,
       NULL::text AS identity_increment, NULL::text AS identity_maximum, NULL::text AS identity_minimum,
       'NO' AS identity_cycle, 'NEVER' AS is_generated, NULL::text AS generation_expression,
       if(is_temporary AND NOT is_view, 'YES', 'NO') AS is_updatable
FROM _pg_catalog._pg_columns;

CREATE VIEW _information_schema.table_privileges WITH (defer_binding) AS
SELECT pg_get_userbyid(owner_id) AS grantor, _pg_user() AS grantee, 'duckseal' AS table_catalog,
       nspname AS table_schema, relname AS table_name, privilege_type, if(is_temporary, 'YES', 'NO') AS is_grantable,
       if(privilege_type = 'SELECT', 'YES', 'NO') AS with_hierarchy
FROM _pg_catalog._pg_relations,
     (VALUES ('SELECT'), ('INSERT'), ('UPDATE'), ('DELETE'), ('TRUNCATE'), ('REFERENCES'), ('TRIGGER'))
     AS kinds(privilege_type)
WHERE oid >= 16384 AND kind != 'S' AND (is_temporary OR privilege_type = 'SELECT');

CREATE VIEW _information_schema.role_table_grants WITH (defer_binding) AS FROM _information_schema.table_privileges;

CREATE VIEW _information_schema.column_privileges WITH (defer_binding) AS
SELECT pg_get_userbyid(owner_id) AS grantor, _pg_user() AS grantee, 'duckseal' AS table_catalog,
       nspname AS table_schema, relname AS table_name, column_name, privilege_type,
       if(is_temporary, 'YES', 'NO') AS is_grantable
FROM _pg_catalog._pg_columns, (VALUES ('SELECT'), ('INSERT'), ('UPDATE'), ('REFERENCES')) AS kinds(privilege_type)
WHERE oid >= 16384 AND (is_temporary OR privilege_type = 'SELECT');

CREATE VIEW _information_schema.role_column_grants WITH (defer_binding) AS FROM _information_schema.column_privileges;

CREATE VIEW _information_schema.column_udt_usage WITH (defer_binding) AS
SELECT 'duckseal' AS udt_catalog, 'pg_catalog' AS udt_schema, type_name AS udt_name, 'duckseal' AS table_catalog,
       nspname AS table_schema, relname AS table_name, column_name
FROM _pg_catalog._pg_columns WHERE is_temporary;

CREATE VIEW _information_schema.element_types WITH (defer_binding) AS
SELECT 'duckseal' AS object_catalog, nspname AS object_schema, relname AS object_name, 'TABLE' AS object_type,
       column_index::text AS collection_type_identifier, format_type(element, -1) AS data_type,
       NULL::int4 AS character_maximum_length, NULL::int4 AS character_octet_length,
       NULL::text AS character_set_catalog, NULL::text AS character_set_schema, NULL::text AS character_set_name,
       NULL::text AS collation_catalog, NULL::text AS collation_schema, NULL::text AS collation_name,
       NULL::int4 AS numeric_precision, NULL::int4 AS numeric_precision_radix, NULL::int4 AS numeric_scale,
       NULL::int4 AS datetime_precision, NULL::text AS interval_type, NULL::int4 AS interval_precision,
       NULL::text AS domain_default, 'duckseal' AS udt_catalog, 'pg_catalog' AS udt_schema, type_name[2:] AS udt_name,
       NULL::text AS scope_catalog, NULL::text AS scope_schema, NULL::text AS scope_name,
       NULL::int4 AS maximum_cardinality, 'a' || column_index AS dtd_identifier
FROM _pg_catalog._pg_columns WHERE is_array;

CREATE VIEW _information_schema.enabled_roles WITH (defer_binding) AS
SELECT _pg_user() AS role_name;

CREATE VIEW _information_schema.collations WITH (defer_binding) AS
SELECT 'duckseal' AS collation_catalog, 'pg_catalog' AS collation_schema, collname AS collation_name,
       'NO PAD' AS pad_attribute
FROM _pg_catalog.pg_collation;

CREATE VIEW _information_schema.collation_character_set_applicability WITH (defer_binding) AS
SELECT 'duckseal' AS collation_catalog, 'pg_catalog' AS collation_schema, collname AS collation_name,
       NULL::text AS character_set_catalog, NULL::text AS character_set_schema, 'UTF8' AS character_set_name
FROM _pg_catalog.pg_collation;

CREATE VIEW _information_schema.character_sets WITH (defer_binding) AS
SELECT NULL::text AS character_set_catalog, NULL::text AS character_set_schema, 'UTF8' AS character_set_name,
       'UCS' AS character_repertoire, 'UTF8' AS form_of_use, 'duckseal' AS default_collate_catalog,
       'pg_catalog' AS default_collate_schema, 'C' AS default_collate_name;
