// Compiled without access control: DuckDB exports no function that reaches the system catalog or a database's mode.

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp"
#include "duckdb/main/attached_database.hpp"
#include "duckdb/main/capi_v2/capi_v2_internal.hpp"
#include "duckdb/main/database_manager.hpp"
#include "engine/errors.hpp"
#include "engine/seal.hpp"

namespace duckseal {
namespace {

using duckdb::CatalogEntry;
using duckdb::CatalogType;

template <class Result, class... Arguments>
Result Refuse(Arguments... /*arguments*/) {
  ThrowToEngine("Permission", "This function is not available to analysts. docs/server.md lists what is allowed");
}

}  // namespace

void Confine(void* factory, const std::set<std::string>& allowed_table_functions,
             const std::set<std::string>& refused_scalar_functions) {
  auto& owner = *static_cast<duckdb::capiv2::CV2Factory*>(factory);
  duckdb::DatabaseManager& databases = *owner.GetDatabase().db_manager;

  // The function itself refuses, so it does not matter how SQL spells it, or which macro or string leads there.
  const auto disarm = [&](CatalogEntry& entry) {
    const std::string name = Lower(entry.name.GetIdentifierName());
    if (entry.type == CatalogType::TABLE_FUNCTION_ENTRY && allowed_table_functions.count(name) == 0) {
      for (const auto& overload : static_cast<duckdb::TableFunctionCatalogEntry&>(entry).functions.functions) {
        auto& function = const_cast<duckdb::TableFunction&>(*overload);
        function.bind = Refuse;
        function.bind_replace = nullptr;
        function.bind_operator = nullptr;
      }
    } else if (entry.type == CatalogType::SCALAR_FUNCTION_ENTRY && refused_scalar_functions.count(name) > 0) {
      for (const auto& overload : static_cast<duckdb::ScalarFunctionCatalogEntry&>(entry).functions.functions) {
        const_cast<duckdb::ScalarFunction&>(*overload).SetBindCallback(Refuse);
      }
    }
  };
  owner.WithTransaction([&](duckdb::ClientContext& context) {
    databases.system->catalog->ScanSchemas(context, [&](duckdb::SchemaCatalogEntry& schema) {
      schema.Scan(CatalogType::TABLE_FUNCTION_ENTRY, disarm);
      schema.Scan(CatalogType::SCALAR_FUNCTION_ENTRY, disarm);
    });
  });
  for (const auto& database : databases.databases)
    database.second->type = duckdb::AttachedDatabaseType::READ_ONLY_DATABASE;
}

}  // namespace duckseal
