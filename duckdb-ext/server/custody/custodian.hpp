#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/custody/agreed_files.hpp"
#include "server/custody/release.hpp"
#include "server/custody/served_roles.hpp"

namespace duckseal::custody {

/// The SHA-256 of each party's certificate, by its name. A server with one owner has one, without a name.
using PartyList = std::map<std::string, std::string>;

/// Holds what one party has released, and lets that party's analysts in under its policy.
///
/// Where a function takes `by`, that is who asks, for the audit log. Those that return texts return warnings for them.
class Custodian {
 public:
  Custodian(std::string party, PartyList all_parties, Capacity capacity, roles::RecentEngines& engines,
            audit::AuditLog& audit, Revisions seen, OwnersNotes notes);

  /// Analysts who lose anything are disconnected. A role that cannot be granted is left out. `Load` has to follow.
  std::vector<std::string> Unlock(const UnlockRequest& unlock, const std::string& by);
  /// The same with what an earlier program had been given. `unlock` is parsed from its request.
  void Resume(UnlockRequest unlock, const CarriedRelease& carried);
  /// Throws if a role could not be brought to its grant. Views and resident tables load afterwards.
  void Load();

  /// The restriction holds even if the update comes too late to be kept.
  std::vector<std::string> Restrict(const std::optional<Restriction>& restriction, std::optional<RecordUpdate> update,
                                    const std::string& by);
  /// Logs what `by` says that they have done, since another may be the first to put that in force. A locked server
  /// logs it after the next unlock.
  std::vector<std::string> LogCommand(const std::string& command, const std::string& by);
  /// Ends every analyst's connection, and lets nobody and nothing in ever again. Keys and data are all over DuckDB's
  /// heap, so the caller wipes them by ending the program. `cause` goes into the record. Only an owner's lock has an
  /// id.
  std::vector<std::string> Lock(audit::Fields cause, const char* why, std::string id = "");
  /// For a program that ends because of another party. Nothing that is asked from now on may be confirmed, since the
  /// next program would not know of it. Returns nothing if this party has no keys here.
  std::optional<CarriedRelease> HandOver();
  bool HasHandedOver() const;

  /// By id. It has none while it is locked.
  std::map<std::string, std::shared_ptr<const Approval>> ItsApprovals() const;
  /// Whether it stands by those very terms at this moment. It allocates nothing.
  bool Approves(const std::string& id, const std::string& digest) const;
  /// Whether the administrator or auditor with that certificate is known to have been removed.
  bool HasRemoved(const std::string& certificate) const;

  const std::string& Party() const { return supervisor_.party; }
  /// For the host's log.
  std::string Title() const { return Party().empty() ? "the owner" : Party(); }
  const Supervisor& AsSupervisor() const { return supervisor_; }
  Lease& ItsLease() { return lease_; }
  Permits& ItsPermits() { return permits_; }
  ServedRoles& ItsRoles() { return roles_; }
  Revisions Seen() const;
  OwnersNotes Notes() const;
  Health Report();
  /// Of the catalog that the host has now, so that the owner can send what goes with it.
  std::string StoredCatalogDigest() const;

  std::shared_ptr<const Login> LogIn(Interruptible& connection, const std::string& certificate,
                                     const std::string& role);
  /// Returns whether one of its own analysts' connections has that process id.
  bool Cancel(int32_t id, const std::string& by);
  /// Whether the first unlock has ended, and left a role serving or an agreement approved.
  bool IsReady() const;

 private:
  enum class State { kAwaitingOwner, kUnlocked, kLockedForGood, kHandedOver };

  static std::string NotRecorded(const std::string& problem);
  std::vector<std::string> Accept(const UnlockRequest& unlock, std::string stored_catalog, audit::Fields record);
  Admission AdmissionOf(const Policy& policy, const roles::Grant::Whole& whole, Release& release) const;
  /// Returns the tables and keys of this party's that they read.
  roles::Access AddApprovals(const UnlockRequest& unlock, const Catalog& catalog, Release& release) const;
  void RecordUnlock(const Revisions& next, const UnlockRequest& unlock, const Release& release, audit::Fields record,
                    std::vector<std::string>& warnings);
  void DismissAfterChange(std::vector<std::string>& warnings);
  // The callers of these hold `mutex_`.
  void RequireNotOvertaken(const Policy& policy) const;
  std::vector<std::string> NarrowRelease(const Restriction& restriction);
  bool IsReadyLocked() const;

  const PartyList all_parties_;
  const std::string dataset_folder_;
  audit::AuditLog& audit_;
  mutable Lease lease_;
  Permits permits_;
  const Supervisor supervisor_;
  const std::shared_ptr<const Supervision> supervision_;
  AgreedFiles agreed_files_;
  ServedRoles roles_;

  /// One unlock at a time is checked and applied. A lock does not wait for that.
  std::mutex unlock_mutex_;

  /// It comes before that of `roles_`.
  mutable std::mutex mutex_;
  State state_ = State::kAwaitingOwner;
  Revisions seen_;
  OwnersNotes notes_;
  Release release_;
};

}  // namespace duckseal::custody
