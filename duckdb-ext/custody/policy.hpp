#pragma once

#include <map>
#include <set>
#include <string>

#include "roles/grant.hpp"

namespace duckseal::custody {

struct User {
  std::string name;
  std::string role;

  bool operator==(const User& other) const { return name == other.name && role == other.role; }
};

/// By the SHA-256 of the user's certificate.
using Users = std::map<std::string, User>;

/// What the owner sends with the keys.
struct Policy {
  uint64_t revision = 0;
  /// Of all but the catalog's digest.
  std::string digest;
  std::string catalog_digest;
  std::map<std::string, roles::Rights> roles;
  Users users;
  std::set<std::string> resident;
  Compatibility compatibility = Compatibility::kDuckDb;
  /// Whether a role that is being served stays at its earlier revision while the host lacks some new file.
  bool awaits_files = true;

  bool CountsCalls() const;

  /// Refuses a field that it does not know: ignoring one could grant more than the owner meant to.
  static Policy Parse(Bytes json);
};

}  // namespace duckseal::custody
