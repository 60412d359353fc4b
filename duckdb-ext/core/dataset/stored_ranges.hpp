#pragma once

// The `ranges` of a table's files, as a catalog has them. Whoever holds the catalog's key can read those, so the range
// of a column that is under another key is sealed again, under the data key of its pages.

#include <nlohmann/json_fwd.hpp>

#include "core/dataset/catalog.hpp"

namespace duckseal {

/// Takes `{column: {"key": …, "range": …}}`, and returns each as it is stored. A key is "footer" or a column's number.
nlohmann::json SealRanges(const Catalog::File& file, const nlohmann::json& ranges, const KeySet& keys);

/// Fills in `table.ranges` from its `files`. What `keys` cannot unseal stays unknown.
void ReadRanges(const nlohmann::json& files, const KeySet& keys, Catalog::Table& table);

}  // namespace duckseal
