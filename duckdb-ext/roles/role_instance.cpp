#include "roles/role_instance.hpp"

#include <algorithm>
#include <filesystem>

#include "base/sql_error.hpp"
#include "base/text.hpp"
#include "roles/functions.hpp"
#include "roles/names.hpp"
#include "roles/value_limits.hpp"

namespace duckseal::roles {
namespace {

constexpr uint64_t kLargestSpareHeap = uint64_t{256} << 20U;

void Run(cxx::Connection& connection, const std::string& sql) { connection.Execute(sql).Drain(); }

std::string ByteCount(uint64_t bytes) { return SqlString(std::to_string(bytes) + "B"); }

std::string SpillLimit(const Resources& resources) {
  if (resources.spill_limit) return ByteCount(*resources.spill_limit);
  std::error_code failed;
  const uint64_t free = std::filesystem::space(resources.spill_folder, failed).available;
  return failed ? "'none'" : ByteCount(free / 10 * 9);
}

void CreateTable(cxx::Connection& connection, const Catalog& catalog, const std::string& table, bool is_resident) {
  const std::string name = std::string(kSchema) + "." + SqlName(table);
  try {
    Run(connection,
        (is_resident ? "CREATE TABLE " : "CREATE VIEW ") + name + " AS " + Datasets::TableQuery(catalog, table));
  } catch (const cxx::Exception& error) {
    if (!StartsWith(error.what(), "Out of Memory")) throw Error("table " + Quoted(table) + ": " + error.what());
    throw Error("table " + Quoted(table) +
                ": it does not fit a role's memory. Take it out of `resident`, or ask the operator for more memory");
  }
}

}  // namespace

RoleInstance::RoleInstance(const Resources& resources, Grant grant)
    // One query's internal error must not shut the instance for everyone.
    : instance_(environment_, cxx::StartupOptions().EnableDatabaseInvalidation(false)),
      spare_heap_(std::min(resources.memory / 2, kLargestSpareHeap)) {
  instance_.Attach(":memory:", kDatabase, {}, true);
  cxx::Connection connection = instance_.Connect();
  const std::shared_ptr<Seal> seal = SealInstance(connection.GetFactory());
  RouteMemoryToMalloc(RawHandle(connection.GetFactory()));
  seal->ring.Add(grant.keys);
  const auto catalog = std::make_shared<const Catalog>(std::move(grant.catalog));
  seal->datasets.Add(resources.dataset_folder, catalog);

  const auto set = [&](const std::string& name, const std::string& value) {
    Run(connection, "SET GLOBAL " + name + " = " + value);
  };
  set("autoinstall_known_extensions", "false");
  set("autoload_known_extensions", "false");
  set("pin_threads", "'off'");
  set("threads", std::to_string(resources.threads));
  set("async_threads", std::to_string(resources.async_threads));
  set("memory_limit", ByteCount(resources.memory));
  set("TimeZone", "'UTC'");
  set("secret_directory", "''");  // Its default shows the operator's home folder.
  set("temp_directory", "''");    // Resident tables have to fit the memory.
  seal->confined_spill_folder = resources.spill_folder;
  seal->confined = true;

  Run(connection, std::string("CREATE SCHEMA ") + kSchema);
  for (const auto& table : catalog->tables) {
    CreateTable(connection, *catalog, table.first, grant.resident.count(table.first) > 0);
  }

  set("temp_directory", SqlString(kConfinedTempDirectory));
  set("max_temp_directory_size", SpillLimit(resources));
  set("allowed_directories", "[" + SqlString(Datasets::UrlOf(*catalog)) + "]");
  set("allowed_configs", "['TimeZone']");
  set("enable_external_access", "false");
  set("lock_configuration", "true");
  LimitValues(connection);
  Confine(RawHandle(connection.GetFactory()), AllowedFunctions());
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

cxx::Connection RoleInstance::Connect() {
  cxx::Connection connection = instance_.Connect();
  Run(connection, std::string("USE ") + kDatabase + "." + kSchema);
  return connection;
}

}  // namespace duckseal::roles
