#pragma once

#include <map>
#include <set>
#include <string>

#include "base/compatibility.hpp"
#include "roles/derivation.hpp"

namespace duckseal::roles {

/// By the name under which the role knows each.
using Derivations = std::map<std::string, Derivation>;

/// All that one role gets. Its instance is given only `own`.
struct Grant {
  /// What the owner has released.
  struct Whole {
    const Catalog& catalog;
    const KeySet& keys;
    /// Null unless some role has a view or a query.
    SharedSecret pseudonym_key;
    const std::set<std::string>& resident;
    Compatibility compatibility;
  };

  Excerpt own;
  std::set<std::string> resident;
  Derivations views;
  Derivations queries;
  Compatibility compatibility;

  Grant(const Whole& whole, const std::string& role, const Rights& rights);

  /// Changes whenever what the role can read does, or the form of its answers.
  std::string Digest() const;
  /// Changes whenever a name or a type in the role's catalog does.
  std::string Outline() const;
  /// Whether an instance that has `earlier` holds nothing that this grant forbids, and so can go on under it.
  bool Continues(const Grant& earlier) const;
};

}  // namespace duckseal::roles
