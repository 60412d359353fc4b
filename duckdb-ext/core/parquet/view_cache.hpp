#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "core/parquet/plain_view.hpp"

namespace duckseal::parquet {

/// Views of recently opened files. DuckDB opens a file at least twice in every query.
///
/// The caller's key must cover all that a view depends on, so an entry is never stale, only unused.
class ViewCache {
 public:
  /// Null stands for a file that DuckDB reads as it is stored.
  using View = std::shared_ptr<const PlainView>;

  template <class Build>
  View Get(const std::string& key, const Build& build) {
    std::unique_lock lock(mutex_);
    if (const auto found = index_.find(key); found != index_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
      return found->second->view;
    }
    lock.unlock();
    View view = build();
    lock.lock();
    if (index_.count(key) > 0) return view;
    entries_.push_front({key, view, kEntryOverhead + key.size() + (view ? view->MemoryUsed() : 0)});
    index_[entries_.front().key] = entries_.begin();
    for (bytes_ += entries_.front().bytes; bytes_ > kCapacity && entries_.size() > 1; entries_.pop_back()) {
      bytes_ -= entries_.back().bytes;
      index_.erase(entries_.back().key);
    }
    return view;
  }

  /// Drops the data keys and footers that the views hold.
  void Clear() {
    const std::lock_guard lock(mutex_);
    index_.clear();
    entries_.clear();
    bytes_ = 0;
  }

 private:
  static constexpr uint64_t kCapacity = uint64_t{64} << 20U;
  static constexpr uint64_t kEntryOverhead = 256;

  struct Entry {
    std::string key;
    View view;
    uint64_t bytes;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
  uint64_t bytes_ = 0;
};

}  // namespace duckseal::parquet
