#include "resident/workshop.hpp"

#include <algorithm>

#include "crypto/encoding.hpp"
#include "crypto/openssl.hpp"

namespace duckseal::resident {
namespace {

constexpr const char* kDatabase = "store";
constexpr const char* kRemedy = "load the table anew: have the server locked and unlocked, or start a new process";

}  // namespace

uint64_t MemoryForLoading(uint64_t readers_memory, size_t threads) {
  // DuckDB collects several row groups in each thread before it compresses them.
  constexpr uint64_t kForEachThread = uint64_t{256} << 20U;
  return std::max(readers_memory / 4, std::min(readers_memory, threads * kForEachThread));
}

Workshop::Workshop(Workplace place, const KeySet& keys, OnProgress on_progress)
    : place_(std::move(place)),
      on_progress_(std::move(on_progress)),
      instance_("duckseal", {place_.threads, 0, place_.memory}, place_.spill_folder),
      connection_(instance_.Connect()) {
  instance_.State().ring.Add(keys);
  if (place_.spill_limit) {
    Run(connection_, "SET GLOBAL max_temp_directory_size = '" + std::to_string(*place_.spill_limit) + "B'");
  }
  Run(connection_, "PRAGMA disable_checkpoint_on_shutdown");  // What is not finished is thrown away.
  Run(connection_, "SET enable_progress_bar = true");
  Run(connection_, "SET enable_progress_bar_print = false");
}

void Workshop::Show(std::shared_ptr<const Catalog> catalog) {
  instance_.State().datasets.Add(place_.dataset_folder, std::move(catalog));
}

void Workshop::Complete(cxx::QueryResult result, const std::function<void(const cxx::DataChunk&)>& take) {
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

StoreFile Workshop::BeginStore(const std::string& table, const ScratchFile* earlier) {
  StoreFile store{table, "resident_" + Hex(RandomBytes(8)),
                  earlier != nullptr
                      ? earlier->Copy()
                      : std::make_shared<ScratchFile>(std::make_shared<ScratchSpace>(place_.spill_folder, kRemedy))};
  Run(connection_, store.Offer(instance_.State().stores, kDatabase, true));
  return store;
}

std::string Workshop::RelationOf(const StoreFile& store) { return store.RelationIn(kDatabase); }

void Workshop::FinishStore() {
  Run(connection_, std::string("CHECKPOINT ") + kDatabase);
  Run(connection_, std::string("DETACH ") + kDatabase);
}

std::string ReasonOf(const std::exception& failure) {
  const std::string message = failure.what();
  return message.substr(0, message.find("\n\n"));  // DuckDB quotes our own SQL after that.
}

}  // namespace duckseal::resident
