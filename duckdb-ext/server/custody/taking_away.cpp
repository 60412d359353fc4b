// How the custodian ends a user's access. None of this waits for a key, a catalog, a load or the disk.

#include <algorithm>

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"
#include "server/custody/custodian.hpp"

namespace duckseal::custody {
namespace {

/// Long enough for a connection to be told why it ends, by its own thread or else by the watchdog.
constexpr std::chrono::milliseconds kDismissalTime{1000};

bool HasAny(const std::set<RightId>& rights, const std::set<RightId>& denied) {
  return std::any_of(rights.begin(), rights.end(), [&](const RightId& right) { return denied.count(right) > 0; });
}

/// Returns whether the user now ends sooner.
bool Shorten(User& user, const std::map<RightId, int64_t>& expires) {
  const int64_t before = user.expires;
  for (const RightId& right : user.rights) {
    if (const auto found = expires.find(right); found != expires.end()) {
      user.expires = std::min(user.expires, found->second);
    }
  }
  return user.expires < before;
}

}  // namespace

std::string Custodian::NotRecorded(const std::string& problem) {
  return "its audit record could not be written (" + problem + "). No query runs until it has been";
}

bool Custodian::HasLostAccess(const Login& login) const {
  if (state_ != State::kUnlocked) return true;
  const auto user = users_.find(login.certificate);
  const auto role = roles_.find(login.user.role);
  if (user == users_.end() || role == roles_.end()) return true;
  return !(user->second == login.user) || role->second.lineage != login.lineage || suspended_.count(role->first) > 0;
}

size_t Custodian::Dismiss(std::unique_lock<std::mutex>& lock, const char* why) {
  const auto must_go = [&](const Login* login) { return HasLostAccess(*login); };
  for (const Login* login : logins_) {
    if (must_go(login)) login->connection.End({"57P01", why});
  }
  logged_out_.wait_for(lock, kDismissalTime, [&] { return std::none_of(logins_.begin(), logins_.end(), must_go); });
  return std::count_if(logins_.begin(), logins_.end(), must_go);
}

void Custodian::DismissAfterChange(std::unique_lock<std::mutex>& lock, std::vector<std::string>& warnings) {
  const size_t running =
      Dismiss(lock, "terminating connection because the data owner changed your role, your data or your access");
  if (running == 0) return;
  warnings.push_back("the queries of " + std::to_string(running) +
                     " ended connection(s) have not stopped yet. They can send nothing, but keep a CPU busy and their "
                     "role's keys in memory. `duckseal owner lock` ends them");
}

std::vector<std::string> Custodian::Narrow(const Restriction& restriction) {
  std::vector<std::string> affected;
  for (auto entry = users_.begin(); entry != users_.end();) {
    User& user = entry->second;
    const bool goes = HasAny(user.rights, restriction.denied);
    if (goes || Shorten(user, restriction.expires)) affected.push_back("user " + user.name);
    entry = goes ? users_.erase(entry) : std::next(entry);
  }
  for (const auto& [name, rights] : role_rights_) {
    if (HasAny(rights, restriction.denied) && suspended_.insert(name).second) affected.push_back("role " + name);
  }
  is_narrowed_ = is_narrowed_ || !affected.empty();
  return affected;
}

std::vector<std::string> Custodian::Restrict(const std::optional<Restriction>& restriction,
                                             std::optional<RecordUpdate> update) {
  std::vector<std::string> warnings;
  std::unique_lock lock(mutex_);
  if (update && update->replaced_digest == Hex(Sha256(notes_.record))) notes_.record = std::move(update->record);
  if (!restriction) return warnings;
  notes_.restrictions++;
  const std::vector<std::string> affected = Narrow(*restriction);
  if (affected.empty()) return warnings;
  DismissAfterChange(lock, warnings);
  lock.unlock();
  const audit::Fields record = {{"event", "restrict"}, {"affected", Join(affected, ", ")}};
  if (const auto problem = audit_.RecordWhenPossible(record)) warnings.push_back(NotRecorded(*problem));
  return warnings;
}

void Custodian::EndExpiredLocked() {
  const int64_t now = owners_clock_.Now();
  for (auto entry = users_.begin(); entry != users_.end();) {
    if (now < entry->second.expires) {
      ++entry;
      continue;
    }
    for (const Login* login : logins_) {
      if (login->certificate != entry->first) continue;
      login->connection.End({"57P01", "terminating connection because your access has expired"});
    }
    entry = users_.erase(entry);
  }
}

void Custodian::EndExpired() {
  const std::lock_guard lock(mutex_);
  EndExpiredLocked();
}

std::vector<std::string> Custodian::Lock(Cause cause, std::string id) {
  std::unique_lock lock(mutex_);
  const bool was_unlocked = std::exchange(state_, State::kLockedForGood) == State::kUnlocked;
  notes_.restrictions++;
  if (!id.empty()) notes_.lock = std::move(id);
  Dismiss(lock, cause == Cause::kLease ? "terminating connection because the data owner has not renewed the lease"
                                       : "terminating connection because the server is being locked");
  lock.unlock();
  if (!was_unlocked) return {};
  audit::Fields record = {{"event", "lock"}};
  if (cause == Cause::kLease) record["reason"] = "the lease lapsed";
  if (const auto problem = audit_.RecordWhenPossible(record)) return {NotRecorded(*problem)};
  return {};
}

}  // namespace duckseal::custody
