#include "postgres/catalog/catalog.hpp"

#include "postgres/catalog/parts.hpp"
#include "postgres/catalog/sql_files.hpp"
#include "postgres/catalog/vocabulary.hpp"
#include "roles/names.hpp"

namespace duckseal::postgres {

FunctionNames AddCatalogFunctions(cxx::Connection& connection, Compatibility compatibility) {
  Vocabulary::Learn(connection);
  AddCatalogTypes(connection);
  FunctionNames added;
  for (const auto& group : {ValueFunctions(compatibility), BackendFunctions()}) {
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
  if (compatibility == Compatibility::kPostgres) {
    Run(connection, "SET GLOBAL default_null_order = 'NULLS_LAST_ON_ASC_FIRST_ON_DESC'");
  }
  return added;
}

void AddCatalog(cxx::Connection& connection, Compatibility compatibility) {
  for (const std::string& statement : CatalogStatements(compatibility)) Run(connection, statement);
}

}  // namespace duckseal::postgres
