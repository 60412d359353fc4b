#include "engine/encrypted_file_system.hpp"

#include "core/base/lasting_name.hpp"
#include "core/gateway/reply.hpp"
#include "duckdb/common/file_opener.hpp"
#include "engine/assumptions.hpp"
#include "engine/errors.hpp"
#include "engine/own_handle.hpp"

namespace duckseal {
namespace {

using assumptions::IsFromSql;
using assumptions::IsSpillPath;

class ScratchHandle final : public OwnHandle {
 public:
  /// The counters may be null.
  ScratchHandle(const std::string& name, const duckdb::FileOpenFlags& mode, std::string shown_name,
                std::shared_ptr<ScratchFile> file, std::atomic<uint64_t>* bytes_read,
                std::atomic<uint64_t>* bytes_written)
      : OwnHandle(name, mode, std::move(shown_name)),
        file_(std::move(file)),
        bytes_read_(bytes_read),
        bytes_written_(bytes_written) {}

  uint64_t Size() override { return file_->Size(); }

  void ReadAt(char* out, uint64_t size, uint64_t offset) override {
    file_->Read(out, size, offset);
    if (bytes_read_ != nullptr) *bytes_read_ += size;
  }

  void Resize(uint64_t size) override { Writable().Truncate(size); }

  void WriteAt(Bytes bytes, uint64_t offset) override {
    Writable().WriteAt(bytes, offset);
    if (bytes_written_ != nullptr) *bytes_written_ += bytes.size();
  }

 private:
  ScratchFile& Writable() {
    if (!flags.OpenForWriting()) throw Error("it is open for reading");
    return *file_;
  }

  std::shared_ptr<ScratchFile> file_;
  std::atomic<uint64_t>* bytes_read_;
  std::atomic<uint64_t>* bytes_written_;
};

Handle OpenSpill(DatabaseState& state, const std::string& path, const duckdb::FileOpenFlags& flags,
                 std::shared_ptr<ScratchFile> file) {
  return duckdb::make_uniq<ScratchHandle>(path, flags, path, std::move(file), nullptr, &state.counters.bytes_spilled);
}

/// A checkpoint writes a mark to the write-ahead log even if there is none. No store is ever recovered, so it is
/// dropped.
class DiscardingHandle final : public OwnHandle {
 public:
  using OwnHandle::OwnHandle;

  uint64_t Size() override { return 0; }
  void WriteAt(Bytes /*bytes*/, uint64_t /*offset*/) override {}
};

Handle OpenStore(DatabaseState& state, const std::string& path, const duckdb::FileOpenFlags& flags) {
  if (EndsWith(path, ".wal") && flags.OpenForWriting()) return duckdb::make_uniq<DiscardingHandle>(path, flags, path);
  const auto store = state.stores.Find(path);
  if (!store && flags.ReturnNullIfNotExists()) return nullptr;
  if (!store || (flags.OpenForWriting() && !store->is_writable)) {
    ThrowToEngine("Permission", "Resident tables are read-only, and can be reached only by their names");
  }
  return duckdb::make_uniq<ScratchHandle>(path, flags, store->name, store->file, &state.counters.resident_bytes_read,
                                          nullptr);
}

/// For a bucket that no gateway serves, DuckDB advises installing its own extension for that cloud.
template <class Work>
auto PointingToGateway(const std::string& path, const Work& work) try {
  return work();
} catch (const std::exception& error) {
  const bool lacks_extension = std::string_view(error.what()).find("INSTALL") != std::string_view::npos;
  if (!lacks_extension || !gateway::IsBucketUrl(path)) throw;
  ThrowToEngine("IO", Quoted(path) +
                          " is in no folder that duckseal was given. Name its folder with --data, or in Python with "
                          "connect(data=...). Or load DuckDB's own extension for that cloud");
}

}  // namespace

void EncryptedFileSystem::Wrap(Unique<FileSystem>& slot, std::shared_ptr<DatabaseState> state) {
  // Other threads may be using the slot, so it never stands empty.
  auto encrypted = duckdb::make_uniq<EncryptedFileSystem>();
  encrypted->state_ = std::move(state);
  if (encrypted->state_->files == nullptr) encrypted->state_->files = encrypted.get();
  encrypted->inner_.reset(slot.get());
  Unique<FileSystem> wrapper = std::move(encrypted);
  slot.swap(wrapper);
  static_cast<void>(wrapper.release());
}

EncryptedFileSystem::Borrowed::Borrowed(DatabaseState& state) {
  files_.state_ = {std::shared_ptr<void>(), &state};
  files_.inner_.reset(state.files->inner_.get());
}

EncryptedFileSystem::Borrowed::~Borrowed() { static_cast<void>(files_.inner_.release()); }

std::string EncryptedFileSystem::Setting(Opener opener, const char* name) {
  if (!opener) return {};
  return state_->value_slot->Read([&](void* value) {
    return static_cast<bool>(
        opener->TryGetCurrentSetting(duckdb::Identifier(name), *static_cast<duckdb::Value*>(value)));
  });
}

const std::string& EncryptedFileSystem::Guard(const string& path, Opener opener) {
  if (state_->confined && IsFromSql(opener) && !Datasets::IsUrl(path)) {
    ThrowToEngine("Permission", "This server reads only its dataset's tables, not " + Quoted(path));
  }
  return path;
}

std::string EncryptedFileSystem::HostFolderOf(const string& spill_path) const {
  if (state_->confined) return state_->confined_spill_folder;
  const size_t slash = spill_path.rfind('/');
  return slash == std::string::npos ? "." : spill_path.substr(0, slash);
}

FileWriter& EncryptedFileSystem::Writer(const string& path) const {
  if (!state_->writer) ThrowToEngine("Permission", "This server writes no file, and so not " + Quoted(path));
  return *state_->writer;
}

// Without SQL, it is the buffer manager that makes its folder for spill.
void EncryptedFileSystem::CreateDirectory(const string& path, Opener opener) {
  if (IsFromSql(opener)) Writer(Guard(path, opener)).CheckNewFolder(*this, path, opener);
  ForwardingFileSystem::CreateDirectory(path, opener);
}

bool EncryptedFileSystem::CreateDirectoryExtended(const string& path, const duckdb::CreateDirectoryOptions& options,
                                                  Opener opener) {
  if (IsFromSql(opener)) Writer(Guard(path, opener)).CheckNewFolder(*this, path, opener);
  return ForwardingFileSystem::CreateDirectoryExtended(path, options, opener);
}

Handle EncryptedFileSystem::OpenFileExtended(const Info& file, Flags flags, Opener opener) {
  if (StartsWith(file.path, kStoreFolder) && !assumptions::IsByParquetReader(flags)) {
    return OpenStore(*state_, file.path, flags);
  }
  Guard(file.path, opener);
  // Every file that the Parquet reader opens is checked, whatever its name, while read_blob still sees the stored
  // bytes.
  if (assumptions::IsByParquetReader(flags)) return OpenForReading(*this, file, flags, opener);
  if (IsSpillPath(file.path) && !IsFromSql(opener)) {
    auto spilled = flags.OpenForWriting() ? state_->spill.FindOrCreate(file.path, HostFolderOf(file.path))
                                          : state_->spill.Find(file.path);
    if (!spilled) ThrowToEngine("IO", "The spill file " + Quoted(file.path) + " does not exist");
    return OpenSpill(*state_, file.path, flags, std::move(spilled));
  }
  if (state_->confined) ThrowToEngine("Permission", "This server reads only its dataset's tables, and writes nothing");
  if (flags.OpenForWriting()) return Writer(file.path).Open(*this, file, flags, opener);
  return OpenInner(file, flags, opener);
}

ForwardingFileSystem::Unique<duckdb::MultiFileList> EncryptedFileSystem::GlobFilesExtended(
    const string& path, const duckdb::FileGlobInput& input, Opener opener) {
  return PointingToGateway(path, [&] { return ForwardingFileSystem::GlobFilesExtended(path, input, opener); });
}

bool EncryptedFileSystem::FileExists(const string& path, Opener opener) {
  if (const auto store = state_->stores.Find(path)) return store->file->Size() > 0;
  return state_->spill.Find(Guard(path, opener)) ||
         PointingToGateway(path, [&] { return ForwardingFileSystem::FileExists(path, opener); });
}

duckdb::optional<duckdb::FileMetadata> EncryptedFileSystem::GetStatsIfExists(const Info& file, Opener opener) {
  if (!IsSpillPath(file.path) || IsFromSql(opener)) return ForwardingFileSystem::GetStatsIfExists(file, opener);
  auto spilled = state_->spill.Find(file.path);
  if (!spilled) return duckdb::nullopt;
  return ScratchHandle(file.path, {}, file.path, std::move(spilled), nullptr, nullptr).Describe();
}

bool EncryptedFileSystem::ListFilesExtended(const string& path, const std::function<void(Info&)>& visit,
                                            Opener opener) {
  if (!IsFromSql(opener)) {
    for (Info spilled : state_->spill.NamesIn(path)) visit(spilled);
  }
  return ForwardingFileSystem::ListFilesExtended(path, visit, opener);
}

// A COPY that replaces a file writes it under another name, and DuckDB syncs nothing after it has renamed that.
void EncryptedFileSystem::MoveFile(const string& from, const string& to, Opener opener) {
  const bool must_last =
      to.find("://") == std::string::npos && state_->writer && state_->writer->IsEncrypting(*this, opener);
  ForwardingFileSystem::MoveFile(from, to, opener);
  if (must_last) NamingFile("write", to, [&] { SyncName(to); });
}

void EncryptedFileSystem::RemoveFile(const string& path, Opener opener) {
  if (!state_->spill.Remove(Guard(path, opener))) ForwardingFileSystem::RemoveFile(path, opener);
}

bool EncryptedFileSystem::TryRemoveFile(const string& path, Opener opener) {
  return state_->spill.Remove(Guard(path, opener)) || ForwardingFileSystem::TryRemoveFile(path, opener);
}

void EncryptedFileSystem::RemoveFiles(const List<string>& paths, Opener opener) {
  List<string> on_host;
  for (const string& path : paths) {
    if (!state_->spill.Remove(Guard(path, opener))) on_host.push_back(path);
  }
  Inner().RemoveFiles(on_host, opener);
}

}  // namespace duckseal
