#pragma once

#include <limits>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "server/custody/agreement.hpp"
#include "server/custody/owners_clock.hpp"
#include "server/custody/restriction.hpp"
#include "server/roles/grant.hpp"

namespace duckseal::custody {

/// A user in one of their roles.
struct User {
  std::string name;
  std::string role;
  std::set<RightId> rights;
  /// By the owner's clock.
  int64_t expires = std::numeric_limits<int64_t>::max();
  /// Whether they get this role unless they name one.
  bool is_default = false;

  /// Whether a session of the one can go on as the other.
  bool operator==(const User& other) const { return name == other.name && role == other.role; }
};

/// By the SHA-256 of the user's certificate, and the role.
using Users = std::map<std::pair<std::string, std::string>, User>;

struct PolicyRole {
  std::string name;
  roles::Rights rights;
  std::set<RightId> right_ids;
};

struct PolicyApproval {
  Agreement agreement;
  /// The column keys of this party's that it may read with.
  std::set<std::string> keys;
  RightId right;
};

/// What the owner sends with the keys.
struct Policy {
  uint64_t revision = 0;
  /// The owner's, by which it tells whether this policy is in force.
  std::string digest;
  std::string catalog_digest;
  std::vector<PolicyRole> roles;
  Users users;
  std::vector<PolicyApproval> approvals;
  /// For the audit log: "admin NAME" or "auditor NAME", by certificate. It is the certificate that lets them in.
  std::map<std::string, std::string> staff;
  /// For the audit log, so that a search finds a column under its earlier names. Only its reader parses this.
  std::string renamed_columns;
  /// The keys of the audit logs, sealed for each auditor.
  std::string auditors_keys;
  /// Nothing if the server is to choose.
  std::optional<std::set<std::string>> resident;
  /// Whether a role that is being served stays at its earlier revision while the host lacks some new file.
  bool awaits_files = true;
  OwnersClock clock;
  /// How many restrictions and locks its sender knew of.
  uint64_t after_restrictions = 0;
  /// What was taken away while the rest was being prepared.
  Restriction restriction;

  /// Refuses a field that it does not know: ignoring one could grant more than the owner meant to.
  static Policy Parse(Bytes json);
};

Restriction ParseRestriction(Bytes json);

}  // namespace duckseal::custody
