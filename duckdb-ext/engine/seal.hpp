#pragma once

// The engine seams as the rest of the extension sees them. This header includes none of DuckDB's, whose internal
// headers clash with those of its C API.

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include "base/counters.hpp"
#include "dataset/datasets.hpp"
#include "keys/key_ring.hpp"
#include "parquet/view_cache.hpp"
#include "scratch/scratch_file.hpp"

namespace duckseal {

constexpr const char* kAadPrefixSetting = "duckseal_aad_prefix";
constexpr const char* kRequireAuthenticatedSetting = "duckseal_require_authenticated";
constexpr const char* kWriteKeysSetting = "duckseal_write_keys";

/// Lends out a `duckdb::Value` for the engine to assign a setting to, and gives back its text. The official binary
/// exports no constructor or accessor for values, so both go through the C API.
class ValueSlot {
 public:
  virtual ~ValueSlot() = default;
  /// The text is empty for NULL, or if `assign` returns false.
  virtual std::string Read(const std::function<bool(void* value)>& assign) = 0;
};

/// duckseal's state in one DuckDB instance.
struct Seal {
  KeyRing ring;
  Counters counters;
  parquet::ViewCache views;
  Datasets datasets;
  SpillFiles spill;
  std::unique_ptr<ValueSlot> value_slot;
  /// Once set, the instance reaches no file but its datasets' and its own encrypted spill.
  std::atomic<bool> confined{false};
};

/// Installs the cipher and the file system. `factory` is a `duckdb_v2_factory_handle` of the instance.
void InstallSeams(void* factory, const std::shared_ptr<Seal>& seal);

/// Makes the instance's databases read-only, and the named scalar functions and all but the named table functions
/// refuse to run. No query may be running.
void Confine(void* factory, const std::set<std::string>& allowed_table_functions,
             const std::set<std::string>& refused_scalar_functions);

/// Sends the instance's buffer memory to `malloc` from now on, instead of DuckDB's bundled jemalloc.
void RouteMemoryToMalloc(void* factory);

}  // namespace duckseal
