#include "stores/job_database.hpp"

#include <algorithm>

#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"

namespace duckseal::stores {
namespace {

constexpr const char* kDatabase = "store";
constexpr const char* kRemedy = "load the table anew: have the server locked and unlocked, or start a new process";

}  // namespace

uint64_t MemoryForLoading(uint64_t readers_memory, size_t threads) {
  // DuckDB collects several row groups in each thread before it compresses them.
  constexpr uint64_t kForEachThread = uint64_t{256} << 20U;
  return std::max(readers_memory / 4, std::min(readers_memory, threads * kForEachThread));
}

JobDatabase::JobDatabase(JobResources resources, const KeySet& keys, OnProgress on_progress)
    : resources_(std::move(resources)),
      on_progress_(std::move(on_progress)),
      database_("duckseal", {resources_.threads, 0, resources_.memory}, resources_.spill_folder),
      connection_(database_.Connect()) {
  database_.State().ring.Add(keys);
  if (resources_.spill_limit) {
    Run(connection_, "SET GLOBAL max_temp_directory_size = '" + std::to_string(*resources_.spill_limit) + "B'");
  }
  Run(connection_, "PRAGMA disable_checkpoint_on_shutdown");  // What is not finished is thrown away.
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
    on_progress_(std::clamp(connection_.GetQueryProgress().percentage / 100, 0.0, 1.0));
    if (step.status == Status::WAITING) result.Wait();
  }
}

StoreFile JobDatabase::BeginStore(const std::string& table, const ScratchFile* earlier) {
  StoreFile store{table, "resident_" + Hex(RandomBytes(8)),
                  earlier != nullptr ? earlier->Copy()
                                     : std::make_shared<ScratchFile>(
                                           std::make_shared<ScratchSpace>(resources_.spill_folder, kRemedy))};
  Run(connection_, store.Offer(database_.State().stores, kDatabase, true));
  return store;
}

std::string JobDatabase::RelationOf(const StoreFile& store) { return store.RelationIn(kDatabase); }

void JobDatabase::FinishStore() {
  Run(connection_, std::string("CHECKPOINT ") + kDatabase);
  Run(connection_, std::string("DETACH ") + kDatabase);
}

std::string ReasonOf(const std::exception& failure) {
  const std::string message = failure.what();
  return message.substr(0, message.find("\n\n"));  // DuckDB quotes our own SQL after that.
}

}  // namespace duckseal::stores
