#pragma once

#include <map>
#include <memory>
#include <string>

#include "server/custody/policy.hpp"

namespace duckseal::custody {

/// What one party gives to an agreement. It has the data keys of the agreed tables, and no master key.
struct Approval {
  /// What the party has sent beside its policy.
  struct Source {
    const std::string& party;
    const std::string& dataset_folder;
    const Catalog& catalog;
    const KeySet& keys;
    SharedSecret pseudonym_key;
    SharedSecret store_secret;
  };

  Approval(const PolicyApproval& approved, const Source& source);

  Agreement agreement;
  RightId right;
  /// By PARTY.TABLE.
  std::map<std::string, roles::ReadableData> tables;
  std::map<std::string, roles::Pin> pins;
  /// It changes when rows of those tables are erased, or get new data keys.
  std::string purges;
  /// The agreement's keys follow from all parties' shares, so no party alone can compute a pseudonym or open a store.
  SharedSecret pseudonym_share;
  SharedSecret store_share;
};

/// By party.
using Approvals = std::map<std::string, std::shared_ptr<const Approval>>;

/// Of an agreement that all its parties have approved.
std::shared_ptr<const roles::Grant> JointGrant(const Approvals& approvals);

}  // namespace duckseal::custody
