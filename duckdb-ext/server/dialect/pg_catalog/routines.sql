-- The role's approved queries, and the functions that pg_type names. duckdb_functions() lists all that a query can
-- call. The SQL of an approved query is the owner's, and is not shown.

CREATE VIEW _pg_arguments WITH (defer_binding) AS
SELECT argument.*, _pg_type_for(data_type)::BIGINT AS type_id, kind.name AS type_name,
       if(kind.element != 0, 'ARRAY', format_type(type_id, -1)) AS standard_type
FROM _pg_query_arguments() AS argument JOIN _pg_types() AS kind ON kind.id = _pg_type_for(data_type)::BIGINT;

CREATE VIEW _pg_queries WITH (defer_binding) AS
SELECT id, query_name, query_name || '_' || id AS specific_name,
       coalesce(list(type_id ORDER BY place) FILTER (is_parameter), []) AS parameter_types,
       list(type_id ORDER BY place) AS all_types, list(if(is_parameter, 'i', 't') ORDER BY place) AS modes,
       list(name ORDER BY place) AS all_names, count(*) FILTER (NOT is_parameter) = 1 AS has_one_column,
       if(has_one_column, arg_max(type_id, place), 2249) AS result_id,
       if(has_one_column, arg_max(type_name, place), 'record') AS result_name,
       if(has_one_column, arg_max(standard_type, place), 'record') AS standard_result
FROM _pg_arguments GROUP BY id, query_name;

CREATE VIEW pg_proc WITH (defer_binding) AS
SELECT id::pg_oid AS oid, name AS proname, if(is_query, 2200, 11)::pg_oid AS pronamespace, 10::pg_oid AS proowner,
       if(is_query, 14, 12)::pg_oid AS prolang, if(is_query, 100, 1)::float4 AS procost,
       if(is_query, 1000, 0)::float4 AS prorows, 0::pg_oid AS provariadic, 0::regproc AS prosupport,
       'f'::pg_char AS prokind, is_query AS prosecdef, false AS proleakproof, NOT is_query AS proisstrict,
       is_query AS proretset, if(is_query, 'v', 'i')::pg_char AS provolatile,
       if(is_query, 'u', 's')::pg_char AS proparallel, coalesce(len(parameter_types), 0)::int2 AS pronargs,
       0::int2 AS pronargdefaults, coalesce(result_id, 0)::pg_oid AS prorettype,
       coalesce(parameter_types, [])::oidvector AS proargtypes, all_types::pg_oid[] AS proallargtypes,
       modes::pg_char[] AS proargmodes, all_names AS proargnames, NULL::text AS proargdefaults,
       NULL::pg_oid[] AS protrftypes, if(is_query, '', name) AS prosrc, NULL::text AS probin, NULL::text AS prosqlbody,
       NULL::text[] AS proconfig, NULL::text[] AS proacl
FROM (SELECT *, id >= 16384 AS is_query FROM _pg_objects('regproc')) LEFT JOIN _pg_queries USING (id);

CREATE MACRO pg_get_function_arguments(id) AS _pg_signature(_pg_id(id), 'arguments');
CREATE MACRO pg_get_function_identity_arguments(id) AS _pg_signature(_pg_id(id), 'arguments');
CREATE MACRO pg_get_function_result(id) AS _pg_signature(_pg_id(id), 'result');

CREATE VIEW _information_schema.routines WITH (defer_binding) AS
SELECT 'duckseal' AS specific_catalog, 'public' AS specific_schema, specific_name, 'duckseal' AS routine_catalog,
       'public' AS routine_schema, query_name AS routine_name, 'FUNCTION' AS routine_type, NULL::text AS module_catalog,
       NULL::text AS module_schema, NULL::text AS module_name, NULL::text AS udt_catalog, NULL::text AS udt_schema,
       NULL::text AS udt_name, standard_result AS data_type, NULL::int4 AS character_maximum_length,
       NULL::int4 AS character_octet_length, NULL::text AS character_set_catalog, NULL::text AS character_set_schema,
       NULL::text AS character_set_name, NULL::text AS collation_catalog, NULL::text AS collation_schema,
       NULL::text AS collation_name, NULL::int4 AS numeric_precision, NULL::int4 AS numeric_precision_radix,
       NULL::int4 AS numeric_scale, NULL::int4 AS datetime_precision, NULL::text AS interval_type,
       NULL::int4 AS interval_precision, 'duckseal' AS type_udt_catalog, 'pg_catalog' AS type_udt_schema,
       result_name AS type_udt_name, NULL::text AS scope_catalog, NULL::text AS scope_schema, NULL::text AS scope_name,
       NULL::int4 AS maximum_cardinality, '0' AS dtd_identifier, 'SQL' AS routine_body,
       NULL::text AS routine_definition, NULL::text AS external_name, 'SQL' AS external_language,
       'GENERAL' AS parameter_style, 'NO' AS is_deterministic, 'MODIFIES' AS sql_data_access, 'NO' AS is_null_call,
       NULL::text AS sql_path, 'YES' AS schema_level_routine, 0 AS max_dynamic_result_sets,
       NULL::text AS is_user_defined_cast, NULL::text AS is_implicitly_invocable, 'DEFINER' AS security_type,
       NULL::text AS to_sql_specific_catalog, NULL::text AS to_sql_specific_schema, NULL::text AS to_sql_specific_name,
       'NO' AS as_locator, NULL::timestamptz AS created, NULL::timestamptz AS last_altered,
       NULL::text AS new_savepoint_level, 'NO' AS is_udt_dependent, NULL::text AS result_cast_from_data_type,
       NULL::text AS result_cast_as_locator, NULL::int4 AS result_cast_char_max_length,
       NULL::int4 AS result_cast_char_octet_length, NULL::text AS result_cast_char_set_catalog,
       NULL::text AS result_cast_char_set_schema, NULL::text AS result_cast_char_set_name,
       NULL::text AS result_cast_collation_catalog, NULL::text AS result_cast_collation_schema,
       NULL::text AS result_cast_collation_name, NULL::int4 AS result_cast_numeric_precision,
       NULL::int4 AS result_cast_numeric_precision_radix, NULL::int4 AS result_cast_numeric_scale,
       NULL::int4 AS result_cast_datetime_precision, NULL::text AS result_cast_interval_type,
       NULL::int4 AS result_cast_interval_precision, NULL::text AS result_cast_type_udt_catalog,
       NULL::text AS result_cast_type_udt_schema, NULL::text AS result_cast_type_udt_name,
       NULL::text AS result_cast_scope_catalog, NULL::text AS result_cast_scope_schema,
       NULL::text AS result_cast_scope_name, NULL::int4 AS result_cast_maximum_cardinality,
       NULL::text AS result_cast_dtd_identifier
FROM _pg_catalog._pg_queries;

CREATE VIEW _information_schema.parameters WITH (defer_binding) AS
SELECT 'duckseal' AS specific_catalog, 'public' AS specific_schema, query_name || '_' || id AS specific_name,
       place AS ordinal_position, if(is_parameter, 'IN', 'OUT') AS parameter_mode, 'NO' AS is_result,
       'NO' AS as_locator, name AS parameter_name, standard_type AS data_type, NULL::int4 AS character_maximum_length,
       NULL::int4 AS character_octet_length, NULL::text AS character_set_catalog, NULL::text AS character_set_schema,
       NULL::text AS character_set_name, NULL::text AS collation_catalog, NULL::text AS collation_schema,
       NULL::text AS collation_name, NULL::int4 AS numeric_precision, NULL::int4 AS numeric_precision_radix,
       NULL::int4 AS numeric_scale, NULL::int4 AS datetime_precision, NULL::text AS interval_type,
       NULL::int4 AS interval_precision, 'duckseal' AS udt_catalog, 'pg_catalog' AS udt_schema, type_name AS udt_name,
       NULL::text AS scope_catalog, NULL::text AS scope_schema, NULL::text AS scope_name,
       NULL::int4 AS maximum_cardinality, place::text AS dtd_identifier, NULL::text AS parameter_default
FROM _pg_catalog._pg_arguments;

CREATE VIEW _information_schema.routine_privileges WITH (defer_binding) AS
SELECT 'owner' AS grantor, _pg_user() AS grantee, 'duckseal' AS specific_catalog, 'public' AS specific_schema,
       specific_name, 'duckseal' AS routine_catalog, 'public' AS routine_schema, query_name AS routine_name,
       'EXECUTE' AS privilege_type, 'NO' AS is_grantable
FROM _pg_catalog._pg_queries;

CREATE VIEW _information_schema.role_routine_grants WITH (defer_binding) AS FROM _information_schema.routine_privileges;
