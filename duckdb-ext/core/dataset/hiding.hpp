#pragma once

// What a role sees of a table, and which keys it gets for that. A server and the owner's commands both ask here.

#include <functional>
#include <set>
#include <string>

#include "core/dataset/catalog.hpp"

namespace duckseal {

/// Takes whatever is under another key than `key_ids` out of the table's columns, types and ranges, and notes it in
/// `hidden`. A struct, list or map goes too if no sound type is left of it.
void HideOtherKeys(Catalog::Table& table, const std::set<std::string>& key_ids);

/// Withholds the key metadata of each file's columns that are under another key than `key_ids`. Calls `grant` for the
/// rest, and for each footer's.
void WithholdOtherKeys(Catalog::Table& table, const std::set<std::string>& key_ids,
                       const std::function<void(const std::string& key_metadata, const KeyMaterial&)>& grant);

/// Whether `table` still shows each column and field that `earlier` did.
bool ShowsAllOf(const Catalog::Table& table, const Catalog::Table& earlier);

/// Equal for tables that hide the same.
std::string HiddenDigest(const Catalog::Table& table);

}  // namespace duckseal
