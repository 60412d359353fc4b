#pragma once

// For files that are compiled without access control: DuckDB exports no function that reaches the system catalog.

#include "core/base/text.hpp"
#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/main/attached_database.hpp"
#include "duckdb/main/capi_v2/capi_v2_internal.hpp"
#include "duckdb/main/database_manager.hpp"

namespace duckseal {

inline duckdb::capiv2::CV2Factory& Unwrap(void* factory) { return *static_cast<duckdb::capiv2::CV2Factory*>(factory); }

/// Calls `visit` with the name and the entry of every function whose catalog entry is an `Entry`.
template <class Entry, class Visit>
void ForEachEntry(void* factory, const Visit& visit) {
  const auto visit_entry = [&](duckdb::CatalogEntry& entry) {
    if (entry.type == Entry::Type) visit(Lower(entry.name.GetIdentifierName()), static_cast<Entry&>(entry));
  };
  duckdb::Catalog& system = *Unwrap(factory).GetDatabase().db_manager->system->catalog;
  Unwrap(factory).WithTransaction([&](duckdb::ClientContext& context) {
    system.ScanSchemas(context, [&](duckdb::SchemaCatalogEntry& schema) { schema.Scan(Entry::Type, visit_entry); });
  });
}

/// The same with each overload.
template <class Entry, class Visit>
void ForEachOverload(void* factory, const Visit& visit) {
  ForEachEntry<Entry>(factory, [&](const std::string& name, Entry& entry) {
    for (const auto& overload : entry.functions.functions) {
      visit(name, const_cast<std::remove_const_t<std::remove_reference_t<decltype(*overload)>>&>(*overload));
    }
  });
}

}  // namespace duckseal
