#pragma once

// What a server tells the owner of itself.

#include <optional>
#include <string>
#include <vector>

#include "server/audit/audit_log.hpp"
#include "server/custody/lease.hpp"
#include "server/custody/policy.hpp"
#include "server/custody/revisions.hpp"
#include "stores/view_loads.hpp"

namespace duckseal::custody {

struct RunningQuery {
  /// Its connection's made-up process id.
  int32_t id = 0;
  User user;
  std::string sql;
  int64_t microseconds = 0;
};

/// A table or view that a role has, and cannot read. The rest of the role goes on.
struct Fault {
  /// Empty for a table that the party's agreements read.
  std::string role;
  /// Empty if the whole role was left out.
  std::string name;
  std::string problem;
};

/// Of an agreement that names the party, and that some party has approved.
struct AgreementStatus {
  std::string id;
  /// Those that have not approved it, or have withdrawn it, or are locked.
  std::vector<std::string> waiting_for;
  /// Whether recipients can connect.
  bool is_served = false;
};

struct Health {
  /// Empty on a server with one owner.
  std::string party;
  /// "locked", "loading", "ready", or "stopped" once it serves nobody and is about to end.
  const char* state = "locked";
  Revisions seen;
  /// Whether every role reads what the last unlock gave it.
  bool is_whole = false;
  /// Whether a restriction has changed that policy.
  bool is_narrowed = false;
  /// As in OwnersNotes.
  uint64_t restrictions = 0;
  std::string lock;
  std::string record_digest;
  uint64_t run = 0;
  /// Whether an owner's service looks after it, other than the one that asks.
  bool has_other_service = false;
  /// Whether it only lets running queries end, and takes no new connection.
  bool is_draining = false;
  size_t connections = 0;
  uint64_t statements = 0;
  uint64_t bytes_decrypted = 0;
  std::optional<Lease::Terms> lease;
  std::optional<audit::Head> audit;
  std::vector<stores::ViewsStatus> views;
  std::vector<Fault> faults;
  std::vector<AgreementStatus> agreements;
  /// The earliest revision of the dataset that a role reads.
  std::optional<uint64_t> reached;
};

}  // namespace duckseal::custody
