#include "stores/job_database.hpp"

#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>

#include "engine/api.hpp"

namespace duckseal::stores {
namespace {

constexpr const char* kDatabase = "store";

}  // namespace

uint64_t MemoryForLoading(uint64_t readers_memory, size_t threads) {
  return std::max(readers_memory / 4, std::min(readers_memory, threads * kMemoryForEachLoadingThread));
}

uint64_t StoreLimit(const JobResources& resources, bool is_for_chosen) {
  constexpr uint64_t kForChosenOnUnknownDisk = uint64_t{10} << 30U;
  std::optional<uint64_t> limit = resources.store_limit;
  const std::filesystem::path folder = resources.store_folder->Path();
  struct statvfs disk{};  // Under Gramine, start/free_space.c answers for the spill folder.
  if (!limit && statvfs(folder.parent_path().c_str(), &disk) == 0) {
    limit = (disk.f_bavail * disk.f_frsize + resources.store_folder->Size()) / 5 * 4;
  }
  if (!is_for_chosen) return limit.value_or(UINT64_MAX);
  return limit ? *limit / 4 * 3 : kForChosenOnUnknownDisk;
}

JobDatabase::JobDatabase(JobResources resources, const KeySet& keys, OnProgress on_progress)
    : resources_(std::move(resources)),
      on_progress_(std::move(on_progress)),
      database_("duckseal", resources_.limits, resources_.spill_folder),
      busy_(database_.AsTenant()),
      connection_(database_.Connect()) {
  database_.State().ring.Add(keys);
  if (resources_.spill_limit) {
    Run(connection_, "SET GLOBAL max_temp_directory_size = '" + std::to_string(*resources_.spill_limit) + "B'");
  }
  Run(connection_, "PRAGMA disable_checkpoint_on_shutdown");  // What is not finished is thrown away.
  // Without a log, DuckDB guesses whether there is anything to write, and takes rows of nothing but structs for
  // nothing.
  Run(connection_, "PRAGMA force_checkpoint");
  Run(connection_, "SET enable_progress_bar = true");
  Run(connection_, "SET enable_progress_bar_print = false");
}

void JobDatabase::Show(std::shared_ptr<const Catalog> catalog) {
  database_.State().datasets.Add(resources_.dataset_folder, std::move(catalog));
}

void JobDatabase::Complete(cxx::QueryResult result, const std::function<void(const cxx::DataChunk&)>& take) {
  using Status = cxx::QueryResult::StepStatus;
  for (;;) {
    const cxx::QueryResult::StepResult step = result.Step();
    if (step.status == Status::FINISHED) return;
    if (step.status == Status::CANCELLED) throw Error("the work was interrupted");
    if (step.status == Status::CHUNK && take) take(step.chunk);
    const double done = from_ + (to_ - from_) * std::clamp(connection_.GetQueryProgress().percentage / 100, 0.0, 1.0);
    on_progress_(done);
    if (draft_) draft_->Tend(done);
    if (step.status == Status::WAITING) result.Wait();
  }
}

std::string JobDatabase::BeginStore(const StoreLabel& label, const std::string& table, const ScratchFile* earlier,
                                    bool is_chosen) {
  resources_.store_folder->Create();
  draft_.emplace(*resources_.store_folder, label, earlier, StoreLimit(resources_, is_chosen));
  const StoreFile store(table, draft_->File());
  Run(connection_, store.Offer(database_.State().stores, kDatabase, true));
  relation_ = store.RelationIn(kDatabase);
  return relation_;
}

uint64_t JobDatabase::StoredRows() {
  return std::stoull(TextRows(connection_, "SELECT count(*) FROM " + relation_).at(0).at(0));
}

void JobDatabase::Checkpoint() { Run(connection_, std::string("CHECKPOINT ") + kDatabase); }

KeptStore JobDatabase::FinishStore(const Secret& key, std::string note) {
  if (!draft_) throw Error("no store was begun");
  const std::string detach = std::string("DETACH ") + kDatabase;
  const uint64_t loaded = StoredRows();
  Checkpoint();
  Run(connection_, detach);
  Run(connection_, StoreFile("", draft_->File()).Offer(database_.State().stores, kDatabase));
  if (StoredRows() != loaded) throw Error("DuckDB has not written all rows to the store");
  Run(connection_, detach);
  on_progress_(1);
  return draft_->Finish(key, std::move(note));
}

std::string ReasonOf(const std::exception& failure) {
  const std::string message = failure.what();
  return message.substr(0, message.find("\n\n"));  // DuckDB quotes our own SQL after that.
}

}  // namespace duckseal::stores
