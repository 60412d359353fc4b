#include "custody/residence.hpp"

#include "base/host_log.hpp"

namespace duckseal::custody {
namespace {

resident::Workplace WorkplaceFor(const roles::Resources& role) {
  return {role.dataset_folder, role.spill_folder, role.threads, resident::MemoryForLoading(role.memory, role.threads)};
}

}  // namespace

Residence::Residence(const roles::Resources& each_role)
    : keeper_(WorkplaceFor(each_role), [this](const resident::Progress& outcome) {
        // The reason could quote data, so only the owner gets it.
        if (!outcome.problem.empty()) {
          LogToHost(
              "a resident table stays on Parquet, as when the spill disk is full. `duckseal owner status` says why");
        }
        SwitchWhatIsReady();
      }) {}

void Residence::Expect(const Grants& grants) {
  std::map<std::string, Role> roles;
  std::vector<resident::Job> jobs;
  for (const auto& [name, grant] : grants) {
    const std::shared_ptr<const Catalog> catalog(grant, &grant->own.catalog);
    const std::shared_ptr<const KeySet> keys(grant, &grant->own.keys);
    for (const std::string& table : grant->resident) {
      jobs.push_back({catalog, keys, table});
      roles[name].tables[table].digest = resident::Contents(*catalog, table).Digest();
    }
  }
  const std::lock_guard lock(mutex_);
  roles_ = std::move(roles);
  keeper_.Want(jobs);
}

void Residence::Serve(const std::string& role, const std::shared_ptr<roles::RoleInstance>& instance) {
  {
    const std::lock_guard lock(mutex_);
    const auto found = roles_.find(role);
    if (found == roles_.end()) return;
    found->second.instance = instance;
    for (auto& table : found->second.tables) table.second.has_switched = false;
  }
  SwitchWhatIsReady();
}

void Residence::SwitchWhatIsReady() {
  const std::lock_guard lock(mutex_);
  for (auto& role : roles_) {
    const auto instance = role.second.instance.lock();
    for (auto& entry : role.second.tables) {
      Table& table = entry.second;
      const auto store = keeper_.Find(table.digest).store;
      if (!instance || !store || table.has_switched) continue;
      try {
        table.has_switched = instance->Latest()->SwitchTo(*store);
        table.problem.clear();
      } catch (const std::exception& error) {
        table.problem = error.what();
      }
    }
  }
}

std::vector<TableStatus> Residence::Status() const {
  std::vector<TableStatus> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [role, state] : roles_) {
    for (const auto& [name, table] : state.tables) {
      resident::Progress progress = keeper_.Find(table.digest);
      if (!table.has_switched) progress.store.reset();
      if (!table.problem.empty()) progress.problem = table.problem;
      if (state.instance.expired()) progress.problem = "its role is unavailable";
      all.push_back({role, name, std::move(progress)});
    }
  }
  return all;
}

}  // namespace duckseal::custody
