#include "server/custody/served_roles.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace duckseal::custody {

ServedRoles::ServedRoles(Capacity capacity, roles::RecentEngines& engines)
    : capacity_(std::move(capacity)),
      engines_(engines),
      stores_(
          capacity_.resources, [this] { NoteReadiness(); }, [this] { RefreshAfterDamage(); }),
      calls_(stores_.ResourcesOfEachCall()) {}

ServedRoles::Replacement ServedRoles::Replace(Admission admission) {
  std::map<std::string, Role> roles;
  for (auto& [name, admitted] : admission.roles) {
    Role& role = roles[name];
    role.digest = admitted.grant->Digest();
    role.grant = std::move(admitted.grant);
    role.supervision = std::move(admitted.supervision);
    role.rights = std::move(admitted.rights);
  }

  Replacement replacement;
  const std::lock_guard lock(mutex_);
  for (auto& role : roles) role.second.lineage = role.second.number = ++last_number_;
  for (const auto& [name, current] : roles_) {
    const auto found = roles.find(name);
    const bool is_same = found != roles.end() && found->second.digest == current.digest;
    if (!is_same && (found == roles.end() || !found->second.grant->Continues(*current.grant))) {
      if (current.database) replacement.ended.push_back(current.database);
      continue;
    }
    Role& successor = found->second;
    if (is_same) std::tie(successor.grant, successor.number) = std::tie(current.grant, current.number);
    successor.lineage = current.lineage;
    successor.database = current.database;
    successor.served_number = current.served_number;
    successor.served_revision = current.served_revision;
    const bool has_new_purge = successor.grant->ItsPurges() != current.grant->ItsPurges();
    successor.purged_number = has_new_purge ? successor.number : current.purged_number;
  }
  roles_ = std::move(roles);
  users_ = std::move(admission.users);
  clock_ = admission.clock;
  awaits_files_ = admission.awaits_files;
  replacement.is_narrowed = !NarrowLocked(admission.restriction).empty();
  return replacement;
}

void ServedRoles::ExpectStores(const roles::Grant::Whole* whole) {
  roles::Grants grants;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, role] : roles_) grants[name] = role.grant;
  }
  capacity_.resources.machine->ExpectRoles(std::exchange(roles_expected_, grants.size()), grants.size());
  stores_.Expect(grants, whole);
}

std::vector<std::string> ServedRoles::Names() const {
  std::vector<std::string> names;
  const std::lock_guard lock(mutex_);
  names.reserve(roles_.size());
  for (const auto& role : roles_) names.push_back(role.first);
  return names;
}

std::vector<std::string> ServedRoles::Load() {
  const std::vector<std::string> names = Names();
  std::vector<std::string> failures;
  for (const std::string& name : names) {
    try {
      Refresh(name);
    } catch (const std::exception& error) {
      failures.push_back("role " + Quoted(name) + " " + error.what());
    }
  }
  // Only now, so that a role which can move on at once is never without its tables.
  for (const std::string& name : names) WithdrawPurged(name);
  NoteReadiness();
  return failures;
}

bool ServedRoles::IsReady() const {
  const std::lock_guard lock(mutex_);
  return is_ready_ && !is_closed_;
}

bool ServedRoles::IsServing(const std::string& role) const {
  const std::lock_guard lock(mutex_);
  return roles_.count(role) > 0 && roles_.at(role).database != nullptr;
}

void ServedRoles::Report(Health& health) const {
  health.views = stores_.StatusOfViews();
  const std::lock_guard lock(mutex_);
  const auto is_served = [](const auto& role) { return role.second.served_number == role.second.number; };
  health.is_whole = std::all_of(roles_.begin(), roles_.end(), is_served);
  health.connections = logins_.size();
  for (const auto& [name, role] : roles_) {
    if (!role.database) continue;
    health.bytes_decrypted += role.database->BytesDecrypted();
    for (const auto& [part, problem] : role.database->Faults()) health.faults.push_back({name, part, problem});
    health.reached = std::min(role.served_revision, health.reached.value_or(role.served_revision));
  }
}

std::map<std::string, std::string> ServedRoles::UserNames() const {
  std::map<std::string, std::string> names;
  const std::lock_guard lock(mutex_);
  for (const auto& [certificate_and_role, user] : users_) names[certificate_and_role.first] = user.name;
  return names;
}

}  // namespace duckseal::custody
