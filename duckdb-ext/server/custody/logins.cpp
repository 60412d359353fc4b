// How analysts are let in, and how their access ends. Ending it waits for no key, catalog, load or disk.

#include <algorithm>

#include "core/base/text.hpp"
#include "core/crypto/openssl.hpp"
#include "server/custody/connection_limits.hpp"
#include "server/custody/served_roles.hpp"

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

const User& ServedRoles::UserFor(const std::string& certificate, const std::string& role) const {
  if (const auto named = users_.find({certificate, role}); named != users_.end()) return named->second;
  std::vector<std::string> own_roles;
  for (auto each = users_.lower_bound({certificate, ""}); each != users_.end(); ++each) {
    if (each->first.first != certificate) break;
    // In PostgreSQL, these two name the role that one has logged in with.
    if (each->second.is_default && (role.empty() || role == "none" || role == each->second.name)) return each->second;
    own_roles.push_back(each->second.role);
  }
  if (own_roles.empty())
    throw SqlError("28000", "your certificate is not in the policy. Ask the data owner for access");
  throw SqlError("42501", (role.empty() ? "your first role is gone" : "you do not have the role " + Quoted(role)) +
                              ". Connect with one of yours: " + Join(own_roles, ", "));
}

std::shared_ptr<const Login> ServedRoles::LogIn(Interruptible& connection, const std::string& certificate,
                                                const std::string& role) {
  // Made before the lock is taken, since giving up a login takes it too.
  const std::shared_ptr<Login> login(
      new Login{connection, calls_, stores_, certificate, {}, nullptr, 0, nullptr, '\1' + RandomBytes(7)},
      [this](Login* vacated) { LogOut(vacated); });
  const std::lock_guard lock(mutex_);
  if (is_closed_) throw SqlError("57P03", "the server is locked. Try again in a moment");
  EndExpiredLocked();
  const User& user = UserFor(certificate, role);
  const auto found = roles_.find(user.role);
  if (found == roles_.end()) {
    throw SqlError("57P03", "your role could not be granted. Ask the data owner to run `duckseal owner check`");
  }
  if (!found->second.database || found->second.is_suspended || !found->second.supervision->IsInForce()) {
    throw SqlError("57P03", "your role's data are not loaded. Try again in a moment, or ask the data owner");
  }
  std::vector<const User*> logged_in;
  logged_in.reserve(logins_.size());
  for (const Login* other : logins_) logged_in.push_back(&other->user);
  RequireRoom(capacity_.max_connections, users_, logged_in, user);

  login->user = user;
  login->supervision = found->second.supervision;
  login->lineage = found->second.lineage;
  login->database = found->second.database;
  logins_.insert(login.get());
  return login;
}

void ServedRoles::LogOut(Login* login) {
  const std::unique_ptr<Login> owned(login);
  owned->database.reset();
  const std::lock_guard lock(mutex_);
  logins_.erase(login);
  logged_out_.notify_all();
}

bool ServedRoles::Cancel(Bytes cancel_key) {
  const std::lock_guard lock(mutex_);
  const auto has_key = [&](const Login* login) { return Secret(cancel_key) == Secret(Bytes(login->cancel_key)); };
  const auto login = std::find_if(logins_.begin(), logins_.end(), has_key);
  if (login != logins_.end()) (*login)->connection.CancelQuery();
  return login != logins_.end();
}

std::optional<User> ServedRoles::CancelById(int32_t id) {
  const std::lock_guard lock(mutex_);
  const auto has_id = [&](const Login* login) { return LoadBigEndian<int32_t>(login->cancel_key) == id; };
  const auto login = std::find_if(logins_.begin(), logins_.end(), has_id);
  if (login == logins_.end()) return std::nullopt;
  (*login)->connection.CancelQuery();
  return (*login)->user;
}

bool ServedRoles::HasLostAccess(const Login& login) const {
  if (is_closed_ || !login.supervision->IsInForce()) return true;
  const auto user = users_.find({login.certificate, login.user.role});
  const auto role = roles_.find(login.user.role);
  if (user == users_.end() || role == roles_.end()) return true;
  return !(user->second == login.user) || role->second.lineage != login.lineage || role->second.is_suspended;
}

size_t ServedRoles::Dismiss(const char* why) {
  std::unique_lock lock(mutex_);
  const auto must_go = [&](const Login* login) { return HasLostAccess(*login); };
  for (const Login* login : logins_) {
    if (must_go(login)) login->connection.End({"57P01", why});
  }
  logged_out_.wait_for(lock, kDismissalTime, [&] { return std::none_of(logins_.begin(), logins_.end(), must_go); });
  return std::count_if(logins_.begin(), logins_.end(), must_go);
}

std::vector<std::string> ServedRoles::NarrowLocked(const Restriction& restriction) {
  std::vector<std::string> affected;
  for (auto entry = users_.begin(); entry != users_.end();) {
    User& user = entry->second;
    const bool goes = HasAny(user.rights, restriction.denied);
    if (goes || Shorten(user, restriction.expires)) affected.push_back("user " + user.name);
    entry = goes ? users_.erase(entry) : std::next(entry);
  }
  affected.erase(std::unique(affected.begin(), affected.end()), affected.end());
  for (auto& [name, role] : roles_) {
    if (!HasAny(role.rights, restriction.denied) || std::exchange(role.is_suspended, true)) continue;
    affected.push_back("role " + name);
  }
  return affected;
}

std::vector<std::string> ServedRoles::Narrow(const Restriction& restriction) {
  const std::lock_guard lock(mutex_);
  return NarrowLocked(restriction);
}

void ServedRoles::Close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
}

void ServedRoles::EndExpiredLocked() {
  const int64_t now = clock_.Now();
  for (auto entry = users_.begin(); entry != users_.end();) {
    if (now < entry->second.expires) {
      ++entry;
      continue;
    }
    for (const Login* login : logins_) {
      if (login->certificate != entry->first.first) continue;
      login->connection.End({"57P01", "terminating connection because your access has expired"});
    }
    entry = users_.erase(entry);
  }
}

void ServedRoles::EndExpired() {
  const std::lock_guard lock(mutex_);
  EndExpiredLocked();
  for (const Login* login : logins_) {
    if (!login->supervision->IsInForce()) login->connection.End({"57P01", kAgreementEnded});
  }
}

}  // namespace duckseal::custody
