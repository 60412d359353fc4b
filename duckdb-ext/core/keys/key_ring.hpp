#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "core/keys/key_set.hpp"

namespace duckseal {

/// The keys of one DuckDB database. Readers work from snapshots, so they take no lock while they decrypt.
class KeyRing {
 public:
  struct Snapshot {
    std::shared_ptr<const KeySet> keys = std::make_shared<KeySet>();
    /// Grows with every change.
    uint64_t generation = 0;
    /// Grows when a key is removed or replaced.
    uint64_t revocations = 0;
  };

  Snapshot Current() const;
  uint64_t Revocations() const { return revocations_; }

  /// A key replaces the one with the same id.
  void Add(const KeySet& added);
  /// Also removes what a KMS unwrapped under that id. Returns whether there was anything.
  bool Remove(const std::string& id);

 private:
  void Publish(KeySet keys, bool revoked);

  mutable std::mutex mutex_;
  Snapshot current_;
  std::atomic<uint64_t> revocations_{0};
};

}  // namespace duckseal
