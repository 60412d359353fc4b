#include "custody/custodian.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "crypto/encoding.hpp"
#include "crypto/openssl.hpp"
#include "custody/seating.hpp"
#include "dataset/stored_files.hpp"
#include "gateway/reply.hpp"

namespace duckseal::custody {
namespace {

/// Long enough for a connection to be told why it ends, by its own thread or else by the watchdog.
constexpr std::chrono::milliseconds kDismissalTime{1000};

Catalog ReadCatalog(const std::string& dataset, const KeySet& keys, const std::string& digest) try {
  return Catalog::Open(ReadStoredCatalog(dataset), keys, digest);
} catch (const gateway::Failure& error) {
  throw Error(std::string("the server cannot read its copy of the catalog: ") + error.what());
} catch (const Error& error) {
  throw Error(std::string("the server's copy of the catalog is not yours: ") + error.what());
}

std::string NotRecorded(const std::string& problem) {
  return "its audit record could not be written (" + problem + "). No query runs until it has been";
}

}  // namespace

Custodian::Custodian(const Capacity& capacity, audit::AuditLog& audit, Revisions seen)
    : capacity_(capacity),
      audit_(audit),
      residence_(capacity.each_role),
      views_(residence_.ItsKeeper(), [this] { NoteReadiness(); }),
      calls_(residence_.ItsKeeper().Place().LimitedTo(capacity_.each_role.spill_limit), audit),
      seen_(std::move(seen)) {}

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
  if (policy.CountsCalls() && !lease_.Left()) throw Error("a policy with max_calls needs `duckseal owner serve`");
  std::unique_lock one_at_a_time(unlock_mutex_);
  const Catalog catalog = ReadCatalog(capacity_.each_role.dataset_folder, release.keys, policy.catalog_digest);
  const Revisions next{catalog.id, {catalog.revision, catalog.digest}, {policy.revision, policy.digest}};
  Seen().RequireForward(next);
  Grants grants;
  const roles::Grant::Whole whole{catalog, release.keys, release.pseudonym_key, policy.resident, policy.compatibility};
  for (const auto& [name, rights] : policy.roles) grants[name] = std::make_shared<roles::Grant>(whole, name, rights);

  std::vector<std::string> warnings;
  RecordUnlock(next, std::move(release.audit_key), warnings);
  if (const size_t running = Apply(next, std::move(policy.users), grants)) {
    warnings.push_back(
        "the queries of " + std::to_string(running) +
        " ended connection(s) have not stopped yet. They can send nothing, but keep a CPU busy and their "
        "role's keys in memory. `duckseal owner lock` ends them");
  }
  residence_.Expect(grants);
  views_.Expect(grants);
  one_at_a_time.unlock();

  std::vector<std::string> failures;
  for (const auto& [name, grant] : grants) {
    try {
      Refresh(name);
    } catch (const std::exception& error) {
      failures.push_back("role " + Quoted(name) + " " + error.what());
    }
  }
  NoteReadiness();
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

/// Puts the policy in force. A grant that is the same as its role's is replaced by that one. Returns how many dismissed
/// connections still have a query running.
size_t Custodian::Apply(const Revisions& next, Users users, Grants& grants) {
  std::map<std::string, Role> roles;
  for (const auto& [name, grant] : grants) roles[name] = {grant, grant->Digest(), 0, 0, nullptr, 0, 0};

  // A role that loses anything goes before its successor is built, since the plan has no memory for both. Ending an
  // instance takes time, so this outlives the lock below.
  std::vector<std::shared_ptr<roles::RoleInstance>> replaced;
  std::unique_lock lock(mutex_);
  if (state_ == State::kLockedForGood) throw Error("the server is being locked. Try again");
  for (auto& role : roles) role.second.lineage = role.second.number = ++last_number_;
  for (const auto& [name, current] : roles_) {
    const auto successor = roles.find(name);
    const bool stays = successor != roles.end();
    if (stays && successor->second.digest == current.digest) {
      successor->second = current;
      grants[name] = current.grant;
    } else if (stays && successor->second.grant->Continues(*current.grant)) {
      successor->second.lineage = current.lineage;
      successor->second.instance = current.instance;
      successor->second.served_number = current.served_number;
      successor->second.served_revision = current.served_revision;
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
    return !is_same_user || role == roles_.end() || role->second.lineage != seat->lineage;
  };
  return Dismiss(lock, "terminating connection because the data owner changed your role, your data or your access",
                 has_lost_access);
}

std::vector<std::string> Custodian::Lock(Cause cause) {
  std::unique_lock lock(mutex_);
  const bool was_unlocked = std::exchange(state_, State::kLockedForGood) == State::kUnlocked;
  const char* why = cause == Cause::kLease ? "terminating connection because the data owner has not renewed the lease"
                                           : "terminating connection because the server is being locked";
  Dismiss(lock, why, [](const Seat*) { return true; });
  lock.unlock();
  if (!was_unlocked) return {};
  audit::Fields record = {{"event", "lock"}};
  if (cause == Cause::kLease) record["reason"] = "the lease lapsed";
  if (const auto problem = audit_.RecordWhenPossible(record)) return {NotRecorded(*problem)};
  return {};
}

Revisions Custodian::Seen() const {
  const std::lock_guard lock(mutex_);
  return seen_;
}

Health Custodian::Report() {
  Health health;
  health.audit = audit_.CatchUp();
  health.lease = lease_.Left();
  health.statements = lease_.Spent();
  health.views = views_.Status();
  const std::lock_guard lock(mutex_);
  if (state_ == State::kUnlocked) health.state = is_ready_ ? "ready" : "loading";
  health.seen = seen_;
  const auto is_served = [](const auto& role) { return role.second.served_number == role.second.number; };
  health.is_whole = state_ != State::kAwaitingOwner && std::all_of(roles_.begin(), roles_.end(), is_served);
  health.connections = seats_.size();
  for (const auto& [name, role] : roles_) {
    if (!role.instance) continue;
    health.bytes_decrypted += role.instance->BytesDecrypted();
    health.reached = std::min(role.served_revision, health.reached.value_or(role.served_revision));
  }
  return health;
}

std::string Custodian::StoredCatalogDigest() const try {
  return Hex(Sha256(ReadStoredCatalog(capacity_.each_role.dataset_folder)));
} catch (const Error& error) {
  throw Error(std::string("the server cannot read its copy of the catalog: ") + error.what());
}

std::shared_ptr<const Seat> Custodian::Admit(Visitor& visitor, const std::string& certificate) {
  // Made before the lock is taken, since giving up a seat takes it too.
  const std::shared_ptr<Seat> seat(
      new Seat{visitor, lease_, calls_, certificate, {}, 0, nullptr, '\1' + RandomBytes(7)},
      [this](Seat* vacated) { Vacate(vacated); });
  const std::lock_guard lock(mutex_);
  if (state_ != State::kUnlocked) {
    throw SqlError("57P03", "the server is locked. Try again in a moment, or ask the data owner to unlock it");
  }
  const auto user = users_.find(certificate);
  if (user == users_.end()) {
    throw SqlError("28000", "your certificate is not in the policy. Ask the data owner for access");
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
  seat->lineage = role->second.lineage;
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

bool Custodian::CancelByOwner(int32_t id) {
  std::unique_lock lock(mutex_);
  const auto has_id = [&](const Seat* seat) { return LoadBigEndian<int32_t>(seat->cancel_key) == id; };
  const auto seat = std::find_if(seats_.begin(), seats_.end(), has_id);
  if (seat == seats_.end()) return false;
  (*seat)->visitor.CancelQuery();
  const audit::Fields record = {{"event", "cancel"}, {"user", (*seat)->user.name}, {"role", (*seat)->user.role}};
  lock.unlock();
  audit_.RecordWhenPossible(record);
  return true;
}

void Custodian::RequireReady() const {
  const std::lock_guard lock(mutex_);
  if (state_ != State::kUnlocked || !is_ready_) throw SqlError("57P03", "the server is locked, or still loading");
}

}  // namespace duckseal::custody
