#include "server/dialect/pg_catalog/pg_catalog.hpp"

#include "server/dialect/pg_catalog/builtin_names.hpp"
#include "server/dialect/pg_catalog/parts.hpp"
#include "server/dialect/pg_catalog/sql_files.hpp"
#include "server/dialect/typing/install.hpp"
#include "server/roles/names.hpp"

namespace duckseal::postgres {

FunctionNames AddPgCatalogFunctions(cxx::Connection& connection) {
  BuiltinNames::Learn(connection);
  AddObjectIdTypes(connection);
  FunctionNames added = AddPostgresMeaning(connection);
  for (const auto& group : {ValueFunctions(), BackendFunctions(), SystemFunctions(), PrivilegeFunctions()}) {
    for (const TextFunction& function : group) {
      function.Register(connection);
      added.other.insert(function.name);
    }
  }
  for (const RowFunction& function : TableFunctions()) {
    function.Register(connection, connection.GetFactory());
    added.table.insert(function.name);
  }
  AddCallFunction(connection);
  added.table.insert(roles::kCallFunction);
  added.other.insert(roles::kListCallFunction);
  WatchPlans(RawHandle(connection.GetFactory()), Backend::NotePlan);
  return added;
}

void AddPgCatalog(cxx::Connection& connection) {
  for (const std::string& text : PgCatalogStatements()) {
    const cxx::SqlStatement statement = connection.ParseSQL(text, false).Next();
    const char* schema =
        Tokens(text).Is(2, roles::kInformationSchema) ? roles::kInformationSchema : roles::kPgCatalogSchema;
    // Every unlock waits for this, once for each role.
    if (DefineWithoutBinding(RawHandle(connection.GetFactory()), RawHandle(statement), roles::kDatabase, schema))
      continue;
    connection.Execute(statement).Drain();
  }
}

}  // namespace duckseal::postgres
