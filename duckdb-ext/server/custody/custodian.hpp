#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/sql_error.hpp"
#include "server/audit/audit_log.hpp"
#include "server/custody/calls.hpp"
#include "server/custody/health.hpp"
#include "server/roles/role_stores.hpp"

namespace duckseal::custody {

/// All that an owner hands over at once.
struct UnlockRequest {
  Policy policy;
  KeySet keys;
  SharedSecret audit_key;
  /// The same for all of the owner's instances.
  SharedSecret store_secret;
  /// It comes only with a policy that has views or queries.
  SharedSecret pseudonym_key;
};

struct Capacity {
  size_t max_connections = 0;
  roles::Resources resources;
};

/// An analyst's connection, as other threads may act on it. Neither function waits.
class Interruptible {
 public:
  virtual ~Interruptible() = default;
  virtual void CancelQuery() = 0;
  /// From now on no row is sent, whether or not the query stops.
  virtual void End(StopReason reason) = 0;
};

/// An analyst's connection that the policy has let in, and the role that it has.
struct Login {
  Interruptible& connection;
  Lease& lease;
  Calls& calls;
  roles::RoleStores& stores;
  std::string certificate;
  User user;
  /// The number of its role's database.
  uint64_t lineage;
  /// It lives as long as any login has it, even after the owner has replaced it.
  std::shared_ptr<roles::RoleDatabase> database;
  /// A made-up process id and a secret, which a cancel request has to repeat.
  std::string cancel_key;
};

/// Holds the keys and policy that the owner has sent, and lets analysts in under the owner's policy.
///
/// Nothing here waits long for an analyst's thread, since DuckDB has functions that never look for an interrupt.
class Custodian {
 public:
  enum class Cause { kRequest, kLease };

  Custodian(const Capacity& capacity, audit::AuditLog& audit, Revisions seen, OwnersNotes notes);

  /// Analysts who lose anything are disconnected. Views and resident tables load afterwards. A role that cannot be
  /// granted is left out. Returns warnings for the owner.
  std::vector<std::string> Unlock(UnlockRequest unlock);
  /// The restriction holds even if the update comes too late to be kept. Returns warnings for the owner.
  std::vector<std::string> Restrict(const std::optional<Restriction>& restriction, std::optional<RecordUpdate> update);
  /// It allocates nothing. The watchdog calls it several times a second.
  void EndExpired();
  /// Ends every analyst's connection, and lets nobody and nothing in ever again. Keys and data are all over DuckDB's
  /// heap, so the caller wipes them by ending the program. Only an owner's lock has an id. Returns warnings for the
  /// owner.
  std::vector<std::string> Lock(Cause cause, std::string id = "");
  Lease& ItsLease() { return lease_; }
  Permits& ItsPermits() { return calls_.ItsPermits(); }
  Revisions Seen() const;
  OwnersNotes Notes() const;
  /// The names of those who may log in, by their certificates.
  std::map<std::string, std::string> UserNames() const;
  Health Report();
  /// Of the catalog that the host has now, so that the owner can send what goes with it.
  std::string StoredCatalogDigest() const;
  std::vector<stores::TableStatus> ResidentTables() const { return stores_.StatusOfTables(); }

  /// The login is given up when the last copy goes. `connection` has to outlive it.
  std::shared_ptr<const Login> LogIn(Interruptible& connection, const std::string& certificate);
  /// Returns whether a connection has that key.
  bool Cancel(Bytes cancel_key);
  /// For the owner. Returns whether a connection has that process id.
  bool CancelByOwner(int32_t id);
  /// Throws unless the first unlock has ended, and left a role serving.
  void RequireReady() const;

 private:
  enum class State { kAwaitingOwner, kUnlocked, kLockedForGood };

  struct Role {
    std::shared_ptr<const roles::Grant> grant;
    std::string digest;
    /// It stays the same while each grant continues the last, and so the role goes on in one database.
    uint64_t lineage = 0;
    /// Each new grant has a higher one.
    uint64_t number = 0;
    /// Null while it loads.
    std::shared_ptr<roles::RoleDatabase> database;
    /// Of the grant that the database has, which is an earlier one while views load.
    uint64_t served_number = 0;
    uint64_t served_revision = 0;
    /// Of the first grant that has its latest purge. No work for an earlier one may go on.
    uint64_t purged_number = 0;
  };

  static std::string NotRecorded(const std::string& problem);
  void RequireNotOvertaken(const Policy& policy) const;
  void RecordUnlock(const Revisions& next, const UnlockRequest& unlock, std::vector<std::string>& warnings);
  void Apply(const Revisions& next, const Policy& policy, roles::Grants& grants, std::vector<Fault> left_out,
             std::vector<std::string>& warnings);
  /// Without its database, which the copy would keep alive.
  std::optional<Role> LatestOf(const std::string& name) const;
  bool MayServe(const std::string& name, const Role& wanted) const;
  std::shared_ptr<roles::RoleDatabase> DatabaseFor(const std::string& name, const Role& wanted) const;
  void Refresh(const std::string& name);
  void RefreshAfterDamage();
  std::optional<roles::RoleStores::ViewRequest> ViewsWantedBy(const std::string& name);
  void Serve(const std::string& name, const Role& wanted, const stores::ViewStores& views);
  void WithdrawPurged(const std::string& name);
  void NoteReadiness();
  /// The callers of these five hold `mutex_`.
  bool HasLostAccess(const Login& login) const;
  /// Ends the connections that have lost their access. Returns how many of them still have a query running.
  size_t Dismiss(std::unique_lock<std::mutex>& lock, const char* why);
  void DismissAfterChange(std::unique_lock<std::mutex>& lock, std::vector<std::string>& warnings);
  /// Returns the users and roles that it has affected.
  std::vector<std::string> Narrow(const Restriction& restriction);
  void EndExpiredLocked();
  void LogOut(Login* login);

  const Capacity& capacity_;
  audit::AuditLog& audit_;
  roles::RecentEngines engines_;
  roles::RoleStores stores_;
  Calls calls_;
  Lease lease_;
  /// That of the latest policy.
  std::atomic<bool> awaits_files_{true};

  /// One unlock at a time is checked and applied, and one role at a time is loaded. A lock waits for neither.
  std::mutex unlock_mutex_;
  std::mutex load_mutex_;

  mutable std::mutex mutex_;
  std::condition_variable logged_out_;
  State state_ = State::kAwaitingOwner;
  bool is_ready_ = false;
  uint64_t last_number_ = 0;
  Revisions seen_;
  OwnersNotes notes_;
  OwnersClock owners_clock_;
  Users users_;
  std::map<std::string, std::set<RightId>> role_rights_;
  /// Those that have lost a right since the last unlock.
  std::set<std::string> suspended_;
  /// Whether a restriction has changed the policy of the last unlock.
  bool is_narrowed_ = false;
  std::vector<Fault> left_out_;
  std::map<std::string, Role> roles_;
  std::set<const Login*> logins_;
};

}  // namespace duckseal::custody
