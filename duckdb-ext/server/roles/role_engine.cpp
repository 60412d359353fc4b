#include "server/roles/role_engine.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "server/roles/call_macro.hpp"
#include "server/roles/functions.hpp"
#include "server/roles/names.hpp"
#include "server/roles/snapshot.hpp"
#include "server/roles/value_limits.hpp"

namespace duckseal::roles {
namespace {

std::string ByteCount(uint64_t bytes) { return SqlString(std::to_string(bytes) + "B"); }

std::string SpillLimit(const Resources& resources) {
  return resources.spill_limit ? ByteCount(*resources.spill_limit) : "'none'";
}

/// A role's database is read-only, and the same for all its connections. So its views name something that does not
/// exist, and DuckDB asks the connection's own source each time that it binds one.
constexpr std::string_view kSourcePrefix = "duckseal:";

void AskSource(cxx::ReplacementScan::Input& input) {
  const cxx::QualifiedName name = input.GetName();
  const std::string last(name.GetPart(name.GetPartCount() - 1));
  if (!StartsWith(last, kSourcePrefix)) return;
  const std::string query = input.GetUserData<RoleEngine::TableSource>()(last.substr(kSourcePrefix.size()));
  // The optimizer removes the filter. It keeps a prepared statement from reusing its plan.
  input.SetSubquery(query + " WHERE system.main.now() IS NOT NULL");
}

/// A query with these columns that reads nothing.
std::string NullsFor(const std::vector<Column>& columns) {
  std::vector<std::string> nulls;
  nulls.reserve(columns.size());
  for (const Column& column : columns) nulls.push_back("CAST(NULL AS " + column.type + ") AS " + SqlName(column.name));
  return "SELECT " + Join(nulls, ", ");
}

void AddPgCatalog(cxx::Connection& connection, const Resources& resources) {
  Run(connection, "BEGIN");
  for (const char* schema : {kSchema, kPgCatalogSchema, kInformationSchema}) {
    Run(connection, std::string("CREATE SCHEMA ") + kDatabase + "." + schema);
  }
  Run(connection, std::string("USE ") + kDatabase + "." + kPgCatalogSchema);
  resources.add_pg_catalog(connection);
  Run(connection, "COMMIT");
  for (const char* schema : {kPgCatalogSchema, kInformationSchema}) {
    MarkInternal(RawHandle(connection.GetFactory()), kDatabase, schema);
  }
}

DatabaseLimits LimitsOf(Machine& machine) {
  const Machine::Size& size = machine.ItsSize();
  return {size.threads, size.memory, Machine::Terms{&machine, Machine::Use::kRole, size.least_for_role}};
}

}  // namespace

RoleEngine::RoleEngine(const Resources& resources, const std::shared_ptr<DatabaseState>& state, const Catalog& catalog)
    : database_(kDatabase, LimitsOf(*resources.machine), resources.spill_folder, state) {
  cxx::Connection connection = database_.Connect();
  FunctionNames allowed = resources.add_pg_catalog_functions(connection);
  allowed.table.insert(AllowedFunctions().table.begin(), AllowedFunctions().table.end());
  allowed.other.insert(AllowedFunctions().other.begin(), AllowedFunctions().other.end());

  const auto set = [&](const std::string& name, const std::string& value) {
    Run(connection, "SET GLOBAL " + name + " = " + value);
  };
  set("max_temp_directory_size", SpillLimit(resources));
  set("allowed_directories", "[" + SqlString(Datasets::UrlOf(catalog)) + ", " + SqlString(kStoreFolder) + "]");
  set("allowed_configs", "['TimeZone']");
  set("enable_external_access", "false");
  set("lock_configuration", "true");
  LimitValues(connection);
  AddPgCatalog(connection, resources);
  Confine(RawHandle(connection.GetFactory()), allowed);
}

/// In one transaction, so that a statement sees all of it or none, and every table keeps its number.
cxx::Connection RoleEngine::Stage(const Snapshot& next, const Snapshot* earlier) {
  const auto has_failed = std::make_shared<bool>(false);
  cxx::Connection connection = ConnectTo([&next, has_failed](const std::string& name) {
    return *has_failed ? NullsFor(next.ColumnsOf(name)) : next.QueryOf(name, {});
  });
  for (const std::string& name : next.Names()) {
    if (earlier != nullptr && earlier->Has(name) && earlier->ColumnsOf(name) == next.ColumnsOf(name)) continue;
    const std::string create =
        "CREATE TEMP VIEW " + SqlName(name) + " AS FROM " + SqlName(std::string(kSourcePrefix) + name);
    try {
      *has_failed = false;
      Run(connection, create);
    } catch (const cxx::Exception&) {  // It is listed with its columns all the same, and its queries say what is wrong.
      *has_failed = true;
      Run(connection, create);
    }
  }
  for (const auto& [name, query] : next.ApprovedQueries()) {
    if (earlier == nullptr || earlier->ApprovedQueries().count(name) == 0)
      Run(connection, CallMacro(name, query.definition));
  }
  Run(connection, "BEGIN");
  ShareTemporaryObjects(RawHandle(connection.GetFactory()), kDatabase, kSchema);
  return connection;
}

cxx::Connection RoleEngine::ConnectTo(TableSource source) {
  cxx::Connection connection = database_.Connect();
  auto scan = cxx::ReplacementScan::Create(connection.GetFactory());
  connection.Register(scan.SetCallback(AskSource).SetUserData<TableSource>(std::move(source)));
  return connection;
}

cxx::Connection RoleEngine::Connect(TableSource source) {
  cxx::Connection connection = ConnectTo(std::move(source));
  Run(connection,
      std::string("SET search_path = '") + kDatabase + "." + kSchema + "," + kDatabase + "." + kPgCatalogSchema + "'");
  return connection;
}

void RecentEngines::Keep(const std::shared_ptr<RoleEngine>& engine) {
  {
    const std::lock_guard lock(mutex_);
    engines_.remove(engine);
    engines_.push_front(engine);
  }
  KeepAtMost(most_);
}

void RecentEngines::Forget(const std::shared_ptr<RoleEngine>& engine) {
  const std::lock_guard lock(mutex_);
  engines_.remove(engine);
}

void RecentEngines::KeepAtMost(size_t count) {
  std::list<std::shared_ptr<RoleEngine>> dropped;  // Ending one takes time, so these outlive the lock.
  const std::lock_guard lock(mutex_);
  while (engines_.size() > count) dropped.splice(dropped.end(), engines_, std::prev(engines_.end()));
}

}  // namespace duckseal::roles
