#pragma once

// Our hooks into DuckDB, as the rest of the extension sees them. This header includes none of DuckDB's, whose internal
// headers clash with those of its C API.

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/counters.hpp"
#include "core/dataset/datasets.hpp"
#include "core/dataset/unreadable_files.hpp"
#include "core/keys/key_ring.hpp"
#include "core/parquet/view_cache.hpp"
#include "core/scratch/scratch_file.hpp"
#include "core/scratch/store_files.hpp"
#include "engine/read_record.hpp"

namespace duckseal {

constexpr const char* kAadPrefixSetting = "duckseal_aad_prefix";
constexpr const char* kAadPrefixHexSetting = "duckseal_aad_prefix_hex";
constexpr const char* kAllowPlainFilesSetting = "duckseal_allow_plain_files";
constexpr const char* kRequireAuthenticatedSetting = "duckseal_require_authenticated";

/// The `temp_directory` of a confined database, whose users must not learn the host's paths.
constexpr const char* kConfinedTempDirectory = "scratch://spill";

/// Lends out a `duckdb::Value` for the engine to assign a setting to, and gives back its text. The official binary
/// exports no constructor or accessor for values, so both go through the C API.
class ValueSlot {
 public:
  virtual ~ValueSlot() = default;
  /// The text is empty for NULL, or if `assign` returns false.
  virtual std::string Read(const std::function<bool(void* value)>& assign) = 0;
};

class EncryptedFileSystem;
class FileWriter;

/// duckseal's state in one DuckDB database.
struct DatabaseState {
  KeyRing ring;
  Counters counters;
  parquet::ViewCache views;
  Datasets datasets;
  SpillFiles spill;
  StoreFiles stores;
  /// Only a shell has one. Without it, all that would write a file on the host is refused.
  std::shared_ptr<FileWriter> writer;
  /// Stays empty in a confined database.
  ReadRecord reads;
  /// Stays empty unless the database is confined.
  UnreadableFiles unreadable;
  /// Through which `TryReading` opens the host's files: that of its first database, unless it is set before.
  EncryptedFileSystem* files = nullptr;
  std::unique_ptr<ValueSlot> value_slot;
  /// Once set, the database reaches no file but its datasets', its stores and its own encrypted spill.
  std::atomic<bool> confined{false};
  /// Where the spill of a confined database really goes. Set before `confined`.
  std::string confined_spill_folder;
};

/// Installs the cipher and the file system. `factory` is a `duckdb_v2_factory_handle` of the database.
void InstallHooks(void* factory, const std::shared_ptr<DatabaseState>& state);

/// Opens a dataset's file in a confined database, and reads `span` of it, as a query would. Returns what failed.
std::optional<UnreadableFile> TryReading(DatabaseState& state, const std::string& url, Span span);

/// A connection, as far as it can be known without keeping it open.
struct ConnectionWatch {
  const void* address;
  std::function<bool()> is_open;
};

/// `factory` is that of a connection or of a running statement.
ConnectionWatch WatchConnection(void* factory);
/// Whether that connection was interrupted since this was last asked.
bool TakeInterrupt(void* factory);
/// The same, but it leaves the interrupt for DuckDB to find.
bool IsInterrupted(void* factory);

// No query may be running on the connection during these three.

/// What `now()` gives in the connection's open transaction, in microseconds. Nothing, if none is open.
std::optional<int64_t> TransactionStart(void* factory);
void SetTransactionStart(void* factory, int64_t micros);
/// Lets an open transaction go on after an error. That is right only if the statement that failed wrote nothing.
void ReviveTransaction(void* factory);

uint64_t MemoryLimitOf(void* factory);

struct FunctionNames {
  std::set<std::string> table;
  /// Scalar, aggregate and window functions.
  std::set<std::string> other;
};

/// Keeps a schema, and what is in it, out of DuckDB's lists of a user's tables. No other connection may exist yet.
void MarkInternal(void* factory, const std::string& database, const std::string& schema);
/// Puts the macro or the view `WITH (defer_binding)` of a CREATE statement into a schema, as part of the connection's
/// open transaction. That takes a fraction of the time of running it, and finds no mistake in it. Returns false, and
/// does nothing, for a statement that has to run.
bool DefineWithoutBinding(void* factory, void* statement, const std::string& database, const std::string& schema);
/// Copies the connection's temporary views and table macros into a schema, as part of its open transaction. The
/// database stays read-only to all SQL meanwhile. A copy takes the place, and the number, of one with the same name.
void ShareTemporaryObjects(void* factory, const std::string& database, const std::string& schema);

// No query may be running during the next five.

/// Makes every function that is not named refuse to run.
void RefuseOtherFunctions(void* factory, const FunctionNames& allowed);
/// Does that, and makes all that the database has attached read-only.
void Confine(void* factory, const FunctionNames& allowed);

/// Gets the `duckdb_v2_vector_handle` of each argument, and throws to refuse the call.
using ArgumentCheck = std::function<void(const std::vector<void*>& vectors)>;
/// Runs `check` before every call of a scalar function.
void CheckArgumentsOf(void* factory, const std::string& function, const ArgumentCheck& check);

/// Runs the bind step of `checker`, a function made with the C API, before that of each of `functions`, which all have
/// the same one. That is the only way to see a constant argument before DuckDB's own bind step does.
void CheckBindingOf(void* factory, const std::set<std::string>& functions, const std::string& checker);

/// Rows of a vector of VARIANTs, with the `duckdb_v2_vector_handle` of three of its fields.
struct VariantRows {
  void* children;
  void* values;
  void* data;
  size_t first;
  size_t count;
  /// The vector itself, which says which rows are null.
  void* whole;
};
/// Runs `check`, which throws to refuse, on every VARIANT that may be deeper than what it was made from.
void CheckNewVariants(void* factory, void (*check)(const VariantRows&));

/// Sends the database's buffer memory to `malloc` from now on, instead of DuckDB's bundled jemalloc.
void RouteMemoryToMalloc(void* factory);
/// Whether that was done for any database of the process.
bool IsMemoryRouted();

}  // namespace duckseal
