#include "stores/table_loads.hpp"

#include "core/base/host_log.hpp"

namespace duckseal::stores {

TableLoads::TableLoads(JobResources resources)
    : queue_(std::move(resources), [this](const Progress& outcome) {
        // The reason could quote data, so only the owner gets it.
        if (!outcome.problem.empty()) {
          LogToHost(
              "a resident table stays on Parquet, as when the spill disk is full. `duckseal owner status` says why");
        }
        SwitchWhatIsReady();
      }) {}

void TableLoads::Expect(const std::map<std::string, std::vector<TableJob>>& tables) {
  std::map<std::string, Role> roles;
  std::vector<TableJob> jobs;
  for (const auto& [role, its_jobs] : tables) {
    for (const TableJob& job : its_jobs) {
      jobs.push_back(job);
      roles[role].tables[job.table].digest = Contents(*job.catalog, job.table).Digest();
    }
  }
  const std::lock_guard lock(mutex_);
  roles_ = std::move(roles);
  queue_.Want(jobs);
}

void TableLoads::Serve(const std::string& role, const std::shared_ptr<StoreReader>& database) {
  {
    const std::lock_guard lock(mutex_);
    const auto found = roles_.find(role);
    if (found == roles_.end()) return;
    found->second.database = database;
    for (auto& table : found->second.tables) table.second.has_switched = false;
  }
  SwitchWhatIsReady();
}

void TableLoads::SwitchWhatIsReady() {
  const std::lock_guard lock(mutex_);
  for (auto& role : roles_) {
    const auto database = role.second.database.lock();
    for (auto& entry : role.second.tables) {
      Table& table = entry.second;
      const auto store = queue_.Find(table.digest).store;
      if (!database || !store || table.has_switched) continue;
      try {
        table.has_switched = database->SwitchTo(*store);
        table.problem.clear();
      } catch (const std::exception& error) {
        table.problem = error.what();
      }
    }
  }
}

std::vector<TableStatus> TableLoads::Status() const {
  std::vector<TableStatus> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [role, state] : roles_) {
    for (const auto& [name, table] : state.tables) {
      Progress progress = queue_.Find(table.digest);
      if (!table.has_switched) progress.store.reset();
      if (!table.problem.empty()) progress.problem = table.problem;
      if (state.database.expired()) progress.problem = "its role is unavailable";
      all.push_back({role, name, std::move(progress)});
    }
  }
  return all;
}

}  // namespace duckseal::stores
