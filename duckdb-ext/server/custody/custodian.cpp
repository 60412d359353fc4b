#include "server/custody/custodian.hpp"

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"
#include "core/dataset/stored_files.hpp"

namespace duckseal::custody {
namespace {

std::string ReadCatalog(const std::string& dataset) try {
  return ReadStoredCatalog(dataset);
} catch (const Error& error) {
  throw Error(std::string("the server cannot read its copy of the catalog: ") + error.what());
}

Catalog OpenCatalog(Bytes stored, const UnlockRequest& unlock) try {
  if (Hex(Sha256(stored)) != unlock.policy.catalog_digest) {
    throw Error(
        "if you have changed the dataset, `duckseal push` it to the host first. If not, the host's folder was rolled "
        "back or replaced");
  }
  return Catalog::Open(stored, unlock.keys, unlock.policy.catalog_digest);
} catch (const Error& error) {
  throw Error(std::string("the server's copy of the catalog is not the one that you have: ") + error.what());
}

/// The names in an agreement mean whom its file says, whatever the operator has called the parties.
void RequireParties(const Agreement& agreement, const PartyList& all_parties, const std::string& own) {
  for (const auto& [name, party] : agreement.parties) {
    const auto listed = all_parties.find(name);
    if (listed != all_parties.end() && listed->second == party.certificate) continue;
    throw Error("this deployment has no party " + Quoted(name) + " with the certificate that the agreement names");
  }
  if (own.empty() || agreement.parties.count(own) == 0) throw Error("you are no party to that agreement");
}

}  // namespace

Custodian::Custodian(std::string party, PartyList all_parties, Capacity capacity, roles::RecentEngines& engines,
                     audit::AuditLog& audit, Revisions seen, OwnersNotes notes)
    : all_parties_(std::move(all_parties)),
      dataset_folder_(capacity.resources.dataset_folder),
      audit_(audit),
      supervisor_{std::move(party), &lease_, &permits_, &audit},
      supervision_(std::make_shared<Supervision>(supervisor_)),
      agreed_files_(capacity.resources, engines),
      roles_(std::move(capacity), engines),
      seen_(std::move(seen)),
      notes_(std::move(notes)) {}

/// An unlock that was prepared before a restriction or a lock must not undo it.
void Custodian::RequireNotOvertaken(const Policy& policy) const {
  if (state_ == State::kLockedForGood || state_ == State::kHandedOver) {
    throw Error("the server is being locked. Try again");
  }
  if (policy.after_restrictions != notes_.restrictions) {
    throw SqlError("40001", "something was taken away while this unlock was under way. Try again");
  }
}

std::vector<std::string> Custodian::Unlock(const UnlockRequest& unlock, const std::string& by) {
  const std::lock_guard one_at_a_time(unlock_mutex_);
  return Accept(unlock, ReadCatalog(dataset_folder_), {{"event", "unlock"}, {"by", by}});
}

void Custodian::Resume(UnlockRequest unlock, const CarriedRelease& carried) {
  const std::lock_guard one_at_a_time(unlock_mutex_);
  lease_.Renew({"", carried.at, 0}, carried.lease);
  unlock.policy.clock = OwnersClock(carried.owners_time, carried.at);
  unlock.policy.restriction = carried.restriction;
  unlock.policy.after_restrictions = Notes().restrictions;
  Accept(unlock, carried.stored_catalog, {{"event", "resume"}, {"reason", "another party has locked the server"}});
}

Admission Custodian::AdmissionOf(const Policy& policy, const roles::Grant::Whole& whole, Release& release) const {
  Admission admission{{}, policy.users, policy.clock, policy.restriction, policy.awaits_files};
  for (const PolicyRole& role : policy.roles) {
    try {
      auto grant = std::make_shared<roles::Grant>(whole, role.name, role.rights);
      admission.roles[role.name] = {std::move(grant), supervision_, role.right_ids};
    } catch (const Error& error) {
      release.left_out.push_back({role.name, "", error.what()});
    }
  }
  release.has_roles = !admission.roles.empty();
  return admission;
}

roles::Access Custodian::AddApprovals(const UnlockRequest& unlock, const Catalog& catalog, Release& release) const {
  const Approval::Source source{Party(),     dataset_folder_,      catalog,
                                unlock.keys, unlock.pseudonym_key, unlock.store_secret};
  roles::Access agreed;
  for (const PolicyApproval& approved : unlock.policy.approvals) {
    try {
      RequireParties(approved.agreement, all_parties_, Party());
      auto approval = std::make_shared<const Approval>(approved, source);
      release.approvals[approved.agreement.id] = std::move(approval);
      const auto& tables = approved.agreement.parties.at(Party()).tables;
      agreed.tables.insert(tables.begin(), tables.end());
      agreed.keys.insert(approved.keys.begin(), approved.keys.end());
    } catch (const Error& error) {
      release.left_out.push_back({approved.agreement.id, "", error.what()});
    }
  }
  return agreed;
}

std::vector<std::string> Custodian::Accept(const UnlockRequest& unlock, std::string stored_catalog,
                                           audit::Fields record) {
  const Policy& policy = unlock.policy;
  const Catalog catalog = OpenCatalog(stored_catalog, unlock);
  DropCachedBeforePurge(dataset_folder_, catalog);
  const Revisions next{catalog.id, {catalog.revision, catalog.digest}, {policy.revision, policy.digest}};
  const stores::StoreKeys store_keys(unlock.store_secret);
  const roles::Grant::Whole whole{catalog, unlock.keys, unlock.pseudonym_key, store_keys, policy.resident};

  Release release;
  release.clock = policy.clock;
  release.outline = OutlineOf(policy);
  release.renamed_columns = policy.renamed_columns;
  release.staff = policy.staff;
  Admission admission = AdmissionOf(policy, whole, release);
  const roles::Rights agreed{AddApprovals(unlock, catalog, release), {}, {}};
  auto agreed_tables =
      agreed.own.tables.empty() ? nullptr : std::make_shared<roles::Grant>(whole, "agreements", agreed);
  if (all_parties_.size() > 1) {
    release.request = Secret(unlock.body);
    release.stored_catalog = std::move(stored_catalog);
  }

  std::vector<std::string> warnings;
  RecordUnlock(next, unlock, release, std::move(record), warnings);
  ServedRoles::Replacement replacement;
  std::vector<audit::Fields> commands;
  {
    const std::lock_guard lock(mutex_);
    RequireNotOvertaken(policy);
    replacement = roles_.Replace(std::move(admission));
    release_ = std::move(release);
    release_.is_narrowed = !NarrowRelease(policy.restriction).empty() || replacement.is_narrowed;
    seen_ = next;
    notes_.lock.clear();
    commands.swap(notes_.unlogged_commands);
    state_ = State::kUnlocked;
  }
  for (const audit::Fields& command : commands) audit_.RecordWhenPossible(command);
  DismissAfterChange(warnings);
  replacement.ended.clear();
  roles_.ExpectStores(&whole);
  agreed_files_.Expect(std::move(agreed_tables));
  return warnings;
}

void Custodian::Load() {
  const std::vector<std::string> failures = roles_.Load();
  agreed_files_.Check();
  if (!failures.empty()) throw Error("the server has the keys and the new policy, but " + Join(failures, "; "));
}

void Custodian::RecordUnlock(const Revisions& next, const UnlockRequest& unlock, const Release& release,
                             audit::Fields record, std::vector<std::string>& warnings) {
  std::unique_lock lock(mutex_);
  RequireNotOvertaken(unlock.policy);
  seen_.RequireForward(next);
  const bool is_first = state_ == State::kAwaitingOwner;
  // It only has the server try its faults again.
  if (!is_first && next.HasNumbersOf(seen_) && !release_.is_narrowed) return;
  if (record.count("by") > 0) {
    // The first one starts from nothing, so its reader has to compare it with the logs before.
    record[is_first ? "whole_outline" : "outline"] = audit::AsField(Changes(release_.outline, release.outline));
    if (release.renamed_columns != release_.renamed_columns) record["renamed_columns"] = release.renamed_columns;
  }
  lock.unlock();

  audit_.SetKey(unlock.audit_key);
  record.insert({{"catalog", next.dataset.digest}, {"policy", std::to_string(next.policy.number)}});
  if (is_first) {
    audit_.Record(record);
  } else if (const auto problem = audit_.RecordWhenPossible(record)) {  // It may be removing a user.
    warnings.push_back(NotRecorded(*problem));
  }
  if (unlock.policy.auditors_keys.empty()) return;
  if (const auto problem = audit_.LeaveForAuditors(unlock.policy.auditors_keys)) {
    warnings.push_back("your auditors cannot read its log yet (" + *problem + ")");
  }
}

std::map<std::string, std::shared_ptr<const Approval>> Custodian::ItsApprovals() const {
  const std::lock_guard lock(mutex_);
  if (state_ != State::kUnlocked) return {};
  return release_.approvals;
}

bool Custodian::Approves(const std::string& id, const std::string& digest) const {
  const std::lock_guard lock(mutex_);
  const auto found = release_.approvals.find(id);
  if (state_ != State::kUnlocked || found == release_.approvals.end()) return false;
  const Agreement& agreement = found->second->agreement;
  return agreement.digest == digest && release_.clock.Now() < agreement.expires && !lease_.HasLapsed();
}

OwnersNotes Custodian::Notes() const {
  const std::lock_guard lock(mutex_);
  return notes_;
}

Revisions Custodian::Seen() const {
  const std::lock_guard lock(mutex_);
  return seen_;
}

Health Custodian::Report() {
  Health health;
  health.party = Party();
  health.audit = audit_.CatchUp();
  health.lease = lease_.Left();
  health.statements = lease_.Spent();
  const std::lock_guard lock(mutex_);
  if (state_ == State::kUnlocked) health.state = IsReadyLocked() ? "ready" : "loading";
  health.seen = seen_;
  health.is_narrowed = release_.is_narrowed;
  health.restrictions = notes_.restrictions;
  health.lock = notes_.lock;
  health.record_digest = Hex(Sha256(notes_.record));
  health.run = notes_.run;
  health.faults = release_.left_out;
  roles_.Report(health);
  agreed_files_.Report(health);
  health.is_whole = health.is_whole && state_ != State::kAwaitingOwner;
  return health;
}

std::string Custodian::StoredCatalogDigest() const { return Hex(Sha256(ReadCatalog(dataset_folder_))); }

std::shared_ptr<const Login> Custodian::LogIn(Interruptible& connection, const std::string& certificate,
                                              const std::string& role) {
  if (const std::lock_guard lock(mutex_); state_ != State::kUnlocked) {
    throw SqlError("57P03", "the server is locked. Try again in a moment, or ask the data owner to unlock it");
  }
  return roles_.LogIn(connection, certificate, role);
}

bool Custodian::Cancel(int32_t id, const std::string& by) {
  const std::optional<User> user = roles_.CancelById(id);
  if (user) audit_.RecordWhenPossible({{"event", "cancel"}, {"user", user->name}, {"role", user->role}, {"by", by}});
  return user.has_value();
}

bool Custodian::IsReadyLocked() const {
  return state_ == State::kUnlocked && (release_.has_roles ? roles_.IsReady() : !release_.approvals.empty());
}

bool Custodian::IsReady() const {
  const std::lock_guard lock(mutex_);
  return IsReadyLocked();
}

}  // namespace duckseal::custody
