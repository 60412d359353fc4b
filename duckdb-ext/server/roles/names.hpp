#pragma once

namespace duckseal::roles {

// Where a role's tables are.
constexpr const char* kDatabase = "duckseal";
constexpr const char* kSchema = "public";

/// The table function behind each approved query. It takes the query's name, and then its arguments as text.
constexpr const char* kCallFunction = "_duckseal_call";
/// The same for a query that takes a list, since no table function can be given a table. It takes each argument as a
/// list of texts, and returns a list of all rows.
constexpr const char* kListCallFunction = "_duckseal_call_with_list";

// What clients know as `pg_catalog` and `information_schema`. DuckDB keeps those names for itself.
constexpr const char* kPgCatalogSchema = "_pg_catalog";
constexpr const char* kInformationSchema = "_information_schema";
/// What pg_catalog calls the schema of temporary objects.
constexpr const char* kTemporarySchemaName = "pg_temp_1";

}  // namespace duckseal::roles
