#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "duckdb_cpp.hpp"
#include "engine/seams.hpp"

namespace duckseal {

namespace cxx = duckdb::cxx;

/// Gives an instance its Seal: the cipher, the file system and encrypted spilling.
std::shared_ptr<Seal> SealInstance(cxx::Factory& factory);

/// The `duckdb_v2_factory_handle` behind a factory, for the functions of engine/seams.hpp.
void* RawHandle(cxx::Factory& factory);

inline void Run(cxx::Connection& connection, const std::string& sql) { connection.Execute(sql).Drain(); }

struct InstanceLimits {
  size_t threads = 0;
  size_t async_threads = 0;
  uint64_t memory = 0;
};

/// A DuckDB instance beside the one that loaded the extension. It has its own key ring, caches and memory, and reads
/// the files of one catalog and no others.
class OwnInstance {
 public:
  OwnInstance(const std::string& database, const InstanceLimits& limits, const std::string& spill_folder);

  cxx::Connection Connect() { return instance_.Connect(); }
  Seal& State() { return *seal_; }

 private:
  OwnInstance(const std::lock_guard<std::mutex>& starting, const std::string& database, const InstanceLimits& limits,
              const std::string& spill_folder);

  cxx::Environment environment_;
  cxx::Instance instance_;
  std::shared_ptr<Seal> seal_;
};

}  // namespace duckseal
