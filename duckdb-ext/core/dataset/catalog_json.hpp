#pragma once

#include <nlohmann/json.hpp>

#include "core/dataset/catalog.hpp"

namespace duckseal {

/// Reads one entry of a table's `files`.
Catalog::File ParseCatalogFile(const nlohmann::json& entry);

}  // namespace duckseal
