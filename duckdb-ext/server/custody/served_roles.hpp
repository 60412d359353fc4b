#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/custody/health.hpp"
#include "server/custody/login.hpp"

namespace duckseal::custody {

constexpr const char* kAgreementEnded =
    "terminating connection because the agreement has ended, or a party has erased rows";

/// What the operator gives one party's roles, or all agreements together.
struct Capacity {
  size_t max_connections = 0;
  roles::Resources resources;
};

/// Which roles there are, and who has them.
struct Admission {
  struct Role {
    std::shared_ptr<const roles::Grant> grant;
    std::shared_ptr<const Supervision> supervision;
    /// It lets nobody in once one of these is taken away.
    std::set<RightId> rights;
  };

  std::map<std::string, Role> roles;
  Users users;
  /// By which users expire.
  OwnersClock clock;
  /// What has been taken away of all that.
  Restriction restriction;
  /// Whether a role that is being served stays at its earlier revision while the host lacks some new file.
  bool awaits_files = false;
};

/// The roles of one party, or those of all agreements: their databases, and the analysts who are logged in to them.
///
/// Nothing here waits long for an analyst's thread, since DuckDB has functions that never look for an interrupt.
class ServedRoles {
 public:
  struct Replacement {
    /// A role that loses anything goes before its successor is built, since the plan has no memory for both. Ending a
    /// database takes time, so the caller drops these once it holds no lock.
    std::vector<std::shared_ptr<roles::RoleDatabase>> ended;
    /// Whether the restriction has changed anything.
    bool is_narrowed = false;
  };

  ServedRoles(Capacity capacity, roles::RecentEngines& engines);

  // These three wait for nothing, and end no connection yet.
  Replacement Replace(Admission admission);
  /// Returns the users and roles that it has affected.
  std::vector<std::string> Narrow(const Restriction& restriction);
  /// For good.
  void Close();
  /// Ends the connections that have lost their access. Returns how many of them still have a query running.
  size_t Dismiss(const char* why);
  /// Ends those of users who have expired, and of agreements that are no longer in force. It allocates nothing.
  void EndExpired();

  /// After `Replace`, and one call of the two at a time. `whole` is null for agreements.
  void ExpectStores(const roles::Grant::Whole* whole);
  /// Brings each role to its grant. Views and resident tables load afterwards. Returns what has failed.
  std::vector<std::string> Load();

  /// An empty `role` is the user's first. The login is given up when the last copy goes. `connection` has to outlive
  /// it.
  std::shared_ptr<const Login> LogIn(Interruptible& connection, const std::string& certificate,
                                     const std::string& role);
  /// Returns whether a connection has that key.
  bool Cancel(Bytes cancel_key);
  /// Returns the user of the connection with that process id.
  std::optional<User> CancelById(int32_t id);
  bool Has(const Login& login) const { return &login.stores == &stores_; }

  /// Whether each role has had its first chance to load, and one is serving.
  bool IsReady() const;
  bool IsServing(const std::string& role) const;
  /// Fills in what is about roles and connections.
  void Report(Health& health) const;
  /// The names of those who may log in, by their certificates.
  std::map<std::string, std::string> UserNames() const;
  std::vector<stores::TableStatus> ResidentTables() const { return stores_.StatusOfTables(); }

 private:
  struct Role {
    std::shared_ptr<const roles::Grant> grant;
    std::shared_ptr<const Supervision> supervision;
    std::set<RightId> rights;
    /// Whether it has lost a right since it was admitted.
    bool is_suspended = false;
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
  std::vector<std::string> Names() const;
  void LogOut(Login* login);
  // The callers of these hold `mutex_`.
  const User& UserFor(const std::string& certificate, const std::string& role) const;
  bool HasLostAccess(const Login& login) const;
  std::vector<std::string> NarrowLocked(const Restriction& restriction);
  void EndExpiredLocked();

  const Capacity capacity_;
  roles::RecentEngines& engines_;
  roles::RoleStores stores_;
  Calls calls_;
  std::atomic<bool> awaits_files_{true};
  size_t roles_expected_ = 0;

  /// One role at a time is loaded. Taking access away does not wait for that.
  std::mutex load_mutex_;

  mutable std::mutex mutex_;
  std::condition_variable logged_out_;
  bool is_closed_ = false;
  bool is_ready_ = false;
  uint64_t last_number_ = 0;
  OwnersClock clock_;
  Users users_;
  std::map<std::string, Role> roles_;
  std::set<const Login*> logins_;
};

}  // namespace duckseal::custody
