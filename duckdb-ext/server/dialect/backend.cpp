#include "server/dialect/backend.hpp"

#include "core/base/host_clock.hpp"
#include "core/base/text.hpp"
#include "server/dialect/sql_state.hpp"
#include "server/dialect/syntax/tokens.hpp"

namespace duckseal::postgres {
namespace {

/// Each mutex comes before a backend's own.
struct Registry {
  std::mutex backends_mutex;
  std::set<Backend*> backends;
  std::mutex connections_mutex;
  /// By the address of DuckDB's connection.
  std::map<const void*, Backend*> connections;
};

Registry& TheRegistry() {
  static Registry registry;
  return registry;
}

Backend* BackendAt(const void* connection) {
  const std::lock_guard lock(TheRegistry().connections_mutex);
  const auto found = TheRegistry().connections.find(connection);
  return found == TheRegistry().connections.end() ? nullptr : found->second;
}

roles::RoleEngine::TableSource TablesOf(Backend& backend) {
  return [&backend](const std::string& table) {
    try {
      // SQL can ask for any name, which may be a value that the owner is not to see.
      if (backend.Snapshot()->Has(table)) backend.With([&](Backend::State& state) { state.columns_read[table]; });
      std::string query = backend.Snapshot()->QueryOf(table, backend.Selection());
      backend.With([&](Backend::State& state) { state.reads.relations.insert(table); });
      return query;
    } catch (const SqlError& error) {
      throw cxx::InvalidInputException(WithSqlState(error.state, error.what()));
    }
  };
}

}  // namespace

Backend::Backend(const custody::Login& login, roles::RoleEngine& engine, Account& account, Settings settings)
    : login_(login), engine_(engine), account_(account), state_{std::move(settings), {}, {}, {}, {}, {}, {}} {
  state_.activity.backend_start = state_.activity.state_change = HostMicros();
  const std::lock_guard lock(TheRegistry().backends_mutex);
  TheRegistry().backends.insert(this);
}

Backend::~Backend() {
  const std::lock_guard lock(TheRegistry().backends_mutex);
  TheRegistry().backends.erase(this);
}

Backend* Backend::Find(cxx::Context& context) {
  return BackendAt(WatchConnection(RawHandle(context.GetFactory())).address);
}

void Backend::NotePlan(const void* connection, const ColumnsByTable& reads) {
  Backend* const backend = BackendAt(connection);
  if (backend != nullptr) backend->With([&](State& state) { AddColumns(state.columns_read, reads); });
}

std::string Backend::ForOwner(const std::string& sql) const {
  if (!KeepsValuesToItself()) return sql;
  const Tokens tokens(sql);
  const bool has_keyword =
      tokens.IsAny(0, {"copy", "create", "declare", "delete", "describe", "drop", "execute", "explain", "fetch", "from",
                       "insert", "prepare", "select", "set", "show", "update", "with"});
  return has_keyword ? std::string(tokens.Text(0)) + " ..." : "...";
}

Backend& Backend::Of(cxx::Context& context) {
  Backend* const backend = Find(context);
  if (backend == nullptr) throw Error("this function needs an analyst's connection");
  return *backend;
}

void Backend::ForEachOfUser(const std::function<void(Backend&)>& visit) const {
  const std::lock_guard lock(TheRegistry().backends_mutex);
  for (Backend* other : TheRegistry().backends) {
    if (other->login_.certificate == login_.certificate && other->login_.user == login_.user) visit(*other);
  }
}

std::vector<custody::RunningQuery> Backend::RunningQueries(const std::function<bool(const custody::Login&)>& is_own) {
  std::vector<custody::RunningQuery> running;
  const std::lock_guard lock(TheRegistry().backends_mutex);
  for (Backend* backend : TheRegistry().backends) {
    if (!is_own(backend->login_)) continue;
    const Activity activity = backend->With([](State& state) { return state.activity; });
    if (activity.state != std::string_view("active")) continue;
    running.push_back({backend->ProcessId(), backend->login_.user, backend->ForOwner(activity.query),
                       HostMicros() - activity.query_start});
  }
  return running;
}

roles::Selection Backend::Selection() {
  return With([](State& state) {
    return roles::Selection{ParseUnsigned(state.settings.Get("duckseal_revision").value_or("")),
                            Shard::Parse(state.settings.Get("duckseal_shard").value_or(""))};
  });
}

std::shared_ptr<const roles::Snapshot> Backend::Snapshot() {
  return With([&](State& state) {
    if (!state.snapshot) state.snapshot = account_.Hold(login_.database->Latest());
    return state.snapshot;
  });
}

void Backend::EndSnapshot() {
  // It may be the last copy, which takes time to end. So that happens outside the lock.
  const auto ended = With([](State& state) { return std::exchange(state.snapshot, nullptr); });
}

uint64_t Backend::Revision() { return Selection().revision.value_or(Snapshot()->Tables()->revision); }

std::shared_ptr<void> Backend::List(Listed row) {
  row.since = HostMicros();
  const uint64_t number = rows_listed_++;
  With([&](State& state) { state.listed[number] = std::move(row); });
  return {this, [number](Backend* self) { self->With([&](State& state) { state.listed.erase(number); }); }};
}

EngineConnection::EngineConnection(Backend& backend)
    : connection_(backend.Engine().Connect(TablesOf(backend))), address_(WatchConnection(Handle()).address) {
  ChargeTasks(Handle(), backend.ItsAccount().Own());
  const std::lock_guard lock(TheRegistry().connections_mutex);
  TheRegistry().connections[address_] = &backend;
}

EngineConnection::~EngineConnection() {
  const std::lock_guard lock(TheRegistry().connections_mutex);
  TheRegistry().connections.erase(address_);
}

void EngineConnection::MoveToZone(const std::string& zone) {
  if (IsInZone(zone)) return;
  connection_.GetConfig().SetOption("TimeZone", zone, cxx::SettingScope::SESSION);
  zone_ = zone;
}

}  // namespace duckseal::postgres
