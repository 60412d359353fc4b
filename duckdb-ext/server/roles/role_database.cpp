#include "server/roles/role_database.hpp"

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"

namespace duckseal::roles {
namespace {

constexpr size_t kFilesCheckedAgain = 64;

bool IsAddedAfter(uint64_t revision, const Catalog::Table& table, const std::string& path) {
  return table.files.at(path).came > revision;
}

[[noreturn]] void AwaitFile(const UnreadableFile& file) {
  throw Error("the server's copy of table " + Quoted(file.table) + " lacks the file " + Quoted(file.path) +
              ", or a part of it: " + file.problem);
}

/// Opens the files that the role has not had before. A catalog may reach the host before they do. With `awaits_files`
/// the role then stays where it is, and no query fails.
void CheckNewFiles(const Snapshot& next, const Catalog& earlier, bool awaits_files) {
  std::vector<FileChecks::File> awaited;
  std::vector<FileChecks::File> others;
  for (const auto& [name, table] : next.Tables()->tables) {
    const auto before = earlier.tables.find(name);
    for (const auto& [path, file] : table.files) {
      const bool had_path = before != earlier.tables.end() && before->second.files.count(path) > 0;
      if (had_path && VersionOf(before->second.files.at(path)) == VersionOf(file)) continue;
      // A table that only the policy adds may have lost a file long ago.
      const bool is_on_its_way = before != earlier.tables.end() || IsAddedAfter(earlier.revision, table, path);
      (awaits_files && is_on_its_way ? awaited : others).push_back({name, path});
    }
  }
  if (const auto file = next.Files().FirstUnreadable(awaited)) AwaitFile(*file);
  next.Files().Open(others);
}

void AwaitFilesBeneath(const stores::ViewStores& views, const Grant& grant, uint64_t earlier_revision) {
  for (const auto& [name, view] : views) {
    if (!view.unreadable) continue;
    const Catalog::Table& table = grant.views.at(name).data->catalog.tables.at(view.unreadable->table);
    if (IsAddedAfter(earlier_revision, table, view.unreadable->path)) AwaitFile(*view.unreadable);
  }
}

}  // namespace

RoleDatabase::RoleDatabase(const Resources& resources, RecentEngines& recent, const Grant& grant,
                           const stores::ViewStores& views)
    : resources_(resources), recent_(recent) {
  state_->files = resources.host_state->files;
  state_->confined = true;
  Advance(grant, views, false);
}

RoleDatabase::~RoleDatabase() { recent_.Forget(engine_.lock()); }

std::shared_ptr<RoleEngine> RoleDatabase::Engine() {
  const std::lock_guard lock(engine_mutex_);
  std::shared_ptr<RoleEngine> engine = engine_.lock();
  if (!engine) {
    recent_.MakeRoom();
    if (!resources_.machine->HasRoom()) {
      throw SqlError("53300", "the server's memory holds no further role at the moment. Try again later");
    }
    if (engines_end_.valid()) engines_end_.wait();
    const std::shared_ptr<Snapshot> latest = Latest();
    engine = std::make_shared<RoleEngine>(resources_, state_, *latest->Tables());
    engines_end_ = engine->Ending();
    latest->AttachStoresTo(engine);
    Publish(latest, nullptr, engine.get());
    engine_ = engine;
  }
  recent_.Keep(engine);
  return engine;
}

bool RoleDatabase::SwitchTo(const stores::Store& store) {
  const std::lock_guard lock(engine_mutex_);
  return Latest()->SwitchTo(store, engine_.lock());
}

void RoleDatabase::LeaveStoreOf(const std::string& table) {
  const std::lock_guard lock(engine_mutex_);
  Latest()->LeaveStoreOf(table);
}

std::shared_ptr<Snapshot> RoleDatabase::Latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void RoleDatabase::Track(const std::shared_ptr<Snapshot>& snapshot) {
  const auto has_ended = [](const std::weak_ptr<Snapshot>& each) { return each.expired(); };
  const std::lock_guard lock(mutex_);
  snapshots_.erase(std::remove_if(snapshots_.begin(), snapshots_.end(), has_ended), snapshots_.end());
  snapshots_.push_back(snapshot);
  snapshot->Withdraw(purges_);
}

void RoleDatabase::Withdraw(const Purges& purges) {
  std::unique_lock lock(mutex_);
  bool has_risen = false;
  for (const auto& [table, revision] : purges) {
    has_risen = has_risen || revision > purges_[table];
    purges_[table] = std::max(purges_[table], revision);
  }
  const std::vector<std::weak_ptr<Snapshot>> snapshots = snapshots_;
  lock.unlock();
  for (const std::weak_ptr<Snapshot>& each : snapshots) {
    if (const auto snapshot = each.lock()) snapshot->Withdraw(purges);
  }
  if (has_risen) state_->views.Clear();  // They have the statistics and data keys of files that are gone.
}

std::map<std::string, std::string> RoleDatabase::Faults() const {
  const std::lock_guard lock(mutex_);
  return latest_->Faults();
}

void RoleDatabase::CheckFailedTables() const { Latest()->Files().RepeatAll(); }

/// So that the owner hears of a file that is lost while no query reads it.
void RoleDatabase::CheckNextFiles(const Snapshot& snapshot) {
  std::vector<FileChecks::File> files;
  size_t number = 0;
  for (const auto& [name, table] : snapshot.Tables()->tables) {
    for (const auto& file : table.files) {
      if (number++ >= next_file_to_check_ && files.size() < kFilesCheckedAgain) files.push_back({name, file.first});
    }
  }
  next_file_to_check_ += files.size();
  if (next_file_to_check_ >= number) next_file_to_check_ = 0;
  snapshot.Files().Open(files);
}

void RoleDatabase::CheckFiles(const Snapshot& next, const Snapshot* earlier, bool awaits_files) {
  const Catalog none;
  CheckNewFiles(next, earlier != nullptr ? *earlier->Tables() : none, earlier != nullptr && awaits_files);
  if (earlier != nullptr) CheckNextFiles(next);
  next.Files().RepeatAll();  // Files that were awaited have been noted too.
}

void RoleDatabase::Advance(const Grant& grant, const stores::ViewStores& views, bool awaits_files) {
  const std::shared_ptr<Snapshot> earlier = Latest();
  std::shared_ptr<Snapshot> next = earlier;
  if (earlier && earlier->Tables()->digest == grant.Digest()) {
    CheckNextFiles(*earlier);
  } else {
    if (earlier && awaits_files) AwaitFilesBeneath(views, grant, earlier->Tables()->revision);
    state_->ring.Add(grant.own.keys);
    next = std::make_shared<Snapshot>(*state_, resources_.dataset_folder, grant, earlier.get());
    Track(next);
    CheckFiles(*next, earlier.get(), awaits_files);
  }
  const std::lock_guard lock(engine_mutex_);
  const std::shared_ptr<RoleEngine> engine = engine_.lock();
  const bool is_about_to_start = !earlier && resources_.machine->HasPlannedRoom();
  if (!engine && !is_about_to_start) state_->views.Clear();
  next->TakeViews(views, engine);
  if (next == earlier) return;
  Publish(next, earlier.get(), engine.get());
  state_->unreadable.ForgetAllBut(*next->Tables());
}

/// `engine` may be null.
void RoleDatabase::Publish(const std::shared_ptr<Snapshot>& next, const Snapshot* earlier, RoleEngine* engine) {
  std::optional<cxx::Connection> staged;
  if (engine != nullptr) staged.emplace(engine->Stage(*next, earlier));
  // Whoever has seen the new catalog gets the new snapshot, and the other way round.
  const std::lock_guard lock(mutex_);
  if (staged) Run(*staged, "COMMIT");
  state_->datasets.Add(resources_.dataset_folder, next->Tables());
  latest_ = next;
}

}  // namespace duckseal::roles
