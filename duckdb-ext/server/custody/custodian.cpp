#include "server/custody/custodian.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"
#include "core/dataset/stored_files.hpp"
#include "core/gateway/reply.hpp"
#include "server/custody/connection_limits.hpp"

namespace duckseal::custody {
namespace {

Catalog ReadCatalog(const std::string& dataset, const KeySet& keys, const std::string& digest) try {
  Catalog catalog = Catalog::Open(ReadStoredCatalog(dataset), keys, digest);
  DropCachedBeforePurge(dataset, catalog);
  return catalog;
} catch (const gateway::Failure& error) {
  throw Error(std::string("the server cannot read its copy of the catalog: ") + error.what());
} catch (const Error& error) {
  throw Error(std::string("the server's copy of the catalog is not yours: ") + error.what());
}

roles::Grants GrantsOf(const Policy& policy, const roles::Grant::Whole& whole, std::vector<Fault>& left_out) {
  roles::Grants grants;
  for (const PolicyRole& role : policy.roles) {
    try {
      auto grant = std::make_shared<roles::Grant>(whole, role.name, role.rights);
      grants[role.name] = std::move(grant);
    } catch (const Error& error) {
      left_out.push_back({role.name, "", error.what()});
    }
  }
  return grants;
}

}  // namespace

Custodian::Custodian(const Capacity& capacity, audit::AuditLog& audit, Revisions seen, OwnersNotes notes)
    : capacity_(capacity),
      audit_(audit),
      engines_(capacity.resources.machine->ItsSize().roles),
      stores_(
          capacity.resources, [this] { NoteReadiness(); }, [this] { RefreshAfterDamage(); }),
      calls_(stores_.ResourcesOfEachCall(), audit),
      seen_(std::move(seen)),
      notes_(std::move(notes)) {}

/// An unlock that was prepared before a restriction or a lock must not undo it. The caller holds `mutex_`.
void Custodian::RequireNotOvertaken(const Policy& policy) const {
  if (state_ == State::kLockedForGood) throw Error("the server is being locked. Try again");
  if (policy.after_restrictions != notes_.restrictions) {
    throw SqlError("40001", "something was taken away while this unlock was under way. Try again");
  }
}

std::vector<std::string> Custodian::Unlock(UnlockRequest unlock) {  // NOLINT(performance-unnecessary-value-param)
  const Policy& policy = unlock.policy;
  std::unique_lock one_at_a_time(unlock_mutex_);
  const Catalog catalog = ReadCatalog(capacity_.resources.dataset_folder, unlock.keys, policy.catalog_digest);
  const Revisions next{catalog.id, {catalog.revision, catalog.digest}, {policy.revision, policy.digest}};
  std::vector<Fault> left_out;
  const stores::StoreKeys store_keys(unlock.store_secret);
  const roles::Grant::Whole whole{catalog, unlock.keys, unlock.pseudonym_key, store_keys, policy.resident};
  roles::Grants grants = GrantsOf(policy, whole, left_out);

  std::vector<std::string> warnings;
  RecordUnlock(next, unlock, warnings);
  awaits_files_ = policy.awaits_files;
  Apply(next, policy, grants, std::move(left_out), warnings);
  capacity_.resources.machine->ExpectRoles(grants.size());
  stores_.Expect(grants, whole);
  one_at_a_time.unlock();

  std::vector<std::string> failures;
  for (const auto& [name, grant] : grants) {
    try {
      Refresh(name);
    } catch (const std::exception& error) {
      failures.push_back("role " + Quoted(name) + " " + error.what());
    }
  }
  // Only now, so that a role which can move on at once is never without its tables.
  for (const auto& role : grants) WithdrawPurged(role.first);
  NoteReadiness();
  if (!failures.empty()) throw Error("the server has the keys and the new policy, but " + Join(failures, "; "));
  return warnings;
}

void Custodian::RecordUnlock(const Revisions& next, const UnlockRequest& unlock, std::vector<std::string>& warnings) {
  std::unique_lock lock(mutex_);
  RequireNotOvertaken(unlock.policy);
  seen_.RequireForward(next);
  const bool is_first = state_ == State::kAwaitingOwner;
  if (!is_first && next.HasNumbersOf(seen_) && !is_narrowed_) return;  // It only has the server try its faults again.
  lock.unlock();

  audit_.SetKey(unlock.audit_key);
  const audit::Fields record = {
      {"event", "unlock"}, {"catalog", next.dataset.digest}, {"policy", std::to_string(next.policy.number)}};
  if (is_first) {
    audit_.Record(record);
  } else if (const auto problem = audit_.RecordWhenPossible(record)) {  // It may be removing a user.
    warnings.push_back(NotRecorded(*problem));
  }
}

/// Puts the policy in force. A grant that is the same as its role's is replaced by that one.
void Custodian::Apply(const Revisions& next, const Policy& policy, roles::Grants& grants, std::vector<Fault> left_out,
                      std::vector<std::string>& warnings) {
  Users users = policy.users;
  std::map<std::string, std::set<RightId>> role_rights;
  for (const PolicyRole& role : policy.roles) role_rights[role.name] = role.right_ids;
  std::map<std::string, Role> roles;
  for (const auto& [name, grant] : grants) roles[name] = {grant, grant->Digest(), 0, 0, nullptr, 0, 0, 0};

  // A role that loses anything goes before its successor is built, since the plan has no memory for both. Ending an
  // database takes time, so this outlives the lock below.
  std::vector<std::shared_ptr<roles::RoleDatabase>> replaced;
  std::unique_lock lock(mutex_);
  RequireNotOvertaken(policy);
  for (auto& role : roles) role.second.lineage = role.second.number = ++last_number_;
  for (const auto& [name, current] : roles_) {
    const auto successor = roles.find(name);
    const bool stays = successor != roles.end();
    if (stays && successor->second.digest == current.digest) {
      successor->second = current;
      grants[name] = current.grant;
    } else if (stays && successor->second.grant->Continues(*current.grant)) {
      successor->second.lineage = current.lineage;
      successor->second.database = current.database;
      successor->second.served_number = current.served_number;
      successor->second.served_revision = current.served_revision;
      const bool has_new_purge = successor->second.grant->ItsPurges() != current.grant->ItsPurges();
      successor->second.purged_number = has_new_purge ? successor->second.number : current.purged_number;
    } else if (current.database) {
      replaced.push_back(current.database);
    }
  }
  roles_ = std::move(roles);
  users_ = std::move(users);
  role_rights_ = std::move(role_rights);
  left_out_ = std::move(left_out);
  owners_clock_ = policy.clock;
  suspended_.clear();
  is_narrowed_ = false;
  Narrow(policy.restriction);
  seen_ = next;
  notes_.lock.clear();
  state_ = State::kUnlocked;
  DismissAfterChange(lock, warnings);
}

OwnersNotes Custodian::Notes() const {
  const std::lock_guard lock(mutex_);
  return notes_;
}

std::map<std::string, std::string> Custodian::UserNames() const {
  std::map<std::string, std::string> names;
  const std::lock_guard lock(mutex_);
  for (const auto& [certificate, user] : users_) names[certificate] = user.name;
  return names;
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
  health.views = stores_.StatusOfViews();
  const std::lock_guard lock(mutex_);
  if (state_ == State::kUnlocked) health.state = is_ready_ ? "ready" : "loading";
  health.seen = seen_;
  health.is_narrowed = is_narrowed_;
  health.restrictions = notes_.restrictions;
  health.lock = notes_.lock;
  health.record_digest = Hex(Sha256(notes_.record));
  health.run = notes_.run;
  health.faults.insert(health.faults.end(), left_out_.begin(), left_out_.end());
  const auto is_served = [](const auto& role) { return role.second.served_number == role.second.number; };
  health.is_whole = state_ != State::kAwaitingOwner && std::all_of(roles_.begin(), roles_.end(), is_served);
  health.connections = logins_.size();
  for (const auto& [name, role] : roles_) {
    if (!role.database) continue;
    health.bytes_decrypted += role.database->BytesDecrypted();
    for (const auto& [part, problem] : role.database->Faults()) health.faults.push_back({name, part, problem});
    health.reached = std::min(role.served_revision, health.reached.value_or(role.served_revision));
  }
  return health;
}

std::string Custodian::StoredCatalogDigest() const try {
  return Hex(Sha256(ReadStoredCatalog(capacity_.resources.dataset_folder)));
} catch (const Error& error) {
  throw Error(std::string("the server cannot read its copy of the catalog: ") + error.what());
}

std::shared_ptr<const Login> Custodian::LogIn(Interruptible& connection, const std::string& certificate) {
  // Made before the lock is taken, since giving up a login takes it too.
  const std::shared_ptr<Login> login(
      new Login{connection, lease_, calls_, stores_, certificate, {}, 0, nullptr, '\1' + RandomBytes(7)},
      [this](Login* vacated) { LogOut(vacated); });
  const std::lock_guard lock(mutex_);
  if (state_ != State::kUnlocked) {
    throw SqlError("57P03", "the server is locked. Try again in a moment, or ask the data owner to unlock it");
  }
  EndExpiredLocked();
  const auto user = users_.find(certificate);
  if (user == users_.end()) {
    throw SqlError("28000", "your certificate is not in the policy. Ask the data owner for access");
  }
  const auto role = roles_.find(user->second.role);
  if (role == roles_.end()) {
    throw SqlError("57P03", "your role could not be granted. Ask the data owner to run `duckseal owner check`");
  }
  if (!role->second.database || suspended_.count(role->first) > 0) {
    throw SqlError("57P03", "your role's data are not loaded. Try again in a moment, or ask the data owner");
  }
  std::vector<const User*> logged_in;
  logged_in.reserve(logins_.size());
  for (const Login* other : logins_) logged_in.push_back(&other->user);
  RequireRoom(capacity_.max_connections, users_, logged_in, user->second);

  login->user = user->second;
  login->lineage = role->second.lineage;
  login->database = role->second.database;
  logins_.insert(login.get());
  return login;
}

void Custodian::LogOut(Login* login) {
  const std::unique_ptr<Login> owned(login);
  owned->database.reset();
  const std::lock_guard lock(mutex_);
  logins_.erase(login);
  logged_out_.notify_all();
}

bool Custodian::Cancel(Bytes cancel_key) {
  const std::lock_guard lock(mutex_);
  const auto has_key = [&](const Login* login) { return Secret(cancel_key) == Secret(Bytes(login->cancel_key)); };
  const auto login = std::find_if(logins_.begin(), logins_.end(), has_key);
  if (login != logins_.end()) (*login)->connection.CancelQuery();
  return login != logins_.end();
}

bool Custodian::CancelByOwner(int32_t id) {
  std::unique_lock lock(mutex_);
  const auto has_id = [&](const Login* login) { return LoadBigEndian<int32_t>(login->cancel_key) == id; };
  const auto login = std::find_if(logins_.begin(), logins_.end(), has_id);
  if (login == logins_.end()) return false;
  (*login)->connection.CancelQuery();
  const audit::Fields record = {{"event", "cancel"}, {"user", (*login)->user.name}, {"role", (*login)->user.role}};
  lock.unlock();
  audit_.RecordWhenPossible(record);
  return true;
}

void Custodian::RequireReady() const {
  const std::lock_guard lock(mutex_);
  if (state_ != State::kUnlocked || !is_ready_) throw SqlError("57P03", "the server is locked, or still loading");
}

}  // namespace duckseal::custody
