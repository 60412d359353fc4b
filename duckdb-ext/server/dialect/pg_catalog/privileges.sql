-- Who may do what. privileges.cpp has the rules. An object, and the user `who`, are given by name or number.

CREATE MACRO _pg_may(kind, who, object, privileges) AS
  _pg_has_privilege(kind, who::VARCHAR, object::VARCHAR, privileges::VARCHAR)::BOOLEAN;

CREATE MACRO has_table_privilege
  (object, privileges) AS _pg_may('table', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('table', who, object, privileges);
CREATE MACRO has_any_column_privilege
  (object, privileges) AS _pg_may('any column', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('any column', who, object, privileges);
CREATE MACRO has_sequence_privilege
  (object, privileges) AS _pg_may('sequence', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('sequence', who, object, privileges);
CREATE MACRO has_function_privilege
  (object, privileges) AS _pg_may('function', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('function', who, object, privileges);
CREATE MACRO has_schema_privilege
  (object, privileges) AS _pg_may('schema', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('schema', who, object, privileges);
CREATE MACRO has_database_privilege
  (object, privileges) AS _pg_may('database', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('database', who, object, privileges);
CREATE MACRO has_tablespace_privilege
  (object, privileges) AS _pg_may('tablespace', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('tablespace', who, object, privileges);
CREATE MACRO has_language_privilege
  (object, privileges) AS _pg_may('language', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('language', who, object, privileges);
CREATE MACRO has_type_privilege
  (object, privileges) AS _pg_may('type', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('type', who, object, privileges);
CREATE MACRO has_server_privilege
  (object, privileges) AS _pg_may('server', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('server', who, object, privileges);
CREATE MACRO has_foreign_data_wrapper_privilege
  (object, privileges) AS _pg_may('foreign data wrapper', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('foreign data wrapper', who, object, privileges);
CREATE MACRO pg_has_role
  (object, privileges) AS _pg_may('role', _pg_user(), object, privileges),
  (who, object, privileges) AS _pg_may('role', who, object, privileges);

CREATE MACRO _pg_may_use_column(who, relation, attribute, privileges) AS _pg_has_column_privilege(
  who::VARCHAR, relation::VARCHAR, attribute::VARCHAR, privileges::VARCHAR,
  coalesce(to_regclass(relation)::BIGINT || ' ' || lower(attribute::VARCHAR) IN (
    SELECT _pg_column.oid || ' ' || unnest([lower(_pg_column.column_name), _pg_column.column_index::VARCHAR])
    FROM _pg_columns AS _pg_column), false)::VARCHAR)::BOOLEAN;
CREATE MACRO has_column_privilege
  (relation, attribute, privileges) AS _pg_may_use_column(_pg_user(), relation, attribute, privileges),
  (who, relation, attribute, privileges) AS _pg_may_use_column(who, relation, attribute, privileges);

CREATE MACRO acldefault(kind, owner_id) AS NULL::VARCHAR[];
CREATE MACRO aclexplode(acl) AS TABLE
  SELECT NULL::pg_oid AS grantor, NULL::pg_oid AS grantee, '' AS privilege_type, false AS is_grantable WHERE false;
