#pragma once

#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "core/dataset/catalog.hpp"

namespace duckseal {

/// What a database's queries have read, and how often. `duckseal.encrypt` learns from it which revision a relation
/// comes from, and which of its columns had keys.
class ReadRecord {
 public:
  /// By the dataset's id, the table and the revision.
  using Tables = std::map<std::tuple<std::string, std::string, uint64_t>, uint64_t>;
  /// By the column's path and the key's id.
  using Keys = std::map<std::pair<std::string, std::string>, uint64_t>;

  void AddTable(const Catalog& catalog, const std::string& table) {
    const std::lock_guard lock(mutex_);
    tables_[{catalog.id, table, catalog.revision}]++;
    for (const auto& column : catalog.tables.at(table).column_keys) keys_[column]++;
  }

  void AddKeys(const std::map<std::string, std::string>& column_keys) {
    const std::lock_guard lock(mutex_);
    for (const auto& column : column_keys) keys_[column]++;
  }

  std::pair<Tables, Keys> Snapshot() const {
    const std::lock_guard lock(mutex_);
    return {tables_, keys_};
  }

 private:
  mutable std::mutex mutex_;
  Tables tables_;
  Keys keys_;
};

}  // namespace duckseal
