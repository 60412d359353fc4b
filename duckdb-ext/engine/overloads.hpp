#pragma once

// For files that are compiled without access control: DuckDB exports no function that reaches the system catalog.

#include "base/text.hpp"
#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/main/attached_database.hpp"
#include "duckdb/main/capi_v2/capi_v2_internal.hpp"
#include "duckdb/main/database_manager.hpp"

namespace duckseal {

inline duckdb::capiv2::CV2Factory& Unwrap(void* factory) { return *static_cast<duckdb::capiv2::CV2Factory*>(factory); }

/// Calls `visit` with the name and each overload of every function whose catalog entry is an `Entry`.
template <class Entry, class Visit>
void ForEachOverload(void* factory, const Visit& visit) {
  const auto visit_entry = [&](duckdb::CatalogEntry& entry) {
    if (entry.type != Entry::Type) return;
    const std::string name = Lower(entry.name.GetIdentifierName());
    for (const auto& overload : static_cast<Entry&>(entry).functions.functions) {
      visit(name, const_cast<std::remove_const_t<std::remove_reference_t<decltype(*overload)>>&>(*overload));
    }
  };
  duckdb::Catalog& system = *Unwrap(factory).GetDatabase().db_manager->system->catalog;
  Unwrap(factory).WithTransaction([&](duckdb::ClientContext& context) {
    system.ScanSchemas(context, [&](duckdb::SchemaCatalogEntry& schema) { schema.Scan(Entry::Type, visit_entry); });
  });
}

}  // namespace duckseal
