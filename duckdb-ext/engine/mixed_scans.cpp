// Compiled without access control, for engine/overloads.hpp.

#include "engine/mixed_scans.hpp"

#include <unordered_map>

#include "duckdb/catalog/catalog_entry/copy_function_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp"
#include "duckdb/common/file_opener.hpp"
#include "duckdb/common/multi_file/multi_file_states.hpp"
#include "duckdb/main/client_context_state.hpp"
#include "duckdb/main/client_data.hpp"
#include "engine/errors.hpp"
#include "engine/overloads.hpp"

namespace duckseal {
namespace {

using Bound = duckdb::unique_ptr<duckdb::FunctionData>;
using Types = duckdb::vector<duckdb::LogicalType>;
using Names = duckdb::vector<duckdb::Identifier>;

/// The scans of a connection's running query, and the files that it has opened.
class QueryFiles final : public duckdb::ClientContextState {
 public:
  static duckdb::shared_ptr<QueryFiles> Of(duckdb::ClientContext& context) {
    return context.registered_state->GetOrCreate<QueryFiles>("duckseal_query_files");
  }

  void QueryBegin(duckdb::ClientContext& /*context*/) override { Clear(); }
  void QueryEnd() override { Clear(); }

  /// Returns whether one of its files is known to be encrypted.
  bool AddScan(const duckdb::vector<duckdb::OpenFileInfo>& files) {
    const std::lock_guard lock(mutex_);
    const auto scan = std::make_shared<Scan>();
    for (const duckdb::OpenFileInfo& info : files) {
      File& file = files_[info.path];
      file.scans.push_back(scan);
      if (file.is_encrypted) scan->Meet(info.path, *file.is_encrypted);
    }
    return !scan->encrypted.empty();
  }

  void AddOpened(const std::string& path, bool is_encrypted) {
    const std::lock_guard lock(mutex_);
    File& file = files_[path];
    file.is_encrypted = is_encrypted;
    for (const auto& scan : file.scans) scan->Meet(path, is_encrypted);
  }

  void Clear() {
    const std::lock_guard lock(mutex_);
    files_.clear();
  }

 private:
  /// An example of each kind.
  struct Scan {
    std::string plain;
    std::string encrypted;

    void Meet(const std::string& path, bool is_encrypted) {
      (is_encrypted ? encrypted : plain) = path;
      if (plain.empty() || encrypted.empty()) return;
      ThrowToEngine("IO", Quoted(plain) + " is not encrypted, and is read together with " + Quoted(encrypted) +
                              ", which is. Anyone could have put it there. Remove or encrypt it, or SET " +
                              kAllowPlainFilesSetting + " = true");
    }
  };

  struct File {
    std::optional<bool> is_encrypted;
    std::vector<std::shared_ptr<Scan>> scans;
  };

  std::mutex mutex_;
  std::unordered_map<std::string, File> files_;
};

/// A query is bound each time that it runs, and its files are checked as it opens them. `COPY FROM` may be bound once
/// for several runs, so its files are opened here.
void Watch(duckdb::ClientContext& context, const duckdb::FunctionData& bound, bool is_copy) {
  auto& system = static_cast<EncryptedFileSystem&>(*context.db->config.file_system);
  const Opener opener = context.client_data->file_opener.get();
  // Without a key no encrypted file opens, and a glob need not be listed ahead.
  if (system.State().confined || system.State().ring.Current().keys->IsEmpty()) return;
  if (system.Setting(opener, kAllowPlainFilesSetting) == "true") return;
  const duckdb::MultiFileList& list = *static_cast<const duckdb::MultiFileBindData&>(bound).file_list;
  const auto given = list.GetDisplayFileList();
  if (std::all_of(given.begin(), given.end(), [](const auto& file) { return Datasets::IsUrl(file.path); })) return;
  const auto files = list.GetAllFiles();
  if (files.size() < 2) return;
  const bool has_encrypted = QueryFiles::Of(context)->AddScan(files);
  for (size_t number = 0; number < files.size(); number++) {
    // A filter may leave nothing but the plain file, so if the first is plain, others are looked at too.
    const bool is_sample = !has_encrypted && (number == files.size() / 2 || number == files.size() - 1);
    if (is_copy || is_sample) OpenForReading(system, files[number], duckdb::FileOpenFlags::FILE_FLAGS_READ, opener);
  }
}

// A bind step is a plain function pointer, and the same in every database.
std::atomic<duckdb::table_function_bind_t> bind_read{nullptr};
std::atomic<duckdb::table_function_bind_t> bind_scan{nullptr};
std::atomic<duckdb::copy_from_bind_t> bind_copy{nullptr};

template <auto& Original, class Input, class First, class Second>
Bound Bind(duckdb::ClientContext& context, Input& input, First& first, Second& second) {
  Bound bound = Original.load()(context, input, first, second);
  Watch(context, *bound, std::is_same_v<Input, duckdb::CopyFromFunctionBindInput>);
  return bound;
}

template <class Step>
void Replace(Step& step, Step replacement, std::atomic<Step>& original) {
  if (step != replacement) original = std::exchange(step, replacement);
}

}  // namespace

void InstallMixedScanCheck(void* factory) {
  using Input = duckdb::TableFunctionBindInput;
  ForEachOverload<duckdb::TableFunctionCatalogEntry>(factory, [](const std::string& name, auto& function) {
    if (name == "read_parquet") Replace(function.bind, Bind<bind_read, Input, Types, Names>, bind_read);
    if (name == "parquet_scan") Replace(function.bind, Bind<bind_scan, Input, Types, Names>, bind_scan);
  });
  ForEachEntry<duckdb::CopyFunctionCatalogEntry>(factory, [](const std::string& name, auto& entry) {
    if (name != "parquet") return;
    Replace(entry.function.copy_from_bind, Bind<bind_copy, duckdb::CopyFromFunctionBindInput, Names, Types>, bind_copy);
  });
}

void NoteOpened(Opener opener, const std::string& path, bool is_encrypted) {
  const auto context = opener ? opener->TryGetClientContext() : nullptr;
  if (context) QueryFiles::Of(*context.get_mutable())->AddOpened(path, is_encrypted);
}

}  // namespace duckseal
