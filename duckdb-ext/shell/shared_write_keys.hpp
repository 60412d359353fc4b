#pragma once

#include <algorithm>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/hooks.hpp"

namespace duckseal {

/// The values of duckseal_write_keys in a database's connections. A connection without one, such as a new cursor, uses
/// the latest of the others, so that it never writes plaintext unawares. A global setting would do that too, but would
/// let one connection change the keys that another has chosen.
class SharedWriteKeys {
 public:
  /// An empty value takes back that connection's own, and those of connections that have closed. No value at all
  /// stands for one that was refused.
  void Set(ConnectionWatch connection, const std::optional<std::string>& value) {
    const std::lock_guard lock(mutex_);
    const auto is_over = [&](const Entry& entry) {
      return entry.connection.address == connection.address || !entry.connection.is_open();
    };
    entries_.erase(std::remove_if(entries_.begin(), entries_.end(), is_over), entries_.end());
    if (value != "") entries_.push_back({std::move(connection), value});
  }

  /// Nothing if it was refused, or if its connection has closed: nobody can tell whether it was meant to end with that.
  std::optional<std::string> Latest() const {
    const std::lock_guard lock(mutex_);
    if (entries_.empty()) return "";
    return entries_.back().connection.is_open() ? entries_.back().value : std::nullopt;
  }

 private:
  struct Entry {
    ConnectionWatch connection;
    std::optional<std::string> value;
  };

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace duckseal
