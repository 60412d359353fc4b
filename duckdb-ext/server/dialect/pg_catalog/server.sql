-- pg_catalog's account of the server and the connection. It knows two roles: the owner, and the user who asks.

CREATE VIEW pg_database WITH (defer_binding) AS
SELECT 16385::pg_oid AS oid, 'duckseal' AS datname, 10::pg_oid AS datdba, 6 AS encoding, 'c'::pg_char AS datlocprovider,
       false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 0::int8 AS datfrozenxid,
       0::int8 AS datminmxid, 1663::pg_oid AS dattablespace, 'C' AS datcollate, 'C' AS datctype,
       NULL::text AS daticulocale, NULL::text AS daticurules, NULL::text AS datcollversion, NULL::text[] AS datacl;

CREATE VIEW pg_tablespace WITH (defer_binding) AS
SELECT 1663::pg_oid AS oid, 'pg_default' AS spcname, 10::pg_oid AS spcowner, NULL::text[] AS spcacl,
       NULL::text[] AS spcoptions;

CREATE VIEW pg_am WITH (defer_binding) AS
SELECT 2::pg_oid AS oid, 'heap' AS amname, 0::regproc AS amhandler, 't'::pg_char AS amtype;

CREATE VIEW pg_language WITH (defer_binding) AS
SELECT id::pg_oid AS oid, lanname, 10::pg_oid AS lanowner, false AS lanispl, id = 14 AS lanpltrusted,
       0::pg_oid AS lanplcallfoid, 0::pg_oid AS laninline, 0::pg_oid AS lanvalidator, NULL::text[] AS lanacl
FROM (VALUES (12, 'internal'), (14, 'sql')) AS languages(id, lanname);

CREATE VIEW pg_collation WITH (defer_binding) AS
SELECT id::pg_oid AS oid, name AS collname, 11::pg_oid AS collnamespace, 10::pg_oid AS collowner,
       provider::pg_char AS collprovider, true AS collisdeterministic, -1 AS collencoding,
       nullif(name, 'default') AS collcollate, nullif(name, 'default') AS collctype, NULL::text AS colliculocale,
       NULL::text AS collicurules, NULL::text AS collversion
FROM (VALUES (100, 'default', 'd'), (950, 'C', 'c'), (951, 'POSIX', 'c')) AS collations(id, name, provider);

CREATE VIEW pg_roles WITH (defer_binding) AS
SELECT name AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole, false AS rolcreatedb,
       id != 10 AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit, '********' AS rolpassword,
       NULL::timestamptz AS rolvaliduntil, false AS rolbypassrls, NULL::text[] AS rolconfig, id::pg_oid AS oid
FROM _pg_objects('regrole');

CREATE VIEW pg_user WITH (defer_binding) AS
SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper, rolreplication AS userepl,
       rolbypassrls AS usebypassrls, rolpassword AS passwd, rolvaliduntil AS valuntil, rolconfig::text[] AS useconfig
FROM pg_roles WHERE rolcanlogin;

CREATE VIEW pg_authid WITH (defer_binding) AS
SELECT oid, rolname, rolsuper, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolreplication, rolbypassrls,
       rolconnlimit, NULL::text AS rolpassword, rolvaliduntil
FROM pg_roles;

CREATE VIEW pg_shadow WITH (defer_binding) AS SELECT * REPLACE (NULL::text AS passwd) FROM pg_user;

CREATE VIEW pg_group WITH (defer_binding) AS
SELECT rolname AS groname, oid AS grosysid, []::pg_oid[] AS grolist
FROM pg_roles WHERE NOT rolcanlogin;

CREATE VIEW pg_settings WITH (defer_binding) AS
SELECT name, setting, nullif(unit, '') AS unit, '' AS category, '' AS short_desc, NULL::text AS extra_desc,
       if(can_change, 'user', 'internal') AS context, type AS vartype,
       if(shown = reset_value, 'default', 'session') AS source, NULL::text AS min_val, NULL::text AS max_val,
       NULL::text[] AS enumvals, boot_value AS boot_val, reset_value AS reset_val, NULL::text AS sourcefile,
       NULL::int4 AS sourceline, false AS pending_restart
FROM _pg_settings();

CREATE MACRO pg_show_all_settings() AS TABLE FROM pg_settings;

CREATE MACRO pg_available_extensions() AS TABLE SELECT name, default_version, comment FROM pg_available_extensions;

CREATE MACRO pg_available_extension_versions() AS TABLE
  SELECT * EXCLUDE (installed) FROM pg_available_extension_versions;

CREATE VIEW pg_timezone_names WITH (defer_binding) AS FROM system.main.pg_timezone_names();

CREATE MACRO duckseal_revision() AS _pg_revision()::BIGINT;

CREATE MACRO _pg_moment(micros) AS make_timestamptz(nullif(micros, 0));

-- The connections of the user who asks.
CREATE VIEW pg_stat_activity WITH (defer_binding) AS
SELECT 16385::pg_oid AS datid, 'duckseal' AS datname, pid, NULL::int4 AS leader_pid, 16384::pg_oid AS usesysid,
       _pg_user() AS usename, application AS application_name, NULL::text AS client_addr,
       NULL::text AS client_hostname, NULL::int4 AS client_port, _pg_moment(backend_start) AS backend_start,
       _pg_moment(transaction_start) AS xact_start, _pg_moment(query_start) AS query_start,
       _pg_moment(state_change) AS state_change, NULL::text AS wait_event_type, NULL::text AS wait_event, state,
       NULL::int8 AS backend_xid, NULL::int8 AS backend_xmin, NULL::int8 AS query_id, query,
       'client backend' AS backend_type
FROM _pg_activities();

CREATE VIEW pg_cursors WITH (defer_binding) AS
SELECT name, statement, is_held AS is_holdable, is_binary, false AS is_scrollable, _pg_moment(since) AS creation_time
FROM _pg_listed() WHERE is_cursor;

CREATE VIEW pg_prepared_statements WITH (defer_binding) AS
SELECT name, statement, _pg_moment(since) AS prepare_time, NULL::regtype[] AS parameter_types,
       NULL::regtype[] AS result_types, false AS from_sql, NULL::int8 AS generic_plans, NULL::int8 AS custom_plans
FROM _pg_listed() WHERE NOT is_cursor
UNION ALL
SELECT name, statement, NULL, NULL, NULL, true, NULL, NULL FROM system.main.duckdb_prepared_statements();
