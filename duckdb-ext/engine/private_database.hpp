#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "duckdb_cpp.hpp"
#include "engine/hooks.hpp"
#include "engine/machine.hpp"

namespace duckseal {

namespace cxx = duckdb::cxx;

/// Gives a database its DatabaseState: the cipher, the file system and encrypted spilling.
void SetUpDatabase(cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state);

/// The `duckdb_v2_factory_handle` behind a factory, for the functions of engine/hooks.hpp.
void* RawHandle(cxx::Factory& factory);
void* RawHandle(const cxx::SqlStatement& statement);
void* RawHandle(const cxx::LogicalType& type);

inline void Run(cxx::Connection& connection, const std::string& sql) { connection.Execute(sql).Drain(); }

struct DatabaseLimits {
  size_t threads = 0;
  uint64_t memory = 0;
  /// If set, the database has no threads of its own, and takes them and its memory from there as it needs them.
  std::optional<Machine::Terms> shared = std::nullopt;
};

/// A DuckDB database beside the one that loaded the extension. It has its own key ring, caches and memory, and reads
/// the files of one catalog and no others.
class PrivateDatabase {
 public:
  /// No other database may have `state` meanwhile.
  PrivateDatabase(const std::string& attached_name, const DatabaseLimits& limits, const std::string& spill_folder,
                  std::shared_ptr<DatabaseState> state = std::make_shared<DatabaseState>());

  cxx::Connection Connect() { return instance_.Connect(); }
  DatabaseState& State() { return *state_; }
  /// Null unless it shares a machine.
  Machine::Tenant* AsTenant() { return tenant_ ? &*tenant_ : nullptr; }

 private:
  PrivateDatabase(const std::lock_guard<std::mutex>& starting, const std::string& attached_name,
                  const DatabaseLimits& limits, const std::string& spill_folder, std::shared_ptr<DatabaseState> state);

  cxx::Environment environment_;
  cxx::Instance instance_;
  std::shared_ptr<DatabaseState> state_;
  std::optional<Machine::Tenant> tenant_;
};

}  // namespace duckseal
