#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/kept/store_folder.hpp"
#include "engine/api.hpp"
#include "stores/store.hpp"

namespace duckseal {

constexpr const char* kStoreFolderSetting = "duckseal_store_folder";

/// The resident tables of a shell or a Python connection, which waits while they load.
class ResidentTables {
 public:
  struct Request {
    std::string folder;
    std::shared_ptr<const Catalog> catalog;
    /// "*" stands for all.
    std::vector<std::string> tables;
    /// A file that gets the progress as JSON lines, for duckseal/resident.py. Empty for none.
    std::string report;
  };

  struct Outcome {
    /// By table: the query that reads its store.
    std::map<std::string, std::string> queries;
    /// To run before those queries, and after them.
    std::string attach;
    std::string tell;
  };

  /// A table that is resident already is brought up to date, named or not, since other connections' views may read its
  /// store. One that cannot be loaded stays on Parquet.
  Outcome Load(cxx::Context& context, DatabaseState& state, const Request& request);

 private:
  struct Resident {
    /// It stays the same when the store is replaced, so that no view and no running query loses its table.
    std::string database;
    std::shared_ptr<const stores::Store> store;
  };

  using Tables = std::map<std::string, Resident>;

  /// Returns the statement that completes it.
  static std::string Unload(DatabaseState& state, Tables& tables, const std::string& table);

  std::shared_ptr<StoreFolder> FolderFor(cxx::Context& context);

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<StoreFolder>> folders_;
  std::map<std::string, Tables> by_dataset_;
};

}  // namespace duckseal
