#include "roles/role_instance.hpp"

#include <algorithm>

#include "base/sql_error.hpp"
#include "base/text.hpp"
#include "crypto/encoding.hpp"
#include "crypto/openssl.hpp"
#include "dataset/stored_files.hpp"
#include "roles/functions.hpp"
#include "roles/names.hpp"
#include "roles/value_limits.hpp"

namespace duckseal::roles {
namespace {

constexpr uint64_t kLargestSpareHeap = uint64_t{256} << 20U;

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
  const std::string query = input.GetUserData<RoleInstance::TableSource>()(last.substr(kSourcePrefix.size()));
  // The optimizer removes the filter. It keeps a prepared statement from reusing its plan.
  input.SetSubquery(query + " WHERE system.main.now() IS NOT NULL");
}

/// The cast tells a client the type of its statement's parameter, and reads a time in the caller's zone. A number goes
/// on as it was written, so that the evaluator notices if it would be rounded.
std::string ArgumentText(const Parameter& parameter) {
  const std::string cast = "TRY_CAST(" + SqlName(parameter.name) + " AS " + parameter.type + ")";
  if (!parameter.IsExactNumber()) return "CAST(" + cast + " AS VARCHAR)";
  return "CASE WHEN " + cast + " IS NOT NULL THEN system.main.concat(" + SqlName(parameter.name) + ") END";
}

/// A macro gives the query its name and its named parameters.
std::string MacroFor(const std::string& name, const OwnerSql& query) {
  std::vector<std::string> parameters;
  std::vector<std::string> arguments = {SqlString(name)};
  for (const Parameter& parameter : query.parameters) {
    parameters.push_back(SqlName(parameter.name));
    arguments.push_back(ArgumentText(parameter));
  }
  return std::string("CREATE MACRO ") + kSchema + "." + SqlName(name) + "(" + Join(parameters, ", ") +
         ") AS TABLE FROM system.main." + kCallFunction + "(" + Join(arguments, ", ") + ")";
}

}  // namespace

RoleInstance::RoleInstance(const Resources& resources, const Grant& grant, const ViewStores& views)
    : resources_(resources),
      instance_(kDatabase, {resources.threads, resources.async_threads, resources.memory}, resources.spill_folder),
      spare_heap_(std::min(resources.memory / 2, kLargestSpareHeap)),
      compatibility_(grant.compatibility) {
  cxx::Connection connection = instance_.Connect();
  FunctionNames allowed = resources.add_catalog_functions(connection, compatibility_);
  allowed.table.insert(AllowedFunctions().table.begin(), AllowedFunctions().table.end());
  allowed.other.insert(AllowedFunctions().other.begin(), AllowedFunctions().other.end());

  const auto set = [&](const std::string& name, const std::string& value) {
    Run(connection, "SET GLOBAL " + name + " = " + value);
  };
  set("max_temp_directory_size", SpillLimit(resources));
  set("allowed_directories",
      "[" + SqlString(Datasets::UrlOf(grant.own.catalog)) + ", " + SqlString(kStoreFolder) + "]");
  set("allowed_configs", "['TimeZone']");
  set("enable_external_access", "false");
  set("lock_configuration", "true");
  LimitValues(connection);
  Confine(RawHandle(connection.GetFactory()), allowed);
  Advance(grant, views);
}

std::shared_ptr<Snapshot> RoleInstance::Latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void RoleInstance::Advance(const Grant& grant, const ViewStores& views) {
  const std::shared_ptr<Snapshot> earlier = Latest();
  if (earlier && earlier->Tables()->digest == grant.Digest()) return;
  if (earlier) RequireFiles(grant.own.catalog, *earlier->Tables());
  instance_.State().ring.Add(grant.own.keys);
  const auto next = std::make_shared<Snapshot>(instance_, resources_.dataset_folder, grant, views, earlier.get());
  const auto publish = [&] {
    instance_.State().datasets.Add(resources_.dataset_folder, next->Tables());
    const std::lock_guard lock(mutex_);
    latest_ = next;
  };
  if (earlier && next->Outline() == earlier->Outline()) return publish();
  ReplaceDatabase(*next, publish);
}

/// A catalog may reach the host before its files do. The role then stays where it is, and no query fails.
void RoleInstance::RequireFiles(const Catalog& catalog, const Catalog& earlier) const {
  for (const auto& [name, table] : catalog.tables) {
    const auto before = earlier.tables.find(name);
    std::vector<std::string> added;
    std::vector<std::string> usual_places;
    for (const auto& [path, file] : table.files) {
      if (before != earlier.tables.end() && before->second.files.count(path) > 0) continue;
      added.push_back(path);
      usual_places.push_back(Datasets::PathsOf(resources_.dataset_folder, table, path)[0]);
    }
    ExpectListed(usual_places);
    for (const std::string& path : added) {
      const auto places = Datasets::PathsOf(resources_.dataset_folder, table, path);
      if (std::any_of(places.begin(), places.end(), IsListedStored)) continue;
      throw Error("the server's copy of table " + Quoted(name) + " lacks the file " + Quoted(path));
    }
  }
}

/// Builds the views and the catalog out of analysts' sight, in one transaction. All that it commits is read-only.
void RoleInstance::ReplaceDatabase(const Snapshot& snapshot, const std::function<void()>& when_built) {
  const std::string draft = "draft_" + Hex(RandomBytes(16));
  cxx::Connection connection = ConnectTo([&](const std::string& table) { return snapshot.QueryOf(table, {}); });
  Run(connection, "BEGIN");  // If this throws, the rollback detaches the draft.
  Run(connection, "ATTACH ':memory:' AS " + draft + " (HIDDEN true)");
  for (const char* schema : {kSchema, kCatalogSchema, kInformationSchema}) {
    Run(connection, "CREATE SCHEMA " + draft + "." + schema);
  }
  Run(connection, "USE " + draft + "." + kCatalogSchema);
  for (const std::string& table : snapshot.Names()) {
    const std::string source = SqlName(std::string(kSourcePrefix) + table);
    try {
      Run(connection, std::string("CREATE VIEW ") + kSchema + "." + SqlName(table) + " AS FROM " + source);
    } catch (const cxx::Exception& error) {
      throw Error("table " + Quoted(table) + ": " + error.what());
    }
  }
  for (const auto& [name, query] : snapshot.ApprovedQueries()) Run(connection, MacroFor(name, query.definition));
  resources_.add_catalog(connection, compatibility_);
  MakeReadOnly(RawHandle(connection.GetFactory()), draft);
  Run(connection, "COMMIT");
  when_built();
  PutInPlace(RawHandle(connection.GetFactory()), draft, kDatabase, {kCatalogSchema, kInformationSchema});
  database_number_++;
}

void RoleInstance::RequireSpareHeap() const {
  constexpr size_t kPieceSize = size_t{4} << 20U;
  std::vector<std::unique_ptr<char[]>> pieces(spare_heap_ / kPieceSize);
  for (auto& piece : pieces) {
    piece.reset(new (std::nothrow) char[kPieceSize]);
    if (piece) continue;
    pieces.clear();
    throw SqlError("53200",
                   "the server is short of memory, and keeps the rest for queries. Drop variables, prepared statements "
                   "or temporary objects, or try again later");
  }
}

cxx::Connection RoleInstance::ConnectTo(TableSource source) {
  cxx::Connection connection = instance_.Connect();
  auto scan = cxx::ReplacementScan::Create(connection.GetFactory());
  connection.Register(scan.SetCallback(AskSource).SetUserData<TableSource>(std::move(source)));
  return connection;
}

cxx::Connection RoleInstance::Connect(TableSource source) {
  cxx::Connection connection = ConnectTo(std::move(source));
  Run(connection,
      std::string("SET search_path = '") + kDatabase + "." + kSchema + "," + kDatabase + "." + kCatalogSchema + "'");
  return connection;
}

}  // namespace duckseal::roles
