#pragma once

#include <set>
#include <string>

#include "base/compatibility.hpp"
#include "dataset/catalog.hpp"

namespace duckseal::roles {

/// What a policy says of one role.
struct Rights {
  std::set<std::string> tables;
  /// The ids of column keys. Columns under a table's footer key need none.
  std::set<std::string> keys;
};

/// The part of a dataset, and of the owner's keys, that one role gets.
struct Grant {
  Catalog catalog;
  KeySet keys;
  std::set<std::string> resident;
  Compatibility compatibility = Compatibility::kDuckDb;

  Grant(const Catalog& whole, const KeySet& all_keys, const std::string& role, const Rights& rights,
        const std::set<std::string>& all_resident);

  /// Changes whenever what the role can read does, or the form of its answers.
  std::string Digest() const;
  /// Whether an instance that has `earlier` holds nothing that this grant forbids, and so can go on under it.
  bool Continues(const Grant& earlier) const;
};

}  // namespace duckseal::roles
