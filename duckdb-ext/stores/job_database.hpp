#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/kept/store_draft.hpp"
#include "engine/private_database.hpp"
#include "stores/store.hpp"

namespace duckseal::stores {

struct JobResources {
  std::string dataset_folder;
  std::string spill_folder;
  DatabaseLimits limits;
  /// For what DuckDB spills as it works. A store does not count.
  std::optional<uint64_t> spill_limit = std::nullopt;
  std::shared_ptr<StoreFolder> store_folder = nullptr;
  /// What all stores in that folder may take. Nothing leaves it to the disk.
  std::optional<uint64_t> store_limit = std::nullopt;
  /// Gives a database the meaning in which the owner's SQL is written. A table's load has no use for it.
  std::function<void(cxx::Connection&)> add_meaning = nullptr;
};

/// Gets the share that is done, many times a second, and throws to stop the work.
using OnProgress = std::function<void(double)>;

/// DuckDB collects several row groups in each thread before it compresses them.
constexpr uint64_t kMemoryForEachLoadingThread = uint64_t{256} << 20U;

/// The part of a reader's memory limit that a load takes besides.
uint64_t MemoryForLoading(uint64_t readers_memory, size_t threads);

/// What all stores may take now. A table that a server has chosen leaves some of that for views.
uint64_t StoreLimit(const JobResources& resources, bool is_for_chosen);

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
  void Complete(const std::string& sql) { Complete(connection_.Execute(sql)); }
  /// The statements from now on each take the work from one of these shares to the other.
  void ExpectProgress(double from, double to) { std::tie(from_, to_) = std::tie(from, to); }

  /// A copy of `earlier`, or with null an empty store, which the database can write to until `FinishStore`. Returns how
  /// SQL names its table meanwhile.
  std::string BeginStore(const StoreLabel& label, const std::string& table, const ScratchFile* earlier,
                         bool is_chosen = false);
  uint64_t StoredRows();
  void Checkpoint();
  KeptStore FinishStore(const Secret& key, std::string note);

 private:
  const JobResources resources_;
  const OnProgress on_progress_;
  double from_ = 0;
  double to_ = 1;
  std::optional<StoreDraft> draft_;
  std::string relation_;
  PrivateDatabase database_;
  const Machine::Busy busy_;
  cxx::Connection connection_;
};

/// What to tell the user of work that has failed.
std::string ReasonOf(const std::exception& failure);

}  // namespace duckseal::stores
