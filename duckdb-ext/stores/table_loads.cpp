#include "stores/table_loads.hpp"

#include "core/base/host_log.hpp"

namespace duckseal::stores {

TableLoads::TableLoads(const JobResources& resources)
    : folder_(resources.store_folder), queue_(resources, [this](const Progress& outcome) {
        // The reason could quote data, so only the owner gets it.
        if (!outcome.problem.empty()) {
          LogToHost(
              "a resident table stays on Parquet, as when the spill disk is full. `duckseal owner status` says why");
        }
        SwitchWhatIsReady();
      }) {}

std::set<std::string> TableLoads::Expect(const std::map<std::string, std::vector<TableJob>>& tables) {
  const auto kept = folder_->Revisions();
  std::set<std::string> subjects;
  std::map<std::string, Role> roles;
  for (const auto& [role, its_jobs] : tables) {
    for (const TableJob& job : its_jobs) {
      const std::string& subject = *subjects.insert(job.store_keys.SubjectOf(job.contents->Origin())).first;
      roles[role].tables.emplace(job.table, Table{job, !job.is_chosen || kept.count(subject) > 0, ""});
    }
  }
  std::vector<TableJob> jobs;
  const std::lock_guard lock(mutex_);
  for (auto& [name, role] : roles) {
    const std::map<std::string, Table>& before = roles_[name].tables;
    for (auto& [table_name, table] : role.tables) {
      const auto earlier = before.find(table_name);
      if (earlier != before.end() && earlier->second.job.is_chosen && earlier->second.is_wanted) table.is_wanted = true;
      if (table.is_wanted) jobs.push_back(table.job);
    }
  }
  roles_ = std::move(roles);
  queue_.Want(jobs);
  return subjects;
}

void TableLoads::NoteQueried(const std::string& role, const std::string& table) {
  const std::lock_guard lock(mutex_);
  const auto its_tables = roles_.find(role);
  if (its_tables == roles_.end()) return;
  const auto found = its_tables->second.tables.find(table);
  if (found == its_tables->second.tables.end() || found->second.is_wanted) return;
  queue_.Add(found->second.job);
  queue_.RunFirst([this] { SwitchWhatIsReady(); });  // Another role may have had it loaded.
  found->second.is_wanted = true;
}

void TableLoads::DropDamaged() {
  const std::lock_guard lock(mutex_);
  queue_.DropDamaged();
  for (auto& role : roles_) {
    for (auto& table : role.second.tables) {
      if (!queue_.Find(table.second.job.contents->Digest()).store) table.second.has_switched = false;
    }
  }
}

bool TableLoads::GiveWay(uint64_t lacking) {
  const std::lock_guard lock(mutex_);
  if (!queue_.CloseChosen(lacking)) return false;
  for (auto& role : roles_) {
    const auto database = role.second.database.lock();
    for (auto& [name, table] : role.second.tables) {
      if (!table.job.is_chosen) continue;
      table.has_switched = false;
      if (database) database->LeaveStoreOf(name);
    }
  }
  return true;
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
      const auto store = queue_.Find(table.job.contents->Digest()).store;
      if (!database || !store || !table.is_wanted || table.has_switched) continue;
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
      if (!table.is_wanted) continue;
      Progress progress = queue_.Find(table.job.contents->Digest());
      if (!table.has_switched) progress.store.reset();
      if (!table.problem.empty()) progress.problem = table.problem;
      if (state.database.expired()) progress.problem = "its role is unavailable";
      all.push_back({role, name, table.job.is_chosen, std::move(progress)});
    }
  }
  return all;
}

}  // namespace duckseal::stores
