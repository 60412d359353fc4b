#pragma once

#include <map>
#include <set>
#include <string>

#include "server/roles/granted_sql.hpp"

namespace duckseal::roles {

/// By the name under which the role knows each.
using GrantedSqlByName = std::map<std::string, GrantedSql>;

/// By table: the latest revision that erased rows of it, or gave it new data keys.
using Purges = std::map<std::string, uint64_t>;

/// All that one role gets. Its database is given only `own`.
struct Grant {
  /// What the owner has sent.
  struct Whole {
    const Catalog& catalog;
    const KeySet& keys;
    /// Null unless some role has a view or a query.
    SharedSecret pseudonym_key;
    stores::StoreKeys store_keys;
    /// Nothing if the server is to choose.
    const std::optional<std::set<std::string>>& resident;
  };

  ReadableData own;
  /// Those of its tables that are resident, or may come to be.
  std::set<std::string> resident;
  GrantedSqlByName views;
  GrantedSqlByName queries;
  /// Whether its users' statements may have the rows of a list for an approved query.
  bool expects_lists = false;

  Grant(const Whole& whole, const std::string& role, const Rights& rights);
  /// An agreement's, which has no table of its own.
  Grant(const std::string& agreement, GrantedSqlByName its_views, GrantedSqlByName its_queries);

  /// Changes whenever what the role can read does, be it only a description.
  std::string Digest() const;
  /// Changes whenever a name or a type in the role's catalog does.
  std::string Outline() const;
  /// Of its own tables, and of those beneath its views and queries. Those that have had none are left out.
  Purges ItsPurges() const;
  /// Whether a database that has `earlier` holds nothing that this grant forbids, and so can go on under it.
  bool Continues(const Grant& earlier) const;
};

/// By role.
using Grants = std::map<std::string, std::shared_ptr<const Grant>>;

}  // namespace duckseal::roles
