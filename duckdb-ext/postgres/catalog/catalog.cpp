#include "postgres/catalog/catalog.hpp"

#include "postgres/catalog/parts.hpp"
#include "postgres/catalog/sql_files.hpp"
#include "postgres/catalog/vocabulary.hpp"
#include "roles/names.hpp"

namespace duckseal::postgres {

FunctionNames AddCatalog(cxx::Connection& connection, Compatibility compatibility) {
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

  Run(connection, std::string("CREATE SCHEMA ") + roles::kCatalogSchema);
  Run(connection, std::string("CREATE SCHEMA ") + roles::kInformationSchema);
  Run(connection, std::string("USE ") + roles::kCatalogSchema);
  Run(connection, "BEGIN");
  for (const std::string& statement : CatalogStatements(compatibility)) Run(connection, statement);
  Run(connection, "COMMIT");
  return added;
}

}  // namespace duckseal::postgres
