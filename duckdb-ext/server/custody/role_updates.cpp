// How each role's database is brought to its latest grant.

#include <algorithm>

#include "core/base/host_log.hpp"
#include "server/custody/served_roles.hpp"

namespace duckseal::custody {

std::optional<ServedRoles::Role> ServedRoles::LatestOf(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  if (roles_.count(name) == 0) return std::nullopt;
  Role role = roles_.at(name);
  role.database.reset();
  return role;
}

/// A later unlock may have changed the role again. If that only added to it, the work goes on, so that frequent appends
/// do not keep views from ever being loaded. The caller holds `mutex_`.
bool ServedRoles::MayServe(const std::string& name, const Role& wanted) const {
  const auto role = roles_.find(name);
  return role != roles_.end() && role->second.lineage == wanted.lineage &&
         std::max(role->second.served_number, role->second.purged_number) <= wanted.number;
}

/// Null if the role has none yet, or has lost something since.
std::shared_ptr<roles::RoleDatabase> ServedRoles::DatabaseFor(const std::string& name, const Role& wanted) const {
  const std::lock_guard lock(mutex_);
  return MayServe(name, wanted) ? roles_.at(name).database : nullptr;
}

/// A role gets a grant at once: its tables wait until each view has loaded or failed, so that a transaction reads one
/// revision of both.
void ServedRoles::Refresh(const std::string& name) {
  const std::optional<Role> wanted = LatestOf(name);
  if (!wanted) return;
  if (const auto database = DatabaseFor(name, *wanted)) database->CheckFailedTables();
  if (const auto views = stores_.FindViews(name, *wanted->grant)) return Serve(name, *wanted, *views);
  stores_.RequestViews(name, [this, name] { return ViewsWantedBy(name); });
  stores_.Serve(name, DatabaseFor(name, *wanted));
}

void ServedRoles::RefreshAfterDamage() {
  LogToHost("a store on the disk was changed or cut short, and is loaded again");
  for (const std::string& name : Names()) {
    try {
      Refresh(name);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it was behind before, and the owner knows
    }
  }
}

/// This does not wait for the role's views or files, so the role may have nothing newer to read for a while.
void ServedRoles::WithdrawPurged(const std::string& name) {
  std::unique_lock lock(mutex_);
  if (roles_.count(name) == 0) return;
  const Role role = roles_.at(name);
  lock.unlock();
  if (role.database) role.database->Withdraw(role.grant->ItsPurges());
}

std::optional<roles::RoleStores::ViewRequest> ServedRoles::ViewsWantedBy(const std::string& name) {
  const std::optional<Role> latest = LatestOf(name);
  if (!latest) return std::nullopt;
  const auto is_allowed = [this, name, wanted = *latest] {
    const std::lock_guard lock(mutex_);
    return MayServe(name, wanted);
  };
  const auto take = [this, name, wanted = *latest](const stores::ViewStores& views) { Serve(name, wanted, views); };
  return {{latest->grant, is_allowed, take}};
}

/// A load balancer is kept away until every role has had its first chance to load.
void ServedRoles::NoteReadiness() {
  const auto serves = [](const auto& role) { return role.second.database != nullptr; };
  const auto awaits_views = [&](const auto& role) { return !serves(role) && stores_.IsLoadingViews(role.first); };
  const std::lock_guard lock(mutex_);
  is_ready_ = std::any_of(roles_.begin(), roles_.end(), serves) &&
              (is_ready_ || std::none_of(roles_.begin(), roles_.end(), awaits_views));
}

/// Moves the role's database on to the grant, or builds one. Its errors follow the role's name.
void ServedRoles::Serve(const std::string& name, const Role& wanted, const stores::ViewStores& views) {
  const std::lock_guard one_at_a_time(load_mutex_);
  std::unique_lock lock(mutex_);
  if (!MayServe(name, wanted)) return;
  std::shared_ptr<roles::RoleDatabase> database = roles_.at(name).database;
  lock.unlock();

  try {
    if (database) {
      database->Advance(*wanted.grant, views, awaits_files_);
    } else {
      auto started = std::make_shared<roles::RoleDatabase>(capacity_.resources, engines_, *wanted.grant, views);
      // As many as were planned for have their engines before any query can take the memory.
      if (capacity_.resources.machine->HasPlannedRoom()) started->Engine();
      database = std::move(started);
    }
  } catch (const std::exception& error) {
    throw Error(std::string(database ? "stays at its earlier revision: " : "is unavailable: ") + error.what());
  }
  stores_.Serve(name, database);
  stores_.ClearProblem(name);
  lock.lock();
  if (MayServe(name, wanted)) {
    Role& role = roles_.at(name);
    role.database = database;
    role.served_number = wanted.number;
    role.served_revision = wanted.grant->own.catalog.revision;
  }
  lock.unlock();  // Before `database` goes, which may be the last copy.
}

}  // namespace duckseal::custody
