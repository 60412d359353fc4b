#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

namespace duckseal {

/// The values of duckseal_write_keys in an instance's connections. A connection without one, such as a new cursor, uses
/// the latest of the others, so that it never writes plaintext unawares. A global setting would do that too, but would
/// let one connection change the keys that another has chosen.
class SharedWriteKeys {
 public:
  /// One connection's value goes from `before` to `after`. Clearing it where it was never set clears them all.
  void Change(const std::string& before, const std::string& after) {
    const std::lock_guard lock(mutex_);
    if (before.empty() && after.empty()) values_.clear();
    if (const auto found = std::find(values_.begin(), values_.end(), before); found != values_.end()) {
      values_.erase(found);
    }
    if (!after.empty()) values_.push_back(after);
  }

  std::string Latest() const {
    const std::lock_guard lock(mutex_);
    return values_.empty() ? "" : values_.back();
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> values_;
};

}  // namespace duckseal
