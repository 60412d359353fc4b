#include "engine/sealed_file_system.hpp"

#include "base/lasting_name.hpp"
#include "duckdb/common/file_opener.hpp"
#include "engine/assumptions.hpp"
#include "engine/errors.hpp"
#include "engine/own_handle.hpp"
#include "gateway/reply.hpp"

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

Handle OpenSpill(Seal& seal, const std::string& path, const duckdb::FileOpenFlags& flags,
                 std::shared_ptr<ScratchFile> file) {
  return duckdb::make_uniq<ScratchHandle>(path, flags, path, std::move(file), nullptr, &seal.counters.bytes_spilled);
}

/// A checkpoint writes a mark to the write-ahead log even if there is none. No store is ever recovered, so it is
/// dropped.
class DiscardingHandle final : public OwnHandle {
 public:
  using OwnHandle::OwnHandle;

  uint64_t Size() override { return 0; }
  void WriteAt(Bytes /*bytes*/, uint64_t /*offset*/) override {}
};

Handle OpenStore(Seal& seal, const std::string& path, const duckdb::FileOpenFlags& flags) {
  if (EndsWith(path, ".wal") && flags.OpenForWriting()) return duckdb::make_uniq<DiscardingHandle>(path, flags, path);
  const auto store = seal.stores.Find(path);
  if (!store && flags.ReturnNullIfNotExists()) return nullptr;
  if (!store || (flags.OpenForWriting() && !store->is_writable)) {
    ThrowToEngine("Permission", "Resident tables are read-only, and can be reached only by their names");
  }
  return duckdb::make_uniq<ScratchHandle>(path, flags, store->name, store->file, &seal.counters.resident_bytes_read,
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

void SealedFileSystem::Wrap(Unique<FileSystem>& slot, std::shared_ptr<Seal> seal) {
  // Other threads may be using the slot, so it never stands empty.
  auto sealed = duckdb::make_uniq<SealedFileSystem>();
  sealed->seal_ = std::move(seal);
  sealed->seal_->files = sealed.get();
  sealed->inner_.reset(slot.get());
  Unique<FileSystem> wrapper = std::move(sealed);
  slot.swap(wrapper);
  static_cast<void>(wrapper.release());
}

std::string SealedFileSystem::Setting(Opener opener, const char* name) {
  if (!opener) return {};
  return seal_->value_slot->Read([&](void* value) {
    return static_cast<bool>(
        opener->TryGetCurrentSetting(duckdb::Identifier(name), *static_cast<duckdb::Value*>(value)));
  });
}

const std::string& SealedFileSystem::Guard(const string& path, Opener opener) {
  if (seal_->confined && IsFromSql(opener) && !Datasets::IsUrl(path)) {
    ThrowToEngine("Permission", "This server reads only its dataset's tables, not " + Quoted(path));
  }
  return path;
}

std::string SealedFileSystem::HostFolderOf(const string& spill_path) const {
  if (seal_->confined) return seal_->confined_spill_folder;
  const size_t slash = spill_path.rfind('/');
  return slash == std::string::npos ? "." : spill_path.substr(0, slash);
}

std::string SealedFileSystem::WriteKeysOf(Opener opener) {
  if (!IsFromSql(opener)) return {};
  const std::string own = Setting(opener, kWriteKeysSetting);
  const std::optional<std::string> keys = own.empty() ? seal_->write_keys.Latest() : own;
  if (!keys) {
    ThrowToEngine("Invalid Input",
                  "The last SET of duckseal_write_keys failed, or its cursor or connection has closed. SET it again, "
                  "or to write plaintext, RESET it");
  }
  return *keys;
}

// A partition's folder is made before its file, and its name would already give the value away.
void SealedFileSystem::CreateDirectory(const string& path, Opener opener) {
  RefusePartitionOnKeyedColumn(path + "/", WriteKeysOf(opener));
  ForwardingFileSystem::CreateDirectory(path, opener);
}

bool SealedFileSystem::CreateDirectoryExtended(const string& path, const duckdb::CreateDirectoryOptions& options,
                                               Opener opener) {
  RefusePartitionOnKeyedColumn(path + "/", WriteKeysOf(opener));
  return ForwardingFileSystem::CreateDirectoryExtended(path, options, opener);
}

Handle SealedFileSystem::OpenFileExtended(const Info& file, Flags flags, Opener opener) {
  if (StartsWith(file.path, kStoreFolder) && !assumptions::IsByParquetReader(flags)) {
    return OpenStore(*seal_, file.path, flags);
  }
  Guard(file.path, opener);
  // Every file that the Parquet reader opens is checked, whatever its name, while read_blob still sees the stored
  // bytes.
  if (assumptions::IsByParquetReader(flags)) return OpenForReading(*this, file, flags, opener);
  if (IsSpillPath(file.path) && !IsFromSql(opener)) {
    auto spilled = flags.OpenForWriting() ? seal_->spill.FindOrCreate(file.path, HostFolderOf(file.path))
                                          : seal_->spill.Find(file.path);
    if (!spilled) ThrowToEngine("IO", "The spill file " + Quoted(file.path) + " does not exist");
    return OpenSpill(*seal_, file.path, flags, std::move(spilled));
  }
  if (seal_->confined) ThrowToEngine("Permission", "This server reads only its dataset's tables, and writes nothing");
  if (flags.OpenForWriting() && !flags.OpenForReading() && !flags.OpenForAppending()) {
    const std::string write_keys = WriteKeysOf(opener);
    if (!write_keys.empty()) return OpenForWriting(*this, file, flags, opener, write_keys);
  }
  return OpenInner(file, flags, opener);
}

ForwardingFileSystem::Unique<duckdb::MultiFileList> SealedFileSystem::GlobFilesExtended(
    const string& path, const duckdb::FileGlobInput& input, Opener opener) {
  return PointingToGateway(path, [&] { return ForwardingFileSystem::GlobFilesExtended(path, input, opener); });
}

bool SealedFileSystem::FileExists(const string& path, Opener opener) {
  if (const auto store = seal_->stores.Find(path)) return store->file->Size() > 0;
  return seal_->spill.Find(Guard(path, opener)) ||
         PointingToGateway(path, [&] { return ForwardingFileSystem::FileExists(path, opener); });
}

duckdb::optional<duckdb::FileMetadata> SealedFileSystem::GetStatsIfExists(const Info& file, Opener opener) {
  if (!IsSpillPath(file.path) || IsFromSql(opener)) return ForwardingFileSystem::GetStatsIfExists(file, opener);
  auto spilled = seal_->spill.Find(file.path);
  if (!spilled) return duckdb::nullopt;
  return ScratchHandle(file.path, {}, file.path, std::move(spilled), nullptr, nullptr).Describe();
}

bool SealedFileSystem::ListFilesExtended(const string& path, const std::function<void(Info&)>& visit, Opener opener) {
  if (!IsFromSql(opener)) {
    for (Info spilled : seal_->spill.NamesIn(path)) visit(spilled);
  }
  return ForwardingFileSystem::ListFilesExtended(path, visit, opener);
}

// A COPY that replaces a file writes it under another name, and DuckDB syncs nothing after it has renamed that.
void SealedFileSystem::MoveFile(const string& from, const string& to, Opener opener) {
  const bool must_last = to.find("://") == std::string::npos && !WriteKeysOf(opener).empty();
  ForwardingFileSystem::MoveFile(from, to, opener);
  if (must_last) NamingFile("write", to, [&] { SyncName(to); });
}

void SealedFileSystem::RemoveFile(const string& path, Opener opener) {
  if (!seal_->spill.Remove(Guard(path, opener))) ForwardingFileSystem::RemoveFile(path, opener);
}

bool SealedFileSystem::TryRemoveFile(const string& path, Opener opener) {
  return seal_->spill.Remove(Guard(path, opener)) || ForwardingFileSystem::TryRemoveFile(path, opener);
}

void SealedFileSystem::RemoveFiles(const List<string>& paths, Opener opener) {
  List<string> on_host;
  for (const string& path : paths) {
    if (!seal_->spill.Remove(Guard(path, opener))) on_host.push_back(path);
  }
  Inner().RemoveFiles(on_host, opener);
}

}  // namespace duckseal
