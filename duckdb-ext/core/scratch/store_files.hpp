#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/scratch/scratch_file.hpp"

namespace duckseal {

/// How the paths of resident tables' database files begin.
constexpr const char* kStoreFolder = "scratch://store/";

/// The database files in scratch space that one DuckDB database may attach. It cannot make any by itself.
class StoreFiles {
 public:
  struct Entry {
    std::shared_ptr<ScratchFile> file;
    bool is_writable = false;
    /// For errors.
    std::string name;
  };

  void Add(const std::string& path, Entry entry) {
    const std::lock_guard lock(mutex_);
    entries_[path] = std::move(entry);
  }

  /// What has the file open keeps it.
  void Remove(const std::string& path) {
    const std::lock_guard lock(mutex_);
    entries_.erase(path);
  }

  std::optional<Entry> Find(const std::string& path) const {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(path);
    if (found == entries_.end()) return std::nullopt;
    return found->second;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace duckseal
