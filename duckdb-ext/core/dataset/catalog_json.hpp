#pragma once

#include <nlohmann/json.hpp>

#include "core/dataset/catalog.hpp"

namespace duckseal {

/// Reads one entry of a table's `files`.
Catalog::File ParseCatalogFile(const nlohmann::json& entry);
/// Reads one entry of `tables`, without its ranges. `revision` is that of its catalog.
Catalog::Table ParseCatalogTable(const nlohmann::json& entry, uint64_t revision);

}  // namespace duckseal
