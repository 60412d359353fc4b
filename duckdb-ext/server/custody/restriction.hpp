#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/bytes.hpp"

namespace duckseal::custody {

/// The owner's id for one thing that a user or a role has, such as a certificate or a table.
using RightId = std::string;

/// What the owner takes away. It needs no key, catalog or policy, so nothing that is wrong with those holds it up.
struct Restriction {
  /// A user who has one of these goes. A role that has one lets nobody in until the next unlock.
  std::set<RightId> denied;
  /// A user who has one of these ends by then, in the owner's milliseconds.
  std::map<RightId, int64_t> expires;

  void Add(const Restriction& other) {
    denied.insert(other.denied.begin(), other.denied.end());
    for (const auto& [right, end] : other.expires) {
      int64_t& earliest = expires.try_emplace(right, end).first->second;
      earliest = std::min(earliest, end);
    }
  }
};

/// What the server keeps so that each copy of the owner's folder learns what the others did. It outlasts a lock.
struct OwnersNotes {
  /// Counts restrictions and locks. An unlock names the count that its sender knew, and is refused at any other.
  uint64_t restrictions = 0;
  /// The id of the last lock, until an unlock.
  std::string lock;
  /// The owner's record of all that was taken away. Only the owner reads it.
  std::string record;
  /// How many programs have ended in this process, which shows that a lock has wiped one.
  uint64_t run = 0;
  /// The certificates of administrators and auditors who have been removed.
  std::set<std::string> removed_staff;
  /// Records of commands, which wait for the key of the log.
  std::vector<std::map<std::string, std::string>> unlogged_commands;
};

/// The owner's new record, for a server that still has the one from which it was made.
struct RecordUpdate {
  /// It has to fit into the pipe through which a lock passes on the server's state.
  static constexpr size_t kLargest = size_t{64} << 10U;

  std::string record;
  std::string replaced_digest;
};

}  // namespace duckseal::custody
