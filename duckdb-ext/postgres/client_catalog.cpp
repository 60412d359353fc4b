#include "postgres/client_catalog.hpp"

#include "base/text.hpp"
#include "postgres/pg_types.hpp"
#include "roles/names.hpp"

namespace duckseal::postgres {
namespace {

using roles::kDatabase;
using roles::kSchema;

/// A role's tables are views over files unless they are resident, and clients should see tables either way.
constexpr std::string_view kRelations = R"((
  SELECT oid, if(temporary, 'pg_temp', schema_name) AS nspname, name AS relname, temporary, is_view AND temporary AS is_view
  FROM (SELECT table_oid AS oid, schema_name, table_name AS name, temporary, false AS is_view FROM duckdb_tables() WHERE NOT internal
        UNION ALL SELECT view_oid, schema_name, view_name, temporary, true FROM duckdb_views() WHERE NOT internal)) r)";

/// An expression over `data_type` that gives a property of its PostgreSQL type.
template <class Property>
std::string ByType(const Property& property) {
  std::string sql = "CASE regexp_replace(data_type, '^DECIMAL\\(.*\\)$', 'DECIMAL')";
  for (const PgType& type : PgTypes()) {
    for (const auto name : Split(type.duckdb_types, ',')) sql += " WHEN " + SqlString(name) + " THEN " + property(type);
  }
  return sql + " ELSE " + property(PgTypes()[0]) + " END";
}

std::string Columns() {
  const std::string decimal = "regexp_matches(data_type, '^DECIMAL\\(.*\\)$')";
  return "(SELECT r.*, column_name AS attname, column_index AS attnum, NOT is_nullable AS attnotnull, "
         "column_default, " +
         ByType([](const PgType& type) { return std::to_string(static_cast<uint32_t>(type.oid)); }) + " AS atttypid, " +
         ByType([](const PgType& type) { return std::to_string(type.size); }) + " AS attlen, " +
         ByType([](const PgType& type) { return SqlString(type.name); }) + " || if(" + decimal +
         ", data_type[8:], '') AS type_name, " + "if(" + decimal +
         ", numeric_precision * 65536 + numeric_scale + 4, -1) AS atttypmod " + "FROM duckdb_columns() JOIN " +
         std::string(kRelations) + " ON table_oid = r.oid) c";
}

class ClientQuery {
 public:
  explicit ClientQuery(std::string_view sql) : sql_(sql), lower_(Lower(sql)) {}

  bool Has(std::string_view text) const { return lower_.find(text) != std::string::npos; }
  bool Starts(std::string_view text) const { return StartsWith(Trim(lower_), text); }

  /// The string literal or parameter that follows `marker`, as SQL.
  std::optional<std::string> Operand(const std::string& marker) const {
    const size_t found = lower_.find(marker);
    if (found == std::string::npos) return std::nullopt;
    std::string_view rest = Trim(sql_.substr(found + marker.size()));
    if (StartsWith(rest, "$")) return std::string(rest.substr(0, rest.find_first_not_of("0123456789", 1)));
    const bool has_escapes = StartsWith(rest, "E'");
    if (!has_escapes && !StartsWith(rest, "'")) return std::nullopt;
    std::string text;
    for (size_t i = has_escapes ? 2 : 1; i < rest.size(); i++) {
      const bool is_doubled =
          (rest[i] == '\'' || (has_escapes && rest[i] == '\\')) && i + 1 < rest.size() && rest[i + 1] == rest[i];
      if (rest[i] == '\'' && !is_doubled) break;
      text += rest[is_doubled ? i++ : i];
    }
    return SqlString(text);
  }

  /// The client's conditions on names, which psql writes as regular expressions and JDBC with LIKE.
  std::string NameFilters() const {
    std::string sql = " WHERE true";
    for (const std::string column : {"nspname", "relname", "attname"}) {
      if (const auto pattern = Operand(column + " operator(pg_catalog.~)"))
        sql += " AND regexp_matches(" + column + ", " + *pattern + ")";
      if (const auto pattern = Operand(column + " like"))
        sql += " AND " + column + " LIKE " + *pattern + " ESCAPE '\\'";
    }
    return sql;
  }

 private:
  std::string_view sql_;
  std::string lower_;
};

std::optional<std::string> ForPsql(const ClientQuery& query) {
  const std::string relations = " FROM " + std::string(kRelations);
  if (query.Starts("select n.nspname as \"schema\",\n  c.relname as \"name\"")) {
    const std::string kinds = std::string(" AND if(is_view, ") + (query.Has("'v','") ? "true, " : "false, ") +
                              (query.Has("relkind in ('r'") ? "true)" : "false)");
    return R"(SELECT nspname AS "Schema", relname AS "Name", if(is_view, 'view', 'table') AS "Type", 'owner' AS "Owner")" +
           relations + query.NameFilters() + kinds + " ORDER BY 1, 2";
  }
  if (query.Starts("select n.nspname as \"name\""))
    return "SELECT " + SqlString(kSchema) + R"( AS "Name", 'owner' AS "Owner")";
  if (query.Starts("select d.datname as \"name\"") || query.Starts("select\n  d.datname as \"name\"")) {
    return "SELECT " + SqlString(kDatabase) + R"( AS "Name")";
  }
  if (query.Starts("select c.oid,\n  n.nspname,\n  c.relname")) {
    return "SELECT oid, nspname, relname" + relations + query.NameFilters() + " ORDER BY 2, 3";
  }
  if (const auto oid = query.Operand("where c.oid ="); oid && query.Starts("select c.relchecks")) {
    return "SELECT 0, if(is_view, 'v', 'r'), false, false, false, false, false, false, false, '', 0, '', "
           "if(temporary, 't', 'p'), 'd', NULL" +
           relations + " WHERE oid = " + *oid;
  }
  if (const auto oid = query.Operand("where a.attrelid =");
      oid && query.Starts("select a.attname,\n  pg_catalog.format_type")) {
    std::string columns = "SELECT attname, type_name, column_default, attnotnull, NULL, '', ''";
    if (query.Has("a.attstorage")) columns += ", 'p', '', NULL, NULL";  // \d+
    return columns + " FROM " + Columns() + " WHERE oid = " + *oid + " ORDER BY attnum";
  }
  // The rest of \d asks for things that no table here has.
  for (const char* start : {"select pol.polname", "select oid, stxrelid", "select pubname",
                            "select c.oid::pg_catalog.regclass", "select c.conname, a.attname"}) {
    if (query.Starts(start)) return "SELECT NULL WHERE false";
  }
  return std::nullopt;
}

std::optional<std::string> ForJdbc(const ClientQuery& query) {
  const std::string catalog = query.Has("current_database()") ? SqlString(kDatabase) : "NULL::VARCHAR";
  if (query.Has("table_type") && query.Has("self_referencing_col_name")) {
    const auto wants = [&](const char* condition) {
      return !query.Has("(false") || query.Has(condition) ? "true" : "false";
    };
    return "SELECT " + catalog + R"( AS "TABLE_CAT", nspname AS "TABLE_SCHEM", relname AS "TABLE_NAME",
      if(temporary, 'TEMPORARY ', '') || if(is_view, 'VIEW', 'TABLE') AS "TABLE_TYPE", NULL::VARCHAR AS "REMARKS", '' AS "TYPE_CAT",
      '' AS "TYPE_SCHEM", '' AS "TYPE_NAME", '' AS "SELF_REFERENCING_COL_NAME", '' AS "REF_GENERATION" FROM )" +
           std::string(kRelations) + query.NameFilters() + " AND if(is_view, " +
           wants("'v' and n.nspname ~ '^pg_temp_'") + ", if(temporary, " + wants("'p') and n.nspname ~ '^pg_temp_'") +
           ", " + wants("'r' and n.nspname !~ '^pg_'") + ")) ORDER BY 4, 2, 3";
  }
  if (query.Has("a.attname,a.atttypid,a.attnotnull")) {
    return "SELECT " + catalog +
           R"( AS current_database, nspname, relname, attname, atttypid, attnotnull, atttypmod, attlen,
      -1 AS typtypmod, attnum, NULL::VARCHAR AS attidentity, NULL::VARCHAR AS attgenerated, column_default AS adsrc,
      NULL::VARCHAR AS description, 0 AS typbasetype, 'b' AS typtype FROM )" +
           Columns() + query.NameFilters() + " ORDER BY nspname, relname, attnum";
  }
  if (query.Has("table_schem") && query.Has("table_catalog") && query.Has("pg_catalog.pg_namespace")) {
    return R"(SELECT nspname AS "TABLE_SCHEM", )" + catalog + R"( AS "TABLE_CATALOG" FROM (SELECT )" +
           SqlString(kSchema) + " AS nspname)" + query.NameFilters();
  }
  if (query.Has("key_seq") && query.Has("pk_name") && query.Has("_pg_expandarray")) {
    return R"(SELECT '' AS "TABLE_CAT", '' AS "TABLE_SCHEM", '' AS "TABLE_NAME", '' AS "COLUMN_NAME", 0 AS "KEY_SEQ", '' AS "PK_NAME" WHERE false)";
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> TranslateCatalogQuery(std::string_view sql) {
  if (sql.find("pg_catalog.") == std::string_view::npos) return std::nullopt;
  const ClientQuery query(sql);
  const auto translated = ForPsql(query);
  return translated ? translated : ForJdbc(query);
}

}  // namespace duckseal::postgres
