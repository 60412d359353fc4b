#include "server/role.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "server/client_catalog.hpp"

namespace duckseal::server {
namespace {

/// None of these has a side effect or shows another connection. The Parquet readers reach only the role's own files.
const std::set<std::string>& AllowedTableFunctions() {
  static const std::set<std::string> kNames = {"duckdb_columns",
                                               "duckdb_constraints",
                                               "duckdb_databases",
                                               "duckdb_dependencies",
                                               "duckdb_functions",
                                               "duckdb_indexes",
                                               "duckdb_keywords",
                                               "duckdb_prepared_statements",
                                               "duckdb_schemas",
                                               "duckdb_sequences",
                                               "duckdb_settings",
                                               "duckdb_tables",
                                               "duckdb_triggers",
                                               "duckdb_types",
                                               "duckdb_variables",
                                               "duckdb_views",
                                               "generate_series",
                                               "icu_calendar_names",
                                               "json_each",
                                               "json_tree",
                                               "pg_timezone_names",
                                               "pragma_collations",
                                               "pragma_show",
                                               "pragma_table_info",
                                               "pragma_version",
                                               "query",
                                               "query_table",
                                               "range",
                                               "read_parquet",
                                               "read_single_parquet_file",
                                               "repeat",
                                               "repeat_row",
                                               "seq_scan",
                                               "summary",
                                               "unnest"};
  return kNames;
}

bool Covers(const std::string& column, const std::string& path) {
  return Lower(path) == Lower(column) || StartsWith(Lower(path), Lower(column) + ".");
}

void CopyKey(const KeySet& from, KeySet& to, const KeyMaterial& material) {
  if (const auto key = from.keys.find(material.id); key != from.keys.end()) to.keys.insert(*key);
  if (const auto key = from.unwrapped.find(material.UnderMaster()); key != from.unwrapped.end())
    to.unwrapped.insert(*key);
}

void Run(cxx::Connection& connection, const std::string& sql) { connection.Execute(sql).Drain(); }

}  // namespace

Grant::Grant(const Catalog& whole, const KeySet& all_keys, const Policy& policy, const std::string& role) {
  const Policy::Role& granted = policy.roles.at(role);
  catalog.id = whole.id;
  catalog.digest = whole.digest;
  for (const std::string& name : granted.tables) {
    if (whole.tables.count(name) == 0)
      throw Error("role " + Quoted(role) + " names the table " + Quoted(name) + ", which the dataset lacks");
    Catalog::Table& table = catalog.tables[name] = whole.tables.at(name);
    if (policy.resident.count(name) > 0) resident.insert(name);
    for (const auto& keyed : table.column_keys) {
      if (granted.keys.count(keyed.second) > 0) continue;
      const auto is_hidden = [&](const std::string& column) { return Covers(column, keyed.first); };
      table.columns.erase(std::remove_if(table.columns.begin(), table.columns.end(), is_hidden), table.columns.end());
    }
    if (table.columns.empty()) throw Error("role " + Quoted(role) + " has the key of no column of " + Quoted(name));
    for (auto& [path, file] : table.files) {
      CopyKey(all_keys, keys, MaterialParser().Parse(file.keys.footer));
      for (auto& [ordinal, key_metadata] : file.keys.columns) {
        const KeyMaterial material = MaterialParser().Parse(key_metadata);
        // The role may hold this master key for some footer. Without the wrapped key, that opens no column.
        granted.keys.count(material.id) > 0 ? CopyKey(all_keys, keys, material)
                                            : void(key_metadata = "(not granted)\n");
      }
    }
  }
}

std::string Grant::Digest() const {
  std::string text;
  const auto add = [&](Bytes part) {
    Append(text, part.size());
    text += part;
  };
  for (const auto& [name, table] : catalog.tables) {
    add(Datasets::TableQuery(catalog, name) + (resident.count(name) > 0 ? " resident" : ""));
    for (const auto& [path, file] : table.files) {
      for (const std::string& part : {path, file.identity, file.keys.footer}) add(part);
      for (const auto& column : file.keys.columns) add(column.second);
    }
  }
  for (const auto& key : keys.keys) add(key.first + Fingerprint(*key.second));
  for (const auto& key : keys.unwrapped) add(key.first.ciphertext);
  return Sha256(text);
}

Role::Role(const Config& config, Grant grant)
    // One query's internal error must not shut the instance for everyone.
    : digest_(grant.Digest()), instance_(environment_, cxx::StartupOptions().EnableDatabaseInvalidation(false)) {
  instance_.Attach(":memory:", kDatabase, {}, true);
  cxx::Connection connection = instance_.Connect();
  const std::shared_ptr<Seal> seal = SealInstance(connection.GetFactory());
  RouteMemoryToMalloc(RawHandle(connection.GetFactory()));
  seal->ring.Add(grant.keys);
  const auto catalog = std::make_shared<const Catalog>(std::move(grant.catalog));
  seal->datasets.Add(config.dataset, catalog);

  const auto set = [&](const std::string& name, const std::string& value) {
    Run(connection, "SET GLOBAL " + name + " = " + value);
  };
  set("autoinstall_known_extensions", "false");
  set("autoload_known_extensions", "false");
  set("pin_threads", "'off'");
  set("threads", std::to_string(config.role_threads));
  set("async_threads", std::to_string(config.role_async_threads));
  set("memory_limit", SqlString(std::to_string(config.role_memory) + "B"));
  set("TimeZone", "'UTC'");
  set("temp_directory", "''");  // Resident tables have to fit the memory.
  seal->confined = true;

  Run(connection, std::string("CREATE SCHEMA ") + kSchema);
  for (const auto& table : catalog->tables) {
    const std::string name = kSchema + ("." + SqlName(table.first));
    const std::string query = Datasets::TableQuery(*catalog, table.first);
    try {
      Run(connection,
          (grant.resident.count(table.first) > 0 ? "CREATE TABLE " : "CREATE VIEW ") + name + " AS " + query);
    } catch (const cxx::Exception& error) {
      const bool is_memory = StartsWith(error.what(), "Out of Memory");
      throw Error(
          "table " + Quoted(table.first) + ": " +
          (is_memory ? "it does not fit a role's memory. Take it out of `resident`, or ask the operator for more memory"
                     : error.what()));
    }
  }

  set("temp_directory", SqlString(config.spill));
  set("allowed_directories", "[" + SqlString("duckseal://" + catalog->id + "/") + "]");
  set("allowed_configs", "['TimeZone']");
  set("enable_external_access", "false");
  set("lock_configuration", "true");
  Confine(RawHandle(connection.GetFactory()), AllowedTableFunctions(), {"getenv", "json_serialize_plan", "write_log"});
}

cxx::Connection Role::Connect() {
  cxx::Connection connection = instance_.Connect();
  Run(connection, std::string("USE ") + kDatabase + "." + kSchema);
  return connection;
}

}  // namespace duckseal::server
