-- PostgreSQL's functions about the server, the connection and pg_catalog. Those whose names begin with _pg_ are in
-- scalar_functions.cpp.

-- The connection

CREATE MACRO current_user() AS _pg_user();
CREATE MACRO session_user() AS _pg_user();
CREATE MACRO current_role() AS _pg_user();
CREATE MACRO user() AS _pg_user();
CREATE MACRO current_schemas(with_implicit) AS if(with_implicit, ['pg_catalog'], [])
  || if(contains(_pg_setting('search_path', 'false'), 'public'), ['public'], []);
CREATE MACRO pg_my_temp_schema() AS 16386::pg_oid;
CREATE MACRO pg_is_other_temp_schema(id) AS false;
CREATE MACRO pg_backend_pid() AS _pg_process_id()::INTEGER;
CREATE MACRO pg_cancel_backend(pid) AS _pg_signal(pid::INTEGER::VARCHAR, 'false')::BOOLEAN;
CREATE MACRO pg_terminate_backend(pid, patience := 0) AS _pg_signal(pid::INTEGER::VARCHAR, 'true')::BOOLEAN;
CREATE MACRO pg_postmaster_start_time() AS make_timestamptz(_pg_server_start()::BIGINT);
CREATE MACRO pg_is_in_recovery() AS false;
-- There are no advisory locks to take, so none is left to release.
CREATE MACRO pg_advisory_unlock_all() AS '';
CREATE MACRO pg_client_encoding() AS 'UTF8';
CREATE MACRO getdatabaseencoding() AS 'UTF8';
CREATE MACRO pg_encoding_to_char(encoding) AS if(encoding = 6, 'UTF8', '');
CREATE MACRO pg_char_to_encoding(name) AS if(upper(name) = 'UTF8', 6, -1);

CREATE MACRO _pg_current_setting(name, missing_ok := false) AS _pg_setting(name::VARCHAR, missing_ok::BOOLEAN::VARCHAR);
CREATE MACRO set_config(name, value, is_local) AS _pg_change_setting(
  name::VARCHAR, coalesce(value::VARCHAR, ''), (value::VARCHAR IS NULL)::VARCHAR, is_local::BOOLEAN::VARCHAR);

-- Names and numbers

CREATE MACRO _pg_id(object) AS object::BIGINT::VARCHAR;
CREATE MACRO to_regclass(name) AS TRY_CAST(name::VARCHAR AS regclass);
CREATE MACRO to_regtype(name) AS TRY_CAST(name::VARCHAR AS regtype);
CREATE MACRO to_regproc(name) AS TRY_CAST(name::VARCHAR AS regproc);
CREATE MACRO to_regnamespace(name) AS TRY_CAST(name::VARCHAR AS regnamespace);
CREATE MACRO to_regrole(name) AS TRY_CAST(name::VARCHAR AS regrole);
CREATE MACRO format_type(type_id, modifier) AS
  _pg_format_type(_pg_id(type_id), coalesce(modifier::INTEGER, -1)::VARCHAR);
CREATE MACRO pg_get_userbyid(id) AS CASE id WHEN 10 THEN 'owner' WHEN 16384 THEN _pg_user() END;
CREATE MACRO quote_ident(name) AS _pg_quote_ident(name::VARCHAR);
CREATE MACRO pg_get_keywords() AS TABLE
  SELECT keyword_name AS word,
         CASE keyword_category WHEN 'reserved' THEN 'R' WHEN 'unreserved' THEN 'U' WHEN 'column_name' THEN 'C' ELSE 'T'
         END::pg_char AS catcode,
         keyword_category AS catdesc
  FROM duckdb_keywords();

CREATE MACRO pg_table_is_visible(id) AS _pg_is_visible(_pg_id(id))::BOOLEAN;
-- All of these are in pg_catalog.
CREATE MACRO pg_collation_is_visible(id) AS true;
CREATE MACRO pg_conversion_is_visible(id) AS true;
CREATE MACRO pg_function_is_visible(id) AS true;
CREATE MACRO pg_opclass_is_visible(id) AS true;
CREATE MACRO pg_operator_is_visible(id) AS true;
CREATE MACRO pg_opfamily_is_visible(id) AS true;
CREATE MACRO pg_statistics_obj_is_visible(id) AS true;
CREATE MACRO pg_ts_config_is_visible(id) AS true;
CREATE MACRO pg_ts_dict_is_visible(id) AS true;
CREATE MACRO pg_ts_parser_is_visible(id) AS true;
CREATE MACRO pg_ts_template_is_visible(id) AS true;
CREATE MACRO pg_type_is_visible(id) AS true;

-- Privileges. A role reads all that it sees, and changes only what is temporary. `who` is the user.

CREATE MACRO _pg_may(relation, privilege) AS
  _pg_schema_of(_pg_id(relation::regclass)) = 'pg_temp_1'
  OR (relation::regclass IS NOT NULL AND regexp_matches(privilege, '(^|,) *select *(,|$)', 'i'));
CREATE MACRO has_table_privilege(relation, privilege) AS _pg_may(relation, privilege),
                                (who, relation, privilege) AS _pg_may(relation, privilege);
CREATE MACRO has_any_column_privilege(relation, privilege) AS _pg_may(relation, privilege),
                                     (who, relation, privilege) AS _pg_may(relation, privilege);
CREATE MACRO has_column_privilege(relation, attribute, privilege) AS _pg_may(relation, privilege),
                                 (who, relation, attribute, privilege) AS _pg_may(relation, privilege);
CREATE MACRO has_schema_privilege(schema_name, privilege) AS privilege ILIKE '%usage%',
                                 (who, schema_name, privilege) AS privilege ILIKE '%usage%';
CREATE MACRO has_database_privilege(database_name, privilege) AS regexp_matches(privilege, 'connect|temp', 'i'),
                                   (who, database_name, privilege) AS regexp_matches(privilege, 'connect|temp', 'i');
CREATE MACRO pg_has_role(role_name, privilege) AS role_name::regrole = 16384,
                        (who, role_name, privilege) AS who::regrole = role_name::regrole;
CREATE MACRO acldefault(kind, owner_id) AS NULL::VARCHAR[];
CREATE MACRO aclexplode(acl) AS TABLE
  SELECT NULL::pg_oid AS grantor, NULL::pg_oid AS grantee, '' AS privilege_type, false AS is_grantable WHERE false;

-- Definitions. Only temporary objects have any.

CREATE MACRO pg_get_expr(expression, relation, pretty := false) AS expression::VARCHAR;
CREATE MACRO pg_get_serial_sequence(relation, attribute) AS NULL::VARCHAR;
CREATE MACRO pg_get_indexdef(id, attribute := 0, pretty := false) AS NULL::VARCHAR;
CREATE MACRO pg_get_constraintdef(id, pretty := false) AS NULL::VARCHAR;
CREATE MACRO pg_get_ruledef(id, pretty := false) AS NULL::VARCHAR;
CREATE MACRO pg_get_triggerdef(id, pretty := false) AS NULL::VARCHAR;
CREATE MACRO pg_get_partkeydef(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_partition_constraintdef(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_statisticsobjdef(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_statisticsobjdef_columns(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_functiondef(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_arguments(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_identity_arguments(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_result(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_sqlbody(id) AS NULL::VARCHAR;
CREATE MACRO obj_description(id, catalog_name := NULL) AS NULL::VARCHAR;
CREATE MACRO shobj_description(id, catalog_name) AS NULL::VARCHAR;
CREATE MACRO col_description(id, attribute) AS NULL::VARCHAR;
CREATE MACRO pg_relation_is_publishable(id) AS false;
CREATE MACRO pg_partition_ancestors(id) AS TABLE SELECT NULL::regclass AS relid WHERE false;
CREATE MACRO pg_partition_ancestors(id) AS unnest([]::regclass[]);
CREATE MACRO pg_options_to_table(options) AS TABLE
  SELECT split_part(entry, '=', 1) AS option_name, entry[position('=' IN entry) + 1:] AS option_value
  FROM unnest(options) AS entries(entry);

-- Sizes are not told: a file's would count the columns that the role lacks.

CREATE MACRO pg_relation_size(id, fork := 'main') AS NULL::BIGINT;
CREATE MACRO pg_table_size(id) AS NULL::BIGINT;
CREATE MACRO pg_total_relation_size(id) AS NULL::BIGINT;
CREATE MACRO pg_indexes_size(id) AS NULL::BIGINT;
CREATE MACRO pg_database_size(id) AS NULL::BIGINT;
CREATE MACRO pg_tablespace_size(id) AS NULL::BIGINT;
CREATE MACRO pg_tablespace_location(id) AS '';
CREATE MACRO pg_stat_get_numscans(id) AS NULL::BIGINT;
