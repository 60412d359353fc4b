#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "server/custody/health.hpp"
#include "server/custody/login.hpp"
#include "server/dialect/account.hpp"
#include "server/dialect/settings.hpp"

namespace duckseal::postgres {

struct Relation {
  std::string schema;
  std::string name;
};

/// The tables and views, as pg_catalog numbers them.
struct Relations {
  std::map<int64_t, Relation> by_number;
  /// By the schema, and the name in lower case.
  std::map<std::pair<std::string, std::string>, int64_t> by_name;
};

/// A row of `pg_stat_activity`. Times are microseconds since 1970 on the host's clock, or 0.
struct Activity {
  const char* state = "idle";
  std::string query;
  int64_t backend_start = 0;
  int64_t transaction_start = 0;
  int64_t query_start = 0;
  int64_t state_change = 0;
};

/// A row of `pg_cursors` or `pg_prepared_statements`.
struct Listed {
  bool is_cursor = false;
  std::string name;
  std::string statement;
  bool is_held = false;
  bool is_binary = false;
  int64_t since = 0;
};

/// What SQL can see of an analyst's connection. Its functions run on DuckDB's threads, so all that changes is locked.
class Backend {
 public:
  struct State {
    Settings settings;
    Activity activity;
    Relations relations;
    std::map<uint64_t, Listed> listed;
    /// What the transaction reads, once it has read anything.
    std::shared_ptr<const roles::Snapshot> snapshot;
    /// What the statement that is being planned has taken from it.
    roles::Reads reads;
    /// For the audit log: of all the plans of the running statement.
    ColumnsByTable columns_read;
  };

  Backend(const custody::Login& login, roles::RoleEngine& engine, Account& account, Settings settings);
  ~Backend();
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  /// The one whose query is running in `context`.
  static Backend& Of(cxx::Context& context);
  /// The same, or null for a connection of the server's own.
  static Backend* Find(cxx::Context& context);
  /// Visits this user's connections, and nobody else's. None of them ends meanwhile.
  void ForEachOfUser(const std::function<void(Backend&)>& visit) const;

  /// For an owner: of all users whose logins are theirs.
  static std::vector<custody::RunningQuery> RunningQueries(const std::function<bool(const custody::Login&)>& is_own);
  /// A `PlanWatcher` for the databases of roles.
  static void NotePlan(const void* connection, const ColumnsByTable& reads);

  /// Whether its role can pass a list to an approved query. The owner then sees only what kind each statement is,
  /// since an INSERT could hold that list, and one quote too many makes its values look like names.
  bool KeepsValuesToItself() const { return login_.database->Latest()->ExpectsLists(); }
  /// A statement as the owner may read it.
  std::string ForOwner(const std::string& sql) const;

  const custody::Login& Login() const { return login_; }
  roles::RoleEngine& Engine() const { return engine_; }
  Account& ItsAccount() { return account_; }
  int32_t ProcessId() const { return LoadBigEndian<int32_t>(login_.cancel_key); }

  template <class Work>
  auto With(const Work& work) {
    const MemoryMeter::Scope kept(*account_.Own());  // Even if a query changes it, as `set_config` does.
    const std::lock_guard lock(mutex_);
    return work(state_);
  }

  /// What the settings narrow a query to.
  roles::Selection Selection();
  /// The role's latest at a transaction's first call, and the same until `EndSnapshot`.
  std::shared_ptr<const roles::Snapshot> Snapshot();
  void EndSnapshot();
  uint64_t Revision();

  /// The row stays while the result lives.
  std::shared_ptr<void> List(Listed row);

 private:
  const custody::Login& login_;
  roles::RoleEngine& engine_;
  Account& account_;
  std::mutex mutex_;
  State state_;
  uint64_t rows_listed_ = 0;
};

/// A connection to the role's database whose SQL sees a backend. A backend has one, and more for its cursors.
class EngineConnection {
 public:
  explicit EngineConnection(Backend& backend);
  ~EngineConnection();
  EngineConnection(const EngineConnection&) = delete;
  EngineConnection& operator=(const EngineConnection&) = delete;

  cxx::Connection& Get() { return connection_; }
  /// For the functions of engine/hooks.hpp.
  void* Handle() { return RawHandle(connection_.GetFactory()); }

  bool IsInZone(const std::string& zone) const { return zone == zone_; }
  /// No result may be open.
  void MoveToZone(const std::string& zone);

 private:
  cxx::Connection connection_;
  const void* address_;
  std::string zone_ = "UTC";
};

}  // namespace duckseal::postgres
