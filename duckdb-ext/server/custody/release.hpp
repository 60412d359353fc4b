#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/custody/approval.hpp"
#include "server/custody/health.hpp"

namespace duckseal::custody {

/// All that an owner hands over at once.
struct UnlockRequest {
  Policy policy;
  KeySet keys;
  SharedSecret audit_key;
  /// The same for all of the owner's instances.
  SharedSecret store_secret;
  /// It comes only with a policy that has views, queries or agreements.
  SharedSecret pseudonym_key;
  /// What all that was parsed from, for as long as the request is being carried out.
  Bytes body;
};

/// What each user, role, agreement, administrator and auditor has, in words. The key is such as "user ana".
using PolicyOutline = std::map<std::string, std::string>;

/// What one party's latest unlock has left with the server, beside the grants that its roles are served under.
struct Release {
  OwnersClock clock;
  /// By the agreement's id. One that is withdrawn goes at once.
  std::map<std::string, std::shared_ptr<const Approval>> approvals;
  /// The roles and agreements that could not be granted.
  std::vector<Fault> left_out;
  bool has_roles = false;
  PolicyOutline outline;
  std::string renamed_columns;
  std::map<std::string, std::string> staff;
  /// All that was taken away since it was prepared, and whether that has changed its policy.
  Restriction restriction;
  bool is_narrowed = false;
  /// Both are kept only beside other parties, whose locks it has to outlast.
  Secret request;
  std::string stored_catalog;
};

/// A release on its way to the program that follows another party's lock.
struct CarriedRelease {
  Secret request;
  std::string stored_catalog;
  Restriction restriction;
  /// What was left of the lease, and the owner's time, at the moment `at`.
  Lease::Terms lease;
  int64_t owners_time = 0;
  Lease::Clock::time_point at;
};

PolicyOutline OutlineOf(const Policy& policy);
/// For the audit log: each entry that is new or has changed, and with empty words each that is gone.
PolicyOutline Changes(const PolicyOutline& before, const PolicyOutline& now);

}  // namespace duckseal::custody
