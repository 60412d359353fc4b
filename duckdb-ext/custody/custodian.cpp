#include "custody/custodian.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/text.hpp"
#include "custody/seating.hpp"

namespace duckseal::custody {
namespace {

/// Long enough for a connection to be told why it ends, by its own thread or else by the watchdog.
constexpr std::chrono::milliseconds kDismissalTime{1000};
/// The plan has threads for this many instances beside the roles' own.
constexpr size_t kMostRetired = 1;

Catalog ReadCatalog(const std::string& dataset, const KeySet& keys, const std::string& digest) try {
  HostFile file(dataset + "/" + kCatalogName, O_RDONLY);
  if (file.Size() > kLargestCatalog) throw Damaged("it is larger than 1 GiB");
  return Catalog::Open(file.ReadWhole(kLargestCatalog), keys, digest);
} catch (const Error& error) {
  throw Error(std::string("the server's copy of the catalog is not yours: ") + error.what());
}

std::string NotRecorded(const std::string& problem) {
  return "its audit record could not be written (" + problem + "). No query runs until it has been";
}

}  // namespace

template <class Condition>
size_t Custodian::Dismiss(std::unique_lock<std::mutex>& lock, const char* why, const Condition& must_go) {
  for (const Seat* seat : seats_) {
    if (must_go(seat)) seat->visitor.End({"57P01", why});
  }
  seat_vacated_.wait_for(lock, kDismissalTime, [&] { return std::none_of(seats_.begin(), seats_.end(), must_go); });
  return std::count_if(seats_.begin(), seats_.end(), must_go);
}

std::vector<std::string> Custodian::Unlock(Release release) {
  Policy& policy = release.policy;
  if (policy.roles.size() > capacity_.max_roles) {
    throw Error("the policy has " + std::to_string(policy.roles.size()) +
                " roles, and this deployment was planned for " + std::to_string(capacity_.max_roles) +
                ". Merge roles, or have the operator raise max_roles");
  }
  std::unique_lock one_at_a_time(unlock_mutex_);
  const Catalog catalog = ReadCatalog(capacity_.each_role.dataset_folder, release.keys, policy.catalog_digest);
  const Revisions next{catalog.id, {catalog.revision, catalog.digest}, {policy.revision, policy.digest}};
  Seen().RequireForward(next);
  Grants grants;
  for (const auto& [name, rights] : policy.roles) {
    roles::Grant grant(catalog, release.keys, name, rights, policy.resident);
    grant.compatibility = policy.compatibility;
    grants.emplace(name, std::move(grant));
  }

  std::vector<std::string> warnings;
  RecordUnlock(next, std::move(release.audit_key), warnings);
  const Grants all_grants = grants;
  if (const size_t running = Apply(next, std::move(policy.users), grants)) {
    warnings.push_back(
        "the queries of " + std::to_string(running) +
        " ended connection(s) have not stopped yet. They can send nothing, but keep a CPU busy and their "
        "role's keys in memory. `duckseal owner lock` ends them");
  }
  residence_.Expect(all_grants);
  one_at_a_time.unlock();
  OfferStores();

  std::vector<std::string> failures;
  for (auto& [name, grant] : grants) {
    try {
      Load(name, std::move(grant));
    } catch (const std::exception& error) {
      failures.push_back("role " + Quoted(name) + " is unavailable: " + error.what());
    }
  }
  {
    const std::lock_guard lock(mutex_);
    is_ready_ = std::any_of(roles_.begin(), roles_.end(), [](const auto& role) { return role.second.instance; });
  }
  if (!failures.empty()) throw Error("the server has the keys and the new policy, but " + Join(failures, "; "));
  return warnings;
}

void Custodian::RecordUnlock(const Revisions& next, SharedSecret audit_key, std::vector<std::string>& warnings) {
  std::unique_lock lock(mutex_);
  if (state_ == State::kLockedForGood) throw Error("the server is being locked. Try again");
  const bool is_first = state_ == State::kAwaitingOwner;
  lock.unlock();

  audit_.SetKey(std::move(audit_key));
  const audit::Fields record = {
      {"event", "unlock"}, {"catalog", next.dataset.digest}, {"policy", std::to_string(next.policy.number)}};
  if (is_first) {
    audit_.Record(record);
  } else if (const auto problem = audit_.RecordWhenPossible(record)) {  // It may be removing a user.
    warnings.push_back(NotRecorded(*problem));
  }
}

/// Puts the policy in force. Leaves in `grants` those that need a new instance, and returns how many dismissed
/// connections still have a query running.
size_t Custodian::Apply(const Revisions& next, Users users, Grants& grants) {
  std::map<std::string, Role> roles;
  for (const auto& [name, grant] : grants) roles[name].grant = grant.Digest();

  // A role that changes goes before its successor is built, since the plan has no memory for both. Ending an instance
  // takes time, so this outlives the lock below.
  std::vector<std::shared_ptr<roles::RoleInstance>> replaced;
  std::unique_lock lock(mutex_);
  if (state_ == State::kLockedForGood) throw Error("the server is being locked. Try again");
  for (const auto& [name, current] : roles_) {
    const auto successor = roles.find(name);
    if (successor != roles.end() && successor->second.grant == current.grant) {
      successor->second.instance = current.instance;
      grants.erase(name);
    } else if (current.instance) {
      replaced.push_back(current.instance);
      retired_.push_back(current.instance);
    }
  }
  roles_ = std::move(roles);
  users_ = std::move(users);
  seen_ = next;
  state_ = State::kUnlocked;
  const auto has_lost_access = [&](const Seat* seat) {
    const auto user = users_.find(seat->certificate);
    const auto role = roles_.find(seat->user.role);
    const bool is_same_user = user != users_.end() && user->second == seat->user;
    return !is_same_user || role == roles_.end() || role->second.grant != seat->grant;
  };
  return Dismiss(lock, "terminating connection because the data owner changed your role, your data or your access",
                 has_lost_access);
}

void Custodian::Load(const std::string& name, roles::Grant grant) {
  const std::string digest = grant.Digest();
  // A later unlock may have changed the role again.
  const auto is_wanted = [&] {
    const auto role = roles_.find(name);
    return role != roles_.end() && role->second.grant == digest && !role->second.instance;
  };
  const std::lock_guard one_at_a_time(load_mutex_);
  std::shared_ptr<roles::RoleInstance> instance;
  try {
    {
      const std::lock_guard lock(mutex_);
      if (!is_wanted()) return;
      const auto is_gone = [](const auto& retired) { return retired.expired(); };
      retired_.erase(std::remove_if(retired_.begin(), retired_.end(), is_gone), retired_.end());
      if (retired_.size() > kMostRetired) {
        throw Error("queries that have not stopped hold the threads that it needs. Unlock again, or lock first");
      }
    }
    instance = std::make_shared<roles::RoleInstance>(capacity_.each_role, std::move(grant));
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    if (is_wanted()) roles_.erase(name);  // So the next unlock tries again.
    throw;
  }
  residence_.Serve(name, instance);
  const std::lock_guard lock(mutex_);
  if (is_wanted()) roles_[name].instance = instance;
}

/// To the instances that an unlock has kept.
void Custodian::OfferStores() {
  const std::lock_guard one_at_a_time(load_mutex_);
  std::unique_lock lock(mutex_);
  const std::map<std::string, Role> roles = roles_;
  lock.unlock();
  for (const auto& [name, role] : roles) {
    if (role.instance) residence_.Serve(name, role.instance);
  }
}

std::vector<std::string> Custodian::Lock() {
  std::unique_lock lock(mutex_);
  const bool was_unlocked = std::exchange(state_, State::kLockedForGood) == State::kUnlocked;
  Dismiss(lock, "terminating connection because the server is being locked", [](const Seat*) { return true; });
  lock.unlock();
  if (!was_unlocked) return {};
  if (const auto problem = audit_.RecordWhenPossible({{"event", "lock"}})) return {NotRecorded(*problem)};
  return {};
}

Revisions Custodian::Seen() const {
  const std::lock_guard lock(mutex_);
  return seen_;
}

std::shared_ptr<const Seat> Custodian::Admit(Visitor& visitor, const std::string& certificate) {
  // Made before the lock is taken, since giving up a seat takes it too.
  const std::shared_ptr<Seat> seat(new Seat{visitor, certificate, {}, {}, nullptr, '\1' + RandomBytes(7)},
                                   [this](Seat* vacated) { Vacate(vacated); });
  const std::lock_guard lock(mutex_);
  if (state_ != State::kUnlocked) {
    throw SqlError("57P03", "the server is locked. Ask the data owner to run `duckseal owner unlock`");
  }
  const auto user = users_.find(certificate);
  if (user == users_.end()) {
    throw SqlError("28000", "your certificate is not in the policy. Ask the data owner to add you and unlock again");
  }
  const auto role = roles_.find(user->second.role);
  if (role == roles_.end() || !role->second.instance) {
    throw SqlError("57P03", "your role's data are not loaded. Try again in a moment, or ask the data owner");
  }
  std::vector<const User*> seated;
  seated.reserve(seats_.size());
  for (const Seat* other : seats_) seated.push_back(&other->user);
  RequireRoom(capacity_.max_connections, users_, seated, user->second);

  seat->user = user->second;
  seat->grant = role->second.grant;
  seat->instance = role->second.instance;
  seats_.insert(seat.get());
  return seat;
}

void Custodian::Vacate(Seat* seat) {
  const std::unique_ptr<Seat> owned(seat);
  owned->instance.reset();
  const std::lock_guard lock(mutex_);
  seats_.erase(seat);
  seat_vacated_.notify_all();
}

bool Custodian::Cancel(Bytes cancel_key) {
  const std::lock_guard lock(mutex_);
  const auto has_key = [&](const Seat* seat) { return Secret(cancel_key) == Secret(Bytes(seat->cancel_key)); };
  const auto seat = std::find_if(seats_.begin(), seats_.end(), has_key);
  if (seat != seats_.end()) (*seat)->visitor.CancelQuery();
  return seat != seats_.end();
}

void Custodian::RequireReady() const {
  const std::lock_guard lock(mutex_);
  if (state_ != State::kUnlocked || !is_ready_) throw SqlError("57P03", "the server is locked, or still loading");
}

}  // namespace duckseal::custody
