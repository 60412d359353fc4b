#pragma once

#include <functional>
#include <memory>
#include <string>

#include "engine/private_database.hpp"
#include "stores/store.hpp"

namespace duckseal::stores {

struct JobResources {
  std::string dataset_folder;
  std::string spill_folder;
  size_t threads = 0;
  uint64_t memory = 0;
  /// For what DuckDB spills as it works. A store does not count.
  std::optional<uint64_t> spill_limit = std::nullopt;
  /// Gives a database the meaning in which the owner's SQL is written. A table's load has no use for it.
  std::function<void(cxx::Connection&)> add_meaning = nullptr;

  JobResources LimitedTo(std::optional<uint64_t> spill) const {
    return {dataset_folder, spill_folder, threads, memory, spill, add_meaning};
  }
};

/// Gets the share that is done, many times a second, and throws to stop the work.
using OnProgress = std::function<void(double)>;

/// The part of a reader's memory limit that a load takes besides.
uint64_t MemoryForLoading(uint64_t readers_memory, size_t threads);

/// A database for one piece of work, where no user's SQL runs and a failure harms nothing. It writes at most one
/// store.
class JobDatabase {
 public:
  JobDatabase(JobResources resources, const KeySet& keys, OnProgress on_progress);

  cxx::Connection& Connection() { return connection_; }
  DatabaseState& State() { return database_.State(); }
  /// Makes `catalog` the one that the database reads.
  void Show(std::shared_ptr<const Catalog> catalog);

  /// Runs a statement to its end. `take` gets its rows, and may be empty.
  void Complete(cxx::QueryResult result, const std::function<void(const cxx::DataChunk&)>& take = {});

  /// A copy of `earlier`, or with null an empty store, which the database can write to until `FinishStore`.
  StoreFile BeginStore(const std::string& table, const ScratchFile* earlier = nullptr);
  /// How SQL names the store's table meanwhile.
  static std::string RelationOf(const StoreFile& store);
  void FinishStore();

 private:
  const JobResources resources_;
  const OnProgress on_progress_;
  PrivateDatabase database_;
  cxx::Connection connection_;
};

/// What to tell the user of work that has failed.
std::string ReasonOf(const std::exception& failure);

}  // namespace duckseal::stores
