#pragma once

// What a role sees of a table, and which keys it gets for that. A server and the owner's commands both ask here.

#include <functional>
#include <set>
#include <string>

#include "core/dataset/catalog.hpp"

namespace duckseal {

/// Takes whatever is under another key than `key_ids` out of the table's columns, types, ranges, comments and order,
/// and notes it in `hidden`. A struct, list or map goes too if no sound type is left of it.
void HideOtherKeys(Catalog::Table& table, const std::set<std::string>& key_ids);

/// Withholds the key metadata of each file's columns that are under another key than `key_ids`. Calls `grant` for the
/// rest, and for each footer's.
void WithholdOtherKeys(Catalog::Table& table, const std::set<std::string>& key_ids,
                       const std::function<void(const std::string& key_metadata, const KeyMaterial&)>& grant);

/// Whether a key now keeps the role from a column or field that `earlier` showed. One that the table itself has lost
/// does not count, unless it may be hidden under another name.
bool HidesPartOf(const Catalog::Table& table, const Catalog::Table& earlier);

/// Equal for tables that hide the same.
std::string HiddenDigest(const Catalog::Table& table);

}  // namespace duckseal
