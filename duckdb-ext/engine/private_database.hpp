#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "duckdb_cpp.hpp"
#include "engine/hooks.hpp"

namespace duckseal {

namespace cxx = duckdb::cxx;

/// Gives a database its DatabaseState: the cipher, the file system and encrypted spilling.
std::shared_ptr<DatabaseState> SetUpDatabase(cxx::Factory& factory);

/// The `duckdb_v2_factory_handle` behind a factory, for the functions of engine/hooks.hpp.
void* RawHandle(cxx::Factory& factory);
void* RawHandle(const cxx::SqlStatement& statement);
void* RawHandle(const cxx::LogicalType& type);

inline void Run(cxx::Connection& connection, const std::string& sql) { connection.Execute(sql).Drain(); }

struct DatabaseLimits {
  size_t threads = 0;
  size_t async_threads = 0;
  uint64_t memory = 0;
};

/// A DuckDB database beside the one that loaded the extension. It has its own key ring, caches and memory, and reads
/// the files of one catalog and no others.
class PrivateDatabase {
 public:
  PrivateDatabase(const std::string& attached_name, const DatabaseLimits& limits, const std::string& spill_folder);

  cxx::Connection Connect() { return instance_.Connect(); }
  DatabaseState& State() { return *state_; }

 private:
  PrivateDatabase(const std::lock_guard<std::mutex>& starting, const std::string& attached_name,
                  const DatabaseLimits& limits, const std::string& spill_folder);

  cxx::Environment environment_;
  cxx::Instance instance_;
  std::shared_ptr<DatabaseState> state_;
};

}  // namespace duckseal
