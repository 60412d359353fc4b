#pragma once

#include <memory>
#include <string>

#include "server/roles/readable_data.hpp"
#include "stores/store_keys.hpp"

namespace duckseal::roles {

/// A view or an approved query, with the data and keys beneath it. Only an Evaluator may be given those.
struct GrantedSql {
  OwnerSql definition;
  std::shared_ptr<const ReadableData> data;
  /// The role's own.
  SharedSecret pseudonym_key;
  stores::StoreKeys store_keys;
  /// A digest of what the policy allows, whatever the data are.
  std::string terms;
  /// A digest of all that decides the result.
  std::string contents;

  GrantedSql(OwnerSql owners_sql, std::shared_ptr<const ReadableData> its_data, SharedSecret key,
             stores::StoreKeys its_store_keys);

  /// What `contents` would be if its tables were these.
  std::string ContentsOver(const Catalog& catalog) const;
  /// Whether a result of `earlier` holds nothing that this one forbids.
  bool Continues(const GrantedSql& earlier) const;
};

}  // namespace duckseal::roles
